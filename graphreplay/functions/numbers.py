"""Numeric functions. They give NaN and infinities where Python's own would raise."""

from __future__ import annotations

import math
import random
from collections.abc import Callable
from functools import partial
from typing import Any

from graphreplay.common.decimals import as_written
from graphreplay.common.errors import QueryError
from graphreplay.common.status import Fault
from graphreplay.common.types import BOOLEAN, FLOAT, INTEGER, STRING, DecimalType, Type
from graphreplay.functions import decimals
from graphreplay.functions.casts import coerced
from graphreplay.functions.overloads import CallSite, Function, Overload
from graphreplay.plan.expressions import Const, Expr, integer

_overload = partial(Overload, header="numbers")
_WHOLE = 2.0**52
"""From here on, every float is an integer."""


def _of_floats(
    name: str, python: Callable[..., Any], kernel: str = "", result: Type = FLOAT, count: int = 1
) -> Overload:
    """By default the kernel is the C library's function of that name."""

    def total(*numbers: float) -> Any:
        try:
            return python(*numbers)
        except ValueError:
            return math.nan
        except OverflowError:
            return math.inf

    return _overload(name, (FLOAT,) * count, result, total, kernel or f"MATH({name})({{0}})")


def _logarithm(function: Callable[[float], float], x: float) -> float:
    return -math.inf if x == 0 else function(x)


def _cot(x: float) -> float:
    return math.copysign(math.inf, x) if x == 0 else 1 / math.tan(x)


def _to_whole(name: str, function: Callable[[float], int], mode: str) -> Function:
    def of_float(x: float) -> float:
        return math.copysign(function(x), x) if math.isfinite(x) else x

    def of_decimal(site: CallSite, number: Expr) -> Expr | None:
        is_decimal = isinstance(number.type, DecimalType)
        return decimals.rounded(number, integer(0), Const(mode, STRING)) if is_decimal else None

    return Function(name, (_of_floats(name, of_float),), expand=of_decimal)


def _round(x: float, digits: int = 0) -> float:
    """The same steps as in numbers.h, which says why they are right."""
    if digits < 0:
        raise QueryError(Fault.BAD_PRECISION.message)
    scale = math.prod([10.0] * min(digits, 309))
    if not abs(x) * scale < _WHOLE:
        return x
    if digits == 0:
        return float(math.floor(x) + (x - math.floor(x) >= 0.5))
    below = math.floor(abs(x) * scale)
    units = below + (abs(x) >= (below + 0.5) / scale)
    return math.copysign(units / scale, x) if units else 0.0


def _round_in_mode(x: float, digits: int, mode: str) -> float:
    number = decimals.mode_number(mode)
    if not math.isfinite(x):
        return x
    return float(decimals.round_in_mode(as_written(x), digits, number)) or 0.0


def _round_decimal(
    site: CallSite, number: Expr, digits: Expr | None = None, mode: Expr | None = None
) -> Expr | None:
    if not isinstance(number.type, DecimalType):
        return None
    count, name = coerced(digits or integer(0), INTEGER), mode and coerced(mode, STRING)
    return decimals.rounded(number, count, name) if count and (name or not mode) else None


_ROUND = (
    _overload("round", (FLOAT,), FLOAT, _round, "numbers::rounded({0})"),
    _overload(
        "round", (FLOAT, INTEGER), FLOAT, _round, "numbers::rounded(fail, {0}, {1})", raises=True
    ),
    Overload(
        "round",
        (FLOAT, INTEGER, STRING),
        FLOAT,
        _round_in_mode,
        raises=True,
        advice="Leave out the mode, or load the column as decimals",
    ),
)
_WITH_ONE_SIGNATURE = (
    *(
        _of_floats(name, getattr(math, name))
        for name in ("sqrt", "exp", "sin", "cos", "tan", "asin", "acos", "atan")
    ),
    _of_floats("log", partial(_logarithm, math.log)),
    _of_floats("log10", partial(_logarithm, math.log10)),
    _of_floats("cot", _cot, "(1 / MATH(tan)({0}))"),
    _of_floats("haversin", lambda x: (1 - math.cos(x)) / 2, "((1 - MATH(cos)({0})) / 2)"),
    _of_floats("atan2", math.atan2, "MATH(atan2)({0}, {1})", count=2),
    _of_floats("degrees", math.degrees, "numbers::degrees({0})"),
    _of_floats("radians", math.radians, "numbers::radians({0})"),
    _of_floats("sign", lambda x: (x > 0) - (x < 0), "numbers::sign({0})", INTEGER),
    _of_floats("isNaN", math.isnan, "numbers::not_a_number({0})", BOOLEAN),
    _overload("rand", (), FLOAT, random.random, "{random}.next()", volatile=True),
)

FUNCTIONS = (
    *map(Function.of, _WITH_ONE_SIGNATURE),
    _to_whole("ceil", math.ceil, "CEILING"),
    _to_whole("floor", math.floor, "FLOOR"),
    Function("round", _ROUND, expand=_round_decimal),
    Function("pi", expand=lambda site: Const(math.pi, FLOAT), counts=(0,)),
    Function("e", expand=lambda site: Const(math.e, FLOAT), counts=(0,)),
)
