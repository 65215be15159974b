"""Rules that spare an aggregate the reading of properties, or the making of rows."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from itertools import takewhile

from graphreplay.common import types
from graphreplay.common.types import Entity
from graphreplay.optimizer.rewrites import everywhere, prune
from graphreplay.plan import operators as ops
from graphreplay.plan import physical, tree
from graphreplay.plan.analysis import reads
from graphreplay.plan.expressions import (
    Code,
    Expr,
    Property,
    Var,
)
from graphreplay.plan.operators import Plan, Reducer, Reduction
from graphreplay.plan.patterns import is_node, is_stored_node
from graphreplay.plan.uniqueness import node_for_key
from graphreplay.storage.statistics import Statistics

_MERGED_BY = {Reducer.COUNT: Reducer.SUM, Reducer.MIN: Reducer.MIN, Reducer.MAX: Reducer.MAX}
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
    if not owners.keys() & wanted:
        return None
    keys = tuple(dict.fromkeys(owners.get(key, key) for key in plan.keys))
    late = tuple(values[key] for key in owners)
    early = prune(project, reads(keys, plan.reductions)) or project
    return ops.Project(replace(plan, input=early, keys=keys), late, tuple(owners))


def group_by_codes(plan: Plan, statistics: Statistics) -> Plan:
    """After a scan, group stored strings by their dictionary codes, and decode each group once."""
    new_var = tree.fresh_variables(plan)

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
        if not codes.keys() & wanted:
            return None
        coded = {key: new_var(code.type, True, "code") for key, code in codes.items()}
        early = ops.Project(plan.input, tuple(codes.values()), tuple(coded.values()))
        grouped = replace(plan, input=early, keys=tuple(coded.get(key, key) for key in plan.keys))
        late = (Property(coded[key], code.name, types.STRING, False) for key, code in codes.items())
        return ops.Project(grouped, tuple(late), tuple(codes))

    return everywhere(rule, plan)


def count_distinct_by_grouping(plan: Plan, statistics: Statistics) -> Plan:
    """The CPU's threads share a set of seen values, but they partition a grouping by those."""
    new_var = tree.fresh_variables(plan)

    def rule(plan: Plan, wanted: frozenset[Var]) -> Plan | None:
        if not isinstance(plan, ops.Aggregate) or not plan.keys or not _follows_a_scan(plan):
            return None
        pairs = dict(zip(plan.results, plan.reductions, strict=True))
        others = {result: r for result, r in pairs.items() if not r.distinct}
        match [r for r in plan.reductions if r.distinct]:
            case [Reduction(reducer=Reducer.COUNT, argument=counted)] if counted:
                if not all(reduction.reducer in _MERGED_BY for reduction in others.values()):
                    return None
            case _:
                return None
        key = new_var(counted.type, counted.nullable, "counted")
        parts = {result: new_var(result.type, result.nullable, "part") for result in others}
        keyed = ops.Project(plan.input, (counted,), (key,))
        inner = ops.Aggregate(keyed, (*plan.keys, key), (*others.values(),), (*parts.values(),))
        merged = (
            Reduction(_MERGED_BY[r.reducer], parts[result])
            if result in parts
            else Reduction(Reducer.COUNT, key)
            for result, r in pairs.items()
        )
        return replace(plan, input=inner, reductions=tuple(merged))

    return plan if statistics.store.memory.is_gpu else everywhere(rule, plan)


def group_in_array(plan: Plan, wanted: frozenset[Var]) -> Plan | None:
    """After a scan, the groups of a node are worth a slot for every node."""
    if not isinstance(plan, ops.Aggregate | ops.Distinct) or plan.in_array or len(plan.keys) != 1:
        return None
    applies = is_stored_node(plan.keys[0]) and _follows_a_scan(plan)
    return replace(plan, in_array=True) if applies else None


def _follows_a_scan(plan: Plan) -> bool:
    return any(isinstance(step, physical.Scan | physical.EdgeScan) for step in tree.chain(plan))


def _since_grouping(plan: ops.Aggregate | ops.Distinct) -> Iterator[Plan]:
    """The operators before it whose columns it can still read."""
    dropping = ops.Aggregate, ops.Distinct, ops.MultiSourceBfs
    return takewhile(lambda step: not isinstance(step, dropping), reversed(tree.chain(plan.input)))
