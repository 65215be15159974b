"""Traversals one array operation at a time, as a user of NumPy or CuPy would write them."""

from __future__ import annotations

from importlib import import_module
from itertools import count
from typing import Any

from graphreplay.bench.generators import EdgeList
from graphreplay.bench.reference import Rows

_WIDE = 64
"""A level with more than one edge for this many nodes is cheaper to mark than to sort."""


class ArrayGraph:
    """Compressed sparse rows. Each question takes a start node and gives the rows of its query."""

    def __init__(self, edges: EdgeList, device: str) -> None:
        self.library = "NumPy" if device == "cpu" else "CuPy"
        self._xp = xp = import_module(self.library.lower())
        sources = xp.asarray(edges.sources)
        self._targets = xp.asarray(edges.targets)[xp.argsort(sources)]
        self._degrees = xp.bincount(sources, minlength=edges.node_count)
        self._ends = xp.cumsum(self._degrees)
        # Kept on the host too, so that a slice needs no wait for the device.
        self._offsets = [0, *self._ends.tolist()]

    def neighbours(self, start: int) -> Rows:
        return [(target,) for target in self._targets_of(start).tolist()]

    def reach(self, start: int, hops: int | None = None) -> Rows:
        """Count the nodes one to `hops` edges away, by breadth-first search."""
        xp = self._xp
        seen, found, total = xp.zeros(len(self._degrees), bool), self._targets_of(start), 0
        for depth in count(1):
            if len(found) * _WIDE > len(seen):
                marked = xp.zeros_like(seen)
                marked[found] = True
                frontier = xp.flatnonzero(marked & ~seen)
            else:
                frontier = xp.unique(found[~seen[found]])
            total += len(frontier)
            if depth == hops or not len(frontier):
                break
            seen[frontier] = True
            found = self._expand(frontier)
        return [(total,)]

    def _targets_of(self, node: int) -> Any:
        return self._targets[self._offsets[node] : self._offsets[node + 1]]

    def _expand(self, nodes: Any) -> Any:
        """The targets of all edges that leave `nodes`, of which there is at least one."""
        xp = self._xp
        done = xp.cumsum(self._degrees[nodes])
        total = int(done[-1])
        # Which node each edge leaves. Not `repeat`, which in CuPy wants its counts on the host.
        owners = xp.cumsum(xp.bincount(done, minlength=total + 1)[:total])
        return self._targets[(self._ends[nodes] - done)[owners] + xp.arange(total)]
