"""Each adapter gives the right answers, and notices when it is not timing what it should."""

import math
from dataclasses import replace
from functools import cache, partial
from itertools import product
from types import SimpleNamespace

import networkx as nx
import numpy as np
import pytest
from support.bench_engines import install_counting_cupy

from graphreplay.bench import generators, workloads
from graphreplay.bench.answers import CanonicalAnswer
from graphreplay.bench.engines.arrays import ArrayAdapter
from graphreplay.bench.engines.duckdb import DuckDBAdapter
from graphreplay.bench.engines.grafeo import GrafeoAdapter
from graphreplay.bench.engines.graphistry import GraphistryAdapter, TransparentAdapter
from graphreplay.bench.engines.ladybug import LadybugAdapter, for_one_table
from graphreplay.bench.engines.ours import GraphreplayAdapter
from graphreplay.bench.social.generator import SMALLEST_SCALE, generate
from graphreplay.bench.social.parameters import derive

QUERIES = {
    query.name: query
    for query in workloads.of_suites(workloads.SUITES)
    if query.graph == workloads.SOCIAL
}
BUILT_IN = {workload.name: workload for workload in workloads.built_in()}
FOR_GRAPHISTRY = ["short-friend-list", "complex-friends-feed"]
SETTINGS = ["indexed", "not indexed"]


def loaded(engine, data):
    engine.load(data, 2**31)
    return engine


def arrays_on(device, edges):
    return loaded(ArrayAdapter("numpy" if device == "cpu" else "cupy"), edges)


def as_networkx(edges):
    graph = nx.MultiDiGraph(list(zip(edges.sources.tolist(), edges.targets.tolist(), strict=True)))
    graph.add_nodes_from(range(edges.node_count))
    return graph


@pytest.mark.parametrize(
    "edges",
    [generators.uniform(400, 500), generators.rmat(6, 3), generators.grid(7)],
    ids=["uniform", "rmat", "grid"],
)
def test_the_array_baseline_agrees_with_networkx(edges, device):
    edges = edges.with_ages()
    arrays, graph = arrays_on(device, edges), as_networkx(edges)
    for start in range(49):
        params, firsts = {"id": start}, list(graph.out_edges(start, keys=True))
        assert arrays.neighbours(params) == sorted((b,) for _, b, _ in firsts)
        distances = [nx.shortest_path_length(graph, first) for first in graph.successors(start)]
        for hops in (1, 2, 3, None):
            near = {b for to in distances for b, d in to.items() if hops is None or d < hops}
            assert arrays.reach(params, hops) == [(len(near),)]
        ends = [b[1] for a in firsts for b in graph.out_edges(a[1], keys=True) if a != b]
        assert arrays.two_hop_paths(params, 50) == [(sum(edges.ages[end] > 50 for end in ends),)]


def test_the_array_baselines_pagerank_agrees_with_networkx(device):
    edges = generators.uniform(400, 900)
    scores = nx.pagerank(as_networkx(edges), tol=1e-14, max_iter=500)
    best = sorted(scores, key=scores.get, reverse=True)[:10]
    rows = arrays_on(device, edges).pagerank({"iterations": 200}, 0.85)
    assert rows == [(node, pytest.approx(scores[node])) for node in best]


def test_loading_counts_the_adjacency_in_both_directions(device):
    edges = generators.uniform(6_250, 100_000)
    assert 8 <= GraphreplayAdapter(device).bytes_per_edge(edges) < 64


def test_a_gpus_bytes_are_those_that_the_load_adds_to_the_pool(monkeypatch):
    edges, load = generators.uniform(10, 100), generators.EdgeList.load
    monkeypatch.setattr(generators.EdgeList, "load", lambda self, device: load(self, "cpu"))
    engine = GraphreplayAdapter("cuda:0")
    graph = edges.load("cpu")
    data = SimpleNamespace(load=lambda device: graph, size=edges.size)
    install_counting_cupy(monkeypatch, [300, 2_000])
    assert engine.bytes_per_edge(data) == 17


def test_ladybugs_traversals_agree_on_cycles_and_parallel_edges():
    pytest.importorskip("ladybug")
    edges = generators.uniform(12, 30)
    assert len(set(as_networkx(edges).edges())) < 30
    arrays, ladybug = arrays_on("cpu", edges), loaded(LadybugAdapter(False), edges)
    for workload in BUILT_IN["neighbours-uniform"], BUILT_IN["hops-uniform"]:
        right = arrays.prepare(workload, workload.arrays["method"], "", 60).run
        for text, start in product(ladybug.texts(workload), range(12)):
            rows = ladybug.prepare(workload, text, ladybug.settings[0], 60).run({"id": start})
            assert sorted(map(tuple, rows)) == right({"id": start}), text


network = cache(lambda: generate(SMALLEST_SCALE))
graph = cache(lambda: network().load("cpu"))


@cache
def results(name):
    sets = derive(network(), QUERIES[name], 3)
    return [(one, graph().query(QUERIES[name].cypher, one, strict=True)) for one in sets]


@pytest.mark.parametrize("name", QUERIES)
def test_a_suites_query_has_its_columns_and_finds_something(name):
    assert all(list(result.columns) == QUERIES[name].columns for _, result in results(name))
    assert not all(CanonicalAnswer(result.rows()).is_empty for _, result in results(name))


@pytest.mark.parametrize(
    ("libraries", "make", "names"),
    [
        ("ladybug", partial(LadybugAdapter, True), QUERIES),
        ("ladybug", partial(LadybugAdapter, False), QUERIES),
        ("grafeo", GrafeoAdapter, QUERIES),
        ("duckdb", DuckDBAdapter, [n for n, q in QUERIES.items() if "duckdb" in q.baselines]),
        ("graphistry polars", partial(GraphistryAdapter, "polars", SETTINGS), FOR_GRAPHISTRY),
        (
            "graphistry",
            partial(GraphistryAdapter, "pandas", SETTINGS),
            [*FOR_GRAPHISTRY, "patterns-negated-tag"],
        ),
    ],
    ids=["ladybug-merged", "ladybug-split", "grafeo", "duckdb", "polars", "pandas"],
)
def test_a_peer_agrees_in_every_text_that_it_accepts(libraries, make, names):
    for library in libraries.split():
        pytest.importorskip(library)
    engine = loaded(make(), network())
    for name in names:
        query = QUERIES[name]
        for number, text in enumerate(engine.texts(query)):
            try:
                call = engine.prepare(query, text, engine.settings[0], 60)
                replies = [call.rows(call.run(call.bind(params))) for params, _ in results(name)]
            except engine.refusals:
                assert number > 0, f"the first text of {name} was refused"
                continue
            for rows, (params, ours) in zip(replies, results(name), strict=True):
                one, other = (CanonicalAnswer.of(query, params, r) for r in (rows, ours.rows()))
                assert one.difference(other) is None, text


@pytest.mark.parametrize(
    ("pattern", "merged"),
    [
        ("(p:Post {id: $id})", "(p:Message {id: $id, isPost: true})"),
        ("(:Comment)-[:HAS_TAG]->()", "(:Message {isPost: false})-[:HAS_TAG]->()"),
        ("(:Comment)-[:REPLY_OF]->(:Post)", "(:Message)-[:REPLY_OF]->(:Message {isPost: true})"),
        ("()-[:CONTAINER_OF]->(p:Post)", "()-[:CONTAINER_OF]->(p:Message)"),
        ("()<-[:REPLY_OF]-(c:Comment)", "()<-[:REPLY_OF]-(c:Message)"),
    ],
)
def test_one_table_of_messages_tests_a_flag_only_where_it_must(pattern, merged):
    assert for_one_table(pattern) == merged


@pytest.fixture
def chain_call():
    """Prepares a built-in chain on a small graph. Transparent mode is off again afterwards."""
    pytest.importorskip("graphistry")
    made = []

    def prepare(engine, name="gfql-2step-uniform", **changes):
        workload = replace(BUILT_IN[name], **changes)
        made.append(loaded(engine, generators.uniform(200, 800)))
        return engine.prepare(workload, "", engine.settings[0], 60)

    yield prepare
    for engine in made:
        if isinstance(engine, TransparentAdapter):
            engine._patch.close()


@pytest.mark.parametrize("name", [name for name in BUILT_IN if "gfql" in name])
def test_the_recorded_chain_is_the_timed_one(name, chain_call):
    engine = GraphistryAdapter("pandas", ["not indexed"])
    timed = chain_call(engine, name).bind({"id": 7})
    names = vars(engine._library) | {"g": SimpleNamespace(gfql=list), "id": 7, "inf": math.inf}
    shown = eval(engine.texts(BUILT_IN[name])[0], names)
    assert [step.to_json() for step in shown] == [step.to_json() for step in timed]


@pytest.mark.parametrize(("frames", "settings"), list(product(["pandas", "polars"], SETTINGS)))
def test_pygraphistrys_settings_are_what_they_are_called(frames, settings, chain_call):
    pytest.importorskip(frames)
    chain_call(engine := GraphistryAdapter(frames, [settings]))
    g = engine._graphs[settings]
    indexes = getattr(g, "_gfql_index_registry", None)
    assert type(g._edges).__module__.startswith(frames)
    assert bool(indexes and not indexes.is_empty()) == (settings == "indexed")


@pytest.mark.parametrize(
    ("change", "has_same_rows"),
    [
        (lambda frame: frame[::-1].reset_index(drop=True), True),
        (lambda frame: frame.set_axis(frame.index + 1), True),
        (lambda frame: frame[frame.columns[::-1]], True),
        (lambda frame: frame.astype({"year": np.int32}), True),
        (lambda frame: frame[1:], False),
        (lambda frame: frame.take([0, *range(len(frame))]), False),
        (lambda frame: frame.drop(columns="kind"), False),
        (lambda frame: frame.assign(amount=frame["amount"] + 1e-9), False),
    ],
    ids=["order", "index", "columns", "dtype", "lost", "repeated", "narrower", "value"],
)
def test_frames_are_checked_exactly_and_rows_in_any_layout(change, has_same_rows, chain_call):
    call = chain_call(GraphistryAdapter("pandas", ["not indexed"]))
    right = call.run(call.bind({"id": 7}))
    other = right.edges(change(right._edges))
    expected = CanonicalAnswer(call.rows(right), call.layout(right))
    assert CanonicalAnswer(call.rows(other), call.layout(other)).difference(expected)
    assert (CanonicalAnswer(call.rows(other)).difference(expected) is None) == has_same_rows


@pytest.mark.parametrize(
    ("name", "chain"),
    [
        ("gfql-1step-uniform", {"hops": [1], "score_below": math.inf}),
        ("gfql-fallback-early", {"hops": []}),
    ],
)
def test_transparent_mode_must_take_the_path_that_is_measured(name, chain, chain_call):
    call = chain_call(TransparentAdapter("cpu"), name, chain=chain)
    with pytest.raises(AssertionError, match="the path that is not measured"):
        call.rows(call.run(call.bind({"id": 7})))


def test_only_the_control_runs_unpatched(chain_call):
    call = chain_call(TransparentAdapter("cpu"), "gfql-fallback-late")
    owner = pytest.importorskip("graphistry.compute.ComputeMixin").ComputeMixin
    plain, patched = owner.gfql, []
    for params in {"id": 1, "patched": False}, {"id": 1}, {"id": 2}, {"id": 2, "patched": False}:
        call.bind(params)
        patched.append(owner.gfql is not plain)
    assert patched == [False, True, True, False]
