"""A filter's values, converted to suit the column that they are compared with."""

from __future__ import annotations

import datetime as dt
import math
import sys
from collections.abc import Callable, Iterable
from decimal import ROUND_CEILING, ROUND_FLOOR, Decimal
from functools import partial
from typing import Any

from graphreplay.common import decimals
from graphreplay.common.errors import QueryError, UnsupportedError
from graphreplay.common.types import (
    BOOLEAN,
    DATE,
    DURATIONS,
    FLOAT,
    INTEGER,
    INTEGER_DIGITS,
    STRING,
    TIME,
    TIMEDELTA,
    DateTime,
    DecimalType,
    Timestamp,
    Type,
    is_datetime,
)
from graphreplay.plan.values import INTEGERS

Conversion = tuple[Type, Callable[[Any], Any]]

# A bound beyond what 64 bits of nanoseconds can hold moves to the nearest that they can.
_FIRST_NANOSECOND = dt.datetime(1677, 9, 21, 0, 12, 43, 145225, dt.UTC)
_LAST_NANOSECOND = dt.datetime(2262, 4, 11, 23, 47, 16, 854775, dt.UTC)


def conversion(column: Type, class_: type, sign: str = "==") -> Conversion | None:
    """The type in which values of a class meet a column and how they get it, if they can."""
    if issubclass(class_, int | float | Decimal):
        if isinstance(column, DecimalType):
            return column, partial(_decimal, column, sign)
        if column in (INTEGER, BOOLEAN) and issubclass(class_, Decimal):
            return INTEGER_DIGITS, partial(_decimal, INTEGER_DIGITS, sign)
        if column is FLOAT:
            return FLOAT, _as_float
        if column is BOOLEAN and class_ is bool:
            return BOOLEAN, bool
        if column in (INTEGER, BOOLEAN):
            return (FLOAT, float) if class_ is float else (INTEGER, int)
    elif is_datetime(column) and issubclass(class_, str | dt.date):
        return column, lambda value: _moment(value, column)
    elif column is DATE and class_ in (str, dt.date):
        return DATE, lambda value: _parsed(dt.date, value)
    elif column is TIME and class_ in (str, dt.time):
        return TIME, lambda value: _parsed(dt.time, value).replace(tzinfo=None)
    elif column in DURATIONS and issubclass(class_, dt.timedelta):
        return TIMEDELTA, lambda value: value
    elif (column, class_) == (STRING, str):
        return column, lambda value: value
    return None


def as_set(column: Type, options: Iterable[Any]) -> list[Any]:
    """The options that a value of the column could equal, sorted and without repeats."""
    classes = set(map(type, options))
    if column is STRING and classes == {str}:
        return sorted(set(options))
    if column is INTEGER and classes == {int} and min(options) in INTEGERS and max(options) < 2**63:
        return sorted(set(options))
    kept: set[Any] = set()
    for option in filter(lambda option: not is_null(option), options):
        if is_datetime(column) and isinstance(option, dt.time):
            raise UnsupportedError("a list cannot match timestamps by their time of day; eq() can")
        if converted := conversion(column, type(option)):
            value = converted[1](option)
            if column is BOOLEAN and value in (0, 1):
                kept.add(bool(value))
            elif column is INTEGER and abs(value) <= 2**63 and value == int(value) in INTEGERS:
                kept.add(int(value))
            elif column not in (BOOLEAN, INTEGER) and (column is not FLOAT or _fits(option)):
                kept.add(value)
    return sorted(kept)


def is_null(value: Any) -> bool:
    return value is None or value != value


def _decimal(type_: DecimalType, sign: str, value: float | Decimal) -> Decimal | None:
    """One with the scale of `type_`, to which each value of that type compares as to `value`."""
    if (number := decimals.as_written(value)).is_nan():
        return None
    past_all = decimals.of_units(10**type_.precision, type_.scale)
    number = min(max(number, past_all.copy_negate()), past_all)
    rounding = ROUND_CEILING if sign in ("<", ">=") else ROUND_FLOOR
    nearest = number.quantize(decimals.of_units(1, type_.scale), rounding, decimals.EXACT)
    return past_all if sign in ("==", "!=") and nearest != number else nearest


def _fits(value: float) -> bool:
    return not isinstance(value, int) or abs(value) <= sys.float_info.max


def _as_float(value: float) -> float:
    return float(value) if _fits(value) else math.inf if value > 0 else -math.inf


def _parsed(class_: Any, value: Any) -> Any:
    try:
        return class_.fromisoformat(value) if isinstance(value, str) else value
    except ValueError:
        raise QueryError(f"{value!r} is not a {class_.__name__} in ISO 8601") from None


def _moment(value: Any, column: Timestamp | DateTime) -> dt.datetime:
    """Whichever side has no time zone is taken to be in UTC, as in PyGraphistry."""
    moment = _parsed(dt.datetime, value)
    if not isinstance(moment, dt.datetime):
        moment = dt.datetime.combine(moment, dt.time())
    moment = moment if moment.tzinfo else moment.replace(tzinfo=dt.UTC)
    if isinstance(column, Timestamp) and column.nanoseconds:
        moment = min(max(moment, _FIRST_NANOSECOND), _LAST_NANOSECOND)
    try:
        moment = moment.astimezone(dt.UTC)
    except OverflowError:
        raise QueryError(f"{moment} is outside the years 1 to 9999 in UTC") from None
    return moment if column.zone else moment.replace(tzinfo=None)
