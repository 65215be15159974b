"""The components of dates, times and durations, and arithmetic on them."""

from __future__ import annotations

import datetime as dt
import math
from collections.abc import Callable
from fractions import Fraction
from functools import partial
from typing import Any

import pyarrow as pa

from graphreplay.common import iso8601, ticks
from graphreplay.common.errors import QueryError, suggestion
from graphreplay.common.ticks import DAY, HOUR, MICROSECOND, MILLISECOND, MINUTE, SECOND, truncated
from graphreplay.functions import expect


def _day_of_quarter(date: dt.date) -> int:
    first = dt.date(date.year, date.month - (date.month - 1) % 3, 1)
    return date.toordinal() - first.toordinal() + 1


def _remainder(a: int, b: int) -> int:
    return a - truncated(a, b) * b


_OF_DATE: dict[str, Callable[[dt.date], Any]] = {
    "year": lambda date: date.year,
    "quarter": lambda date: (date.month + 2) // 3,
    "month": lambda date: date.month,
    "week": lambda date: date.isocalendar()[1],
    "weekYear": lambda date: date.isocalendar()[0],
    "day": lambda date: date.day,
    "ordinalDay": lambda date: date.timetuple().tm_yday,
    "dayOfWeek": lambda date: date.isoweekday(),
    "weekDay": lambda date: date.isoweekday(),
    "dayOfQuarter": _day_of_quarter,
    "quarterDay": _day_of_quarter,
}
_OF_TIME: dict[str, Callable[[int], Any]] = {
    "hour": lambda time: time // HOUR,
    "minute": lambda time: time // MINUTE % 60,
    "second": lambda time: time // SECOND % 60,
    "millisecond": lambda time: time % SECOND // MILLISECOND,
    "microsecond": lambda time: time % SECOND // MICROSECOND,
    "nanosecond": lambda time: time % SECOND,
}
_OF_INSTANT: dict[str, Callable[[dt.datetime], Any]] = {
    "epochSeconds": lambda moment: ticks.since_epoch(moment) // SECOND,
    "epochMillis": lambda moment: ticks.since_epoch(moment) // MILLISECOND,
    "offsetSeconds": lambda moment: ticks.of_offset(moment) // SECOND,
    "offsetMinutes": lambda moment: truncated(ticks.of_offset(moment), MINUTE),
    "offset": iso8601.offset_text,
    "timezone": lambda moment: iso8601.zone_name(moment) or iso8601.offset_text(moment),
}
MONTHS = ("years", "quarters", "months", "quartersOfYear", "monthsOfQuarter", "monthsOfYear")
# As in Neo4j, the fraction of a second is never negative, so the seconds are rounded down.
_OF_DURATION: dict[str, Callable[[int], Any]] = {
    **dict.fromkeys(MONTHS, lambda _: 0),
    "weeks": lambda length: truncated(length, 7 * DAY),
    "days": lambda length: truncated(length, DAY),
    "hours": lambda length: truncated(length // SECOND, 3600),
    "minutes": lambda length: truncated(length // SECOND, 60),
    "seconds": lambda length: length // SECOND,
    "milliseconds": lambda length: length // MILLISECOND,
    "microseconds": lambda length: length // MICROSECOND,
    "nanoseconds": lambda length: length,
    "daysOfWeek": lambda length: _remainder(truncated(length, DAY), 7),
    "minutesOfHour": lambda length: _remainder(truncated(length // SECOND, 60), 60),
    "secondsOfMinute": lambda length: _remainder(length // SECOND, 60),
    "millisecondsOfSecond": _OF_TIME["millisecond"],
    "microsecondsOfSecond": _OF_TIME["microsecond"],
    "nanosecondsOfSecond": _OF_TIME["nanosecond"],
}

FIELDS = {name.lower(): name for name in (*_OF_DATE, *_OF_TIME, *_OF_INSTANT, *_OF_DURATION)}
"""The usual spelling of each component, whose name may be written in any case."""


def refuse_calendar_duration(*values: Any) -> None:
    if any(isinstance(value, pa.MonthDayNano) for value in values):
        raise ticks.calendar_duration()


def temporal_field(value: Any, name: str) -> Any:
    """A component such as `year`."""
    refuse_calendar_duration(value)
    field = FIELDS.get(name.lower())
    if field in _OF_DATE and isinstance(value, dt.date):
        return _OF_DATE[field](value)
    if field in _OF_TIME and isinstance(value, dt.time | dt.datetime):
        return _OF_TIME[field](ticks.of_day(value))
    if field in _OF_INSTANT and isinstance(value, dt.datetime) and value.tzinfo:
        return _OF_INSTANT[field](value)
    if field in _OF_DURATION and isinstance(value, dt.timedelta):
        return _OF_DURATION[field](ticks.of_duration(value))
    hint = None if field else suggestion(name, FIELDS.values())
    raise QueryError(f"{expect.kind_of(value)} has no component {name!r}", hint=hint)


def temporal_arithmetic(operator: str, a: Any, b: Any) -> Any:
    """`a + b`, `a - b`, `a * b` or `a / b`, where either is a date, a time or a duration."""
    refuse_calendar_duration(a, b)
    temporal = dt.date | dt.time | dt.timedelta
    if operator in ("+", "-") and isinstance(a, temporal) and isinstance(b, dt.timedelta):
        return _shifted(a, ticks.of_duration(b) * (1 if operator == "+" else -1))
    if operator == "+" and isinstance(a, dt.timedelta) and isinstance(b, temporal):
        return _shifted(b, ticks.of_duration(a))
    if operator in ("*", "/") and isinstance(a, dt.timedelta) and expect.is_number(b):
        return _scaled(operator, ticks.of_duration(a), b)
    if operator == "*" and expect.is_number(a) and isinstance(b, dt.timedelta):
        return _scaled(operator, ticks.of_duration(b), a)
    raise QueryError(f"{operator} cannot take {expect.kind_of(a)} and {expect.kind_of(b)}")


def _shifted(value: dt.date | dt.time | dt.timedelta, length: int) -> Any:
    if isinstance(value, dt.timedelta):
        return ticks.to_duration(ticks.of_duration(value) + length)
    if isinstance(value, dt.time):
        return ticks.to_time(ticks.of_day(value) + length)
    if isinstance(value, dt.datetime):
        moment = ticks.since_epoch(value) + length
        if moment % MICROSECOND and hasattr(value, "nanosecond") and abs(moment) < 2**63:
            finer = pa.scalar(moment, pa.timestamp("ns", "UTC")).as_py()
            return finer.tz_convert(value.tzinfo)
        return ticks.to_datetime(moment, value.tzinfo)
    day = value.toordinal() + truncated(length, DAY)
    if not 1 <= day <= dt.date.max.toordinal():
        raise ticks.out_of_range()
    return dt.date.fromordinal(day)


def _scaled(operator: str, length: int, factor: float) -> dt.timedelta:
    if not math.isfinite(factor) or (operator == "/" and factor == 0):
        raise QueryError(f"a duration {operator} {factor} has no length")
    if isinstance(factor, int) and operator == "*":
        return ticks.to_duration(length * factor)
    # A float counts as it is written, so that a second times 0.3 is not a microsecond short.
    written = Fraction(str(factor))
    exact = length * written if operator == "*" else length / written
    return ticks.to_duration(int(exact / MICROSECOND) * MICROSECOND)


FUNCTIONS: dict[str, Callable[..., Any]] = {
    **{f".{name}": partial(temporal_field, name=name) for name in FIELDS.values()},
    **{f"temporal {operator}": partial(temporal_arithmetic, operator) for operator in "+-*/"},
}
