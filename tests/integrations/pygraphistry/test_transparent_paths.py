"""A chain with `rows()` and more row steps in transparent mode, against plain PyGraphistry."""

import pandas as pd
import pytest
from support.graphistry_frames import compare

from graphreplay.integrations.pygraphistry.calls import read_gfql_call
from graphreplay.integrations.pygraphistry.reduction import ReducedRequest
from graphreplay.integrations.pygraphistry.selections import SelectionRequest

pg = pytest.importorskip("graphistry")
ast = pytest.importorskip("graphistry.compute.ast")
pytest.importorskip("pandas", minversion="3.1")
n, forward, reverse, undirected = pg.n, pg.e_forward, pg.e_reverse, pg.e_undirected
pytestmark = pytest.mark.many_shapes

A, B = n(name="a"), n(name="b")
ENDS = [("x", "a.id"), ("y", "b.v")]
DAY = pd.Timestamp("2024-06-15")

COVERED = [
    ([A, forward(name="r"), B], [*ENDS, "r.w", "b.word", "b.seen", "a.type"]),
    ([A, reverse({"w": pg.gt(0)}), B], [("id", "b.id"), ("eid", "a.flag")]),
    ([n({"id": 3}, name="a"), undirected(name="r"), B], [("eid", "r.eid"), *ENDS]),
    ([n(), undirected(name="r"), n()], ["r.w"]),
    ([n({"id": 99}, name="a"), forward(name="r"), B], [*ENDS, "r.w", "b.flag"]),
    ([n({"seen": pg.ge(DAY)}, name="a"), forward(), n(query="v < 3", name="b")], ENDS),
    ([A, reverse(source_node_match={"v": [1, 3]}, destination_node_query="v > 0"), B], ENDS),
    ([A, forward(), n({"word": pg.contains("^A", case=False)}), reverse(), B], ENDS),
    ([A, undirected(), n(), undirected(name="r"), n(), forward(), B], [*ENDS, "r.eid"]),
]

PIPELINES = [
    [ast.select([("x", "a.v * 2 + r.w"), ("one", 1), ("y", "toUpper(b.word)")]), ast.limit(3)],
    [ast.select([("x", "a.id"), ("y", "b.v")]), ast.limit(2)],
    [ast.where_rows(expr="a.v < b.v OR b.word = 'a.b'"), ast.return_(ENDS), ast.distinct()],
    [ast.order_by([("r.w", "desc"), ("b.seen", "asc")]), ast.skip(1), ast.select(ENDS)],
    [ast.group_by(["b.type"], [("k", "count"), ("m", "sum", "r.w")])],
    [ast.with_([("d", "a.v - b.v")], extend=True), ast.select([("id", "b.id"), "d"])],
]

S = n({"v": pg.gt(0)}, name="a")
REDUCED = [
    [S, forward(name="r"), B, ast.rows()],
    [S, forward(), B, ast.rows(), ast.select(["a", "w"])],
    [S, forward(name="r"), B, ast.rows(), ast.select([("id", "r.w")])],
    [S, forward(max_hops=1), B, ast.rows(), ast.select(ENDS)],
    [S, forward(min_hops=0, max_hops=2), n(), reverse(), B, ast.rows(), ast.select(ENDS)],
    [S, undirected(source_node_match={"v": 1}), B, ast.rows(), ast.select(ENDS)],
    [S, ast.rows(), ast.select(["a.id"])],
]

PATHS = "rows() over paths"
UNSUPPORTED = [
    ([S, forward(), B], ["c.v"], "a part on which PyGraphistry raises GFQLCallExecutionError"),
    ([A, forward(hops=2), B], ENDS, f"{PATHS}, from every node along every edge"),
    ([S, forward()], ["a.id"], f"{PATHS} that do not start and end at a node"),
    ([A, forward({"w": "one"}), B], ENDS, "a predicate on a column of this dtype"),
]


def graph():
    """With parallel edges, a self-loop, a dangling edge, and ids and indexes in no order."""
    nodes = {
        "v": [1, 3, 0, 1, 2],
        "id": [3, 0, 4, 1, 2],
        "word": ["ab", None, "Ab", "b", "a"],
        "type": pd.Categorical([*"PQPPQ"]),
        "flag": [True, False, True, True, False],
        "seen": pd.to_datetime(["2025-01-01", "2024-06-15", None, "2024-01-01", "2024-07-01"]),
    }
    edges = {
        "src": [0, 3, 3, 1, 3, 2, 4, 0, 3, 1],
        "dst": [3, 1, 1, 1, 9, 3, 2, 4, 4, 0],
        "eid": [5, 2, 8, 1, 0, 9, 3, 7, 6, 4],
        "w": [1, 0, 2, 1, 1, 3, 2, 1, 1, 2],
    }
    g = pg.edges(pd.DataFrame(edges, index=range(30, 20, -1)), "src", "dst")
    return g.nodes(pd.DataFrame(nodes, index=[7, 5, 6, 9, 8]), "id")


def selecting(steps, items):
    return [*steps, ast.rows(), ast.select(items)]


def reasons(g, query, device):
    """Why it fell back, once both answers have proved to be the same."""

    def call():
        result = g.gfql(query)
        result._gfql_index_registry = None  # PyGraphistry leaves an empty one, which means the same
        return result

    report = compare(call, device)
    assert report.accelerated + report.fallbacks == 1
    return list(report.reasons)


@pytest.mark.parametrize(("steps", "items"), COVERED)
def test_covered_selections(steps, items, device):
    g, query = graph(), selecting(steps, items)
    assert reasons(g.bind(point_title="word"), query, device) == []
    assert reasons(g.bind(edge="eid"), query, device) == []
    assert reasons(g, pg.Chain(query).to_json(), device) == []


@pytest.mark.parametrize(("steps", "items", "reason"), UNSUPPORTED)
def test_unsupported_selections(steps, items, reason, device):
    assert reasons(graph(), selecting(steps, items), device) == [reason]


@pytest.mark.parametrize("calls", PIPELINES)
def test_row_steps_go_on_from_our_paths(calls, device):
    for start in (S, n({"v": pg.gt(9)}, name="a")):
        query = [start, forward(name="r"), B, ast.rows(), *calls]
        assert type(read_gfql_call(graph(), {"query": query})) is SelectionRequest
        assert reasons(graph(), query, device) == []
        assert reasons(graph().bind(edge="eid"), query, device) == []


@pytest.mark.parametrize("query", REDUCED)
def test_other_paths_are_joined_in_the_part_that_they_reach(query, device):
    assert type(read_gfql_call(graph(), {"query": query})) is ReducedRequest
    assert reasons(graph(), query, device) == []


def test_integers_that_the_joins_would_round(device):
    g = graph()
    g = g.nodes(g._nodes.assign(v=g._nodes["v"] + 2**53))
    query = selecting([n({"id": 3}, name="a"), forward(), B], ENDS)
    assert reasons(g, query, device) == [f"{PATHS}, with integers that floats would round"]


def test_values_change_from_call_to_call(device):
    g = graph()
    for seeds in ([3], [], [1, 0], [3]):
        steps = [n({"id": pg.is_in(seeds)}, name="a"), undirected(), B]
        assert reasons(g, selecting(steps, ENDS), device) == []


def test_a_graph_without_a_node_frame(device):
    g = pg.edges(pd.DataFrame({"src": [*"xyx"], "dst": [*"zxy"]}), "src", "dst")
    expected = [f"{PATHS}, on a graph with no node frame"]

    def query(seed):
        return selecting([n({"id": seed}, name="a"), undirected(), B], ["b.id"])

    assert reasons(g, query("x"), device) == []
    assert reasons(g, query("nobody"), device) == expected  # PyGraphistry raises
    assert reasons(g.bind(node="id"), query("x"), device) == expected  # it finds no paths
