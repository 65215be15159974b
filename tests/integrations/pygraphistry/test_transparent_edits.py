"""Writes that pandas does not know of, in each way that it stores a column."""

import datetime as dt
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from support.graphistry_frames import compare, plotter

import graphreplay as gr
from graphreplay.integrations.pygraphistry import cached_graph, change_detection, graph_cache

pytestmark = pytest.mark.many_shapes

pg = pytest.importorskip("graphistry")
ast = pytest.importorskip("graphistry.compute.ast")
n, e = pg.n, pg.e_forward

needs_pandas_3 = pytest.mark.skipif(int(pd.__version__[0]) < 3, reason="Cypher needs pandas 3")
DAYS = [dt.datetime(2024, 1, 1), dt.datetime(2024, 1, 2)]


@pytest.fixture
def loads(monkeypatch):
    """One entry for each time that a graph is loaded."""
    calls, load = [], cached_graph.load
    monkeypatch.setattr(cached_graph, "load", lambda *a, **k: calls.append(1) or load(*a, **k))
    return calls


def fork(**columns):
    """Node 0 has an edge to 1 and one to 2. The frames share the arrays that are given."""
    edges = pd.DataFrame({"src": [0, 0], "dst": [1, 2], **columns}, copy=False)
    return plotter(pd.DataFrame({"id": range(4), "v": range(4)}), edges)


def tables(g):
    """Without the private state that PyGraphistry's row steps leave on a graph."""
    return SimpleNamespace(_nodes=g._nodes, _edges=g._edges)


def reached(g, device, match=None, **settings):
    def call():
        answers.append(g.gfql([n({"v": 0}), e(match), n()]))
        return answers[-1]

    answers = []
    assert compare(call, device, **settings).accelerated == 1
    return answers[-1]._nodes["v"].tolist()[1:]


@pytest.mark.parametrize(
    ("dtype", "cells"),
    [
        *((dtype, [1, 2]) for dtype in ("int64", "uint8", "float32", "Int64", "Float64")),
        *((dtype, [1, None]) for dtype in ("float64", "Int64")),
        *((dtype, [True, False]) for dtype in ("bool", "boolean")),
        *((dtype, ["x", "y"]) for dtype in ("object", "str", "category", "string[python]")),
        *((dtype, ["x", None]) for dtype in ("object", "category", "string[pyarrow]")),
        *((dtype, DAYS) for dtype in ("datetime64[ns]", "datetime64[us, UTC]")),
    ],
)
def test_a_write_to_a_columns_array(dtype, cells, loads, device):
    g = fork(k=pd.Series(cells, dtype=dtype))
    match = {"k": pg.eq(cells[0]) if cells is DAYS else cells[0]}
    assert reached(g, device, match) == reached(g, device, match) == [1]
    assert len(loads) == 1
    g._edges["k"].array[1] = g._edges["k"].array[0]
    assert reached(g, device, match) == [1, 2]


def test_a_write_to_a_mask_alone(device):
    mask = np.array([False, False])
    g = fork(k=pd.arrays.IntegerArray(np.array([1, 1]), mask))
    assert reached(g, device, {"k": 1}) == [1, 2]
    mask[0] = True
    assert reached(g, device, {"k": 1}) == [2]


@pytest.mark.parametrize("order", "CF")
def test_a_write_to_the_matrix_behind_a_frame(order, device):
    matrix = np.array([[0, 1], [0, 2]], order=order)
    g = fork().edges(pd.DataFrame(matrix, columns=["src", "dst"], copy=False))
    assert reached(g, device) == [1, 2]
    matrix[1, 1] = 3
    assert reached(g, device) == [1, 3]


@pytest.mark.parametrize("has_nodes", [True, False])
@pytest.mark.parametrize("dtype", ["int64", "Int64", "object", "string[pyarrow]", "int64[pyarrow]"])
def test_writes_to_ids_and_endpoints(dtype, has_nodes, device):
    def ids(*numbers):
        return pd.Series(numbers if "nt64" in dtype else [*map(str, numbers)], dtype=dtype)

    nodes = pd.DataFrame({"id": ids(0, 1, 2, 3)}) if has_nodes else None
    g = plotter(nodes, pd.DataFrame({"src": ids(0, 0), "dst": ids(1, 2)}))
    edits = [(g._edges, "src", 3), (g._edges, "dst", 0), *[(nodes, "id", 7)] * has_nodes]
    assert compare(lambda: g.hop(), device).accelerated == 1
    for frame, name, number in edits:
        frame[name].array[1] = ids(number)[0]
        assert compare(lambda: g.hop(), device).accelerated == 1


@pytest.mark.parametrize("is_read_only", [False, True])
def test_a_write_to_the_numbers_that_arrow_wraps(is_read_only, device):
    def wrapped(numbers):
        (view := numbers.view()).flags.writeable = not is_read_only
        return pd.arrays.ArrowExtensionArray(pa.array(view)[1:])

    targets, g = np.array([9, 1, 2]), fork(src=wrapped(np.array([9, 0, 0])))
    g = g.edges(pd.DataFrame({"src": g._edges["src"], "dst": wrapped(targets)}, copy=False))
    g = g.nodes(g._nodes.astype({"id": "int64[pyarrow]"}))
    assert reached(g, device) == [1, 2]
    targets[2] = 3
    assert reached(g, device) == [1, 3]


def test_a_write_to_the_text_that_arrow_wraps(device):
    text = np.frombuffer(bytearray(b"-xy"), np.uint8)
    buffers = [None, pa.py_buffer(np.arange(4)), pa.py_buffer(text)]
    words = pa.Array.from_buffers(pa.large_string(), 2, buffers, offset=1)
    g = fork(k=pd.arrays.ArrowStringArray(words))
    assert reached(g, device, {"k": "x"}) == [1]
    text[2] = ord("x")
    assert reached(g, device, {"k": "x"}) == [1, 2]


def test_a_write_to_categories():
    names = np.array(["x", "y"], object)
    column = pd.Categorical.from_codes([0, 1], pd.Index(names, dtype=object, copy=False))
    snapshot = change_detection.ColumnCopy(column)
    assert snapshot.matches(column)
    names[1] = "z"
    assert not snapshot.matches(column)


@needs_pandas_3
def test_categories_in_another_order(device):
    g = fork(k=pd.Categorical(["x", "y"]))
    text = "MATCH (a)-[r]->(b) RETURN b.id AS i, r.k AS k ORDER BY k"
    assert compare(lambda: tables(g.gfql(text)), device).accelerated == 1
    g._edges["k"] = g._edges["k"].cat.reorder_categories(["y", "x"])
    assert compare(lambda: tables(g.gfql(text)), device).fallbacks == 1


def test_cells_that_change_in_place(device):
    g = fork(k=[["x"], ["y"]])
    for _ in range(2):
        assert reached(g, device) == [1, 2]
        assert compare(lambda: g.gfql([n(), e({"k": pg.contains("x")}), n()]), device).fallbacks
        g._edges["k"][1].append("x")
    g._edges["k"].array[:] = ["y", "x"]
    assert reached(g, device, {"k": pg.contains("x")}) == [2]


@pytest.mark.parametrize("dtype", ["int64", "string[pyarrow]"])
def test_a_write_before_a_column_is_first_read(dtype, device):
    g = fork(k=pd.Series([1, 2]).astype(dtype))
    assert reached(g, device) == [1, 2]
    g._edges["k"].array[1] = first = g._edges["k"].tolist()[0]
    assert reached(g, device, {"k": first}) == [1, 2]


def test_a_call_compares_only_what_it_reads(loads, device):
    g = fork(k=(numbers := np.array([1, 2])))
    assert reached(g, device, {"k": 1}) == [1]
    numbers[1], first = 1, graph_cache.cached_graph_of(g, device)
    assert (reached(g, device), graph_cache.cached_graph_of(g, device)) == ([1, 2], first)
    assert (reached(g, device, {"k": 1}), len(loads)) == ([1, 2], 1)
    assert graph_cache.cached_graph_of(g, device) is not first


@pytest.mark.parametrize("edge", [None, "eid"])
def test_edge_ids_that_come_to_repeat(edge, device):
    ids = np.array([5, 6, 7])
    edges = pd.DataFrame({"src": [0, 1, 2], "dst": [1, 2, 3], "eid": ids}, copy=False)
    edges.index = pd.Index(ids, copy=False)
    g = plotter(None, edges).bind(edge=edge)
    for repeats in (False, True, False):
        ids[1] = 5 if repeats else 6
        assert compare(lambda: g.hop(pd.DataFrame({"id": [0]})), device).fallbacks == repeats


def test_a_write_to_the_names_of_columns(device):
    g = fork(k=[1, 2])
    assert compare(lambda: g.hop(), device).accelerated == 1
    g._edges.columns._values[2] = "renamed"
    with gr.accelerate(device=device):
        assert [*g.hop()._edges] == ["src", "dst", "renamed"]


PATHS = [n(name="a"), e(name="r"), n(name="b"), ast.rows()]


@pytest.mark.parametrize(
    ("query", "name", "cell"),
    [
        ([n({"v": 0}), e(), n(), ast.rows(), ast.limit(5)], "v", 0),
        (pg.let({"x": [n({"id": 2})], "y": [n({"v": 0})]}), "v", 0),
        *(
            pytest.param(*case, marks=needs_pandas_3)
            for case in [
                ("MATCH (a {v: 0}) RETURN a.id", "v", 0),
                ("MATCH (a) WHERE NOT a.v > 0 RETURN a.id", "v", 0),
                ("MATCH (a) RETURN sum(a.v)", "v", 9),
                ("MATCH (a) RETURN a ORDER BY a.v", "v", 9),
                ("MATCH (a:P) RETURN a.id", "label__P", True),
                ("MATCH (a:Q) RETURN a.id", "type", "Q"),
                ("MATCH (a)-[:K]->(b) RETURN count(*)", "edges.type", "K"),
                # A number that floats would round has these fall back.
                ("MATCH (a)-->(b) RETURN b", "v", 2**53 + 1),
                ([*PATHS, ast.select([("v", "b.v")])], "v", 2**53 + 1),
            ]
        ),
    ],
)
def test_each_kind_of_query_sees_a_write(query, name, cell, device):
    if isinstance(query, list) and cell == 2**53 + 1:
        pytest.importorskip("pandas", minversion="3.1")  # before which rows over paths fall back
    g = fork(type=["K", "L"])
    g = g.nodes(g._nodes.assign(label__P=False, type="P"))
    assert compare(lambda: tables(g.gfql(query)), device).accelerated == 1
    (g._edges["type"] if name == "edges.type" else g._nodes[name]).array[1] = cell
    assert compare(lambda: tables(g.gfql(query)), device).fallbacks == (cell == 2**53 + 1)


def test_without_verifying_it_takes_a_refresh(device):
    g = fork(dst=(targets := np.array([1, 2])))
    with gr.accelerate(device=device, verify=False):
        assert g.hop()._nodes["id"].tolist() == [0, 1, 2]
        targets[1] = 3
        assert g.hop()._nodes["id"].tolist() == [0, 1, 2]
        gr.refresh(g)
        assert g.hop()._nodes["id"].tolist() == [0, 1, 3]
