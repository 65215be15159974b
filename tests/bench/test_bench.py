"""The benchmark's graphs, its reference answers, and its checking of what it times."""

import sys
from collections import Counter

import networkx as nx
import numpy as np
import pytest
from rich.console import Console

from graphreplay.bench import cold, display, generators, peers, sizes, suite, timing, workloads
from graphreplay.bench.arrays import ArrayGraph
from graphreplay.bench.reference import Reference
from graphreplay.bench.report import ColdFigures, PeerFigures, Report, WarmFigures
from graphreplay.bench.timing import BenchError, Budget, Case, Timing

ONE_ROUND = Budget(calls=1, seconds=60, warm_up_seconds=0)


def pairs(edges):
    return list(zip(edges.sources.tolist(), edges.targets.tolist(), strict=True))


def as_networkx(edges):
    graph = nx.MultiDiGraph(pairs(edges))
    graph.add_nodes_from(range(edges.node_count))
    return graph


@pytest.mark.parametrize(
    ("generate", "shape", "nodes", "count"),
    [(generators.uniform, (100, 700), 100, 700), (generators.rmat, (11, 4), 2048, 8192)],
)
def test_random_graphs_have_their_size_and_follow_their_seed(generate, shape, nodes, count):
    edges = generate(*shape)
    assert (edges.node_count, len(pairs(edges))) == (nodes, count)
    assert {end for pair in pairs(edges) for end in pair} <= set(range(nodes))
    assert pairs(generate(*shape)) == pairs(edges)
    assert pairs(generate(*shape, seed=2)) != pairs(edges)


def test_rmat_fills_its_quadrants_in_proportion():
    shares = sorted(n / 100_000 for n in Counter(pairs(generators.rmat(1, 50_000))).values())
    assert shares == pytest.approx([0.05, 0.19, 0.19, 0.57], abs=0.01)


def test_rmat_levels_are_independent_and_its_ids_permuted():
    scale = 13  # more levels than are drawn at once
    edges = generators.rmat(scale, 64)
    count = len(edges.sources)
    for ends in (edges.sources, edges.targets):
        degrees = np.bincount(ends)
        assert degrees.max() / count == pytest.approx((0.57 + 0.19) ** scale, rel=0.05)
        assert degrees.argmax() != 0
    loops = np.count_nonzero(edges.sources == edges.targets)
    assert loops / count == pytest.approx((0.57 + 0.05) ** scale, rel=0.15)


def test_grid_is_the_lattice_both_ways():
    lattice = nx.grid_2d_graph(5, 5).to_directed().edges
    expected = [(5 * a + b, 5 * c + d) for (a, b), (c, d) in lattice]
    assert sorted(pairs(generators.grid(5))) == sorted(expected)


@pytest.mark.parametrize(
    "edges",
    [generators.uniform(400, 500), generators.rmat(6, 3), generators.grid(7)],
    ids=["uniform", "rmat", "grid"],
)
def test_reference_agrees_with_networkx(edges):
    reference, graph = Reference(edges), as_networkx(edges)
    for start in graph:
        assert reference.neighbours(start) == sorted((b,) for _, b in graph.out_edges(start))
        distances = [nx.shortest_path_length(graph, first) for first in graph.successors(start)]
        for hops in (1, 2, 3, None):
            near = {b for to in distances for b, d in to.items() if hops is None or d < hops}
            assert reference.reach(start, hops) == [(len(near),)]


@pytest.mark.parametrize("edges", [generators.uniform(400, 500), generators.rmat(6, 3)])
def test_the_array_baseline_agrees_with_the_reference(edges, device):
    reference, arrays = Reference(edges), ArrayGraph(edges, device)
    for start in range(60):
        assert sorted(arrays.neighbours(start)) == reference.neighbours(start)
        for hops in (1, 3, None):
            assert arrays.reach(start, hops) == reference.reach(start, hops)


def test_a_grown_graph_gives_each_start_the_same_work():
    edges = generators.uniform(30, 50)
    grown = sizes.interleaved(edges, 10)
    assert (grown.node_count, len(grown.sources)) == (300, 500)
    small, large = Reference(edges), Reference(grown)
    assert all(large.reach(node, 3) == small.reach(node // 10, 3) for node in range(300))


def test_loading_counts_the_adjacency_in_both_directions():
    figures = sizes.measure_loading(workloads.Loading("loading"), "cpu", quick=True)
    assert figures.edges == 100_000
    assert 8 <= figures.bytes_per_edge < 64


def test_a_start_counts_only_when_a_cycle_returns_in_time():
    ring = Reference(generators.EdgeList(4, np.array([0, 1, 2, 3]), np.array([1, 2, 3, 0])))
    assert [ring.reach(0, hops) for hops in (3, 4, None)] == [[(3,)], [(4,)], [(4,)]]


def test_starts_have_an_outgoing_edge():
    edges = generators.uniform(200, 100)
    reference = Reference(edges)
    assert len(set(reference.starts(50))) == 50
    assert set(reference.starts(500)) <= set(edges.sources.tolist())


def test_checking_ignores_order_but_not_repeats():
    case = Case("$id = 7", None, [(1,), (1,), (2,)])
    timing.check("it", case, [[2], [1], [1]])
    with pytest.raises(BenchError, match=r"\$id = 7\n.*missing rows: +\[1\]\n.*rows: \[2\]"):
        timing.check("it", case, [[2], [1], [2]])


@pytest.mark.parametrize("wrong_call", [1, 6, 12])
def test_every_timed_answer_is_checked(wrong_call):
    calls = []

    def call(number):
        calls.append(number)
        return [(number + (len(calls) - 1 == wrong_call),)]  # call 0 is the warm-up

    cases = [Case(str(number), number, [(number,)]) for number in range(4)]
    with pytest.raises(BenchError, match="wrong answer"):
        timing.measure("it", call, cases, Budget(12, 60, 0))


def test_a_spent_budget_still_times_a_small_pool_whole():
    calls = []
    cases = [Case(str(number), number, []) for number in range(5)]
    result = timing.measure("it", lambda n: calls.append(n) or [], cases, Budget(1000, 0, 0))
    assert (result.calls, calls[1:]) == (5, [0, 1, 2, 3, 4])


def test_a_peers_wrong_answer_is_caught():
    ways = [peers.Way("good", "", lambda _: [[1]]), peers.Way("bad", "", lambda _: [[2]])]
    with pytest.raises(BenchError, match=r"peer \(bad"):
        peers.best_of("peer", ways, [Case("one", None, [(1,)])], ONE_ROUND)


def test_ladybugs_queries_agree_on_cycles_and_parallel_edges():
    pytest.importorskip("ladybug")
    edges = generators.uniform(12, 30)
    reference, ladybug = Reference(edges), peers.Ladybug(edges)
    assert len(set(pairs(edges))) < 30
    for workload in workloads.select(["neighbours-uniform", "hops-uniform"]):
        for way in ladybug.ways(workload.rivals[0].texts):
            for start in range(12):
                rows = sorted(map(tuple, way.call({"id": start})))
                assert rows == workload.question.answer(reference, start), way
    ladybug.close()


def test_a_missing_peer_is_skipped(monkeypatch):
    monkeypatch.setitem(sys.modules, "ladybug", None)
    report = suite.run(workloads.select(["neighbours-rmat"]), "cpu", quick=True)
    assert (report.skipped, report.warm[0].peers) == (["ladybug"], [])
    assert "Skipped ladybug" in printed(report)


def test_a_wrong_cold_answer_is_caught():
    case = Case("$id = 0", {"id": 0}, [(-1,)])
    with pytest.raises(BenchError, match=r"cold-neighbours \(new shape\) gave a wrong answer"):
        cold.measure_cold(workloads.select(["cold-neighbours"]), [case], "cpu", quick=True)


def test_workloads_are_chosen_by_name_or_by_a_word_of_it():
    chosen = workloads.select(["rmat", "reach-grid", "hops-rmat"])
    names = ["neighbours-rmat", "hops-rmat", "reach-rmat", "reach-grid", "gfql-2step-rmat"]
    assert [w.name for w in chosen] == names
    assert workloads.select([]) == list(workloads.WORKLOADS)


@pytest.mark.parametrize(
    ("microseconds", "text"),
    [(7.123, "7.12 µs"), (40, "40.0 µs"), (999.7, "1.00 ms"), (2.5e5, "250 ms"), (2e9, "2,000 s")],
)
def test_durations(microseconds, text):
    assert display.duration(microseconds) == text


def printed(report):
    console = Console(width=80, color_system=None)
    with console.capture() as capture:
        display.show(report, console)
    return capture.get()


def test_losses_print_like_wins():
    def row(name, replay):
        peer = PeerFigures("ladybug", "0", "query", "settings", Timing(200, 9), 5)
        return WarmFigures(name, "", None, 4, Timing(replay, 9), Timing(90, 9), 40, [peer])

    report = Report("0", "cuda:0", "Some Card", False, warm=[row("fast", 20), row("slow", 50)])
    report.cold.append(ColdFigures("first", "", 2e6, 1e4, 1.5e6, 5e4))
    lines = [" ".join(line.split()) for line in printed(report).splitlines()]
    assert {
        "graphreplay 0 on cuda:0: Some Card",
        "fast 4 9 20.0 µs 90.0 µs 40.0 µs met",
        "slow 4 9 50.0 µs 90.0 µs 40.0 µs MISSED",
        "fast ladybug 200 µs 20.0 µs 10.00x 5x met",
        "slow ladybug 200 µs 50.0 µs 4.00x 5x MISSED",
        "first 2.00 s 1.50 s MISSED 10.0 ms 50.0 ms met",
    } <= set(lines)
