"""Scans that test many rows at once give just the rows that their filters do."""

import datetime

import numpy as np
import pyarrow as pa
import pytest

import graphreplay as gr
from graphreplay.runtime.tuning import tuned

SIZE = 10_003
DAY = datetime.date(1970, 2, 1)


def build(device):
    """Table B lacks the properties `x` and `day`."""
    rng, tables = np.random.default_rng(2), []
    for first, label in ((0, "A"), (SIZE, "B")):
        columns = {
            "id": np.arange(first, first + SIZE),
            "k": pa.array(rng.integers(-5, 5, SIZE), mask=rng.random(SIZE) < 0.2),
            "s": rng.choice(["a", "b"], SIZE),
        }
        if label == "A":
            columns["x"] = pa.array(rng.choice([0.0, -0.0, 1.5, -np.inf, np.nan], SIZE))
            columns["day"] = pa.array(rng.integers(0, 60, SIZE, np.int32), pa.date32())
        tables.append(gr.Nodes(pa.table(columns), label))
    return gr.Graph(tables, device=device)


@pytest.fixture(scope="module")
def graphs(device):
    with tuned(statistics=lambda store: None):
        plain = build(device)
    return build(device), plain


@pytest.mark.parametrize(
    ("test", "is_vectorised"),
    [
        ("a.k < $k AND a.s = 'a' AND a.x >= 0.0", True),
        ("a.k <> $k OR NOT a.x < 1.0", True),
        ("(a.k = $k AND a.s = 'b') OR a.day > $day", True),
        ("a.k = $k OR a.s = 'b'", True),
        ("a.k = $k OR a.s < toString(a.k)", False),
        ("NOT (a.k > $k AND a.s = 'b')", False),
        ("a.k IS NULL OR a.k < a.id - $k", False),
    ],
)
def test_a_vectorised_scan_agrees_with_a_plain_one(graphs, device, test, is_vectorised):
    text = f"MATCH (a) WHERE {test} RETURN count(*), sum(a.id)"
    sets = [{"k": k, "day": DAY} for k in (2, None, -9, 0)]
    assert ("vectorised_filter=" in graphs[0].explain(text, sets[0])) == (
        is_vectorised and device == "cpu"
    )
    ours, plain = ([graph.query(text, params).rows() for params in sets] for graph in graphs)
    assert ours == plain
    assert plain[0][0][0] > 0


def test_a_vectorised_filter_takes_its_bound_from_each_row_of_each_set(graphs):
    text = (
        "UNWIND $bounds AS bound MATCH (a) WHERE a.k <= bound RETURN bound, count(*) ORDER BY bound"
    )
    sets = [{"bounds": [-4, None, 3]}, {"bounds": [0]}]
    ours, plain = ([one.rows() for one in graph.prepare(text).many(sets)] for graph in graphs)
    assert ours == plain
    assert [len(rows) for rows in ours] == [2, 1]


def test_a_vectorised_filter_neither_hides_an_error_nor_makes_one(graphs):
    with pytest.raises(gr.QueryError, match="zero"):
        graphs[0].query("MATCH (a) WITH a WHERE 1 / (a.id - 5000) < 9 AND a.id < 0 RETURN a.id")
    text = "MATCH (a:A) WHERE a.id < 0 AND a.day > date($day) RETURN a.id"
    assert graphs[0].query(text, {"day": "bad"}).rows() == []
