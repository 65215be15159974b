"""Answers of thousands of rows, which span tiles, blocks and chunks and give races a chance.

Expected rows come from Python's own sorting and counting, from matrices, and from NetworkX.
"""

import random
from collections import Counter, defaultdict
from functools import partial

import networkx as nx
import numpy as np
import pytest
from support.large_graphs import (
    BUFFER_ROWS,
    NODES,
    TUNINGS,
    build,
    network,
    random_pairs,
    sparse_pairs,
)


@pytest.fixture(params=TUNINGS)
def load(request, device):
    return partial(build, device, request.param)


def adjacency(size, pairs):
    matrix = np.zeros((size, size), np.int64)
    np.add.at(matrix, tuple(np.transpose(pairs)), 1)
    return matrix


# Expansion


def test_filtered_three_hop_count_far_larger_than_its_buffers(load):
    size = 150
    pairs = random_pairs(size, 3000)
    score = np.random.default_rng(1).integers(100, size=size)
    query = load(size, pairs, score=score).prepare(
        "MATCH (a)-->(b)-->(c)-->(d) WHERE b.score >= $least AND a.score < d.score RETURN count(*)"
    )

    def expected(least):
        edges, b_passes = adjacency(size, pairs), score >= least
        walks = (edges * b_passes) @ edges @ edges
        # Take away the walks that use a relationship twice, by inclusion and exclusion.
        loops = np.diag(edges)
        first_is_second = (loops * b_passes)[:, None] * edges
        second_is_third = edges * (loops * b_passes)
        first_is_third = edges * edges.T * b_passes
        all_the_same = np.diag(loops * b_passes)
        trails = walks - first_is_second - second_is_third - first_is_third + 2 * all_the_same
        return [(trails[score[:, None] < score].sum(),)]

    assert expected(10)[0][0] > 1000 * BUFFER_ROWS
    for least in (10, 100, 60, 10):
        assert query({"least": least}).rows() == expected(least)
    batch = query.many([{"least": least} for least in (90, 100, 10)])
    assert [result.rows() for result in batch] == [expected(least) for least in (90, 100, 10)]


def test_hubs_of_very_different_degree(load):
    size, rng = 5000, random.Random(1)
    degrees = {0: 30_000, 17: 1025, 18: 1024, 19: 33, 20: 32, 2500: 4000, size - 1: 257}
    degrees = {node: rng.choice([0, 0, 1, 2]) for node in range(size)} | degrees
    targets = {a: [b for b in rng.choices(range(size), k=n) if b != a] for a, n in degrees.items()}
    pairs = [(a, b) for a in targets for b in targets[a]]
    rng.shuffle(pairs)
    graph = load(size, pairs)

    assert sorted(graph.query("MATCH (a)-->(b) RETURN a.id, b.id").rows()) == sorted(pairs)
    totals = {b: sum(targets[b]) for b in targets}
    expected = [
        (a, count, sum(totals[b] for b in targets[a]))
        for a in targets
        if (count := sum(len(targets[b]) for b in targets[a]))
    ]
    rows = graph.query("MATCH (a)-->()-->(c) RETURN a.id, count(*), sum(c.id)").rows()
    assert sorted(rows) == expected


def test_limit_ends_an_exploding_pattern(load):
    """The trails of a complete graph of 12 nodes are far too many to list."""
    graph = load(12, [(a, b) for a in range(12) for b in range(12) if a != b])
    query = graph.prepare("MATCH p = ({id: 0})-[*]->(b) RETURN b.id, length(p) LIMIT $n")
    for limit in (5, 3000, 0, 1):
        rows = query({"n": limit}, timeout=60).rows()
        assert len(rows) == limit
        assert all(end in range(12) and 1 <= length <= 12 * 11 for end, length in rows)
        assert all(end != 0 and n == 1 for (end, length), n in Counter(rows).items() if length == 1)


# Sorting

SORTED_ROWS = 40_000
AROUND_TILES = [SORTED_ROWS, 0, 1, 1023, 1024, 1025, 2048, 2049, 5000]


def with_nulls(rng, values):
    return [None if rng.random() < 0.05 else value for value in values]


def sortable(kind):
    rng = random.Random(kind)
    numbers = [rng.randint(-3000, 3000) for _ in range(SORTED_ROWS)]
    convert = {
        "integers": lambda n: n * 2**51 + n % 3,
        "floats": lambda n: n / 7,
        "strings": lambda n: "a long shared prefix é" * (n % 2) + str(n),
    }[kind]
    return with_nulls(rng, map(convert, numbers))


def in_order(values, count, descending):
    """The first `count` of (value, id), by value with null as the largest, and then by id."""
    rows = [(value, number) for number, value in enumerate(values[:count])]
    return sorted(rows, key=lambda row: (row[0] is None, row[0]), reverse=descending)


def sort_text(descending):
    direction = "DESC" if descending else "ASC"
    return f"MATCH (a) WHERE a.id < $rows RETURN a.x, a.id ORDER BY a.x {direction}, a.id"


@pytest.mark.parametrize(
    ("kind", "descending"), [("integers", False), ("floats", True), ("strings", True)]
)
def test_full_sort(load, kind, descending):
    values = sortable(kind)
    query = load(SORTED_ROWS, x=values).prepare(sort_text(descending))
    expected = [in_order(values, count, descending) for count in AROUND_TILES]
    sets = [{"rows": count} for count in AROUND_TILES]
    assert [query(parameters).rows() for parameters in sets] == expected
    assert [result.rows() for result in query.many(sets)] == expected


@pytest.mark.parametrize(("kind", "descending"), [("integers", True), ("strings", False)])
def test_top_rows(load, kind, descending):
    values = sortable(kind)
    query = load(SORTED_ROWS, x=values).prepare(f"{sort_text(descending)} SKIP $skip LIMIT $limit")
    slices = [(0, 1), (0, 10), (0, 1024), (1, 1024), (1020, 8), (3, 0), (2500, 3000), (39_990, 99)]
    sets, expected = [], []
    for count in (SORTED_ROWS, 0, 1024, 1025, 5000):
        rows = in_order(values, count, descending)
        sets += [{"rows": count, "skip": skip, "limit": limit} for skip, limit in slices]
        expected += [rows[skip : skip + limit] for skip, limit in slices]
    assert [query(parameters).rows() for parameters in sets] == expected
    assert [result.rows() for result in query.many(sets)] == expected


def test_limit_without_order_keeps_that_many_different_rows(load):
    query = load(20_000).prepare("MATCH (a) RETURN a.id SKIP $skip LIMIT $limit")
    sets = [{"skip": skip, "limit": limit} for skip in (0, 19_000) for limit in (1, 1500, 30_000)]
    for results in ([query(parameters) for parameters in sets], query.many(sets)):
        for parameters, result in zip(sets, results, strict=True):
            kept = {number for (number,) in result.rows() if number in range(20_000)}
            assert len(kept) == len(result) == min(parameters["limit"], 20_000 - parameters["skip"])


# Grouping

GROUPED_ROWS = 50_000


def groupable(groups):
    rng = random.Random(groups)
    keys = with_nulls(rng, (f"group {rng.randrange(groups)}" for _ in range(GROUPED_ROWS)))
    return keys, with_nulls(rng, (rng.randint(-500, 500) for _ in range(GROUPED_ROWS)))


@pytest.mark.parametrize("groups", [1, 5, 30_000])
def test_grouping(load, groups):
    keys, values = groupable(groups)
    query = load(GROUPED_ROWS, key=keys, x=values).prepare(
        "MATCH (a) WHERE a.id < $rows RETURN a.key, count(*), count(DISTINCT a.x), sum(a.x), "
        "min(a.x), max(a.x / 4.0), avg(a.x)"
    )

    def summary(members):
        xs = [x for x in members if x is not None]
        extremes = (min(xs), max(xs) / 4, sum(xs) / len(xs)) if xs else (None, None, None)
        return len(members), len(set(xs)), sum(xs), *extremes

    def expected(count):
        members = defaultdict(list)
        for key, value in zip(keys[:count], values, strict=False):
            members[key].append(value)
        return Counter((key, *summary(group)) for key, group in members.items())

    counts = [GROUPED_ROWS, 0, 3000]
    sets, answers = [{"rows": count} for count in counts], list(map(expected, counts))
    assert [Counter(query(parameters).rows()) for parameters in sets] == answers
    assert [Counter(result.rows()) for result in query.many(sets)] == answers


@pytest.mark.parametrize("groups", [2, 30_000])
def test_distinct(load, groups):
    keys, values = groupable(groups)
    graph = load(GROUPED_ROWS, key=keys, x=values)
    rows = graph.query("MATCH (a) RETURN DISTINCT a.key, a.x > 0").rows()
    signs = [None if x is None else x > 0 for x in values]
    assert Counter(rows) == Counter(set(zip(keys, signs, strict=True)))


def test_aggregates_of_all_rows(load):
    keys, values = groupable(30_000)
    result = load(GROUPED_ROWS, key=keys, x=values).query(
        "MATCH (a) RETURN count(a.x), sum(a.x), sum(a.x / 4.0), sum(DISTINCT abs(a.x)), "
        "count(DISTINCT a.key), min(a.key), max(a.key)"
    )
    xs, names = [x for x in values if x is not None], set(keys) - {None}
    numbers = len(xs), sum(xs), sum(xs) / 4, sum(set(map(abs, xs)))
    assert result.rows() == [(*numbers, len(names), min(names), max(names))]


# Searches

SOURCES = list(range(0, NODES, 75))
ARROWS = pytest.mark.parametrize(
    ("arrow", "kind"), [("->", nx.MultiDiGraph), ("-", nx.MultiGraph)], ids=["directed", "either"]
)


def reached(graph, source, most):
    """The source itself counts if a relationship leaves it and other ones lead back in time."""
    ends = set(nx.single_source_shortest_path_length(graph, source, most)) - {source}
    for _, neighbour, key in list(graph.edges(source, keys=True)):
        graph.remove_edge(source, neighbour, key)
        if source in nx.single_source_shortest_path_length(graph, neighbour, most - 1):
            ends.add(source)
        graph.add_edge(source, neighbour, key)
    return ends


@ARROWS
def test_reach_from_many_sources(load, arrow, kind):
    pairs = sparse_pairs()
    reference = network(NODES, pairs, kind)
    query = load(NODES, pairs).prepare(
        f"MATCH (a)-[*1..$most]{arrow}(b) WHERE a.id IN $sources RETURN DISTINCT a.id, b.id"
    )
    for most in (NODES, 2, 7):
        expected = [[(a, b) for b in sorted(reached(reference, a, most))] for a in SOURCES]
        rows = query({"sources": SOURCES, "most": most}).rows()
        assert sorted(rows) == [row for own in expected for row in own]
        assert sorted(query({"sources": SOURCES[:1], "most": most}).rows()) == expected[0]
        batch = query.many([{"sources": [source], "most": most} for source in SOURCES])
        assert [sorted(result.rows()) for result in batch] == expected


@ARROWS
def test_shortest_paths_from_many_sources(load, arrow, kind):
    pairs = sparse_pairs()
    reference = network(NODES, pairs, kind)
    query = load(NODES, pairs).prepare(
        f"MATCH p = shortestPath((a)-[*0..]{arrow}(b)) WHERE a.id IN $sources "
        "RETURN a.id, b.id, length(p)"
    )
    for sources in (SOURCES, [1]):
        lengths = {a: nx.single_source_shortest_path_length(reference, a) for a in sources}
        expected = [(a, b, length) for a in sources for b, length in sorted(lengths[a].items())]
        assert sorted(query({"sources": sources}).rows()) == expected


@ARROWS
def test_shortest_paths_between_many_pairs(load, arrow, kind):
    pairs = sparse_pairs()
    reference = network(NODES, pairs, kind)
    query = load(NODES, pairs).prepare(
        f"MATCH p = shortestPath(({{id: $a}})-[*0..]{arrow}({{id: $b}})) RETURN length(p)"
    )
    ends = np.random.default_rng(2).integers(NODES, size=(200, 2)).tolist()
    expected = [
        [(nx.shortest_path_length(reference, a, b),)] if nx.has_path(reference, a, b) else []
        for a, b in ends
    ]
    sets = [{"a": a, "b": b} for a, b in ends]
    assert [query(parameters).rows() for parameters in sets] == expected
    assert [result.rows() for result in query.many(sets)] == expected
