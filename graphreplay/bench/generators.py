"""Seeded synthetic graphs. Random ones keep the parallel edges and self-loops that they draw."""

from __future__ import annotations

from dataclasses import dataclass
from functools import reduce

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from graphreplay import Graph

Ids = NDArray[np.int64]

_QUADRANTS = np.array([[0.57, 0.19], [0.19, 0.05]])
"""R-MAT's a, b, c and d, as in Graph500."""

_LEVELS_AT_ONCE = 10


@dataclass(frozen=True, slots=True, eq=False)
class EdgeList:
    """A directed graph whose nodes have the ids from 0 up to `node_count`."""

    node_count: int
    sources: Ids
    targets: Ids

    def tables(self) -> tuple[pa.Table, pa.Table]:
        """Its nodes (id) and its edges (src, dst)."""
        nodes = pa.table({"id": np.arange(self.node_count)})
        return nodes, pa.table({"src": self.sources, "dst": self.targets})

    def load(self, device: str) -> Graph:
        return Graph.from_frames(*self.tables(), device=device)


def uniform(nodes: int, edges: int, seed: int = 1) -> EdgeList:
    """Both ends of each edge are drawn evenly from all nodes."""
    sources, targets = np.random.default_rng(seed).integers(0, nodes, (2, edges))
    return EdgeList(nodes, sources, targets)


def rmat(scale: int, edges_per_node: int = 16, seed: int = 1) -> EdgeList:
    """A skewed graph of 2**scale nodes. Ids are permuted, so that hubs do not lie together."""
    rng, count = np.random.default_rng(seed), edges_per_node << scale
    sources, targets = np.zeros((2, count), np.int32)
    # Drawing how many edges fall in each cell of a Kronecker power, and shuffling them, gives the
    # distribution of choosing a quadrant for each edge at each level, in far fewer passes.
    for done in range(0, scale, _LEVELS_AT_ONCE):
        levels = min(_LEVELS_AT_ONCE, scale - done)
        chances = reduce(np.kron, [_QUADRANTS] * levels).ravel()
        cells = np.repeat(np.arange(len(chances), dtype=np.int32), rng.multinomial(count, chances))
        rng.shuffle(cells)
        sources = sources << levels | cells >> levels
        targets = targets << levels | cells & ((1 << levels) - 1)
    ids = rng.permutation(1 << scale)
    return EdgeList(len(ids), ids[sources], ids[targets])


def grid(side: int) -> EdgeList:
    """A square lattice with an edge each way between adjacent nodes: many levels, all narrow."""
    ids = np.arange(side * side).reshape(side, side)
    near = np.concatenate([ids[:, :-1].ravel(), ids[:-1].ravel()])
    far = np.concatenate([ids[:, 1:].ravel(), ids[1:].ravel()])
    return EdgeList(ids.size, np.concatenate([near, far]), np.concatenate([far, near]))
