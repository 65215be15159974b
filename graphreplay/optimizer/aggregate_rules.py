"""Rules that spare an aggregate the reading of properties, or the making of rows."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from itertools import takewhile

from graphreplay.common import types
from graphreplay.common.types import INTEGER, Entity
from graphreplay.optimizer.rewrites import everywhere, prune
from graphreplay.plan import operators as ops
from graphreplay.plan.analysis import can_fail, reads, rewrite
from graphreplay.plan.expressions import (
    Code,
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
from graphreplay.plan.patterns import is_node, is_stored_node, leads_only_to
from graphreplay.plan.uniqueness import node_for_key
from graphreplay.storage.statistics import Statistics

_REPEATED = 1 / 2048
"""Relationships are many, so only a property whose values are each this share of them is coded."""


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


def group_by_codes(plan: Plan, statistics: Statistics) -> Plan:
    """After a scan, group stored strings by their dictionary codes, and decode each group once."""
    new_var = ops.fresh_variables(plan)

    def code_of(value: Expr | None) -> Code | None:
        match value:
            case Property(entity=Var(type=Entity() as type_) as entity, type=types.STRING):
                if (
                    is_node(type_)
                    or statistics.edge_match_rate(type_.tables, value.name) > _REPEATED
                ):
                    return Code(entity, value.name)
        return None

    def rule(plan: Plan, wanted: frozenset[Var]) -> Plan | None:
        if not isinstance(plan, ops.Aggregate | ops.Distinct) or not _follows_a_scan(plan):
            return None
        values: dict[Var, Expr] = {}
        for step in _since_grouping(plan):
            if isinstance(step, ops.Project):
                values.update(zip(step.results, step.values, strict=True))
        if isinstance(plan, ops.Aggregate):
            reductions = tuple(
                replace(r, argument=code_of(r.argument) or r.argument)
                if r.reducer is Reducer.COUNT and r.distinct
                else r
                for r in plan.reductions
            )
            if reductions != plan.reductions:
                return replace(plan, reductions=reductions)
        codes = {key: code for key in plan.keys if (code := code_of(values.get(key)))}
        if not codes.keys() & wanted:  # as for the table of a Probe, whose keys must stay
            return None
        coded = {key: new_var(code.type, True, "code") for key, code in codes.items()}
        early = ops.Project(plan.input, tuple(codes.values()), tuple(coded.values()))
        grouped = replace(plan, input=early, keys=tuple(coded.get(key, key) for key in plan.keys))
        late = (Property(coded[key], code.name, types.STRING, False) for key, code in codes.items())
        return ops.Project(grouped, tuple(late), tuple(codes))

    return everywhere(rule, plan)


def group_in_array(plan: Plan, wanted: frozenset[Var]) -> Plan | None:
    """After a scan, the groups of a node are worth a slot for every node."""
    if not isinstance(plan, ops.Aggregate | ops.Distinct) or plan.in_array or len(plan.keys) != 1:
        return None
    applies = is_stored_node(plan.keys[0]) and _follows_a_scan(plan)
    return replace(plan, in_array=True) if applies else None


def _follows_a_scan(plan: Plan) -> bool:
    return any(isinstance(step, ops.Scan | ops.EdgeScan) for step in ops.chain(plan))


def _since_grouping(plan: ops.Aggregate | ops.Distinct) -> Iterator[Plan]:
    """The operators before it whose columns it can still read."""
    dropping = ops.Aggregate, ops.Distinct, ops.MultiSourceBfs
    return takewhile(lambda step: not isinstance(step, dropping), reversed(ops.chain(plan.input)))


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
