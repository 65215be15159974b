"""Small random graphs for GFQL, as rows for the model and as tables for the engine."""

from typing import NamedTuple

import pyarrow as pa

import graphreplay as gr
from support.gfql_reference import run_chain, run_where
from support.gfql_wire import records

NODE = pa.schema(dict.fromkeys(("id", "v"), pa.int64()))
EDGE = pa.schema(dict.fromkeys(("src", "dst", "eid", "w"), pa.int64()))
MOST_NODES = 9


class Sample(NamedTuple):
    nodes: list
    edges: list
    graph: gr.Graph

    def check(self, steps, where=None, **options):
        """Assert that the engine gives the model's rows, each once."""
        rows = self.nodes, self.edges
        expected = run_where(*rows, steps, where) if where else run_chain(*rows, steps)
        found = self.graph.gfql(steps, where=where, **options)
        for result, key, wanted in zip(
            (found.nodes, found.edges), ("id", "eid"), expected.tables(*rows), strict=True
        ):
            given = sorted(records(result), key=lambda row: row[key])
            assert given == [wanted[k] for k in sorted(wanted)], (steps, where, *rows)
        return found


def random_rows(rng):
    """Self-loops, parallel edges, lone nodes and nulls are all common."""
    ids = rng.sample(range(MOST_NODES), rng.randint(2, MOST_NODES))
    nodes = [{"id": id_, "v": rng.choice([0, 1, 1, 2, 3, None])} for id_ in ids]
    edges = [
        {
            "src": rng.choice(ids),
            "dst": rng.choice(ids),
            "eid": eid,
            "w": rng.choice([0, 1, 1, 2, 3, None]),
        }
        for eid in range(rng.randint(1, 2 * len(ids)))
    ]
    return nodes, edges


def loaded(nodes, edges, device, several_tables=False):
    """With `several_tables`, edges lead between two node tables, and a table of each is empty."""
    node_parts, edge_parts = [nodes], [edges]
    if several_tables:
        node_parts, edge_parts = [nodes[::2], [], nodes[1::2]], [edges[::2], [], edges[1::2]]
    graph = gr.Graph(
        [gr.Nodes(pa.Table.from_pylist(part, NODE), f"N{i}") for i, part in enumerate(node_parts)],
        [gr.Edges(pa.Table.from_pylist(part, EDGE), f"E{i}") for i, part in enumerate(edge_parts)],
        device=device,
    )
    return Sample(nodes, edges, graph)


def random_sample(rng, device, several_tables=False):
    nodes, edges = random_rows(rng)
    if several_tables:
        # Each edge table joins each node table to each, so that all samples share their shapes.
        corners = [(a["id"], b["id"]) for a, b in (nodes[:2], nodes[1::-1]) for _ in range(2)]
        edges += [
            {"src": a, "dst": b, "eid": len(edges) + i, "w": None}
            for i, (a, b) in enumerate(corners + [(a, a) for a, _ in corners])
        ]
    return loaded(nodes, edges, device, several_tables)


def from_pairs(device, *pairs):
    nodes = [{"id": id_, "v": id_} for id_ in sorted({end for pair in pairs for end in pair})]
    edges = [{"src": a, "dst": b, "eid": i, "w": i} for i, (a, b) in enumerate(pairs)]
    return loaded(nodes, edges, device)
