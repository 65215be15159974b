"""Many rows pass from kernels to host operators whole, and the time that takes is counted."""

import datetime as dt

import pytest

import graphreplay as gr
from graphreplay.common import deadline
from graphreplay.functions.values import EntityRef
from graphreplay.host import graph as host_graph

ROWS = 5000
START = dt.datetime(2020, 1, 1)


def some(i):
    return i if i % 3 else None


VALUES = {
    "n.id": lambda i: i,
    "n.some": some,
    "n.name": str,
    "n.at": lambda i: START + dt.timedelta(seconds=i),
    "coalesce(n.some, n.name)": lambda i: some(i) or str(i),
    "{k: n.some, name: n.name}": lambda i: {"k": some(i), "name": str(i)},
    "[x IN range(1, n.id % 3) | [n.name]]": lambda i: [[str(i)]] * (i % 3),
}


@pytest.fixture
def graph(device):
    columns = {name: [*map(VALUES[f"n.{name}"], range(ROWS))] for name in ("some", "name", "at")}
    return gr.Graph([gr.Nodes({"id": range(ROWS), **columns})], device=device)


@pytest.fixture
def clock(monkeypatch):
    seconds = [0.0]
    monkeypatch.setattr(deadline, "perf_counter", lambda: seconds[0])
    return seconds


@pytest.mark.parametrize("value", VALUES)
def test_rows_keep_their_values_and_their_order(graph, value):
    text = (
        f"MATCH (n) WITH {value} AS v ORDER BY n.id DESC WITH v WHERE randomUUID() <> '' RETURN v"
    )
    found = graph.query(text, timeout=1000)
    assert found.stats.host_operators
    assert found.rows() == [(VALUES[value](i),) for i in reversed(range(ROWS))]


@pytest.mark.parametrize(
    "text",
    [
        "MATCH (n) RETURN sum(size(keys(coalesce(n, 0))))",
        "MATCH (n) WITH collect(n) AS nodes RETURN size([n IN nodes | keys(coalesce(n, 0))])",
    ],
)
def test_the_deadline_is_checked_before_the_host_works_on_the_rows(graph, clock, monkeypatch, text):
    expected, make = graph.query(text).rows(), EntityRef.__init__

    def slow_make(*given):
        make(*given)
        clock[0] += 1

    with monkeypatch.context() as patch:
        patch.setattr(EntityRef, "__init__", slow_make)
        patch.setattr(host_graph, "properties", lambda *_: pytest.fail("it went on"))
        with pytest.raises(gr.ResourceError, match="timeout"):
            graph.query(text, timeout=1000)
    assert graph.query(text).rows() == expected
