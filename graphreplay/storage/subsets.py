"""Some of a store's nodes and relationships, given as entities: as columns, or as a store."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from graphreplay.common import deadline, types
from graphreplay.common.threads import in_spans
from graphreplay.common.types import Kind
from graphreplay.storage import layout, objects, offsets
from graphreplay.storage.adjacency import Adjacency, build_adjacency
from graphreplay.storage.keys import build_index
from graphreplay.storage.memory import Array
from graphreplay.storage.store import End, Store, ordinals_of
from graphreplay.storage.tables import RowBatch, Table

Integers = NDArray[np.int64]

_ROWS_FOR_A_THREAD = 1 << 14
_INTERVAL = pa.month_day_nano_interval()


class EntitySubset(NamedTuple):
    """Some nodes or some relationships, in order, with columns to add to them."""

    entities: Integers
    before: dict[str, pa.Array]
    after: dict[str, pa.Array]
    """Added columns go before or after the table's own, and replace any of the same name."""


def entities(store: Store, kind: Kind) -> Integers:
    ranges = [np.arange(table.size) + (n << 32) for n, table in enumerate(store.tables(kind))]
    return np.concatenate([np.zeros(0, np.int64), *ranges])


def _by_table(numbers: Sequence[int], chosen: Integers) -> Iterator[tuple[Any, Integers]]:
    """For each table, of which they are in no other: where its entities are, and their rows."""
    if len(numbers) == 1:
        return iter([(np.arange(len(chosen)), chosen & 0xFFFFFFFF)])
    order = (chosen >> 32).astype(np.uint16).argsort(kind="stable")
    cuts = (chosen[order] >> 32).searchsorted(numbers[1:])
    return ((at, chosen[at] & 0xFFFFFFFF) for at in np.split(order, cuts)[: len(numbers)])


def ends(store: Store, edges: Integers, end: End) -> Integers:
    nodes = np.empty(len(edges), np.int64)
    for number, (places, rows) in enumerate(_by_table(range(len(store.edges)), edges)):
        nodes[places] = store.ends(number, end, rows)
    return nodes


def properties(store: Store, kind: Kind, chosen: Integers) -> dict[str, pa.ChunkedArray]:
    return gathered({n: table.properties for n, table in enumerate(store.tables(kind))}, chosen)


def keys(store: Store, nodes: Integers) -> pa.ChunkedArray:
    found = gathered({n: own.key_table for n, own in enumerate(store.nodes)}, nodes)
    return found.get("key", pa.chunked_array([], pa.int64()))


def gathered(tables: Mapping[int, pa.Table], chosen: Integers) -> dict[str, pa.ChunkedArray]:
    """Rows of tables with these numbers, in order. A column is null for a table that lacks it.

    Times whose zones or offsets differ are in UTC. `chosen` may be on the device of a lone table.
    """
    if not tables:
        return {}
    if len(tables) == 1:
        (table,) = tables.values()
        return _in_utc(taken(table, chosen & 0xFFFFFFFF))
    places, rows = zip(*_by_table([*tables], chosen), strict=True)
    held = [*map(_in_utc, map(taken, tables.values(), rows))]
    order = np.empty(len(chosen), np.int64)
    order[np.concatenate(places)] = np.arange(len(chosen))
    return {
        name: joined(
            [
                decoded(own[name]) if name in own else pa.chunked_array([pa.nulls(len(some))])
                for own, some in zip(held, rows, strict=True)
            ]
        ).take(order)
        for name in dict.fromkeys(name for own in held for name in own)
    }


def _in_utc(table: pa.Table) -> dict[str, pa.ChunkedArray]:
    return {name: offsets.in_utc(table[name]) for name in table.column_names}


def decoded(column: pa.ChunkedArray) -> pa.ChunkedArray:
    return column.cast(column.type.value_type) if pa.types.is_dictionary(column.type) else column


def joined(pieces: list[pa.ChunkedArray]) -> pa.ChunkedArray:
    """Where types conflict, the tables that give no values have no say, and each value of the
    others keeps its type."""
    if (column := _promoted(pieces)) is not None:
        return column
    pieces = [pa.chunked_array([pa.nulls(len(p))]) if p.null_count == len(p) else p for p in pieces]
    if (column := _promoted(pieces)) is not None:
        return column
    if any(piece.type == objects.OBJECTS for piece in pieces):
        return pa.chunked_array([objects.column_of(piece.to_pylist()) for piece in pieces])
    members = _types_of(pieces)
    codes = [members.index(piece.type) if piece.type in members else 0 for piece in pieces]
    children = [
        pa.concat_arrays(
            [p.combine_chunks() if p.type == member else pa.nulls(len(p), member) for p in pieces]
        )
        for member in members
    ]
    tags = pa.array(np.repeat(codes, [len(piece) for piece in pieces]), pa.int8())
    return pa.chunked_array([pa.UnionArray.from_sparse(tags, children)])


def _promoted(pieces: list[pa.ChunkedArray]) -> pa.ChunkedArray | None:
    """End to end in one type, if there is one that changes no value."""
    with suppress(pa.ArrowException):
        pieces = with_intervals(_in_one_zone(pieces))
        if all(types.are_alike(a, b) for a, b in combinations(_types_of(pieces), 2)):
            tables = [pa.table({"": p}) for p in pieces]
            return pa.concat_tables(tables, promote_options="permissive")[0]
    return None


def _in_one_zone(pieces: list[pa.ChunkedArray]) -> list[pa.ChunkedArray]:
    zones = [getattr(offsets.item_type(piece.type), "tz", None) for piece in pieces]
    if len({*zones} - {None}) < 2:
        return pieces
    to_utc = partial(offsets.in_zone, zone="UTC")
    pairs = zip(pieces, zones, strict=True)
    return [offsets.with_items(piece, to_utc) if zone else piece for piece, zone in pairs]


def with_intervals(pieces: list[Any]) -> list[Any]:
    """Among intervals, durations become intervals of no months and no days."""

    def intervals(durations: pa.Array) -> pa.Array:
        words = np.zeros((len(durations), 2), np.int64)
        words[:, 1] = durations.cast(pa.duration("ns")).cast(pa.int64()).fill_null(0).to_numpy()
        whole = pa.Array.from_buffers(_INTERVAL, len(words), [None, pa.py_buffer(words)])
        return pc.if_else(durations.is_valid(), whole, None)

    items = [offsets.item_type(piece.type) for piece in pieces]
    if _INTERVAL not in items:
        return pieces
    pairs = zip(pieces, map(pa.types.is_duration, items), strict=True)
    return [offsets.with_items(piece, intervals) if is_so else piece for piece, is_so in pairs]


def _types_of(pieces: list[pa.ChunkedArray]) -> list[pa.DataType]:
    return [*{str(p.type): p.type for p in pieces if not pa.types.is_null(p.type)}.values()]


def taken(table: pa.Table, rows: Integers) -> pa.Table:
    if not table.num_columns:
        return pa.table({})
    if not isinstance(table, pa.Table):
        return table.take(rows)
    if len(rows) < len(table) // 16 and len(batches := table.to_batches()) > 1:
        return _from_batches(batches, rows) if len(rows) else table[:0]
    table = table.combine_chunks() if len(rows) > _ROWS_FOR_A_THREAD else table
    return pa.concat_tables(
        in_spans(lambda span: table.take(rows[span]), len(rows), _ROWS_FOR_A_THREAD)
    )


def _from_batches(batches: list[pa.RecordBatch], rows: Integers) -> pa.Table:
    """Appends leave a table in chunks, all of which Arrow would join to take a few rows."""
    starts = np.cumsum([0, *map(len, batches)])
    owners = starts.searchsorted(rows, "right") - 1
    parts = [batches[n].take(rows[owners == n] - starts[n]) for n in np.unique(owners)]
    return pa.Table.from_batches(parts).take(np.argsort(np.argsort(owners, kind="stable")))


def spanned(store: Store, nodes: Integers, edges: Integers) -> Store:
    """The graph of some entities in any order, and of the ends of those relationships."""
    edges = np.unique(edges)
    nodes = np.unique(np.concatenate([nodes, *(ends(store, edges, end) for end in End)]))
    return subgraph(store, EntitySubset(nodes, {}, {}), EntitySubset(edges, {}, {}))


def subgraph(store: Store, nodes: EntitySubset, edges: EntitySubset) -> Store:
    """It has the same tables, so it can share compiled shapes. `nodes` has all ends of `edges`."""
    memory = store.memory
    node_parts = list(_by_table(range(len(store.nodes)), nodes.entities))
    bases = np.cumsum([0, *(len(rows) for _, rows in node_parts)], dtype=np.int64)
    kept = np.concatenate(
        [nodes.entities[:0], *(nodes.entities[places] for places, _ in node_parts)]
    )
    renumbered = np.zeros(store.node_count, np.int32)
    renumbered[ordinals_of(kept, store.bases)] = np.arange(len(kept))

    def ordinals(entities: Integers) -> NDArray[np.int32]:
        deadline.check()
        return renumbered[ordinals_of(entities, store.bases)]

    def adjacency(sources: Array, neighbours: Array) -> Adjacency:
        deadline.check()
        return build_adjacency(sources, neighbours, bases, memory)

    with memory.active():
        node_tables = []
        for table, (places, rows) in zip(store.nodes, node_parts, strict=True):
            deadline.check()
            own_keys = layout.whole(table.keys.take(rows))
            changes = _shrunk(table, places, rows, nodes)
            index = build_index(own_keys, memory)
            node_tables.append(replace(table, key_column=own_keys, index=index, **changes))
        edge_tables = []
        for number, (places, rows) in enumerate(_by_table(range(len(store.edges)), edges.entities)):
            sources, targets = (ordinals(store.ends(number, end, rows)) for end in End)
            source_array, target_array = memory.put(sources), memory.put(targets)
            edge_tables.append(
                replace(
                    store.edges[number],
                    sources=sources,
                    targets=targets,
                    bases=bases,
                    forward=adjacency(source_array, target_array),
                    backward=adjacency(target_array, source_array),
                    batches=RowBatch.at(0),
                    **_shrunk(store.edges[number], places, rows, edges),
                )
            )
    return Store(node_tables, edge_tables, bases, memory)


def _shrunk(table: Table, places: Integers, rows: Integers, chosen: EntitySubset) -> dict[str, Any]:
    part = taken(table.properties, rows)
    added = {name: column.take(places) for name, column in (chosen.before | chosen.after).items()}
    own = {name: part[name] for name in part.column_names if name not in added}
    columns = {name: added[name] for name in chosen.before if name not in chosen.after}
    columns |= own | {name: added[name] for name in chosen.after}
    return {"size": len(rows), "properties": pa.table(columns), "derived": {}}
