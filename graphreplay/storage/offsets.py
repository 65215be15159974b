"""Timestamps or times of which each has its own offset, for which Arrow has no type."""

from __future__ import annotations

from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from graphreplay.common import ticks, types, zones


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

    def __hash__(self) -> int:
        return hash((self.storage_type, self.is_time))

    def __arrow_ext_serialize__(self) -> bytes:
        return bytes([self.is_time])

    @classmethod
    def __arrow_ext_deserialize__(cls, storage: pa.DataType, serialized: bytes) -> WithOffsets:
        return cls(storage.field("instant").type.unit, bool(serialized[0]))

    def __arrow_ext_scalar_class__(self) -> type[_Value]:
        return _Value


def column_of(instants: pa.Array, offsets: pa.Array, is_time: bool = False) -> pa.Array:
    type_ = WithOffsets(instants.type.unit, is_time)
    parts = [instants.cast(type_.storage_type[0].type), offsets.cast(pa.int32())]
    storage = pa.StructArray.from_arrays(
        parts, fields=[*type_.storage_type], mask=instants.is_null()
    )
    return pa.ExtensionArray.from_storage(type_, storage)


def parts_of(column: pa.Array | pa.ChunkedArray) -> tuple[pa.Array, pa.Array]:
    """The instants and the offsets."""
    whole = column.combine_chunks() if isinstance(column, pa.ChunkedArray) else column
    instants, offsets = whole.storage.flatten()
    return instants, offsets


def in_utc(column: pa.Array | pa.ChunkedArray) -> pa.Array | pa.ChunkedArray:
    """A column as other libraries can take it. One of any other type is left as it is."""
    if not isinstance(column.type, WithOffsets):
        return column
    instants = parts_of(column)[0]
    return pc.cast(instants, pa.time64("ns")) if column.type.is_time else instants
