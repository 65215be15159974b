"""Arithmetic on decimals and on times. That on other numbers is part of the plan's language."""

from __future__ import annotations

from functools import partial

from graphreplay.common.types import DURATIONS, is_temporal
from graphreplay.functions import decimals
from graphreplay.functions.overloads import CallSite, Function, described
from graphreplay.functions.temporal import durations
from graphreplay.plan.expressions import Expr, Op


def _apply(op: Op, site: CallSite, *operands: Expr) -> Expr:
    if decimals.meet_exactly(*operands):
        return decimals.arithmetic(op, site, *operands)
    if result := durations.arithmetic(op, site, *operands):
        return result
    given, hint = [operand.type for operand in operands], None
    if op is Op.SUBTRACT and all(is_temporal(t) and t not in DURATIONS for t in given):
        hint = (
            "duration.between(a, b), duration.inDays(a, b) and the like give the time between two."
        )
    raise site.error(f"{op.value} cannot take {' and '.join(map(described, given))}", hint)


FUNCTIONS = tuple(
    Function(op.value, expand=partial(_apply, op), counts=(1, 2))
    for op in (Op.ADD, Op.SUBTRACT, Op.MULTIPLY, Op.DIVIDE, Op.MODULO, Op.NEGATE, Op.ABS)
)
