"""Intersections, and counts by inclusion and exclusion, against matrices and plain enumeration."""

from collections import Counter
from decimal import Decimal

import numpy as np
import pytest

import graphreplay as gr
from graphreplay.runtime.tuning import tuned
from graphreplay.storage.statistics import Statistics

pytestmark = pytest.mark.many_shapes

RNG = np.random.default_rng(3)
EDGES = [(int(a), int(b)) for a, b in RNG.integers(0, 7, (22, 2))] + [(2, 2), (2, 2), (7, 8)]


class Dense(Statistics):
    """Hubs and many relationships, for a graph that is small enough to enumerate."""

    def size(self, tables):
        return 10**5

    def edge_count(self, adj_lists):
        return 10**7

    edge_table_size = edge_count

    def degree_after(self, arrival, adj_lists):
        return 10**4


@pytest.fixture(scope="module")
def graph(device):
    sources, targets = zip(*EDGES, strict=True)
    prices = [Decimal(n) / 4 for n in range(len(EDGES))]
    edges = gr.Edges({"src": sources, "dst": targets, "n": range(len(EDGES)), "price": prices})
    nodes = [gr.Nodes({"id": range(5)}, "A"), gr.Nodes({"id": range(5, 9)}, "B")]
    with tuned(statistics=Dense):
        return gr.Graph(nodes, [edges], device=device)


def trails(arrows):
    """The nodes and the relationships of each match of a chain."""

    def steps(arrow):
        forward = {(a, n, b) for n, (a, b) in enumerate(EDGES)}
        backward = {(b, n, a) for a, n, b in forward}
        return {">": forward, "<": backward, "-": forward | backward}[arrow]

    found = [([node], []) for node in range(9)]
    for arrow in arrows:
        found = [
            ([*nodes, b], [*edges, n])
            for nodes, edges in found
            for a, n, b in steps(arrow)
            if a == nodes[-1] and n not in edges
        ]
    return found


def pattern(arrows, last):
    links = {">": "-[r{}]->", "<": "<-[r{}]-", "-": "-[r{}]-"}
    hops = (f"(n{n})" + links[arrow].format(n) for n, arrow in enumerate(arrows))
    return f"MATCH {''.join(hops)}({last})"


@pytest.mark.parametrize("arrows", [">>>", "><>", ">-<", "---", ">>>>"])
def test_a_count_leaves_out_the_walks_that_repeat_a_relationship(graph, arrows):
    text = f"{pattern(arrows, '')} RETURN n0.id, count(*), sum(n0.id)"
    assert "Union" in graph.explain(text)
    counts = Counter(nodes[0] for nodes, _ in trails(arrows))
    assert sorted(graph.query(text).rows()) == sorted((k, n, k * n) for k, n in counts.items())


def test_a_sum_of_decimals_and_a_label_survive_the_correction(graph):
    text = f"{pattern('>>>', ':B')} WHERE r1.n > 3 RETURN sum(r2.price), count(*)"
    assert "Union" in graph.explain(text)
    found = [edges[2] for nodes, edges in trails(">>>") if nodes[3] >= 5 and edges[1] > 3]
    assert graph.query(text).rows() == [(Decimal(sum(found)) / 4, len(found))]


@pytest.mark.parametrize("arrows", [">>>", "><-", "---", ">>"])
def test_an_intersection_gives_every_pair_of_relationships(graph, arrows):
    edges = ", ".join(f"r{n}.n" for n in range(len(arrows)))
    text = f"{pattern(arrows, 'n0')} WHERE n1:A RETURN n0.id, n1.id, {edges}"
    assert "Intersect" in graph.explain(text)
    cycles = [(*n[:2], *e) for n, e in trails(arrows) if n[0] == n[-1] and n[1] < 5]
    assert sorted(graph.query(text).rows()) == sorted(cycles) != []


def test_billions_of_trails_are_counted_without_being_made(device):
    count, ends = 1500, RNG.integers(0, 1500, (2, 900_000))
    ends = ends[:, ends[0] != ends[1]]
    graph = gr.Graph.from_frames(
        {"id": range(count)}, {"src": ends[0], "dst": ends[1]}, device=device
    )
    matrix = np.zeros((count, count), np.int64)
    np.add.at(matrix, tuple(ends), 1)
    walks = matrix.sum(0) @ matrix @ matrix.sum(1)
    expected = int(walks - (matrix * matrix.T).sum())
    assert expected > 10**11
    found = graph.query("MATCH ()-->()-->()-->() RETURN count(*)", timeout=60)
    assert found.rows() == [(expected,)]
