"""Projections: the part of a graph that an algorithm runs on, as one adjacency over ordinals.

Nodes are numbered across the chosen node tables, and relationships across the chosen edge tables.
A projection is built at its first use, and lasts as long as the store.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from graphreplay.common import limits
from graphreplay.common.types import FLOAT, Kind
from graphreplay.storage.memory import Array
from graphreplay.storage.segments import merged
from graphreplay.storage.store import End, Store

_NO_KEYS = pa.schema({"integer": pa.int64(), "string": pa.large_string()}).empty_table()
_OUTSIDE = -(2**31)
"""The base of a table that is not chosen, which keeps all its ordinals negative."""


@dataclass(frozen=True, slots=True)
class Projection:
    """It describes itself as the `Projection` of algorithms/graph.h."""

    tables: tuple[int, ...]
    ways: tuple[tuple[int, bool], ...]
    """Edge tables in order, each with whether it is followed forward. One may stand twice."""
    weight: str | None
    record_words = 5

    def __len__(self) -> int:
        return 1

    def fill(self, store: Store) -> list[tuple[int, ...]]:
        with store.memory.active():
            offsets, neighbours, edges, weights, has_bad_weight = store.derived(
                self, lambda: _with_check(*(_stored(store, self) or _built(store, self)))
            )
        addresses = map(store.memory.address, (offsets, neighbours, edges, weights))
        *others, of_weights = addresses
        size = len(neighbours) | has_bad_weight << 32
        return [(*others, of_weights if self.weight else 0, size)]


@dataclass(frozen=True, slots=True)
class KeyRanks:
    """The address of each node's place in the order of keys, integers first."""

    tables: tuple[int, ...]
    record_words = 1

    def __len__(self) -> int:
        return 1

    def fill(self, store: Store) -> list[tuple[int, ...]]:
        def build() -> tuple[Array]:
            keys = [store.nodes[number].keys for number in self.tables]
            tables = (
                pa.table(
                    {"integer": own.cast(pa.int64())}
                    if pa.types.is_integer(own.type)
                    else {"string": own.cast(pa.large_string())}
                )
                for own in keys
            )
            both = pa.concat_tables([_NO_KEYS, *tables], promote_options="default")
            order = pc.sort_indices(both, [(name, "ascending") for name in both.column_names])
            ranks = np.empty(len(order), np.uint32)
            ranks[order.to_numpy()] = np.arange(len(order))
            return (store.memory.put(ranks),)

        with store.memory.active():
            return [(store.memory.address(*store.derived(self, build)),)]


def _stored(store: Store, projection: Projection) -> tuple[Array, ...] | None:
    """One way along one edge table, within one node table, is an adjacency that the store has."""
    if len(projection.tables) != 1 or len(projection.ways) != 1:
        return None
    (table,), ((number, forward),), name = projection.tables, projection.ways, projection.weight
    adjacency = store.adjacency(number, forward)
    parts = adjacency.by_source
    if parts.keys() != {table} or parts[table].neighbour_tables != (table,):
        return None
    limits.ALGORITHM_NODES.check(store.nodes[table].size)
    memory, weights = store.memory, np.zeros(0)
    if name:
        weights, is_present = _weights_of(store, number, name)
        if not is_present.all():
            return None
    adjacency, weights = merged(adjacency, memory), memory.put(weights)
    if name:
        weights = memory.map_rows(weights.take, weights.dtype, adjacency.edge_rows)
    offsets = adjacency.by_source[table].offsets
    return offsets, adjacency.neighbour_rows, adjacency.edge_rows, weights


def _built(store: Store, projection: Projection) -> tuple[Array, ...]:
    """A relationship with a null weight is left out, and a self-loop is followed only once."""
    memory, bases, count = store.memory, np.full(len(store.bases), _OUTSIDE), 0
    for number in projection.tables:
        bases[number], count = count, limits.ALGORITHM_NODES.check(count + store.nodes[number].size)
    parts: list[tuple[Array, ...]] = [
        (*[np.zeros(0, np.int32)] * 2, np.zeros(0, np.uint32), np.zeros(0))
    ]
    first = 0
    for number in dict(projection.ways):
        sources, targets = (store.ordinals(number, end, bases) for end in End)
        is_kept, weights = (sources | targets) >= 0, np.zeros(0)
        if projection.weight:
            weights, is_present = _weights_of(store, number, projection.weight)
            is_kept &= is_present
        edges = np.arange(first, first := first + len(sources), dtype=np.uint32)
        for forward in (way for table, way in projection.ways if table == number):
            own: tuple[Array, ...] = (*(sources, targets)[:: 1 if forward else -1], edges, weights)
            parts.append(own if is_kept.all() else tuple(c[is_kept[: len(c)]] for c in own))
            is_kept = is_kept & (sources != targets)
    limits.ALGORITHM_ARCS.check(max(first, sum(len(part[0]) for part in parts)))
    sources, targets, edges, weights = (
        memory.put(np.concatenate(c)) for c in zip(*parts, strict=True)
    )
    if len(sources):
        sources, targets, order = memory.sort_pairs(sources, targets, count)
        edges, weights = (
            memory.map_rows(column.take, column.dtype, order) if len(column) else column
            for column in (edges, weights)
        )
    return memory.run_starts(sources, 0, count), targets, edges, weights


def _weights_of(store: Store, number: int, name: str) -> tuple[Array, NDArray[np.bool_]]:
    """On the host, with which of them are not null."""
    size = store.edges[number].size
    if name not in store.edges[number].types:
        return np.zeros(size), np.zeros(size, bool)
    column = store.column(Kind.RELATIONSHIP, number, name, FLOAT)
    return store.memory.to_host(column.words).reshape(-1).view(np.float64), column.present()


def _with_check(*arrays: Array) -> tuple[Array | bool, ...]:
    weights = arrays[-1]
    is_good = not len(weights) or bool(weights.min() >= 0 and weights.max() < np.inf)
    return *arrays, not is_good
