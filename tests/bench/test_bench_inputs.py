"""The benchmark's workloads, and the graphs and parameters that they get."""

import json
from collections import Counter

import networkx as nx
import numpy as np
import pytest

from graphreplay.bench import engines, generators, inputs, workloads

BUILT_IN = {workload.name: workload for workload in workloads.built_in(quick=True)}


def pairs(edges):
    return list(zip(edges.sources.tolist(), edges.targets.tolist(), strict=True))


def sets_of(name):
    workload = BUILT_IN[name]
    return inputs.parameter_sets(workload, inputs.dataset(workload.graph, 1, True), False)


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


def test_start_nodes_have_an_outgoing_edge():
    edges = generators.uniform(200, 100)
    assert len(set(edges.start_nodes(50))) == 50
    assert set(edges.start_nodes(500)) <= set(edges.sources.tolist())


def test_a_copied_graph_gives_each_start_the_same_work():
    edges = generators.uniform(30, 50)
    grown = edges.copied(10)
    assert grown.size() == (300, 500)
    expected = [(a * 10 + copy, b * 10 + copy) for a, b in pairs(edges) for copy in range(10)]
    assert pairs(grown) == expected
    assert [node // 10 for node in grown.start_nodes(20)] == edges.start_nodes(20)
    assert {node % 10 for node in grown.start_nodes(20)} == set(range(10))


def test_a_chain_is_timed_on_nodes_that_it_did_not_warm_up_on():
    sets = sets_of("gfql-2step-uniform")
    assert (len(sets.timed), len(sets.warm_up)) == (32, 8)
    assert len({params["id"] for params in [*sets.timed, *sets.warm_up]}) == 40


def test_a_control_alternates_at_going_first():
    timed = sets_of("gfql-fallback-early").timed
    assert ["patched" in one for one in timed[:32]] == [True] * 8 + [False] * 16 + [True] * 8
    assert set(Counter(one["id"] for one in timed).values()) == {2}


def test_batches_have_their_size():
    assert list(map(len, sets_of("batch-uniform").timed)) == [1_000] * 4


def test_every_engine_and_graph_that_a_workload_names_exists():
    for workload in [*BUILT_IN.values(), *workloads.of_suites(workloads.SUITES)]:
        known = {setup.name for setup in engines.setups(workload, "cuda:0")}
        asked = {*workload.engines, *workload.baselines, workload.reference} - {None}
        assert {*workload.targets, *workload.slow_engines} <= asked <= known, workload.name
        scaled = workloads.SOCIAL, workloads.PAYMENTS, workloads.FOLLOWERS
        assert workload.graph in (*scaled, *workloads.GRAPHS)


@pytest.mark.parametrize(
    ("names", "chosen"),
    [
        (["reach", "hops-rmat"], ["hops-rmat", "reach-rmat", "reach-grid"]),
        (["growth-hops"], ["hops-uniform", "growth-hops"]),
        ([], list(BUILT_IN)),
    ],
)
def test_workloads_are_chosen_by_name_or_by_a_word_of_it(names, chosen):
    assert [w.name for w in workloads.select(list(BUILT_IN.values()), names)] == chosen


@pytest.mark.parametrize(
    ("second", "message"),
    [
        ({"name": "q", "cypher": ""}, "an earlier one is called 'q' too"),
        ({"name": "r", "cypher": "", "sorted_by": ["x"]}, "the field 'columns' must be a list"),
        ([], "expected an object"),
    ],
)
def test_a_fault_in_a_file_names_its_line(second, message, tmp_path):
    (file := tmp_path / "w.jsonl").write_text(
        f'{{"name": "q", "cypher": ""}}\n{json.dumps(second)}'
    )
    with pytest.raises(ValueError, match=f"line 2 is not a query: {message}"):
        workloads.from_file(file)
