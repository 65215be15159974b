"""Subqueries over one relationship, which adjacency answers with no rows of their own."""

from __future__ import annotations

from dataclasses import replace

from graphreplay.common.types import INTEGER
from graphreplay.plan import operators as ops
from graphreplay.plan.analysis import can_fail, reads, rewrite
from graphreplay.plan.expressions import Call, Const, Degree, Expr, Null, Op, Var, all_of, test
from graphreplay.plan.operators import Plan, Reducer, Reduction
from graphreplay.plan.patterns import leads_only_to


def degrees_for_subqueries(plan: Plan, wanted: frozenset[Var]) -> Plan | None:
    """Within a filter the degree takes its column's place, so that the filter can move."""
    if isinstance(plan, ops.Filter) and isinstance(apply := plan.input, ops.Apply):
        if not wanted & ops.binds(apply) and (value := _value_of(apply)):
            predicate = rewrite(plan.predicate, lambda e: value if e in apply.results else None)
            return replace(plan, input=apply.input, predicate=predicate)
    elif isinstance(plan, ops.Apply) and (value := _value_of(plan)):
        return ops.Project(plan.input, (value,), plan.results)
    return None


def _value_of(apply: ops.Apply) -> Expr | None:
    total = apply.inner
    if not isinstance(total, ops.Aggregate) or total.keys or total.results != apply.values:
        return None
    match total.reductions, _row_count(total.input):
        case [Reduction(reducer=Reducer.COUNT, argument=None)], count if count:
            return count
        case [Reduction(reducer=Reducer.MAX, argument=Const() as witness)], count if count:
            cases = test(Op.LESS, Const(0, INTEGER), count), witness, Null(witness.type)
            return Call(Op.CASE, cases, witness.type)
    return None


def _row_count(plan: Plan) -> Expr | None:
    """How many rows a subquery gives, if it is one hop and conditions on the outer row."""
    operators = ops.chain(plan)[1:]
    conditions = [step.predicate for step in operators if isinstance(step, ops.Filter)]
    match [step for step in operators if not isinstance(step, ops.Filter)]:
        case [ops.ExpandInto() as hop]:
            degree = Degree(hop.source, hop.target, hop.adj_lists)
        case [ops.Expand() as hop] if leads_only_to(hop.adj_lists, hop.target):
            degree = Degree(hop.source, None, hop.adj_lists)
        case _:
            return None
    if reads(conditions) & ops.binds(hop) or any(map(can_fail, conditions)):
        return None
    guard = all_of(*conditions)
    return Call(Op.CASE, (guard, degree, Const(0, INTEGER)), INTEGER) if guard else degree
