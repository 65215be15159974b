"""OPTIONAL MATCH, subqueries, unions, joins and collections, against brute force."""

import statistics
from itertools import product

import numpy as np
import pytest
from support.worked_queries import (
    AnyOrder,
    Queries,
    check,
    equal,
    grouped,
    ids,
    is_chunked,
    known,
    less,
    null_last,
)

pytestmark = pytest.mark.many_shapes

query = Queries()


def by_id(entities):
    return sorted(entities, key=lambda entity: entity.id)


# OPTIONAL MATCH


@query("""MATCH (a) OPTIONAL MATCH (a)-[r:E]->(b) WHERE r.w < $n
    OPTIONAL MATCH (b)-[:F]-(c {x: 1}) RETURN a.id, r, b.s, c, b:A""")
def optional_from_an_optional_node(nodes, k, n):
    for a in nodes:
        for r, b in [(r, b) for r, b in a.steps() if less(r.w, n)] or [(None, None)]:
            for c in [c for c in (b.neighbours("-", "F") if b else []) if c.x == 1] or [None]:
                yield a.id, r, b and b.s, c, b and b.label == "A"


@query("""OPTIONAL MATCH (a {id: $k})-[:F]->(b) WITH b
    OPTIONAL MATCH (c:B) WHERE c.x = b.x OR b IS NULL RETURN b.id, count(c), count(*)""")
def optional_first_and_unconnected(nodes, k, n):
    found = [b for a in nodes if a.id == k for b in a.neighbours("->", "F")] or [None]
    pairs = [
        (b and b.id, c)
        for b in found
        for c in [c for c in nodes[5:] if b is None or equal(c.x, b.x)] or [None]
    ]
    return [(key, len(known(cs)), len(cs)) for key, cs in grouped(pairs)]


@query("""MATCH (a)-[r:E]->(b) OPTIONAL MATCH (b)-[q:E]-(a) WHERE a.x < $n
    WITH r, q WHERE q IS NULL OR q <> r RETURN r.id, q.id""")
def optional_between_bound_nodes(nodes, k, n):
    for a in nodes:
        for r, b in a.steps():
            back = [q for q, end in b.steps("-") if end is a and less(a.x, n)] or [None]
            yield from [(r.id, q and q.id) for q in back if q is not r]


# Predicates and counts


@query("""MATCH (a), (b:A) WHERE NOT (a)-[:E]-(b) AND ((b)-[:F]->({x: $n}) OR (a)<-[:E]-(:B))
    RETURN a.id, b.id""")
def pattern_predicates(nodes, k, n):
    for a, b in product(nodes, nodes[:5]):
        either = any(c.x == n for c in b.neighbours("->", "F")) or set(a.neighbours("<-")) & set(
            nodes[5:]
        )
        if b not in a.neighbours("-") and either:
            yield a.id, b.id


@query("""MATCH (a) WHERE NOT EXISTS { MATCH (a)-[:E]->(b) WHERE NOT EXISTS {
    MATCH (b)-[:E]-(c) WHERE c.x < a.x OR c.id = $k } } RETURN a.id""")
def nested_not_exists(nodes, k, n):
    for a in nodes:
        if all(any(less(c.x, a.x) or c.id == k for c in b.neighbours("-")) for b in a.neighbours()):
            yield (a.id,)


@query("""MATCH (a) RETURN a.id, COUNT { (a)-[:E]-() }, COUNT { (a)-[:E]-()-[:E]->(:A) },
    COUNT { MATCH (a)-[:E|F]-(b) RETURN DISTINCT b.x SKIP 1 LIMIT $n }""")
def counts(nodes, k, n):
    for a in nodes:
        two = [c for r, b in a.steps("-") for q, c in b.steps() if q is not r and c.label == "A"]
        values = list({b.x for b in a.neighbours("-", "EF")})
        yield a.id, len(a.neighbours("-")), len(two), len(values[1 : 1 + n])


@query("""MATCH (a) RETURN EXISTS { MATCH (a)-[r:E]-() WITH sum(r.w) AS t WHERE t <= $n } AS light,
    sum(CASE WHEN a.x > 0 THEN COUNT { (a)-[:F]->() } ELSE -1 END)""")
def subqueries_as_keys_and_aggregated(nodes, k, n):
    pairs = [
        (sum(r.w or 0 for r, _ in a.steps("-")) <= n, len(a.neighbours("->", "F")) if a.x else -1)
        for a in nodes
    ]
    return [(key, sum(values)) for key, values in grouped(pairs)]


@query(
    """MATCH (a) WITH a ORDER BY COUNT { (a)-[:E]-() } DESC, a.id LIMIT $n + 2
    RETURN a.id, COLLECT { MATCH (a)-[r:E]-(b) RETURN b.s ORDER BY r.w DESC, r.id LIMIT $n }""",
    ordered=True,
)
def order_outlives_a_collect_subquery(nodes, k, n):
    for a in sorted(nodes, key=lambda a: -len(a.neighbours("-")))[: n + 2]:
        steps = sorted(a.steps("-"), key=lambda s: (*null_last(s[0].w), -s[0].id), reverse=True)
        yield a.id, [b.s for _, b in steps[:n]]


@query("""MATCH (a) RETURN a.id,
    CASE WHEN a.x > 0 THEN COUNT { MATCH (a)-[:E]->(b) WHERE b.id < 6 / a.x } ELSE -1 END""")
def case_guards_a_subquery_that_could_raise(nodes, k, n):
    return [(a.id, sum(b.id < 6 // a.x for b in a.neighbours()) if a.x else -1) for a in nodes]


# CALL and UNION


@query("""MATCH (a)-[:F]->() CALL { WITH a MATCH (a)-[r:E]-(b) WHERE r.w < $n
    RETURN count(*) AS rows, count(DISTINCT b) AS ends, max(b.s) AS top, collect(b.x) AS xs }
    RETURN a.id, rows, ends, top, xs""")
def aggregates_for_repeated_and_empty_scopes(nodes, k, n):
    for a in nodes:
        bs = [b for r, b in a.steps("-") if less(r.w, n)]
        top, xs = max(known(b.s for b in bs), default=None), AnyOrder(known(b.x for b in bs))
        yield from [(a.id, len(bs), len(set(bs)), top, xs)] * len(a.neighbours("->", "F"))


@query("""MATCH (a) CALL { WITH a MATCH (a)-[:E]-(b) WITH DISTINCT a, b ORDER BY b.id DESC LIMIT $n
    CALL { WITH a, b MATCH (b)-[:E|F]-(c) WHERE c <> a
        RETURN c.x AS x, count(*) AS times ORDER BY times DESC, x SKIP 1 LIMIT 2 }
    RETURN b, x, times } RETURN a.id, b.id, x, times""")
def nested_calls_with_their_own_limits(nodes, k, n):
    for a in nodes:
        for b in by_id(set(a.neighbours("-")))[::-1][:n]:
            groups = grouped((c.x, c) for c in b.neighbours("-", "EF") if c is not a)
            ranked = sorted(groups, key=lambda group: (-len(group[1]), null_last(group[0])))
            yield from [(a.id, b.id, x, len(cs)) for x, cs in ranked[1:3]]


@query("""MATCH (a:A) CALL { MATCH (b) RETURN b ORDER BY b.s, b.id LIMIT $n }
    WITH a, b WHERE a.x = b.x RETURN a.id, b.id""")
def uncorrelated_call(nodes, k, n):
    first = sorted(nodes, key=lambda b: null_last(b.s))[:n]
    return [(a.id, b.id) for a, b in product(nodes[:5], first) if equal(a.x, b.x)]


@query("""MATCH (a) CALL { WITH a MATCH (a)-[:E]->(b:B) RETURN b UNION
    WITH a OPTIONAL MATCH (a)-[:F]-(b) WHERE b.x < $n RETURN b UNION WITH a RETURN a AS b }
    RETURN a.id, b, b.s""")
def union_of_nodes_in_a_call(nodes, k, n):
    for a in nodes:
        optional = [b for b in a.neighbours("-", "F") if less(b.x, n)] or [None]
        for b in {*(b for b in a.neighbours() if b.label == "B"), *optional, a}:
            yield a.id, b, b and b.s


@query("""MATCH (a) RETURN a.x AS v, a.s AS s ORDER BY a.id DESC LIMIT $n
    UNION ALL MATCH ()-[r:F]->(b) RETURN count(r.w) AS v, b.s AS s
    UNION ALL UNWIND range(1, $n) AS v RETURN v, null AS s""")
def union_all(nodes, k, n):
    yield from [(a.x, a.s) for a in nodes[::-1][:n]]
    groups = grouped((b.s, r.w) for a in nodes for r, b in a.steps("->", "F"))
    yield from [(len(known(ws)), s) for s, ws in groups]
    yield from [(v, None) for v in range(1, n + 1)]


@query("MATCH (a) WHERE a.id < $k RETURN a.x AS v UNION MATCH (a:B) RETURN a.s AS v")
def union_of_different_types(nodes, k, n):
    return {(a.x,) for a in nodes if a.id < k} | {(a.s,) for a in nodes[5:]}


# Joins


@query("""MATCH (a)-[r:E]->(b), (c)-[q:E]->(d) WHERE b.s = c.s AND r.w = q.w AND d.id <> $k
    RETURN r.id, q.id""")
def join_on_two_keys(nodes, k, n):
    edges = [r for a in nodes for r, _ in a.steps()]
    for r, q in product(edges, edges):
        if r is not q and equal(r.target.s, q.source.s) and equal(r.w, q.w) and q.target.id != k:
            yield r.id, q.id


@query("""MATCH (a) OPTIONAL MATCH (b)-[r:F]->() WHERE r.w = a.x / 2.0 * $n
    RETURN a.id, r.id, COUNT { MATCH (c), (d:A) WHERE c.s = d.s AND d.x = a.x }""")
def joins_inside_subqueries(nodes, k, n):
    edges = [r for b in nodes for r, _ in b.steps("->", "F")]
    for a in nodes:
        count = sum(equal(c.s, d.s) and equal(d.x, a.x) for c, d in product(nodes, nodes[:5]))
        for r in [r for r in edges if a.x is not None and r.w == a.x / 2 * n] or [None]:
            yield a.id, r and r.id, count


# Collections


@query("""MATCH (a)-[r:E]-(b) WITH a, r, b ORDER BY r.w, r.id DESC, a.id SKIP $n
    RETURN a.x, collect(r.id), collect(DISTINCT b.s), collect(DISTINCT b)[..2]""")
def ordered_collects(nodes, k, n):
    rows = [(a.x, step) for a in nodes for step in a.steps("-")]
    rows.sort(key=lambda row: (null_last(row[1][0].w), -row[1][0].id))
    for x, steps in grouped(rows[n:]):
        edges, ends = zip(*steps, strict=True)
        yield x, ids(edges), [*dict.fromkeys(known(b.s for b in ends))], [*dict.fromkeys(ends)][:2]


@query("""UNWIND range($n, 0, -1) AS i UNWIND [i, null, $k, 1] AS j
    WITH i, j WHERE j IS NULL OR j <> 2 RETURN collect(j), collect(DISTINCT j), collect([i, j])""")
def collect_after_unwinds(nodes, k, n):
    pairs = [[i, j] for i in range(n, -1, -1) for j in (i, None, k, 1) if j != 2]
    js = known(j for _, j in pairs)
    yield js, list(dict.fromkeys(js)), pairs


@query("""MATCH (a)-[r:E]->(b) WITH a, b ORDER BY r.id
    WITH a, collect({to: b, s: b.s}) AS ms ORDER BY a.id DESC WITH collect(ms) AS all
    UNWIND all[..$n] AS ms UNWIND ms AS m WITH m, m.to AS b, size(ms) AS size
    MATCH (b)-[:E]-(c) RETURN m, size, c.id""")
def lists_of_lists_of_maps_unwound(nodes, k, n):
    for a in [a for a in nodes[::-1] if a.neighbours()][:n]:
        for b in a.neighbours():
            yield from [({"to": b, "s": b.s}, len(a.neighbours()), c.id) for c in b.neighbours("-")]


@query("""MATCH (a) WITH COLLECT { MATCH (a)-[:F]->(b) RETURN DISTINCT b.x ORDER BY b.x } AS xs, a
    RETURN xs, count(*), $n IN xs, collect(DISTINCT {x: a.x})""")
def lists_as_grouping_keys(nodes, k, n):
    keys = [tuple(sorted({b.x for b in a.neighbours("->", "F")}, key=null_last)) for a in nodes]
    for xs, members in grouped(zip(keys, nodes, strict=True)):
        holds = n in xs or (None if None in xs else False)
        yield xs, len(members), holds, AnyOrder({"x": x} for x in {a.x for a in members})


@query("""MATCH (a) RETURN a {.id, .s, out: [(a)-[r:E]->(b) WHERE r.w < $n |
    {w: r.w, next: [(b)-[:E]-(c) WHERE c <> a | c.x]}]}""")
def nested_pattern_comprehensions(nodes, k, n):
    for a in nodes:
        out = AnyOrder(
            {"w": r.w, "next": AnyOrder(c.x for c in b.neighbours("-") if c is not a)}
            for r, b in a.steps()
            if less(r.w, n)
        )
        yield ({"id": a.id, "s": a.s, "out": out},)


@query("""MATCH (a)-[r:E]-(b) WITH a, b ORDER BY r.id WITH a, collect(b) AS bs
    RETURN a.id, [b IN bs WHERE (b)-[:F]->() | COUNT { (b)-[:E]->() } + $n],
    single(b IN bs WHERE EXISTS { (b)-[:E]->(a) }),
    reduce(t = '', b IN reverse(bs) | t + coalesce(b.s, '?')), last(bs).x, bs[$n].id""")
def subqueries_inside_comprehensions(nodes, k, n):
    for a in nodes:
        if bs := [b for _, b in sorted(a.steps("-"), key=lambda step: step[0].id)]:
            sizes = [len(b.neighbours()) + n for b in bs if b.neighbours("->", "F")]
            text = "".join("?" if b.s is None else b.s for b in bs[::-1])
            single = sum(a in b.neighbours() for b in bs) == 1
            yield a.id, sizes, single, text, bs[-1].x, bs[n].id if n < len(bs) else None


@query("""MATCH (a) OPTIONAL MATCH (a)-[r:E]-() RETURN a.x, stDev(r.w), stDevP(DISTINCT r.w),
    percentileCont(r.w, $n / 4.0), percentileDisc(r.w, $n / 4.0)""")
def deviations_and_percentiles(nodes, k, n):
    for x, members in grouped((a.x, a) for a in nodes):
        ws = known(r.w for a in members for r, _ in a.steps("-"))
        sample = statistics.stdev(ws) if len(ws) > 1 else 0.0
        if ws:
            between = float(np.quantile(ws, n / 4))
            member = int(np.quantile(ws, n / 4, method="inverted_cdf"))
            yield x, sample, statistics.pstdev(set(ws)), between, member
        else:
            yield x, 0.0, 0.0, None, None


# Values with no static type, which cut the plan


def mixed(index):
    return None if index is None else [1, (2,), "a", 1][index]


@query("""MATCH (a) WITH a, [1, [2], 'a', 1][a.x] AS v OPTIONAL MATCH (a)-[r:E]->(b) WHERE r.w < $n
    RETURN v, count(b), collect(DISTINCT b.id)""")
def host_value_carried_through_kernels(nodes, k, n):
    for v, members in grouped((mixed(a.x), a) for a in nodes):
        bs = [b.id for a in members for r, b in a.steps() if less(r.w, n)]
        yield v, len(bs), AnyOrder(set(bs))


@query("""MATCH (a) OPTIONAL MATCH (a)-[:E]-(b) WHERE size(keys(coalesce(b, 0))) > $n
    AND EXISTS { MATCH (b)-[r:E]->() WHERE [1, [2], 'a', 1][r.w] <> 1 } RETURN a.id, b.id""")
def host_conditions_in_nested_subqueries(nodes, k, n):
    def passes(b):
        return len(known([b.id, b.x, b.s])) > n and any(r.w in (1, 2) for r, _ in b.steps())

    return [(a.id, b) for a in nodes for b in ids(filter(passes, a.neighbours("-"))) or [None]]


@query("""MATCH (a) CALL { WITH a MATCH (a)-[r:E]-() WITH [1, [2], 'a', 1][r.w] AS v, r
    ORDER BY v, r.id LIMIT $n RETURN collect(r.id) AS rs, count(DISTINCT v) AS kinds }
    RETURN a.id, rs, kinds""")
def host_order_and_aggregates_for_each_scope(nodes, k, n):
    rank = {1: 0, 2: 1, 0: 2, 3: 2, None: 3}  # lists, strings, numbers, null
    for a in nodes:
        edges = sorted((r for r, _ in a.steps("-")), key=lambda r: (rank[r.w], r.id))[:n]
        yield a.id, ids(edges), len({mixed(r.w) for r in edges} - {None})


@pytest.mark.parametrize("name", query)
def test_query(device, name):
    check(query[name], device, chunked=is_chunked(list(query).index(name)))
