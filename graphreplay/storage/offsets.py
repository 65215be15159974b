"""Timestamps or times of which each has its own offset, for which Arrow has no type."""

from __future__ import annotations

import datetime as dt
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any, TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from graphreplay.common import ticks, types, zones

Column: TypeAlias = pa.Array | pa.ChunkedArray

_DAY = ticks.DAY // ticks.SECOND


class _Value(pa.ExtensionScalar):  # type: ignore[misc]
    def as_py(self, **options: Any) -> Any:
        if self.value is None or not self.value.is_valid:
            return None
        instant, offset = self.value["instant"], self.value["offset"].as_py()
        count, zone = instant.value * ticks.UNITS[instant.type.unit], zones.fixed(offset)
        if self.type.is_time:
            return ticks.to_time(count + offset * ticks.SECOND, zone)
        return ticks.to_datetime(count, zone)


class WithOffsets(pa.ExtensionType):  # type: ignore[misc]
    """An instant, and the seconds by which its clock is ahead of UTC.

    The instant of a time is that at which the clock shows it on the first day of 1970.
    """

    def __init__(self, unit: str, is_time: bool = False) -> None:
        self.is_time = is_time
        fields = {"instant": pa.timestamp(unit, "UTC"), "offset": pa.int32()}
        super().__init__(pa.struct(fields), types.WITH_OFFSETS)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, WithOffsets) and str(self) == str(other)

    def __ne__(self, other: object) -> bool:
        return not self == other  # Arrow's own would overlook `is_time`

    def __str__(self) -> str:
        unit = self.storage_type[0].type.unit
        return f"{'time' if self.is_time else 'timestamp'}[{unit}] with offsets"

    def __hash__(self) -> int:
        return hash((self.storage_type, self.is_time))

    def __arrow_ext_serialize__(self) -> bytes:
        return bytes([self.is_time])

    @classmethod
    def __arrow_ext_deserialize__(cls, storage: pa.DataType, serialized: bytes) -> WithOffsets:
        return cls(storage.field("instant").type.unit, bool(serialized[0]))

    def __arrow_ext_scalar_class__(self) -> type[_Value]:
        return _Value


with suppress(pa.ArrowKeyError):  # the module may be loaded again
    pa.register_extension_type(WithOffsets("us"))  # a log holds parameters as Arrow's streams


def column_of(instants: pa.Array, offsets: pa.Array, is_time: bool = False) -> pa.Array:
    type_ = WithOffsets(instants.type.unit, is_time)
    parts = [instants.cast(type_.storage_type[0].type), offsets.cast(pa.int32())]
    storage = pa.StructArray.from_arrays(
        parts, fields=[*type_.storage_type], mask=instants.is_null()
    )
    return pa.ExtensionArray.from_storage(type_, storage)


def with_offsets(instants: pa.Array, offsets: pa.Array) -> pa.Array:
    """Ordinary timestamps if they all have one offset."""
    least, most = pc.min_max(offsets).as_py().values()
    if least == most and (name := zones.arrow_name(zones.fixed(least or 0))):
        return in_zone(instants, name)
    return column_of(instants, offsets)


def with_zones(instants: pa.Array, own: Sequence[dt.tzinfo]) -> pa.Array:
    """`own` has a zone for each instant that is not null. Of several, only the offsets are kept."""
    codes = {zone: code for code, zone in enumerate(set(own))}
    if len(codes) == 1 and (name := zones.arrow_name(own[0])):
        return in_zone(instants, name)
    offsets, is_null = np.zeros(len(instants), np.int32), np.asarray(instants.is_null())
    rows, coded = np.flatnonzero(~is_null), np.array([codes[zone] for zone in own])
    for zone, code in codes.items():
        chosen = rows[coded == code]
        offsets[chosen] = _offsets_in(zone, instants.take(chosen))
    return with_offsets(instants, pa.array(offsets, mask=is_null))


def parts_of(column: Column) -> tuple[pa.Array, pa.Array]:
    """The instants and the offsets. It may also be of ordinary timestamps with a zone."""
    whole = _whole(column)
    if not isinstance(whole.type, WithOffsets):
        return whole, _offsets_in(zones.parse(whole.type.tz), whole)
    instants, offsets = whole.storage.flatten()
    return instants, offsets


def _offsets_in(zone: dt.tzinfo, instants: pa.Array) -> pa.Array:
    """Arrow's own rules for zones stop in 2037."""

    def at(seconds: Any) -> Any:
        coded = pa.array(seconds).dictionary_encode()
        found = [zones.offset_at(zone, second) for second in coded.dictionary.to_pylist()]
        return np.array(found, np.int32)[coded.indices.to_numpy()]

    counts = instants.cast(pa.int64()).fill_null(0).to_numpy()
    seconds = counts // (ticks.SECOND // ticks.UNITS[instants.type.unit])
    midnights = seconds // _DAY * _DAY
    offsets = at(midnights)
    changes = offsets != at(midnights + _DAY)
    offsets[changes] = at(seconds[changes])
    return pa.array(offsets, mask=np.asarray(instants.is_null()))


def on_the_clock(column: pa.Array) -> pa.Array:
    """Timestamps as the local ones that their own clocks show."""
    if not _has_zone(column.type):
        return column
    instants, offsets = parts_of(column)
    return pc.add(in_zone(instants, None), offsets.cast(pa.int64()).cast(pa.duration("s")))


def in_zone(timestamps: Column, zone: str | None) -> Column:
    return timestamps.cast(pa.timestamp(timestamps.type.unit, zone))


def in_utc(column: Column) -> Column:
    """A column as other libraries can take it. One of any other type is left as it is."""

    def plain(items: pa.Array) -> pa.Array:
        instants = parts_of(items)[0]
        return pc.cast(instants, pa.time64("ns")) if items.type.is_time else instants

    return with_items(column, plain) if isinstance(item_type(column.type), WithOffsets) else column


def aligned(pieces: Sequence[Column]) -> list[Column]:
    """Timestamps of several zones in the first one's, if no offset changes by that, and otherwise
    each with its offset. Other pieces of a column are left as they are."""
    found = [item_type(piece.type) for piece in pieces if not _is_null(piece)]
    if len(set(found)) < 2 or not all(map(_has_zone, found)):
        return list(pieces)
    zone = getattr(found[0], "tz", None)
    if zone and all(getattr(type_, "tz", None) == zone for type_ in found):
        return list(pieces)
    parts = [parts_of(_items(piece)) for piece in pieces if not _is_null(piece)]
    unit = min((instants.type.unit for instants, _ in parts), key=ticks.UNITS.__getitem__)
    fits = zone and all(_offsets_in(zones.parse(zone), at).equals(own) for at, own in parts)

    def changed(items: pa.Array) -> pa.Array:
        instants, offsets = parts_of(items)
        if fits:
            return in_zone(instants, zone)
        return column_of(instants.cast(pa.timestamp(unit, "UTC")), offsets)

    return [piece if _is_null(piece) else with_items(piece, changed) for piece in pieces]


def _is_null(piece: Column) -> bool:
    return bool(piece.null_count == len(piece) or item_type(piece.type) == pa.null())


def _has_zone(type_: pa.DataType) -> bool:
    return not type_.is_time if isinstance(type_, WithOffsets) else bool(getattr(type_, "tz", None))


# A column may also hold lists of these, or be a dictionary


def item_type(type_: pa.DataType) -> pa.DataType:
    return item_type(type_.value_type) if hasattr(type_, "value_type") else type_


def with_items(column: Column, change: Callable[[pa.Array], pa.Array]) -> Column:
    """The same lists, of changed items. A column of no lists is changed itself."""
    if isinstance(column, pa.ChunkedArray):
        return pa.chunked_array([with_items(_whole(column), change)])
    if not hasattr((whole := _whole(column)).type, "value_type"):
        return change(whole)
    starts = np.cumsum(np.insert(pc.list_value_length(whole).fill_null(0).to_numpy(), 0, 0))
    class_ = pa.LargeListArray if pa.types.is_large_list(whole.type) else pa.ListArray
    return class_.from_arrays(starts, with_items(whole.flatten(), change), mask=whole.is_null())


def _items(column: Column) -> pa.Array:
    whole = _whole(column)
    return _items(whole.flatten()) if hasattr(whole.type, "value_type") else whole


def _whole(column: Column) -> pa.Array:
    if isinstance(column, pa.ChunkedArray):
        column = column.combine_chunks() if len(column) else pa.nulls(0, column.type)
    return column.dictionary_decode() if pa.types.is_dictionary(column.type) else column
