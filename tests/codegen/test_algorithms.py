"""The whole-graph procedures, against NetworkX and within queries."""

import random
from collections import Counter

import networkx as nx
import numpy as np
import pytest

import graphreplay as gr
from graphreplay.runtime.tuning import ALWAYS_HELPED, tuned

pytestmark = pytest.mark.many_shapes

SCOPES = {
    "everything": ("labels: ['A', 'B']", lambda *_: True, lambda *_: True),
    "part": (
        "labels: 'A', types: ['E']",
        lambda node, label: label == "A",
        lambda type_, weight: type_ == "E",
    ),
    "conditions": (
        "nodes: n WHERE n.id % 7 <> $left_out, relationships: r WHERE r:E OR r.w > 0.5",
        lambda node, label: node % 7 != 5,
        lambda type_, weight: type_ == "E" or (weight or 0) > 0.5,
    ),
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
        edges["more"] = [None if weight is None else weight + 1 for weight in edges["w"]]
        self.graph = gr.Graph.from_frames(
            nodes, edges, label_column="label", type_column="type", device=device
        )

    def model(self, scope="everything", weighted=False):
        _, has_node, has_edge = SCOPES[scope]
        model = nx.MultiDiGraph()
        model.add_nodes_from(node for node, label in self.labels.items() if has_node(node, label))
        for a, b, type_, weight in self.edges:
            is_left_out = not has_edge(type_, weight) or (weighted and weight is None)
            if a in model and b in model and not is_left_out:
                model.add_edge(a, b, weight=weight if weighted else 1)
        return model

    def simple(self, scope):
        model = nx.Graph(self.model(scope))
        model.remove_edges_from(list(nx.selfloop_edges(model)))
        return model

    def call(self, name, column, scope, *options, **params):
        listed = ", ".join([SCOPES[scope][0], *options])
        text = f"CALL {name}({{{listed}}}) YIELD node, {column} RETURN node.id, {column}"
        rows = self.graph.query(text, {**params, "left_out": 5}).rows()
        assert len(dict(rows)) == len(rows)
        return dict(rows)


@pytest.fixture(
    params=[("everything", "plain"), ("part", "tiny"), ("conditions", "shuffled")], ids="-".join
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


def groups_of(numbers):
    return sorted(map(sorted, nx.utils.groups(numbers).values()))


@pytest.mark.parametrize(
    ("name", "reference"),
    [("components", nx.weakly_connected_components), ("scc", nx.strongly_connected_components)],
)
def test_components(name, reference, cases):
    for case, scope in cases:
        expected = sorted(map(sorted, reference(case.model(scope))))
        assert groups_of(case.call(name, "component", scope)) == expected


def test_distances(cases):
    for case, scope in cases:
        found = case.call(
            "distances", "distance", scope, "seeds: $seeds, weight: 'w'", seeds=[2, 4]
        )
        assert found == nx.multi_source_dijkstra_path_length(case.model(scope, True), {2, 4})


def test_cheapest_paths_to_targets(cases):
    options = "seeds: [2, 4], targets: [1, 2, 5, 11], weight: 'w', direction: 'both'"
    for case, scope in cases:
        text = f"""CALL distances({{{SCOPES[scope][0]}, {options}}}) YIELD node, distance, path
            RETURN node.id, distance, [n IN nodes(path) | n.id], [r IN relationships(path) | r.w]"""
        rows, model = case.graph.query(text, {"left_out": 5}).rows(), case.model(scope, True)
        lengths = nx.multi_source_dijkstra_path_length(undirected(model), {2, 4})
        assert dict(row[:2] for row in rows) == {n: lengths[n] for n in {1, 2, 5, 11} & {*lengths}}
        for node, distance, nodes, weights in rows:
            assert (nodes[0] in (2, 4), nodes[-1], sum(weights)) == (True, node, distance)
            assert nx.is_path(undirected(model), nodes)


def dearer(model):
    """With the weights of the column `more`."""
    for *_, data in model.edges(data=True):
        data["weight"] += 1
    return model


def test_betweenness(cases):
    for case, scope in cases:
        expected = nx.betweenness_centrality(case.model(scope))
        assert case.call("betweenness", "score", scope) == pytest.approx(expected)


def test_weighted_undirected_betweenness(cases):
    for case, scope in cases:
        model = undirected(dearer(case.model(scope, True)))
        found = case.call("betweenness", "score", scope, "weight: 'more', direction: 'both'")
        assert found == pytest.approx(nx.betweenness_centrality(model, weight="weight"))


def test_closeness(cases):
    for case, scope in cases:
        expected = nx.closeness_centrality(case.model(scope, True), distance="weight")
        assert case.call("closeness", "score", scope, "weight: 'w'") == pytest.approx(expected)


def propagated(model, iterations):
    labels = {node: node for node in model}
    for _ in range(iterations):
        votes = {node: Counter() for node in model}
        for a, b, weight in model.edges(data="weight"):
            for node, other in {(a, b), (b, a)}:
                votes[node][labels[other]] += weight
        labels = {
            node: max(sorted(own), key=own.get) if own else labels[node]
            for node, own in votes.items()
        }
    return labels


def test_label_propagation(cases):
    for case, scope in cases:
        found = case.call("labelPropagation", "community", scope, "weight: 'w', iterations: 4")
        assert groups_of(found) == groups_of(propagated(case.model(scope, True), 4))


def test_louvain(cases):
    for case, scope in cases:
        model = undirected(case.model(scope, True))
        found = case.call("louvain", "community", scope, "weight: 'w', resolution: 0.8")
        expected = nx.community.louvain_communities(model, resolution=0.8, seed=0)
        ours, theirs = (
            nx.community.modularity(model, each, resolution=0.8)
            for each in (groups_of(found), expected)
        )
        assert ours >= 0.95 * theirs  # either may be lucky


METRICS = {
    "jaccard": lambda a, b: len(a & b) / len(a | b),
    "overlap": lambda a, b: len(a & b) / min(len(a), len(b)),
    "cosine": lambda a, b: len(a & b) / (len(a) * len(b)) ** 0.5,
}


def check_similarity(rows, model, metric, top, seeds=None):
    sets = {node: {*model[node]} - {node} for node in model}
    found = {node: [] for node in seeds or model}
    for node, other, score in rows:
        assert score == pytest.approx(METRICS[metric](sets[node], sets[other]))
        found[node].append(score)
    assert len({row[:2] for row in rows if row[0] != row[1]}) == len(rows)
    for node, scores in found.items():
        others = (own for other, own in sets.items() if other != node and own & sets[node])
        expected = sorted((METRICS[metric](sets[node], own) for own in others), reverse=True)
        assert sorted(scores, reverse=True) == pytest.approx(expected[:top])


def test_similarity(cases):
    for case, scope in cases:
        metric = [*METRICS][[*SCOPES].index(scope)]
        text = f"""CALL similarity({{{SCOPES[scope][0]}, metric: '{metric}', top: 3}})
            YIELD node, other, score RETURN node.id, other.id, score"""
        check_similarity(
            case.graph.query(text, {"left_out": 5}).rows(), case.model(scope), metric, 3
        )


def test_clustering(cases):
    for case, scope in cases:
        found = case.call("clustering", "coefficient", scope)
        assert found == pytest.approx(nx.clustering(case.simple(scope)))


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


def test_weighted_degree(cases):
    for case, scope in cases:
        expected = dict(case.model(scope, True).degree(weight="weight"))
        assert case.call("degree", "degree", scope, "weight: 'w'") == expected


@pytest.fixture(scope="module")
def hubs(device):
    """Two hubs of several spans each, a chain, and tiny components, with keys in no order."""
    rng = random.Random(0)
    model = nx.gnm_random_graph(1400, 2500, seed=0)
    model.add_edges_from((hub, node) for hub in (0, 1) for node in rng.sample(range(2, 1400), 1100))
    nx.add_path(model, range(1399, 1500))
    model.add_edges_from((node, node + 1) for node in range(1500, 1600, 2))
    edges = dict(zip(("src", "dst"), zip(*model.edges, strict=True), strict=True))
    nodes = gr.Nodes({"id": rng.sample([*model], len(model))})
    with tuned(shuffle=ALWAYS_HELPED + 1, chunk_rows=1 << 13):
        graph = gr.Graph([nodes], [gr.Edges(edges, "E", undirected=True)], device=device)
    nx.set_edge_attributes(model, 1, "weight")
    return (
        lambda call, column: dict(graph.query(f"CALL {call} RETURN node.id, {column}").rows()),
        model,
        graph,
    )


def test_hubs_in_exact_algorithms(hubs):
    call, model, graph = hubs
    assert call("clustering()", "coefficient") == pytest.approx(nx.clustering(model))
    assert call("kcore()", "core") == nx.core_number(model)
    assert call("labelPropagation({iterations: 3})", "community") == propagated(model, 3)
    assert groups_of(call("scc()", "component")) == sorted(
        map(sorted, nx.connected_components(model))
    )
    seeds = [0, 5, 6, 7, 8, 9, 10, 1450, 1500]
    text = f"CALL similarity({{seeds: {seeds}}}) RETURN node.id, other.id, score"
    check_similarity(graph.query(text).rows(), model, "jaccard", 10, seeds)
    sums = nx.betweenness_centrality_subset(model, seeds, [*model])
    scaled = {n: 2 * sums[n] / ((len(seeds) - (n in seeds)) * (len(model) - 2)) for n in model}
    assert call(f"betweenness({{seeds: {seeds}}})", "score") == pytest.approx(scaled)


def triangles_of(sources, targets, device):
    nodes = {"id": np.arange(max(sources.max(), targets.max()) + 1)}
    graph = gr.Graph.from_frames(nodes, {"src": sources, "dst": targets}, device=device)
    rows = graph.query("CALL triangles() RETURN triangles ORDER BY node.id").rows()
    return [count for (count,) in rows]


def test_triangles_of_a_dense_graph(device):
    upper = np.triu(np.random.default_rng(0).random((400, 400)) < 0.6, 1)
    matrix = (upper + upper.T).astype(float)
    expected = (matrix @ matrix * matrix).sum(axis=1) / 2
    assert triangles_of(*upper.nonzero(), device) == expected.tolist()


def test_triangles_of_more_neighbours_than_shared_memory_holds(device):
    """Each node of one side is joined to all of the other, which form a ring."""
    size = 2100
    ring = np.arange(size)
    sources = np.concatenate([np.repeat(ring + size, size), ring])
    targets = np.concatenate([np.tile(ring, size), np.roll(ring, 1)])
    assert triangles_of(sources, targets, device) == [2 * size] * size + [size] * size


def test_hubs_in_estimates(hubs):
    call, model, _ = hubs
    expected = nx.community.modularity(model, nx.community.louvain_communities(model, seed=0))
    assert (
        nx.community.modularity(model, groups_of(call("louvain()", "community"))) > 0.98 * expected
    )
    estimates = call("closeness({samples: 300})", "score")
    for node in (0, 700, 1480):
        assert estimates[node] == pytest.approx(nx.closeness_centrality(model, node), rel=0.25)


@pytest.fixture(scope="module")
def line(device):
    """0 > 1 > 2 > 3, and 4 alone."""
    edges = {"src": [0, 1, 2], "dst": [1, 2, 3], "w": [1, 2, 4], "bad": [1, -1, 1], "s": [*"abc"]}
    edges["zero"] = [1, 0, 1]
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
    (
        "CALL distances({seeds: 0, weight: 'bad', relationships: r WHERE r.bad > 0}) "
        "YIELD node, path RETURN node.id, length(path)",
        [(0, 0), (1, 1)],
    ),
    (
        "MATCH (a)-->() WITH collect(a) AS payers "
        "CALL degree({nodes: n WHERE n IN payers AND EXISTS { (n)<--() }}) RETURN node.id, degree",
        [(1, 1), (2, 1)],
    ),
    (
        "CALL components() WITH component, collect(node) AS m ORDER BY size(m) DESC LIMIT 1 "
        "CALL degree({nodes: n WHERE n IN m}) RETURN count(*)",
        [(4,)],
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
        ("CALL pagerank(0.85)", "in one map"),
        ("CALL pagerank({dampening: 1})", "Did you mean 'damping'"),
        ("CALL pagerank({damping: 'x'})", "needs a number"),
        ("CALL pagerank({tolerance: -1})", "none may be negative"),
        ("CALL pagerank() YIELD rank", "It yields node and score"),
        ("CALL pagerank({weight: 's'})", "needs numbers"),
        ("CALL pagerank({weight: 'ww'})", "Did you mean 'w'"),
        ("CALL degree({direction: 'up'})", "must be 'out', 'in' or 'both'"),
        ("CALL degree({labels: 1})", "written out in the query"),
        ("CALL distances()", "needs seeds"),
        ("CALL closeness({samples: 0})", "samples above 0"),
        ("CALL similarity({metric: 'near'})", "must be 'jaccard', 'overlap' or 'cosine'"),
        ("CALL scc({nodes: 1})", "a name and a condition"),
        ("CALL scc({nodes: n WHERE randomUUID() < 'a'})", "must run in kernels"),
        ("RETURN {a: 1 WHERE true}", "only an algorithm's"),
        ("CALL degree({weight: 'bad', nodes: n WHERE n.id > 0})", "not negative"),
        ("CALL betweenness({weight: 'zero'})", "weights above 0"),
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
