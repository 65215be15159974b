"""What there is to know about a scalar type."""

from __future__ import annotations

import datetime as dt
import struct
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Protocol

import numpy as np
import pyarrow as pa

from graphreplay.storage.device import DeviceArray
from graphreplay.storage.memory import Array, Memory

Place = Callable[[Array], int]
"""Moves an array to where kernels can read it, keeps it there, and returns its address."""

WORD = struct.Struct("<q")


class Payload(Protocol):
    """Holds what packed values point to."""

    def place(self, data: bytes) -> int: ...
    def zone(self, zone: dt.tzinfo) -> int: ...


@dataclass(frozen=True)
class Cells:
    """A column as kernels wrote it: at the byte `offset` in each row of a table of words."""

    memory: Memory
    table: Array
    offset: int
    valid: Array | None
    heap: Array
    """The bytes of strings and lists."""

    def __len__(self) -> int:
        return len(self.table)

    def word(self, number: int = 0) -> Array:
        """It is zero in a null, and may be a view."""
        words = self.table[:, self.offset // 8 + number]
        return words if self.valid is None else self.memory.xp.where(self.valid, words, 0)

    def flag(self, offset: int) -> Array:
        return self.table.view(np.uint8)[:, offset] != 0

    def rows(self, which: Any) -> Cells:
        valid = None if self.valid is None else self.valid[which]
        return replace(self, table=self.table[which], valid=valid)

    def item(self, offset: int, words: int) -> Cells:
        """A value that starts so many bytes into each cell, and is followed by its null flag."""
        valid = ~self.flag(self.offset + offset + 8 * words)
        valid = valid if self.valid is None else valid & self.valid
        return replace(self, offset=self.offset + offset, valid=None if valid.all() else valid)

    def array(self, type_: pa.DataType, values: Array) -> DeviceArray:
        """`values`, in memory of their own, with the nulls of these cells."""
        is_own = values.base is None and values.flags.c_contiguous
        return DeviceArray(
            self.memory, type_, values if is_own else self.memory.copy(values), self.valid
        )


class Encoding:
    """By default a value is one signed word, which is all that Python and Arrow hold too."""

    cpp = "i64"
    words = 1
    code = "q"
    """How `struct` reads it for `unpack`: as a number, or as its bytes."""
    arrow: pa.DataType | None = None
    """Its type in a result's table, or the usual one where the values have a say."""
    is_ranked = True
    """Whether C++'s operators compare its values, and `coarse_rank` orders them."""

    def pack(self, value: Any, payload: Payload) -> bytes:
        """The words of one of the host's values."""
        return WORD.pack(value)

    def unpack(self, fields: list[Any], heap: bytes) -> list[Any]:
        """The host's values for what kernels wrote. None of them is null."""
        return fields

    def lay_out(self, column: DeviceArray, place: Place) -> Sequence[Array | int]:
        """Each word of a stored column. Raises ArrowInvalid if a value does not fit."""
        return [column.filled().astype(np.int64, copy=False)]

    def export(self, cells: Cells) -> DeviceArray | pa.Array:
        """What kernels wrote, as a column that stays in their memory if it can."""
        return cells.array(self.arrow, cells.word())


def magnitude(values: Array) -> int:
    return max(int(values.max()), -int(values.min())) if len(values) else 0
