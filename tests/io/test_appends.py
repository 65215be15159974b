"""Appends go to a segment, and every way of reading the graph sees them."""

import random
from decimal import Decimal

import numpy as np
import pyarrow as pa
import pytest

import graphreplay as gr
from graphreplay.api.graph import store_of
from graphreplay.runtime.tuning import tuned
from graphreplay.storage.statistics import Statistics

pytestmark = pytest.mark.many_shapes

NODES = 2000
QUERIES = {
    "lists": "MATCH (a {id: $id})-[p]-(b) RETURN p, p.w, p.note, p.sum, b.id, startNode(p).id",
    "partial": "MATCH (a)-[p {kind: 'b'}]->(b) WHERE a.id < 50 RETURN b.id, p.w",
    "codes": "MATCH ()-[p]->() WHERE p.kind <> 'a' RETURN p.kind, count(*), sum(p.w)",
    "zones": "MATCH ()-[p]->() WHERE p.day >= 9999 RETURN count(*), sum(p.w)",
    "cycles": """MATCH (a)-[p]->(b)-[q]->(c)-[r]->(a) WHERE p.w < 30 AND q.w < 30 AND r.w < 30
        RETURN count(*), sum(r.w)""",
    "reach": "MATCH ({id: $id})-[*]->(b) RETURN count(DISTINCT b)",
    "listed": "MATCH ({id: $id})-[p*2..2 WHERE p.w < 20]->(b) RETURN count(*), sum(b.id)",
    "algorithm": "CALL distances({seeds: $id, weight: 'day'}) RETURN count(*), sum(distance)",
}


class Magnified(Statistics):
    """So that plans use what only large graphs get."""

    def edge_count(self, adj_lists):
        return 100 * super().edge_count(adj_lists)

    def edge_table_size(self, tables):
        return 100 * super().edge_table_size(tables)


@pytest.fixture(autouse=True)
def magnified():
    with tuned(statistics=Magnified):
        yield


def payments(rng, count, nodes, first, kinds="abc"):
    """Node 0 is a hub."""
    ends = rng.integers(0, nodes, (2, count)) * (rng.random((2, count)) > 0.03)
    return pa.table(
        {
            "src": ends[0],
            "dst": ends[1],
            "w": pa.array(rng.integers(0, 100, count), mask=rng.random(count) < 0.1 * bool(first)),
            "day": np.arange(first, first + count) // 4,
            "kind": pa.array([*kinds, None]).take(rng.integers(0, len(kinds) + 1, count)),
            "note": pa.array([f"note {n}" if n % 5 else None for n in range(count)], pa.string()),
            "sum": pa.array([Decimal(n) / 4 for n in range(count)], pa.decimal128(12, 2)),
        }
    )


def accounts(first, end):
    return pa.table({"id": np.arange(first, end)})


def answers(graph, queries=QUERIES):
    def rows(text):
        return sorted(graph.query(text, {"id": 0}).rows(), key=repr)

    return {name: rows(text) for name, text in queries.items()}


def check_a_random_history(seed, device, folder, steps, queries=QUERIES):
    rng, choose = np.random.default_rng(seed), random.Random(seed).choice
    table = payments(rng, 40_000, NODES, 0)
    first = gr.Graph.from_frames(accounts(0, NODES), table, device=device)
    history = [(first, NODES, table, answers(first, queries))]
    for step in range(steps):
        # Mostly from the latest snapshot, and else from one whose spare room is taken.
        graph, nodes, table, _ = choose([history[-1]] * 3 + [choose(history)])
        action = choose(["append"] * 5 + ["nodes", "set", "delete", "save"])
        if action == "set":
            graph = graph.update("MATCH ()-[p]->() SET p.day = p.day + 1")
            table = table.set_column(3, "day", pa.array(table["day"].to_numpy() + 1))
        elif action == "delete":
            graph = graph.update("MATCH ()-[p]->() WHERE p.day % 50 = $n DELETE p", {"n": step})
            table = table.filter(table["day"].to_numpy() % 50 != step)
        elif action == "save":
            graph.save(folder)
            graph = gr.Graph.open(folder, device=device)
        else:
            more = accounts(nodes, nodes := nodes + 40) if action == "nodes" else None
            count, kinds = choose([0, 1, 7, 60, 300, 300, 3000]), choose(["ab", "abc", "bd"])
            edges = payments(rng, count, nodes, len(table), kinds)
            graph = graph.with_tables(more, edges, append=True)
            table = pa.concat_tables([table, edges])
        fresh = gr.Graph.from_frames(accounts(0, nodes), table, device=device)
        history.append((graph, nodes, table, answers(fresh, queries)))
        assert answers(graph, queries) == history[-1][-1], (step, action)
    for graph, _, _, expected in history:
        assert answers(graph, queries) == expected


def test_any_history_gives_the_answers_of_a_fresh_graph(device, tmp_path):
    check_a_random_history(0, device, tmp_path, 14)


def test_appends_share_memory_until_the_segment_is_merged(device):
    rng, text = np.random.default_rng(1), QUERIES["lists"]
    graph = gr.Graph.from_frames(accounts(0, NODES), payments(rng, 40_000, NODES, 0), device=device)
    graph.query(text, {"id": 1})
    places, sizes = set(), []
    for _ in range(40):
        graph = graph.with_tables(edges=payments(rng, 10, NODES, 0), append=True)
        assert graph.query(text, {"id": 1}).stats.cache_hit
        store = store_of(graph)
        places.add(store.memory.address(store.edges[0].forward.edge_rows))
        sizes.append(len(store.edges[0].forward.edge_rows) - store.edge_count)
    assert len(places) < 10
    assert min(sizes) == 0
    assert max(sizes) < 15_000
    assert store.edges[0].properties["w"].num_chunks < 8


def test_an_algorithm_keeps_its_shape_through_an_append(device):
    graph, text = (
        gr.Graph.from_frames(None, {"src": [0], "dst": [1]}, device=device),
        "CALL degree()",
    )
    graph.query(text)
    assert (
        graph.with_tables(edges={"src": [1], "dst": [0]}, append=True).query(text).stats.cache_hit
    )


def test_categories_may_outgrow_their_codes(device):
    def day(name):
        shops = pa.array([f"{name} {n}" for n in range(70)]).dictionary_encode()
        narrow = shops.cast(pa.dictionary(pa.int8(), pa.string()))
        return {"src": [0] * 70, "dst": [1] * 70, "shop": narrow}

    graph = gr.Graph.from_frames(None, day("a"), device=device).with_tables(
        edges=day("b"), append=True
    )
    assert len({shop for *_, shop in graph.to_networkx().edges(data="shop")}) == 140


def test_appends_between_several_tables(device):
    """Lists that lead to two tables stay sorted, and a new pair of tables is taken too."""
    nodes = [gr.Nodes({"id": [n, n + 1]}, label) for n, label in ((0, "A"), (2, "B"), (4, "C"))]
    pairs = [(0, 3), (0, 1), (2, 0)]

    def edges(some):
        return gr.Edges(dict(zip(("src", "dst"), zip(*some, strict=True), strict=True)), "E")

    graph = gr.Graph(nodes, [edges(pairs)], device=device)
    for more in ([(0, 2), (0, 0), (3, 1), (0, 3)], [(1, 2)], [(4, 0), (0, 5)], [(0, 4), (5, 1)]):
        graph, pairs = graph.with_tables(edges=edges(more), append=True), pairs + more
        text = "MATCH (a), (b) RETURN a.id, b.id, COUNT { (a)-->(b) }, COUNT { (b)<--(a) }"
        counts = {(a, b): found for a, b, *found in graph.query(text)}
        assert counts == {pair: [pairs.count(pair)] * 2 for pair in np.ndindex(6, 6)}


def test_new_nodes_of_a_table_that_is_not_the_last(device):
    nodes = [gr.Nodes({"id": range(8)}, "A"), gr.Nodes({"id": [-1]}, "B")]
    graph, places = (
        gr.Graph(nodes, [gr.Edges({"src": [0] * 40, "dst": [-1] * 40})], device=device),
        set(),
    )
    for key in range(8, 14):
        more = gr.Nodes({"id": [key]}, "A"), gr.Edges({"src": [key], "dst": [-1]})
        graph = graph.with_tables(*more, append=True)
        places.add(tuple(store_of(graph).edges[0].bases))
    found = graph.query("MATCH ()-[p]->() RETURN DISTINCT startNode(p).id, endNode(p).id").rows()
    assert sorted(found) == [(key, -1) for key in (0, *range(8, 14))]
    assert len(places) == 2


@pytest.mark.parametrize("key", [int, "key {}".format])
def test_a_few_keys_are_found_among_many(key, device):
    def edges(*ends):
        return {"src": [key(ends[0])], "dst": [key(ends[1])]}

    nodes = {"id": [key(7 * n) for n in range(500)]}
    graph = gr.Graph.from_frames(nodes, edges(0, 7), device=device)
    longer = graph.with_tables(edges=edges(3493, 70), append=True)
    found = longer.query("MATCH (a)-->(b) RETURN a.id, b.id").rows()
    assert sorted(found) == [(key(0), key(7)), (key(3493), key(70))]
    with pytest.raises(gr.DataError, match=r"(?s)71.*with_tables\(nodes=new_nodes, edges="):
        graph.with_tables(edges=edges(0, 71), append=True)
