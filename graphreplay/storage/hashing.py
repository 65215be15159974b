"""The hashes of keys; `hash` in values.h must agree."""

from __future__ import annotations

import numpy as np
import pyarrow as pa

from graphreplay.storage import layout
from graphreplay.storage.device import DeviceArray, places_in_text
from graphreplay.storage.memory import Array, Memory

_TEXT_BASE = 0x100000001B3
_MIX_FACTORS = (0xFF51AFD7ED558CCD, 0xC4CEB9FE1A85EC53)


def integers(keys: pa.Array | DeviceArray, memory: Memory) -> Array:
    return keys.values if isinstance(keys, DeviceArray) else memory.put(keys.to_numpy())


def hashes(keys: pa.Array | DeviceArray, memory: Memory) -> Array:
    """No two integers have the same hash."""
    xp = memory.xp
    if pa.types.is_integer(keys.type):
        mixed = integers(keys, memory).astype(xp.uint64)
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
    offsets, text = layout.text_of(keys)
    places = np.arange(len(text)) - np.repeat(offsets[:-1], np.diff(offsets))
    return memory.put(offsets), memory.put(text), memory.put(places)
