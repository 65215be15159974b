"""The rows that kernels wrote, as Arrow columns. All work is on whole columns."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import pairwise
from typing import Any, TypeAlias

import numpy as np
import pyarrow as pa

from graphreplay.codegen.program import ResultCell, ResultLayout
from graphreplay.common import types
from graphreplay.common.threads import in_parallel, thread_count
from graphreplay.common.types import Entity, Form, ListOf, Record, Type
from graphreplay.host.packing import ResultHeap
from graphreplay.results import structs
from graphreplay.results.structs import NoArrowTypeError
from graphreplay.storage.device import DeviceArray, offsets_of, to_arrow
from graphreplay.storage.encodings import encoding_of, words_of
from graphreplay.storage.encodings.base import Cells
from graphreplay.storage.memory import HOST, Array, Memory
from graphreplay.storage.store import Store

Column: TypeAlias = pa.Array | pa.ChunkedArray | None
"""None if only Python has a type for its values."""

_LEAST_ROWS, _MOST_ROWS = 10_000, 1 << 17
"""For one thread to take at a time: enough to pay for that, and few enough to stay in its cache."""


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


def downloaded(cells: Sequence[Cells]) -> list[Cells]:
    """The columns of one result, in the host's memory."""
    download = cells[0].memory.download
    table, heap = download(cells[0].table), download(cells[0].heap)
    masks = (None if own.valid is None else download(own.valid) for own in cells)
    return [
        Cells(HOST, table, own.offset, mask, heap) for own, mask in zip(cells, masks, strict=True)
    ]


def columns_of(given: Sequence[Type], cells: Sequence[Cells], store: Store) -> list[Column]:
    """A large result in the host's memory is shared out among its cores."""
    count = len(cells[0])
    if count < 2 * _LEAST_ROWS or cells[0].memory.is_gpu:
        return [_column(*pair, store) for pair in zip(given, cells, strict=True)]
    parts = max(min(thread_count(), count // _LEAST_ROWS), -(-count // _MOST_ROWS))

    def chunks(span: tuple[int, int]) -> list[Column]:
        pairs = zip(given, cells, strict=True)
        return [_column(type_, own.rows(slice(*span)), store) for type_, own in pairs]

    def joined(type_: Type, whole: Cells, own: Sequence[Column]) -> Column:
        if any(chunk is None for chunk in own):
            return None
        if all(chunk.type == own[0].type for chunk in own):  # type: ignore[union-attr]
            return pa.chunked_array(own)
        return _column(type_, whole, store)  # the values have a say in its type

    spans = pairwise(count * part // parts for part in range(parts + 1))
    return [*map(joined, given, cells, zip(*in_parallel(chunks, spans), strict=True))]


def column_of_values(type_: Type, values: list[Any], store: Store) -> Column:
    """The host's values, as the column that kernels' would give."""
    if type_ is types.DYNAMIC:
        return None
    heap, words = ResultHeap(), words_of(type_)
    items = b"".join([heap.item(value, type_) for value in values])
    table = np.frombuffer(items, np.int64).reshape(len(values), words + 1)
    cells = Cells(HOST, table, 0, None, np.frombuffer(heap.data, np.uint8))
    return _column(type_, cells.item(0, words), store)


def device_column(type_: Type, cells: Cells) -> DeviceArray | None:
    """In memory of its own, unless only the host can build it."""
    if types.is_nested(type_) or isinstance(type_, Entity):
        return None
    column = encoding_of(type_).export(cells)
    return column if isinstance(column, DeviceArray) else None


def _column(type_: Type, cells: Cells, store: Store) -> Column:
    with suppress(NoArrowTypeError):
        return _array(type_, cells, store)
    return None


def _array(type_: Type, cells: Cells, store: Store) -> pa.Array:
    match type_:
        case ListOf():
            offsets, items = _items(type_, cells)
            return structs.lists(offsets, _part(type_.item, items, store), _nulls(cells))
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
    return None if cells.valid is None else pa.array(~cells.memory.get(cells.valid))


def _items(type_: ListOf, cells: Cells) -> tuple[Array, Cells]:
    """Where each list starts among the items of all, and those."""
    memory, words = cells.memory, words_of(type_.item)
    offsets = offsets_of(memory, cells.word(1))
    heap = cells.heap.view(np.int64)
    table = memory.gather_runs(heap, cells.word(0) // 8, offsets * (words + 1))
    items = Cells(memory, table.reshape(-1, words + 1), 0, None, cells.heap)
    return memory.download(offsets), items.item(0, words)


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
        places = pa.array(np.cumsum(valid) - 1, mask=~valid)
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
    return structs.paths(store, owner, edges.item, first.word(), offsets, items.word())
