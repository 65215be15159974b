"""The whole-graph procedures, against NetworkX and within queries."""

import random
from collections import defaultdict

import networkx as nx
import numpy as np
import pytest

import graphreplay as gr
from graphreplay.runtime.tuning import ALWAYS_HELPED, tuned

SCOPES = {
    "everything": ("labels: ['A', 'B']", "AB", "EF"),
    "part": ("labels: 'A', types: ['E']", "A", "E"),
}
TUNINGS = {
    "plain": {},
    "shuffled": {"shuffle": ALWAYS_HELPED + 3},
    "tiny": {"first_rows": 1, "chunk_rows": 4},
}


class Case:
    """A random multigraph with self-loops, isolated nodes and null weights."""

    def __init__(self, seed, device):
        rng = random.Random(seed)
        size = rng.choice([6, 15, 60])
        self.labels = {node: "AB"[node % 3 == 0] for node in range(size)}
        # Every table leads to every other, so that all cases share their compiled shapes.
        ends = [(a, b) for a in (0, 1) for b in (0, 1)] * 2
        ends += [
            (rng.randrange(size), rng.randrange(size)) for _ in range(rng.choice([1, 2, 5]) * size)
        ]
        self.edges = [
            (
                a,
                b,
                "EF"[number // 4 % 2],
                rng.choice([None, 0, 0.5, 1, 3.25]) if number > 7 else 1.0,
            )
            for number, (a, b) in enumerate(ends)
        ]
        nodes = {"id": [*self.labels], "label": [*self.labels.values()]}
        edges = dict(zip(("src", "dst", "type", "w"), zip(*self.edges, strict=True), strict=True))
        self.graph = gr.Graph.from_frames(
            nodes, edges, label_column="label", type_column="type", device=device
        )

    def model(self, scope="everything", weighted=False):
        _, labels, types = SCOPES[scope]
        model = nx.MultiDiGraph()
        model.add_nodes_from(node for node, label in self.labels.items() if label in labels)
        for a, b, type_, weight in self.edges:
            if a in model and b in model and type_ in types and not (weighted and weight is None):
                model.add_edge(a, b, weight=weight if weighted else 1)
        return model

    def simple(self, scope):
        model = nx.Graph(self.model(scope))
        model.remove_edges_from(list(nx.selfloop_edges(model)))
        return model

    def call(self, name, column, scope, *options, **params):
        listed = ", ".join([SCOPES[scope][0], *options])
        text = f"CALL {name}({{{listed}}}) YIELD node, {column} RETURN node.id, {column}"
        rows = self.graph.query(text, params).rows()
        assert len(dict(rows)) == len(rows)
        return dict(rows)


@pytest.fixture(
    params=[("everything", "plain"), ("part", "shuffled"), ("everything", "tiny")], ids="-".join
)
def cases(request, device):
    scope, tuning = request.param
    with tuned(**TUNINGS[tuning]):
        return [(Case(seed, device), scope) for seed in range(12)]


def pagerank(model, damping=0.85, seeds=None):
    restart = seeds and dict.fromkeys(seeds, 1)
    return pytest.approx(nx.pagerank(model, damping, restart, 1000, tol=1e-14), abs=1e-9)


def undirected(model):
    both = nx.MultiGraph()
    both.add_nodes_from(model)
    both.add_edges_from(model.edges(data=True))
    return both


EXACT = "tolerance: 1e-12, iterations: 1000"


def test_pagerank(cases):
    for case, scope in cases:
        assert case.call("pagerank", "score", scope, EXACT) == pagerank(case.model(scope))


def test_personalised_weighted_pagerank(cases):
    options = EXACT, "weight: 'w', direction: 'both', seeds: $seeds, damping: $damping"
    for case, scope in cases:
        scores = case.call("pagerank", "score", scope, *options, seeds=[1, 2, 1, 999], damping=0.5)
        assert scores == pagerank(undirected(case.model(scope, weighted=True)), 0.5, [1, 2])


def test_components(cases):
    for case, scope in cases:
        groups = defaultdict(set)
        for node, component in case.call("components", "component", scope).items():
            groups[component].add(node)
        expected = nx.weakly_connected_components(case.model(scope))
        assert sorted(map(sorted, groups.values())) == sorted(map(sorted, expected))


def test_distances(cases):
    for case, scope in cases:
        found = case.call(
            "distances", "distance", scope, "seeds: $seeds, weight: 'w'", seeds=[2, 4]
        )
        assert found == nx.multi_source_dijkstra_path_length(case.model(scope, True), {2, 4})


def test_cores(cases):
    for case, scope in cases:
        assert case.call("kcore", "core", scope) == nx.core_number(case.simple(scope))


def test_triangles(cases):
    for case, scope in cases:
        assert case.call("triangles", "triangles", scope) == nx.triangles(case.simple(scope))


@pytest.mark.parametrize("direction", ["both", "in", "out"])
def test_degree(direction, device):
    for seed in range(6):
        model = (case := Case(seed, device)).model("part")
        degrees = {"both": model.degree, "in": model.in_degree, "out": model.out_degree}[direction]
        assert case.call("degree", "degree", "part", f"direction: '{direction}'") == dict(degrees)


@pytest.fixture(scope="module")
def line(device):
    """0 > 1 > 2 > 3, and 4 alone."""
    edges = {"src": [0, 1, 2], "dst": [1, 2, 3], "w": [1, 2, 4], "bad": [1, -1, 1], "s": [*"abc"]}
    return gr.Graph.from_frames({"id": range(5)}, edges, device=device)


QUERIES = [
    ("CALL degree() YIELD degree", [(1,), (2,), (2,), (1,), (0,)]),
    (
        "CALL degree() YIELD node AS n, degree AS d WHERE n.id = 1 AND d > 1 RETURN n.id, d",
        [(1, 2)],
    ),
    (
        "CALL pagerank() YIELD node, score WITH node ORDER BY score DESC LIMIT 1 "
        "MATCH (node)<--(b) RETURN node.id, b.id",
        [(3, 2)],
    ),
    ("CALL pagerank({iterations: 0}) YIELD score RETURN DISTINCT score", [(0.2,)]),
    ("CALL pagerank({seeds: []}) YIELD score RETURN sum(score)", [(0.0,)]),
    (
        "MATCH (a)-[{w: 2}]->() WITH collect(a) AS seeds, count(*) AS k "
        "CALL distances({seeds: seeds, weight: 'w'}) YIELD node, distance "
        "RETURN k, node.id, distance",
        [(1, 1, 0.0), (1, 2, 2.0), (1, 3, 6.0)],
    ),
    (
        "MATCH (a {id: 2}) CALL distances({seeds: a, direction: 'in'}) YIELD node, distance "
        "WHERE node <> a RETURN node.id, distance",
        [(1, 1.0), (0, 2.0)],
    ),
    (
        "MATCH (a) WHERE a.id > 2 CALL components() YIELD node, component WHERE node = a "
        "CALL degree() YIELD node AS same, degree WHERE same = a RETURN a.id, component, degree",
        [(3, 0, 1), (4, 4, 0)],
    ),
    (
        "MATCH (a {id: 4}) RETURN "
        "COUNT { CALL kcore() YIELD node, core WHERE node <> a RETURN core }",
        [(4,)],
    ),
    (
        "CALL degree() YIELD node, degree WHERE randomUUID() <> '' AND degree = 0 RETURN node.id",
        [(4,)],
    ),
]


@pytest.mark.parametrize(("text", "expected"), QUERIES, ids=range(len(QUERIES)))
def test_within_queries(text, expected, line):
    for mode in ("replay", "replay", "stepped"):
        assert sorted(line.query(text, mode=mode).rows()) == sorted(expected)


@pytest.mark.captured
def test_a_batch_runs_an_algorithm_for_each_set_in_one_launch(line):
    query = line.prepare("CALL distances({seeds: $from}) YIELD distance RETURN max(distance)")
    results = query.many([{"from": node} for node in (0, 2, 9, 4)])
    assert [result.rows() for result in results] == [[(3.0,)], [(1.0,)], [(None,)], [(0.0,)]]
    assert results.stats.launches == 1


def test_a_bad_setting_fails_only_its_own_task(line):
    rank = "CALL pagerank({damping: $d}) YIELD score RETURN round(sum(score), 6)"
    results = line.run_all([(rank, {"d": 0.5}), (rank, {"d": 2.0}), (rank, {"d": None})])
    assert [results[0].rows(), results[2].rows()] == [[(1.0,)]] * 2
    assert "damping must be" in results.failures[1]


def test_a_timeout_stops_an_algorithm(device):
    cycle = gr.Graph.from_frames(None, {"src": [0, 1], "dst": [1, 0]}, device=device)
    text = "CALL pagerank({seeds: 0, damping: 1, iterations: $n}) YIELD node, score RETURN score"
    with pytest.raises(gr.ResourceError, match="timeout"):
        cycle.query(text, {"n": 2**60}, timeout=0.05)
    assert sorted(cycle.query(text, {"n": 3}).rows()) == [(0.0,), (1.0,)]


def test_a_timeout_stops_a_count_of_triangles(device):
    sources, targets = np.triu_indices(1500, 1)
    clique = gr.Graph.from_frames(None, {"src": sources, "dst": targets}, device=device)
    with pytest.raises(gr.ResourceError, match="timeout"):
        clique.query("CALL triangles() YIELD triangles RETURN max(triangles)", timeout=0.001)


def test_an_empty_graph(device):
    assert gr.Graph(device=device).query("CALL pagerank()").rows() == []


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("CALL pagernk()", "Did you mean 'pagerank'"),
        ("CALL pagerank", "a procedure with parentheses"),
        ("CALL pagerank(0.85)", "in one map"),
        ("CALL pagerank({dampening: 1})", "Did you mean 'damping'"),
        ("CALL pagerank({damping: 'x'})", "needs a number"),
        ("CALL pagerank({tolerance: -1})", "not negative"),
        ("CALL pagerank() YIELD rank", "It yields node and score"),
        ("CALL pagerank({weight: 's'})", "needs numbers"),
        ("CALL pagerank({weight: 'ww'})", "Did you mean 'w'"),
        ("CALL degree({direction: 'up'})", "must be 'out', 'in' or 'both'"),
        ("CALL degree({labels: 1})", "written out in the query"),
        ("CALL distances()", "needs seeds"),
        ("CALL distances({seeds: 1.5})", "nodes, or their keys"),
        ("CALL distances({seeds: 0, weight: 'bad'})", "weight must be finite, and not negative"),
        ("MATCH (a) CALL distances({seeds: a}) YIELD node RETURN node", "from a single row"),
        ("MATCH (a) CALL pagerank({damping: a.id}) YIELD node RETURN node", "depend on the rows"),
        ("MATCH (node) CALL degree() RETURN node", "'node' is defined already"),
        ("MATCH (a) CALL degree()", "must end with RETURN"),
    ],
)
def test_errors(text, message, line):
    with pytest.raises(gr.QueryError, match=message):
        line.query(text)


def test_seeds_of_another_type_than_the_keys_warn(line):
    with pytest.warns(UserWarning, match="key of type string, so the seeds match nothing"):
        assert line.query("CALL distances({seeds: ['1']}) YIELD node RETURN node").rows() == []
