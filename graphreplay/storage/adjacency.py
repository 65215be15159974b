"""Sorted adjacency: for each node, its relationships in one edge table and one direction."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from graphreplay.storage.keys import group_starts
from graphreplay.storage.memory import Array, Memory


@dataclass(frozen=True, eq=False)
class Side:
    """The part of an adjacency that leaves the nodes of one table."""

    offsets: Array
    """Row `r` owns the positions from `offsets[r]` up to `offsets[r + 1]`."""
    edge_count: int
    most_edges: int
    """The greatest degree."""
    far_tables: tuple[int, ...]


@dataclass(frozen=True, eq=False)
class Adjacency:
    """Positions are sorted by near node and then by far node, so a pair is found by bisection."""

    sides: dict[int, Side]
    far_rows: Array
    far_tables: Array | None
    """The table at each position; None where every side leads to a single table."""
    edge_rows: Array

    @property
    def arrays(self) -> list[Array]:
        tables = [] if self.far_tables is None else [self.far_tables]
        return [self.far_rows, self.edge_rows, *tables, *(s.offsets for s in self.sides.values())]


def build_adjacency(
    near: Array, far: Array, bases: NDArray[np.int64], memory: Memory, like: Adjacency | None = None
) -> Adjacency:
    """Index edges whose ends are given as ordinals; table `t` starts at ordinal `bases[t]`.

    It joins at least the tables that `like` does, with or without edges, as plans name those.
    """
    xp = memory.xp
    reached = {table: {*side.far_tables} for table, side in like.sides.items()} if like else {}
    if not (len(near) or reached):
        return Adjacency({}, near, None, near)
    order = xp.argsort(near.astype(xp.int64) << 32 | far)
    near, far, starts = near[order], far[order], memory.put(bases.astype(np.int32))
    far_tables = xp.searchsorted(starts, far, side="right") - 1
    cuts = memory.get(xp.searchsorted(near, starts)).tolist()
    for table in np.flatnonzero(np.diff(cuts)).tolist():
        own, is_reached = far_tables[cuts[table] : cuts[table + 1]], xp.zeros(len(bases), bool)
        is_reached[own] = xp.ones(len(own), bool)  # not a scalar: see `CudaMemory.counts`
        reached.setdefault(table, set()).update(np.flatnonzero(memory.get(is_reached)).tolist())

    sides = {}
    for table in sorted(reached):
        first, last, base = cuts[table], cuts[table + 1], int(bases[table])
        offsets = group_starts(near[first:last] - base, int(bases[table + 1]) - base, memory)
        most, tables = int(xp.diff(offsets).max()) if last > first else 0, sorted(reached[table])
        sides[table] = Side(offsets + xp.uint32(first), last - first, most, tuple(tables))

    mixed = any(len(side.far_tables) > 1 for side in sides.values())
    return Adjacency(
        sides,
        far_rows=(far - starts[far_tables]).astype(xp.uint32),
        far_tables=far_tables.astype(xp.uint16) if mixed else None,
        edge_rows=order.astype(xp.uint32),
    )


def widened(adjacency: Adjacency, bases: NDArray[np.int64], memory: Memory) -> Adjacency:
    """The same edges, after node tables have gained rows at their ends."""
    sides = dict(adjacency.sides)
    for table, side in adjacency.sides.items():
        if (size := int(bases[table + 1] - bases[table]) + 1) > len(side.offsets):
            offsets = memory.xp.full(size, int(side.offsets[-1]), memory.xp.uint32)
            offsets[: len(side.offsets)] = side.offsets
            sides[table] = replace(side, offsets=offsets)
    return replace(adjacency, sides=sides)
