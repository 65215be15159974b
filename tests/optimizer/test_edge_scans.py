"""Scans of edge tables, and the top-k thresholds after them, change no answer."""

from decimal import Decimal

import numpy as np
import pyarrow as pa
import pytest

import graphreplay as gr
from graphreplay.runtime.tuning import ALWAYS_HELPED, tuned

NODES, EDGES = 1000, 60_000


def build(device):
    rng = np.random.default_rng(5)

    def edges(type_, sources, targets):
        units = rng.integers(-500, 500, EDGES)
        columns = {
            "src": rng.integers(*sources, EDGES),
            "dst": rng.integers(*targets, EDGES),
            "tx": np.arange(EDGES) + EDGES * (type_ == "F"),
            "w": pa.array(units, mask=rng.random(EDGES) < 0.01),
            "long": [Decimal(f"{count}e{count % 30}") for count in units.tolist()],
            "took": pa.array(units * 10**9, pa.duration("ns")),
        }
        return gr.Edges(pa.table(columns), type_)

    nodes = [gr.Nodes({"id": range(n * NODES, (n + 1) * NODES)}, "AB"[n]) for n in (0, 1)]
    tables = [edges("E", (0, NODES), (0, NODES)), edges("F", (0, 2 * NODES), (NODES, 2 * NODES))]
    return gr.Graph(nodes, tables, device=device)


@pytest.fixture
def graphs(memory, device):
    with tuned(statistics=lambda store: None):
        plain = build(device)
    return build(device), plain


@pytest.mark.parametrize(
    ("pattern", "scans"),
    [
        ("(a)-[r:E]->(b)", True),
        ("(a)<-[r]-(b)", True),
        ("(a:A)-[r:F]->(b)", False),
        ("(a)-[r:E]-(b)", True),
        ("(a)-[r:E]->(a), (b:B {id: 1000})", False),
    ],
)
def test_a_scan_gives_the_rows_of_a_hop(graphs, pattern, scans):
    text = f"MATCH {pattern} WHERE r.w > $least RETURN a.id, b.id, r.tx"
    assert ("EdgeScan" in graphs[0].explain(text, {"least": 0})) == scans
    scanned, walked = (sorted(graph.query(text, {"least": 400}).rows()) for graph in graphs)
    assert scanned == walked != []


@pytest.mark.parametrize("key", ["r.w DESC", "r.long", "r.long DESC", "r.took", "r.tx DESC"])
def test_a_shared_threshold_keeps_the_first_rows(graphs, key):
    text = f"MATCH ()-[r]->() RETURN r.tx ORDER BY {key}, r.tx SKIP $skip LIMIT $limit"
    assert "is_shared" in graphs[0].explain(text)
    for skip, limit in ((0, 1), (0, 10), (1000, 24), (1000, 25), (0, 0), (0, 10)):
        found, expected = (g.query(text, {"skip": skip, "limit": limit}).rows() for g in graphs)
        assert found == expected


def test_rand_is_drawn_for_each_row_and_each_run(device):
    with tuned(shuffle=ALWAYS_HELPED + 1):
        query = build(device).prepare(
            "MATCH ()-[:E]->() WHERE rand() < 0.5 RETURN rand(), 1 - rand()"
        )
    tables = [query(strict=True).to_arrow() for _ in range(2)]
    assert all(abs(len(table) - EDGES / 2) < 1000 for table in tables)
    drawn = np.concatenate([column for table in tables for column in table.columns])
    assert len(np.unique(drawn)) == len(drawn)
    counts, _ = np.histogram(drawn, 10, (0, 1))
    assert counts.sum() == len(drawn)
    assert abs(counts / counts.mean() - 1).max() < 0.1
