"""Dates, times, timestamps, durations and zones."""

from __future__ import annotations

import datetime as dt
import struct
from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from graphreplay.common import ticks, types, zones
from graphreplay.common.durations import Duration
from graphreplay.common.errors import UnsupportedError
from graphreplay.common.ticks import DAY, MICROSECOND, MILLISECOND
from graphreplay.common.types import DateTime, Timestamp
from graphreplay.storage.device import DeviceArray
from graphreplay.storage.encodings.base import WORD, Cells, Encoding, Payload, Place, magnitude
from graphreplay.storage.memory import Array
from graphreplay.storage.values import to_python

_DATETIME, _DURATION = struct.Struct("<qqq"), struct.Struct("<qqii")
_MOST_MICROSECONDS = 2**63 // MICROSECOND - 1
"""That 64 bits of nanoseconds hold."""


def _counted_in(column: DeviceArray, tick: int) -> Array:
    """A column of times or durations, in a unit that is no coarser than its own."""
    counts = column.filled().astype(np.int64, copy=False)
    if (factor := ticks.UNITS[column.type.unit] // tick) == 1:
        return counts
    if magnitude(counts) * factor >= 2**63:
        raise pa.ArrowInvalid("a value is out of range")
    return counts * factor


def _split(column: DeviceArray) -> tuple[Array, Array | int]:
    """Microseconds, and the nanoseconds after them."""
    if column.type.unit != "ns":
        return _counted_in(column, MICROSECOND), 0
    counts = column.filled()
    return counts // MICROSECOND, counts % MICROSECOND


def _joined(micros: Array, nanos: Array, what: str) -> Array:
    if magnitude(micros) > _MOST_MICROSECONDS:
        hint = "Use rows(), or return it with toString()."
        raise UnsupportedError(f"Arrow has no type for {what}", hint=hint)
    return micros * MICROSECOND + nanos


class Dates(Encoding):
    arrow = pa.date32()

    def pack(self, value: Any, payload: Payload) -> bytes:
        return WORD.pack(ticks.of_date(value))

    def unpack(self, fields: list[Any], heap: bytes) -> list[Any]:
        return list(to_python(pa.array(fields, self.arrow)))

    def lay_out(self, column: DeviceArray, place: Place) -> Sequence[Array]:
        counts = column.filled().astype(np.int64)
        return [counts // (DAY // MILLISECOND) if column.type == pa.date64() else counts]

    def export(self, cells: Cells) -> DeviceArray:
        return cells.array(self.arrow, cells.word().astype(np.int32))


class Times(Encoding):
    arrow = pa.time64("ns")

    def pack(self, value: Any, payload: Payload) -> bytes:
        return WORD.pack(ticks.of_day(value))

    def unpack(self, fields: list[Any], heap: bytes) -> list[Any]:
        return [*map(ticks.to_time, fields)]

    def lay_out(self, column: DeviceArray, place: Place) -> Sequence[Array]:
        return [_counted_in(column, 1)]


class Timestamps(Encoding):
    def __init__(self, type_: Timestamp) -> None:
        self.type, self.arrow = type_, type_.arrow

    def pack(self, value: Any, payload: Payload) -> bytes:
        return WORD.pack(ticks.since_epoch(value) // self.type.tick)

    def unpack(self, fields: list[Any], heap: bytes) -> list[Any]:
        if self.type.nanoseconds:
            if any(count % MICROSECOND for count in fields):
                zone = zones.parse(self.type.zone) if self.type.zone else None
                return [ticks.to_datetime(count, zone) for count in fields]
            fields = [count // MICROSECOND for count in fields]
        return list(to_python(pa.array(fields, pa.timestamp("us", self.type.zone))))

    def lay_out(self, column: DeviceArray, place: Place) -> Sequence[Array]:
        return [_counted_in(column, self.type.tick)]


class Zones(Encoding):
    """An offset in seconds, or the address of a table. In a result it is a `zones.code_of`."""

    is_ranked = False

    def pack(self, value: Any, payload: Payload) -> bytes:
        return WORD.pack(payload.zone(value))


class DateTimes(Encoding):
    """Microseconds since 1970, the nanoseconds after those, and a zone."""

    cpp, words, code = "DateTime", 3, "24s"

    def __init__(self, type_: DateTime) -> None:
        self.zone = type_.zone
        self.arrow = pa.timestamp("us", "UTC" if self.zone == types.ANY_ZONE else self.zone)

    def pack(self, value: Any, payload: Payload) -> bytes:
        instant = divmod(ticks.since_epoch(value), MICROSECOND)
        return _DATETIME.pack(*instant, payload.zone(zones.of(value)))

    def unpack(self, fields: list[Any], heap: bytes) -> list[Any]:
        return [
            self._value(micros * MICROSECOND + nanos, zones.of_code(zone))
            for micros, nanos, zone in map(_DATETIME.unpack, fields)
        ]

    def _value(self, instant: int, zone: dt.tzinfo) -> Any:
        return ticks.to_datetime(instant, zone if self.zone else None)

    def lay_out(self, column: DeviceArray, place: Place) -> Sequence[Array | int]:
        zone = zones.parse(column.type.tz or "UTC")
        if name := zones.name_of(zone):
            return [*_split(column), place(np.frombuffer(zones.table(name), np.int64))]
        return [*_split(column), zones.code_of(zone)]

    def export(self, cells: Cells) -> DeviceArray:
        """In microseconds unless a value is finer, and in UTC if they have several zones."""
        micros, nanos, zone = cells.word(0), cells.word(1), self.zone
        if zone == types.ANY_ZONE:
            codes = cells.word(2) if cells.valid is None else cells.word(2)[cells.valid]
            is_one = len(codes) and bool((codes == codes[0]).all())
            zone = (is_one and zones.arrow_name(zones.of_code(int(codes[0])))) or "UTC"
        if not nanos.any():
            return cells.array(pa.timestamp("us", zone), micros)
        what = "nanoseconds outside the years 1678 to 2261"
        return cells.array(pa.timestamp("ns", zone), _joined(micros, nanos, what))


class ZonedTimes(DateTimes):
    def __init__(self) -> None:
        self.arrow = pa.time64("ns")

    def _value(self, instant: int, zone: dt.tzinfo) -> Any:
        return ticks.to_time(instant + zones.code_of(zone) * ticks.SECOND, zone)

    def export(self, cells: Cells) -> DeviceArray:
        """In UTC, as Arrow's times have no offset."""
        return cells.array(self.arrow, (cells.word(0) * MICROSECOND + cells.word(1)) % DAY)


class Durations(Encoding):
    """Microseconds, the nanoseconds after those, and a word with the months and the days."""

    cpp, words, code, arrow = "Duration", 3, "24s", pa.duration("ns")

    def pack(self, value: Any, payload: Payload) -> bytes:
        parts = Duration.of(value)
        return _DURATION.pack(*divmod(parts.nanoseconds, MICROSECOND), parts.months, parts.days)

    def unpack(self, fields: list[Any], heap: bytes) -> list[Any]:
        return [
            Duration(months, days, micros * MICROSECOND + nanos)
            for micros, nanos, months, days in map(_DURATION.unpack, fields)
        ]

    def lay_out(self, column: DeviceArray, place: Place) -> Sequence[Array | int]:
        if pa.types.is_duration(column.type):
            micros, nanos = _split(column)
            if magnitude(micros) >= 2**62:
                raise pa.ArrowInvalid("a value is out of range")
            return [micros, nanos, 0]
        calendar, elapsed = column.filled().T
        return [elapsed // MICROSECOND, elapsed % MICROSECOND, calendar]

    def export(self, cells: Cells) -> DeviceArray:
        """Arrow's durations, with 24 hours to a day. If any has months, its intervals."""
        micros, nanos, calendar = map(cells.word, range(3))
        days, what = calendar >> 32, "these durations, whose nanoseconds span over 292 years"
        if (calendar << 32).any() or magnitude(days) >= 2**62 // (DAY // MICROSECOND):
            both = cells.memory.xp.stack([calendar, _joined(micros, nanos, what)], axis=1)
            return cells.array(pa.month_day_nano_interval(), both)
        micros = micros + days * (DAY // MICROSECOND)
        if magnitude(micros) > _MOST_MICROSECONDS and not nanos.any():
            return cells.array(pa.duration("us"), micros)
        return cells.array(self.arrow, _joined(micros, nanos, what))
