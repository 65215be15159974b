"""Estimates from samples, against the share of rows that really pass."""

import datetime as dt
from decimal import Decimal

import numpy as np
import pyarrow as pa
import pytest
from support.device_columns import on_device
from support.plans import plan_of

import graphreplay as gr
from graphreplay.api.prepared import statement_of
from graphreplay.optimizer import cost_based
from graphreplay.optimizer.selectivity import conjunction_selectivity
from graphreplay.plan import tree
from graphreplay.storage.statistics import Statistics

SIZE = 20_000


def columns():
    rng, rows = np.random.default_rng(3), np.arange(SIZE)
    kinds = rng.choice(["card", "wïre", ""], SIZE, p=[0.9, 0.07, 0.03])
    return {
        "id": pa.array(rows),
        "n": pa.array(rng.integers(0, 1000, SIZE, np.int32), mask=rng.random(SIZE) < 0.1),
        "x": pa.array(rng.random(SIZE)),
        "price": pa.array([Decimal(n).scaleb(-2) for n in rng.integers(0, 1000, SIZE).tolist()]),
        "day": pa.array(rng.integers(0, 365, SIZE, np.int32), pa.date32()),
        "at": pa.array(rows * 3600, pa.timestamp("s", "UTC")),
        "kind": pa.array(kinds),
        "name": pa.array([f"n{row}" for row in rng.permutation(SIZE)]),
        "flag": pa.array(rng.random(SIZE) < 0.1),
    }


def graph_of(table):
    return gr.Graph([gr.Nodes(table, "A"), gr.Nodes({"id": [-1]}, "B")], device="cpu")


@pytest.fixture(scope="module", params=["whole", "chunked"])
def graph(request):
    table = pa.table(columns())
    if request.param == "chunked":
        table = table.set_column(6, "kind", table["kind"].dictionary_encode())
        table = pa.Table.from_batches(table.to_batches(777))
    return graph_of(table)


def estimate(graph, test, params=None):
    """That of all the predicates of a Match."""
    query = graph.prepare(f"MATCH (a) WHERE {test} RETURN 1 AS `{test}`")
    match = tree.chain(plan_of(query, params).output)[1]
    return conjunction_selectivity(match.predicates, Statistics(statement_of(query).store))


SHARES = {
    "a.n < 100": 0.09,
    "a.n < 99.5": 0.09,
    "a.n >= 10": 0.89,
    "a.n > 450 AND a.x < 2 AND a.n <= 490": 0.036,
    "a.n < 50 OR a.n > 950": 0.09,
    "a.n IS NULL": 0.1,
    "a.n IS NOT NULL": 0.9,
    f"a.n IN {[*range(0, 1000, 10)]}": 0.09,
    "a.x > 0.9": 0.1,
    "a.x > 0.9 AND a.flag": 0.01,
    "a.price < 1.005": 0.1,
    "a.price >= 9": 0.1,
    "a.day < date('1970-02-06')": 0.1,
    "a.at >= datetime('1972-01-20T00:00:00+02:00')": 0.1,
    "a.kind = 'card'": 0.9,
    "a.kind <> 'card'": 0.1,
    "a.kind IN ['wïre', '', 'absent']": 0.1,
    "a.kind CONTAINS 'ï'": 0.07,
    "a.name STARTS WITH 'n12'": 0.055,
    "a.name ENDS WITH '7'": 0.1,
    "a.name = 'n5'": 1 / SIZE,
    "a.id = 19.0": 1 / 1000,
}


@pytest.mark.parametrize("test", SHARES, ids=lambda test: test[:40])
def test_an_estimate_is_near_the_truth(graph, test):
    share = SHARES[test]
    assert share / 3.1 < estimate(graph, test) < share * 3.1


@pytest.mark.parametrize(
    "test", ["a.x < $x", "a.x < a.n", "a.x * 2 < 0.1", "a.x < rand()", "a.x < 9007199254740993"]
)
def test_what_a_sample_cannot_tell_is_guessed(graph, test):
    assert estimate(graph, test, {"x": 0.001} if "$" in test else None) == 0.3


def test_similar_literals_get_one_estimate(graph):
    assert len({estimate(graph, f"a.x < {x}") for x in (0.26, 0.3, 0.4, 0.5)}) == 1


def test_a_sample_is_all_that_leaves_a_device(memory, downloads, device):
    held = {name: on_device(memory, column) for name, column in columns().items()}
    graph = gr.Graph([gr.Nodes(held, "A")], device=device)
    downloads.clear()
    assert estimate(graph, "a.x > 0.9 AND a.name ENDS WITH '7'") == pytest.approx(1 / 81)
    assert max(downloads) < 8192


def test_an_estimate_pins_no_literal(graph, monkeypatch):
    text = "MATCH (a) WHERE a.n < {} AND a.name STARTS WITH '{}' AND a.day > date('{}') RETURN a.id"
    day = dt.date(1970, 1, 1)
    for n in (1, 2):
        graph.query(text.format(n, n, day + dt.timedelta(n)))
    monkeypatch.setattr(cost_based, "passes", None)
    given = {name: column.to_pylist() for name, column in columns().items()}
    rows = zip(*(given[name] for name in ("id", "n", "name", "day")), strict=True)
    expected = {
        (id_,) for id_, n, name, d in rows if n is not None and n < 900 and "n1" in name and d > day
    }
    assert set(graph.query(text.format(900, "n1", day)).rows()) == expected
