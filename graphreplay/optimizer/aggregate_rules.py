"""Rules that spare an aggregate the reading of properties, or the making of rows."""

from __future__ import annotations

from dataclasses import replace

from graphreplay.common.types import INTEGER
from graphreplay.optimizer.rewrites import prune
from graphreplay.plan import operators as ops
from graphreplay.plan.analysis import can_fail, reads, rewrite
from graphreplay.plan.expressions import (
    Const,
    Degree,
    Expr,
    Null,
    Property,
    Var,
    all_of,
    case_when,
    is_positive,
)
from graphreplay.plan.operators import Plan, Reducer, Reduction
from graphreplay.plan.patterns import leads_only_to
from graphreplay.plan.uniqueness import node_for_key


def count_nodes(plan: Plan, wanted: frozenset[Var]) -> Plan | None:
    """Count nodes instead of their keys, which are null and distinct just where the nodes are."""
    if not isinstance(plan, ops.Aggregate):
        return None

    def on_node(reduction: Reduction) -> Reduction:
        is_count = reduction.reducer is Reducer.COUNT
        return (
            replace(reduction, argument=node_for_key(reduction.argument)) if is_count else reduction
        )

    reductions = tuple(map(on_node, plan.reductions))
    return None if reductions == plan.reductions else replace(plan, reductions=reductions)


def group_by_nodes(plan: Plan, wanted: frozenset[Var]) -> Plan | None:
    """Where the keys determine a node, group by it, and read its properties once for each group."""
    if not (isinstance(plan, ops.Aggregate) and isinstance(project := plan.input, ops.Project)):
        return None
    values: dict[Var, Expr] = dict(zip(project.results, project.values, strict=True))
    determined = {node_for_key(values.get(key, key)) for key in plan.keys}
    owners = {
        key: value.entity
        for key in plan.keys
        if isinstance(value := values.get(key), Property)
        and isinstance(value.entity, Var)
        and value.entity in determined
    }
    if not owners.keys() & wanted:  # as for the table of a Probe, whose keys must stay
        return None
    keys = tuple(dict.fromkeys(owners.get(key, key) for key in plan.keys))
    late = tuple(values[key] for key in owners)
    early = prune(project, reads(keys, plan.reductions)) or project
    return ops.Project(replace(plan, input=early, keys=keys), late, tuple(owners))


def degrees_for_subqueries(plan: Plan, wanted: frozenset[Var]) -> Plan | None:
    """A subquery that counts one hop, or asks whether it exists, is a degree.

    Within a filter the degree takes its column's place, so that the filter can move.
    """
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
            return case_when(is_positive(count), witness, Null(witness.type))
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
    return case_when(guard, degree, Const(0, INTEGER)) if guard else degree
