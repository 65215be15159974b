"""The components of dates, times and durations, such as `year` and `minutesOfHour`."""

from __future__ import annotations

import datetime as dt
from collections.abc import Callable
from functools import lru_cache, partial
from typing import Any

from graphreplay.common import iso8601, ticks, types, zones
from graphreplay.common.durations import Duration
from graphreplay.common.errors import QueryError, suggestion
from graphreplay.common.status import Fault
from graphreplay.common.ticks import (
    HOUR,
    MICROSECOND,
    MILLISECOND,
    MINUTE,
    SECOND,
    remainder,
    truncated,
)
from graphreplay.common.types import DATE, DURATION, INTEGER, STRING, TIME, TIMEDELTA, DateTime
from graphreplay.functions.overloads import CallSite, Function, Overload, Parameter, described
from graphreplay.functions.temporal import calendar, durations
from graphreplay.plan.expressions import Expr
from graphreplay.plan.values import INTEGERS

Entries = dict[str, tuple[Callable[[Any], Any], str]]
"""The Python code and the kernel of each."""


def _overloads(
    owner: Parameter, entries: Entries, read: Callable[[Any], Any] = lambda value: value
) -> dict[str, Overload]:
    def overload(name: str, python: Callable[[Any], Any], kernel: str) -> Overload:
        is_text = kernel.startswith("time_text")
        result, header = (STRING, "time_text") if is_text else (INTEGER, "calendar")
        return Overload(
            f".{name}",
            (owner,),
            result,
            lambda value: python(read(value)),
            kernel,
            header,
            raises=name == "nanoseconds",
        )

    return {name: overload(name, *entry) for name, entry in entries.items()}


def _day_of_quarter(date: dt.date) -> int:
    first = dt.date(date.year, date.month - (date.month - 1) % 3, 1)
    return date.toordinal() - first.toordinal() + 1


def _nanoseconds(value: Duration) -> int:
    if value.nanoseconds not in INTEGERS:
        raise QueryError(Fault.INTEGER_OVERFLOW.message)
    return value.nanoseconds


def _counted(part: str, unit: int, within: int = 0) -> tuple[Callable[[Any], int], str]:
    """Whole units of a duration's months, days or seconds, and of those the last `within`."""

    def python(value: Duration) -> int:
        # As in Neo4j, the fraction of a second is never negative, so the seconds are rounded down.
        count = value.nanoseconds // SECOND if part == "seconds" else getattr(value, part)
        return remainder(truncated(count, unit), within) if within else truncated(count, unit)

    count = "calendar::floored({0}.micros, 1000000)" if part == "seconds" else f"(i64){{0}}.{part}"
    return python, f"({count} / {unit} % {within})" if within else f"({count} / {unit})"


def _of_second(unit: int, fraction: str) -> tuple[Callable[[int], int], str]:
    return lambda count: count % SECOND // unit, f"({fraction} / {unit})"


OF_DATE = _overloads(
    DATE,
    {
        "year": (lambda date: date.year, "calendar::civil({0}).year"),
        "quarter": (lambda date: (date.month + 2) // 3, "((calendar::civil({0}).month + 2) / 3)"),
        "month": (lambda date: date.month, "calendar::civil({0}).month"),
        "day": (lambda date: date.day, "calendar::civil({0}).day"),
        "week": (lambda date: date.isocalendar()[1], "calendar::week({0})"),
        "weekYear": (lambda date: date.isocalendar()[0], "calendar::week_year({0})"),
        "ordinalDay": (lambda date: date.timetuple().tm_yday, "calendar::ordinal_day({0})"),
        **dict.fromkeys(
            ("dayOfWeek", "weekDay"), (dt.date.isoweekday, "calendar::day_of_week({0})")
        ),
        **dict.fromkeys(
            ("dayOfQuarter", "quarterDay"), (_day_of_quarter, "calendar::day_of_quarter({0})")
        ),
    },
)
_FRACTIONS = {"millisecond": MILLISECOND, "microsecond": MICROSECOND, "nanosecond": 1}
OF_TIME = _overloads(
    TIME,
    {
        "hour": (lambda time: time // HOUR, f"({{0}} / {HOUR})"),
        "minute": (lambda time: time // MINUTE % 60, f"({{0}} / {MINUTE} % 60)"),
        "second": (lambda time: time // SECOND % 60, f"({{0}} / {SECOND} % 60)"),
        **{name: _of_second(unit, f"{{0}} % {SECOND}") for name, unit in _FRACTIONS.items()},
    },
    ticks.of_day,
)
_OF_ZONE = {"offsetSeconds": calendar.OFFSET_OF} | _overloads(
    DateTime,
    {
        "offsetMinutes": (
            lambda value: truncated(ticks.of_offset(value), MINUTE),
            "(calendar::offset_of({0}) / 60)",
        ),
        "offset": (iso8601.offset_text, "time_text::offset({heap}, {0})"),
        "timezone": (
            lambda value: zones.name_of(value.tzinfo) or iso8601.offset_text(value),
            "time_text::zone({heap}, {0})",
        ),
    },
)
_OF_INSTANT = _overloads(
    DateTime,
    {
        "epochSeconds": (lambda count: count // SECOND, "calendar::floored({0}.micros, 1000000)"),
        "epochMillis": (lambda count: count // MILLISECOND, "calendar::floored({0}.micros, 1000)"),
    },
    ticks.since_epoch,
)
_OF_DAYS = _overloads(
    DURATION,
    {
        "weeks": _counted("days", 7),
        "days": _counted("days", 1),
        "daysOfWeek": _counted("days", 1, 7),
    },
    Duration.of,
)
_OF_DURATION = _overloads(
    DURATION,
    {
        "years": _counted("months", 12),
        "quarters": _counted("months", 3),
        "months": _counted("months", 1),
        "quartersOfYear": _counted("months", 3, 4),
        "monthsOfQuarter": _counted("months", 1, 3),
        "monthsOfYear": _counted("months", 1, 12),
        "hours": _counted("seconds", 3600),
        "minutes": _counted("seconds", 60),
        "seconds": _counted("seconds", 1),
        "minutesOfHour": _counted("seconds", 60, 60),
        "secondsOfMinute": _counted("seconds", 1, 60),
        "milliseconds": (
            lambda value: value.nanoseconds // MILLISECOND,
            "calendar::floored({0}.micros, 1000)",
        ),
        "microseconds": (lambda value: value.nanoseconds // MICROSECOND, "{0}.micros"),
        "nanoseconds": (
            _nanoseconds,
            "add(fail, multiply(fail, {0}.micros, (i64)1000), {0}.nanos)",
        ),
    },
    Duration.of,
) | _overloads(
    DURATION,
    {
        f"{name}sOfSecond": _of_second(n, "calendar::fraction({0})")
        for name, n in _FRACTIONS.items()
    },
    lambda value: Duration.of(value).nanoseconds,
)


def _available(value: Expr) -> dict[str, Callable[[], Expr]]:
    groups: list[tuple[dict[str, Overload], Expr | None]] = [
        (OF_DATE, calendar.date_of(value)),
        (OF_TIME, calendar.time_of(value)),
    ]
    if calendar.has_zone(value):
        groups.append((_OF_ZONE, calendar.widened(value)))
        groups.append(
            (_OF_INSTANT, calendar.instant(value) if types.is_datetime(value.type) else None)
        )
    if value.type in types.DURATIONS:
        groups.append((_OF_DAYS, durations.IN_DAYS(value) if value.type is TIMEDELTA else value))
        groups.append((_OF_DURATION, value))
    return {name: partial(read, part) for own, part in groups if part for name, read in own.items()}


def _component(written: str, site: CallSite, value: Expr) -> Expr:
    available = _available(value)
    for name, read in available.items():
        if name.lower() == written.lower():
            return read()
    message = f"{described(value.type)} has no component {written!r}"
    raise site.error(message, suggestion(written, available))


@lru_cache(maxsize=256)
def function(written: str) -> Function:
    """A component's name may be written in any case."""
    return Function(f".{written}", expand=partial(_component, written), counts=(1,))
