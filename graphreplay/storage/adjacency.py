"""Sorted adjacency: for each node, its relationships in one edge table and one direction."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from graphreplay.storage.keys import group_starts
from graphreplay.storage.memory import Array, Memory


@dataclass(frozen=True, eq=False)
class Offsets:
    """The part of an adjacency that leaves the nodes of one table."""

    offsets: Array
    """Row `r` owns the positions from `offsets[r]` up to `offsets[r + 1]`."""
    edge_count: int
    most_edges: int
    """The greatest degree."""
    neighbour_tables: tuple[int, ...]


@dataclass(frozen=True, eq=False)
class Adjacency:
    """Positions are sorted by near node and then by far node, so a pair is found by bisection."""

    by_source: dict[int, Offsets]
    neighbour_rows: Array
    neighbour_tables: Array | None
    """The table at each position; None where every side leads to a single table."""
    edge_rows: Array

    @property
    def arrays(self) -> list[Array]:
        tables = [] if self.neighbour_tables is None else [self.neighbour_tables]
        return [
            self.neighbour_rows,
            self.edge_rows,
            *tables,
            *(s.offsets for s in self.by_source.values()),
        ]


def build_adjacency(
    near: Array, far: Array, bases: NDArray[np.int64], memory: Memory, like: Adjacency | None = None
) -> Adjacency:
    """Index edges whose ends are given as ordinals; table `t` starts at ordinal `bases[t]`.

    It joins at least the tables that `like` does, with or without edges, as plans name those.
    """
    xp = memory.xp
    reached = (
        {table: {*side.neighbour_tables} for table, side in like.by_source.items()} if like else {}
    )
    if not (len(near) or reached):
        return Adjacency({}, near, None, near)
    order = xp.argsort(near.astype(xp.int64) << 32 | far)
    near, far, starts = near[order], far[order], memory.put(bases.astype(np.int32))
    neighbour_tables = xp.searchsorted(starts, far, side="right") - 1
    cuts = memory.get(xp.searchsorted(near, starts)).tolist()
    for table in np.flatnonzero(np.diff(cuts)).tolist():
        own, is_reached = (
            neighbour_tables[cuts[table] : cuts[table + 1]],
            xp.zeros(len(bases), bool),
        )
        is_reached[own] = xp.ones(len(own), bool)  # not a scalar: see `CudaMemory.counts`
        reached.setdefault(table, set()).update(np.flatnonzero(memory.get(is_reached)).tolist())

    sides = {}
    for table in sorted(reached):
        first, last, base = cuts[table], cuts[table + 1], int(bases[table])
        offsets = group_starts(near[first:last] - base, int(bases[table + 1]) - base, memory)
        most, tables = int(xp.diff(offsets).max()) if last > first else 0, sorted(reached[table])
        sides[table] = Offsets(offsets + xp.uint32(first), last - first, most, tuple(tables))

    mixed = any(len(side.neighbour_tables) > 1 for side in sides.values())
    return Adjacency(
        sides,
        neighbour_rows=(far - starts[neighbour_tables]).astype(xp.uint32),
        neighbour_tables=neighbour_tables.astype(xp.uint16) if mixed else None,
        edge_rows=order.astype(xp.uint32),
    )


def widened(adjacency: Adjacency, bases: NDArray[np.int64], memory: Memory) -> Adjacency:
    """The same edges, after node tables have gained rows at their ends."""
    sides = dict(adjacency.by_source)
    for table, side in adjacency.by_source.items():
        if (size := int(bases[table + 1] - bases[table]) + 1) > len(side.offsets):
            offsets = memory.xp.full(size, int(side.offsets[-1]), memory.xp.uint32)
            offsets[: len(side.offsets)] = side.offsets
            sides[table] = replace(side, offsets=offsets)
    return replace(adjacency, by_source=sides)
