"""Keys that are on the device. Where these functions cannot decide they give None, and the host,
which also words every error, takes over."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import pyarrow as pa

from graphreplay.common import types
from graphreplay.storage.device import DeviceArray, places_in_text
from graphreplay.storage.hashing import hashes
from graphreplay.storage.memory import Array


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


def joined(columns: Sequence[DeviceArray]) -> DeviceArray:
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


def find_text(keys: DeviceArray, wanted: DeviceArray, missing: int) -> Array | None:
    """For each of `wanted`, its row among `keys`. None if two keys have one hash."""
    xp = keys.memory.xp
    have = hashes(keys, keys.memory)
    order = xp.argsort(have)
    if ((have := have[order])[1:] == have[:-1]).any():
        return None
    rows = order[xp.searchsorted(have, hashes(wanted, keys.memory)).clip(0, len(keys) - 1)]
    return xp.where(_same(wanted, keys.take(rows)), rows, missing).astype(xp.int32)


def _same(a: DeviceArray, b: DeviceArray) -> Array:
    """Row by row."""
    if a.offsets is None or b.offsets is None:
        return a.values == b.values
    xp = a.memory.xp
    same = xp.diff(a.offsets) == xp.diff(b.offsets)
    if len(b.values):
        owners, places = places_in_text(a.memory, a.offsets)
        facing = b.values[(b.offsets[owners] + places).clip(0, len(b.values) - 1)]
        same[owners[a.values != facing]] = False
    return same
