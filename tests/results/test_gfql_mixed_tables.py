"""A subgraph over tables that differ in the types of their keys or of other columns."""

import datetime as dt
from decimal import Decimal
from importlib.util import find_spec

import numpy as np
import pyarrow as pa
import pytest
from support.gfql_wire import call, column, forward, let, n, ref, reverse

import graphreplay as gr

pytestmark = pytest.mark.many_shapes

AROUND = [n({"id": 1}), forward(), n()]
DAY, NOON = dt.date(2024, 7, 1), dt.datetime(2024, 7, 1, 12)


@pytest.fixture(scope="module")
def graph(device):
    nodes = [gr.Nodes({"id": [1, 2]}, "Account"), gr.Nodes({"id": ["d1", "1"]}, "Device")]
    edges = [
        gr.Edges({"src": [1], "dst": ["d1"], "w": ["x"]}, "USES", target_label="Device"),
        gr.Edges({"src": [1], "dst": [2], "w": [5]}, "PAID", target_label="Account"),
    ]
    return gr.Graph(nodes, edges, device=device)


def assert_reads_as(result, name, expected):
    assert repr(column(result, name)) == repr(expected)
    assert result.to_arrow()[name].to_pylist() == expected
    assert result.to_pandas()[name].tolist() == expected
    if find_spec("polars"):
        assert result.to_polars()[name].to_list() == expected


def test_integer_and_string_keys(graph):
    found = graph.gfql(AROUND)
    assert_reads_as(found.nodes, "id", [1, 2, "d1"])
    assert_reads_as(found.edges, "dst", ["d1", 2])
    assert found.edges.rows() == [(1, "d1", "x"), (1, 2, 5)]
    assert found.edges.to_arrow()["src"].type == pa.int64()


def test_display(graph):
    found = graph.gfql(AROUND)
    assert all("d1" in shown._repr_html_() for shown in (found, found.nodes, found.edges))
    assert "d1" in found.draw().svg


def test_further_steps(graph):
    back = let(a=AROUND, b=ref("a", n({"id": "d1"}), reverse(), n()))
    assert graph.gfql(back).edges.rows() == [(1, "d1", "x")]
    degrees = graph.gfql([*AROUND, call("get_indegrees")])
    assert degrees.nodes.rows() == [(1, 0), (2, 1), ("d1", 1)]
    assert graph.gfql([*AROUND, call("rows")]).nodes.rows() == [(1,), (2,), ("d1",)]


def test_recording(graph, tmp_path):
    with graph.record(tmp_path / "log.jsonl"):
        assert len(graph.gfql(AROUND).nodes) == 3
    assert len((tmp_path / "log.jsonl").read_text().splitlines()) > 1


@pytest.mark.parametrize(
    ("first", "second"),
    [
        (1, 0.5),
        (2**60 + 1, 0.5),
        (True, 2),
        ("a", b"b"),
        (DAY, NOON),
        (NOON, 7),
        ([1], ["a"]),
        ([1], 2),
        ({"a": 1}, {"b": 2}),
        ({"a": 1}, {"a": 0.5}),
        (1j, "a"),
        (Decimal("1.5"), "a"),
    ],
    ids=str,
)
def test_each_value_keeps_its_type(device, first, second):
    tables = [gr.Nodes({"id": [1], "v": [first]}), gr.Nodes({"id": [2], "v": [second]})]
    nodes = gr.Graph([*tables, gr.Nodes({"id": [3]})], device=device).gfql([n()]).nodes
    assert repr(column(nodes, "v")) == repr([first, second, None])
    assert nodes.to_pandas()["v"].tolist()[:2] == [first, second]
    if first != 1j:
        assert nodes.to_arrow()["v"].to_pylist() == [first, second, None]
    if first != 1j and find_spec("polars"):
        assert nodes.to_polars()["v"].to_list() == [first, second, None]


@pytest.mark.parametrize(
    ("first", "second", "type_", "expected"),
    [
        (np.array([1], "i1"), [300], pa.int64(), [1, 300]),
        ([1], [0.5], pa.float64(), [1, 0.5]),
        (np.array([0.7], "f4"), [0.1], pa.float64(), [0.699999988079071, 0.1]),
        (pa.array(["a"]).dictionary_encode(), ["b"], pa.large_string(), ["a", "b"]),
    ],
)
def test_types_that_one_column_holds(device, first, second, type_, expected):
    tables = [gr.Nodes({"id": [1], "v": first}), gr.Nodes({"id": [2], "v": second})]
    found = gr.Graph(tables, device=device).gfql([n()]).nodes.to_arrow()["v"]
    assert (found.type, found.to_pylist()) == (type_, expected)
