"""A float of 16 or 32 bits is the shortest decimal that rounds to it, wherever it is read."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from support.gfql_wire import call, column, ge, is_in, n

import graphreplay as gr
from graphreplay.storage import floats

pytestmark = pytest.mark.many_shapes

WRITTEN = [0.1, 0.7, 0.9, None]


@pytest.fixture(scope="module", params=["float32", "float16"])
def dtype(request):
    return np.dtype(request.param)


@pytest.fixture(scope="module")
def graph(device, dtype):
    w = pa.array(np.array(WRITTEN, dtype), from_pandas=True)
    nodes = {
        "id": [0, 1, 2, 3],
        "w": w,
        "wide": WRITTEN,
        "ws": pa.ListArray.from_arrays([0, 1, 2, 4, 4], w),
        "m": pa.StructArray.from_arrays([w], ["w"]),
    }
    return gr.Graph.from_frames(nodes, {"src": [0], "dst": [1], "w": w[1:2]}, device=device)


@pytest.mark.parametrize(
    ("condition", "ids"),
    [
        ("n.w = 0.7", [1]),
        ("n.w <> 0.7", [0, 2]),
        ("n.w < 0.7", [0]),
        ("0.7 <= n.w <= $w", [1]),
        ("n.w IN [0.1, $w]", [0, 1]),
        ("CASE n.w WHEN 0.7 THEN true END", [1]),
        ("n.w = n.wide", [0, 1, 2]),
        ("0.7 IN n.ws AND n.ws = [0.7]", [1]),
        ("n.m.w = 0.7 AND n.m = {w: 0.7}", [1]),
        ("properties(n).w = 0.7 AND properties(n).ws[0] = 0.7", [1]),
        ("toString(n.w) = '0.7'", [1]),
        ("EXISTS { (n {w: 0.7})<-[{w: 0.7}]-() }", [1]),
    ],
)
def test_comparisons(graph, condition, ids):
    query = f"MATCH (n) WHERE {condition} RETURN n.id ORDER BY n.id"
    assert graph.query(query, {"w": 0.7}).rows() == [*zip(ids)]


def test_what_is_returned(graph):
    result = graph.query("MATCH (n {w: 0.7}) RETURN n.w, n.ws, n.m, n")
    own = {"id": 1, "w": 0.7, "wide": 0.7, "ws": [0.7], "m": {"w": 0.7}}
    assert result.rows() == [(0.7, [0.7], {"w": 0.7}, gr.Node((), own))]
    assert result.to_arrow()["n.w"].to_pylist() == [0.7]


@pytest.mark.parametrize("test", [0.7, is_in(0.7, 0.8)])
def test_gfql(graph, test):
    assert graph.gfql([n({"w": test})]).nodes.rows() == [(1, 0.7, 0.7, [0.7], {"w": 0.7})]
    steps = [n({"w": ge(0.7)}), call("rows"), call("where_rows", expr="w <= 0.7")]
    assert column(graph.gfql(steps).nodes, "id") == [1]


def test_parameters(graph, dtype):
    pl = pytest.importorskip("polars")
    given = np.array([0.7, 0.1], dtype)
    single = given.astype(str).astype("f4")
    query = graph.prepare("MATCH (n) WHERE n.w = $w AND n.wide = $w + 0 RETURN n.id")
    for w in (given[0], pa.array(given)[0]):
        assert query({"w": w}).rows() == [(1,)]
    arrays = [given, [*given], pa.array(given), pd.Series(given), pl.Series(single)]
    for values in (*arrays, pd.Series(single, dtype="Float32")):
        assert [answer.rows() for answer in query.many({"w": values})] == [[(1,)], [(0,)]]
        assert graph.query("RETURN $ws", {"ws": values}).rows() == [([0.7, 0.1],)]


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        ([np.float32(0.7), 0.1], [0.7, 0.1]),
        ([np.float32(0.7), np.float16(0.1), None], [0.7, 0.1, None]),
        ([np.float32(0.7), "a"], [0.7, "a"]),
        ([np.array([0.7], "f4"), [0.1]], [[0.7], [0.1]]),
        ([{"a": np.float32(0.7)}, {"b": np.array([0.1], "f4")}], [{"a": 0.7}, {"b": [0.1]}]),
        (pa.array([0.7, 0.7], pa.float32()).dictionary_encode(), [0.7, 0.7]),
        (pa.array([[9], [0.7], None], pa.list_(pa.float32(), 1))[1:], [[0.7], None]),
        (pa.array([[("a", 0.7)], None], pa.map_(pa.string(), pa.float32())), [[("a", 0.7)], None]),
    ],
    ids=range(8),
)
def test_other_columns(device, cells, expected):
    graph = gr.Graph([gr.Nodes({"id": range(len(cells)), "v": cells})], device=device)
    assert graph.query("MATCH (n) RETURN n.v ORDER BY n.id").rows() == [*zip(expected)]
    assert column(graph.gfql([n()]).nodes, "v") == expected


def test_a_column_on_the_gpu_stays_there(device, dtype, memory, downloads):
    values = np.tile(np.array([0.1, 0.7], dtype), 10_000)
    nodes = {"id": memory.put(np.arange(len(values))), "w": memory.put(values)}
    query = gr.Graph([gr.Nodes(nodes)], device=device).prepare("MATCH ({w: $w}) RETURN count(*)")
    assert query({"w": 0.7}).rows() == [(10_000,)]
    assert [one.rows() for one in query.many({"w": memory.put(values[:2])})] == [[(10_000,)]] * 2
    assert max(downloads, default=0) < values.nbytes


def test_any_fraction_is_what_numpy_prints(memory):
    bits = np.random.default_rng(0).integers(0, 2**32, 50_000, np.uint32).view("f4")
    powers = [2.0 ** np.arange(-149, 128), 10.0 ** np.arange(-44, 39), [0, -0.0, np.inf, np.nan]]
    values = np.concatenate([bits[~np.isnan(bits)], *powers], dtype="f4")
    with memory.active():
        found = memory.get(floats.widened_numbers(memory.put(values), memory))
    assert [*map(repr, found.tolist())] == [
        repr(float(v if float(v).is_integer() else str(v))) for v in values
    ]


@pytest.mark.parametrize(
    ("old", "new", "value"),
    [("f4", "f8", 0.1), ("f4", "f8", 0.123456789), ("f8", "f4", 0.1), ("f2", "f4", 0.12345)],
)
def test_appended_tables(device, old, new, value):
    graph = gr.Graph([gr.Nodes({"id": [0], "w": np.array([0.7], old)})], device=device)
    more = gr.Nodes({"id": [1], "w": np.array([value], new)})
    graph = graph.with_tables(nodes=more, append=True)
    assert graph.query("MATCH (n) RETURN n.w ORDER BY n.id").rows() == [(0.7,), (value,)]


def test_display(graph):
    assert "w: 0.7\n" in graph.query("MATCH (n {id: 1}) RETURN n").draw().svg


@pytest.mark.parametrize(("sign", "method"), [("=", "eq"), ("<", "lt"), (">=", "ge")])
def test_comparisons_agree_with_pandas(sign, method, device, dtype):
    written = [0.123456789, 0.7, 2.0**15 + 2**5, 1234.5678]
    frame = pd.DataFrame({"id": range(4), "w": np.array(written, dtype)})
    graph = gr.Graph(gr.Nodes(frame), device=device)
    query = graph.prepare(f"MATCH (n) WHERE n.w {sign} $w RETURN count(*)")
    values = [*written, *frame["w"].tolist()]
    expected = [[(getattr(frame["w"], method)(w).sum(),)] for w in values]
    assert [query({"w": w}).rows() for w in values] == expected
    assert [answer.rows() for answer in query.many({"w": values})] == expected
    among = "MATCH (n) WHERE n.w IN $ws RETURN count(*), max(n.w)"
    assert graph.query(among, {"ws": written}).rows() == [(4, 2.0**15 + 2**5)]
