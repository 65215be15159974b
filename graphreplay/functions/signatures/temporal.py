"""Dates, times and durations: making them, their components, and arithmetic."""

from __future__ import annotations

from functools import partial, reduce

from graphreplay.common import iso8601, ticks, types
from graphreplay.common.errors import QueryError, suggestion
from graphreplay.common.ticks import DAY, HOUR, MICROSECOND, MILLISECOND, MINUTE, SECOND
from graphreplay.common.types import (
    ANY,
    DATE,
    DURATION,
    DYNAMIC,
    INTEGER,
    NUMERIC,
    STRING,
    TIME,
    Form,
    Record,
    Timestamp,
    Type,
    is_temporal,
)
from graphreplay.functions.signatures.calls import (
    BoundCall,
    Function,
    described,
    invoke,
    on_host,
)
from graphreplay.functions.temporal import FIELDS, MONTHS
from graphreplay.functions.temporal_constructors import EPOCHS
from graphreplay.plan.analysis import is_fixed
from graphreplay.plan.expressions import Call, Expr, Field, Invoke, Op

_UTC = Timestamp(False, "UTC")

# In these, @ stands for days since 1970, nanoseconds since midnight, or a duration's length.
_OF_DATE = {
    "year": "calendar::civil(@).year",
    "quarter": "((calendar::civil(@).month + 2) / 3)",
    "month": "calendar::civil(@).month",
    "day": "calendar::civil(@).day",
    "week": "calendar::week(@)",
    "weekYear": "calendar::civil(calendar::thursday(@)).year",
    "ordinalDay": "calendar::ordinal_day(@)",
    **dict.fromkeys(("dayOfWeek", "weekDay"), "calendar::day_of_week(@)"),
    **dict.fromkeys(("dayOfQuarter", "quarterDay"), "calendar::day_of_quarter(@)"),
}
_OF_TIME = {
    "hour": f"(@ / {HOUR})",
    "minute": f"(@ / {MINUTE} % 60)",
    "second": f"(@ / {SECOND} % 60)",
    "millisecond": f"(@ % {SECOND} / {MILLISECOND})",
    "microsecond": f"(@ % {SECOND} / {MICROSECOND})",
    "nanosecond": f"(@ % {SECOND})",
}
_SECONDS, _FRACTION = f"calendar::floored(@, {SECOND})", f"calendar::wrapped(@, {SECOND})"
_OF_DURATION = {
    **dict.fromkeys(MONTHS, "(i64)0"),
    "weeks": f"(@ / {7 * DAY})",
    "days": f"(@ / {DAY})",
    "hours": f"({_SECONDS} / 3600)",
    "minutes": f"({_SECONDS} / 60)",
    "seconds": _SECONDS,
    "milliseconds": f"calendar::floored(@, {MILLISECOND})",
    "microseconds": f"calendar::floored(@, {MICROSECOND})",
    "nanoseconds": "@",
    "daysOfWeek": f"(@ / {DAY} % 7)",
    "minutesOfHour": f"({_SECONDS} / 60 % 60)",
    "secondsOfMinute": f"({_SECONDS} % 60)",
    "millisecondsOfSecond": f"({_FRACTION} / {MILLISECOND})",
    "microsecondsOfSecond": f"({_FRACTION} / {MICROSECOND})",
    "nanosecondsOfSecond": _FRACTION,
}
_OF_SIMPLE: dict[Type, dict[str, str]] = {DATE: _OF_DATE, TIME: _OF_TIME, DURATION: _OF_DURATION}
_SHIFTS: dict[Type, str] = {DATE: "shift_date", TIME: "shift_time", DURATION: "shift_duration"}


def _call(function: str, args: tuple[Expr, ...], type_: Type, kernel: str | None) -> Invoke:
    if kernel is None:
        return on_host(function, args, type_)
    return invoke(function, args, type_, kernel, "calendar")


def _tick(type_: Timestamp) -> int:
    return 1 if type_.nanoseconds else MICROSECOND


def _offset(type_: Timestamp) -> int | None:
    return iso8601.fixed_offset(type_.zone or "UTC")


def _local(type_: Timestamp, part: str) -> str | None:
    """C++ for the `date` or `time` that a timestamp shows. Only the host knows named zones."""
    if (offset := _offset(type_)) is None:
        return None
    return f"calendar::local({{0}}, {_tick(type_)}, {offset}).{part}"


def _fields(type_: Type) -> dict[str, str | None]:
    """The components of a type, with the kernel of each that has one."""
    if not isinstance(type_, Timestamp):
        return {name: c.replace("@", "({0})") for name, c in _OF_SIMPLE.get(type_, {}).items()}
    found: dict[str, str | None] = {}
    for part, kernels in (("date", _OF_DATE), ("time", _OF_TIME)):
        local = _local(type_, part)
        found |= {name: local and kernel.replace("@", local) for name, kernel in kernels.items()}
    if type_.zone:
        offset = _offset(type_)
        for name, unit in (("epochSeconds", SECOND), ("epochMillis", MILLISECOND)):
            found[name] = f"calendar::floored({{0}}, {unit // _tick(type_)})"
        for name, unit in (("offsetSeconds", SECOND), ("offsetMinutes", MINUTE)):
            found[name] = None if offset is None else f"(i64){offset // unit}"
        found |= {"offset": None, "timezone": None}
    return found


def field(site: BoundCall) -> Expr:
    (value,) = site.args
    written, known = site.name[1:], _fields(value.type)
    if (name := FIELDS.get(written.lower(), written)) not in known:
        message = f"{described(value.type)} has no component {written!r}"
        raise QueryError(message, site.span, suggestion(written, known))
    type_ = STRING if name in ("offset", "timezone") else INTEGER
    return _call(f".{name}", site.args, type_, known[name])


def _shift(operator: str, value: Expr, length: Expr) -> Expr:
    arguments = f"fail, {{0}}, {{1}}, {operator}1"
    if isinstance(value.type, Timestamp):
        function = "shift_nanoseconds" if value.type.nanoseconds else "shift_microseconds"
    else:
        function = _SHIFTS[value.type]
    kernel = f"calendar::{function}({arguments})"
    return _call(f"temporal {operator}", (value, length), value.type, kernel)


def arithmetic(site: BoundCall) -> Expr:
    operator, (a, b) = site.name, site.args
    if DYNAMIC in (a.type, b.type):
        return on_host(f"temporal {operator}", site.args, DYNAMIC)
    if (operator == "+" and a.type is DURATION) or (operator == "*" and b.type is DURATION):
        a, b = (a, b) if a.type == b.type else (b, a)
    if operator in "+-" and is_temporal(a.type) and b.type is DURATION:
        return _shift(operator, a, b)
    if operator in "*/" and a.type is DURATION and b.type in (*NUMERIC, ANY):
        kernel = f"calendar::{'times' if operator == '*' else 'share'}(fail, {{0}}, {{1}})"
        return _call(
            f"temporal {operator}", (a, b), DURATION, kernel if b.type is INTEGER else None
        )
    hint = None
    if operator == "-" and is_temporal(a.type) and is_temporal(b.type):
        hint = "duration.inSeconds(a, b) and duration.inDays(a, b) give the time between two."
    given = " and ".join(described(arg.type) for arg in site.args)
    raise QueryError(f"{operator} cannot take {given}", site.span, hint)


def _entries(value: Expr) -> dict[str, Expr]:
    """The fields of a map that varies by row, by their names in lower case."""
    if not isinstance(value.type, Record) or is_fixed(value):
        return {}
    if isinstance(value, Call) and value.op is Op.MAKE:
        values = value.args
    else:
        values = tuple(Field(value, *place) for place in enumerate(value.type.fields))
    return dict(zip(map(str.lower, value.type.names), values, strict=True))


def _check_source(site: BoundCall, *others: Type) -> None:
    (value,) = site.args
    if value.type not in (STRING, ANY, DYNAMIC, *others) and not types.has_form(
        value.type, Form.MAP
    ):
        raise site.mismatch("a string, a map or a datetime", value)


def _of_timestamp(site: BoundCall, source: Timestamp) -> Expr:
    if site.name in ("date", "localtime"):
        type_, part = (DATE, "date") if site.name == "date" else (TIME, "time")
        return _call(site.name, site.args, type_, _local(source, part))
    zoned = site.name == "datetime"
    if zoned == bool(source.zone):
        return site.args[0]
    offset = _offset(source)
    kernel = None if offset is None else f"add(fail, {{0}}, (i64){offset // _tick(source)})"
    result = Timestamp(source.nanoseconds, "UTC" if zoned else None)
    return _call(site.name, site.args, result, kernel)


def _from_epoch(key: str, count: Expr) -> Expr:
    kernel = f"calendar::from_epoch(fail, {{0}}, {EPOCHS[key] // MICROSECOND})"
    return _call(f"datetime of {key}", (count,), _UTC, kernel)


def _construct(type_: Type, site: BoundCall) -> Expr:
    (value,) = site.args
    if isinstance(value.type, Timestamp):
        return _of_timestamp(site, value.type)
    if value.type is type_:
        return value
    _check_source(site, *[DATE] * (type_ is not TIME))
    entries = _entries(value)
    if type_ == _UTC and len(entries) == 1 and (key := min(entries)) in EPOCHS:
        if entries[key].type is not types.NULL:
            return _from_epoch(key, site.as_integer(entries[key]))
        return on_host(site.name, site.args, type_)
    if type_ == _UTC and not _gives_no_zone(value.type):
        return on_host(site.name, site.args, DYNAMIC)
    return on_host(site.name, site.args, type_)


def _gives_no_zone(source: Type) -> bool:
    if isinstance(source, Record):
        return not {"timezone", "time", "datetime"} & set(map(str.lower, source.names))
    return source is DATE


def _duration(site: BoundCall) -> Expr:
    (value,) = site.args
    if value.type is DURATION:
        return value
    if value.type not in (STRING, ANY, DYNAMIC) and not types.has_form(value.type, Form.MAP):
        raise site.mismatch("a string or a map", value)
    entries = _entries(value)
    whole = (ticks.UNITS.get(unit, 1) > 1 and n.type is INTEGER for unit, n in entries.items())
    if not entries or not all(whole):
        return on_host("duration", site.args, DURATION)
    parts: list[Expr] = [
        _call(
            f"duration of {unit}",
            (count,),
            DURATION,
            f"calendar::times(fail, {ticks.UNITS[unit]}, {{0}})",
        )
        for unit, count in entries.items()
    ]
    return reduce(partial(_shift, "+"), parts)


def _elapsed(unit: int, site: BoundCall) -> Expr:
    for arg in site.args:
        if arg.type not in (DATE, TIME, DYNAMIC) and not isinstance(arg.type, Timestamp):
            raise site.mismatch("a date or a time", arg)
    a, b = (arg.type for arg in site.args)
    tick = None
    if a is DATE and b is DATE:
        tick = DAY
    elif a is TIME and b is TIME:
        tick = 1
    elif isinstance(a, Timestamp) and a == b and (unit == 1 or _offset(a) is not None):
        tick = _tick(a)
    kernel = f"calendar::elapsed(fail, {{0}}, {{1}}, {tick}, {unit})" if tick else None
    return _call(site.name, site.args, DURATION, kernel)


def _from_epoch_millis(site: BoundCall) -> Expr:
    return _from_epoch("epochmillis", site.as_integer(site.args[0]))


def _from_epoch_parts(site: BoundCall) -> Expr:
    return on_host(site.name, tuple(map(site.as_integer, site.args)), _UTC)


FUNCTIONS = (
    Function("date", partial(_construct, DATE)),
    Function("localtime", partial(_construct, TIME)),
    Function("localdatetime", partial(_construct, Timestamp(False, None))),
    Function("datetime", partial(_construct, _UTC)),
    Function("datetime.fromEpoch", _from_epoch_parts, 2, 2),
    Function("datetime.fromEpochMillis", _from_epoch_millis),
    Function("duration", _duration),
    Function("duration.inSeconds", partial(_elapsed, 1), 2, 2),
    Function("duration.inDays", partial(_elapsed, DAY), 2, 2),
)
