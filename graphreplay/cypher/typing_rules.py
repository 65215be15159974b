"""Which operands each operator takes, how they are converted, and what type comes out."""

from __future__ import annotations

from collections.abc import Sequence

from graphreplay.cypher.context import Context, mismatch
from graphreplay.errors import QueryError, Span, UnsupportedError, warn
from graphreplay.plan.expressions import Call, Expr, Null, Op, Param, gains_precision, test
from graphreplay.storage import types
from graphreplay.storage.types import (
    ANY,
    BOOLEAN,
    FLOAT,
    INTEGER,
    NULL,
    NUMBER,
    NUMERIC,
    STRING,
    Carried,
    Entity,
    ListOf,
    Timestamp,
    Type,
)


def computable(expr: Expr, span: Span) -> Expr:
    """Refuse a value that is only passed along, of which kernels hold too little to compare it."""
    if isinstance(expr.type, Carried):
        raise UnsupportedError(
            f"{expr.type} can only be returned or tested for null",
            span,
            "Its column has a type that queries cannot compute on, or tables disagree on its type.",
        )
    if expr.type in (types.PATH, types.HOPS):
        raise UnsupportedError(f"only the length of a {expr.type} is supported so far", span)
    return expr


def cast(context: Context, expr: Expr, type_: Type, span: Span) -> Expr:
    if expr.type == type_:
        return expr
    if expr.type is NULL:
        return Null(type_)
    if not isinstance(type_, ListOf):
        return Call(Op.CAST, (expr,), type_)
    if isinstance(expr, Param):
        return context.redeclare(expr, type=type_)
    raise UnsupportedError(f"mixing a {expr.type} with a {type_} is not supported yet", span)


def common(context: Context, exprs: Sequence[Expr], span: Span) -> list[Expr]:
    """The alternatives of a CASE or coalesce, as values of one type."""
    type_ = types.unify(computable(expr, span).type for expr in exprs)
    if type_ is None:
        names = " and ".join(dict.fromkeys(str(e.type) for e in exprs if e.type is not NULL))
        raise UnsupportedError(f"an expression that mixes {names} is not supported yet", span)
    return [cast(context, expr, type_, span) for expr in exprs]


def condition(context: Context, expr: Expr, what: str, span: Span) -> Expr:
    if computable(expr, span).type not in (BOOLEAN, NULL, ANY):
        raise mismatch(what, "a boolean", expr.type, span)
    return cast(context, expr, BOOLEAN, span)


def number(context: Context, expr: Expr, what: str, span: Span) -> Expr:
    if computable(expr, span).type is ANY:
        return cast(context, expr, NUMBER, span)
    if expr.type not in NUMERIC and expr.type is not NULL:
        raise mismatch(what, "a number", expr.type, span)
    return expr


def _comparable(a: Type, b: Type) -> Type | None:
    """The type in which to compare two values, or None if no two of them are ever equal."""
    type_ = types.unify((a, b))
    return None if type_ is ANY and ANY not in (a, b) else type_


def compare(context: Context, op: Op, left: Expr, right: Expr, span: Span) -> Expr:
    a, b = computable(left, span).type, computable(right, span).type
    if NULL in (a, b):
        return Null(BOOLEAN)
    if isinstance(a, ListOf) and isinstance(b, ListOf):
        raise UnsupportedError("comparing lists is not supported yet", span)
    type_ = _comparable(a, b)
    if type_ is None and any(t is types.DATE or isinstance(t, Timestamp) for t in (a, b)):
        warn(f"A {a} and a {b} do not compare, so {span.source!r} never holds. Convert one.")
    if op is not Op.EQUAL and (type_ is None or isinstance(type_, Entity)):
        return Null(BOOLEAN)
    if type_ is None:
        return test(Op.NEVER, left, right)
    if isinstance(type_, Entity):
        return test(op, left, right)
    sides = (
        Call(Op.CLAMP, (side,), type_)
        if gains_precision(side.type, type_)
        else cast(context, side, type_, span)
        for side in (left, right)
    )
    return test(op, *sides)


def member(context: Context, item: Expr, items: Expr, span: Span) -> Expr:
    if computable(items, span).type is NULL:
        return Null(BOOLEAN)
    if not isinstance(items.type, ListOf):
        raise mismatch("IN", "a list on its right", items.type, span)
    if isinstance(computable(item, span).type, ListOf) or isinstance(items.type.item, ListOf):
        raise UnsupportedError("comparing lists is not supported yet", span)
    type_ = types.unify((item.type, items.type.item))
    if type_ is None or isinstance(type_, Entity):
        what = f"looking for a {item.type} in a {items.type}"
        raise UnsupportedError(f"{what} is not supported yet", span)
    item = cast(context, item, type_, span)
    if isinstance(items, Param):
        return test(Op.IN_SET, item, context.redeclare(items, type=ListOf(type_), as_set=True))
    return test(Op.IN_LIST, item, items)


def match_text(op: Op, text: Expr, part: Expr, span: Span) -> Expr:
    """STARTS WITH, ENDS WITH and CONTAINS are null unless both sides are strings."""
    if {computable(text, span).type, computable(part, span).type} <= {STRING, ANY}:
        return test(op, text, part)
    return Null(BOOLEAN)


def arithmetic(context: Context, op: Op, operands: Sequence[Expr], span: Span) -> Expr:
    given = [computable(operand, span).type for operand in operands]
    if NULL in given:
        return Null()
    if op is Op.ADD and given == [STRING, STRING]:
        return Call(Op.CONCATENATE, tuple(operands), STRING)
    if op is Op.ADD and any(t in (STRING, ANY) or isinstance(t, ListOf) for t in given):
        raise UnsupportedError(f"adding {given[0]} and {given[1]} is not supported yet", span)
    if any(t is types.DATE or isinstance(t, Timestamp) for t in given):
        raise UnsupportedError("arithmetic on dates and times is not supported yet", span)
    numbers = [number(context, operand, op.value, span) for operand in operands]
    kinds = {operand.type for operand in numbers}
    type_ = FLOAT if op is Op.POWER or FLOAT in kinds else NUMBER if NUMBER in kinds else INTEGER
    return Call(op, tuple(cast(context, operand, type_, span) for operand in numbers), type_)


def count(context: Context, op: Op, expr: Expr, what: str, span: Span) -> Expr:
    """A number of rows or hops. It is checked at the start of every run, rows or no rows."""
    if expr.type is not INTEGER:
        raise mismatch(what, "an integer", expr.type, span)
    if isinstance(expr, Param) and (context.slots[expr.slot].constant or 0) < 0:
        raise QueryError(f"{what} cannot be negative", span)
    context.checks.append(checked := Call(op, (expr,), INTEGER))
    return checked
