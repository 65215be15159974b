"""Appending to an adjacency without sorting it again.

A node that gains edges has its whole list written anew, in order, to a *segment* after the sorted
positions. So every node still has one sorted list, and kernels need only a pair of offsets for it.
The lists that moved stay where they were, for earlier snapshots, until the segment is merged.
"""

from __future__ import annotations

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from graphreplay.storage.adjacency import Adjacency, Offsets
from graphreplay.storage.device import offsets_of
from graphreplay.storage.growth import extended
from graphreplay.storage.memory import HOST, Array, Memory

Integers = NDArray[np.int64]

_MOST_POSITIONS = 2**32 - 1


def segment_limit(edge_count: int) -> int:
    """The positions that an adjacency may have beyond one for each edge."""
    return min(edge_count // 4 + 4096, (_MOST_POSITIONS - edge_count) // 3)


def with_edges(
    adjacency: Adjacency,
    sources: Integers,
    neighbours: Integers,
    rows: Integers,
    bases: Integers,
    memory: Memory,
) -> Adjacency | None:
    """With the edges of these `rows`, whose ends are entities. None if it is to be built anew.

    That is if they join other tables than it does, or if sorting all would be as quick.
    """
    if not len(rows):
        return adjacency
    parts, edge_count = adjacency.by_source, _edge_count(adjacency)
    if len(rows) > (limit := segment_limit(edge_count)):
        return None
    for pair in np.unique(sources >> 32 << 32 | neighbours >> 32).tolist():
        if pair >> 32 not in parts or pair & 0xFFFFFFFF not in parts[pair >> 32].neighbour_tables:
            return None
    nodes, owners, gained = np.unique(sources, return_inverse=True, return_counts=True)
    tables = {table: nodes >> 32 == table for table in np.unique(nodes >> 32).tolist()}
    node_rows = {table: memory.put(nodes[own] & 0xFFFFFFFF) for table, own in tables.items()}
    pairs = {table: _pairs(parts[table], memory) for table in tables}
    begins, ends = np.concatenate([memory.get(pairs[t][node_rows[t]]) for t in tables]).T
    if (sizes := ends - begins).sum() > limit:
        return None

    old = _gathered(adjacency, memory.put(begins.astype(np.int64)), memory.put(sizes), memory)
    old = [None if column is None else memory.get(column) for column in old]
    new: list[Array] = [neighbours & 0xFFFFFFFF, None if old[1] is None else neighbours >> 32, rows]
    keys = _sort_keys(owners, new, bases)
    order = np.argsort(keys, kind="stable")
    old_keys = _sort_keys(np.repeat(np.arange(len(nodes)), sizes), old, bases)
    places = old_keys.searchsorted(keys[order], "right")
    columns = [
        None
        if whole is None
        else extended(whole, memory.put(np.insert(a, places, b[order])), memory)
        for whole, a, b in zip(_columns(adjacency), old, new, strict=True)
    ]

    offsets = (len(adjacency.edge_rows) + offsets_of(HOST, sizes + gained)).astype(np.uint32)
    by_source = dict(parts)
    for table, own in tables.items():
        pairs[table][node_rows[table]] = memory.put(np.c_[offsets[:-1], offsets[1:]][own])
        by_source[table] = replace(
            parts[table],
            offsets=pairs[table],
            edge_count=parts[table].edge_count + int(gained[own].sum()),
            most_edges=max(parts[table].most_edges, int((sizes + gained)[own].max())),
        )
    longer = Adjacency(by_source, *columns)
    return merged(longer, memory) if offsets[-1] - edge_count - len(rows) > limit else longer


def merged(adjacency: Adjacency, memory: Memory) -> Adjacency:
    """The same lists, end to end in the order of their nodes."""
    if not adjacency.has_segment:
        return adjacency
    xp, parts = memory.xp, adjacency.by_source
    begins = xp.concatenate([part.begins for part in parts.values()]).astype(np.int64)
    sizes = xp.concatenate([part.ends for part in parts.values()]) - begins
    offsets, by_source, node, first = offsets_of(memory, sizes).astype(np.uint32), {}, 0, 0
    for table, part in parts.items():
        own = offsets[node : (node := node + len(part.begins)) + 1]
        positions = range(first, first := first + part.edge_count)
        by_source[table] = replace(part, offsets=own, positions=positions)
    return Adjacency(by_source, *_gathered(adjacency, begins, sizes, memory))


def _edge_count(adjacency: Adjacency) -> int:
    return sum(part.edge_count for part in adjacency.by_source.values())


def _columns(adjacency: Adjacency) -> list[Array]:
    return [adjacency.neighbour_rows, adjacency.neighbour_tables, adjacency.edge_rows]


def _pairs(part: Offsets, memory: Memory) -> Array:
    """A copy of its offsets, two for each node."""
    if part.has_pairs:
        return memory.copy(part.offsets)
    return memory.xp.stack([part.begins, part.ends], axis=1)


def _gathered(adjacency: Adjacency, begins: Array, sizes: Array, memory: Memory) -> list[Array]:
    offsets = offsets_of(memory, sizes)
    return [
        None if column is None else memory.gather_runs(column, begins, offsets)
        for column in _columns(adjacency)
    ]


def _sort_keys(owners: Integers, columns: list[Array], bases: Integers) -> Integers:
    rows, tables, _ = columns
    return np.asarray(owners << 32 | (rows if tables is None else bases[tables] + rows))
