"""Numeric functions. They give NaN and infinities where Python's own would raise."""

from __future__ import annotations

import decimal
import math
import random
from collections.abc import Callable
from functools import partial
from typing import Any

from graphreplay.common.errors import QueryError
from graphreplay.functions import expect

_WHOLE = 2.0**52
"""From here on, every float is an integer."""
_MODES = ("UP", "DOWN", "CEILING", "FLOOR", "HALF_UP", "HALF_DOWN", "HALF_EVEN")


def _whole(function: Callable[[float], int], x: float) -> float:
    return math.copysign(function(x), x) if math.isfinite(x) else x


def _logarithm(function: Callable[[float], float], x: float) -> float:
    return -math.inf if x == 0 else function(x)


def _cot(x: float) -> float:
    return math.copysign(math.inf, x) if x == 0 else 1 / math.tan(x)


_OF_ONE_FLOAT: dict[str, Callable[[float], Any]] = {
    "ceil": partial(_whole, math.ceil),
    "floor": partial(_whole, math.floor),
    "sign": lambda x: (x > 0) - (x < 0),
    "sqrt": math.sqrt,
    "exp": math.exp,
    "log": partial(_logarithm, math.log),
    "log10": partial(_logarithm, math.log10),
    "sin": math.sin,
    "cos": math.cos,
    "tan": math.tan,
    "cot": _cot,
    "asin": math.asin,
    "acos": math.acos,
    "atan": math.atan,
    "degrees": math.degrees,
    "radians": math.radians,
    "haversin": lambda x: (1 - math.cos(x)) / 2,
    "isNaN": math.isnan,
}


def _apply(name: str, value: Any) -> Any:
    try:
        return _OF_ONE_FLOAT[name](expect.number(f"{name}()", value))
    except ValueError:
        return math.nan
    except OverflowError:
        return math.inf


def _atan2(y: Any, x: Any) -> float:
    return math.atan2(expect.number("atan2()", y), expect.number("atan2()", x))


def _round(value: Any, precision: Any = 0, mode: Any = None) -> float:
    x, digits = expect.number("round()", value), expect.integer("round()", precision)
    if digits < 0:
        raise QueryError("the precision of round() cannot be negative")
    if mode is not None:
        return _round_in_mode(x, digits, expect.string("round()", mode))
    if not abs(x) < _WHOLE:
        return x
    if digits == 0:
        return float(math.floor(x) + (x - math.floor(x) >= 0.5))
    return _round_to_digits(x, digits)


def _round_to_digits(x: float, digits: int) -> float:
    """The same steps as in numbers.h, which says why they are right."""
    scale = math.prod([10.0] * min(digits, 309))
    if not abs(x) * scale < _WHOLE:
        return x
    below = math.floor(abs(x) * scale)
    units = below + (abs(x) >= (below + 0.5) / scale)
    return math.copysign(units / scale, x) if units else 0.0


def _round_in_mode(x: float, digits: int, mode: str) -> float:
    if mode not in _MODES:
        raise QueryError(f"round() has no mode {mode!r}", hint=f"Use one of {', '.join(_MODES)}.")
    written = decimal.Decimal(repr(x))
    if not math.isfinite(x) or digits >= -int(written.as_tuple().exponent):
        return x
    unit = decimal.Decimal((0, (1,), -digits))
    return float(written.quantize(unit, f"ROUND_{mode}", decimal.Context(prec=40))) or 0.0


FUNCTIONS: dict[str, Callable[..., Any]] = {
    **{name: partial(_apply, name) for name in _OF_ONE_FLOAT},
    "atan2": _atan2,
    "round": _round,
    "rand": random.random,
    "integer": partial(expect.integer, "a length, position or precision"),
}
