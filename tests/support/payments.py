"""A graph large enough for every rule of the optimiser, and queries by the rule that they get."""

import math
from decimal import Decimal

import numpy as np
import pyarrow as pa

import graphreplay as gr

NODES, EDGES = 12_000, 140_000


def build(device):
    """It has hubs, self-loops, parallel relationships, nulls, NaNs and two tables of each kind."""
    rng = np.random.default_rng(7)

    def sometimes_null(values):
        return pa.array(values, mask=rng.random(len(values)) < 0.02)

    def nodes(label, first, count):
        columns = {
            "id": np.arange(first, first + count),
            "name": sometimes_null([f"name {n}" for n in rng.integers(0, 10**6, count)]),
            "country": sometimes_null([f"c{n}" for n in rng.integers(0, 9, count)]),
            "risk": sometimes_null(rng.integers(0, 100, count) / 4),
        }
        return gr.Nodes(pa.table(columns), label)

    def edges(type_, count, reach):
        sources, targets = ((end * rng.random(count) ** 1.5).astype(int) for end in (NODES, reach))
        targets[::50], targets[1::50], sources[1::50] = (
            sources[::50],
            targets[2::50],
            sources[2::50],
        )
        levels = np.arange(count) / 8
        levels[count // 2] = math.nan
        columns = {
            "src": sources,
            "dst": targets,
            "tx": sometimes_null(rng.permutation(count)),
            "at": sometimes_null(np.arange(count) // 3),
            "level": pa.array(levels, from_pandas=False),
            "w": sometimes_null(rng.integers(-50, 50, count)),
            "price": [Decimal(n).scaleb(-2) for n in rng.integers(0, 999, count).tolist()],
            "kind": sometimes_null(rng.choice(["card", "wire", ""], count).tolist()),
        }
        return gr.Edges(pa.table(columns), type_)

    tables = [edges("P", EDGES, NODES), edges("Q", 5000, NODES + 300)]
    return gr.Graph([nodes("A", 0, NODES), nodes("B", NODES, 300)], tables, device=device)


RING = "(a)-[p:P]->(b)-[q:P]->(c)-[r:P]->(a)"
RULES = {
    "EdgeIndexScan": [
        "MATCH (a)-[p {tx: 42}]->(b) RETURN a.id, b.id, type(p)",
        "MATCH (b:A)<-[p]-(a) WHERE p.at = 1200 RETURN b.id, p.tx",
        "MATCH (a)<-[:P {tx: 900}]-(b)-[:P]->(c) RETURN a.id, c.id",
    ],
    "block_filter": [
        "MATCH ()-[p]->() WHERE 1000 <= p.at < 1400 RETURN count(*), sum(p.tx)",
        "MATCH ()-[p:P]->() WHERE p.level = 512.0 OR p.at > 46600 RETURN count(*), sum(p.tx)",
        "MATCH ()-[p:P]->() WHERE NOT p.level < 17000.0 RETURN count(*), sum(p.tx)",
        "MATCH ()-[p:P]->() WHERE p.level <> 1.0 AND p.price >= 9.9 RETURN count(*)",
    ],
    "code(": [
        "MATCH (a)-[:Q]-(b) WHERE a.country <> b.country RETURN a.id, b.id",
        "MATCH (a)-[:P]->(b) RETURN a.country, b.country, count(*)",
        "MATCH (a)-[p]->() RETURN a.name, max(p.w), count(DISTINCT p.kind)",
        "MATCH (a) OPTIONAL MATCH (a)-[:Q]->(b:B) RETURN DISTINCT b.country",
        "MATCH (a)-[p]->() WITH p.kind AS k, p.w AS w WHERE k <> '' OR w > 0 RETURN k, sum(w)",
    ],
    "byCode": [
        "MATCH (a)-[p]->(b) WHERE p.kind = 'wire' AND b.country IN ['c1', 'c7'] RETURN p.tx",
        "MATCH (a)-[p]->() WHERE toUpper(a.country) > 'C4' OR p.kind <> '' RETURN sum(p.w)",
    ],
    "IN HASHED": [
        f"MATCH ()-[p:P]->() WHERE p.price IN {[n / 8 for n in range(40)]} RETURN count(*)",
        f"MATCH (a) RETURN a.risk IN {[*range(9), 2.5]}, a.name IN ['name 7', null], count(*)",
    ],
    "in_array": [
        "MATCH ()-[p]->(b:A) RETURN b.id, sum(p.price), count(*)",
        "MATCH (a) OPTIONAL MATCH (a)-[:Q]->(b) RETURN b.country, count(*), min(a.risk)",
    ],
    "hashSet": [
        f"""MATCH (a:A) WHERE a.id < {few} WITH collect(a.{name}) + {more} AS items
            MATCH (b:A)-[:Q]->(c) RETURN c.{name} IN items, count(*)"""
        for few, name, more in [(500, "id", "[]"), (50, "risk", "[null]"), (0, "name", "[]")]
    ]
    + [
        """MATCH (a:A)-[:Q]->(b) WHERE a.id < 40 WITH a, collect(b) AS seen
           MATCH (a)-[:P]->()-[:Q]->(c) WHERE NOT c IN seen RETURN a.id, count(c)""",
        """MATCH (a:B) WITH collect(a.risk) + [0.0 / 0.0] AS items
           MATCH ()-[p:Q]->() WHERE none(x IN items WHERE x = p.level) RETURN count(*)""",
    ],
    "degree": [
        "MATCH (:A)-[:P]->()-[:P]->() RETURN count(*)",
        "MATCH (a)-[p:Q]-()-[:Q]-() RETURN a.country, count(*), sum(p.w), sum(p.price), avg(p.w)",
        "MATCH (a)-[p:Q]->(b)<-[q]-() RETURN sum(p.at * 0.5), count(p.w)",
        "MATCH (a:B)-[:Q]-()-[:Q]->()<-[:Q]-() RETURN count(*)",
        """MATCH (a)-[p:Q]->(b) MATCH (b)<-[q:Q]-() MATCH (b)<-[r:Q]-()
           WHERE r <> p AND q <> r RETURN count(*), min(p.w), max(q.w)""",
    ],
    "undirected=True": [
        "MATCH (a)-[p {tx: 100}]-(b) RETURN a.id, b.id, type(p)",
        "MATCH (a:A)-[p]-(b) WHERE p.at < 40 AND p.w > 0 RETURN a.id, b.id, p.tx",
    ],
    "HashJoin": [
        "MATCH (a)-[p:P]->(), (b:B) WHERE p.level = b.risk RETURN a.id, b.id, p.tx",
        "MATCH ()-[p:P]->(), ()-[q:Q]->() WHERE p.level = q.level AND p.w = q.w RETURN p.tx, q.tx",
        "MATCH (a:B) OPTIONAL MATCH (b:A) WHERE toUpper(b.name) = toUpper(a.name) RETURN a, b",
        "MATCH ({id: 900})" + "-[:P]->()" * 5 + "-[:P]->({id: 800}) RETURN count(*)",
    ],
    "mayPass": [
        "MATCH (a:A)-[:P]->(b)-[:Q]->(c) WHERE a.id % 1000 = 17 RETURN a.id, c.id",
        "MATCH (a)-[p:Q]->(b)-[q:Q]->() WHERE p.w <> 0 AND 100 / p.w > 9 RETURN p.tx, q.tx",
        "MATCH (a)-[:Q]->(b)-[:Q]->() WHERE 5 / (a.id - 12001) = 0 AND b.id < 9 RETURN a.id",
    ],
    "builds_input": [
        "MATCH (b:B) WITH max(b.risk) AS r MATCH (b:B), (c:A) WHERE b.id < 12009 "
        "AND c.risk = r - b.risk RETURN b.id, c.id",
    ],
    "matches=": [
        "MATCH (a:B), (b:A) WHERE a.country = b.country RETURN a.risk, count(*), sum(a.id)",
    ],
    "edge_filter": [
        f"MATCH {RING} WHERE p.w > 0 AND q.w > 0 AND r.kind = 'wire' RETURN p.tx, q.tx, r.tx",
        # A sample would show that few pass, and so that few relationships are met twice.
        """MATCH (a)-[p:P]->()-[q:P]-(c) WHERE p.w * 1.0 > 45 AND q.w * 1.0 < -45
           RETURN a.id, c.id, q.tx""",
        "MATCH ()-[p:P]->()-[q:P]->(c) WHERE p.w * 1.0 > 45 AND q.w * 1.0 > 99 RETURN c.id",
    ],
}
