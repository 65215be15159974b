"""Python's dates and times as counts of nanoseconds, and back.

Python's own classes stop at microseconds. A finer value is of a subclass that has `nanosecond`, as
pandas' Timestamp does.
"""

from __future__ import annotations

import datetime as dt
from importlib.util import find_spec
from typing import Any, Self

import pyarrow as pa

from graphreplay.common import zones
from graphreplay.common.errors import UnsupportedError

MICROSECOND, MILLISECOND, SECOND = 10**3, 10**6, 10**9
MINUTE, HOUR, DAY = 60 * SECOND, 3600 * SECOND, 86400 * SECOND
UNITS = {"s": SECOND, "ms": MILLISECOND, "us": MICROSECOND, "ns": 1}
"""Arrow's."""
EPOCH = dt.datetime(1970, 1, 1)


class _Fine:
    nanosecond = 0
    """Those past the last whole microsecond."""

    def with_nanosecond(self, nanosecond: int) -> Self:
        self.nanosecond = nanosecond
        return self

    def __reduce_ex__(self, protocol: Any) -> Any:
        return (*super().__reduce_ex__(protocol), vars(self))


class FineTime(_Fine, dt.time):
    """A time of day with nanoseconds."""


class FineDatetime(_Fine, dt.datetime):
    """A datetime with nanoseconds, where pandas is missing or cannot hold its year."""


def pandas_holds(nanoseconds: int) -> bool:
    return abs(nanoseconds) < 2**63 - DAY and find_spec("pandas") is not None


def truncated(a: int, b: int) -> int:
    """The quotient rounded toward zero, as in Cypher and C++."""
    return abs(a) // abs(b) * (1 if (a < 0) == (b < 0) else -1)


def remainder(a: int, b: int) -> int:
    return a - truncated(a, b) * b


def of_date(value: dt.date) -> int:
    """Days since 1970."""
    return value.toordinal() - EPOCH.toordinal()


def of_day(value: dt.time | dt.datetime) -> int:
    """The time that the clock shows, since midnight."""
    whole = value.hour * HOUR + value.minute * MINUTE + value.second * SECOND
    return whole + value.microsecond * MICROSECOND + int(getattr(value, "nanosecond", 0))


def of_offset(value: dt.time | dt.datetime) -> int:
    return zones.seconds(value.utcoffset()) * SECOND


def of_local(value: dt.time | dt.datetime) -> int:
    """What the calendar and the clock show, since 1970. A time of day is on the first day."""
    return of_day(value) + (of_date(value) * DAY if isinstance(value, dt.date) else 0)


def since_epoch(value: dt.time | dt.datetime) -> int:
    return of_local(value) - of_offset(value)


def to_date(days: int) -> dt.date:
    if not 1 <= (ordinal := days + EPOCH.toordinal()) <= dt.date.max.toordinal():
        raise out_of_range()
    return dt.date.fromordinal(ordinal)


def to_time(nanoseconds: int, zone: dt.tzinfo | None = None) -> dt.time:
    """The time that a clock shows, which wraps around at midnight."""
    micros, rest = divmod(nanoseconds % DAY, MICROSECOND)
    time = (EPOCH + dt.timedelta(microseconds=micros)).time().replace(tzinfo=zone)
    return FineTime.fromisoformat(time.isoformat()).with_nanosecond(rest) if rest else time


def to_datetime(nanoseconds: int, zone: dt.tzinfo | None) -> dt.datetime:
    """The inverse of `since_epoch`."""
    offset = zones.offset_at(zone, nanoseconds // SECOND) if zone else 0
    days, time = divmod(nanoseconds + offset * SECOND, DAY)
    moment = dt.datetime.combine(to_date(days), to_time(time), zone)
    if zones.seconds(moment.utcoffset()) != offset:
        moment = moment.replace(fold=1)
    if not nanoseconds % MICROSECOND:
        return moment
    if pandas_holds(nanoseconds):
        finer: dt.datetime = pa.scalar(nanoseconds, pa.timestamp("ns", "UTC")).as_py()
        return finer.tz_convert(zone)  # type: ignore[attr-defined,no-any-return]
    fine = FineDatetime.combine(moment, moment.timetz())
    return fine.with_nanosecond(nanoseconds % MICROSECOND)


def out_of_range() -> UnsupportedError:
    return UnsupportedError("a date outside the years 1 to 9999 is not supported")
