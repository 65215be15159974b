"""Quantified patterns, selectors and path modes, against brute force and closed forms."""

import random

import numpy as np
import pytest
from support.made_up_statistics import MadeUp
from support.random_paths import PathQuery, random_graph
from support.strategies import SCALE

import graphreplay as gr
from graphreplay.runtime.tuning import ALWAYS_HELPED, tuned

pytestmark = [pytest.mark.many_shapes, pytest.mark.filterwarnings("ignore::UserWarning")]


@pytest.mark.parametrize("seed", range(12 * SCALE))
def test_random_patterns_agree_with_brute_force(seed, device):
    rng = random.Random(seed)
    check(PathQuery(rng), rng, seed, device)


@pytest.mark.parametrize("seed", range(3 * SCALE))
def test_one_shortest_path_or_cycle(seed, device):
    rng = random.Random(seed)
    while len((query := PathQuery(rng)).parts) > 1 or len(query.parts[0].arrows) > 1:
        pass
    query.selector, query.mode, query.is_repeatable = "ANY SHORTEST", "", False
    query.before = query.after = None
    query.parts[0].bounds = 1, query.parts[0].bounds[1]
    check(query, rng, seed, device)


def check(query, rng, seed, device):
    tuning = [
        {"first_rows": 2, "chunk_rows": 16},
        {"shuffle": ALWAYS_HELPED + seed},
        {"statistics": MadeUp(seed)},
        {"statistics": MadeUp(seed), "shuffle": seed},
    ][seed % 4]
    with tuned(**tuning):
        for _ in range(4):
            graph, nodes, edges = random_graph(rng, device)
            limits = {"k": 4, "a": len(nodes), "b": len(nodes)}
            sets = [{name: rng.randrange(end) for name, end in limits.items()} for _ in range(3)]
            if seed % 3 == 2:
                results = graph.prepare(str(query)).many(sets, timeout=20)
            else:
                results = [graph.query(str(query), own, timeout=20, strict=True) for own in sets]
            for params, result in zip(sets, results, strict=True):
                query.check(result.rows(), nodes, edges, params)


def clique(size, device, **options):
    """Each relationship has the `t` of its target, so rising trails are sets of nodes."""
    sources, targets = np.nonzero(~np.eye(size, dtype=bool))
    edges = {"src": sources, "dst": targets, "t": targets}
    return gr.Graph.from_frames({"id": range(size)}, edges, device=device, **options)


@pytest.mark.parametrize(
    "condition",
    [
        "WHERE all(i IN range(0, size(r) - 2) WHERE r[i].t < r[i + 1].t)",
        "WITH p WHERE none(i IN range(2, length(p)) WHERE nodes(p)[i - 1].id >= nodes(p)[i].id)",
    ],
)
def test_a_condition_on_consecutive_steps_prunes(condition, device):
    text = f"MATCH p = ({{id: 13}})-[r*]->() {condition} RETURN count(*)"
    # Any rising sequence of the 14 nodes that does not begin with the start.
    assert clique(14, device).query(text, timeout=30).rows() == [(2**14 - 2,)]


def test_trails_are_counted_in_bounded_memory(device):
    graph = clique(12, device, memory_limit="8MB")
    text = "MATCH ACYCLIC ({id: 0})-->{7}() RETURN count(*)"
    assert graph.query(text).rows() == [(11 * 10 * 9 * 8 * 7 * 6 * 5,)]


def test_distinct_ends_past_a_lower_bound_need_few_trails(device):
    text = "MATCH ({id: 0})-[*3..20]-(b) RETURN count(DISTINCT b)"
    assert clique(40, device).query(text, timeout=30).rows() == [(40,)]
