"""Algorithms follow an undirected table both ways, unless they are given a direction."""

import networkx as nx
import pytest

import graphreplay as gr

pytestmark = [pytest.mark.quick, pytest.mark.many_shapes]

REACHED = "CALL distances({seeds: $seed}) YIELD node RETURN node.id"


def yielded(graph, call, column):
    return dict(graph.query(f"CALL {call} YIELD node, {column} RETURN node.id, {column}").rows())


def reached(graph, seed):
    return {key for (key,) in graph.query(REACHED, {"seed": seed}).rows()}


@pytest.mark.parametrize("class_", [nx.Graph, nx.MultiGraph, nx.DiGraph])
def test_algorithms_agree_with_networkx(class_, device):
    club = class_()
    club.add_weighted_edges_from(
        [*nx.karate_club_graph().edges(data="weight"), (5, 5, 2), (0, 1, 7)]
    )
    graph = gr.Graph.from_networkx(club, device=device)
    scores = yielded(graph, "pagerank({weight: 'weight', tolerance: 1e-10})", "score")
    assert scores == pytest.approx(nx.pagerank(club, tol=1e-12), abs=1e-7)
    distances = yielded(graph, "distances({seeds: 8, weight: 'weight'})", "distance")
    assert distances == nx.single_source_dijkstra_path_length(club, 8)
    assert yielded(graph, "degree()", "degree") == dict(club.degree)


def test_a_direction_overrules_the_table(device):
    graph = gr.Graph.from_networkx(nx.path_graph(3), device=device)
    assert yielded(graph, "distances({seeds: 1, direction: 'out'})", "distance") == {1: 0, 2: 1}
    assert graph.query("MATCH ()-[r]->() RETURN count(r)").rows() == [(2,)]


def mixed(device):
    knows = gr.Edges({"src": [1], "dst": [2]}, "KNOWS", undirected=True)
    paid = gr.Edges({"src": [3, 1], "dst": [2, 4]}, "PAID")
    return gr.Graph(gr.Nodes({"id": [1, 2, 3, 4, 5]}), [knows, paid], device=device)


def test_each_table_is_followed_in_its_own_way(device):
    assert reached(mixed(device), 2) == {1, 2, 4}


def test_snapshots_remember(device):
    graph, more = mixed(device), {"src": [5], "dst": [2]}
    assert reached(graph.with_tables(edges=gr.Edges(more, "KNOWS"), append=True), 2) == {1, 2, 4, 5}
    assert reached(graph.with_tables(edges=gr.Edges(more, "KNOWS")), 2) == {2, 5}
    assert reached(graph.with_tables(edges=gr.Edges(more, "KNOWS", undirected=False)), 2) == {2}
    assert reached(graph.with_tables(gr.Nodes({"id": [4, 3, 2, 1]})), 2) == {1, 2, 4}
    with pytest.raises(gr.DataError, match="cannot be appended to directed edges"):
        graph.with_tables(edges=gr.Edges(more, "PAID", undirected=True), append=True)


def test_a_frame_of_further_types_is_undirected_too(device):
    graph = gr.Graph.from_networkx(nx.Graph([(1, 2, {"t": "A"})]), type_column="t", device=device)
    graph = graph.with_tables({"id": [3]}, {"src": [3], "dst": [2], "t": ["B"]}, append=True)
    assert reached(graph, 1) == {1, 2, 3}
