"""date(), localtime(), time(), localdatetime() and datetime(), and their truncation."""

from __future__ import annotations

import datetime as dt
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import partial, reduce
from itertools import pairwise
from typing import Any

from graphreplay.common import iso8601, ticks, types, zones
from graphreplay.common.errors import QueryError, UnsupportedError, suggestion
from graphreplay.common.ticks import MICROSECOND, MILLISECOND, SECOND
from graphreplay.common.types import (
    ANY_ZONE,
    DATE,
    INTEGER,
    STRING,
    TIME,
    ZONE,
    ZONED_TIME,
    DateTime,
    Type,
)
from graphreplay.functions.casts import coerced
from graphreplay.functions.overloads import CallSite, Function, Overload, described
from graphreplay.functions.temporal import calendar
from graphreplay.functions.temporal.components import OF_DATE, OF_TIME
from graphreplay.functions.temporal.maps import Entries, of_entries
from graphreplay.plan.expressions import Call, Const, Expr, Op, integer

_CALENDARS = {
    ("year", "month", "day"): calendar.MONTH_DATE,
    ("year", "week", "dayofweek"): calendar.WEEK_DATE,
    ("year", "quarter", "dayofquarter"): calendar.QUARTER_DATE,
    ("year", "ordinalday"): calendar.ORDINAL_DATE,
}
_CLOCK = ("hour", "minute", "second")
_FRACTIONS = {"millisecond": MILLISECOND, "microsecond": MICROSECOND, "nanosecond": 1}
_EPOCHS = {"epochseconds": SECOND, "epochmillis": MILLISECOND}
_OF_DATE = {name.lower(): component for name, component in OF_DATE.items()}


@dataclass(frozen=True)
class _Kind:
    name: str
    type: Type
    has_date: bool
    has_time: bool
    has_zone: bool

    @property
    def numbers(self) -> list[str]:
        """The keys of its map that take integers."""
        of_date = dict.fromkeys(key for keys in _CALENDARS for key in keys)
        return [*of_date] * self.has_date + [*_CLOCK, *_FRACTIONS] * self.has_time

    @property
    def overrides(self) -> list[str]:
        return self.numbers + ["timezone"] * self.has_zone

    @property
    def keys(self) -> list[str]:
        sources = ["date"] * self.has_date + ["time"] * self.has_time + ["datetime"]
        return [*self.overrides, *sources, *(_EPOCHS if self.has_date and self.has_zone else ())]


_DATETIME = _Kind("datetime", DateTime(ANY_ZONE), True, True, True)
_KINDS = (
    _Kind("date", DATE, True, False, False),
    _Kind("localtime", TIME, False, True, False),
    _Kind("time", ZONED_TIME, False, True, True),
    _Kind("localdatetime", calendar.LOCAL, True, True, False),
    _DATETIME,
)


# From text


def _calendar_of(keys: Collection[str]) -> tuple[str, ...]:
    used = [own for own in _CALENDARS if set(own[1:]) & set(keys)]
    if len(used) > 1:
        raise QueryError(f"a date cannot be given by both {used[0][1]} and {used[1][1]}")
    return next(iter(used or _CALENDARS))


def _parse(kind: _Kind, text: str) -> Any:
    parts, date = iso8601.components(kind.name, text), ticks.EPOCH.date()
    if kind.has_date:
        keys = _calendar_of(parts)
        date = _CALENDARS[keys].python(*(parts.get(key, 1) for key in keys))
    if not kind.has_time:
        return date
    time = calendar.CLOCK.python(*(parts.get(key, 0) for key in (*_CLOCK, "nanosecond")))
    if not kind.has_zone:
        return calendar.combined(date, time) if kind.has_date else time
    moment = calendar.at_zone(date, time, zones.parse(parts.get("timezone", "Z")))
    if moment.tzname() == "LMT":  # copies of the zone database differ in these offsets
        hint = "Write the offset instead of the zone."
        raise UnsupportedError(f"{text!r} is from before its zone had a standard time", hint=hint)
    if "name" in parts:
        named = calendar.in_zone(moment, zones.parse(parts["name"]))
        if ticks.of_offset(named) != ticks.of_offset(moment):
            raise QueryError(f"in {text!r} the zone does not have that offset at that time")
        return named
    return moment if kind.has_date else calendar.WITH_OFFSET.python(moment)


_PARSERS = {
    kind: Overload(
        kind.name,
        (STRING,),
        kind.type,
        partial(_parse, kind),
        raises=True,
        advice="Load the column as dates or timestamps, which a CSV file's reader does by itself",
    )
    for kind in _KINDS
}


# From parts


def _offset(name: str) -> dt.tzinfo:
    if zones.name_of(zone := zones.parse(name)):
        raise QueryError(f"a time of day needs an offset such as '+01:00', not the zone {name!r}")
    return zone


_OFFSET_NAMED = Overload(
    "timezone", (STRING,), ZONE, _offset, raises=True, advice=calendar.ZONE_NAMED.advice
)


def _arithmetic(op: Op, *operands: Expr) -> Expr:
    return reduce(lambda a, b: Call(op, (a, b), INTEGER), operands)


class _Builder:
    """Makes a value of one kind from the entries of a map."""

    def __init__(self, kind: _Kind, site: CallSite, entries: Entries) -> None:
        self.kind, self.site, self.entries = kind, site, entries
        numbers = (key for key in (*kind.numbers, *_EPOCHS) if key in entries)
        self.numbers = {key: self._entry(key, INTEGER) for key in numbers}

    def _entry(self, key: str, type_: Type) -> Expr:
        if not (value := coerced(self.entries[key], type_)):
            raise self._mismatch(key, described(type_))
        return value

    def _mismatch(self, key: str, wanted: str) -> QueryError:
        given = described(self.entries[key].type)
        return self.site.error(f"{key!r} in {self.site.name}() needs {wanted}, not {given}")

    def _source(self, key: str) -> tuple[Expr, Expr] | tuple[None, None]:
        """The value from which the date or the time is taken, and that part of it."""
        if not (name := next((name for name in (key, "datetime") if name in self.entries), None)):
            return None, None
        source = self.entries[name]
        part = (calendar.date_of if key == "date" else calendar.time_of)(source)
        if not part or (name == "datetime" and not types.is_datetime(source.type)):
            raise self._mismatch(name, f"a {name}")
        return source, part

    def _check_order(self, keys: Sequence[str]) -> None:
        for larger, smaller in pairwise(keys):
            if smaller in self.numbers and larger not in self.numbers:
                raise self.site.error(
                    f"a date or time that gives {smaller!r} must give {larger!r} too"
                )

    def zone(self) -> Expr | None:
        if "timezone" not in self.entries:
            return None
        name = self._entry("timezone", STRING)
        read = calendar.ZONE_NAMED if self.kind.has_date else _OFFSET_NAMED
        return Const(read.python(name.value), ZONE) if isinstance(name, Const) else read(name)

    def date(self, base: Expr | None) -> Expr:
        given, keys = self.numbers, _calendar_of(self.numbers)
        if base is None:
            if "year" not in given:
                raise self.site.error("a date needs a year")
            self._check_order(keys)
            return _CALENDARS[keys](*(given.get(key) or integer(1) for key in keys))
        if not given.keys() & keys:
            return base

        def of(base: Expr) -> Expr:
            own = ["weekyear", *keys[1:]] if "week" in keys else keys
            parts = [
                given.get(key) or _OF_DATE[name](base) for key, name in zip(keys, own, strict=True)
            ]
            if "month" in keys and "day" not in given:
                return calendar.CLAMPED_DATE(*parts)
            if "quarter" in keys and "dayofquarter" not in given:
                return calendar.IN_QUARTER(*parts[:2], base)
            return _CALENDARS[keys](*parts)

        return self.site.sharing([base], of)

    def time(self, base: Expr | None, adds_fraction: bool = False) -> Expr:
        """With `adds_fraction`, a nanosecond leaves the base's milliseconds as they are."""
        given, fractions = self.numbers, [key for key in _FRACTIONS if key in self.numbers]
        if base is None:
            self._check_order([*_CLOCK, *fractions[:1]])
        if not (fractions or given.keys() & _CLOCK):
            return base or calendar.midnight()

        def of(base: Expr) -> Expr:
            terms, room = list[Expr](), SECOND
            if not fractions:
                terms.append(OF_TIME["nanosecond"](base))
            elif adds_fraction and (larger := [*_FRACTIONS][: [*_FRACTIONS].index(fractions[0])]):
                unit = integer(_FRACTIONS[larger[-1]])
                terms.append(_arithmetic(Op.MULTIPLY, OF_TIME[larger[-1]](base), unit))
            for key in fractions:
                count = calendar.BELOW(given[key], integer(room // _FRACTIONS[key]))
                terms.append(_arithmetic(Op.MULTIPLY, count, integer(room := _FRACTIONS[key])))
            clock = (given.get(key) or OF_TIME[key](base) for key in _CLOCK)
            return calendar.CLOCK(*clock, _arithmetic(Op.ADD, *terms))

        return self.site.sharing([base or calendar.midnight()], of)

    def assembled(self, date: Expr, time: Expr, zone: Expr | None, like: Expr | None) -> Expr:
        """With a zone, it is a datetime whatever the kind."""
        if self.kind.has_zone:
            return calendar.placed(date, time, zone or Const(dt.UTC, ZONE), like)
        if self.kind.has_date and self.kind.has_time:
            return calendar.COMBINED(date, time)
        return date if self.kind.has_date else time

    def _own_zone(self, source: Expr | None) -> Expr | None:
        if not (source and self.kind.has_zone and calendar.has_zone(source)):
            return None
        if self.kind.has_date:
            return calendar.zone_of(source)
        return calendar.FIXED_ZONE(calendar.OFFSET_OF(calendar.widened(source)))

    def _finished(self, value: Expr) -> Expr:
        return calendar.WITH_OFFSET(value) if self.kind.type is ZONED_TIME else value

    def built(self) -> Expr:
        """A source's time stays the same instant in another zone."""
        kind, zone, keys = self.kind, self.zone(), self.entries.keys()
        if not keys:
            raise self.site.error(f"{kind.name}() cannot take an empty map")
        if keys == {"timezone"}:
            message = f"{kind.name}() takes a time zone alone only in a map that is written out"
            raise UnsupportedError(message, self.site.span)
        if keys & _EPOCHS:
            return _in_zone(self._from_epoch(), zone)
        source, clock = self._source("time") if kind.has_time else (None, None)
        own = self._own_zone(source)
        if source and own and kind is _DATETIME and keys <= {"datetime", "timezone"}:
            return _in_zone(calendar.widened(source), zone)
        date = self.date(self._source("date")[1]) if kind.has_date else calendar.first_day()
        value = self.assembled(date, self.time(clock), own or zone, source)
        return self._finished(_in_zone(value, zone) if own else value)

    def _from_epoch(self) -> Expr:
        key = min(self.numbers.keys() & _EPOCHS)
        if extra := self.entries.keys() - {key, "timezone", "nanosecond"}:
            raise self.site.error(f"datetime() cannot take both {key!r} and {min(extra)!r}")
        fraction = self.numbers.get("nanosecond") or integer(0)
        return calendar.FROM_EPOCH(self.numbers[key], integer(_EPOCHS[key]), fraction)

    def truncated(self, unit: Expr, source: Expr) -> Expr:
        """Another zone leaves the clock as it is."""
        kind, date, time = self.kind, calendar.date_of(source), calendar.time_of(source)
        if not (date if kind.has_date else time):
            raise self.site.mismatch("a date" if kind.has_date else "a time", source)
        if date and kind.has_date:
            date = self.date(calendar.TRUNCATED_DATE(date, unit))
        else:
            date = calendar.first_day()
        time = self.time(calendar.TRUNCATED_TIME(time or calendar.midnight(), unit), True)
        zone = self.zone() or self._own_zone(source)
        return self._finished(self.assembled(date, time, zone, source))


def _in_zone(value: Expr, zone: Expr | None) -> Expr:
    return calendar.IN_ZONE(value, zone, result=calendar.type_in(zone)) if zone else value


def _construct(kind: _Kind, site: CallSite, value: Expr) -> Expr:
    def build(entries: Entries) -> Expr:
        return _Builder(kind, site, entries).built()

    if text := coerced(value, STRING):
        return _PARSERS[kind](text)
    if types.is_datetime(value.type):
        is_the_same = kind.has_date and kind.has_time and kind.has_zone == bool(value.type.zone)
        return value if is_the_same else site.sharing([value], lambda x: build({"datetime": x}))
    key, part = ("date", calendar.date_of) if kind.has_date else ("time", calendar.time_of)
    if part(value):
        return site.sharing([value], lambda x: build({key: x}))
    if not (built := of_entries(site, value, kind.keys, build, kind.type)):
        raise site.mismatch(f"a string, a map or a {key}", value)
    return built


def _unit_number(kind: _Kind, name: str) -> int:
    day = calendar.UNITS.index("day")
    known = calendar.UNITS[0 if kind.has_date else day : None if kind.has_time else day + 1]
    if not (unit := next((unit for unit in known if unit.lower() == name.lower()), None)):
        hint = suggestion(name, known) or f"Use one of {', '.join(known)}."
        raise QueryError(f"{kind.name}.truncate() has no unit {name!r}", hint=hint)
    return calendar.UNITS.index(unit)


_UNIT_NAMED = {
    kind: Overload(
        f"{kind.name}.truncate",
        (STRING,),
        INTEGER,
        partial(_unit_number, kind),
        raises=True,
        advice="Give one unit for all rows",
    )
    for kind in _KINDS
}


def _truncate(
    kind: _Kind, site: CallSite, unit: Expr, value: Expr, parts: Expr | None = None
) -> Expr:
    if not (name := coerced(unit, STRING)):
        raise site.mismatch("a string", unit)
    read = _UNIT_NAMED[kind]
    number = integer(read.python(name.value)) if isinstance(name, Const) else read(name)

    def of(number: Expr, source: Expr) -> Expr:
        def build(entries: Entries) -> Expr:
            return _Builder(kind, site, entries).truncated(number, source)

        if parts is None:
            return build({})
        if not (built := of_entries(site, parts, kind.overrides, build, kind.type)):
            raise site.mismatch("a map", parts)
        return built

    return site.sharing([number, value], of)


def _from_epoch(keys: Sequence[str], site: CallSite, *counts: Expr) -> Expr:
    return _Builder(_DATETIME, site, dict(zip(keys, counts, strict=True))).built()


FUNCTIONS = (
    *(Function(k.name, expand=partial(_construct, k), counts=(1,), result=k.type) for k in _KINDS),
    *(
        Function(f"{k.name}.truncate", expand=partial(_truncate, k), counts=(2, 3), result=k.type)
        for k in _KINDS
    ),
    *(
        Function(
            name, expand=partial(_from_epoch, keys), counts=(len(keys),), result=DateTime("UTC")
        )
        for name, keys in (
            ("datetime.fromEpoch", ("epochseconds", "nanosecond")),
            ("datetime.fromEpochMillis", ("epochmillis",)),
        )
    ),
)
