"""The operations on dates, times and zones. calendar.h has their kernels."""

from __future__ import annotations

import datetime as dt
from calendar import monthrange
from collections.abc import Callable
from functools import partial

from graphreplay.common import ticks, types, zones
from graphreplay.common.durations import AnyDuration, Duration
from graphreplay.common.errors import QueryError
from graphreplay.common.status import Fault
from graphreplay.common.ticks import DAY, HOUR, MICROSECOND, MILLISECOND, MINUTE, SECOND, truncated
from graphreplay.common.types import (
    ANY_ZONE,
    BOOLEAN,
    DATE,
    DURATION,
    INTEGER,
    STRING,
    TIME,
    ZONE,
    ZONED_TIME,
    DateTime,
    Timestamp,
)
from graphreplay.functions.overloads import Overload
from graphreplay.plan.expressions import Const, Expr, integer

_overload = partial(Overload, header="calendar")
_fallible = partial(_overload, raises=True)

LOCAL = DateTime(None)
NO_OFFSET = 1 << zones.OFFSET_BITS
"""Where a clock shows a time twice, it asks for neither."""


# Zones


ZONE_NAMED = Overload(
    "timezone",
    (STRING,),
    ZONE,
    zones.parse,
    raises=True,
    advice="Give one zone for all rows, or a CASE with a branch for each zone",
)
_ZONE_OF = _overload("zone", (DateTime,), ZONE, zones.of, "({0}).zone")
OFFSET_OF = _overload(
    ".offsetSeconds",
    (DateTime,),
    INTEGER,
    lambda value: ticks.of_offset(value) // SECOND,
    "calendar::offset_of({0})",
)
FIXED_ZONE = _overload("zone", (INTEGER,), ZONE, zones.fixed, "{0}")


def has_zone(value: Expr) -> bool:
    return value.type is ZONED_TIME or (types.is_datetime(value.type) and bool(value.type.zone))


def zone_of(value: Expr) -> Expr:
    """It must have one."""
    name = getattr(value.type, "zone", ANY_ZONE)
    return _ZONE_OF(value) if name == ANY_ZONE else Const(zones.parse(name), ZONE)


def type_in(zone: Expr) -> DateTime:
    name = zones.arrow_name(zone.value) if isinstance(zone, Const) else None
    return DateTime(name or ANY_ZONE)


# Between Arrow's timestamps and datetimes


def _in_nanoseconds(value: dt.datetime) -> dt.datetime:
    if abs(ticks.since_epoch(value)) >= 2**63:
        raise QueryError(Fault.TIMESTAMP_RANGE.message)
    return value


def _bound(value: dt.datetime, tick: int, up: bool) -> dt.datetime:
    count = (ticks.since_epoch(value) + (tick - 1) * up) // tick
    return ticks.to_datetime(min(max(count, 1 - 2**63), 2**63 - 1) * tick, value.tzinfo and dt.UTC)


_WIDENED = _overload(
    "datetime",
    (Timestamp, ZONE),
    None,
    lambda x, _: x,
    "calendar::widened({0}, {0.type.tick}, {1})",
)
_INSTANT = _overload(
    "datetime", (Timestamp,), None, lambda x: x, "calendar::widened({0}, {0.type.tick}, 0)"
)
IN_NANOSECONDS = _fallible(
    "timestamp", (DateTime,), None, _in_nanoseconds, "calendar::in_nanoseconds(fail, {0})"
)
_BOUND = Overload("bound", (DateTime, INTEGER, BOOLEAN), None, _bound)


def widened(value: Expr) -> Expr:
    """A Timestamp as a DateTime, and anything else as it is."""
    if isinstance(value.type, Timestamp) and value.type.zone:
        return _WIDENED(value, zone_of(value), result=DateTime(value.type.zone))
    return instant(value)


def instant(value: Expr) -> Expr:
    """As `widened`, where the zone does not matter."""
    if not isinstance(value.type, Timestamp):
        return value
    return _INSTANT(value, result=DateTime(value.type.zone and ANY_ZONE))


def bound(value: Expr, type_: Timestamp, up: bool) -> Expr:
    """The nearest of `type_` after or before a fixed datetime."""
    return _BOUND(value, integer(type_.tick), Const(up, BOOLEAN), result=type_)


# What the calendar and the clock show


def _offset_for(local: int, zone: dt.tzinfo, preferred: int) -> int:
    """A time that a change of the clocks skipped takes the offset from before it, as in Java."""
    before, after = (zones.offset_at(zone, local + days * 86400) for days in (-1, 1))
    valid = [
        offset for offset in (before, after) if zones.offset_at(zone, local - offset) == offset
    ]
    return preferred if preferred in valid else next(iter(valid), before)


def at_zone(
    date: dt.date, time: dt.time, zone: dt.tzinfo, preferred: int = NO_OFFSET
) -> dt.datetime:
    local = ticks.of_date(date) * DAY + ticks.of_day(time)
    return ticks.to_datetime(local - _offset_for(local // SECOND, zone, preferred) * SECOND, zone)


def combined(date: dt.date, time: dt.time) -> dt.datetime:
    return ticks.to_datetime(ticks.of_date(date) * DAY + ticks.of_day(time), None)


def in_zone(value: dt.datetime, zone: dt.tzinfo) -> dt.datetime:
    return ticks.to_datetime(ticks.since_epoch(value), zone)


def _with_offset(value: dt.datetime) -> dt.time:
    return ticks.to_time(ticks.of_day(value), zones.fixed(ticks.of_offset(value) // SECOND))


_DATE_OF = _overload("date", (DateTime,), DATE, lambda x: x.date(), "calendar::local({0}).date")
_TIME_OF = _overload(
    "localtime",
    (DateTime,),
    TIME,
    lambda value: ticks.to_time(ticks.of_day(value)),
    "calendar::local({0}).time",
)
COMBINED = _fallible(
    "localdatetime", (DATE, TIME), LOCAL, combined, "calendar::at_zone(fail, {{{0}, {1}}}, 0, 0)"
)
AT_ZONE = _fallible(
    "datetime",
    (DATE, TIME, ZONE, INTEGER),
    None,
    at_zone,
    "calendar::at_zone(fail, {{{0}, {1}}}, {2}, {3})",
)
IN_ZONE = _fallible(
    "datetime", (DateTime, ZONE), None, in_zone, "calendar::in_zone(fail, {0}, {1})"
)
WITH_OFFSET = _overload("time", (DateTime,), ZONED_TIME, _with_offset, "calendar::zoned_time({0})")


def first_day() -> Expr:
    return Const(ticks.EPOCH.date(), DATE)


def midnight() -> Expr:
    return Const(dt.time(), TIME)


def date_of(value: Expr) -> Expr | None:
    if types.is_datetime(value.type):
        return _DATE_OF(widened(value))
    return value if value.type is DATE else None


def time_of(value: Expr) -> Expr | None:
    if types.is_datetime(value.type) or value.type is ZONED_TIME:
        return _TIME_OF(widened(value))
    return value if value.type is TIME else None


def placed(date: Expr, time: Expr, zone: Expr | None, like: Expr | None = None) -> Expr:
    """A datetime. Where a clock shows that time twice, it has the offset of `like` if it can."""
    if zone is None:
        return COMBINED(date, time)
    preferred = OFFSET_OF(widened(like)) if like and has_zone(like) else integer(NO_OFFSET)
    return AT_ZONE(date, time, zone, preferred, result=type_in(zone))


# Dates and times from numbers


def _existing(build: Callable[..., dt.date]) -> Callable[..., dt.date]:
    def checked(year: int, *others: int) -> dt.date:
        if not 1 <= year <= dt.MAXYEAR:
            raise ticks.out_of_range()
        try:
            return build(year, *others)
        except (ValueError, OverflowError) as error:
            raise QueryError(f"a date was given that does not exist: {error}") from None

    return checked


def _clamped(year: int, month: int, day: int) -> dt.date:
    return dt.date(year, month, min(day, monthrange(year, month)[1]))


def _nth_day(year: int, first_month: int, months: int, day: int) -> dt.date:
    date = dt.date(year, first_month, 1) + dt.timedelta(day - 1)
    if date.year != year or not 0 <= date.month - first_month < months:
        raise ValueError(f"there is no day {day} in the period")
    return date


def _in_quarter(year: int, quarter: int, like: dt.date) -> dt.date:
    return _clamped(year, 3 * quarter - 2 + (like.month - 1) % 3, like.day)


def _date_builder(name: str, python: Callable[..., dt.date], *parameters: types.Type) -> Overload:
    places = ", ".join(f"{{{place}}}" for place in range(len(parameters) + 1))
    kernel = f"calendar::{name}(fail, {places})"
    return _fallible("date", (INTEGER, *parameters), DATE, _existing(python), kernel)


MONTH_DATE = _date_builder("month_date", dt.date, INTEGER, INTEGER)
CLAMPED_DATE = _date_builder("clamped_date", _clamped, INTEGER, INTEGER)
WEEK_DATE = _date_builder("week_date", dt.date.fromisocalendar, INTEGER, INTEGER)
ORDINAL_DATE = _date_builder("ordinal_date", lambda year, n: _nth_day(year, 1, 12, n), INTEGER)
QUARTER_DATE = _date_builder(
    "quarter_date", lambda year, quarter, n: _nth_day(year, 3 * quarter - 2, 3, n), INTEGER, INTEGER
)
IN_QUARTER = _date_builder("in_quarter", _in_quarter, INTEGER, DATE)


def _below(count: int, limit: int) -> int:
    if not 0 <= count < limit:
        raise QueryError(f"a time was given that does not exist: {count} is not in 0..{limit - 1}")
    return count


def _clock(hour: int, minute: int, second: int, fraction: int) -> dt.time:
    whole = _below(hour, 24) * HOUR + _below(minute, 60) * MINUTE + _below(second, 60) * SECOND
    return ticks.to_time(whole + _below(fraction, SECOND))


def _from_epoch(count: int, unit: int, fraction: int) -> dt.datetime:
    return ticks.to_datetime(count * unit + _below(fraction, unit), dt.UTC)


BELOW = _fallible("part", (INTEGER,) * 2, INTEGER, _below, "calendar::below(fail, {0}, {1})")
CLOCK = _fallible(
    "localtime", (INTEGER,) * 4, TIME, _clock, "calendar::clock(fail, {0}, {1}, {2}, {3})"
)
FROM_EPOCH = _fallible(
    "datetime",
    (INTEGER,) * 3,
    DateTime("UTC"),
    _from_epoch,
    "calendar::from_epoch(fail, {0}, {1}, {2})",
)


# Truncation

UNITS = (
    *("millennium", "century", "decade", "year", "weekYear", "quarter", "month", "week", "day"),
    *("hour", "minute", "second", "millisecond", "microsecond"),
)
"""In the order of `Unit` in calendar.h."""
_TIME_UNITS = (DAY, HOUR, MINUTE, SECOND, MILLISECOND, MICROSECOND)


def _truncated_date(date: dt.date, unit: int) -> dt.date:
    match name := UNITS[unit]:
        case "millennium" | "century" | "decade" | "year":
            return MONTH_DATE.python(date.year - date.year % 10 ** (3 - unit), 1, 1)  # type: ignore[no-any-return]
        case "weekYear":
            return dt.date.fromisocalendar(date.isocalendar().year, 1, 1)
        case "quarter" | "month":
            return dt.date(date.year, date.month - (date.month - 1) % 3 * (name == "quarter"), 1)
        case "week":
            return date - dt.timedelta(date.weekday())
    return date


def _truncated_time(time: dt.time, unit: int) -> dt.time:
    size = _TIME_UNITS[max(0, unit - UNITS.index("day"))]
    return ticks.to_time(ticks.of_day(time) // size * size)


TRUNCATED_DATE = _fallible(
    "truncate", (DATE, INTEGER), DATE, _truncated_date, "calendar::truncated_date(fail, {0}, {1})"
)
TRUNCATED_TIME = _overload(
    "truncate", (TIME, INTEGER), TIME, _truncated_time, "calendar::truncated_time({0}, {1})"
)


# Adding durations


def _later(date: dt.date, months: int, days: int) -> dt.date:
    year, month = divmod(12 * date.year + date.month - 1 + months, 12)
    return ticks.to_date(ticks.of_date(CLAMPED_DATE.python(year, month + 1, date.day)) + days)


def _shifted_date(date: dt.date, length: AnyDuration) -> dt.date:
    parts = Duration.of(length)
    return _later(date, parts.months, parts.days + truncated(parts.nanoseconds, DAY))


def _shifted_time(time: dt.time, length: AnyDuration) -> dt.time:
    zone = time.tzinfo and zones.of(time)
    return ticks.to_time(ticks.of_day(time) + Duration.of(length).nanoseconds, zone)


def shifted(value: dt.datetime, length: AnyDuration) -> dt.datetime:
    """Months and then days keep the time that the clock shows. The rest is time that elapses."""
    parts, zone = Duration.of(length), zones.of(value)
    moved = value
    for months, days in ((parts.months, 0), (0, parts.days)):
        if months or days:
            date, time = _later(moved.date(), months, days), _TIME_OF.python(moved)
            moved = at_zone(date, time, zone, ticks.of_offset(moved) // SECOND)
    return ticks.to_datetime(ticks.since_epoch(moved) + parts.nanoseconds, value.tzinfo and zone)


SHIFTS: dict[types.Type, Overload] = {
    DATE: _fallible(
        "+", (DATE, DURATION), DATE, _shifted_date, "calendar::shifted_date(fail, {0}, {1})"
    ),
    TIME: _overload("+", (TIME, DURATION), TIME, _shifted_time, "calendar::shifted_time({0}, {1})"),
    ZONED_TIME: _overload(
        "+", (ZONED_TIME, DURATION), ZONED_TIME, _shifted_time, "calendar::shifted_time({0}, {1})"
    ),
}
SHIFTED = _fallible("+", (DateTime, DURATION), None, shifted, "calendar::shifted(fail, {0}, {1})")
