"""A search that pulls its large levels finds what breadth-first search in NumPy does."""

import numpy as np
import pytest

import graphreplay as gr
from graphreplay.runtime.tuning import ALWAYS_HELPED, tuned

SIZE, SPLIT, EDGES = 3000, 2000, 70_000
DEAD_END, LONER, HUB = SIZE - 1, SIZE - 2, SIZE - 3
BOUNDS = [(1, 99), (0, 99), (1, 3), (0, 4), (1, 2)]


def dense_edges():
    """Nothing leads to LONER, which leads to one node. DEAD_END leads nowhere."""
    sources, targets = np.random.default_rng(3).integers(0, HUB, (2, EDGES))
    return np.r_[sources, LONER, 5], np.r_[targets, 7, DEAD_END]


def graph_of(device, sources, targets, **tuning):
    """It has two tables of nodes and two of edges."""
    nodes = [gr.Nodes({"id": ids}, "N") for ids in np.split(np.arange(SIZE), [SPLIT])]
    edges = [gr.Edges({"src": sources[n::2], "dst": targets[n::2]}, "E") for n in (0, 1)]
    with tuned(**tuning):
        return gr.Graph(nodes, edges, device=device)


def ends(sources, targets, start, least, most):
    reached, level = np.zeros(SIZE, bool), np.array([start])
    for _ in range(most):
        level = np.unique(targets[np.isin(sources, level) & ~reached[targets]])
        reached[level] = True
    reached[start] |= least == 0
    return np.flatnonzero(reached).tolist()


def search(graph, arrow, start, least, most, **options):
    text = f"MATCH (a {{id: $id}})-[*{least}..$most]{arrow}(b) RETURN DISTINCT b.id"
    return graph.query(text, {"id": start, "most": most}, **options)


def found(result):
    return sorted(node for (node,) in result.rows())


@pytest.mark.parametrize(
    "tuning", [{}, {"shuffle": ALWAYS_HELPED + 1}, {"first_rows": 64}], ids=str
)
def test_directed(device, tuning):
    sources, targets = dense_edges()
    graph = graph_of(device, sources, targets, **tuning)
    for start in (0, SPLIT + 1, LONER, DEAD_END):
        for bounds in BOUNDS:
            expected = ends(sources, targets, start, *bounds)
            assert found(search(graph, "->", start, *bounds)) == expected


def test_undirected(device):
    """No cycle returns to LONER, so a search from it must see every edge unless it may stay."""
    sources, targets = dense_edges()
    graph = graph_of(device, sources, targets)
    both = np.r_[sources, targets], np.r_[targets, sources]
    for start in (0, SPLIT + 1, LONER):
        for least, most in [(1, 99), (0, 99), (1, 4), (0, 3)]:
            expected = ends(*both, start, least, most)
            if start == LONER and least:
                expected.remove(LONER)
            assert found(search(graph, "-", start, least, most)) == expected


def edges_with_a_hub():
    """Of the many nodes that lead to HUB, only the last can be reached."""
    sources, targets = dense_edges()
    sources = np.r_[np.where(sources < 600, sources + 600, sources), np.arange(600).repeat(2), 2500]
    targets = np.r_[np.where(targets < 600, targets + 600, targets), [HUB] * 1201]
    return sources, targets


def further_iterations(device, edges, *question):
    """How many more launches a warm stepped search takes than one that only pushes."""

    def launches(**tuning):
        graph = graph_of(device, *edges, **tuning)
        search(graph, *question)
        return search(graph, *question, mode="stepped").stats.launches

    return launches() - launches(statistics=lambda store: None)


def test_only_a_pull_that_gives_up_takes_a_further_iteration(device):
    assert further_iterations(device, dense_edges(), "->", 700, 1, 99) == 0
    assert further_iterations(device, edges_with_a_hub(), "->", 700, 1, 99) > 0


def test_a_start_with_many_edges_does_not_make_a_pull_give_up(device):
    sources, targets = dense_edges()
    spokes = np.arange(1, 601)
    edges = np.r_[sources, 0 * spokes], np.r_[targets, spokes]
    assert further_iterations(device, edges, "-", 0, 0, 3) == 0


def test_a_hub_whose_first_edges_are_not_reached_is_found(device):
    sources, targets = edges_with_a_hub()
    graph = graph_of(device, sources, targets)
    for start in (700, 701, 2400, 2401):
        for most in (3, 4, 99):
            expected = ends(sources, targets, start, 1, most)
            assert found(search(graph, "->", start, 1, most)) == expected
    assert HUB in expected


def test_several_sources_do_not_pull(device):
    sources, targets = dense_edges()
    text = "MATCH (a)-[*1..3]->(b) WHERE a.id IN $ids RETURN a.id, count(DISTINCT b) ORDER BY a.id"
    graph = graph_of(device, sources, targets)
    assert "pull=" in graph.explain(text, {"ids": [0]})
    for ids in ([0], [0, 1, LONER]):
        expected = [(start, len(ends(sources, targets, start, 1, 3))) for start in ids]
        assert graph.query(text, {"ids": ids}).rows() == expected
