"""Columns in a GPU's memory, behind the few calls of Arrow's that the rest of storage makes.

The host gets a copy of a stored column only when something there reads it. In the host's own memory
such a column is a view of Arrow's buffers, so that one piece of code serves both.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from graphreplay.common.caching import cached_property
from graphreplay.storage.memory import HOST, Array, Memory

_STRINGS = (pa.string(), pa.large_string())


def can_hold(type_: pa.DataType) -> bool:
    """Whether a DeviceArray can stand for an Arrow array of this type."""
    return type_ in _STRINGS or pa.types.is_primitive(type_) or pa.types.is_decimal(type_)


def dtype_of(type_: pa.DataType) -> np.dtype[Any]:
    """What a fixed-width type is held as. Booleans take a byte each, and wide values two words."""
    if pa.types.is_temporal(type_) or pa.types.is_decimal(type_):
        return np.dtype(
            f"i{type_.byte_width}" if type_.byte_width <= 8 else f"({type_.byte_width // 8},)i8"
        )
    names = {"double": "f8", "float": "f4", "halffloat": "f2"}
    return np.dtype(names.get(str(type_), str(type_)))


@dataclass(frozen=True, eq=False)
class DeviceArray:
    """Numbers, booleans, times or strings. Nothing else writes to its arrays."""

    memory: Memory
    type: pa.DataType
    values: Array
    """One for each row, or the bytes of all strings."""
    valid: Array | None = None
    """A boolean for each row, if any may be null."""
    offsets: Array | None = None
    """For strings: 64-bit, from zero to the number of bytes."""

    @classmethod
    def of_arrow(cls, array: pa.Array) -> DeviceArray:
        type_ = array.type
        valid = array.is_valid().to_numpy(zero_copy_only=False) if array.null_count else None
        if pa.types.is_boolean(type_):
            return cls(HOST, type_, array.fill_null(False).to_numpy(zero_copy_only=False), valid)
        if type_ in (*_STRINGS, pa.string_view()):
            offsets, text = text_of(array)
            return cls(
                HOST, type_ if type_ in _STRINGS else pa.large_string(), text, valid, offsets
            )
        start = array.offset * type_.byte_width
        values = np.frombuffer(array.buffers()[1] or b"", dtype_of(type_), len(array), start)
        return cls(HOST, type_, values, valid)

    @classmethod
    def copy_of(
        cls,
        memory: Memory,
        type_: pa.DataType,
        values: Array,
        mask: Array | None = None,
        offsets: Array | None = None,
        rows: slice = slice(None),
    ) -> DeviceArray:
        """Some rows of buffers in Arrow's layout: `mask` is bytes, with a bit for each row."""
        xp = memory.xp
        first, end, _ = rows.indices(len(values) if offsets is None else len(offsets) - 1)
        with memory.active():
            valid = None
            if mask is not None:
                bits = (mask[first // 8 : -(-end // 8), None] >> xp.arange(8, dtype=xp.uint8)) & 1
                valid = bits.ravel()[first % 8 :][: end - first].astype(bool)
            if offsets is None:
                return cls(memory, type_, values[first:end].copy(), valid)
            offsets = offsets[first : end + 1].astype(xp.int64)
            text = values[int(offsets[0]) : int(offsets[-1])].copy()
            return cls(memory, pa.large_string(), text, valid, offsets - offsets[0])

    def __len__(self) -> int:
        return len(self.values) if self.offsets is None else len(self.offsets) - 1

    def __getitem__(self, row: int) -> pa.Scalar:
        return self.take(np.array([row])).on_host[0]

    @property
    def nbytes(self) -> int:
        return sum(int(a.nbytes) for a in (self.values, self.valid, self.offsets) if a is not None)

    @cached_property
    def null_count(self) -> int:
        if self.valid is None:
            return 0
        with self.memory.active():
            return len(self) - int(self.valid.sum())

    @cached_property
    def on_host(self) -> pa.Array:
        """It runs no kernel, so there is nothing for CuPy to compile."""
        return self._fetched(self.memory.get)

    def downloaded(self) -> pa.Array:
        """As `on_host`, for a result."""
        return self._fetched(self.memory.download)

    def _fetched(self, get: Callable[[Array], Any]) -> pa.Array:
        type_ = self.type
        with self.memory.active():
            parts = [values := get(self.values)]
            if self.offsets is not None:
                is_short = type_ == pa.string() and len(values) < 2**31
                parts.insert(0, get(self.offsets.astype(np.int32) if is_short else self.offsets))
                type_ = type_ if is_short else pa.large_string()
            if pa.types.is_boolean(type_):
                parts = [np.packbits(values, bitorder="little")]
            valid = None if self.valid is None else get(self.valid)
        mask = None if valid is None or valid.all() else np.packbits(valid, bitorder="little")
        buffers = [None if part is None else pa.py_buffer(part) for part in (mask, *parts)]
        return pa.Array.from_buffers(type_, len(self), buffers)

    def to(self, memory: Memory) -> DeviceArray:
        """One in the host's memory, in another."""
        with memory.active():
            values, valid, offsets = (
                None if part is None else memory.put(part)
                for part in (self.values, self.valid, self.offsets)
            )
        return DeviceArray(memory, self.type, values, valid, offsets)

    def mask(self, multiple: int = 1) -> Array:
        """The validity bits, padded to a `multiple` of bytes."""
        xp = self.memory.xp
        with self.memory.active():
            bits = xp.zeros(-(-len(self) // (8 * multiple)) * 8 * multiple, xp.uint8)
            bits[: len(self)] = 1 if self.valid is None else self.valid
            return (bits.reshape(-1, 8) << xp.arange(8, dtype=xp.uint8)).sum(axis=1, dtype=xp.uint8)

    def take(self, rows: Array) -> DeviceArray:
        with self.memory.active():
            rows = self.memory.to_device(rows)
            valid = None if self.valid is None else self.valid[rows]
            if self.offsets is None:
                return replace(self, values=self.values[rows], valid=valid)
            starts = self.offsets[rows]
            sizes = self.offsets[1:][rows] - starts
            return replace(
                gathered_text(self.memory, self.values, starts, sizes, valid), type=self.type
            )

    def filled(self) -> Array:
        """The values, with zero where a row is null."""
        if not self.null_count:
            return self.values
        with self.memory.active():
            valid = self.valid if self.values.ndim == 1 else self.valid[:, None]  # type: ignore[index]
            return self.memory.xp.where(valid, self.values, self.values.dtype.type(0))


def text_of(array: pa.Array) -> tuple[NDArray[np.int64], NDArray[np.uint8]]:
    """The offsets and UTF-8 bytes of a string array, with the first offset at zero."""
    _, offset_buffer, byte_buffer = (array := array.cast(pa.large_string())).buffers()
    if not len(array):
        return np.zeros(1, np.int64), np.zeros(0, np.uint8)
    offsets = np.frombuffer(offset_buffer, np.int64, len(array) + 1, 8 * array.offset)
    text = np.frombuffer(byte_buffer or b"", np.uint8)[offsets[0] : offsets[-1]]
    return offsets - offsets[0], text


def places_in_text(memory: Memory, offsets: Array) -> tuple[Array, Array]:
    """For each byte of all strings: its string, and its place in that."""
    every = memory.xp.arange(int(offsets[-1]))
    owners = memory.xp.searchsorted(offsets, every, side="right") - 1
    return owners, every - offsets[owners]


def gathered_text(
    memory: Memory, text: Array, starts: Array, sizes: Array, valid: Array | None
) -> DeviceArray:
    """Strings that lie anywhere in `text`."""
    offsets = offsets_of(memory, sizes)
    gathered = memory.gather_runs(text, starts, offsets)
    return DeviceArray(memory, pa.large_string(), gathered, valid, offsets)


def offsets_of(memory: Memory, sizes: Array) -> Array:
    offsets = memory.xp.zeros(len(sizes) + 1, memory.xp.int64)
    memory.xp.cumsum(sizes, out=offsets[1:])
    return offsets


def to_arrow(column: DeviceArray | pa.Array) -> pa.Array:
    """A column of a result, whose strings have 32-bit offsets where those are enough."""
    if not isinstance(column, DeviceArray):
        return column
    return (column if column.offsets is None else replace(column, type=pa.string())).downloaded()


def on_host(column: Any) -> Any:
    """A column or a table in Arrow's own form."""
    if isinstance(column, DeviceTable):
        return pa.table(column.columns, column.column_names)
    return column.on_host if isinstance(column, DeviceArray) else column


@dataclass(frozen=True, eq=False)
class DeviceTable:
    """Columns of which some are on the device. Indexing it, `take` and `slice` give Arrow's."""

    held: dict[str, DeviceArray | pa.ChunkedArray]

    def __len__(self) -> int:
        return len(next(iter(self.held.values())))

    def __getitem__(self, name: str) -> pa.ChunkedArray:
        column = self.held[name]
        return pa.chunked_array([column.on_host]) if isinstance(column, DeviceArray) else column

    @property
    def schema(self) -> pa.Schema:
        return pa.schema((name, column.type) for name, column in self.held.items())

    @property
    def column_names(self) -> list[str]:
        return list(self.held)

    @property
    def columns(self) -> list[pa.ChunkedArray]:
        return [self[name] for name in self.held]

    @property
    def num_columns(self) -> int:
        return len(self.held)

    def select(self, names: Sequence[str]) -> DeviceTable | pa.Table:
        return table_of({name: self.held[name] for name in names})

    def part(self, rows: Array) -> DeviceTable:
        """Some rows, still on the device."""
        memory = next(c.memory for c in self.held.values() if isinstance(c, DeviceArray))
        with memory.active():
            there = memory.to_device(rows)
            taken = {
                name: column.take(
                    there if isinstance(column, DeviceArray) else memory.to_host(rows)
                )
                for name, column in self.held.items()
            }
        return DeviceTable(taken)

    def take(self, rows: Any) -> pa.Table:
        taken = self.part(np.asarray(rows, np.int64) if isinstance(rows, Sequence) else rows).held
        return pa.table(
            {n: c.downloaded() if isinstance(c, DeviceArray) else c for n, c in taken.items()}
        )

    def slice(self, offset: int, length: int) -> pa.Table:
        return self.take(np.arange(offset, min(offset + length, len(self))))


def columns_in(table: DeviceTable | pa.Table) -> dict[str, DeviceArray | pa.ChunkedArray]:
    """Each column, wherever it is."""
    if isinstance(table, DeviceTable):
        return table.held
    return dict(zip(table.column_names, table.columns, strict=True))


def table_of(columns: Mapping[str, Any]) -> DeviceTable | pa.Table:
    if not any(isinstance(column, DeviceArray) for column in columns.values()):
        return pa.table(dict(columns))
    if len(sizes := {len(column) for column in columns.values()}) > 1:
        raise ValueError(f"its columns differ in length: {sorted(sizes)}")
    return DeviceTable(
        {n: pa.chunked_array([c]) if isinstance(c, pa.Array) else c for n, c in columns.items()}
    )
