"""The conversions that a query gets without asking."""

from __future__ import annotations

from graphreplay.common.types import (
    ANY,
    DURATION,
    FLOAT,
    INTEGER,
    NUMBER,
    STRING,
    TIMEDELTA,
    DateTime,
    DecimalType,
    Timestamp,
    Type,
)
from graphreplay.functions import decimals
from graphreplay.functions.overloads import Parameter, accepts
from graphreplay.functions.temporal import calendar
from graphreplay.plan.expressions import Call, Expr, Op


def cast(expr: Expr, type_: Type) -> Expr:
    """A scalar as a type that holds its values, or a mixed value as the type that it must hold."""
    before = expr.type
    if before == type_:
        return expr
    if isinstance(type_, DecimalType):
        return decimals.rescaled(expr, type_)
    if isinstance(before, DecimalType) and type_ is FLOAT:
        return decimals.TO_FLOAT(expr)
    if isinstance(before, DecimalType) and type_ in (NUMBER, ANY):
        return decimals.TO_NUMBER(expr, result=type_)
    if isinstance(before, Timestamp) and isinstance(type_, Timestamp) and before.tick > type_.tick:
        return calendar.IN_NANOSECONDS(calendar.instant(expr), result=type_)
    if isinstance(before, Timestamp) and isinstance(type_, DateTime):
        return cast(calendar.widened(expr), type_)
    return Call(Op.CAST, (expr,), type_)


def coerced(arg: Expr, parameter: Parameter) -> Expr | None:
    """An argument as a function wants it, if it can be."""
    given = arg.type
    if accepts(parameter, given) or (parameter is DURATION and given is TIMEDELTA):
        return arg
    if parameter is FLOAT and (given in (INTEGER, NUMBER, ANY) or isinstance(given, DecimalType)):
        return cast(cast(arg, NUMBER) if given is ANY else arg, FLOAT)
    if parameter is INTEGER and given in (NUMBER, ANY):
        return cast(arg, INTEGER)
    if parameter is STRING and given is ANY:
        return cast(arg, STRING)
    return calendar.widened(arg) if parameter is DateTime and isinstance(given, Timestamp) else None
