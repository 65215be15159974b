"""CuPy's arrays and cuDF's frames, in and out, with no copy on the host.

On "cuda" these use the real libraries, and skip what is not installed. On "cpu" they use stand-ins.
"""

import os
import subprocess
import sys
from decimal import Decimal
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from support import stand_in_gpu
from support.casefile import exact
from support.device_columns import COLUMNS, NOON, on_device, table

import graphreplay as gr
from graphreplay.api.graph import store_of
from graphreplay.common import deadline
from graphreplay.storage.device import DeviceArray, columns_in
from graphreplay.storage.keys import factorised

SIZE = 50_000
PAIRS = "MATCH (a)-[r]->(b) RETURN a.id, b.id ORDER BY a.id, b.id"
VALUES = "MATCH (n) RETURN n.v AS v ORDER BY n.id"


@pytest.fixture
def cudf(device, memory, monkeypatch):
    return (
        stand_in_gpu.install_cudf(monkeypatch) if device == "cpu" else pytest.importorskip("cudf")
    )


@pytest.mark.parametrize("skipped", [0, 13])
@pytest.mark.parametrize("column", COLUMNS, ids=lambda column: str(column.type))
def test_columns_go_in_and_come_out(column, skipped, memory, device):
    nodes = {"id": range(len(column)), "v": on_device(memory, column, skipped)}
    graph, expected = gr.Graph([gr.Nodes(nodes)], device=device), column.to_pylist()
    result = graph.query(VALUES)
    assert [value for (value,) in result] == expected
    assert result._device_columns()["v"].on_host.to_pylist() == expected
    whole = graph.query("MATCH (n) RETURN n ORDER BY n.id")
    assert [node.properties.get("v") for (node,) in whole] == expected


def test_tables_may_disagree_on_the_type_of_a_column(memory, device):
    columns = [1], [2.5], ["x"], [True]
    nodes = [gr.Nodes(table(memory, id=[n], v=values)) for n, values in enumerate(columns)]
    assert exact(gr.Graph(nodes, device=device).query(VALUES).rows()) == exact(
        [*map(tuple, columns)]
    )


@pytest.mark.parametrize("with_nodes", [True, False])
@pytest.mark.parametrize("keys", [int, str, float])
def test_a_large_graph_never_visits_the_host(keys, with_nodes, memory, downloads, device):
    rng = np.random.default_rng(1)
    ids = [keys(7 * n) for n in range(SIZE)]
    sources, targets = rng.permutation(SIZE), rng.permutation(SIZE)
    edges = table(memory, src=[ids[n] for n in sources], dst=[ids[n] for n in targets])
    edges |= {"w": memory.put(sources / 2), "t": on_device(memory, np.where(sources % 3, "A", "B"))}
    nodes = table(memory, id=ids) if with_nodes else None
    graph = gr.Graph.from_frames(nodes, edges, type_column="t", device=device)
    result = graph.query("MATCH ()-[r:A]->() RETURN r.w AS w, endNode(r).id AS b ORDER BY w")
    columns = result._device_columns()
    assert max(downloads) < SIZE // 10
    assert graph._store.footprint()[0] == 0

    kept = np.argsort(sources)[np.arange(SIZE) % 3 > 0]
    assert columns["w"].on_host.to_pylist() == (sources[kept] / 2).tolist()
    assert columns["b"].on_host.to_pylist() == [ids[n] for n in targets[kept]]


@pytest.mark.parametrize("language", ["Cypher", "GFQL"])
def test_columns_are_first_gathered_off_the_clock(language, memory, downloads, device, monkeypatch):
    ids, taken, take = np.arange(SIZE), [], DeviceArray.take
    nodes = table(memory, id=ids, name=[None if n % 2 else str(n) for n in ids])
    edges = [gr.Edges({"src": ends, "dst": ends}) for ends in map(memory.put, (ids, ids[:0]))]
    graph = gr.Graph([gr.Nodes(nodes)], edges, device=device)
    monkeypatch.setattr(DeviceArray, "take", lambda c, rows: taken.append(c.type) or take(c, rows))
    monkeypatch.setattr(deadline, "perf_counter", lambda: 400.0 * len(taken))
    if language == "GFQL":
        graph.gfql([{"type": "Node", "filter_dict": {"id": 2}}], timeout=100)
    else:
        graph.query("MATCH (n {id: 2}) RETURN randomUUID()", timeout=100)
    assert pa.large_string() in taken
    assert max(downloads) < SIZE


def test_later_edits_do_not_reach_the_graph(memory, device):
    ids, values = memory.put(np.arange(3)), memory.put(np.arange(3.0))
    graph = gr.Graph([gr.Nodes({"id": ids, "v": values})], device=device)
    ids[:], values[:] = 9, 9
    assert graph.query(VALUES).rows() == [(0.0,), (1.0,), (2.0,)]


@pytest.mark.parametrize(
    ("ids", "sources", "message"),
    [
        ([1, 2, 1], [1], "row 2: duplicate key 1"),
        (["a", "b", "b"], ["a"], "row 2: duplicate key 'b'"),
        ([1, None], [1], "row 1: the key is null"),
        ([1.0, 2.5], [1], "row 1: key 2.5"),
        ([1, 2], [1, 3], "row 1: no node has the key 3"),
        (["ab", "c"], ["ab", "ba"], "row 1: no node has the key 'ba'"),
        (["1"], [1], "One side has integer keys"),
    ],
)
def test_bad_keys_are_named(ids, sources, message, memory, device):
    tables = table(memory, id=ids), table(memory, src=sources, dst=sources)
    with pytest.raises(gr.DataError, match=message):
        gr.Graph.from_frames(*tables, device=device)


def test_dangling_edges_are_dropped_with_their_properties(memory, device):
    edges = table(memory, src=["a", "x", "b"], dst=["b", "a", "a"], w=["p", "q", None])
    with pytest.warns(UserWarning, match="dropped 1 of 3"):
        graph = gr.Graph.from_frames(
            {"id": ["a", "b"]}, edges | {"k": [1, 2, 3]}, dangling="drop", device=device
        )
    found = graph.query("MATCH (a)-[r]->() RETURN r ORDER BY a.id").rows()
    assert [(r.source.properties["id"], r.properties) for (r,) in found] == [
        ("a", {"w": "p", "k": 1}),
        ("b", {"k": 3}),
    ]


def test_strings_with_one_hash_are_told_apart(memory, device):
    a, b = "a", "b"
    for _ in range(11):  # Thue and Morse's words defeat any polynomial hash of 64 bits
        a, b = a + b, b + a
    assert factorised(on_device(memory, [a, b])) is None
    graph = gr.Graph.from_frames(None, table(memory, src=[a], dst=[b]), device=device)
    assert graph.query(PAIRS).rows() == [(a, b)]
    with pytest.raises(gr.DataError, match="dangle"):
        gr.Graph.from_frames(table(memory, id=[a]), table(memory, src=[a], dst=[b]), device=device)


def test_snapshots_take_device_tables(memory, device):
    graph = gr.Graph.from_frames(None, table(memory, src=[1], dst=[2]), device=device)
    more = table(memory, src=[3], dst=[1])
    assert graph.with_tables(edges=more, append=True).query(PAIRS).rows() == [(1, 2), (3, 1)]
    assert graph.with_tables(edges=more).query(PAIRS).rows() == [(3, 1)]
    reordered = graph.with_tables(nodes=table(memory, id=[2, 1]))
    assert reordered.query(PAIRS).rows() == [(1, 2)]


def test_to_cupy(memory, device):
    graph = gr.Graph([gr.Nodes({"id": [3, 1, 2], "v": [0.5, None, 2.0]})], device=device)
    text = (
        "UNWIND [2, 0, 1] AS k MATCH (n) WHERE n.id = k + 1 RETURN n.id AS id, n.v AS v, k > 0 AS b"
    )
    result = graph.query(text)
    arrays = result.to_cupy()
    assert all(map(memory.holds, arrays.values()))
    expected = {"id": [3, 1, 2], "v": [0.5, np.nan, 2.0], "b": [True, False, True]}
    np.testing.assert_equal({name: memory.get(array) for name, array in arrays.items()}, expected)
    arrays["id"][:] = 0
    assert [row[0] for row in result] == [3, 1, 2]
    assert memory.get(graph.query("MATCH (n) RETURN sum(n.v) AS s").to_cupy()["s"]) == [2.5]
    assert len(graph.query("MATCH (n {id: 9}) RETURN n.v AS v").to_cupy()["v"]) == 0


@pytest.mark.parametrize(
    ("value", "message"), [("toString(n.id)", "type string"), ("n.v", "has nulls"), ("n", "CuPy")]
)
def test_to_cupy_refuses_what_arrays_cannot_hold(value, message, memory, device):
    graph = gr.Graph([gr.Nodes({"id": [1, 2], "v": [1, None]})], device=device)
    with pytest.raises(gr.UnsupportedError, match=message):
        graph.query(f"MATCH (n) RETURN {value}").to_cupy()


def test_to_cupy_needs_a_gpu():
    with pytest.raises(gr.ResourceError, match="needs a graph on a GPU"):
        gr.Graph(device="cpu").query("RETURN 1").to_cupy()


@pytest.mark.gpu
def test_arrays_are_read_after_the_work_on_the_callers_stream():
    import cupy

    with cupy.cuda.Stream(non_blocking=True):
        ids, values = cupy.arange(1 << 22), cupy.zeros(1 << 22)
        for _ in range(200):
            values += 1
        graph = gr.Graph([gr.Nodes({"id": ids, "v": values})], device="cuda")
        found = graph.query("MATCH (n) RETURN n.v AS v").to_cupy()["v"]
    with cupy.cuda.Stream(non_blocking=True):
        assert int((found == 200).sum()) == 1 << 22


FRAME = pd.DataFrame(
    {
        "id": ["a", "b", "c", "d"],
        "n": pd.array([1, None, 3, 4], "Int32"),
        "flag": [True, False, True, False],
        "text": [None, "é", "", "last"],
        "kind": pd.Categorical(["x", None, "y", "x"]),
        "at": pd.to_datetime([NOON] * 4).tz_localize("Europe/Oslo"),
        "price": [Decimal("1.50")] * 4,
        "tags": [[1], [], [2, 3], [4]],
    }
)


@pytest.mark.parametrize("rows", [slice(None), slice(1, 3), slice(0)], ids=str)
def test_cudf_frames_go_in_and_come_out(rows, cudf, device):
    text = f"MATCH (n) RETURN {', '.join(f'n.{c} AS {c}' for c in FRAME)} ORDER BY id"
    frame = cudf.from_pandas(FRAME)[rows]
    result = gr.Graph([gr.Nodes(frame)], device=device).query(text)
    expected = gr.Graph([gr.Nodes(FRAME[rows])], device=device).query(text)
    assert result.rows() == expected.rows()
    assert isinstance(found := result.to_cudf(), cudf.DataFrame)
    assert found.to_arrow().to_pylist() == expected.to_arrow().to_pylist()


def test_a_cudf_frame_never_visits_the_host(cudf, downloads, device):
    keys = [f"key {n}" for n in range(SIZE)]
    edges = cudf.DataFrame({"src": keys, "dst": keys[::-1], "w": np.arange(SIZE)})
    graph = gr.Graph.from_frames(None, edges, device=device)
    found = graph.query("MATCH ()-[r]->(b) RETURN r.w AS w, b.id AS id ORDER BY w").to_cudf()
    assert max(downloads) < SIZE // 10
    assert graph._store.footprint()[0] == 0
    assert found.to_arrow()["id"].to_pylist() == keys[::-1]


def test_a_cudf_frame_loads_on_the_cpu(device, monkeypatch):
    cudf = (
        stand_in_gpu.install_cudf(monkeypatch) if device == "cpu" else pytest.importorskip("cudf")
    )
    graph = gr.Graph.from_frames(None, cudf.DataFrame({"src": [1], "dst": [2]}), device="cpu")
    assert graph.query(PAIRS).to_cudf().to_arrow().to_pylist() == [{"a.id": 1, "b.id": 2}]


@pytest.mark.parametrize("buffer", ["data", "null_mask", "offsets"])
def test_a_spilled_cudf_frame_loads_whole(buffer, monkeypatch):
    def spilled(series):
        column, about = resident(series)
        if buffer != "offsets":
            setattr(column, buffer, lambda: None)
        for child in column.children() if buffer == "offsets" else ():
            child.data = lambda: None
        return column, about

    stand_in_gpu.install_gpu(monkeypatch)
    cudf = stand_in_gpu.install_cudf(monkeypatch)
    resident = cudf.Series.to_pylibcudf
    monkeypatch.setattr(cudf.Series, "to_pylibcudf", spilled)
    nodes = cudf.DataFrame({"id": [1, 2], "v": ["a", None]})
    graph = gr.Graph.from_frames(nodes, cudf.DataFrame({"src": [1], "dst": [2]}), device="cpu")
    assert (graph.query(VALUES).rows(), graph.query(PAIRS).rows()) == ([("a",), (None,)], [(1, 2)])


def test_a_proxy_of_cudf_pandas_is_read_on_the_device(monkeypatch):
    class Proxy(SimpleNamespace):
        pass

    stand_in_gpu.install_gpu(monkeypatch)
    cudf = stand_in_gpu.install_cudf(monkeypatch)
    accelerator = SimpleNamespace(is_proxy_object=lambda value: type(value) is Proxy)
    monkeypatch.setitem(sys.modules, "cudf.pandas", accelerator)
    monkeypatch.setattr(cudf.DataFrame, "__module__", "cudf.core.dataframe")
    edges = Proxy(_fsproxy_wrapped=cudf.DataFrame({"src": [1], "dst": [2], "w": [5]}))
    graph = gr.Graph.from_frames(None, edges, device="cpu")
    assert isinstance(columns_in(graph._store.edges[0].properties)["w"], DeviceArray)
    assert graph.query(PAIRS).rows() == [(1, 2)]


RMM_SCRIPT = """
import cupy, rmm
from rmm.allocators.cupy import rmm_cupy_allocator
import graphreplay as gr

g = gr.Graph(device="cuda")
text = "UNWIND range(1, $n) AS x RETURN count(DISTINCT x)"
g.query(text, {"n": 1})
free, _ = cupy.cuda.runtime.memGetInfo()
rmm.reinitialize(pool_allocator=True, initial_pool_size=(free - 2**29) // 256 * 256)
cupy.cuda.set_allocator(rmm_cupy_allocator)
print(g.query(text, {"n": 50_000_000}).rows())
"""


@pytest.mark.gpu
@pytest.mark.skipif("PYTEST_XDIST_WORKER" in os.environ, reason="it takes the whole GPU")
def test_scratch_may_come_from_a_pool_of_rmm():
    pytest.importorskip("rmm")
    done = subprocess.run([sys.executable, "-c", RMM_SCRIPT], capture_output=True, text=True)
    assert done.stdout == "[(50000000,)]\n", done.stderr


def test_a_store_counts_the_edges_of_all_tables():
    edges = [gr.Edges({"src": [1] * n, "dst": [1] * n}, f"T{n}") for n in (2, 3)]
    store = store_of(gr.Graph([gr.Nodes({"id": [1]})], edges, device="cpu"))
    assert (store.node_count, store.edge_count) == (1, 5)
