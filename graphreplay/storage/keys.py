"""Hashing and finding keys: in bulk while loading edges, and through an index from kernels.

Where a function on device keys cannot decide it gives None, and the host takes over.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from graphreplay.common import types
from graphreplay.common.threads import in_spans
from graphreplay.common.types import DecimalType, Timestamp, Type
from graphreplay.storage import layout
from graphreplay.storage.device import DeviceArray, offsets_of, on_host, places_in_text, text_of
from graphreplay.storage.encodings import words_of
from graphreplay.storage.memory import HOST, Array, Memory

Keys: TypeAlias = pa.Array | DeviceArray
"""64-bit integers or large strings. Those on the device are never null."""

MISSING = -1
_TEXT_BASE = 0x100000001B3
_MIX_FACTORS = (0xFF51AFD7ED558CCD, 0xC4CEB9FE1A85EC53)
_HASHED_AT_ONCE = 1 << 14  # strings take some forty bytes of scratch for each of their own
_LOOKUPS_FOR_A_THREAD = 1 << 15


@dataclass(frozen=True, eq=False)
class KeyIndex:
    """A hash index: bucket `b` holds `rows[starts[b] : starts[b + 1]]`."""

    starts: Array
    rows: Array

    @property
    def mask(self) -> int:
        return len(self.starts) - 2


def is_indexable(type_: Type) -> bool:
    """Whether a property can have an index. Kernels hash all but strings as one integer."""
    is_counted = isinstance(type_, DecimalType | Timestamp) and words_of(type_) == 1
    return is_counted or type_ in (types.INTEGER, types.STRING, types.DATE)


def build_index(keys: pa.Array | DeviceArray, memory: Memory) -> KeyIndex:
    """On integers or strings. They may repeat, and Arrow's nulls are left out."""
    xp, size = memory.xp, 1 << len(keys).bit_length()

    def buckets_of(part: Keys) -> Array:
        return (hashes(part, memory) & xp.uint64(size - 1)).astype(xp.int64)

    def buckets_of_arrow(part: pa.Array) -> Array:
        if pa.types.is_integer(part.type) or len(part) <= _HASHED_AT_ONCE:
            return buckets_of(widened_keys(part))
        pieces = (part.slice(at, _HASHED_AT_ONCE) for at in range(0, len(part), _HASHED_AT_ONCE))
        return xp.concatenate([*map(buckets_of_arrow, pieces)])

    rows = None
    if isinstance(keys, DeviceArray):
        buckets = buckets_of(keys)
    else:
        if keys.null_count or pa.types.is_dictionary(keys.type):
            keys = keys.take(rows := np.flatnonzero(layout.present(keys)).astype(np.uint32))
        buckets = memory.map_rows(buckets_of_arrow, np.int64, keys)
    order = memory.argsort(buckets)
    in_order = order.astype(xp.uint32) if rows is None else memory.put(rows)[order]
    return KeyIndex(group_starts(buckets, size, memory), in_order)


def widened_keys(values: pa.Array) -> pa.Array:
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


def find_rows(keys: Keys, wanted: Keys, memory: Memory, index: KeyIndex | None = None) -> Array:
    """For each of `wanted`, its row among the unique `keys`, or MISSING.

    With an `index` on the keys, finding a few does not read them all.
    """
    xp = memory.xp
    if keys.type != wanted.type or not len(keys) or not len(wanted):
        return xp.full(len(wanted), MISSING, xp.int32)
    if index and len(wanted) < len(keys) // 32 and not wanted.null_count:
        return memory.put(_find_in_index(index, keys, on_host(wanted), memory))
    if not pa.types.is_integer(keys.type) or wanted.null_count:
        if isinstance(wanted, DeviceArray):
            found = _find_text(_on_device(keys, memory), wanted)
            if found is not None:
                return found
        return memory.put(_find_by_hash(on_host(keys), on_host(wanted)))

    have, want = _integers(keys, memory), _integers(wanted, memory)
    low, high = int(have.min()), int(have.max())
    if high - low < 4 * len(keys):
        by_key = xp.full(high - low + 1, MISSING, xp.int32)
        by_key[have - low] = xp.arange(len(keys), dtype=xp.int32)

        def look_up(part: Array) -> Array:
            is_outside = (part < low) | (part > high)
            return xp.where(is_outside, MISSING, by_key[part.clip(low, high) - low])

        return memory.map_rows(look_up, np.int32, want)
    if not memory.is_gpu:
        return _find_by_hash(on_host(keys), on_host(wanted))
    order = xp.argsort(have).astype(xp.int32)
    rows = order[xp.searchsorted(have[order], want).clip(0, len(keys) - 1)]
    return xp.where(have[rows] == want, rows, MISSING)


def _find_in_index(
    index: KeyIndex, keys: Keys, wanted: pa.Array, memory: Memory
) -> NDArray[np.int32]:
    buckets = (hashes(wanted, HOST) & np.uint64(index.mask)).astype(np.int64)
    begins, ends = memory.get(index.starts[memory.put(np.stack([buckets, buckets + 1]))])
    owners, places = places_in_text(HOST, offsets_of(HOST, ends - begins))
    candidates = memory.get(index.rows[memory.put(begins[owners] + places)])
    is_equal = np.asarray(pc.equal(on_host(keys.take(candidates)), wanted.take(owners)), bool)
    rows = np.full(len(wanted), MISSING, np.int32)
    rows[owners[is_equal]] = candidates[is_equal]
    return rows


def _find_by_hash(keys: pa.Array, wanted: pa.Array) -> NDArray[np.int32]:
    rows = np.empty(len(wanted), np.int32)

    def find(span: slice) -> None:
        rows[span] = pc.index_in(wanted[span], keys).fill_null(MISSING).to_numpy()

    # Each thread builds a hash table of all the keys, which only more lookups than that repay.
    in_spans(find, len(wanted), max(_LOOKUPS_FOR_A_THREAD, 3 * len(keys) // 2))
    return rows


def _on_device(text: Keys, memory: Memory) -> DeviceArray:
    if isinstance(text, DeviceArray):
        return text
    offsets, values = text_of(text)
    return DeviceArray(memory, text.type, memory.put(values), None, memory.put(offsets))


def _integers(keys: pa.Array | DeviceArray, memory: Memory) -> Array:
    return keys.values if isinstance(keys, DeviceArray) else memory.put(keys.to_numpy())


def hashes(keys: pa.Array | DeviceArray, memory: Memory) -> Array:
    """`hash` in values.h must agree. No two integers have the same hash."""
    xp = memory.xp
    if pa.types.is_integer(keys.type):
        mixed = _integers(keys, memory).astype(xp.uint64)
    else:
        mixed = _fold_text(keys, memory)
    for factor in _MIX_FACTORS:
        mixed = (mixed ^ (mixed >> xp.uint64(33))) * xp.uint64(factor)
    return mixed ^ (mixed >> xp.uint64(33))


def _fold_text(keys: pa.Array | DeviceArray, memory: Memory) -> Array:
    """For each string, the sum of `byte[i] * base ** (i + 1)`, wrapping at 64 bits."""
    xp = memory.xp
    offsets, text, places = _bytes_of(keys, memory)
    sums = xp.zeros(len(text) + 1, xp.uint64)
    if len(text):
        powers = memory.put(np.cumprod(np.full(int(places.max()) + 1, _TEXT_BASE, np.uint64)))
        sums[1:] = xp.cumsum(powers[places] * text)
    return sums[offsets[1:]] - sums[offsets[:-1]]


def _bytes_of(keys: pa.Array | DeviceArray, memory: Memory) -> tuple[Array, Array, Array]:
    """The offsets, the bytes, and each byte's place in its string."""
    if isinstance(keys, DeviceArray):
        return keys.offsets, keys.values, places_in_text(memory, keys.offsets)[1]
    offsets, text = text_of(keys)
    places = np.arange(len(text)) - np.repeat(offsets[:-1], np.diff(offsets))
    return memory.put(offsets), memory.put(text), memory.put(places)


def as_keys(column: DeviceArray) -> DeviceArray | None:
    """64-bit integers or strings, none of them null."""
    type_, xp = types.from_arrow(column.type), column.memory.xp
    if column.null_count or not len(column):
        return None
    if type_ is types.STRING or column.type == pa.int64():
        return column
    if type_ not in (types.INTEGER, types.FLOAT):
        return None
    limit = 2**63 if type_ is types.INTEGER else types.exact_below(column.type)
    with column.memory.active():
        values = column.values
        if not -limit < values.min().item() <= values.max().item() < limit:
            return None
        whole = values.astype(xp.int64)
        return replace(column, type=pa.int64(), values=whole) if (whole == values).all() else None


def concat_keys(columns: Sequence[DeviceArray]) -> DeviceArray:
    """Keys of one type, end to end."""
    first, xp = columns[0], columns[0].memory.xp
    with first.memory.active():
        values, offsets = xp.concatenate([column.values for column in columns]), None
        if first.offsets is not None:
            sizes = [xp.zeros(1, xp.int64), *(xp.diff(column.offsets) for column in columns)]
            offsets = xp.cumsum(xp.concatenate(sizes))
    return DeviceArray(first.memory, first.type, values, None, offsets)


def factorised(keys: DeviceArray) -> tuple[DeviceArray, Array] | None:
    """The distinct keys in the order in which they first come, and each row's place among them."""
    xp = keys.memory.xp
    with keys.memory.active():
        _, first, codes = xp.unique(hashes(keys, keys.memory), True, True)
        order = xp.argsort(first)
        distinct, codes = keys.take(first[order]), xp.argsort(order)[codes]
        return (distinct, codes) if _same(keys, distinct.take(codes)).all() else None


def _find_text(keys: DeviceArray, wanted: DeviceArray) -> Array | None:
    """For each of `wanted`, its row among `keys`. None if two keys have one hash."""
    xp = keys.memory.xp
    have = hashes(keys, keys.memory)
    order = xp.argsort(have)
    if ((have := have[order])[1:] == have[:-1]).any():
        return None
    rows = order[xp.searchsorted(have, hashes(wanted, keys.memory)).clip(0, len(keys) - 1)]
    return xp.where(_same(wanted, keys.take(rows)), rows, MISSING).astype(xp.int32)


def _same(a: DeviceArray, b: DeviceArray) -> Array:
    """Row by row."""
    if a.offsets is None or b.offsets is None:
        return a.values == b.values
    xp = a.memory.xp
    same = xp.diff(a.offsets) == xp.diff(b.offsets)
    if len(b.values):
        owners, places = places_in_text(a.memory, a.offsets)
        opposite = b.values[(b.offsets[owners] + places).clip(0, len(b.values) - 1)]
        same[owners[a.values != opposite]] = False
    return same
