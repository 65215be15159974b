"""The rows that kernels wrote, as the host's values."""

from __future__ import annotations

import struct
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import accumulate, compress, islice
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from graphreplay.codegen.program import ResultLayout
from graphreplay.common import deadline, types
from graphreplay.common.caching import cached_property
from graphreplay.common.types import Entity, ListOf, Record, Timestamp, Type
from graphreplay.host.expressions import make
from graphreplay.host.values import EntityRef, to_python
from graphreplay.storage.layout import Tag, words_of

_DIRECT: dict[Type, str] = {types.INTEGER: "q", types.FLOAT: "d", types.BOOLEAN: "?"}
"""The types that `struct` turns into their Python values by itself."""
_BATCH = 4096
_SPAN = struct.Struct("<qq")


def _code(type_: Type) -> str:
    """One field for each value; a wide one comes out as its bytes."""
    return _DIRECT.get(type_) or (f"{8 * words_of(type_)}s" if words_of(type_) > 1 else "q")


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

    def columns(self, rows: bytes, result_heap: bytes) -> list[Sequence[Any]]:
        cells = self.layout.cells
        if not rows:
            return [[] for _ in cells]
        fields = _transposed(self._everything(rows))
        flags = iter(fields[len(cells) :])
        return [
            _decode(cell.type, values, () if cell.null_offset is None else next(flags), result_heap)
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


def _decode(type_: Type, fields: list[Any], nulls: Sequence[bool], result_heap: bytes) -> list[Any]:
    deadline.check()  # host operators read their rows here
    if True in nulls:
        present = list(compress(fields, (not null for null in nulls)))
        values = iter(_decode(type_, present, (), result_heap))
        return [None if null else next(values) for null in nulls]
    if type_ in _DIRECT or type_ is types.DYNAMIC or not fields:
        return fields
    if type_ is types.STRING:
        return [result_heap[at : at + size].decode() for at, size in _spans(fields)]
    match type_:
        case Timestamp() | types.DATE | types.TIME | types.DURATION:
            return _temporal(type_, fields)
        case Record():
            sizes = [8 * words_of(field) + 8 for field in type_.fields]
            columns = [
                _items(field, b"".join([raw[end - size : end] for raw in fields]), result_heap)
                for field, size, end in zip(type_.fields, sizes, accumulate(sizes), strict=True)
            ]
            return [make(list(row), type_) for row in zip(*columns, strict=True)]
        case ListOf():
            return _lists(type_.item, list(_spans(fields)), result_heap)
        case Entity():
            return [EntityRef(type_.kind, entity) for entity in fields]
    return [_untagged(field, result_heap) for field in fields]


def _spans(fields: Sequence[bytes]) -> Iterator[tuple[int, int]]:
    return map(_SPAN.unpack, fields)


def _temporal(type_: Type, ticks: Sequence[int]) -> list[Any]:
    # Python's types stop at microseconds; with pandas, Arrow can give finer ones.
    unit = "ns" if getattr(type_, "nanoseconds", type_ is not types.DATE) else "us"
    if unit == "ns" and not any(tick % 1000 for tick in ticks):
        ticks, unit = [tick // 1000 for tick in ticks], "us"
    if isinstance(type_, Timestamp):
        arrow = pa.timestamp(unit, type_.zone)
    elif type_ is types.DATE:
        arrow = pa.date32()
    else:
        arrow = pa.time64(unit) if type_ is types.TIME else pa.duration(unit)
    return list(to_python(pa.array(ticks, arrow)))


def _items(type_: Type, raw: bytes | bytearray, result_heap: bytes) -> list[Any]:
    """Values that are each followed by a null flag."""
    width = 8 * words_of(type_)
    form = _format([(0, _code(type_)), (width, "?")], width + 8)
    fields, nulls = _transposed(form.iter_unpack(raw)) or ([], [])
    return _decode(type_, fields, nulls, result_heap)


def _lists(item: Type, spans: list[tuple[int, int]], result_heap: bytes) -> list[Any]:
    width = 8 * words_of(item) + 8
    raw = b"".join([result_heap[at : at + size * width] for at, size in deadline.checked(spans)])
    items, ends = _items(item, raw, result_heap), accumulate(size for _, size in spans)
    return [items[end - size : end] for (_, size), end in zip(spans, ends, strict=True)]


def _untagged(field: bytes, result_heap: bytes) -> Any:
    bits, size, tag = struct.unpack("<qII", field)
    if tag == Tag.STRING:
        return result_heap[bits : bits + size].decode()
    if tag == Tag.FLOAT:
        return struct.unpack_from("<d", field)[0]
    return bool(bits) if tag == Tag.BOOLEAN else bits
