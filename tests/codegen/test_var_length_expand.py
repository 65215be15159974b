"""Variable length and shortest paths on many random graphs, against a brute-force matcher.

The schema is fixed and the bounds are parameters, so each search compiles once.
GRAPHREPLAY_TEST_SCALE=10 tries ten times as many graphs.
"""

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import query_model as q
from support.comparison import check
from support.graph_model import EdgeTable, NodeTable, Schema
from support.strategies import SCALE, TUNINGS, graphs, parameter_sets, seeded

import graphreplay as gr

pytestmark = pytest.mark.many_shapes

KEYS = [*range(7), *range(5), 99, None]
CHOICES = {
    "a": KEYS,
    "b": KEYS,
    "sources": [[0, 1, 2], [5, 3, 3, 0, None], [6, 99], list(range(7)), [], None],
    "lo": [1, 0, 1, 2, 3],
    "hi": [3, 2, 1, 4, 5, 9, 0],
}


@st.composite
def schemas(draw):
    """E has two tables and joins two node tables. F has one and stays within A."""
    across = [(0, 0), (0, 1), (1, 0), (1, 1)]
    spanning = (*across, *draw(st.lists(st.sampled_from(across), max_size=3)))
    return Schema(
        [NodeTable(("A", "N"), (0, 1, 2, 3, 4), {}), NodeTable(("B", "N"), (5, 6), {})],
        [
            EdgeTable("E", None, None, spanning, {"open": bool}),
            EdgeTable("E", "A", "A", ((0, 0),) * draw(st.integers(1, 2)), {"open": bool}),
            EdgeTable("F", "A", "A", ((0, 0),) * draw(st.integers(2, 7)), {}),
        ],
    )


A, B, C = q.Node("a"), q.Node("b"), q.Node("c")
GIVEN_A = q.Node("a", properties={"id": q.Parameter("a")})
GIVEN_B = q.Node("b", properties={"id": q.Parameter("b")})
A_IN_SOURCES = q.Binary(q.Property("a", "id"), "IN", q.Parameter("sources"))

BOUNDED = q.Hops(q.Parameter("lo"), q.Parameter("hi"))
UNBOUNDED = q.Hops(q.Parameter("lo"))

PAIR = {"source": q.Property("a", "id"), "target": q.Property("b", "id")}
LENGTHS = q.Projection({**PAIR, "hops": q.Function("length", [q.Variable("p")])})
ENDS = q.Projection(PAIR, distinct=True)
COUNT_ENDS = q.Projection({"ends": q.Aggregate("count", q.Variable("b"), distinct=True)})


def link(direction, type_, hops=BOUNDED, **properties):
    literals = {key: q.Literal(value) for key, value in properties.items()}
    return q.Relationship(direction, [type_], hops, literals)


def search(elements, result, where=None, shortest=False):
    path = q.Path(elements, "p" if result is LENGTHS else "", shortest)
    return q.Query([q.Match([path], where), result])


def shortest(elements, where=None):
    return search(elements, LENGTHS, where, shortest=True)


SEARCHES = {
    "trails": search([GIVEN_A, link("->", "E", UNBOUNDED), B], LENGTHS),
    "undirected trails from all nodes": search([A, link("-", "F"), B], LENGTHS),
    "trails between two nodes": search([GIVEN_A, link("-", "E"), GIVEN_B], LENGTHS),
    "two trails that share no relationship": search(
        [GIVEN_A, link("->", "F"), C, link("-", "F"), B], LENGTHS
    ),
    "ends": search([GIVEN_A, link("->", "E"), B], ENDS),
    "undirected ends": search([GIVEN_A, link("-", "E"), B], ENDS),
    "count of undirected ends": search([GIVEN_A, link("-", "F", UNBOUNDED), B], COUNT_ENDS),
    "ends from many nodes": search([A, link("<-", "E", open=True), B], ENDS, A_IN_SOURCES),
    "undirected ends from all nodes": search([A, link("-", "F"), B], ENDS),
    "ends after a relationship": search(
        [GIVEN_A, link("-", "F", None), C, link("-", "F"), B], ENDS
    ),
    "whether two nodes are joined": search([GIVEN_A, link("-", "F"), GIVEN_B], ENDS),
    "nodes on a cycle": search([A, link("-", "E"), A], q.Projection({"a": q.Variable("a")}, True)),
    "shortest from one node": shortest([GIVEN_A, link("->", "E", UNBOUNDED), B]),
    "shortest between two nodes": shortest([GIVEN_A, link("-", "E"), GIVEN_B]),
    "shortest from many nodes": shortest([A, link("-", "F"), B], A_IN_SOURCES),
    "shortest from many nodes to one": shortest([A, link("<-", "E"), GIVEN_B], A_IN_SOURCES),
}


@pytest.mark.parametrize("name", SEARCHES)
@seeded(20 * SCALE)
@given(data=st.data())
def test_search(device, name, data):
    choices = CHOICES | {"lo": [1, 0]} if name.startswith("shortest") else CHOICES
    graph, sets = data.draw(schemas().flatmap(graphs)), data.draw(parameter_sets(choices, 10))
    check(graph, SEARCHES[name], sets, device, data.draw(st.one_of(*TUNINGS.values())))


def test_a_shortest_path_search_ends_with_the_side_that_runs_out(device):
    size = 400
    edges = {"src": [*range(size), -2], "dst": [*range(1, size + 1), -1]}
    graph = gr.Graph.from_frames(None, edges, device=device)
    text = "MATCH p = shortestPath((a {id: 0})-[*]->(b {id: $goal})) RETURN length(p)"
    assert graph.query(text, {"goal": size}).rows() == [(size,)]
    apart = graph.query(text, {"goal": -1}, mode="stepped")
    assert apart.rows() == []
    assert apart.stats.launches < 12
