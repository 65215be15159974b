"""The right answers, from NumPy alone. Nothing here shares code with the engine."""

from __future__ import annotations

import numpy as np

from graphreplay.bench.generators import EdgeList, Ids

Rows = list[tuple[int, ...]]

_WIDE = 64
"""A level with more than one edge for this many nodes is cheaper to mark than to sort."""


class Reference:
    """Each question takes a start node and gives the rows of its query, sorted."""

    def __init__(self, edges: EdgeList) -> None:
        self._degrees = np.bincount(edges.sources, minlength=edges.node_count)
        self._offsets = np.concatenate([[0], np.cumsum(self._degrees)])
        self._targets: Ids = np.sort(edges.sources << 32 | edges.targets) & 0xFFFFFFFF

    def starts(self, count: int, seed: int = 0) -> list[int]:
        """Draw evenly from the nodes that have an outgoing edge, without repeats if possible."""
        nodes = np.flatnonzero(self._degrees)
        drawn = np.random.default_rng(seed).choice(nodes, count, replace=count > len(nodes))
        return [int(node) for node in drawn]

    def neighbours(self, start: int) -> Rows:
        """A row for each outgoing edge, so parallel edges repeat a neighbour."""
        targets = self._targets[self._offsets[start] : self._offsets[start + 1]]
        return [(target,) for target in targets.tolist()]

    def reach(self, start: int, hops: int | None = None) -> Rows:
        """Count the nodes one to `hops` edges away. `start` counts if a cycle returns to it."""
        seen = np.zeros(len(self._degrees), bool)
        frontier = np.array([start])
        for _ in range(len(seen) if hops is None else hops):
            found = self._expand(frontier)
            if len(found) * _WIDE > len(seen):
                marked = np.zeros_like(seen)
                marked[found] = True
                frontier = np.flatnonzero(marked & ~seen)
            else:
                frontier = np.unique(found[~seen[found]])
            if not len(frontier):
                break
            seen[frontier] = True
        return [(int(np.count_nonzero(seen)),)]

    def _expand(self, nodes: Ids) -> Ids:
        """The targets of all edges that leave `nodes`."""
        degrees = self._degrees[nodes]
        positions = np.repeat(self._offsets[nodes + 1] - np.cumsum(degrees), degrees)
        positions += np.arange(len(positions))
        return self._targets.take(positions)
