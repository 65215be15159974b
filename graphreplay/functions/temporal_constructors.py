"""date(), localtime(), localdatetime(), datetime() and duration()."""

from __future__ import annotations

import calendar
import datetime as dt
import math
from collections.abc import Callable, Collection
from fractions import Fraction
from functools import partial
from itertools import pairwise
from typing import Any

from graphreplay.common import iso8601, ticks
from graphreplay.common.errors import QueryError, UnsupportedError, suggestion
from graphreplay.common.ticks import DAY, HOUR, MICROSECOND, MILLISECOND, MINUTE, SECOND
from graphreplay.functions import expect, temporal

Parts = dict[str, Any]

_CALENDARS = (
    ("year", "month", "day"),
    ("year", "week", "dayofweek"),
    ("year", "quarter", "dayofquarter"),
    ("year", "ordinalday"),
)
_CLOCK = {"hour": (HOUR, 24), "minute": (MINUTE, 60), "second": (SECOND, 60)}
_FRACTIONS = {"millisecond": MILLISECOND, "microsecond": MICROSECOND, "nanosecond": 1}
EPOCHS = {"epochseconds": SECOND, "epochmillis": MILLISECOND}
_DATE_KEYS = {"date", *(key for keys in _CALENDARS for key in keys)}
_TIME_KEYS = {"time", *_CLOCK, *_FRACTIONS}
_SOURCES: dict[str, tuple[type, ...]] = {
    "date": (dt.date,),
    "time": (dt.time, dt.datetime),
    "datetime": (dt.datetime,),
    "timezone": (str,),
}
"""The keys that hold something other than an integer."""
_CALENDAR_UNITS = ("years", "quarters", "months")


def _lowered(kind: str, given: Parts, known: Collection[str]) -> Parts:
    for key in given:
        if key.lower() not in known:
            raise QueryError(f"{kind}() takes no {key!r}", hint=suggestion(key, known))
    return {key.lower(): part for key, part in given.items()}


def _check_order(parts: Parts, keys: Collection[str]) -> None:
    for larger, smaller in pairwise(keys):
        if smaller in parts and larger not in parts:
            raise QueryError(f"a date or time that gives {smaller!r} must give {larger!r} too")


def _clamped(year: int, month: int, day: int) -> dt.date:
    return dt.date(year, month, min(day, calendar.monthrange(year, month)[1]))


def _nth_day(first: dt.date, n: int, months: int) -> dt.date:
    """Day `n` of the period of `months` that starts at `first`."""
    date = first + dt.timedelta(n - 1)
    if date.year != first.year or not 0 <= date.month - first.month < months:
        raise ValueError(f"there is no day {n} in the period")
    return date


def _date(parts: Parts) -> dt.date:
    used = [keys for keys in _CALENDARS if parts.keys() & keys[1:]]
    if len(used) > 1:
        raise QueryError(f"a date cannot be given by both {used[0][1]} and {used[1][1]}")
    keys = used[0] if used else _CALENDARS[0]
    base: dt.date | None = parts.get("date", parts.get("datetime"))
    if base is None:
        if "year" not in parts:
            raise QueryError("a date needs a year")
        _check_order(parts, keys)
    if not 1 <= parts.get("year", 1) <= dt.MAXYEAR:
        raise ticks.out_of_range()
    if "week" in keys:
        defaults = base.isocalendar() if base else (1, 1, 1)
        return dt.date.fromisocalendar(*map(parts.get, keys, defaults))
    base = base or dt.date.min
    year, month = parts.get("year", base.year), parts.get("month", base.month)
    if "ordinalday" in parts:
        return _nth_day(dt.date(year, 1, 1), parts["ordinalday"], 12)
    if "quarter" in parts:
        month = 3 * parts["quarter"] - 2 + (month - 1) % 3
    if "dayofquarter" in parts:
        return _nth_day(dt.date(year, month - (month - 1) % 3, 1), parts["dayofquarter"], 3)
    return dt.date(year, month, parts["day"]) if "day" in parts else _clamped(year, month, base.day)


def _localtime(parts: Parts) -> dt.time:
    base = parts.get("time", parts.get("datetime"))
    fractions = [key for key in _FRACTIONS if key in parts]
    if base is None:
        _check_order(parts, [*_CLOCK, *fractions[:1]])
    before = 0 if base is None else ticks.of_day(base)
    total, room = 0 if fractions else before % SECOND, SECOND
    for key, (unit, limit) in _CLOCK.items():
        total += unit * _below(key, parts.get(key, before // unit % limit), limit)
    for key in fractions:
        total += _FRACTIONS[key] * _below(key, parts[key], room // _FRACTIONS[key])
        room = _FRACTIONS[key]
    return ticks.to_time(total)


def _below(key: str, count: int, limit: int) -> int:
    if not 0 <= count < limit:
        raise ValueError(f"{key} must be in 0..{limit - 1}")
    return count


def _localdatetime(parts: Parts) -> dt.datetime:
    return dt.datetime.combine(_date(parts), _localtime(parts))


def _datetime(parts: Parts) -> dt.datetime:
    zone = iso8601.zone(parts["timezone"]) if "timezone" in parts else None
    if epochs := sorted(parts.keys() & EPOCHS):
        key = epochs[0]
        if extra := parts.keys() - {key, "timezone", "nanosecond"}:
            raise QueryError(f"datetime() cannot take both {key!r} and {min(extra)!r}")
        fraction = _below("nanosecond", parts.get("nanosecond", 0), EPOCHS[key])
        return ticks.to_datetime(parts[key] * EPOCHS[key] + fraction, zone or dt.UTC)
    source = parts.get("time", parts.get("datetime"))
    own = getattr(source, "tzinfo", None)
    moment = _localdatetime(parts).replace(
        tzinfo=own or zone or dt.UTC, fold=getattr(source, "fold", 0)
    )
    # The round trip also moves a time that a change of the clocks skipped.
    return ticks.to_datetime(ticks.since_epoch(moment), zone or moment.tzinfo)


_KINDS: dict[str, tuple[Callable[[Parts], Any], set[str]]] = {
    "date": (_date, {*_DATE_KEYS, "datetime"}),
    "localtime": (_localtime, {*_TIME_KEYS, "datetime"}),
    "localdatetime": (_localdatetime, {*_DATE_KEYS, *_TIME_KEYS, "datetime"}),
    "datetime": (_datetime, {*_DATE_KEYS, *_TIME_KEYS, "datetime", "timezone", *EPOCHS}),
}


def _parts(kind: str, value: Any) -> Parts:
    if isinstance(value, str):
        return iso8601.components(kind, value)
    if isinstance(value, dict):
        if [key.lower() for key in value] == ["timezone"]:
            raise UnsupportedError(f"{kind}() of a time zone alone is not supported")
        if not value:
            raise QueryError(f"{kind}() cannot take an empty map")
        return _lowered(kind, value, _KINDS[kind][1])
    if isinstance(value, dt.datetime):
        return {"datetime": value}
    if isinstance(value, dt.time if kind == "localtime" else dt.date):
        return {"time" if kind == "localtime" else "date": value}
    raise expect.wrong_type(f"{kind}()", "a string, a map or a datetime", value)


def _construct(kind: str, value: Any) -> Any:
    parts = _parts(kind, value)
    if None in parts.values():
        return None
    for key, part in parts.items():
        if key not in _SOURCES:
            expect.integer(f"{key!r} in {kind}()", part)
        elif not isinstance(part, _SOURCES[key]):
            raise expect.wrong_type(f"{key!r} in {kind}()", f"a {key}", part)
    try:
        return _KINDS[kind][0](parts)
    except (ValueError, OverflowError) as error:
        raise QueryError(
            f"{kind}() was given a date or time that does not exist: {error}"
        ) from None


def _amount(unit: str, value: Any) -> Fraction:
    if not math.isfinite(expect.number(f"{unit!r} in duration()", value)):
        raise QueryError(f"a duration cannot have {value} {unit}")
    return Fraction(str(value))


def _duration(value: Any) -> dt.timedelta | None:
    temporal.refuse_calendar_duration(value)
    if isinstance(value, dt.timedelta):
        return value
    if isinstance(value, str):
        amounts = iso8601.amounts(value)
    elif isinstance(value, dict):
        parts = _lowered("duration", value, [*ticks.UNITS, *_CALENDAR_UNITS])
        if None in parts.values():
            return None
        amounts = {unit: _amount(unit, part) for unit, part in parts.items()}
    else:
        raise expect.wrong_type("duration()", "a string or a map", value)
    if any(map(amounts.get, _CALENDAR_UNITS)):
        raise ticks.calendar_duration()
    length = round(sum(amounts.get(unit, 0) * size for unit, size in ticks.UNITS.items()))
    return ticks.to_duration(ticks.microseconds(length) * MICROSECOND)


def _from_epoch(seconds: Any, nanoseconds: Any) -> Any:
    return _construct("datetime", {"epochSeconds": seconds, "nanosecond": nanoseconds})


def _of_one_key(function: Callable[[Parts], Any], key: str, value: Any) -> Any:
    return function({key: value})


def _elapsed(name: str, unit: int, start: Any, end: Any) -> dt.timedelta:
    """The time between two values in whole units. A missing date or zone is the other's."""
    for value in (start, end):
        if not isinstance(value, dt.date | dt.time):
            raise expect.wrong_type(f"{name}()", "a date or a time", value)
    a, b = _completed(start, end), _completed(end, start)
    length = ticks.since_epoch(b) - ticks.since_epoch(a)
    if unit == DAY and iso8601.zone_name(a):
        # Days are counted on the calendar of the start, where some have 23 or 25 hours.
        length += ticks.of_offset(b.astimezone(a.tzinfo)) - ticks.of_offset(a)
    return ticks.to_duration(ticks.truncated(length, unit) * unit)


def _completed(value: dt.date | dt.time, other: dt.date | dt.time) -> dt.datetime:
    if isinstance(value, dt.time):
        value = dt.datetime.combine(other if isinstance(other, dt.date) else ticks.EPOCH, value)
    elif not isinstance(value, dt.datetime):
        value = dt.datetime.combine(value, dt.time())
    return value if value.tzinfo else value.replace(tzinfo=getattr(other, "tzinfo", None))


FUNCTIONS: dict[str, Callable[..., Any]] = {
    **{kind: partial(_construct, kind) for kind in _KINDS},
    **{
        f"datetime of {key}": partial(_of_one_key, partial(_construct, "datetime"), key)
        for key in EPOCHS
    },
    **{f"duration of {unit}": partial(_of_one_key, _duration, unit) for unit in ticks.UNITS},
    "duration": _duration,
    "duration.inSeconds": partial(_elapsed, "duration.inSeconds", 1),
    "duration.inDays": partial(_elapsed, "duration.inDays", DAY),
    "datetime.fromEpoch": _from_epoch,
}
