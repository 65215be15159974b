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
    """Positions are sorted by source and then by neighbour, so binary search finds a pair."""

    by_source: dict[int, Offsets]
    neighbour_rows: Array
    neighbour_tables: Array | None
    """The table at each position; None where each source table leads to a single table."""
    edge_rows: Array

    @property
    def arrays(self) -> list[Array]:
        tables = [] if self.neighbour_tables is None else [self.neighbour_tables]
        offsets = [part.offsets for part in self.by_source.values()]
        return [self.neighbour_rows, self.edge_rows, *tables, *offsets]


def build_adjacency(
    sources: Array,
    neighbours: Array,
    bases: NDArray[np.int64],
    memory: Memory,
    like: Adjacency | None = None,
) -> Adjacency:
    """Index edges whose ends are given as ordinals; table `t` starts at ordinal `bases[t]`.

    It joins at least the tables that `like` does, with or without edges, as plans name those.
    """
    xp, earlier = memory.xp, like.by_source if like else {}
    reached = {table: {*part.neighbour_tables} for table, part in earlier.items()}
    if not (len(sources) or reached):
        return Adjacency({}, sources, None, sources)
    order = xp.argsort(sources.astype(xp.int64) << 32 | neighbours)
    sources, neighbours = sources[order], neighbours[order]
    starts = memory.put(bases.astype(np.int32))
    neighbour_tables = xp.searchsorted(starts, neighbours, side="right") - 1
    cuts = memory.get(xp.searchsorted(sources, starts)).tolist()
    for table in np.flatnonzero(np.diff(cuts)).tolist():
        own = neighbour_tables[cuts[table] : cuts[table + 1]]
        is_reached = xp.zeros(len(bases), bool)
        is_reached[own] = xp.ones(len(own), bool)  # not a scalar: see `CudaMemory.counts`
        reached.setdefault(table, set()).update(np.flatnonzero(memory.get(is_reached)).tolist())

    by_source = {}
    for table in sorted(reached):
        first, last, base = cuts[table], cuts[table + 1], int(bases[table])
        offsets = group_starts(sources[first:last] - base, int(bases[table + 1]) - base, memory)
        most, tables = int(xp.diff(offsets).max()) if last > first else 0, sorted(reached[table])
        by_source[table] = Offsets(offsets + xp.uint32(first), last - first, most, tuple(tables))

    mixed = any(len(part.neighbour_tables) > 1 for part in by_source.values())
    return Adjacency(
        by_source,
        neighbour_rows=(neighbours - starts[neighbour_tables]).astype(xp.uint32),
        neighbour_tables=neighbour_tables.astype(xp.uint16) if mixed else None,
        edge_rows=order.astype(xp.uint32),
    )


def widened(adjacency: Adjacency, bases: NDArray[np.int64], memory: Memory) -> Adjacency:
    """The same edges, after node tables have gained rows at their ends."""
    by_source = dict(adjacency.by_source)
    for table, old in adjacency.by_source.items():
        if (size := int(bases[table + 1] - bases[table]) + 1) > len(old.offsets):
            offsets = memory.xp.full(size, int(old.offsets[-1]), memory.xp.uint32)
            offsets[: len(old.offsets)] = old.offsets
            by_source[table] = replace(old, offsets=offsets)
    return replace(adjacency, by_source=by_source)
