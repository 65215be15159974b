"""Named paths and shortest paths against brute force. Paths are compared step by step."""

from functools import cache

import pytest
from support.worked_queries import (
    AnyOrder,
    OneOf,
    Path,
    Queries,
    check,
    grouped,
    ids,
    is_chunked,
    less,
)

pytestmark = pytest.mark.many_shapes

query = Queries()


@cache
def trails(a, least, most, arrow, types):
    return a.trails(least, most, arrow, types)


def shortest(a, least, most, arrow, types="E", allowed=lambda path: True):
    """All the shortest paths from `a`, by their end. Only the empty one leads back to `a`."""
    simple = [p for p in trails(a, least, most, arrow, types) if len(set(p.nodes)) > len(p.edges)]
    return {
        end: [path for path in paths if len(path.edges) == len(paths[0].edges)]
        for end, paths in grouped((path.end, path) for path in simple if allowed(path))
    }


def then(first, second):
    return Path(first.nodes + second.nodes[1:], first.edges + second.edges)


# Trails


@query("""MATCH p = (a)<-[:F]-()-[rs:E*0..2]-(b {id: $k})
    RETURN p, [x IN nodes(p) | x.id], rs, startNode(last(relationships(p))).id, length(p)""")
def path_matched_from_its_far_end(nodes, k, n):
    for first in (path for a in nodes for path in a.trails(1, 1, "<-", "F")):
        for rest in first.end.trails(0, 2, "-"):
            if (p := then(first, rest)).end.id == k:
                yield p, ids(p.nodes), rest.edges, p.edges[-1].source.id, len(p.edges)


@query("""MATCH p = (a)-[:E*1..2]->(m {id: $k})-[:E*0..2]-(b)
    WHERE all(x IN nodes(p) WHERE x.x <> $n) RETURN relationships(p), nodes(p)""")
def all_nodes_of_two_trails(nodes, k, n):
    for first in (path for a in nodes for path in a.trails(1, 2) if path.end.id == k):
        for p in (then(first, rest) for rest in first.end.trails(0, 2, "-")):
            if len(set(p.edges)) == len(p.edges) and all(x.x not in (None, n) for x in p.nodes):
                yield p.edges, p.nodes


@query("""MATCH (a) MATCH p = (a)-[:E*1..3]-(b) WHERE none(r IN relationships(p) WHERE r.w < a.x)
    AND none(x IN nodes(p) WHERE x.id = $k) RETURN DISTINCT a.id, b.id""")
def ends_under_a_condition_on_the_source(nodes, k, n):
    return {
        (a.id, p.end.id)
        for a in nodes
        for p in a.trails(1, 3, "-")
        if all(None not in (r.w, a.x) and r.w >= a.x for r in p.edges) and k not in ids(p.nodes)
    }


@query("""MATCH (a) OPTIONAL MATCH p = (a)-[:F*2..3]->(b) WHERE any(x IN nodes(p) WHERE x.x = $n)
    RETURN a.id, collect(p), count(DISTINCT nodes(p)), max(length(p)),
    max(reduce(t = 0, r IN relationships(p) | t * 1000 + r.id))""")
def optional_paths_collected(nodes, k, n):
    for a in nodes:
        ps = [p for p in a.trails(2, 3, "->", "F") if any(x.x == n for x in p.nodes)]
        longest = max((len(p.edges) for p in ps), default=None)
        code = max((int("".join(map(str, ids(p.edges)))) for p in ps), default=None)
        yield a.id, AnyOrder(ps), len({p.nodes for p in ps}), longest, code


@query("""MATCH p = (a)-[:F*1..2]-(b) WITH p, [r IN relationships(p) | r.id] AS key
    ORDER BY key DESC, a.id LIMIT $n UNWIND relationships(p) AS r MATCH (c)-[r]->(d)
    RETURN p, c.id, d.id, [q = (d)-[:E*0..1]->() | q]""")
def paths_sorted_unwound_and_matched_again(nodes, k, n):
    paths = [p for a in nodes for p in a.trails(1, 2, "-", "F")]
    for p in sorted(paths, key=lambda p: ids(p.edges), reverse=True)[:n]:
        for r in p.edges:
            yield p, r.source.id, r.target.id, AnyOrder(r.target.trails(0, 1))


# Shortest paths


@query("MATCH (a), (b) MATCH p = shortestPath((a)-[:E*..$n]->(b)) RETURN a.id, b.id, p")
def shortest_between_all_pairs(nodes, k, n):
    return [(a.id, b.id, OneOf(ps)) for a in nodes for b, ps in shortest(a, 1, n, "->").items()]


@query("""MATCH (a {id: $k}), (b) OPTIONAL MATCH p = shortestPath((a)-[:E|F*0..3]-(b))
    WHERE all(r IN relationships(p) WHERE r.w < $n) RETURN b.id, p, length(p)""")
def optional_shortest_along_some_relationships(nodes, k, n):
    for a in nodes[k : k + 1]:
        found = shortest(a, 0, 3, "-", "EF", lambda p: all(less(r.w, n) for r in p.edges))
        for b in nodes:
            yield (
                (b.id, OneOf(found[b]), len(found[b][0].edges))
                if b in found
                else (b.id, None, None)
            )


@query("MATCH p = shortestPath((a)<-[rs:E*]-(b {id: $k})) RETURN a.id, [p, p], size(rs)")
def shortest_searched_from_its_far_end(nodes, k, n):
    for a in nodes:
        for b, ps in shortest(a, 1, 6, "<-").items():
            if b.id == k:
                yield a.id, OneOf([p, p] for p in ps), len(ps[0].edges)


@query("""MATCH (a), (b) MATCH p = allShortestPaths((a)-[:E*0..4]-(b))
    WHERE none(x IN nodes(p) WHERE x.id = $k) RETURN p""")
def all_shortest_between_pairs_around_a_node(nodes, k, n):
    for a in nodes:
        for ps in shortest(a, 0, 4, "-", "E", lambda p: k not in ids(p.nodes)).values():
            yield from [(p,) for p in ps]


@query("""MATCH (a) RETURN a.id, COLLECT { MATCH p = allShortestPaths((a)-[:E|F*..$n]->(b))
    WITH b, count(*) AS paths, count(DISTINCT nodes(p)) AS ways
    RETURN {end: b.id, paths: paths, ways: ways} }""")
def all_shortest_counted_in_a_subquery(nodes, k, n):
    for a in nodes:
        summaries = AnyOrder(
            {"end": b.id, "paths": len(ps), "ways": len({p.nodes for p in ps})}
            for b, ps in shortest(a, 1, n, "->", "EF").items()
        )
        yield a.id, summaries


@query("""MATCH (a)-[:F]->(b) MATCH p = shortestPath((a)-[:E*..4]-(b))
    WHERE all(x IN nodes(p) WHERE x.x <= $n OR x = a OR x = b) RETURN a.id, b.id, p""")
def shortest_for_repeated_pairs_with_a_condition_on_both(nodes, k, n):
    def allowed(path):
        return all(less(x.x, n + 1) for x in path.nodes[1:-1])

    for a in nodes:
        found = shortest(a, 1, 4, "-", "E", allowed)
        yield from [(a.id, b.id, OneOf(found[b])) for b in a.neighbours("->", "F") if b in found]


@query("""MATCH p = (a {id: $k})-[:E*0..2]-(b) WITH [p, b, 1][length(p)] AS v, p
    MATCH (c:B) WHERE c IN nodes(p) RETURN v, p, c.id""")
def paths_pass_through_the_host(nodes, k, n):
    for p in (path for a in nodes[k : k + 1] for path in a.trails(0, 2, "-")):
        yield from [([p, p.end, 1][len(p.edges)], p, c.id) for c in nodes[5:] if c in p.nodes]


@pytest.mark.parametrize("name", query)
def test_query(device, name):
    check(query[name], device, chunked=is_chunked(list(query).index(name)))
