"""Sorted adjacency: for each node, its relationships in one edge table and one direction."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from graphreplay.storage.memory import Array, Memory


@dataclass(frozen=True, eq=False)
class Offsets:
    """The part of an adjacency that leaves the nodes of one table."""

    offsets: Array
    """Row `r` owns the positions from `offsets[r]` up to `offsets[r + 1]`. Once some rows have
    moved to a segment (`segments.py`), `offsets[r]` is a pair of those two."""
    positions: range
    """Those that it had before any row moved."""
    edge_count: int
    most_edges: int
    """The greatest degree."""
    neighbour_tables: tuple[int, ...]

    @property
    def has_pairs(self) -> bool:
        return bool(self.offsets.ndim == 2)

    @property
    def begins(self) -> Array:
        return self.offsets[:, 0] if self.has_pairs else self.offsets[:-1]

    @property
    def ends(self) -> Array:
        return self.offsets[:, 1] if self.has_pairs else self.offsets[1:]


@dataclass(frozen=True, eq=False)
class Adjacency:
    """Positions are sorted by source and then by neighbour, so binary search finds a pair.

    Parallel edges are in table order.
    """

    by_source: dict[int, Offsets]
    neighbour_rows: Array
    neighbour_tables: Array | None
    """The table at each position; None where each source table leads to a single table."""
    edge_rows: Array

    @property
    def has_segment(self) -> bool:
        return any(part.has_pairs for part in self.by_source.values())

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
    sources, neighbours, edge_rows = memory.sort_pairs(sources, neighbours, int(bases[-1]))
    starts = memory.put(bases.astype(np.int32))
    cuts = memory.get(xp.searchsorted(sources, starts)).tolist()
    neighbour_tables, neighbour_rows = _locate(neighbours, starts, memory)
    for table in np.flatnonzero(np.diff(cuts)).tolist():
        if isinstance(neighbour_tables, int):
            found = {neighbour_tables}
        else:
            found = _distinct(neighbour_tables[cuts[table] : cuts[table + 1]], len(bases), memory)
        reached.setdefault(table, set()).update(found)

    by_source = {}
    for table in sorted(reached):
        first, last, base = cuts[table], cuts[table + 1], int(bases[table])
        offsets = memory.run_starts(sources[first:last], base, int(bases[table + 1]) - base)
        most, tables = int(xp.diff(offsets).max()) if last > first else 0, sorted(reached[table])
        offsets, positions = offsets + xp.uint32(first), range(first, last)
        by_source[table] = Offsets(offsets, positions, len(positions), most, tuple(tables))

    if all(len(part.neighbour_tables) <= 1 for part in by_source.values()):
        return Adjacency(by_source, neighbour_rows, None, edge_rows)
    if isinstance(neighbour_tables, int):
        narrow = xp.full(len(sources), neighbour_tables, xp.uint16)
    else:
        narrow = memory.map_rows(lambda part: part.astype(xp.uint16), np.uint16, neighbour_tables)
    return Adjacency(by_source, neighbour_rows, narrow, edge_rows)


def _locate(ordinals: Array, starts: Array, memory: Memory) -> tuple[Array | int, Array]:
    """The table of each ordinal, or the one table of all, and the row of each."""
    xp = memory.xp
    # A GPU runs the same kernels for any edges, so that a GFQL ref compiles none in its timeout.
    if len(ordinals) and not memory.is_gpu:
        extremes = memory.map_morsels(lambda part: (part.min(), part.max()), ordinals)
        table, *others = {*(starts.searchsorted(extremes, "right") - 1).ravel().tolist()}
        if not others:
            base = starts[table]
            rows = memory.map_rows(lambda n: n - base, np.int32, ordinals) if base else ordinals
            return table, rows.view(np.uint32)
    tables = memory.map_rows(lambda n: xp.searchsorted(starts, n, side="right") - 1, int, ordinals)
    return tables, memory.map_rows(
        lambda n, table: (n - starts[table]).astype(xp.uint32), np.uint32, ordinals, tables
    )


def _distinct(numbers: Array, limit: int, memory: Memory) -> set[int]:
    def of_morsel(part: Array) -> list[int]:
        occurs = memory.xp.zeros(limit, bool)
        occurs[part] = memory.xp.ones(len(part), bool)  # not a scalar: see `CudaMemory.counts`
        return [*np.flatnonzero(memory.get(occurs)).tolist()]

    return {number for found in memory.map_morsels(of_morsel, numbers) for number in found}


def widened(adjacency: Adjacency, bases: NDArray[np.int64], memory: Memory) -> Adjacency:
    """The same edges, after node tables have gained rows at their ends."""
    by_source = dict(adjacency.by_source)
    for table, old in adjacency.by_source.items():
        if (added := int(bases[table + 1] - bases[table]) - len(old.begins)) > 0:
            padding = memory.xp.full((added, *old.offsets.shape[1:]), old.positions.stop, np.uint32)
            by_source[table] = replace(old, offsets=memory.xp.concatenate([old.offsets, padding]))
    return replace(adjacency, by_source=by_source)


def restricted(adjacency: Adjacency, is_kept: NDArray[np.bool_], memory: Memory) -> Adjacency:
    """That of the edges whose rows are kept. It has the same tables, so the same lists name it."""
    places = np.flatnonzero(is_kept[memory.to_host(adjacency.edge_rows)])

    def kept(array: Array) -> Array:
        return memory.put(memory.to_host(array)[places])

    by_source = {}
    for table, whole in adjacency.by_source.items():
        offsets = places.searchsorted(memory.to_host(whole.offsets)).astype(np.uint32)
        degrees, ends = np.diff(offsets), (whole.positions.start, whole.positions.stop)
        by_source[table] = Offsets(
            memory.put(offsets),
            range(*places.searchsorted(ends).tolist()),
            int(degrees.sum()),
            int(degrees.max(initial=0)),
            whole.neighbour_tables,
        )
    tables = None if adjacency.neighbour_tables is None else kept(adjacency.neighbour_tables)
    return Adjacency(by_source, kept(adjacency.neighbour_rows), tables, kept(adjacency.edge_rows))
