"""The rows that kernels wrote, as Arrow columns. All work is on whole columns."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import replace
from typing import Any, TypeAlias

import numpy as np
import pyarrow as pa

from graphreplay.codegen.program import ResultCell, ResultLayout
from graphreplay.common import types
from graphreplay.common.types import Entity, Form, ListOf, Record, Type
from graphreplay.host.packing import ResultHeap
from graphreplay.results import structs
from graphreplay.results.structs import NoArrowTypeError
from graphreplay.storage.device import DeviceArray, offsets_of, to_arrow
from graphreplay.storage.encodings import encoding_of, words_of
from graphreplay.storage.encodings.base import Cells
from graphreplay.storage.memory import HOST, Array, Memory
from graphreplay.storage.store import Store

Column: TypeAlias = pa.Array | None
"""None if only Python has a type for its values."""


def cells_of(
    layout: ResultLayout, rows: Array, heap: Array, has_nulls: bool, memory: Memory
) -> list[Cells]:
    """The columns of a result whose bytes are in `memory`, in the order of its rows."""
    table = rows.view(np.int64).reshape(-1, layout.row_size // 8)
    if layout.order_offsets and len(table) > 1:
        keys = [table[:, offset // 8] for offset in reversed(layout.order_offsets)]
        table = table[memory.xp.lexsort(memory.xp.stack(keys))]
    whole = Cells(memory, table, 0, None, heap)

    def of(cell: ResultCell) -> Cells:
        is_full = cell.null_offset is None or not has_nulls
        valid = None if is_full else ~whole.flag(cell.null_offset or 0)
        return Cells(memory, table, cell.offset, valid, heap)

    return [*map(of, layout.cells)]


def column_of_values(type_: Type, values: list[Any], store: Store) -> Column:
    """The host's values, as the column that kernels' would give."""
    if type_ is types.DYNAMIC:
        return None
    heap, words = ResultHeap(), words_of(type_)
    items = b"".join([heap.item(value, type_) for value in values])
    table = np.frombuffer(items, np.int64).reshape(len(values), words + 1)
    cells = Cells(HOST, table, 0, None, np.frombuffer(heap.data, np.uint8))
    return column_of(type_, cells.item(0, words), store)


def device_column(type_: Type, cells: Cells) -> DeviceArray | None:
    """In memory of its own, unless only the host can build it."""
    if types.is_nested(type_) or isinstance(type_, Entity):
        return None
    column = encoding_of(type_).export(cells)
    return column if isinstance(column, DeviceArray) else None


def column_of(type_: Type, cells: Cells, store: Store) -> Column:
    with suppress(NoArrowTypeError):
        return _array(type_, cells, store)
    return None


def _array(type_: Type, cells: Cells, store: Store) -> pa.Array:
    match type_:
        case ListOf():
            offsets, items = _items(type_, cells)
            return structs.lists(
                cells.memory, offsets, _part(type_.item, items, store), _nulls(cells)
            )
        case Record(form=Form.MAP):
            fields = map(_part, type_.fields, _fields(type_, cells), [store] * len(type_.names))
            return structs.struct(
                dict(zip(type_.names, fields, strict=True)), len(cells), _nulls(cells)
            )
        case Record(form=Form.LIST):
            raise NoArrowTypeError
        case Entity() | Record():
            return _of_entities(type_, cells, store)
    return to_arrow(encoding_of(type_).export(cells))


def _part(type_: Type, cells: Cells, store: Store) -> pa.Array:
    """Few libraries take a union inside another type."""
    if pa.types.is_union((array := _array(type_, cells, store)).type):
        raise NoArrowTypeError
    return array


def _nulls(cells: Cells) -> pa.Array | None:
    return None if cells.valid is None else pa.array(~cells.memory.download(cells.valid))


def _items(type_: ListOf, cells: Cells) -> tuple[Array, Cells]:
    """Where each list starts among the items of all, and those."""
    memory, words = cells.memory, words_of(type_.item)
    offsets = offsets_of(memory, cells.word(1))
    heap = cells.heap.view(np.int64)
    table = memory.gather_runs(heap, cells.word(0) // 8, offsets * (words + 1))
    items = Cells(memory, table.reshape(-1, words + 1), 0, None, cells.heap)
    return offsets, items.item(0, words)


def _fields(type_: Record, cells: Cells) -> list[Cells]:
    fields, offset = [], 0
    for words in map(words_of, type_.fields):
        fields.append(cells.item(offset, words))
        offset += 8 * (words + 1)
    return fields


def _of_entities(type_: Entity | Record, cells: Cells, store: Store) -> pa.Array:
    """These are read from the stored tables, for the rows that are not null."""
    valid = cells.valid if isinstance(type_, Entity) else _fields(type_, cells)[0].valid
    if valid is not None:
        present = replace(cells.rows(valid), valid=None)
        flags = cells.memory.download(valid)
        places = pa.array(np.cumsum(flags) - 1, mask=~flags)
        return _of_entities(type_, present, store).take(places)
    if isinstance(type_, Entity):
        return structs.entities(store, type_, cells.word())
    owner, (first, *rest) = type_.fields[0], _fields(type_, cells)
    assert isinstance(owner, Entity)
    if type_.form is Form.PROPERTY:
        return structs.property_column(store, owner, first.word(), *type_.names)
    if type_.form is Form.PROPERTIES:
        entries = zip(type_.names, type_.fields[1:], rest, strict=True)
        added = {name: _part(field, own, store) for name, field, own in entries}
        return structs.struct(structs.properties(store, owner, first.word()) | added, len(cells))
    edges = type_.fields[1]
    assert isinstance(edges, ListOf)
    assert isinstance(edges.item, Entity)
    offsets, items = _items(edges, rest[0])
    parts = (cells.memory.download(part.copy()) for part in (first.word(), offsets, items.word()))
    return structs.paths(store, owner, edges.item, *parts)
