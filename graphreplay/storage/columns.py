"""Columns on the device, as kernels read them."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from graphreplay.common import types
from graphreplay.common.types import Type
from graphreplay.storage import layout
from graphreplay.storage.device import DeviceArray
from graphreplay.storage.growth import extended
from graphreplay.storage.memory import Array, Memory


@dataclass(frozen=True, eq=False)
class Column:
    """Strings that came from the device stay in their `DeviceArray`, which must outlive it."""

    memory: Memory
    words: Array
    mask: Array | None
    """A bit for each row that is not null, unless none is."""
    heap: tuple[Array, ...]
    """What the words of strings and lists point into."""

    @property
    def values(self) -> int:
        return self.memory.address(self.words)

    @property
    def valid(self) -> int:
        return 0 if self.mask is None else self.memory.address(self.mask)

    @property
    def arrays(self) -> list[Array]:
        return [self.words, *self.heap, *([] if self.mask is None else [self.mask])]

    def present(self, first: int = 0) -> NDArray[np.bool_]:
        """Which rows are not null, from one whose number is a multiple of eight."""
        count = len(self.words) - first
        if self.mask is None:
            return np.ones(count, bool)
        bits = self.memory.to_host(self.mask[first // 8 :])
        return np.unpackbits(bits, count=count, bitorder="little").view(bool)

    def followed_by(self, more: Column) -> Column:
        memory, mask = self.memory, None
        if self.mask is not None or more.mask is not None:
            whole_bytes = len(self.words) // 8
            rest = np.concatenate([self.present(8 * whole_bytes), more.present()])
            mask = memory.xp.full(whole_bytes + -(-len(rest) // 8), 0xFF, np.uint8)
            mask[whole_bytes:] = memory.put(np.packbits(rest, bitorder="little"))
            if self.mask is not None:
                mask[:whole_bytes] = self.mask[:whole_bytes]
        words = extended(self.words, more.words.view(self.words.dtype), memory)
        return replace(self, words=words, mask=mask, heap=self.heap + more.heap)


@dataclass(frozen=True, eq=False)
class Dictionary:
    """An encoded column. The first of its `strings` stands for null."""

    codes: Array
    entries: Column
    strings: pa.Array


@dataclass(frozen=True, eq=False)
class EntityCodes:
    """A string property of some tables as `plan.expressions.Code` has it."""

    columns: dict[int, Column]
    strings: pa.Array
    entities: pa.Array
    """The code of each of the `strings`."""


def uploaded(array: pa.Array | DeviceArray, type_: Type, memory: Memory) -> Column:
    """Raises ArrowInvalid if a value does not fit `type_`."""
    heap = []

    def place(part: Array) -> int:
        heap.append(memory.to_device(part))
        return memory.address(heap[-1])

    words = layout.lay_out(array, type_, place)
    if isinstance(array, DeviceArray):
        mask = array.mask() if array.null_count else None
    else:
        present = layout.present(array)
        mask = None if present.all() else memory.put(np.packbits(present, bitorder="little"))
    words = memory.to_device(words.astype(np.uint8) if type_ is types.BOOLEAN else words)
    return Column(memory, words, mask, tuple(heap))
