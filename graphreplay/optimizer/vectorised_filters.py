"""The part of a scan's filters that can be tested for many nodes at once."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import takewhile

from graphreplay.common.types import is_ranked
from graphreplay.plan import operators as ops
from graphreplay.plan.analysis import can_fail, is_fixed
from graphreplay.plan.expressions import Call, Expr, Op, Property, Var, test

_COMPARISONS = (Op.EQUAL, Op.LESS, Op.AT_MOST)


def screened(scan: ops.Scan, rest: Sequence[ops.Plan]) -> ops.Scan:
    """A filter that can fail must see the rows that it would have, so it ends the vectorised filter."""
    filters = takewhile(lambda op: isinstance(op, ops.Filter) and not can_fail(op.predicate), rest)
    predicates = [op.predicate for op in filters if isinstance(op, ops.Filter)]
    return replace(scan, vectorised_filter=_all_of(predicates, scan.node))


def _all_of(predicates: Iterable[Expr], node: Var) -> Expr | None:
    parts = [part for predicate in predicates if (part := _implied(predicate, node))]
    return test(Op.AND, *parts) if len(parts) > 1 else next(iter(parts), None)


def _implied(predicate: Expr, node: Var) -> Expr | None:
    """Comparisons, joined by AND and OR, that are true wherever `predicate` is."""
    match predicate:
        case Call(op=Op.AND):
            return _all_of(predicate.args, node)
        case Call(op=Op.OR):
            parts = [part for arg in predicate.args if (part := _implied(arg, node))]
            return test(Op.OR, *parts) if len(parts) == len(predicate.args) else None
        case Call(op=Op.NOT):
            return predicate if _compares(predicate.args[0], node) else None
    return predicate if _compares(predicate, node) else None


def _compares(expr: Expr, node: Var) -> bool:
    """Whether it compares a number or a time of `node` with one that is the same for all nodes."""
    if not isinstance(expr, Call) or expr.op not in _COMPARISONS:
        return False
    own = [arg for arg in expr.args if isinstance(arg, Property) and arg.entity == node]
    others = [arg for arg in expr.args if is_fixed(arg) or isinstance(arg, Var)]
    return len(own) == len(others) == 1 and is_ranked(own[0].type)
