"""Seeded synthetic graphs. Random ones keep the parallel edges and self-loops that they draw."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import reduce

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.random import Generator
from numpy.typing import NDArray

from graphreplay import Graph
from graphreplay.bench.network import Ids, Network

Weights = NDArray[np.float64]

_QUADRANTS = np.array([[0.57, 0.19], [0.19, 0.05]])
"""R-MAT's a, b, c and d, as in Graph500."""

_LEVELS_AT_ONCE = 10


@dataclass(frozen=True, slots=True, eq=False)
class EdgeList:
    """A directed graph whose nodes have the ids from 0 up to `node_count`."""

    node_count: int
    sources: Ids
    targets: Ids
    ages: Ids | None = None
    """A property of the nodes."""
    copies: int = 1
    """How many disjoint copies of one graph it holds."""

    def size(self) -> tuple[int, int]:
        return self.node_count, len(self.sources)

    def tables(self) -> tuple[pa.Table, pa.Table]:
        """Its nodes (id) and its edges (src, dst)."""
        ages = {} if self.ages is None else {"age": self.ages}
        nodes = pa.table({"id": np.arange(self.node_count), **ages})
        return nodes, pa.table({"src": self.sources, "dst": self.targets})

    def load(self, device: str) -> Graph:
        return Graph.from_frames(*self.tables(), device=device)

    def labelled(self) -> Network:
        """With the label N and the relationship type E, for an engine that needs a schema."""
        network = Network()
        nodes = network.add_nodes("N", id=np.arange(self.node_count))
        network.add_edges("E", (nodes, self.sources), (nodes, self.targets))
        return network

    def copied(self, copies: int) -> EdgeList:
        """Node n of copy c is `n * copies + c`, so that no copy lies together in memory."""
        ends = [(n[:, None] * copies + np.arange(copies)) for n in (self.sources, self.targets)]
        return EdgeList(self.node_count * copies, ends[0].ravel(), ends[1].ravel(), copies=copies)

    def with_ages(self) -> EdgeList:
        return replace(self, ages=np.random.default_rng(2).integers(0, 100, self.node_count))

    def start_nodes(self, count: int) -> list[int]:
        """Nodes with an outgoing edge, without repeats if possible. Copies take turns."""
        nodes = np.flatnonzero(np.bincount(self.sources)[:: self.copies])
        drawn = np.random.default_rng(0).choice(nodes, count, replace=count > len(nodes))
        return [int(node) * self.copies + n % self.copies for n, node in enumerate(drawn)]

    def node_pairs(self, count: int) -> list[list[int]]:
        rng = np.random.default_rng(2)
        rng.integers(0, 100, self.node_count)  # the ages come first in this stream
        pairs: list[list[int]] = rng.integers(0, self.node_count, (2, count)).T.tolist()
        return pairs


Dataset = EdgeList | Network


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
    lower = np.concatenate([ids[:, :-1].ravel(), ids[:-1].ravel()])
    upper = np.concatenate([ids[:, 1:].ravel(), ids[1:].ravel()])
    return EdgeList(ids.size, np.concatenate([lower, upper]), np.concatenate([upper, lower]))


def weighted(rng: Generator, weights: Weights, size: int) -> Ids:
    """As `rng.choice` with probabilities, without its binary search for each draw."""
    drawn = np.repeat(np.arange(len(weights)), rng.multinomial(size, weights / weights.sum()))
    rng.shuffle(drawn)
    return drawn


def ranked(rng: Generator, words: list[str], size: int) -> pa.Array:
    """Drawn by Zipf's law."""
    return pa.array(words).take(weighted(rng, 1 / np.arange(1, len(words) + 1), size))


def codes(prefix: str, numbers: Ids) -> pa.Array:
    digits = pc.ascii_lpad(pa.array(numbers).cast(pa.string()), 8, "0")
    return pc.binary_replace_slice(digits, 0, 0, prefix)
