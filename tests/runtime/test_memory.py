"""Memory is bounded by `memory_limit`, and is given back."""

import gc
import threading
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from support.gfql_wire import forward, let, n, ref

import graphreplay as gr
from graphreplay.capture.devices import open_backend
from graphreplay.runtime import budget
from graphreplay.runtime.context import all_contexts
from graphreplay.storage import host_memory
from graphreplay.storage.memory import CudaMemory, Memory

SIZE = 60
WALKS = "MATCH (a)-->(b)-->(c)-->(d) WHERE a.id < $n AND a.id + b.id + c.id + d.id >= 0"
COUNTED = f"{WALKS} RETURN count(*)"
SORTED = "UNWIND range(1, $n) AS x WITH x ORDER BY -x SKIP 1 RETURN sum(x)"
NEXT = "MATCH ({id: $id})-->(b) RETURN min(b.id)"


def clique(device, **options):
    sources, targets = np.nonzero(~np.eye(SIZE, dtype=bool))
    return gr.Graph.from_frames(None, {"src": sources, "dst": targets}, device=device, **options)


def scratch(device):
    return sum(
        len(context.scratch) + len(context.epoch_tagged)
        for context in all_contexts(open_backend(device))
    )


def sort(graph, rows):
    result = graph.query(SORTED, {"n": rows})
    assert result.rows() == [(rows * (rows - 1) // 2,)]
    return result


@pytest.fixture(autouse=True)
def _empty():
    gr.cache.clear()


# Limits


def test_what_can_be_taken_in_chunks_runs_within_a_small_limit(device):
    graph, others = clique(device, memory_limit="2MB"), SIZE - 1
    assert graph.query(COUNTED, {"n": SIZE}).rows() == [(SIZE * others * (others**2 - 1),)]
    assert scratch(device) + gr.cache.info().bytes <= 2_000_000


def test_what_must_be_held_whole_is_refused_and_the_next_query_is_right(device):
    graph = gr.Graph(device=device, memory_limit=8 << 20)
    sort(graph, 50_000)
    message = r"needs at least [\d.]+ MiB, and memory_limit leaves [78]\.\d MiB.*the rows to sort"
    with pytest.raises(gr.ResourceError, match=message):
        sort(graph, 5_000_000)
    assert scratch(device) == 0
    assert sort(graph, 10).stats.cache_hit


def test_a_large_batch_is_taken_in_turns_within_the_limit(device):
    graph = clique(device, memory_limit="8MB")
    text = "MATCH ({id: $id})-->()-->(c) RETURN count(DISTINCT c)"
    answers = graph.prepare(text).many({"id": np.arange(5000) % SIZE}).to_arrow()
    assert answers.column(1).to_pylist() == [SIZE] * 5000
    assert scratch(device) <= 8_000_000


def test_shapes_are_evicted_before_a_query_is_refused(device):
    gr.Graph(device=device, memory_limit="1MB").query("UNWIND [1] AS x RETURN x + 1")
    limit = scratch(device) + gr.cache.info().bytes * 3 // 2
    graph = gr.Graph(device=device, memory_limit=limit)
    for sign, answer in [("+", 7), ("-", 5), ("*", 6)]:
        assert graph.query(f"UNWIND [6] AS x RETURN x {sign} 1").rows() == [(answer,)]
        assert scratch(device) + gr.cache.info().bytes <= limit
    assert gr.cache.info().evictions >= 2


def test_scratch_that_another_graph_left_counts(device):
    unlimited = gr.Graph(device=device)
    sort(unlimited, 1_000_000)
    assert scratch(device) > 4_000_000
    sort(limited := gr.Graph(device=device, memory_limit="4MB"), 10)
    assert scratch(device) <= 4_000_000
    with pytest.raises(gr.ResourceError, match="memory_limit"):
        sort(limited.with_tables(), 1_000_000)


def test_a_small_query_runs_when_its_shapes_earlier_sizes_no_longer_fit(device, monkeypatch):
    graph = gr.Graph(device=device)
    sort(graph, 4_000_000)
    gr.Graph(device=device).close()
    for memory in (Memory, CudaMemory):
        monkeypatch.setattr(memory, "spare_bytes", lambda self: 20 << 20)
    sort(graph, 10)
    with pytest.raises(gr.ResourceError, match=r"can spare 20 MiB"):
        sort(graph, 4_000_000)


@pytest.mark.parametrize(
    ("limit", "nbytes"),
    [(5, 5), (2e9, 2 * 10**9), (np.int64(7), 7), ("1.5 GiB", 3 << 29), ("2kb", 2000), ("9B", 9)],
)
def test_sizes(limit, nbytes):
    assert budget.bytes_in(limit) == nbytes


@pytest.mark.parametrize("limit", [0, -1, 0.5, True, "2", "lots", "0GB", float("nan"), [1]])
def test_what_is_no_size(limit):
    with pytest.raises(ValueError, match="memory_limit must be"):
        gr.Graph(memory_limit=limit)


@pytest.mark.parametrize(
    ("groups", "files", "free"),
    [
        ("0::/", {}, 8_192_000),
        (
            "0::/a/b",
            {"a/b/memory.max": "max", "a/memory.max": "900", "a/memory.stat": "anon 200"},
            700,
        ),
        (
            "3:cpu:/\n4:memory:/outside",
            {"memory/memory.limit_in_bytes": "500", "memory/memory.stat": "cache 9\ntotal_rss 100"},
            400,
        ),
    ],
    ids=["no limit", "version 2", "version 1"],
)
def test_free_memory_heeds_a_containers_limit(groups, files, free, tmp_path, monkeypatch):
    about = {"self/cgroup": groups, "meminfo": "MemTotal: 9000 kB\nMemAvailable: 8000 kB"}
    for name, text in (files | about).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    monkeypatch.setattr(host_memory, "_PROC", tmp_path)
    monkeypatch.setattr(host_memory, "_GROUPS", tmp_path)
    assert host_memory.free_bytes() == free


# Giving back


@pytest.mark.captured
def test_large_scratch_is_kept_only_while_its_shape_is_repeated(device, monkeypatch):
    monkeypatch.setattr(budget, "LARGE_BYTES", 8 << 20)
    graph = clique(device)
    sort(graph, 1_000_000)
    assert scratch(device) == 0

    assert sort(graph, 1_000_000).stats.launches == 1
    assert graph.query(NEXT, {"id": 0}).rows() == [(1,)]
    assert scratch(device) > 8 << 20

    monkeypatch.setattr(budget, "PATIENCE", 0)
    assert graph.query("UNWIND [1] AS x RETURN x + 1").rows() == [(2,)]
    assert 0 < scratch(device) < 8 << 20


def test_a_large_query_that_fails_keeps_nothing(device, monkeypatch):
    monkeypatch.setattr(budget, "LARGE_BYTES", 8 << 20)
    graph = gr.Graph(device=device)
    with pytest.raises(gr.QueryError, match="divided by zero"):
        graph.query(f"{SORTED} / $zero", {"n": 1_000_000, "zero": 0})
    assert scratch(device) == 0


def test_scratch_goes_with_the_last_graph(device, monkeypatch):
    gc.collect()
    monkeypatch.setattr("graphreplay.runtime.context._STORES", {})
    first, second = gr.Graph(device=device), gr.Graph(device=device)
    sort(first, 10)
    del first
    gc.collect()
    assert scratch(device) > 0
    del second
    gc.collect()
    assert scratch(device) == 0


def test_a_let_keeps_no_graph_for_the_collector(device):
    graph = gr.Graph.from_frames(None, {"src": [0], "dst": [1]}, device=device)
    query = let(a=[n(), forward(), n()], b=ref("a", n()))
    graph.gfql(query)
    gc.disable()
    try:
        built = weakref.ref(graph.gfql(query)._data.selection.store)
        assert built() is None
    finally:
        gc.enable()


def test_closing_releases_all_but_what_others_use(device):
    other = clique(device)
    other.query(NEXT, {"id": 1})
    with clique(device) as graph:
        query, store = graph.prepare(NEXT), weakref.ref(graph._store)
        query({"id": 1})
        query.many([{"id": 1}])
        graph.run_all([(query, {"id": 1})])
        graph.gfql([{"type": "Node"}])
    assert (store(), scratch(device), gr.cache.info().entries) == (None, 0, 1)
    assert other.query(NEXT, {"id": 1}).stats.cache_hit


def test_a_closed_graph_says_so_and_its_results_and_snapshots_live_on(device):
    graph = clique(device)
    query, snapshot = graph.prepare(NEXT), graph.with_tables()
    result = graph.query("MATCH (a {id: 3}) RETURN a")
    query({"id": 1})
    graph.close()
    graph.close()
    for call in [
        lambda: graph.query(NEXT, {"id": 1}),
        lambda: graph.gfql([]),
        lambda: graph.run_all([]),
        lambda: graph.explain(NEXT),
        graph.with_tables,
        lambda: query({"id": 1}),
        lambda: query.many([{"id": 1}]),
        lambda: query.submit({"id": 1}).result(),
    ]:
        with pytest.raises(gr.ResourceError, match="the graph is closed"):
            call()
    assert (repr(graph), graph._repr_html_()) == (f"<Graph on {graph.device}: closed>", None)
    assert result.rows()[0][0].properties == {"id": 3}
    assert snapshot.query(NEXT, {"id": 0}).rows() == [(1,)]


@pytest.mark.parametrize("attempt", range(5))
def test_closing_while_other_threads_replay(attempt, device):
    graph, under_way = clique(device), threading.Barrier(4, timeout=300)
    query, store, others = graph.prepare(COUNTED), weakref.ref(graph._store), SIZE - 1

    def replay(n):
        try:
            for turn in range(1_000_000):
                assert query({"n": n}).rows() == [(n * others * (others**2 - 1),)]
                if turn == attempt:
                    under_way.wait()
        except gr.ResourceError as error:
            return str(error)

    with ThreadPoolExecutor(3) as pool:
        endings = pool.map(replay, (0, 1, 20))
        under_way.wait()
        graph.close()
        assert list(endings) == ["the graph is closed"] * 3
    gc.collect()
    assert store() is None
