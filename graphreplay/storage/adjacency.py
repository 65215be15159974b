"""Sorted adjacency: for each node, its relationships in one edge table and one direction."""

from __future__ import annotations

from dataclasses import dataclass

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
    far_tables: tuple[int, ...]


@dataclass(frozen=True, eq=False)
class Adjacency:
    """Positions are sorted by near node and then by far node, so a pair is found by bisection."""

    sides: dict[int, Side]
    far_rows: Array
    far_tables: Array | None
    """The table at each position; None where every side leads to a single table."""
    edge_rows: Array


def build_adjacency(near: Array, far: Array, bases: NDArray[np.int64], memory: Memory) -> Adjacency:
    """Index edges whose ends are given as ordinals; table `t` starts at ordinal `bases[t]`."""
    xp = memory.xp
    if not len(near):
        return Adjacency({}, near, None, near)
    order = xp.argsort(near.astype(xp.int64) << 32 | far)
    near, far, starts = near[order], far[order], memory.put(bases.astype(np.int32))
    far_tables = xp.searchsorted(starts, far, side="right") - 1
    cuts = memory.get(xp.searchsorted(near, starts)).tolist()

    sides = {}
    for table in np.flatnonzero(np.diff(cuts)).tolist():
        first, last, base = cuts[table], cuts[table + 1], int(bases[table])
        offsets = group_starts(near[first:last] - base, int(bases[table + 1]) - base, memory)
        reached = np.flatnonzero(memory.get(xp.bincount(far_tables[first:last])))
        sides[table] = Side(offsets + xp.uint32(first), last - first, tuple(reached.tolist()))

    mixed = any(len(side.far_tables) > 1 for side in sides.values())
    return Adjacency(
        sides,
        far_rows=(far - starts[far_tables]).astype(xp.uint32),
        far_tables=far_tables.astype(xp.uint16) if mixed else None,
        edge_rows=order.astype(xp.uint32),
    )
