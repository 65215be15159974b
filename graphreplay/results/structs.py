"""Nodes, relationships and paths as Arrow structs, taken from the stored tables.

A struct has a field for each property of the entity's tables, whichever rows came back.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping

import numpy as np
import pyarrow as pa

from graphreplay.common.types import Entity, Kind
from graphreplay.storage import objects, subsets
from graphreplay.storage.device import DeviceArray, DeviceTable, offsets_of
from graphreplay.storage.memory import HOST, Array, Memory
from graphreplay.storage.store import End, Store
from graphreplay.storage.subsets import Integers
from graphreplay.storage.tables import Table


class NoArrowTypeError(Exception):
    """Whole-column work cannot give this column one type."""


def struct(fields: Mapping[str, pa.Array], size: int, nulls: pa.Array | None = None) -> pa.Array:
    if not fields:
        return pa.Array.from_buffers(pa.struct([]), size, [None], children=[])
    return pa.StructArray.from_arrays([*fields.values()], [*fields], mask=nulls)


def lists(
    memory: Memory, starts: Array, items: pa.Array, nulls: pa.Array | None = None
) -> pa.Array:
    """`starts` ends with the number of items."""
    if len(items) >= 2**31:
        return pa.LargeListArray.from_arrays(memory.download(starts), items, mask=nulls)
    return pa.ListArray.from_arrays(memory.download(starts.astype(np.int32)), items, mask=nulls)


def entities(store: Store, type_: Entity, chosen: Array) -> pa.Array:
    """Here and below, `chosen` is in either memory."""
    memory = store.memory if store.memory.holds(chosen) else HOST
    own = struct(properties(store, type_, chosen), len(chosen))
    names, tables = store.names(type_.kind), chosen >> 32
    texts = pa.array([name for own in names for name in own], pa.string())
    if type_.kind is Kind.NODE:
        counts = np.array([*map(len, names)], np.int64)
        starts = offsets_of(memory, memory.put(counts)[tables])
        places = firsts = memory.put(np.cumsum(counts) - counts)[tables]
        if (counts != 1).any():
            places = memory.gather_runs(memory.put(np.arange(len(texts))), firsts, starts)
        labels = lists(memory, starts, _taken(memory, texts, places))
        return struct({"labels": labels, "properties": own}, len(chosen))
    fields = {"type": _taken(memory, texts, tables), "properties": own}
    for end in End:
        adj_lists = store.adj_lists(type_.tables, end is End.SOURCE, end is End.TARGET)
        at_end = Entity(Kind.NODE, tuple(sorted({one.source_table for one in adj_lists})))
        nodes = subsets.ends(store, memory.download(chosen.copy()), end)
        fields[end.value] = entities(store, at_end, memory.put(nodes))
    return struct(fields, len(chosen))


def _taken(memory: Memory, texts: pa.Array, places: Array) -> pa.Array:
    if not memory.is_gpu:
        return texts.take(places)
    return DeviceArray.of_arrow(texts).to(memory).take(places).downloaded()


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
        "nodes": lists(HOST, node_starts, entities(store, nodes, visited)),
        "relationships": lists(HOST, starts, entities(store, edges, steps)),
    }
    return struct(fields, len(firsts))


def properties(store: Store, type_: Entity, chosen: Array) -> dict[str, pa.Array]:
    columns = _gathered(store, type_, chosen, lambda table: [*table.types])
    if any(pa.types.is_union(column.type) for column in columns.values()):
        raise NoArrowTypeError
    return columns


def property_column(store: Store, type_: Entity, chosen: Array, name: str) -> pa.Array:
    return _gathered(store, type_, chosen, lambda table: [name] * (name in table.types))[name]


def _gathered(
    store: Store, type_: Entity, chosen: Array, names: Callable[[Table], list[str]]
) -> dict[str, pa.Array]:
    own = {
        number: store.properties_for(type_.kind, number, len(chosen)).select(
            names(store.tables(type_.kind)[number])
        )
        for number in type_.tables
    }
    if any(field.type == objects.OBJECTS for table in own.values() for field in table.schema):
        raise NoArrowTypeError
    if store.memory.holds(chosen) and [*map(type, own.values())] != [DeviceTable]:
        chosen = store.memory.download(chosen.copy())
    return {name: _whole(subsets.decoded(c)) for name, c in subsets.gathered(own, chosen).items()}


def _whole(column: pa.ChunkedArray) -> pa.Array:
    return column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()
