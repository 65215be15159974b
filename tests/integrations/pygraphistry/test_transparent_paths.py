"""A chain with `rows()` and `select` in transparent mode, against plain PyGraphistry."""

import pandas as pd
import pytest
from support.graphistry_frames import compare

from graphreplay.integrations.pygraphistry import joins
from graphreplay.integrations.pygraphistry.selections import NOT_COVERED

pg = pytest.importorskip("graphistry")
ast = pytest.importorskip("graphistry.compute.ast")
pytest.importorskip("pandas", minversion="3.0")
n, forward, reverse, undirected = pg.n, pg.e_forward, pg.e_reverse, pg.e_undirected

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

UNSUPPORTED = [
    ([A, forward(hops=2), B], ENDS, NOT_COVERED),
    ([A, forward(max_hops=1), B], ENDS, NOT_COVERED),
    ([A, undirected(source_node_match={"v": 1}), B], ENDS, NOT_COVERED),
    ([A, forward()], ["a.id"], NOT_COVERED),
    ([A], ["a.id"], NOT_COVERED),
    ([A, forward(), B], [("x", "a.v + 1")], NOT_COVERED),
    ([A, forward(), B], [("x", 1), *ENDS[1:]], NOT_COVERED),
    ([A, forward(), B], [("x", "a.v"), ("x", "b.v")], NOT_COVERED),
    ([A, forward(), B], ["c.v"], NOT_COVERED),
    ([A, forward(name="r"), B], [("id", "r.w")], NOT_COVERED),
    ([A, forward(name="r"), B], ["r.src"], f"{NOT_COVERED}: an unknown property, label or type"),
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


def test_further_row_steps_fall_back(device):
    query = [*selecting([A, forward(), B], ENDS), ast.limit(2)]
    assert reasons(graph(), query, device) == [NOT_COVERED]


def test_values_change_from_call_to_call(device):
    g = graph()
    for seeds in ([3], [], [1, 0], [3]):
        steps = [n({"id": pg.is_in(seeds)}, name="a"), undirected(), B]
        assert reasons(g, selecting(steps, ENDS), device) == []


def test_a_graph_without_a_node_frame(device):
    g = pg.edges(pd.DataFrame({"src": [*"xyx"], "dst": [*"zxy"]}), "src", "dst")
    expected = [f"{NOT_COVERED}: no node frame, on a route that needs one"]

    def query(seed):
        return selecting([n({"id": seed}, name="a"), undirected(), B], ["b.id"])

    assert reasons(g, query("x"), device) == []
    assert reasons(g, query("nobody"), device) == expected  # PyGraphistry raises
    assert reasons(g.bind(node="id"), query("x"), device) == expected  # it finds no paths


@pytest.mark.parametrize(
    ("steps", "is_at_risk"),
    [
        ([A, forward(), B], True),
        ([n({"id": 4}, name="a"), forward(), n(), forward(), B], True),
        ([A, forward(), n({"id": 3}, name="b")], True),
        ([A, reverse(), B], False),
    ],
)
def test_merges_that_keep_their_length(steps, is_at_risk, device):
    """Six nodes have six edges, one into each, and the three that 4 reaches have three."""
    edges = pd.DataFrame({"src": [4, 4, 1, 4, 1, 2], "dst": [2, 1, 3, 0, 4, 5]})
    g = pg.edges(edges, "src", "dst").nodes(pd.DataFrame({"id": range(6)}), "id")
    expected = [joins.MISORDERED] if is_at_risk and joins.can_misorder() else []
    assert reasons(g, selecting(steps, ["a.id", "b.id"]), device) == expected
