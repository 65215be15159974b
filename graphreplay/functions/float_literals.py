"""What float literals say, which is what they mean where they meet a decimal."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from decimal import Decimal
from typing import Any

from graphreplay.common.decimals import EXACT
from graphreplay.common.types import ANY, DYNAMIC, FLOAT, INTEGER, NUMBER, Type
from graphreplay.plan.expressions import Call, Const, Expr, Let, Null, Op

_EXACT: dict[Op, Callable[..., Decimal]] = {
    Op.ADD: EXACT.add,
    Op.SUBTRACT: EXACT.subtract,
    Op.MULTIPLY: EXACT.multiply,
    Op.NEGATE: EXACT.minus,
}


def written(expr: Expr) -> Any:
    """The Decimal that a literal says, or a sum or a product of literals, and otherwise None.

    For a list it is a list of those.
    """
    match expr := uncast(expr):
        case Const():
            return Decimal(expr.value) if expr.type is INTEGER else expr.written
        case Call(op=Op.MAKE):
            return [*map(written, expr.args)]
        case Call() if expr.op in _EXACT and expr.type is FLOAT:
            parts = [*map(written, expr.args)]
            return None if None in parts else _EXACT[expr.op](*parts)
    return None


def as_written(expr: Expr) -> Expr:
    """A fixed number or list, for a function that takes its floats and Decimals alike."""
    exact = None if expr.type is INTEGER else written(expr)
    if isinstance(exact, Decimal):
        return Const(exact, expr.type)
    if isinstance(exact, list) and isinstance(expr, Const) and isinstance(expr.value, list):
        pairs = zip(expr.value, exact, strict=True)
        return Const([own if isinstance(own, Decimal) else x for x, own in pairs], expr.type)
    return expr


def uncast(expr: Expr) -> Expr:
    is_cast = isinstance(expr, Call) and expr.op is Op.CAST
    is_widened = is_cast and expr.type in (FLOAT, NUMBER, ANY, DYNAMIC)
    return expr.args[0] if is_widened and isinstance(expr, Call) else expr


def outcomes(expr: Expr) -> list[Expr]:
    """Those of a CASE that are not null, if all are made of literals."""
    match expr:
        case Let():
            return outcomes(expr.body)
        case Call(op=Op.CASE):
            own = [uncast(x) for x in (*expr.args[1::2], expr.args[-1]) if not isinstance(x, Null)]
            return own if all(isinstance(written(x), Decimal) for x in own) else []
    return []


def with_outcomes(case: Expr, change: Callable[[Expr], Expr], type_: Type) -> Expr:
    if isinstance(case, Let):
        return replace(case, body=with_outcomes(case.body, change, type_))
    assert isinstance(case, Call)
    args = [*case.args]
    for at in (*range(1, len(args), 2), -1):
        args[at] = Null(type_) if isinstance(args[at], Null) else change(uncast(args[at]))
    return Call(Op.CASE, tuple(args), type_)
