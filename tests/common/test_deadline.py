"""One timeout covers all the steps of a batch or of a GFQL query, and none of their preparing."""

import os
import subprocess
import sys
from pathlib import Path

import pytest
from support.gfql_wire import call, chain, forward, let, n, ref

import graphreplay as gr
from graphreplay.api.statement import PreparedStatement
from graphreplay.common import deadline
from graphreplay.host import graph as host_graph
from graphreplay.results import selection
from graphreplay.runtime.shape import Shape
from graphreplay.storage import subsets

pytestmark = pytest.mark.quick

DEGREES = call("get_degrees")
LET = let(a=chain(n(), forward(), n()), b=ref("a", n(), forward(), n()))


@pytest.fixture
def graph(device):
    edges = {"src": [0, 0, 0, 1, 1, 2, 3], "dst": [1, 2, 3, 2, 3, 3, 3]}
    return gr.Graph.from_frames({"id": range(5)}, edges, device=device)


@pytest.fixture
def slowed(monkeypatch):
    """Wraps a function so that each call takes 400 s, on a clock that otherwise stands still."""
    calls = []
    monkeypatch.setattr(deadline, "perf_counter", lambda: 400.0 * len(calls))

    def wrap(function):
        def slow(*args, **options):
            calls.append(function)
            return function(*args, **options)

        return slow

    wrap.calls = calls
    return wrap


@pytest.mark.parametrize("as_tasks", [False, True])
def test_sets_that_fail_use_up_the_timeout(graph, slowed, monkeypatch, as_tasks):
    text = "MATCH (n {id: 0}) RETURN size(keys(coalesce(n, 0))) / $by"
    sets, tasks = [{"by": 0}] * 10, [(text + " " * i, {"by": 0}) for i in range(10)]
    run, given = (graph.run_all, tasks) if as_tasks else (graph.prepare(text).many, sets)
    monkeypatch.setattr(host_graph, "properties", slowed(host_graph.properties))
    with pytest.raises(gr.ResourceError, match="timeout"):
        run(given, timeout=1000)
    assert len(slowed.calls) == 3


def test_calls_of_a_procedure_that_fails_use_up_the_timeout(slowed):
    graph, fail = gr.Graph([gr.Nodes({"id": [1]})], device="cpu"), slowed(lambda: 1 / 0)

    @graph.procedure(yields={"x": float})
    def broken(g):
        return fail()

    with pytest.raises(gr.ResourceError, match="timeout"):
        graph.prepare("CALL broken()").many([{}] * 10, timeout=1000)
    assert len(slowed.calls) == 3


def test_reading_parameters_planning_and_compiling_use_none_of_it(graph, slowed, monkeypatch):
    gr.cache.clear()
    for name in ("values_of", "types_of", "compile"):
        monkeypatch.setattr(PreparedStatement, name, slowed(getattr(PreparedStatement, name)))
    monkeypatch.setattr(Shape, "instantiate", slowed(Shape.instantiate))
    query = graph.prepare("MATCH (n {id: 0}) RETURN size(keys(coalesce(n, 0))), $x")
    found = query.many([{"x": 1}, {"x": "a"}], timeout=100)
    assert [one.rows() for one in found] == [[(1, 1)], [(1, "a")]]
    assert len(graph.gfql(LET, timeout=100).edges) == 7
    assert len(slowed.calls) >= 4


def test_building_the_graph_for_a_ref_uses_it_up(graph, slowed, monkeypatch):
    monkeypatch.setattr(subsets, "subgraph", slowed(subsets.subgraph))
    with pytest.raises(gr.ResourceError, match="timeout"):
        graph.gfql(LET, timeout=100)
    assert len(graph.gfql(LET, timeout=1000).edges) == 7


def test_degrees_are_counted_in_batches(graph, slowed, monkeypatch):
    monkeypatch.setattr(selection, "_EDGES_FOR_A_CHECK", 2)
    nodes = graph.gfql([DEGREES]).nodes.to_arrow()
    assert nodes["degree_in"].to_pylist() == [0, 1, 2, 4, 0]
    assert nodes["degree_out"].to_pylist() == [3, 2, 1, 1, 0]
    monkeypatch.setattr(subsets, "ends", slowed(subsets.ends))
    with pytest.raises(gr.ResourceError, match="timeout"):
        graph.gfql([DEGREES], timeout=1000)
    assert len(slowed.calls) == 3


@pytest.mark.gpu
def test_cupys_compiling_uses_none_of_it(tmp_path):
    command = [sys.executable, "-m", "support.cold_cupy"]
    variables = os.environ | {"CUPY_CACHE_DIR": str(tmp_path)}
    tests = Path(__file__).parents[1]
    assert int(subprocess.check_output(command, env=variables, cwd=tests, timeout=600)) > 0
