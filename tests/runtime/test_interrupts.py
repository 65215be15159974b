"""A run that is stopped, at any point, leaves the next one right and as quick as it was."""

import os
import signal
import subprocess
import threading
import time

import numpy as np
import pytest
import stopping
from support.interrupts import ctrl_c_after

import graphreplay as gr
from graphreplay.host import graph as host_graph
from graphreplay.runtime.context import ExecutionContext
from graphreplay.runtime.tuning import ALWAYS_HELPED, tuned

SIZE = 12
TRAILS = "MATCH (a {id: 0})-[*1..$hops]->(b) RETURN count(*), count(DISTINCT b)"
CROSSED = """MATCH (a)-->(b) UNWIND range(1, $n) AS x UNWIND range(1, $n) AS y
    WITH * WHERE a.id + b.id + x * y > 0 RETURN count(*)"""


@pytest.fixture
def clique(device):
    sources, targets = np.nonzero(~np.eye(SIZE, dtype=bool))
    with tuned(first_rows=4):
        return gr.Graph.from_frames(None, {"src": sources, "dst": targets}, device=device)


def test_an_interrupted_clean_up_is_finished_by_the_next_run(clique, monkeypatch):
    def interrupt(context):
        raise KeyboardInterrupt

    clique.query(TRAILS, {"hops": 7})
    with monkeypatch.context() as patch:
        patch.setattr(ExecutionContext, "abandon_run", interrupt)
        with pytest.raises(KeyboardInterrupt):
            clique.query(TRAILS, {"hops": 40}, timeout=0)
    assert clique.query(TRAILS, {"hops": 2}).rows() == [(11 + 11 * 11, SIZE)]


@pytest.mark.captured
def test_a_timeout_keeps_the_sizes_of_the_last_success(clique):
    clique.query(TRAILS, {"hops": 4})
    with pytest.raises(gr.ResourceError, match="timeout"):
        clique.query(TRAILS, {"hops": 40}, timeout=0.01)
    assert clique.query(TRAILS, {"hops": 4}).stats.launches == 1


@pytest.mark.parametrize("timeout", ["5", -1])
def test_a_timeout_is_a_number_of_seconds(clique, timeout):
    with pytest.raises(ValueError, match="number of seconds"):
        clique.query(TRAILS, {"hops": 1}, timeout=timeout)


def test_a_timeout_is_noticed_inside_an_aggregate_on_the_host(clique, monkeypatch):
    text, seen, clock = "MATCH (a)-->() RETURN count(DISTINCT keys(coalesce(a, 0)))", [], [0.0]

    def slow_keys(store, node):
        seen.append(node)
        clock[0] += 400
        return []

    assert clique.query(text).rows() == [(1,)]
    monkeypatch.setattr(host_graph, "properties", slow_keys)
    monkeypatch.setattr("graphreplay.common.deadline.perf_counter", lambda: clock[0])
    with pytest.raises(gr.ResourceError, match="timeout"):
        clique.query(text, timeout=1000)
    assert len(seen) == 3


@pytest.mark.parametrize("batched", [False, True])
def test_a_timeout_is_noticed_inside_an_expression_over_parameters(batched, clique):
    query = clique.prepare("RETURN size([x IN $xs WHERE any(y IN $xs WHERE x + y < 0)])")

    def run(xs, **options):
        return query.many([{"xs": xs}], **options) if batched else [query({"xs": xs}, **options)]

    assert run([-1, 5])[0].rows() == [(1,)]
    with pytest.raises(gr.ResourceError, match="timeout"):
        run(list(range(100_000)), timeout=0.01)
    assert run([-1, 0])[0].rows() == [(2,)]


@pytest.mark.parametrize("shuffle", [0, ALWAYS_HELPED + 1])
@pytest.mark.parametrize("costly", [0, 1, 5])
@pytest.mark.parametrize("mode", ["replay", "stepped"])
def test_a_timeout_is_noticed_inside_one_row(device, mode, costly, shuffle):
    """With worker threads, the row may fall to one that cannot check the deadline."""
    text = """MATCH (a) WHERE a.id % 6 = $costly AND
        none(x IN $xs WHERE any(y IN $xs WHERE any(z IN $xs WHERE x + y + z < -a.id)))
        RETURN count(*)"""
    with tuned(shuffle=shuffle):
        graph = gr.Graph([gr.Nodes({"id": range(6)})], device=device)
    gr.cache.clear()  # a first run also loads its kernels
    with pytest.raises(gr.ResourceError, match="timeout"):
        graph.query(text, {"costly": costly, "xs": range(20_000)}, timeout=0.05, mode=mode)
    assert graph.query(text, {"costly": costly, "xs": range(30)}).rows() == [(1,)]


def test_ctrl_c_kills_the_compiler(tmp_path, monkeypatch):
    """It holds a pipe open for as long as it or its child lives."""
    os.mkfifo(pipe := tmp_path / "pipe")
    (script := tmp_path / "endless.sh").write_text(f"exec 3> {pipe}; sleep 600 & echo >&3; wait")
    graph, opened = gr.Graph(device="cpu"), []

    def wait_for_it():
        opened.append(pipe.open("rb"))
        opened[0].read(2)  # a line each from compiling the kernels and the worker threads

    gr.cache.clear()
    with monkeypatch.context() as patch:
        patch.setenv("CXX", f"sh {script}")
        with ctrl_c_after(wait_for_it):
            graph.query("RETURN 1")
    with opened[0] as held:
        assert not held.read().strip()
    assert graph.query("RETURN 1").rows() == [(1,)]


def test_ctrl_c_kills_a_compiler_that_is_just_starting(tmp_path, monkeypatch):
    graph, processes, launched = gr.Graph(device="cpu"), [], threading.Event()

    class Slow(subprocess.Popen):
        def __init__(self, _, **options):
            super().__init__(["sleep", "60"], **options)
            processes.append(self)
            launched.set()
            time.sleep(0.1)

    gr.cache.clear()
    monkeypatch.setenv("GRAPHREPLAY_CACHE_DIR", str(tmp_path))
    monkeypatch.setattr(subprocess, "Popen", Slow)
    with ctrl_c_after(launched.wait):
        graph.query("RETURN 1")
    assert [process.returncode for process in processes] == [-signal.SIGKILL]


@pytest.mark.parametrize("how", ["one", "stepped", "batch", "tasks"])
def test_ctrl_c_stops_an_exploding_query_and_the_next_query_is_right(how, clique):
    query = clique.prepare(CROSSED)
    run = {
        "one": query,
        "stepped": lambda params: query(params, mode="stepped"),
        "batch": lambda params: query.many([params] * 2)[0],
        "tasks": lambda params: clique.run_all([(query, params), ("RETURN 1", None)])[0],
    }[how]
    assert run({"n": 1}).rows() == [(SIZE * (SIZE - 1),)]
    with ctrl_c_after(lambda: time.sleep(0.2)):
        run({"n": 10**6})
    assert run({"n": 2}).rows() == [(4 * SIZE * (SIZE - 1),)]


@pytest.mark.parametrize("name", stopping.IN_VALUES)
def test_a_timeout_is_noticed_inside_a_long_value(device, name):
    """Each would take minutes or hours."""
    text, small, endless = stopping.IN_VALUES[name]
    query = stopping.bipartite(device).prepare(text)
    expected = query(small).rows()
    with pytest.raises(gr.ResourceError, match="timeout"):
        query(endless, timeout=0.1)
    assert query(small).rows() == expected
