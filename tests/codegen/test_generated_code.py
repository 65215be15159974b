"""Plans and kernels are as in `__snapshots__`, so a change to either shows in a diff.

After a change that is meant, run `pytest tests/codegen --snapshot-update` and read that diff.
"""

import numpy as np
import pytest
from support.gfql_wire import call, forward, n

import graphreplay as gr
from graphreplay.runtime.tuning import Tuning, tuned

pytestmark = pytest.mark.quick

single_file = pytest.importorskip("syrupy.extensions.single_file")

PEOPLE = 20_000
ONE = "MATCH (a:Person {id: $id})"
QUERIES = {
    "key_seek": f"{ONE} RETURN a.name, a.age",
    "index_scan": "MATCH (a:Person {name: $name}) RETURN a.id",
    "key_list": "MATCH (a:Person) WHERE a.id IN $ids RETURN a",
    "scan_and_filter": "MATCH (a:Person) WHERE a.age > 60 AND a.score < 0.5 RETURN count(*)",
    "one_hop": f"{ONE}-[k:KNOWS]->(b) RETURN b.name, k.since",
    "two_hops_distinct": f"{ONE}-[:KNOWS]-()-[:KNOWS]-(c) RETURN DISTINCT c.id",
    "any_type": f"{ONE}-[r]->(b) RETURN type(r), labels(b)",
    "triangles": "MATCH (a)-[:KNOWS]->(b)-[:KNOWS]->(c)-[:KNOWS]->(a) RETURN count(*)",
    "star_count": "MATCH (c:City)<-[:LIVES_IN]-(a)-[:KNOWS]->(b)-[:LIVES_IN]->() RETURN count(*)",
    "group": "MATCH (a)-[:LIVES_IN]->(c) RETURN c.name, avg(a.age), max(a.score), count(*)",
    "top_k": "MATCH (a:Person) RETURN a.name ORDER BY a.score DESC, a.id LIMIT 10",
    "limit": "MATCH (a:Person) RETURN a.id SKIP 2 LIMIT 5",
    "collect": f"{ONE}-->(b) WITH b ORDER BY b.id RETURN collect(b.name)",
    "percentile": "MATCH (a:Person) RETURN percentileCont(a.score, 0.5), stDev(a.age)",
    "hash_join": "MATCH (a:Person), (c:City) WHERE toFloat(a.age) = c.size RETURN a.id, c.id",
    "optional": f"{ONE} OPTIONAL MATCH (a)-[k:KNOWS]->(b) WHERE k.since > 2010 RETURN b.id",
    "exists": "MATCH (a:Person) WHERE NOT EXISTS { (a)-[:KNOWS]->({age: 30}) } RETURN count(a)",
    "degree": "MATCH (a:Person) WHERE COUNT { (a)<-[:KNOWS]-() } > 9 RETURN a.id",
    "call": f"{ONE} CALL (a) {{ MATCH (a)-->(b) RETURN b ORDER BY b.id LIMIT 2 }} RETURN b.id",
    "union": "MATCH (a:Person) RETURN a.name AS x UNION MATCH (c:City) RETURN c.name AS x",
    "trails": f"{ONE}-[r:KNOWS*1..3]->(b) RETURN b.id, size(r)",
    "reachable": f"{ONE}-[:KNOWS*]->(b) RETURN count(DISTINCT b)",
    "named_path": "MATCH p = (:Person {id: $id})-[:KNOWS*2]-() RETURN nodes(p)",
    "shortest": f"{ONE}, (b:Person {{id: 7}}), p = shortestPath((a)-[*]-(b)) RETURN length(p)",
    "all_shortest": f"{ONE}, p = allShortestPaths((a)-[:KNOWS*..4]->(b)) RETURN p",
    "lists": "UNWIND range(1, $id) AS i RETURN [x IN range(1, i) WHERE x % 2 = 0 | x * x][1..]",
    "strings": "MATCH (a:Person) WHERE a.name =~ 'p1.*' RETURN toUpper(a.name) + '!'",
    "dates": "MATCH (a:Person) RETURN a.born.year, CASE WHEN a.age < 30 THEN round(a.score) END",
    "host_operator": f"{ONE} WITH a, split(a.name, ['-', ' ']) AS k MATCH (a)-->(b) RETURN b.id, k",
    "pagerank": "CALL pagerank({types: 'KNOWS'}) YIELD node, score RETURN node.id, score",
    "distances": "CALL distances({seeds: $ids, weight: 'since'}) YIELD distance RETURN distance",
    "cores": "CALL kcore() YIELD core RETURN max(core)",
    "own_procedure": "CALL rank({top: 3}) YIELD node, rank RETURN node.id, rank",
    "gfql_hops": [n({"id": 1}), forward(hops=3), n({"age": 30}, name="end")],
    "gfql_undirected": [n({"id": 1}), {"type": "Edge", "direction": "undirected", "hops": 2}, n()],
    "gfql_rows": [n({"age": 30}), call("rows"), call("order_by", keys=[["score", "desc"]])],
}
PARAMETERS = {"id": 1, "ids": [1, 2], "name": "p1"}


class Text(single_file.SingleFileSnapshotExtension):
    file_extension, _write_mode = "txt", single_file.WriteMode.TEXT


def rank(graph, top: int = 1):
    return graph.xp.arange(graph.node_count) % top


def build():
    ids, links = np.arange(PEOPLE), np.arange(10 * PEOPLE)
    people = {"id": ids, "name": [f"p{i}" for i in ids], "age": 18 + ids % 70}
    people |= {"score": ids * 7 % 1000 / 1000, "born": ids.astype("datetime64[D]")}
    cities = {"id": PEOPLE + ids[:50], "name": [f"c{i}" for i in range(50)], "size": ids[:50]}
    knows = {"src": links // 10, "dst": links**2 % 19_997, "since": 2000 + links % 25}
    with tuned(statistics=Tuning().statistics):
        graph = gr.Graph(
            [gr.Nodes(people, "Person"), gr.Nodes(cities, "City")],
            [
                gr.Edges(knows, "KNOWS"),
                gr.Edges({"src": ids, "dst": PEOPLE + ids % 50}, "LIVES_IN"),
            ],
            device="cpu",
        )
    graph.procedure(rank, yields={"rank": int})
    return graph


@pytest.fixture(scope="module")
def graph():
    return build()


@pytest.mark.parametrize("name", QUERIES)
def test_explain(name, graph, snapshot):
    explained = graph.explain(QUERIES[name], PARAMETERS, source=True)
    assert f"{explained}\n" == snapshot(extension_class=Text)
