"""The rows that kernels wrote, as Python values."""

from __future__ import annotations

import datetime as dt
import struct
from collections.abc import Sequence
from itertools import accumulate, compress
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from graphreplay.codegen.program import ResultLayout
from graphreplay.replay.entities import fetch_cells, fetch_entities
from graphreplay.replay.packing import EPOCH
from graphreplay.storage import types
from graphreplay.storage.layout import Tag, words_of
from graphreplay.storage.store import Store
from graphreplay.storage.types import Carried, Entity, ListOf, Timestamp, Type

_DIRECT: dict[Type, str] = {types.INTEGER: "q", types.FLOAT: "d", types.BOOLEAN: "?"}
"""The types that `struct` turns into their Python values by itself."""


def _code(type_: Type) -> str:
    """One field for each value; a wide one comes out as its 16 bytes."""
    return _DIRECT.get(type_) or ("16s" if words_of(type_) == 2 else "q")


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

    def columns(self, rows: bytes, spill: bytes, store: Store) -> list[Sequence[Any]]:
        cells = self.layout.cells
        if not rows:
            return [[] for _ in cells]
        fields = list(zip(*self._everything(rows), strict=True))
        flags = iter(fields[len(cells) :])
        return [
            _decode(
                cell.type, values, () if cell.null_offset is None else next(flags), spill, store
            )
            for cell, values in zip(cells, fields, strict=False)
        ]

    def field(self, rows: bytes, offset: int, dtype: str) -> NDArray[Any]:
        """One field of every row, as a view."""
        size = self.layout.row_size
        layout = {"names": ["field"], "formats": [dtype], "offsets": [offset], "itemsize": size}
        return np.frombuffer(rows, np.dtype(layout))["field"]  # type: ignore[call-overload, no-any-return]

    def in_order(self, rows: bytes) -> bytes:
        """Finish an order that kernels could not place rows by, because it has gaps."""
        if not self.layout.order_offsets or len(rows) <= self.layout.row_size:
            return rows
        keys = [self.field(rows, offset, "i8") for offset in reversed(self.layout.order_offsets)]
        table = np.frombuffer(rows, np.int64).reshape(len(keys[0]), -1)
        return table[np.lexsort(keys)].tobytes()


def _decode(
    type_: Type, fields: Sequence[Any], nulls: Sequence[bool], spill: bytes, store: Store
) -> Sequence[Any]:
    if True in nulls:
        present = list(compress(fields, (not null for null in nulls)))
        values = iter(_decode(type_, present, (), spill, store))
        return [None if null else next(values) for null in nulls]
    if type_ in _DIRECT or not fields:
        return fields
    if type_ is types.STRING:
        return [spill[at : at + size].decode() for at, size in _pairs(fields)]
    if type_ is types.DATE:
        return [dt.date.fromordinal(EPOCH.toordinal() + days) for days in fields]
    match type_:
        case Timestamp():
            # Python's datetime stops at microseconds; with pandas, Arrow can give finer ones.
            if type_.nanoseconds and not any(ticks % 1000 for ticks in fields):
                fields, type_ = [ticks // 1000 for ticks in fields], Timestamp(False, type_.zone)
            return list(pa.array(fields, type_.arrow).to_pylist())
        case ListOf():
            return _lists(type_.item, _pairs(fields), spill, store)
        case Entity():
            return fetch_entities(store, type_.kind, fields)
        case Carried():
            return fetch_cells(store, type_, fields)
    return [_untagged(field, spill) for field in fields]


def _pairs(fields: Sequence[bytes]) -> list[tuple[int, int]]:
    return list(struct.iter_unpack("<qq", b"".join(fields)))


def _lists(item: Type, spans: list[tuple[int, int]], spill: bytes, store: Store) -> list[Any]:
    width = 8 * words_of(item)
    form = _format([(0, _code(item)), (width, "?")], width + 8)
    raw = b"".join([spill[at : at + size * form.size] for at, size in spans])
    fields, nulls = zip(*form.iter_unpack(raw), strict=True) if raw else ((), ())
    items = list(_decode(item, fields, nulls, spill, store))
    ends = accumulate(size for _, size in spans)
    return [items[end - size : end] for end, (_, size) in zip(ends, spans, strict=True)]


def _untagged(field: bytes, spill: bytes) -> Any:
    bits, size, tag = struct.unpack("<qII", field)
    if tag == Tag.STRING:
        return spill[bits : bits + size].decode()
    if tag == Tag.FLOAT:
        return struct.unpack_from("<d", field)[0]
    return bool(bits) if tag == Tag.BOOLEAN else bits
