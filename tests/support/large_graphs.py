"""Graphs of thousands of numbered nodes, for the engine and for NetworkX."""

import networkx as nx
import numpy as np
import pyarrow as pa

import graphreplay as gr
from graphreplay.runtime.tuning import tuned

NODES = 3000
BUFFER_ROWS = 256
TUNINGS = {
    "default": {},
    "small": {"first_rows": 16, "chunk_rows": BUFFER_ROWS, "shuffle": 7},
}


def build(device, tuning, size, pairs=(), **columns):
    """A graph of nodes numbered from 0, from pairs of them and columns of properties."""
    nodes = pa.table({"id": np.arange(size), **columns})
    sources, targets = np.array(pairs, np.int64).reshape(-1, 2).T
    edges = pa.table({"src": sources, "dst": targets})
    with tuned(**TUNINGS[tuning]):
        return gr.Graph([gr.Nodes(nodes, "N")], [gr.Edges(edges, "E")], device=device)


def random_pairs(size, count):
    return np.random.default_rng(size).integers(size, size=(count, 2)).tolist()


def sparse_pairs():
    """A random graph with a hub, in which most nodes reach most others."""
    return random_pairs(NODES, 5500) + [[1, node] for node in range(2, NODES, 5)]


def network(size, pairs, kind):
    graph = nx.empty_graph(size, kind)
    graph.add_edges_from(pairs)
    return graph
