"""duration(), the time between two values, and arithmetic. durations.h has the kernels."""

from __future__ import annotations

import datetime as dt
import math
from collections.abc import Callable
from functools import partial, reduce
from typing import Any

from graphreplay.common import iso8601, ticks, types, zones
from graphreplay.common.durations import PARTS, AnyDuration, Duration
from graphreplay.common.errors import QueryError
from graphreplay.common.status import Fault
from graphreplay.common.ticks import DAY, truncated
from graphreplay.common.types import (
    BOOLEAN,
    DURATION,
    DURATIONS,
    FLOAT,
    INTEGER,
    STRING,
    TIMEDELTA,
    DateTime,
    DecimalType,
    Timestamp,
)
from graphreplay.functions.casts import coerced
from graphreplay.functions.overloads import CallSite, Function, Overload
from graphreplay.functions.temporal import calendar
from graphreplay.functions.temporal.maps import of_entries
from graphreplay.plan.expressions import Const, Expr, Op, integer

_overload = partial(Overload, header="durations")
_fallible = partial(_overload, raises=True)

_LENGTH = DecimalType(38, 0)
"""Nanoseconds, in more bits than an integer has."""


def _scaled(length: int, factor: float) -> int:
    """The same steps as in durations.h, which gives their reasons."""
    if not math.isfinite(factor):
        raise QueryError(Fault.BAD_FACTOR.message)
    size, whole, step = abs(float(length) * factor), int(factor), 1.0
    if size >= 1e28 or (isinstance(factor, float) and abs(factor) >= 2**63):
        raise QueryError(Fault.DURATION_RANGE.message)
    while step < size * 2**-51:
        step *= 10
    steps = float(length) * (factor - whole) / step
    return length * whole + int(math.copysign(math.ceil(abs(steps) - 0.5), steps)) * int(step)


def _times(value: AnyDuration, factor: float) -> Duration:
    return Duration.carried(*(_scaled(length, factor) for length in Duration.of(value).lengths))


def divided(value: AnyDuration, divisor: float) -> Duration:
    if not divisor:
        raise QueryError(Fault.BAD_FACTOR.message)
    if isinstance(divisor, float):
        return _times(value, 1 / divisor)
    return Duration.carried(*(truncated(length, divisor) for length in Duration.of(value).lengths))


def total(*values: AnyDuration) -> Duration:
    parts = [*map(Duration.of, values)]
    months, days = sum(part.months for part in parts), sum(part.days for part in parts)
    return Duration(months, days, sum(part.nanoseconds for part in parts))


def _by_number(name: str, python: Callable[..., Any], kernel: str) -> dict[types.Type, Overload]:
    return {t: _fallible(name, (DURATION, t), None, python, kernel) for t in (INTEGER, FLOAT)}


_SCALING = {
    Op.MULTIPLY: _by_number("*", _times, "durations::times(fail, {0}, {1})"),
    Op.DIVIDE: _by_number("/", divided, "durations::divided(fail, {0}, {1})"),
}
_SUM = _fallible("+", (DURATION, DURATION), None, total, "durations::sum(fail, {0}, {1})")
_NEGATED = _overload(
    "negate", (DURATION,), None, lambda x: _times(x, -1), "durations::negated({0})"
)
IN_DAYS = _overload(
    "inDays", (DURATION,), DURATION, lambda x: Duration.of(x).in_days(), "durations::in_days({0})"
)
SAME_LENGTH = Overload(
    "=",
    (DURATION, DURATION),
    BOOLEAN,
    lambda a, b: Duration.of(a).length == Duration.of(b).length,
    "(length_of({0}) == length_of({1}))",
)


def arithmetic(op: Op, site: CallSite, a: Expr, b: Expr | None = None) -> Expr | None:
    """None if the operator does not take these."""
    if b is None:
        return _NEGATED(a, result=a.type) if op is Op.NEGATE and a.type in DURATIONS else None
    if op in _SCALING:
        a, b = (b, a) if op is Op.MULTIPLY and b.type in DURATIONS else (a, b)
        number = b if b.type is INTEGER else coerced(b, FLOAT)
        is_valid = number and a.type in DURATIONS
        return _SCALING[op][number.type](a, number, result=a.type) if number and is_valid else None
    if op is Op.ADD and b.type not in DURATIONS:
        a, b = b, a
    if op not in (Op.ADD, Op.SUBTRACT) or not types.is_temporal(a.type) or b.type not in DURATIONS:
        return None
    return _plus(a, b if op is Op.ADD else _NEGATED(b, result=b.type))


def _plus(value: Expr, length: Expr) -> Expr:
    type_ = value.type
    if type_ in DURATIONS:
        return _SUM(
            value, length, result=TIMEDELTA if type_ is length.type is TIMEDELTA else DURATION
        )
    if not types.is_datetime(type_):
        return calendar.SHIFTS[type_](value, length)
    later = calendar.SHIFTED(calendar.widened(value), length, result=DateTime(type_.zone))
    keeps_its_unit = isinstance(type_, Timestamp) and type_.nanoseconds
    return calendar.IN_NANOSECONDS(later, result=type_) if keeps_its_unit else later


# duration()

_PLUS_UNITS: dict[types.Type, Overload] = {
    type_: _fallible(
        "plus",
        (_LENGTH, INTEGER, type_),
        _LENGTH,
        lambda length, unit, count: int(length) + _scaled(unit, count),
        "held<Int128>(wide({0}) + durations::scaled(fail, {1}, {2}))",
    )
    for type_ in (INTEGER, FLOAT)
}
_CARRIED = _fallible(
    "duration",
    (_LENGTH,) * 3,
    DURATION,
    lambda *lengths: Duration.carried(*map(int, lengths)),
    "durations::carried(fail, wide({0}), wide({1}), wide({2}))",
)
_PARSED = Overload(
    "duration",
    (STRING,),
    DURATION,
    iso8601.duration,
    raises=True,
    advice="Load the column as durations, or build them from numbers, as in duration({days: x})",
)


def _of_amounts(site: CallSite, amounts: dict[str, Expr]) -> Expr:
    def plus(length: Expr, entry: tuple[int, Expr]) -> Expr:
        unit, count = entry
        if not (number := count if count.type is INTEGER else coerced(count, FLOAT)):
            raise site.mismatch("numbers", count)
        return _PLUS_UNITS[number.type](length, integer(unit), number)

    given = ([(n, amounts[unit]) for unit, n in part.items() if unit in amounts] for part in PARTS)
    nothing: Expr = Const(0, _LENGTH)
    return _CARRIED(*(reduce(plus, entries, nothing) for entries in given))


def _duration(site: CallSite, value: Expr) -> Expr:
    if value.type in DURATIONS:
        return value
    if text := coerced(value, STRING):
        return _PARSED(text)
    units = [unit for part in PARTS for unit in part]
    if not (built := of_entries(site, value, units, partial(_of_amounts, site), DURATION)):
        raise site.mismatch("a string or a map", value)
    return built


# The time between two values


def _whole_days(start: dt.datetime, end: dt.datetime) -> int:
    """They are counted on the calendar of the start, where some have 23 or 25 hours."""
    there = calendar.in_zone(end, zones.of(start))
    return truncated(ticks.of_local(there) - ticks.of_local(start), DAY)


def _in_months(start: dt.datetime, end: dt.datetime) -> Duration:
    last = ticks.to_date(ticks.of_date(start) + _whole_days(start, end))
    a, b = ((12 * date.year + date.month) * 32 + date.day for date in (start, last))
    return Duration(truncated(b - a, 32), 0, 0)


def _in_days(start: dt.datetime, end: dt.datetime) -> Duration:
    return Duration(0, _whole_days(start, end), 0)


def _in_seconds(start: dt.datetime, end: dt.datetime) -> Duration:
    return Duration(0, 0, ticks.since_epoch(end) - ticks.since_epoch(start))


def _between(start: dt.datetime, end: dt.datetime) -> Duration:
    months = _in_months(start, end)
    days = _in_days(start := calendar.shifted(start, months), end)
    return total(months, days, _in_seconds(calendar.shifted(start, days), end))


def _measure(name: str, python: Callable[..., Duration], kernel: str, **traits: Any) -> Overload:
    return _overload(f"duration.{name}", (DateTime,) * 2, DURATION, python, kernel, **traits)


_IN_SECONDS = _measure("inSeconds", _in_seconds, "durations::elapsed({0}, {1})")
_BETWEEN = _measure("between", _between, "durations::between(fail, {0}, {1})", raises=True)
_IN_MONTHS = _measure("inMonths", _in_months, "durations::months_between({0}, {1})")
_IN_DAYS = _measure("inDays", _in_days, "durations::days_between({0}, {1})")


def _completed(value: Expr, other: Expr) -> Expr:
    """A datetime. A missing date or zone is the other's, and a missing time midnight."""
    zoned = next(filter(calendar.has_zone, (value, other)), None)
    if types.is_datetime(value.type) and zoned in (value, None):
        return calendar.widened(value)
    date = calendar.date_of(value) or calendar.date_of(other) or calendar.first_day()
    time = calendar.time_of(value) or calendar.midnight()
    return calendar.placed(date, time, zoned and calendar.zone_of(zoned))


def _measured(measure: Overload, site: CallSite, *ends: Expr) -> Expr:
    for end in ends:
        if not types.is_temporal(end.type) or end.type in DURATIONS:
            raise site.mismatch("a date or a time", end)

    def between(start: Expr, end: Expr) -> Expr:
        both = _completed(start, end), _completed(end, start)
        if calendar.date_of(start) and calendar.date_of(end):
            return measure(*both)
        elapsed = _IN_SECONDS(*both)
        if measure in (_IN_MONTHS, _IN_DAYS):  # none, unless an end is null
            return _SCALING[Op.MULTIPLY][INTEGER](elapsed, integer(0), result=DURATION)
        return elapsed

    return site.sharing(ends, between)


FUNCTIONS = (
    Function("duration", expand=_duration, counts=(1,), result=DURATION),
    *(
        Function(measure.name, expand=partial(_measured, measure), counts=(2,), result=DURATION)
        for measure in (_BETWEEN, _IN_MONTHS, _IN_DAYS, _IN_SECONDS)
    ),
)
