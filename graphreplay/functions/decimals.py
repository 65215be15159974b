"""Exact arithmetic on decimals.

A result has as many digits as its operands can need, and is checked only if that is over 38.
"""

from __future__ import annotations

import decimal
import math
from collections.abc import Callable
from decimal import Decimal
from fractions import Fraction
from functools import partial
from typing import Any

from graphreplay.common.decimals import EXACT, MOST_DIGITS, as_written, of_units, to_units
from graphreplay.common.errors import QueryError
from graphreplay.common.status import Fault
from graphreplay.common.types import (
    BOOLEAN,
    FLOAT,
    INTEGER,
    INTEGER_DIGITS,
    STRING,
    DecimalType,
    ListOf,
    Type,
)
from graphreplay.functions import float_literals
from graphreplay.functions.overloads import CallSite, Overload
from graphreplay.plan import values
from graphreplay.plan.expressions import Const, Expr, Op, integer

_overload = partial(Overload, header="decimals")
_ONE, _TWO = (DecimalType,), (DecimalType, DecimalType)
_LIMIT = 10**MOST_DIGITS


def conformed(number: Decimal | int, type_: DecimalType, is_checked: bool) -> Decimal:
    """What the Python code of an overload gave, with the scale of its call.

    One that is too large, and not checked, is only for comparing.
    """
    if abs(units := to_units(number, type_.scale)) >= _LIMIT and is_checked:
        raise QueryError(Fault.DECIMAL_OVERFLOW.message)
    return of_units(min(max(units, -_LIMIT), _LIMIT), type_.scale)


def meet_exactly(*exprs: Expr) -> bool:
    """Whether one is a decimal, and none a float other than one that is made of literals."""
    return any(isinstance(expr.type, DecimalType) for expr in exprs) and all(map(exact_type, exprs))


def exact_type(expr: Expr) -> DecimalType | None:
    """As what it meets a decimal: it may be one, an integer, or made of literals."""
    type_: Type = INTEGER_DIGITS if expr.type is INTEGER else expr.type
    if isinstance(type_, DecimalType):
        return type_
    if isinstance(number := float_literals.written(expr), Decimal):
        type_ = values.type_of(number, "this")
    elif (outcomes := float_literals.outcomes(expr)) and all(map(exact_type, outcomes)):
        type_ = common_type(*outcomes)
    return type_ if isinstance(type_, DecimalType) else None


def _type(expr: Expr) -> DecimalType:
    type_ = exact_type(expr)
    assert type_
    return type_


def capped(whole_digits: int, scale: int) -> DecimalType:
    return DecimalType(min(MOST_DIGITS, whole_digits + scale), scale)


def common_type(*exprs: Expr) -> DecimalType:
    found = [*map(_type, exprs)]
    return capped(max(t.whole_digits for t in found), max(t.scale for t in found))


# Changes of scale

_SHIFT = "decimals::ten_to({type.scale} - {0.type.scale})"
_OF_INTEGER = _overload("decimal", (INTEGER,), INTEGER_DIGITS, Decimal, "held<Int128>({0})")
_RESCALED = _overload("decimal", _ONE, None, Decimal, f"held<{{result}}>(wide({{0}}) * {_SHIFT})")
_CHECKED = _overload(
    "decimal", _ONE, None, Decimal, f"decimals::product(fail, wide({{0}}), {_SHIFT})", raises=True
)
_SATURATED = _overload(
    "decimal", _ONE, None, Decimal, f"decimals::saturated(wide({{0}}), {_SHIFT})"
)


def as_decimal(expr: Expr) -> Expr:
    """It must have an `exact_type`."""
    if isinstance(expr.type, DecimalType):
        return expr
    if expr.type is INTEGER:
        return _OF_INTEGER(expr)
    type_, number = _type(expr), float_literals.written(expr)
    if number is not None:
        return Const(number, type_)
    return float_literals.with_outcomes(expr, partial(rescaled, type_=type_), type_)


def rescaled(expr: Expr, type_: DecimalType, for_comparing: bool = False) -> Expr:
    """To the same scale or a greater one. For comparing, it is enough to keep the order."""
    if (expr := as_decimal(expr)).type == type_:
        return expr
    fits = _type(expr).whole_digits <= type_.whole_digits
    return (_RESCALED if fits else _SATURATED if for_comparing else _CHECKED)(expr, result=type_)


def _nearest(number: Decimal) -> int | float:
    is_integer = number == int(number) and int(number) in values.INTEGERS
    return int(number) if is_integer else float(number)


TO_FLOAT = _overload("toFloat", _ONE, FLOAT, float, "decimals::to_float(wide({0}), {0.type.scale})")
TO_NUMBER = _overload(
    "number", _ONE, None, _nearest, "decimals::to_number(wide({0}), {0.type.scale})"
)


# Arithmetic


def _remainder(a: Decimal, b: Decimal) -> Decimal:
    if not b:
        raise QueryError(Fault.DECIMAL_BY_ZERO.message)
    return EXACT.remainder(a, b)


def _quotient(a: Decimal, b: Decimal) -> float:
    if not b:
        return math.copysign(math.inf, a) if a else math.nan
    return float(Fraction(a) / Fraction(b))


def _both(name: str, python: Callable[..., Any], checked: str) -> tuple[Overload, Overload]:
    return (
        _overload(name, _TWO, None, python, f"held<{{result}}>(wide({{0}}) {name} wide({{1}}))"),
        _overload(name, _TWO, None, python, checked, raises=True),
    )


_GROWING = {
    Op.ADD: _both("+", EXACT.add, "decimals::sum(fail, wide({0}), wide({1}))"),
    Op.SUBTRACT: _both("-", EXACT.subtract, "decimals::sum(fail, wide({0}), -wide({1}))"),
    Op.MULTIPLY: _both("*", EXACT.multiply, "decimals::product(fail, wide({0}), wide({1}))"),
}
_UNARY = {
    Op.NEGATE: _overload("negate", _ONE, None, EXACT.minus, "held<{result}>(-wide({0}))"),
    Op.ABS: _overload("abs", _ONE, None, EXACT.abs, "held<{result}>(size_of(wide({0})))"),
}
_REMAINDER = _overload(
    "%",
    _TWO,
    None,
    _remainder,
    "held<{result}>(decimals::remainder(fail, wide({0}), wide({1})))",
    raises=True,
)
_QUOTIENT = _overload(
    "/",
    _TWO,
    FLOAT,
    _quotient,
    "decimals::quotient(wide({0}), {0.type.scale}, wide({1}), {1.type.scale})",
)


def arithmetic(op: Op, site: CallSite, *operands: Expr) -> Expr:
    """All operands are exact, and one at least is a decimal."""
    operands = tuple(map(as_decimal, operands))
    if op in _UNARY:
        return _UNARY[op](*operands, result=operands[0].type)
    if op is Op.DIVIDE:
        return _QUOTIENT(*operands)
    a, b = map(_type, operands)
    if op is Op.MULTIPLY:
        whole, scale = a.whole_digits + b.whole_digits, a.scale + b.scale
        if scale > MOST_DIGITS:
            message = f"this product has {scale} digits after the point, and a decimal at most 38"
            raise site.error(message, "Use round() or toFloat() on an operand.")
    else:
        whole, scale = max(a.whole_digits, b.whole_digits) + 1, max(a.scale, b.scale)
        operands = tuple(rescaled(x, capped(_type(x).whole_digits, scale)) for x in operands)
    if op is Op.MODULO:
        return _REMAINDER(*operands, result=capped(min(a.whole_digits, b.whole_digits) or 1, scale))
    return _GROWING[op][whole + scale > MOST_DIGITS](*operands, result=capped(whole, scale))


# Rounding

MODES = ("UP", "DOWN", "CEILING", "FLOOR", "HALF_UP", "HALF_DOWN", "HALF_EVEN")
"""In the order of `Rounding` in decimals.h, where one more is Cypher's own."""


def mode_number(mode: str) -> int:
    if mode not in MODES:
        raise QueryError(f"round() has no mode {mode!r}", hint=f"Use one of {', '.join(MODES)}.")
    return MODES.index(mode)


def round_in_mode(number: Decimal, digits: int, mode: int) -> Decimal:
    if digits < 0:
        raise QueryError(Fault.BAD_PRECISION.message)
    if digits >= -int(number.as_tuple().exponent):
        return number
    usual = "HALF_DOWN" if number < 0 and not digits else "HALF_UP"
    return number.quantize(of_units(1, digits), f"ROUND_{(*MODES, usual)[mode]}", EXACT)


_MODE = Overload(
    "round", (STRING,), INTEGER, mode_number, raises=True, advice="Use one mode for all rows"
)
_ROUNDED = _overload(
    "round",
    (DecimalType, INTEGER, INTEGER),
    None,
    round_in_mode,
    "held<{result}>(decimals::rounded(fail, wide({0}), {0.type.scale}, {type.scale}, {1}, {2}))",
    raises=True,
)


def rounded(number: Expr, digits: Expr, mode: Expr | None) -> Expr:
    """Digits that are only known at run time leave the scale as it is."""
    type_ = _type(number)
    scale = min(type_.scale, max(0, digits.value)) if isinstance(digits, Const) else type_.scale
    chosen = _MODE(mode) if mode else integer(len(MODES))
    return _ROUNDED(number, digits, chosen, result=capped(type_.whole_digits + 1, scale))


# Fixed values in the type of a column, so that comparing the two converts nothing for each row


def _bound(value: Decimal | float, precision: int, scale: int, up: bool, nan: int) -> Decimal:
    number, limit = as_written(value), of_units(10**precision, scale)
    if number.is_nan():
        return limit.copy_sign(nan)
    number = min(max(number, limit.copy_negate()), limit)
    rounding = decimal.ROUND_CEILING if up else decimal.ROUND_FLOOR
    return number.quantize(of_units(1, scale), rounding, EXACT)


def _held(items: list[Any], precision: int, scale: int) -> list[Decimal | None]:
    def is_held(number: Decimal) -> bool:
        fits = number.is_finite() and number.copy_abs() < of_units(10**precision, scale)
        return fits and of_units(to_units(number, scale), scale) == number

    if not isinstance(items, list):
        raise QueryError("IN needs a list")
    numbers = (
        None if x is None else as_written(x)
        for x in items
        if x is None or type(x) in (int, float, Decimal)
    )
    kept = [number for number in numbers if number is None or is_held(number)]
    return kept or [of_units(10**precision, scale)] * bool(items)  # null is only IN [] for sure


_BOUND = Overload("bound", (DecimalType, INTEGER, INTEGER, BOOLEAN, INTEGER), None, _bound)
_HELD = Overload("held", (ListOf, INTEGER, INTEGER), None, _held, raises=True)


def bound(value: Expr, type_: DecimalType, up: bool, is_upper: bool) -> Expr:
    """The nearest of `type_` above or below a fixed number, or one past them all.

    NaN gives the bound that nothing meets.
    """
    value = float_literals.as_written(value)
    about = integer(type_.precision), integer(type_.scale), Const(up, BOOLEAN)
    return _BOUND(value, *about, integer(-1 if is_upper else 1), result=type_)


def held_by(items: Expr, type_: DecimalType) -> Expr:
    """The numbers of a fixed list that `type_` holds, and its nulls."""
    items = float_literals.as_written(items)
    return _HELD(items, integer(type_.precision), integer(type_.scale), result=ListOf(type_))
