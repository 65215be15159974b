"""Subqueries, joins, collections and paths over tens of thousands of rows, where races show."""

import random
import statistics
from collections import Counter
from functools import partial
from itertools import pairwise

import networkx as nx
import numpy as np
import pytest
from support.large_graphs import NODES, TUNINGS, build, network, random_pairs, sparse_pairs
from support.worked_queries import grouped, known

SIZE = 20_000
HUBS = {3: 9000, 4: 1025, SIZE - 1: 257}


def numbers(below):
    rng = random.Random(below)
    return [None if rng.random() < 0.05 else rng.randrange(below) for _ in range(SIZE)]


@pytest.fixture(params=TUNINGS)
def load(request, device):
    return partial(build, device, request.param)


@pytest.fixture(scope="module")
def targets():
    """The targets of each node. Many have none, and a few have more than fit in a block."""
    rng = random.Random(1)
    return [rng.choices(range(SIZE), k=HUBS.get(a, rng.choice([0, 1, 4]))) for a in range(SIZE)]


def pairs_of(targets):
    return [(a, b) for a, own in enumerate(targets) for b in own]


def test_ordered_and_distinct_collect(load):
    xs = numbers(3000)
    query = load(SIZE, x=xs).prepare(
        "MATCH (a) WITH a ORDER BY a.id DESC "
        "RETURN a.id % $groups, collect(a.x), collect(DISTINCT toString(a.x))"
    )

    def expected(groups):
        return sorted(
            (key, known(own), list(dict.fromkeys(map(str, known(own)))))
            for key, own in grouped((a % groups, xs[a]) for a in reversed(range(SIZE)))
        )

    sets = [{"groups": groups} for groups in (1, 7, 9000)]
    answers = [expected(**given) for given in sets]
    assert [sorted(query(given).rows()) for given in sets] == answers
    assert [sorted(result.rows()) for result in query.many(sets)] == answers


def test_optional_match_and_counts(load, targets):
    query = load(SIZE, pairs_of(targets)).prepare(
        "MATCH (a) OPTIONAL MATCH (a)-->(b) WHERE b.id < $below AND (b)-->() "
        "RETURN a.id, b.id, COUNT { (b)-->() }"
    )
    for below in (SIZE // 2, 0, SIZE):
        expected = Counter(
            (a, b, 0 if b is None else len(targets[b]))
            for a, own in enumerate(targets)
            for b in [b for b in own if b < below and targets[b]] or [None]
        )
        assert Counter(query({"below": below}).rows()) == expected


def test_top_rows_of_each_scope(load, targets):
    query = load(SIZE, pairs_of(targets)).prepare(
        "MATCH (a) CALL { WITH a MATCH (a)-->(b) WITH b ORDER BY b.id DESC SKIP 1 LIMIT $n "
        "RETURN collect(b.id) AS top } RETURN a.id, top"
    )
    sets = [{"n": n} for n in (2, 0, 1500)]
    answers = [
        [(a, sorted(own, reverse=True)[1 : 1 + given["n"]]) for a, own in enumerate(targets)]
        for given in sets
    ]
    assert [sorted(query(given).rows()) for given in sets] == answers
    assert [sorted(result.rows()) for result in query.many(sets)] == answers


def test_join_with_a_crowded_key(load):
    xs, ys = numbers(8000), numbers(9000)
    xs[:3], ys[-3000:] = [5] * 3, [5] * 3000
    graph = load(SIZE, x=xs, y=ys)
    holders = dict(grouped((y, b) for b, y in enumerate(ys) if y is not None))
    rows = graph.query("MATCH (a), (b) WHERE a.x = b.y RETURN a.id, b.id").rows()
    assert sorted(rows) == [(a, b) for a, x in enumerate(xs) for b in holders.get(x, [])]


def test_percentiles_and_deviation(load):
    xs = numbers(5000)
    query = load(SIZE, x=xs).prepare(
        "MATCH (a) WHERE a.x IS NOT NULL RETURN a.id % $groups AS key, "
        "percentileCont(a.x, 0.3), percentileDisc(a.x, 0.75), stDevP(a.x) ORDER BY key"
    )
    for groups in (1, 1500):
        members = grouped((a % groups, x) for a, x in enumerate(xs) if x is not None)
        expected = [
            (key, np.quantile(own, 0.3), sorted(own)[-1 - len(own) // 4], statistics.pstdev(own))
            for key, own in sorted(members)
        ]
        np.testing.assert_allclose(query({"groups": groups}).rows(), expected, rtol=1e-9)


@pytest.mark.parametrize(
    ("function", "arrow", "kind"),
    [("shortestPath", "->", nx.DiGraph), ("allShortestPaths", "-", nx.Graph)],
)
def test_shortest_paths_of_many_pairs_in_one_query(load, function, arrow, kind):
    reference = network(NODES, sparse_pairs(), kind)
    ends = random_pairs(NODES, 6000)[-200:]
    rows = load(NODES, list(reference.edges)).query(
        "UNWIND range(0, size($a) - 1) AS i MATCH (a {id: $a[i]}), (b {id: $b[i]}) "
        f"MATCH p = {function}((a)-[*0..]{arrow}(b)) RETURN i, [x IN nodes(p) | x.id]",
        {"a": [a for a, _ in ends], "b": [b for _, b in ends]},
    )
    found = dict(grouped(rows.rows()))
    assert found.keys() == {i for i, pair in enumerate(ends) if nx.has_path(reference, *pair)}
    for i, paths in found.items():
        if function == "allShortestPaths":
            assert sorted(paths) == sorted(nx.all_shortest_paths(reference, *ends[i]))
        else:
            (path,) = paths
            assert [path[0], path[-1]] == ends[i]
            assert len(path) - 1 == nx.shortest_path_length(reference, *ends[i])
            assert all(reference.has_edge(*step) for step in pairwise(path))
