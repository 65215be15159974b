"""The rows that kernels wrote, as the host's values."""

from __future__ import annotations

import struct
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import accumulate, compress, islice
from typing import Any

import numpy as np
from numpy.typing import NDArray

from graphreplay.codegen.program import ResultLayout
from graphreplay.common import deadline, types
from graphreplay.common.caching import cached_property
from graphreplay.common.types import Entity, ListOf, Record, Type
from graphreplay.functions.values import EntityRef
from graphreplay.host.records import make_all
from graphreplay.storage.encodings import encoding_of, words_of
from graphreplay.storage.encodings.primitives import SPAN
from graphreplay.storage.store import Store

_DIRECT: dict[Type, str] = {types.INTEGER: "q", types.FLOAT: "d", types.BOOLEAN: "?"}
"""The types that `struct` turns into their Python values by itself."""
_BATCH = 4096


def _code(type_: Type) -> str:
    """One field for each value; a wide one comes out as its bytes."""
    return f"{8 * words_of(type_)}s" if types.is_nested(type_) else encoding_of(type_).code


def _format(fields: Sequence[tuple[int, str]], size: int) -> struct.Struct:
    """The struct of `size` bytes with each code at its offset."""
    text, end = "<", 0
    for offset, code in fields:
        text += f"{offset - end}x{code}"
        end = offset + struct.calcsize(code)
    return struct.Struct(f"{text}{size - end}x")


class Reader:
    def __init__(self, layout: ResultLayout) -> None:
        self.layout = layout
        values = [(cell.offset, _code(cell.type)) for cell in layout.cells]
        flags = [(cell.null_offset, "?") for cell in layout.cells if cell.null_offset is not None]
        self._everything = _format([*values, *flags], layout.row_size).iter_unpack
        direct = all(cell.type in _DIRECT for cell in layout.cells)
        self.direct = _format(values, layout.row_size).iter_unpack if direct else None
        """Unpacks whole rows, if they hold only numbers and booleans and none is null."""

    def __reduce__(self) -> tuple[Any, ...]:
        return Reader, (self.layout,)

    @cached_property
    def sorted(self) -> Reader:
        """A reader of rows that are in their final order already."""
        return Reader(replace(self.layout, order_offsets=()))

    @cached_property
    def tuples(self) -> Callable[[bytes, bytes], list[tuple[Any, ...]]] | None:
        """Gives the rows from their bytes and their heap, unless some need more than unpacking.

        One comprehension, written for this layout, is several times quicker than going by columns.
        Its text is made only of the numbers of columns.
        """
        fields, flags, values = {}, {}, []
        for n, cell in enumerate(self.layout.cells):
            if cell.type is types.STRING:
                fields[f"at{n}, size{n}"] = cell.offset, "qq"
                values.append(f"result_heap[at{n} : at{n} + size{n}].decode()")
            elif cell.type in _DIRECT:
                fields[f"value{n}"] = cell.offset, _DIRECT[cell.type]
                values.append(f"value{n}")
            else:
                return None
            if cell.null_offset is not None:
                flags[f"null{n}"] = cell.null_offset, "?"
                values[-1] = f"None if null{n} else {values[-1]}"
        fields |= flags
        unpack = _format([*fields.values()], self.layout.row_size).iter_unpack
        text = f"[({', '.join(values)},) for {', '.join(fields)}, in unpack(rows)]"
        return eval(f"lambda rows, result_heap: {text}", {"unpack": unpack})  # type: ignore[no-any-return]

    def columns(self, rows: bytes, result_heap: bytes, store: Store | None) -> list[Sequence[Any]]:
        """With no store, each record is left as a list of its fields."""
        cells, decode = self.layout.cells, _Decoder(result_heap, store).values
        if not rows:
            return [[] for _ in cells]
        fields = _transposed(self._everything(rows))
        flags = iter(fields[len(cells) :])
        return [
            decode(cell.type, values, () if cell.null_offset is None else next(flags))
            for cell, values in zip(cells, fields, strict=False)
        ]

    def field(self, rows: bytes, offset: int, dtype: str) -> NDArray[Any]:
        """One field of every row, as a view."""
        size = self.layout.row_size
        return np.ndarray(len(rows) // size, dtype, rows, offset if rows else 0, size)

    def in_order(self, rows: bytes) -> bytes:
        """Finish an order that kernels could not place rows by, because it has gaps."""
        if not self.layout.order_offsets or len(rows) <= self.layout.row_size:
            return rows
        keys = [self.field(rows, offset, "i8") for offset in reversed(self.layout.order_offsets)]
        if (keys[-1][1:] > keys[-1][:-1]).all():
            return rows
        table = np.frombuffer(rows, np.int64).reshape(len(keys[0]), -1)
        return table.take(sorting_order(keys), axis=0).tobytes()


def sorting_order(keys: Sequence[NDArray[np.int64]]) -> NDArray[np.intp]:
    """A stable sort by integers that are not negative, of which the last counts most."""
    # NumPy sorts by radix up to 16 bits, which is several times quicker.
    return np.lexsort([key.astype(np.min_scalar_type(key.max(initial=0))) for key in keys])


def _transposed(rows: Iterable[tuple[Any, ...]]) -> list[list[Any]]:
    """In batches, as nothing can stop one `zip`."""
    columns, rest = list[list[Any]](), iter(rows)
    while batch := list(islice(rest, _BATCH)):
        deadline.check()
        columns = columns or [[] for _ in batch[0]]
        for column, part in zip(columns, zip(*batch, strict=True), strict=True):
            column += part
    return columns


@dataclass(frozen=True)
class _Decoder:
    heap: bytes
    store: Store | None

    def values(self, type_: Type, fields: list[Any], nulls: Sequence[bool]) -> list[Any]:
        deadline.check()  # host operators read their rows here
        if True in nulls:
            present = list(compress(fields, (not null for null in nulls)))
            values = iter(self.values(type_, present, ()))
            return [None if null else next(values) for null in nulls]
        if not fields:
            return fields
        match type_:
            case Record():
                return self._records(type_, fields)
            case ListOf():
                return self._lists(type_.item, [*map(SPAN.unpack, fields)])
            case Entity():
                return [EntityRef(type_.kind, entity) for entity in fields]
        return encoding_of(type_).unpack(fields, self.heap)

    def _items(self, type_: Type, raw: bytes) -> list[Any]:
        """Values that are each followed by a null flag."""
        width = 8 * words_of(type_)
        form = _format([(0, _code(type_)), (width, "?")], width + 8)
        fields, nulls = _transposed(form.iter_unpack(raw)) or ([], [])
        return self.values(type_, fields, nulls)

    def _records(self, type_: Record, fields: list[bytes]) -> list[Any]:
        sizes = [8 * words_of(field) + 8 for field in type_.fields]
        columns = [
            self._items(field, b"".join([raw[end - size : end] for raw in fields]))
            for field, size, end in zip(type_.fields, sizes, accumulate(sizes), strict=True)
        ]
        rows = [*zip(*columns, strict=True)]
        return make_all(rows, type_, self.store) if self.store else rows

    def _lists(self, item: Type, spans: list[tuple[int, int]]) -> list[Any]:
        width = 8 * words_of(item) + 8
        raw = b"".join([self.heap[at : at + size * width] for at, size in deadline.checked(spans)])
        items, ends = self._items(item, raw), accumulate(size for _, size in spans)
        return [items[end - size : end] for (_, size), end in zip(spans, ends, strict=True)]
