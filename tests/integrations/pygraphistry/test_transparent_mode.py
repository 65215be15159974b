"""Turning transparent mode on and off, and what it does about compiling, edits and faults."""

import gc
import subprocess
import sys
import threading
import weakref
from concurrent.futures import ThreadPoolExecutor

import pandas as pd
import pytest
from support.graphistry_frames import compare, plotter

import graphreplay as gr
from graphreplay.capture.devices import open_backend
from graphreplay.integrations.pygraphistry import (
    cached_graph,
    change_detection,
    graph_cache,
    traversals,
)
from graphreplay.integrations.pygraphistry.background import WORKER

pytestmark = pytest.mark.quick

pg = pytest.importorskip("graphistry")


@pytest.fixture(autouse=True)
def _off_afterwards():
    yield
    gr.uninstall()
    WORKER.finish()


def line():
    edges = pd.DataFrame({"src": [0, 1, 2], "dst": [1, 2, 3], "w": [1, 1, 1]})
    return plotter(pd.DataFrame({"id": range(4), "note": [*"abcd"]}), edges)


def step(g, seed=0, hops=1):
    return g.gfql([pg.n({"id": seed}), pg.e_forward({"w": 1}, hops=hops), pg.n()])


def reached(g, seed=0, hops=1):
    return sorted(step(g, seed, hops)._edges["dst"])


def methods():
    return [getattr(type(line()), name) for name in ("gfql", "chain", "hop")]


def test_blocks_nest_and_leave_nothing_behind(device):
    before, g = methods(), line()
    with gr.accelerate(device=device) as outer:
        reached(g)
        with pytest.raises(KeyError), gr.accelerate(device=device) as inner:  # noqa: PT012
            reached(g)
            raise KeyError
        reached(g)
    reached(g)
    assert (outer.accelerated, inner.accelerated) == (3, 1)
    assert methods() == before


def test_installing_twice_takes_one_uninstall(device):
    before, report = methods(), gr.install(device=device)
    assert gr.install(device=device, wait=True) is report
    with gr.accelerate(device=device):
        pass
    assert reached(line()) == [1]
    assert report.accelerated == 1
    gr.uninstall()
    assert methods() == before


def test_a_device_that_is_named_must_exist():
    before = methods()
    with pytest.raises(ValueError, match="device must be"):
        gr.install(device="gpu")
    assert methods() == before


def test_pygraphistry_answers_while_the_shape_is_compiled(device, monkeypatch):
    backend, may_compile, threads = open_backend(device), threading.Event(), []
    load = backend.load

    def slow_load(program):
        threads.append(threading.current_thread())
        assert may_compile.wait(60)
        return load(program)

    gr.cache.clear()
    monkeypatch.setattr(backend, "load", slow_load)
    g, report = line(), gr.install(device=device)
    assert [reached(g), reached(g, 1)] == [[1], [2]]
    assert (report.accelerated, report.reasons) == (0, {"compiling": 2})
    may_compile.set()
    WORKER.finish()
    assert reached(g, 2) == [3]
    assert report.accelerated == 1
    assert len(threads) == 1
    assert threads[0] is not threading.current_thread()


def test_values_and_derived_graphs_compile_nothing(device):
    g = line()
    with gr.accelerate(device=device) as report:
        reached(g)
        compiled = gr.cache.info().misses
        assert reached(g, 1, hops=2) == [2, 3]
        assert reached(g.edges(g._edges.iloc[1:]), 1) == [2]
        assert reached(step(g, 0, 3), 2) == [3]
    assert (gr.cache.info().misses, report.fallbacks) == (compiled, 0)


def test_frames_are_loaded_once(device, monkeypatch):
    loads, load = [], cached_graph.load
    monkeypatch.setattr(cached_graph, "load", lambda *a, **k: loads.append(1) or load(*a, **k))
    g = line()
    with gr.accelerate(device=device):
        reached(g)
        reached(g.bind(point_title="note"))
        g._nodes.loc[1, "note"] = "edited"  # which no kernel reads
        assert step(g)._nodes["note"].tolist() == ["a", "edited"]
    assert len(loads) == 1


def test_dropped_frames_are_released_without_a_collection(device, request):
    g = line()
    with gr.accelerate(device=device):
        reached(g)
        gc.collect()
        gc.disable()
        request.addfinalizer(gc.enable)
        loaded = graph_cache.cached_graph_of(g, device)
        left = [weakref.ref(x) for x in (g._nodes, g._edges, loaded, loaded.store)]
        del g, loaded
        assert [reference() for reference in left] == [None] * 4


def assign(frame, name, values):
    frame[name] = values


def write(indexer, place, value):
    indexer[place] = value


EDITS = {
    "cell": lambda g: write(g._edges.loc, (0, "dst"), 3),
    "filtered cell": lambda g: write(g._edges.iat, (0, 2), 5),
    "id": lambda g: write(g._nodes.iloc, (1, 0), 9),
    "column": lambda g: assign(g._edges, "src", [2, 0, 0]),
    "dtype": lambda g: assign(g._edges, "w", [1.5, 1.0, 1.0]),
    "new row": lambda g: write(g._edges.loc, 7, [0, 2, 1]),
    "dropped row": lambda g: g._edges.drop(0, inplace=True),
    "sorted": lambda g: g._edges.sort_values("src", ascending=False, inplace=True),
    "swapped names": lambda g: setattr(g._edges, "columns", ["dst", "src", "w"]),
    "index": lambda g: setattr(g._edges, "index", [7, 8, 9]),
}


@pytest.mark.filterwarnings("ignore:The inplace keyword")
@pytest.mark.parametrize("name", EDITS)
@pytest.mark.parametrize("verify", [True, False])
def test_edits_in_place_are_noticed(name, verify, device):
    if not verify and int(pd.__version__[0]) < 3:
        pytest.skip("it takes copy-on-write")
    g = line()
    compare(lambda: step(g), device)
    EDITS[name](g)
    assert compare(lambda: step(g), device, verify=verify).accelerated == 1


def test_an_interrupted_look_for_edits_is_taken_again(device, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    g = line()
    with gr.accelerate(device=device):
        reached(g)
        g._edges.loc[0, "w"] = 5
        with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):  # noqa: PT012
            patch.setattr(change_detection.ColumnCopy, "matches", interrupt)
            reached(g)
        assert reached(g) == []


def test_editing_a_result_leaves_the_input_alone(device):
    g = line()
    with gr.accelerate(device=device):
        edges = step(g)._edges
        edges.loc[:, "dst"] = 0
        assert reached(g) == [1]


def test_a_fault_falls_back_and_is_reported(device, monkeypatch):
    monkeypatch.setattr(traversals.ChainRequest, "present", lambda *_: 1 / 0)
    g = line()
    report = compare(lambda: step(g, hops=2), device)
    assert report.reasons == {"fault: ZeroDivisionError: division by zero": 1}
    assert str(report).startswith("0 accelerated, 1 fell back\n  1 x fault")


def test_a_compiler_that_fails_is_not_tried_again(monkeypatch, tmp_path):
    (compiler := tmp_path / "c++").write_text(f"#!/bin/sh\necho >> {tmp_path}/runs\nexit 1\n")
    compiler.chmod(0o700)
    monkeypatch.setenv("CXX", str(compiler))
    gr.cache.clear()
    g, report = line(), gr.install(device="cpu")
    runs = []  # one try starts the compiler for each part of the shape
    for _ in range(3):
        assert reached(g) == [1]
        WORKER.finish()
        runs.append((tmp_path / "runs").read_text().count("\n"))
    assert runs[0] == runs[1] == runs[2] > 0
    assert [(reason[:20], count) for reason, count in report.reasons.items()] == [
        ("compiling", 1),
        ("fault: CompilerError", 2),
    ]


def test_hooks_on_pygraphistry_still_see_it_run(device, monkeypatch):
    g = line()
    g.hop = lambda *args, **kwargs: line().hop(*args, **kwargs)
    assert compare(lambda: step(g), device).reasons == {"a graph with a hop method of its own": 1}
    monkeypatch.setattr(sys.modules["graphistry.otel"], "otel_enabled", lambda: True)
    assert compare(lambda: step(line()), device).reasons == {"tracing": 1}


FORKING = """
import os, signal, threading, graphistry, pandas, graphreplay as gr
from graphreplay.capture.cpu import CpuBackend

g = graphistry.edges(pandas.DataFrame({"a": [1], "b": [2]}), "a", "b")
load, compiling, forked = CpuBackend.load, threading.Event(), threading.Event()
CpuBackend.load = lambda *args: (compiling.set(), forked.wait(), load(*args))[-1]
gr.install(device="cpu")
g.hop()
compiling.wait()
child = os.fork()
forked.set()
if not child:
    signal.alarm(60)
    with gr.accelerate(device="cpu") as report:
        print(len(g.hop()._edges), report.accelerated)
else:
    os.wait()
"""


def test_a_child_that_is_forked_during_a_compile_goes_on():
    assert python("-c", FORKING).stdout == "1 1\n"


def test_the_warning_of_chain_names_the_callers_line(device):
    with gr.accelerate(device=device), pytest.warns(DeprecationWarning, match="chain") as caught:
        line().chain([pg.n({"id": 0})])
    assert [warning.filename for warning in caught] == [__file__]


def test_threads_share_a_graph(device):
    g = line()
    with gr.accelerate(device=device) as report, ThreadPoolExecutor(4) as pool:
        answers = list(pool.map(lambda turn: reached(g, turn % 3), range(60)))
    assert answers == [[turn % 3 + 1] for turn in range(60)]
    assert report.accelerated == 60


def test_the_notebook_extension():
    shell = pytest.importorskip("IPython.core.interactiveshell").InteractiveShell()
    before = methods()
    shell.run_line_magic("load_ext", "graphreplay")
    assert methods() != before
    shell.run_line_magic("unload_ext", "graphreplay")
    assert methods() == before


SCRIPT = """
import sys, graphistry, pandas, beside
g = graphistry.edges(pandas.DataFrame({"a": [1, 2], "b": [2, 3]}), "a", "b")
print(__name__, sys.argv[1:], g.hop(pandas.DataFrame({"id": [beside.SEED]}))._edges.values.tolist())
sys.exit(3)
"""


def python(*words):
    return subprocess.run([sys.executable, *map(str, words)], capture_output=True, text=True)


def test_running_a_script(device, tmp_path):
    (tmp_path / "beside.py").write_text("SEED = 2")
    (script := tmp_path / "script.py").write_text(SCRIPT)
    done = python("-m", "graphreplay", "--wait", "--report", "--device", device, script, "--help")
    assert (done.returncode, done.stdout) == (3, "__main__ ['--help'] [[2, 3]]\n")
    assert "1 accelerated, 0 fell back" in done.stderr
    assert "no script or command 'typo'" in python("-m", "graphreplay", "typo").stderr


EDITING = """
import graphistry, numpy, pandas
ends = numpy.array([2, 3])
g = graphistry.edges(pandas.DataFrame({"a": [1, 2], "b": ends}, copy=False), "a", "b")
g.hop()
ends[1] = 4
print(g.hop()._nodes["id"].tolist())
"""


@pytest.mark.parametrize(("flags", "last"), [([], 4), (["--verify"], 4), (["--no-verify"], 3)])
def test_a_script_is_verified_unless_told_otherwise(flags, last, device, tmp_path):
    (script := tmp_path / "script.py").write_text(EDITING)
    done = python("-m", "graphreplay", "--wait", "--device", device, *flags, script)
    assert done.stdout == f"[1, 2, {last}]\n"


def test_pygraphistry_is_optional():
    code = "import sys; sys.modules['graphistry'] = None; import graphreplay; graphreplay.install()"
    assert "transparent mode needs PyGraphistry" in python("-c", code).stderr
