"""What only a GPU can show: that a query really is one graph, launched once."""

import re

import numpy as np
import pytest
from support.driver_calls import driver_calls
from support.gfql_wire import column, forward, n

import graphreplay as gr
from graphreplay.cache.shapes import SHAPES

pytestmark = [pytest.mark.quick, pytest.mark.gpu, pytest.mark.captured]

SIZE = 3000
NEIGHBOURS = "MATCH (a {id: $id})-->(b) RETURN b.id"
REACH = "MATCH (a {id: $id})-[*1..3]->(b) RETURN count(DISTINCT b)"
DISTANCE = "MATCH p = shortestPath((a {id: $id})-[*]->(b {id: $id + 40})) RETURN length(p)"
TOP = "MATCH (a) WHERE a.id >= $id AND a.name STARTS WITH 'n' RETURN a.name ORDER BY a.id LIMIT 2"
ANSWERS = {
    NEIGHBOURS: lambda i: [(i + 1,), (i + 2,)],
    REACH: lambda i: [(6,)],
    DISTANCE: lambda i: [(20,)],
    TOP: lambda i: [(f"n{i}",), (f"n{i + 1}",)],
}


@pytest.fixture(scope="module")
def ladder():
    """Each node leads to the next two."""
    ids = np.arange(SIZE)
    nodes = {"id": ids, "name": [f"n{i}" for i in ids]}
    edges = {"src": np.r_[ids[:-1], ids[:-2]], "dst": np.r_[ids[1:], ids[2:]]}
    return gr.Graph.from_frames(nodes, edges, device="cuda")


@pytest.mark.parametrize("query", ANSWERS)
def test_a_warm_query_is_one_driver_launch(ladder, query):
    ladder.query(query, {"id": 0})
    for seed in (7, 1500, 2900):
        with driver_calls() as calls:
            rows = ladder.query(query, {"id": seed}).rows()
        assert sorted(rows) == ANSWERS[query](seed)
        # Asking whether the stream is idle moves nothing and starts nothing.
        assert [name for name in calls if name != "cuStreamQuery"] == ["cuGraphLaunch"]


def test_a_warm_batch_is_one_driver_launch(ladder):
    reach, sets = ladder.prepare(REACH), [{"id": i} for i in range(500)]
    reach.many(sets)
    with driver_calls() as calls:
        answers = [result.rows() for result in reach.many(sets)]
    assert answers == [[(6,)]] * 500
    assert [name for name in calls if name != "cuStreamQuery"] == ["cuGraphLaunch"]


def chain_from(seed, hops):
    return [n({"id": seed}), forward(hops=hops), n()]


def test_a_warm_chain_is_one_driver_launch(ladder):
    for hops in (1, 3):  # one hop has a plan of its own, though not a shape
        ladder.gfql(chain_from(0, hops))
    for seed, hops in ((7, 1), (1500, 2), (2900, 3)):
        with driver_calls() as calls:
            ids = column(ladder.gfql(chain_from(seed, hops)).nodes, "id")
        assert sorted(ids) == list(range(seed, seed + 2 * hops + 1))
        assert [name for name in calls if name != "cuStreamQuery"] == ["cuGraphLaunch"]


def test_the_recorder_sees_the_launches_of_a_stepped_run(ladder):
    ladder.query(REACH, {"id": 0}, mode="stepped")
    with driver_calls() as calls:
        result = ladder.query(REACH, {"id": 5}, mode="stepped")
    assert "cuGraphLaunch" not in calls
    assert sum(name.startswith("cuLaunchKernel") for name in calls) == result.stats.launches > 5


def conditional_nodes(definition, folder):
    """The kinds of the conditional nodes in the driver's own drawing of a graph and its bodies."""
    from cuda.bindings import driver

    path = folder / "graph.dot"
    details = driver.CUgraphDebugDot_flags.CU_GRAPH_DEBUG_DOT_FLAGS_CONDITIONAL_NODE_PARAMS
    assert not driver.cuGraphDebugDotPrint(definition.handle, bytes(path), details)[0]
    return sorted(re.findall(r"\b(IF|WHILE|SWITCH)\b", path.read_text()))


@pytest.mark.parametrize(
    ("query", "expected"),
    [(NEIGHBOURS, []), (REACH, ["WHILE"]), (DISTANCE, ["WHILE"]), (TOP, ["IF", "WHILE"])],
)
def test_loops_and_branches_are_nodes_of_the_instantiated_graph(ladder, tmp_path, query, expected):
    gr.cache.clear()
    ladder.query(query, {"id": 0})
    (shape,) = SHAPES._entries.values()
    (executable,) = shape.forms[False].executables.values()
    assert conditional_nodes(executable.graph, tmp_path) == expected


def test_the_searches_of_a_chain_are_loops_of_the_instantiated_graph(ladder, tmp_path):
    gr.cache.clear()
    ladder.gfql(chain_from(0, 2))
    (shape,) = SHAPES._entries.values()
    (executable,) = shape.forms[False].executables.values()
    assert conditional_nodes(executable.graph, tmp_path).count("WHILE") == 3  # forward, back, cut


def test_mixed_tasks_are_one_launch_of_a_switch_in_a_loop(ladder, tmp_path):
    tasks = [(query, {"id": seed}) for seed in range(50) for query in (NEIGHBOURS, REACH)]
    gr.cache.clear()
    ladder.run_all(tasks)
    with driver_calls() as calls:
        answers = [sorted(result.rows()) for result in ladder.run_all(tasks)]
    assert answers == [ANSWERS[query](params["id"]) for query, params in tasks]
    assert calls.count("cuGraphLaunch") == 1
    (shape,) = SHAPES._entries.values()
    (executable,) = shape.forms[False].executables.values()
    assert conditional_nodes(executable.graph, tmp_path) == ["SWITCH", "WHILE", "WHILE"]


def test_auto_takes_the_gpu():
    assert gr.Graph(device="auto").query("RETURN 1").stats.device == "cuda:0"


def test_a_gpu_that_is_not_there_is_named():
    with pytest.raises(gr.ResourceError, match="there is no GPU 99"):
        gr.Graph(device="cuda:99")


def test_kernels_after_the_first_start_while_the_one_before_runs(ladder):
    from cuda.bindings import driver

    gr.cache.clear()
    ladder.query(NEIGHBOURS, {"id": 0})
    (shape,) = SHAPES._entries.values()
    (executable,) = shape.forms[False].executables.values()
    if not ladder._backend.overlaps:
        pytest.skip("programmatic edges need compute capability 9.0 and CUDA 13")
    *_, edges, count = driver.cuGraphGetEdges(executable.graph.handle, 8)
    assert sorted(edge.type for edge in edges[:count]) == [0, 1, 1]
