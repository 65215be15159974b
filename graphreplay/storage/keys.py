"""Finding nodes by key: in bulk while loading edges, and through an index from kernels."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from graphreplay.storage import device_keys, layout
from graphreplay.storage.device import DeviceArray, on_host
from graphreplay.storage.hashing import hashes, integers
from graphreplay.storage.memory import Array, Memory

Keys: TypeAlias = pa.Array | DeviceArray
"""64-bit integers or large strings. Those on the device are never null."""

MISSING = -1
_HASHED_AT_ONCE = 1 << 14  # strings take some forty bytes of scratch for each of their own


@dataclass(frozen=True, eq=False)
class KeyIndex:
    """A hash index: bucket `b` holds `rows[starts[b] : starts[b + 1]]`."""

    starts: Array
    rows: Array

    @property
    def mask(self) -> int:
        return len(self.starts) - 2


def build_index(keys: Keys, memory: Memory) -> KeyIndex:
    xp = memory.xp
    size = 1 << len(keys).bit_length()
    buckets = (hashes(keys, memory) & xp.uint64(size - 1)).astype(xp.int64)
    return KeyIndex(group_starts(buckets, size, memory), xp.argsort(buckets).astype(xp.uint32))


def build_property_index(column: pa.Array, memory: Memory) -> KeyIndex:
    """An index on integers or strings that may repeat. Nulls are left out."""
    xp, size = memory.xp, 1 << len(column).bit_length()
    rows = np.flatnonzero(layout.present(column))
    parts = [xp.zeros(0, xp.uint64)]
    for start in range(0, len(rows), _HASHED_AT_ONCE):
        parts.append(hashes(_plain(column.take(rows[start : start + _HASHED_AT_ONCE])), memory))
    buckets = (xp.concatenate(parts) & xp.uint64(size - 1)).astype(xp.int64)
    in_order = xp.sort(buckets << 32 | memory.put(rows)).astype(xp.uint32)
    return KeyIndex(group_starts(buckets, size, memory), in_order)


def _plain(values: pa.Array) -> pa.Array:
    if pa.types.is_dictionary(values.type):
        values = values.dictionary_decode()
    is_integer = pa.types.is_integer(values.type)
    return values.cast(pa.int64() if is_integer else pa.large_string(), safe=False)


def group_starts(groups: Array, size: int, memory: Memory) -> Array:
    """Where each of `size` groups starts once items are sorted by group, and where they end."""
    xp = memory.xp
    starts = xp.zeros(size + 1, xp.uint32)
    if len(groups):
        starts[1:] = xp.cumsum(memory.counts(groups, size))
    return starts


def find_rows(keys: Keys, wanted: Keys, memory: Memory) -> Array:
    """For each of `wanted`, its row among the unique `keys`, or MISSING."""
    xp = memory.xp
    if keys.type != wanted.type or not len(keys) or not len(wanted):
        return xp.full(len(wanted), MISSING, xp.int32)
    if not pa.types.is_integer(keys.type) or wanted.null_count:
        if isinstance(wanted, DeviceArray):
            found = device_keys.find_text(_beside(keys, memory), wanted, MISSING)
            if found is not None:
                return found
        return memory.put(pc.index_in(on_host(wanted), on_host(keys)).fill_null(MISSING).to_numpy())

    have, want = integers(keys, memory), integers(wanted, memory)
    low, high = int(have.min()), int(have.max())
    if high - low < 4 * len(keys):
        by_key = xp.full(high - low + 1, MISSING, xp.int32)
        by_key[have - low] = xp.arange(len(keys), dtype=xp.int32)
        return xp.where((want < low) | (want > high), MISSING, by_key[want.clip(low, high) - low])
    order = xp.argsort(have).astype(xp.int32)
    rows = order[xp.searchsorted(have[order], want).clip(0, len(keys) - 1)]
    return xp.where(have[rows] == want, rows, MISSING)


def _beside(text: Keys, memory: Memory) -> DeviceArray:
    if isinstance(text, DeviceArray):
        return text
    offsets, values = layout.text_of(text)
    return DeviceArray(memory, text.type, memory.put(values), None, memory.put(offsets))
