"""toInteger, toFloat, toBoolean and toString, with their OrNull and List forms."""

from __future__ import annotations

import datetime as dt
import math
import re
from collections.abc import Callable
from decimal import Decimal
from functools import partial
from typing import Any

from graphreplay.common import deadline, iso8601
from graphreplay.common.errors import QueryError, UnsupportedError
from graphreplay.common.status import Fault
from graphreplay.functions import expect, temporal

_DECIMAL = re.compile(r"([+-]?)(?=\.?\d)(\d*+)\.?(\d*+)(?:[eE]([+-]?)(?=\d)0*+(\d*+))?", re.ASCII)
"""Possessive, or a long run of digits before a letter would be split in every way."""
_NOT_FINITE = re.compile(r"[+-]?(?:NaN|Infinity)")
_PADDING = "".join(map(chr, range(33)))
_INTEGER_DIGITS = 19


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


def to_integer(value: Any) -> int | None:
    if isinstance(value, str):
        return _parse_integer(value)
    if not isinstance(value, int | float | Decimal):
        raise expect.wrong_type("toInteger()", "a number, a string or a boolean", value)
    return None if math.isnan(value) else _in_range(value)


def to_float(value: Any) -> float | None:
    if expect.is_number(value):
        return float(value)
    if not isinstance(value, str):
        raise expect.wrong_type("toFloat()", "a number or a string", value)
    text = value.strip(_PADDING)
    return float(text) if _DECIMAL.fullmatch(text) or _NOT_FINITE.fullmatch(text) else None


def to_boolean(value: Any) -> bool | None:
    if isinstance(value, str):
        return {"true": True, "false": False}.get(value.strip(_PADDING).lower())
    if not isinstance(value, int):
        raise expect.wrong_type("toBoolean()", "a boolean, a string or an integer", value)
    return bool(value)


def to_string(value: Any) -> str:
    if isinstance(value, bool):
        return "true" if value else "false"
    if isinstance(value, str | int):
        return str(value)
    if isinstance(value, Decimal):
        return f"{value:f}"
    if isinstance(value, float):
        return _float_text(value)
    if isinstance(value, dt.date | dt.time | dt.timedelta):
        return iso8601.text_of(value)
    temporal.refuse_calendar_duration(value)
    raise expect.wrong_type("toString()", "a number, a string, a boolean or a time", value)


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
    except UnsupportedError:
        raise
    except QueryError:
        return None


def _each(name: str, values: Any) -> list[Any]:
    if not isinstance(values, list):
        raise expect.wrong_type(f"{name}List()", "a list", values)
    return [_or_null(_CONVERSIONS[name], value) for value in deadline.checked(values)]


_CONVERSIONS: dict[str, Callable[[Any], Any]] = {
    "toInteger": to_integer,
    "toFloat": to_float,
    "toBoolean": to_boolean,
    "toString": to_string,
}

FUNCTIONS: dict[str, Callable[..., Any]] = {
    **_CONVERSIONS,
    **{f"{name}OrNull": partial(_or_null, convert) for name, convert in _CONVERSIONS.items()},
    **{f"{name}List": partial(_each, name) for name in _CONVERSIONS},
}
