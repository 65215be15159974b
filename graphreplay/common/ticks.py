"""Python's dates, times and durations as counts of nanoseconds, and back.

Python's own classes stop at microseconds. Those of pandas, which extend them, go further.
"""

from __future__ import annotations

import datetime as dt

import pyarrow as pa

from graphreplay.common.errors import UnsupportedError

MICROSECOND, MILLISECOND, SECOND = 10**3, 10**6, 10**9
MINUTE, HOUR, DAY = 60 * SECOND, 3600 * SECOND, 86400 * SECOND
EPOCH = dt.datetime(1970, 1, 1, tzinfo=dt.UTC)

UNITS = {
    "weeks": 7 * DAY,
    "days": DAY,
    "hours": HOUR,
    "minutes": MINUTE,
    "seconds": SECOND,
    "milliseconds": MILLISECOND,
    "microseconds": MICROSECOND,
    "nanoseconds": 1,
}
"""The units of a duration that have a fixed length."""


def truncated(a: int, b: int) -> int:
    """The quotient rounded toward zero, as in Cypher and C++."""
    return abs(a) // abs(b) * (1 if (a < 0) == (b < 0) else -1)


def of_duration(value: dt.timedelta) -> int:
    whole = value.days * DAY + value.seconds * SECOND + value.microseconds * MICROSECOND
    return whole + int(getattr(value, "nanoseconds", 0))


def of_day(value: dt.time | dt.datetime) -> int:
    """The time that the clock shows, since midnight."""
    whole = value.hour * HOUR + value.minute * MINUTE + value.second * SECOND
    return whole + value.microsecond * MICROSECOND + int(getattr(value, "nanosecond", 0))


def of_offset(value: dt.datetime) -> int:
    return of_duration(value.utcoffset() or dt.timedelta())


def since_epoch(value: dt.datetime) -> int:
    return (value.toordinal() - EPOCH.toordinal()) * DAY + of_day(value) - of_offset(value)


def microseconds(nanoseconds: int) -> int:
    if nanoseconds % MICROSECOND:
        raise UnsupportedError("making a time or duration finer than microseconds is not supported")
    return nanoseconds // MICROSECOND


def to_duration(nanoseconds: int) -> dt.timedelta:
    if not -(2**63) < nanoseconds < 2**63:
        raise UnsupportedError("a duration of more than 292 years is not supported")
    if nanoseconds % MICROSECOND:
        finer: dt.timedelta = pa.scalar(nanoseconds, pa.duration("ns")).as_py()
        return finer
    return dt.timedelta(microseconds=nanoseconds // MICROSECOND)


def to_time(nanoseconds: int) -> dt.time:
    """The time of day, which wraps around at midnight."""
    return (EPOCH + dt.timedelta(microseconds=microseconds(nanoseconds % DAY))).time()


def to_datetime(nanoseconds: int, zone: dt.tzinfo | None) -> dt.datetime:
    """The inverse of `since_epoch`."""
    try:
        moment = EPOCH + dt.timedelta(microseconds=microseconds(nanoseconds))
        return moment.astimezone(zone) if zone else moment.replace(tzinfo=None)
    except OverflowError:
        raise out_of_range() from None


def out_of_range() -> UnsupportedError:
    return UnsupportedError("a date outside the years 1 to 9999 is not supported")


def calendar_duration() -> UnsupportedError:
    return UnsupportedError(
        "a calendar duration, which counts months or years, is not supported",
        hint="Use weeks, days or shorter units.",
    )
