"""A graph that is one long chain, and queries whose answers on it are known."""

import numpy as np

import graphreplay as gr

SIZE = 2000
REACH = "MATCH (:N {id: $id})-[:NEXT*1..$hops]->(b) RETURN count(DISTINCT b)"
FIRST = "MATCH (n:N) WHERE n.id < $below RETURN n.id, n.name ORDER BY n.id"


def chain(device, size=SIZE, prefix="n"):
    """Nodes 0, 1, 2 and so on, each with a relationship to the next."""
    ids = np.arange(size)
    return gr.Graph(
        [gr.Nodes({"id": ids, "name": [f"{prefix}{n}" for n in ids]}, "N")],
        [gr.Edges({"src": ids[:-1], "dst": ids[1:]}, "NEXT")],
        device=device,
    )


def first(count):
    """The answer to FIRST."""
    return [(n, f"n{n}") for n in range(count)]
