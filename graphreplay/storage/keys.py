"""Finding nodes by key: in bulk while loading edges, and through an index from kernels."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from graphreplay.storage import layout
from graphreplay.storage.memory import Array, Memory
from graphreplay.storage.tables import Input

MISSING = -1
_HASHED_AT_ONCE = 1 << 14  # strings take some forty bytes of scratch for each of their own

# `hash` in values.h must agree with these.
_TEXT_BASE = 0x100000001B3
_MIX_FACTORS = (0xFF51AFD7ED558CCD, 0xC4CEB9FE1A85EC53)


@dataclass(frozen=True, eq=False)
class KeyIndex:
    """A hash index: bucket `b` holds `rows[starts[b] : starts[b + 1]]`."""

    starts: Array
    rows: Array

    @property
    def mask(self) -> int:
        return len(self.starts) - 2


def build_index(keys: pa.Array, memory: Memory) -> KeyIndex:
    xp = memory.xp
    size = 1 << len(keys).bit_length()
    buckets = (_hashes(keys, memory) & xp.uint64(size - 1)).astype(xp.int64)
    return KeyIndex(group_starts(buckets, size, memory), xp.argsort(buckets).astype(xp.uint32))


def build_property_index(column: pa.Array, memory: Memory) -> KeyIndex:
    """An index on integers or strings that may repeat. Nulls are left out."""
    xp, size = memory.xp, 1 << len(column).bit_length()
    rows = np.flatnonzero(layout.present(column))
    hashes = [xp.zeros(0, xp.uint64)]
    for start in range(0, len(rows), _HASHED_AT_ONCE):
        hashes.append(_hashes(_plain(column.take(rows[start : start + _HASHED_AT_ONCE])), memory))
    buckets = (xp.concatenate(hashes) & xp.uint64(size - 1)).astype(xp.int64)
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
        starts[1:] = xp.cumsum(xp.bincount(groups, minlength=size))
    return starts


def _hashes(keys: pa.Array, memory: Memory) -> Array:
    xp = memory.xp
    if pa.types.is_integer(keys.type):
        hashes = memory.put(keys.to_numpy()).astype(xp.uint64)
    else:
        hashes = _fold_text(keys, memory)
    for factor in _MIX_FACTORS:
        hashes = (hashes ^ (hashes >> xp.uint64(33))) * xp.uint64(factor)
    return hashes ^ (hashes >> xp.uint64(33))


def _fold_text(keys: pa.Array, memory: Memory) -> Array:
    """For each string, the sum of `byte[i] * base ** (i + 1)`, wrapping at 64 bits."""
    xp = memory.xp
    host_offsets, text = layout.text_of(keys)
    sums = xp.zeros(len(text) + 1, xp.uint64)
    offsets = memory.put(host_offsets)
    if len(text):
        sizes = np.diff(host_offsets)
        powers = memory.put(np.cumprod(np.full(sizes.max(), _TEXT_BASE, np.uint64)))
        places = xp.arange(len(text)) - memory.put(np.repeat(host_offsets[:-1], sizes))
        sums[1:] = xp.cumsum(powers[places] * memory.put(text))
    return sums[offsets[1:]] - sums[offsets[:-1]]


def refuse_duplicates(table: Input, column: str, keys: pa.Array) -> None:
    if pc.count_distinct(keys).as_py() == len(keys):
        return
    first = pc.index_in(keys, keys).to_numpy()
    row = int(np.flatnonzero(first != np.arange(len(keys)))[0])
    earlier = table.row_number(int(first[row]))
    raise table.error(column, row, f"duplicate key {keys[row].as_py()!r}, first in row {earlier}")


def find_rows(keys: pa.Array, wanted: pa.Array, memory: Memory) -> Array:
    """For each of `wanted`, its row among the unique `keys`, or MISSING."""
    xp = memory.xp
    if keys.type != wanted.type or not len(keys) or not len(wanted):
        return xp.full(len(wanted), MISSING, xp.int32)
    if not pa.types.is_integer(keys.type) or wanted.null_count:
        return memory.put(pc.index_in(wanted, keys).fill_null(MISSING).to_numpy())

    have, want = memory.put(keys.to_numpy()), memory.put(wanted.to_numpy())
    low, high = int(have.min()), int(have.max())
    if high - low < 4 * len(keys):
        by_key = xp.full(high - low + 1, MISSING, xp.int32)
        by_key[have - low] = xp.arange(len(keys), dtype=xp.int32)
        return xp.where((want < low) | (want > high), MISSING, by_key[want.clip(low, high) - low])
    order = xp.argsort(have).astype(xp.int32)
    rows = order[xp.searchsorted(have[order], want).clip(0, len(keys) - 1)]
    return xp.where(have[rows] == want, rows, MISSING)
