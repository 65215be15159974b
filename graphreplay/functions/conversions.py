"""toInteger, toFloat, toBoolean and toString, with their OrNull and List forms."""

from __future__ import annotations

import datetime as dt
import math
import re
from collections.abc import Callable
from dataclasses import replace
from decimal import Decimal
from functools import partial
from typing import Any

from graphreplay.common import deadline, iso8601, types
from graphreplay.common.durations import AnyDuration
from graphreplay.common.errors import QueryError
from graphreplay.common.status import Fault
from graphreplay.common.types import (
    ANY,
    BOOLEAN,
    DATE,
    DURATION,
    DYNAMIC,
    FLOAT,
    INTEGER,
    NUMBER,
    STRING,
    TIME,
    TIMEDELTA,
    ZONED_TIME,
    DateTime,
    DecimalType,
    ListOf,
    Type,
)
from graphreplay.functions import decimals
from graphreplay.functions.overloads import CallSite, Function, Overload, Parameter, accepts
from graphreplay.functions.temporal import calendar, durations
from graphreplay.plan.expressions import Expr, Loop, LoopKind, Null

_DECIMAL = re.compile(r"([+-]?)(?=\.?\d)(\d*+)\.?(\d*+)(?:[eE]([+-]?)(?=\d)0*+(\d*+))?", re.ASCII)
"""Possessive, or a long run of digits before a letter would be split in every way."""
_NOT_FINITE = re.compile(r"[+-]?(?:NaN|Infinity)")
_PADDING = "".join(map(chr, range(33)))
_INTEGER_DIGITS = 19
_INFINITIES = (math.inf, -math.inf)


def _in_range(whole: float | Decimal) -> int:
    if not -(2**63) <= whole < 2**63:
        raise QueryError(Fault.INTEGER_OVERFLOW.message)
    return int(whole)


def _parse_integer(text: str) -> int | None:
    """The whole part of a decimal number, exactly: a float would lose digits past 2**53."""
    if not (found := _DECIMAL.fullmatch(text)):
        return None
    sign, whole, fraction, exponent_sign, exponent = found.groups("")
    digits = (whole + fraction).lstrip("0")
    size = len(digits) - len(fraction) + int(exponent_sign + (exponent[:12] or "0"))
    if not digits or size <= 0:
        return 0
    size = min(size, _INTEGER_DIGITS + 1)
    return _in_range(int(sign + digits[:size].ljust(size, "0")))


def _to_integer(value: str | float | Decimal) -> int | None:
    if isinstance(value, str):
        return _parse_integer(value)
    return None if value != value else _in_range(value if value in _INFINITIES else int(value))


def _to_float(value: str | float | Decimal) -> float | None:
    if isinstance(value, bool):
        raise QueryError(Fault.BOOLEAN_TO_FLOAT.message)
    if not isinstance(value, str):
        return float(value)
    text = value.strip(_PADDING)
    return float(text) if _DECIMAL.fullmatch(text) or _NOT_FINITE.fullmatch(text) else None


def _to_boolean(value: str | float) -> bool | None:
    if isinstance(value, str):
        return {"true": True, "false": False}.get(value.strip(_PADDING).lower())
    if not isinstance(value, int):
        raise QueryError(Fault.FLOAT_TO_BOOLEAN.message)
    return bool(value)


def to_string(value: Any) -> str:
    if isinstance(value, bool):
        return "true" if value else "false"
    if isinstance(value, Decimal):
        return f"{value:f}"
    if isinstance(value, float):
        return _float_text(value)
    return str(value) if isinstance(value, str | int) else iso8601.text_of(value)


def _float_text(x: float) -> str:
    """As Java writes it, with an exponent from ten million up and below a thousandth."""
    if not math.isfinite(x):
        return "NaN" if math.isnan(x) else "Infinity" if x > 0 else "-Infinity"
    if x == 0 or 1e-3 <= abs(x) < 1e7:
        return repr(x)
    written = Decimal(repr(x))
    digits = "".join(map(str, written.as_tuple().digits)).rstrip("0")
    return f"{'-' * (x < 0)}{digits[0]}.{digits[1:] or 0}E{written.adjusted()}"


def _or_null(convert: Callable[[Any], Any], value: Any) -> Any:
    try:
        return convert(value)
    except QueryError:
        return None


def _each_value(python: Callable[[Any], Any], takes: Any, values: Any) -> list[Any]:
    if not isinstance(values, list):
        raise QueryError("a List conversion needs a list")
    return [_or_null(python, x) if isinstance(x, takes) else None for x in deadline.checked(values)]


def _lenient(strict: Overload) -> Overload:
    """A kernel that gives null when it fails need only fail quietly."""
    if not (strict.raises and strict.partial and strict.kernel):
        return strict
    return replace(
        strict,
        name=f"{strict.name}OrNull",
        python=partial(_or_null, strict.python),
        kernel=strict.kernel.replace("fail,", "conversions::Quiet(),"),
        raises=False,
    )


def _as_written(value: Expr) -> Expr:
    """A time, in the form that has a text."""
    return durations.IN_DAYS(value) if value.type is TIMEDELTA else calendar.widened(value)


def _functions(takes: Any, *overloads: Overload) -> tuple[Function, ...]:
    """The three that convert to one type. `takes` are the classes of the values that convert."""
    name, result, lenient = overloads[0].name, overloads[0].result, [*map(_lenient, overloads)]
    assert result
    each_value = partial(_each_value, overloads[0].python, takes)
    of_any_list = Overload(f"{name}List", (DYNAMIC,), ListOf(result), each_value, raises=True)

    def or_null(site: CallSite, value: Expr) -> Expr:
        value = _as_written(value)
        found = (one(value) for one in lenient if accepts(one.parameters[0], value.type))
        return value if value.type is result else next(found, Null(result))

    def strict(site: CallSite, value: Expr) -> Expr | None:
        is_time = result is STRING and types.is_temporal(value.type)
        return or_null(site, value) if value.type is result or is_time else None

    def each(site: CallSite, values: Expr) -> Expr:
        if isinstance(values.type, ListOf):
            item = site.new_var(values.type.item, True, "item")
            return Loop(LoopKind.LIST, item, values, or_null(site, item), ListOf(result))
        if values.type is not DYNAMIC and not types.is_list(values.type):
            raise site.mismatch("a list", values)
        return of_any_list(values)

    return (
        Function(name, overloads, expand=strict, result=result),
        Function(f"{name}OrNull", expand=or_null, counts=(1,), result=result),
        Function(f"{name}List", expand=each, counts=(1,), result=ListOf(result)),
    )


def _converting(
    name: str,
    result: Type,
    python: Callable[[Any], Any],
    given: Parameter,
    kernel: str,
    **traits: bool,
) -> Overload:
    """The header is the namespace that the kernel names first."""
    header = kernel.partition("::")[0] if "::" in kernel else None
    return Overload(name, (given,), result, python, kernel, header, **traits)  # type: ignore[arg-type]


_integer = partial(_converting, "toInteger", INTEGER, _to_integer)
_float = partial(_converting, "toFloat", FLOAT, _to_float)
_boolean = partial(_converting, "toBoolean", BOOLEAN, _to_boolean)
_string = partial(_converting, "toString", STRING, to_string)
INTEGER_TEXT = _string(INTEGER, "conversions::integer_text({heap}, {0})")
_SCALARS = str | int | float | Decimal
_FALLIBLE = {"raises": True, "partial": True}

FUNCTIONS = (
    *_functions(
        _SCALARS,
        *(
            _integer(given, "conversions::to_integer(cancel_check, fail, {0})", **_FALLIBLE)
            for given in (FLOAT, STRING, NUMBER, ANY)
        ),
        _integer(BOOLEAN, "(i64)({0})"),
        _integer(DecimalType, "decimals::to_integer(fail, wide({0}), {0.type.scale})", **_FALLIBLE),
    ),
    *_functions(
        _SCALARS,
        *(_float(given, "to_float({0})") for given in (FLOAT, INTEGER, NUMBER)),
        _float(STRING, "floats::parse(cancel_check, {0})", partial=True),
        _float(ANY, "floats::of_any(cancel_check, fail, {0})", **_FALLIBLE),
        decimals.TO_FLOAT,
    ),
    *_functions(
        _SCALARS,
        *(_boolean(given, "(({0}) != 0)") for given in (BOOLEAN, INTEGER)),
        *(
            _boolean(given, "conversions::to_boolean(cancel_check, fail, {0})", **_FALLIBLE)
            for given in (STRING, NUMBER, ANY)
        ),
    ),
    *_functions(
        _SCALARS | dt.date | dt.time | AnyDuration,
        *(_string(given, "floats::text({heap}, {0})") for given in (FLOAT, NUMBER, ANY)),
        _string(STRING, "{0}"),
        INTEGER_TEXT,
        _string(BOOLEAN, "conversions::boolean_text({heap}, {0})"),
        _string(DecimalType, "decimals::text({heap}, wide({0}), {0.type.scale})"),
        _string(DATE, "time_text::date({heap}, fail, {0})", raises=True),
        _string(TIME, "time_text::time({heap}, {0})"),
        _string(ZONED_TIME, "time_text::zoned_time({heap}, {0})"),
        _string(calendar.LOCAL, "time_text::datetime({heap}, fail, {0}, false)", raises=True),
        _string(DateTime, "time_text::datetime({heap}, fail, {0}, true)", raises=True),
        _string(DURATION, "time_text::duration({heap}, {0})"),
    ),
)
