"""Cypher's arithmetic over Python values; `arithmetic.h` is the kernels' twin."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable
from decimal import Decimal
from functools import reduce
from typing import Any

import numpy as np

from graphreplay.common import limits
from graphreplay.common.decimals import EXACT, MOST_DIGITS
from graphreplay.common.errors import QueryError
from graphreplay.common.status import Fault
from graphreplay.common.ticks import truncated
from graphreplay.functions import conversions
from graphreplay.functions.temporal import durations
from graphreplay.functions.values import TEMPORAL, Family, family
from graphreplay.plan.expressions import Op
from graphreplay.plan.values import INTEGERS


def checked_integer(integer: int) -> int:
    if integer not in INTEGERS:
        raise QueryError(Fault.INTEGER_OVERFLOW.message)
    return integer


def float_overflow() -> QueryError:
    """A parameter that never enters a kernel can hold an integer of any size."""
    return QueryError("a value is beyond 64 bits, and too large for a float")


def _quotient(a: int, b: int) -> int:
    if not b:
        raise QueryError(Fault.DIVISION_BY_ZERO.message)
    return truncated(a, b)


def _ieee(exact: Callable[..., float], fallback: np.ufunc) -> Callable[..., float]:
    """Python raises where Cypher gives an infinity or NaN."""

    def apply(*numbers: float) -> float:
        try:
            return exact(*numbers)
        except (ArithmeticError, ValueError):
            with np.errstate(all="ignore"):
                return float(fallback(*numbers))

    return apply


_SHARED: dict[Op, Callable[..., Any]] = {
    Op.ADD: operator.add,
    Op.SUBTRACT: operator.sub,
    Op.MULTIPLY: operator.mul,
    Op.NEGATE: operator.neg,
    Op.ABS: abs,
}
_ON_INTEGERS = _SHARED | {Op.DIVIDE: _quotient, Op.MODULO: lambda a, b: a - b * _quotient(a, b)}
_ON_FLOATS = _SHARED | {
    Op.DIVIDE: _ieee(operator.truediv, np.divide),
    Op.MODULO: _ieee(math.fmod, np.fmod),
    Op.POWER: _ieee(math.pow, np.power),
}


def concatenated(a: Any, b: Any) -> Any:
    """Of two strings or two lists. In a reduce, this can double a value at every step."""
    (limits.STRING if isinstance(a, str) else limits.ITEMS).check(len(a) + len(b))
    return a + b


def calculate(op: Op, *operands: Any) -> Any:
    """An arithmetic operator on operands that are not null."""
    kinds = set(map(family, operands))
    if kinds == {Family.NUMBER}:
        if op is not Op.POWER and all(isinstance(operand, int) for operand in operands):
            return checked_integer(_ON_INTEGERS[op](*operands))
        return _ON_FLOATS[op](*map(float, operands))
    if op is Op.ADD and Family.LIST in kinds:
        return concatenated(*(x if isinstance(x, list) else [x] for x in operands))
    if (
        op is Op.ADD
        and Family.STRING in kinds
        and kinds <= {Family.STRING, Family.NUMBER, *TEMPORAL}
    ):
        return concatenated(*map(conversions.to_string, operands))
    given = " and a ".join(str(family(operand)) for operand in operands)
    raise QueryError(f"{op.value} cannot take a {given}: it is not a number")


def total(items: list[Any]) -> Any:
    """The sum of numbers or of durations, which may be larger than an integer or a decimal."""
    kinds, classes = set(map(family, items)), set(map(type, items))
    if kinds == {Family.DURATION}:
        return durations.total(*items)
    if kinds - {Family.NUMBER}:
        raise QueryError(Fault.NOT_A_NUMBER.message)
    if Decimal not in classes:
        return sum(items)
    return sum(map(float, items)) if float in classes else reduce(EXACT.add, items)


def checked(number: Any) -> Any:
    if isinstance(number, Decimal) and len(number.as_tuple().digits) > MOST_DIGITS:
        raise QueryError(Fault.DECIMAL_OVERFLOW.message)
    return checked_integer(number) if isinstance(number, int) else number


def narrowed(width: type[np.floating[Any]], value: Any) -> Any:
    if isinstance(value, list):
        return [narrowed(width, item) for item in value]
    with np.errstate(over="ignore"):
        return float(width(value)) if isinstance(value, float) else value
