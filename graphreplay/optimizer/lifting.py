"""Lifting literals and parameters out of a plan, which leaves its shape."""

from __future__ import annotations

import reprlib
from dataclasses import replace

from graphreplay.common import types
from graphreplay.common.types import DYNAMIC
from graphreplay.plan import operators as ops
from graphreplay.plan import tree
from graphreplay.plan.analysis import has_no_kernel, is_fixed, rewrite, walk
from graphreplay.plan.expressions import (
    COUNT_CHECKS,
    Call,
    Const,
    Expr,
    Invoke,
    NamedParam,
    Null,
    Op,
    Param,
    Var,
)
from graphreplay.plan.tracing import TracedConst

_CONVERSIONS = (Op.AS_SET, Op.CAST, Op.FLOAT32, Op.FLOAT16)


def lift_parameters(plan: ops.Output, fold: bool) -> tuple[ops.Output, tuple[Expr, ...]]:
    """The plan with a Param for each fixed value, and what the host evaluates for each of those.

    Equal literals get a slot each, or they would be shape.
    """
    slots: list[Expr] = []
    lifted: dict[Expr, Param] = {}

    def lift(expr: Expr) -> Expr | None:
        if isinstance(expr, Null | Var) or not _is_for_the_host(expr, fold):
            return None
        if expr not in lifted:
            slots.append(expr)
            fallible = not isinstance(expr, Const | NamedParam)
            lifted[expr] = Param(len(slots) - 1, expr.type, expr.nullable, fallible, _name(expr))
        return lifted[expr]

    *steps, output = (rewrite(tree.linked([step]), lift) for step in tree.chain(plan)[1:])
    assert isinstance(output, ops.Output)
    return replace(output, input=tree.linked(steps)), tuple(slots)


def _is_for_the_host(expr: Expr, fold: bool) -> bool:
    """A fixed value is evaluated before the launch, unless each row can do so at no cost."""
    if isinstance(expr, Const | NamedParam):
        return True
    if not is_fixed(expr) or expr.type is DYNAMIC:
        return False
    inside = list(walk(expr))
    if any(e.type is DYNAMIC or has_no_kernel(e) for e in inside):
        return not (isinstance(expr, Call) and expr.op in COUNT_CHECKS)
    if isinstance(expr, Call) and expr.op in _CONVERSIONS and types.is_nested(expr.type):
        return True
    if any(isinstance(e, Call) and e.op is Op.RANGE for e in inside):
        return False  # kernels make a long range far sooner
    costly = types.is_nested(expr.type) or expr.type is types.STRING or isinstance(expr, Invoke)
    return fold and costly


def _name(expr: Expr) -> str:
    if isinstance(expr, TracedConst):
        return "<literal>"  # reading its value would pin it
    if isinstance(expr, Const):
        return reprlib.repr(expr.value)
    if isinstance(expr, Call) and expr.op in _CONVERSIONS:
        return _name(expr.args[0])
    return f"${expr.name.lstrip(chr(0))}" if isinstance(expr, NamedParam) else "<fixed>"
