"""Nodes, relationships and paths as Arrow structs, taken from the stored tables.

A struct has a field for each property of the entity's tables, whichever rows came back.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping

import numpy as np
import pyarrow as pa

from graphreplay.common.types import Entity, Kind
from graphreplay.storage import objects, offsets, subsets
from graphreplay.storage.store import End, Store, Table
from graphreplay.storage.subsets import Integers


class NoArrowTypeError(Exception):
    """Whole-column work cannot give this column one type."""


def struct(fields: Mapping[str, pa.Array], size: int, nulls: pa.Array | None = None) -> pa.Array:
    if not fields:
        return pa.Array.from_buffers(pa.struct([]), size, [None], children=[])
    return pa.StructArray.from_arrays([*fields.values()], [*fields], mask=nulls)


def lists(starts: Integers, items: pa.Array, nulls: pa.Array | None = None) -> pa.Array:
    """`starts` ends with the number of items."""
    if len(items) >= 2**31:
        return pa.LargeListArray.from_arrays(starts, items, mask=nulls)
    return pa.ListArray.from_arrays(starts.astype(np.int32), items, mask=nulls)


def entities(store: Store, type_: Entity, chosen: Integers) -> pa.Array:
    own = struct(properties(store, type_, chosen), len(chosen))
    names, tables = store.names(type_.kind), chosen >> 32
    if type_.kind is Kind.NODE:
        return struct({"labels": _labels(names, tables), "properties": own}, len(chosen))
    fields = {"type": pa.array([name for (name,) in names], pa.string()).take(tables)}
    fields["properties"] = own
    for end in End:
        adj_lists = store.adj_lists(type_.tables, end is End.SOURCE, end is End.TARGET)
        at_end = Entity(Kind.NODE, tuple(sorted({one.source_table for one in adj_lists})))
        fields[end.value] = entities(store, at_end, subsets.ends(store, chosen, end))
    return struct(fields, len(chosen))


def _labels(names: list[tuple[str, ...]], tables: Integers) -> pa.Array:
    """Arrow takes strings several times as quickly as it takes lists of them."""
    counts = np.array([*map(len, names)], np.int64)
    sizes, firsts = counts[tables], (np.cumsum(counts) - counts)[tables]
    starts = np.concatenate([[0], np.cumsum(sizes)])
    is_one_each = bool((sizes == 1).all())
    places = (
        firsts if is_one_each else np.repeat(firsts - starts[:-1], sizes) + np.arange(starts[-1])
    )
    return lists(
        starts, pa.array([name for own in names for name in own], pa.string()).take(places)
    )


def paths(
    store: Store, nodes: Entity, edges: Entity, firsts: Integers, starts: Integers, steps: Integers
) -> pa.Array:
    """Path `p` leaves `firsts[p]` along the relationships of `steps` from `starts[p]`."""
    # The XOR of a relationship's ends turns either into the other, whichever way it is walked.
    turns = subsets.ends(store, steps, End.SOURCE) ^ subsets.ends(store, steps, End.TARGET)
    so_far = np.bitwise_xor.accumulate(np.insert(turns, starts[:-1], 0))
    node_starts = starts + np.arange(len(starts))
    visited = so_far ^ np.repeat(firsts ^ so_far[node_starts[:-1]], np.diff(node_starts))
    fields = {
        "nodes": lists(node_starts, entities(store, nodes, visited)),
        "relationships": lists(starts, entities(store, edges, steps)),
    }
    return struct(fields, len(firsts))


def properties(store: Store, type_: Entity, chosen: Integers) -> dict[str, pa.Array]:
    columns = _gathered(store, type_, chosen, lambda table: [*table.types])
    if any(pa.types.is_union(column.type) for column in columns.values()):
        raise NoArrowTypeError
    return columns


def property_column(store: Store, type_: Entity, chosen: Integers, name: str) -> pa.Array:
    return _gathered(store, type_, chosen, lambda table: [name] * (name in table.types))[name]


def _gathered(
    store: Store, type_: Entity, chosen: Integers, names: Callable[[Table], list[str]]
) -> dict[str, pa.Array]:
    tables = {number: store.tables(type_.kind)[number] for number in type_.tables}
    own = {number: table.properties.select(names(table)) for number, table in tables.items()}
    if any(field.type == objects.OBJECTS for table in own.values() for field in table.schema):
        raise NoArrowTypeError
    columns = subsets.gathered(own, chosen)
    return {name: _whole(offsets.in_utc(subsets.decoded(c))) for name, c in columns.items()}


def _whole(column: pa.Array | pa.ChunkedArray) -> pa.Array:
    if not isinstance(column, pa.ChunkedArray):
        return column
    return column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()
