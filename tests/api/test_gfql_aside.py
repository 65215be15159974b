"""GFQL's work on whole arrays, which a stop need not wait for."""

import _thread
import gc
import itertools
import signal
import sys
import threading
import time
import weakref

import pytest
from stopping import GFQL
from support.interrupts import ctrl_c_after

import graphreplay as gr
from graphreplay.api import gfql
from graphreplay.api.aside import aside
from graphreplay.common import deadline
from graphreplay.common.pacing import no_limit
from graphreplay.frontend.gfql.tagged_ids import TaggedIds
from graphreplay.storage import subsets

STEPS = {
    "ordering": (TaggedIds, "of"),
    "degrees": (subsets, "ends"),
    "ref": (subsets, "build_adjacency"),
}


@pytest.fixture
def graph(device, monkeypatch):
    for name in ("_SELECTED_IN_LINE", "_COPIED_IN_LINE"):
        monkeypatch.setattr(gfql, name, 0)
    return gr.Graph.from_frames(None, {"src": [0, 1, 2], "dst": [1, 2, 0]}, device=device)


@pytest.mark.parametrize("stop", ["timeout", "Ctrl-C"])
@pytest.mark.parametrize("name", STEPS)
def test_a_stop_does_not_wait_for_a_step_and_the_rest_are_skipped(name, stop, graph, monkeypatch):
    query, function, workers = GFQL[name], getattr(*STEPS[name]), []
    begun, stopped = threading.Event(), threading.Event()

    def held_up(*args):
        workers.append(threading.current_thread())
        begun.set()
        assert stopped.wait(60)
        return function(*args)

    expected = graph.gfql(query).nodes.rows()
    with monkeypatch.context() as patch:
        patch.setattr(*STEPS[name], held_up)
        if stop == "timeout":
            patch.setattr(deadline, "perf_counter", lambda: 1e4 * begun.is_set())
            with pytest.raises(gr.ResourceError, match="timeout"):
                graph.gfql(query, timeout=1000)
        else:
            with ctrl_c_after(begun.wait):
                graph.gfql(query)
        stopped.set()
        workers[0].join()
    assert len(workers) == 1
    assert graph.gfql(query).nodes.rows() == expected


@pytest.mark.parametrize("starter", [(_thread, "start_new_thread"), (threading.Thread, "start")])
def test_it_is_done_where_no_thread_can_start(starter, graph, monkeypatch):
    def refuse(*args):
        raise RuntimeError("can't start new thread")

    graph.gfql(GFQL["ref"])
    monkeypatch.setattr(*starter, refuse)
    assert graph.gfql(GFQL["ref"]).nodes.rows() == [(0,)]


def test_an_error_reaches_the_caller_and_leaves_nothing_for_the_collector():
    seen = []

    def fail(check):
        held = set()
        seen.extend([threading.current_thread(), weakref.ref(held)])
        raise MemoryError

    gc.disable()
    try:
        with pytest.raises(MemoryError):
            aside(fail, no_limit)
        worker, held = seen
        worker.join()
        assert held() is None
    finally:
        gc.enable()


def test_a_slow_signal_handler_does_not_end_the_checks():
    caller, handled, stopped = threading.get_ident(), [], threading.Event()

    def work(check):
        time.sleep(0.002)
        signal.pthread_kill(caller, signal.SIGUSR1)
        stopped.wait(60)

    def check():
        if handled:
            raise TimeoutError

    before = signal.signal(signal.SIGUSR1, lambda *given: handled.append(time.sleep(0.02)))
    try:
        with pytest.raises(TimeoutError):
            aside(work, check)
    finally:
        stopped.set()
        signal.signal(signal.SIGUSR1, before)


def is_interrupted_at(moment, work):
    """Raises KeyboardInterrupt at that entry to a function or return from one, as a signal may."""
    moments = itertools.count()

    def interrupt(frame, event, argument):
        if event in ("call", "c_return") and next(moments) == moment:
            raise KeyboardInterrupt

    try:
        sys.setprofile(interrupt)
        aside(work, no_limit)
    except KeyboardInterrupt:
        return next(moments) > moment
    finally:
        sys.setprofile(None)
    return False


def test_ctrl_c_at_any_moment_lets_the_worker_end():
    def work(check):
        time.sleep(0.01)
        check()

    stopped = sum(is_interrupted_at(moment, work) for moment in range(100))
    aside(lambda check: None, no_limit)
    workers = [t for t in threading.enumerate() if t.name == "graphreplay-aside" and t.is_alive()]
    for worker in workers:
        worker.join(60)
    assert stopped > 3
    assert not any(worker.is_alive() for worker in workers)
