"""Rewrites that make a plan cheaper and leave its answer as it is."""

from __future__ import annotations

from dataclasses import replace

from graphreplay.plan import operators as ops
from graphreplay.plan.expressions import Expr, Property, Var, reads
from graphreplay.plan.operators import Finds, Plan, Reducer
from graphreplay.storage.types import Entity


def optimise(plan: ops.Output) -> ops.Output:
    # In this order: a search for ends is what makes most DISTINCTs needless.
    result = drop_needless_distinct(reach_instead_of_trails(plan, frozenset(), counted=True))
    assert isinstance(result, ops.Output)
    return result


def reach_instead_of_trails(plan: Plan, wanted: frozenset[Var], counted: bool) -> Plan:
    """Search for ends alone where nothing later sees how, or how often, each was reached.

    `wanted` are the columns read after `plan`; `counted` is whether repeating one of its rows
    could change the answer. Ends cost the size of the graph at most, trails any amount.
    """
    match plan:
        case ops.Start():
            return plan
        case ops.Search(finds=Finds.TRAILS) if not (counted or wanted & {plan.trail, plan.length}):
            plan = replace(plan, finds=Finds.ENDS)
        case ops.Distinct():
            counted = False
        case ops.Aggregate():
            counted = not all(
                reduction.distinct or reduction.reducer in (Reducer.MIN, Reducer.MAX)
                for reduction in plan.reductions
            )
        case ops.Slice() | ops.Sort() if plan.skip or plan.limit:
            counted = True
    below = reach_instead_of_trails(plan.input, ops.needs(plan, wanted), counted)
    return replace(plan, input=below)


def drop_needless_distinct(plan: Plan) -> Plan:
    """Drop a DISTINCT whose input cannot repeat the values that it compares."""
    if isinstance(plan, ops.Start):
        return plan
    plan = replace(plan, input=drop_needless_distinct(plan.input))
    match plan:
        case ops.Distinct() if _never_repeats(plan.input, plan.keys):
            return plan.input
        case ops.Aggregate():
            reductions = tuple(
                replace(reduction, distinct=False)
                if reduction.reducer in (Reducer.MIN, Reducer.MAX)
                or _never_repeats(plan.input, (*plan.keys, reduction.argument))
                else reduction
                for reduction in plan.reductions
            )
            return replace(plan, reductions=reductions)
    return plan


def _never_repeats(plan: Plan, values: tuple[Expr | None, ...]) -> bool:
    """Whether no two rows of `plan` can agree on all of `values`."""
    known = {_identified(value) for value in values}
    while True:
        match plan:
            case ops.Start():
                return True
            case ops.Aggregate() | ops.Distinct():
                return known >= set(plan.keys)
            case ops.Project():
                pairs = zip(plan.values, plan.results, strict=True)
                known |= {_identified(value) for value, result in pairs if result in known}
            case ops.Filter() | ops.Sort() | ops.Slice():
                pass
            case ops.Lookup() if len(plan.tables) <= 1:
                pass
            case ops.Lookup() | ops.Scan() if plan.node in known:
                pass
            case ops.Search() if plan.finds is not Finds.TRAILS and reads(plan.target) <= known:
                pass
            case _:
                return False
        plan = plan.input


def _identified(value: Expr | None) -> Expr | None:
    """The node that `value` stands for if it is the key within one table, or else `value`."""
    match value:
        case Property(is_key=True, entity=Var(type=Entity(tables=[_])) as node):
            return node
    return value
