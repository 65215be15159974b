"""Frames and graphs as other libraries make them, with all their odd columns."""

import datetime as dt
from decimal import Decimal
from fractions import Fraction

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import graphreplay as gr
from graphreplay.storage import objects

DAY, NOON = dt.date(2024, 7, 1), dt.datetime(2024, 7, 1, 12)
PRICES = [Decimal("19.99"), Decimal("0.10"), None]
PAIRS = "MATCH (a)-->(b) RETURN a.id, b.id ORDER BY a.id, b.id"


def graph_of(column, device):
    return gr.Graph([gr.Nodes({"id": range(len(column)), "v": column})], device=device)


def values(graph, expression="n.v", **params):
    return [
        value for (value,) in graph.query(f"MATCH (n) RETURN {expression} ORDER BY n.id", params)
    ]


@pytest.mark.parametrize(
    "cells",
    [
        [1, "a", None],
        [True, 2.5],
        ["a", b"b"],
        [DAY, NOON],
        [NOON, NOON.replace(tzinfo=dt.UTC)],
        [2**70, 1],
        [Fraction(1, 3), None],
        [1 + 2j],
        [[1], ["a"]],
        [pd.Period("2024-07"), None],
        [pd.Interval(0.5, 1.5), None],
    ],
    ids=repr,
)
@pytest.mark.parametrize("form", [list, pd.Series], ids=lambda form: form.__name__)
def test_objects_with_no_arrow_type_are_carried_along(cells, form, device):
    column = pd.Series(cells, dtype=object).infer_objects() if form is pd.Series else cells
    graph = graph_of(column, device)
    assert repr(values(graph)) == repr(cells)
    assert [node.properties.get("v") for node in values(graph, "n")] == cells
    assert graph.query("MATCH (n) RETURN count(n.id)", strict=True).rows() == [(len(cells),)]
    frame = graph.gfql([{"type": "Node"}]).nodes.to_pandas()
    assert repr(frame["v"].tolist()) == repr(cells)


@pytest.mark.parametrize(
    "expression", ["n.v + 1", "sqrt(n.v)", "toUpper(n.v)", "n.v.x", "size(n.v)"]
)
def test_computing_on_an_object_fails_that_query_alone(expression, device):
    graph = graph_of([Fraction(1, 3)], device)
    with pytest.raises(gr.QueryError):
        values(graph, expression)
    assert values(graph) == [Fraction(1, 3)]


def test_objects_are_a_snapshot_too(device):
    graph = graph_of(cells := [[1, "a"]], device)
    cells[0].append(2)
    assert values(graph) == [[1, "a"]]


def test_an_object_that_cannot_be_copied_is_named_and_can_be_left_out(device):
    table = {"id": [1], "v": [lambda: 1]}
    with pytest.raises(gr.DataError, match=r"column 'v'.*properties="):
        gr.Graph([gr.Nodes(table)], device=device)
    assert values(gr.Graph([gr.Nodes(table, properties=["id"])], device=device), "n.id") == [1]


def test_a_file_that_names_our_type_is_never_unpickled(tmp_path, device):
    pq.write_table(pa.table({"id": [1], "v": objects.column_of([{1}])}), tmp_path / "t.parquet")
    [found] = values(gr.Graph([gr.Nodes(tmp_path / "t.parquet")], device=device))
    assert isinstance(found, bytes)


@pytest.mark.parametrize(
    ("column", "expected"),
    [
        (pd.Series([0, 2], dtype="Sparse[int]"), [0, 2]),
        (pd.cut(pd.Series([1, 9]), [0, 5, 10]), [pd.Interval(0, 5), pd.Interval(5, 10)]),
        (pd.Series(pd.Categorical([3, None])), [3, None]),
        (np.array([1.5], np.float16), [1.5]),
        (np.array([2**64 - 1, 1], np.uint64), [2**64 - 1, 1]),
        (pa.array([b"x", None], pa.binary_view()), [b"x", None]),
        (pa.array([["a"], None], pa.list_(pa.string_view())), [["a"], None]),
        (pa.array([[1], [], None], pa.list_view(pa.int8())), [[1], [], None]),
        (pa.array([{"x": "a"}], pa.struct({"x": pa.string_view()})), [{"x": "a"}]),
        (pa.chunked_array([pa.array(x).dictionary_encode() for x in (["a"], ["b"])]), ["a", "b"]),
        (pa.chunked_array([[0, 1, 2], [], [3, 4]])[2:4], [2, 3]),
    ],
    ids=lambda x: str(getattr(x, "dtype", getattr(x, "type", "")))[:24],
)
def test_odd_columns_come_back(column, expected, device):
    graph = graph_of(column, device)
    assert values(graph) == expected
    assert [node.properties.get("v") for node in values(graph, "n")] == expected


def test_unsigned_values_past_the_signed_range_compare_and_never_wrap(device):
    graph = graph_of(np.array([2**63, 1], np.uint64), device)
    assert values(graph, "n.v > 1") == [True, False]
    assert graph.query("MATCH (n) RETURN max(n.v) AS v").to_arrow()["v"].to_pylist() == [2**63]
    for expression in ("n.v + 1", "toInteger(n.v)"):
        with pytest.raises(gr.QueryError, match="overflow"):
            values(graph, expression)
    with pytest.raises(gr.QueryError, match="64"):
        graph.query("MATCH (n) RETURN sum(n.v)")


@pytest.mark.parametrize(
    ("expression", "expected"),
    [
        ("n.v = 19.99", [True, False, None]),
        ("n.v <= 0.1", [False, True, None]),
        ("n.v > 1", [True, False, None]),
        ("n.v * 2", [Decimal("39.98"), Decimal("0.2"), None]),
        ("round(n.v)", [20.0, 0.0, None]),
        ("toFloat(n.v)", [19.99, 0.1, None]),
    ],
)
def test_decimals_compute_in_kernels_and_on_the_host(expression, expected, device):
    graph = graph_of(pa.array(PRICES, pa.decimal128(18, 3)), device)
    in_kernels = graph.query(f"MATCH (n) RETURN {expression} ORDER BY n.id", strict=True)
    assert [value for (value,) in in_kernels] == expected
    assert values(graph, expression.replace("n.v", "properties(n).v")) == expected


def test_decimals_stay_exact_where_nothing_is_computed(device):
    long = [Decimal(2**53 + 1), Decimal(2**53)]
    graph = graph_of(long, device)
    assert values(graph) == long
    assert (
        values(graph, "n.v = $v", v=2**53) == values(graph, "n.v = $v", v=long[1]) == [False, True]
    )
    assert values(graph, "toInteger(n.v)") == [2**53 + 1, 2**53]
    assert values(graph_of(PRICES, device), "toString(n.v)") == ["19.99", "0.10", None]


def test_decimal_ids_are_integers(device):
    graph = gr.Graph.from_frames(
        None, {"src": [Decimal(1)], "dst": [Decimal("2.0")]}, device=device
    )
    assert repr(graph.query(PAIRS).rows()) == "[(1, 2)]"


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        (pd.Series([1, 2**53 + 1], dtype="float64"), "row 1: .* too large to be exact"),
        (np.array([1, 2**24 + 1], np.float32), "row 1: .* too large to be exact"),
        ([1, "a"], "not int and str. Convert the keys to strings"),
    ],
)
def test_keys_that_would_be_misread_are_refused(keys, message, device):
    with pytest.raises(gr.DataError, match=message):
        gr.Graph([gr.Nodes({"id": keys})], device=device)


def test_polars(device):
    pl = pytest.importorskip("polars")
    token = Fraction(1, 7)
    columns = {
        "id": pl.Series(["a", "b"], dtype=pl.Categorical),
        "enum": pl.Series(["y", None], dtype=pl.Enum(["x", "y"])),
        "tags": [["p"], []],
        "pair": [{"k": "v"}, None],
        "bytes": [b"1", None],
        "wide": pl.Series([2**100, None], dtype=pl.Int128),
        "object": pl.Series([token, None], dtype=pl.Object),
    }
    edges = pl.LazyFrame({"src": ["a"], "dst": ["b"]})
    graph = gr.Graph.from_frames(pl.DataFrame(columns), edges, device=device)
    [(a, b)] = graph.query("MATCH (a {enum: 'y'})-->(b) WHERE 'p' IN a.tags RETURN a, b")
    assert [*a.properties.values()] == ["a", "y", ["p"], {"k": "v"}, b"1", 2**100, token]
    assert b.properties == {"id": "b", "tags": []}


def test_duckdb_relations(device):
    duckdb = pytest.importorskip("duckdb")
    nodes = duckdb.sql(
        "SELECT sum(i) AS id, i * 1.5 AS v, 'a'::ENUM('a') AS e FROM range(3) t(i) GROUP BY i"
    )
    edges = duckdb.sql("SELECT i::UTINYINT AS src, i + 1 AS dst FROM range(2) t(i)")
    graph = gr.Graph.from_frames(nodes, edges, device=device)
    found = graph.query("MATCH (a {e: 'a'})-->(b) WHERE b.v > 2 RETURN a.id, b.v")
    assert found.rows() == [(1, Decimal("3.0"))]


def test_networkx(device):
    nx = pytest.importorskip("networkx")
    source = nx.MultiDiGraph()
    source.add_nodes_from([("a", {"kind": "P", "age": 30}), ("b", {"kind": "Q"}), "alone"])
    source.add_edges_from([("a", "b", {"is": "S", "src": 1}), ("a", "b", {"is": "T"})])
    graph = gr.Graph.from_networkx(source, label_column="kind", type_column="is", device=device)
    text = "MATCH (a:P)-[r]->(b:Q) RETURN a.id, a.age, type(r), r.src, b.id ORDER BY type(r)"
    assert graph.query(text).rows() == [("a", 30, "S", 1, "b"), ("a", 30, "T", None, "b")]
    assert values(graph, "n.id") == ["a", "alone", "b"]


def test_networkx_nodes_of_any_kind(device):
    nx = pytest.importorskip("networkx")
    grid = gr.Graph.from_networkx(nx.grid_2d_graph(2, 2), device=device)
    found = grid.query("MATCH (a {id: [0, 0]})--(b) RETURN b ORDER BY b.id")
    assert [node.properties for (node,) in found] == [{"id": [0, 1]}, {"id": [1, 0]}]
    mixed = gr.Graph.from_networkx(nx.DiGraph([(1, "1")]), device=device)
    assert mixed.query(PAIRS).rows() == [(1, "1")]
    assert not gr.Graph.from_networkx(nx.Graph(), label_column="kind", device=device).query(PAIRS)


def test_a_networkx_attribute_is_not_overwritten(device):
    nx = pytest.importorskip("networkx")
    (source := nx.Graph()).add_node(1, id="own")
    with pytest.raises(gr.DataError, match="Pass node="):
        gr.Graph.from_networkx(source, device=device)
    graph = gr.Graph.from_networkx(source, node="number", device=device)
    assert values(graph, "[n.number, n.id]") == [[1, "own"]]


@pytest.mark.parametrize(
    "labels",
    [{"type": ["A", "B"]}, {"labels": [["A"], ["B"]]}, {"label__A": [True, False]}],
    ids=str,
)
def test_graphistry_labels_mean_what_they_do_there(labels, device):
    graphistry = pytest.importorskip("graphistry")
    edges = pd.DataFrame({"s": [1, 2, 1], "d": [2, 1, 1], "type": ["K", "K", "L"]})
    plotter = graphistry.edges(edges, "s", "d").nodes(pd.DataFrame({"k": [1, 2], **labels}), "k")
    text = "MATCH (a:A)-[:K]->(b) RETURN a.k AS a, b.k AS b"
    graph = gr.Graph.from_graphistry(plotter, device=device)
    assert graph.query(text).rows() == [(1, 2)] == [*plotter.gfql(text)._nodes.itertuples(False)]
    assert graph.query("MATCH (n {k: 1}) RETURN keys(n)").rows() == [(["k", *labels],)]


def test_graphistry_needs_bound_edges(device):
    graphistry = pytest.importorskip("graphistry")
    edges = pd.DataFrame({"s": [1], "d": [2]})
    graph = gr.Graph.from_graphistry(graphistry.edges(edges, "s", "d"), device=device)
    assert graph.query(PAIRS).rows() == [(1, 2)]
    with pytest.raises(gr.DataError, match="source and destination bound"):
        gr.Graph.from_graphistry(graphistry.edges(edges), device=device)


def carried(values):
    graph = gr.Graph([gr.Nodes({"id": range(len(values)), "v": values})])
    return graph.query("MATCH (n) RETURN n.v AS v ORDER BY n.id")


@pytest.mark.parametrize(
    "values",
    [
        [[dt.date(2024, 1, 1)], [dt.datetime(2024, 1, 1, 5)]],
        [[1.5], [True]],
        [["a"], [b"b"]],
        [{"a": [1.5]}, {"a": [True]}],
        [dt.time(1, tzinfo=dt.timezone(dt.timedelta(hours=2))), None],
    ],
)
def test_nested_objects_and_zoned_times_come_back_unchanged(values):
    assert repr([value for (value,) in carried(values).rows()]) == repr(values)


def test_the_values_of_pandas_keep_their_meaning_in_a_list():
    assert carried([pd.NA, 1]).rows() == [(None,), (1,)]
    moment = pd.Timestamp("2024-01-01 00:00:00.000000001")
    assert carried([pd.NaT, moment]).to_arrow()["v"].to_pylist() == [None, moment]


def test_a_networkx_attribute_in_the_place_of_the_key_is_refused():
    (graph := pytest.importorskip("networkx").Graph()).add_node(1, id=np.array([1, 2]))
    with pytest.raises(gr.DataError, match="of its own"):
        gr.Graph.from_networkx(graph)
