"""Constant folding: an expression of literals alone becomes its value."""

from __future__ import annotations

from typing import Any

from graphreplay.common import types
from graphreplay.common.errors import QueryError, Span, UnsupportedError
from graphreplay.common.types import DYNAMIC, NULL
from graphreplay.frontend.cypher.context import Context
from graphreplay.functions import float_literals
from graphreplay.host.expressions import Evaluator
from graphreplay.plan import values
from graphreplay.plan.analysis import is_fixed, rewrite, walk
from graphreplay.plan.expressions import Call, Const, Expr, Invoke, NamedParam, Null, Op, Var
from graphreplay.plan.tracing import TracedConst, derived
from graphreplay.storage.store import Store


def folded(context: Context, expr: Expr, span: Span) -> Expr:
    if isinstance(expr, Var | Const | NamedParam | Null) or not is_fixed(expr):
        return expr
    parts = list(walk(expr))
    if any(isinstance(part, NamedParam) for part in parts):
        return expr
    waits = not context.options.fold or any(map(_may_take_long, parts))
    if waits and expr.type is not DYNAMIC:
        return expr
    has_floats = any(part.type is types.FLOAT for part in parts)
    written = float_literals.written(expr) if has_floats else None
    if written is None and (traced := _folded_in_trace(expr, parts, context.builder.store)):
        return traced
    try:
        value = Evaluator(context.builder.store, {}).value(expr, {})
    except UnsupportedError as error:
        raise (error if error.line else UnsupportedError(str(error), span)) from None
    except QueryError:
        return expr  # the error waits for the run, because a CASE may never take this branch
    return constant_of(value, expr.type, span, written)


def _folded_in_trace(expr: Expr, parts: list[Expr], store: Store) -> Expr | None:
    """Folding as a step that other literals can repeat, unless their values decide the type."""
    inputs = [part for part in parts if isinstance(part, TracedConst)]
    if not inputs or expr.type is DYNAMIC:
        return None
    names = [str(each.number) for each in inputs]
    formula = rewrite(
        expr, lambda e: NamedParam(str(e.number), e.type) if isinstance(e, TracedConst) else None
    )

    def fold(*given: Any) -> Any:
        return Evaluator(store, dict(zip(names, given, strict=True))).value(formula, {})

    return derived(fold, expr.type, *inputs)


def _may_take_long(expr: Expr) -> bool:
    """Planning has no time limit, so these are left to the run, which does."""
    if isinstance(expr, Invoke):
        return expr.function.name == "=~"
    return isinstance(expr, Call) and expr.op is Op.RANGE


def constant_of(value: object, type_: types.Type, span: Span, written: Any = None) -> Expr:
    """A value keeps its static type, so that it does not enter the shape, unless it has none."""
    if value is None:
        return Null(NULL if type_ is DYNAMIC else type_)
    own = values.type_of(value, "this", span) if type_ is DYNAMIC else type_
    return Const(value, own, written)
