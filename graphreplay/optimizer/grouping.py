"""Grouping by nodes instead of by their keys, which spares each row the reading of those."""

from __future__ import annotations

from dataclasses import replace

from graphreplay.optimizer.rewrites import prune
from graphreplay.plan import operators as ops
from graphreplay.plan.analysis import reads
from graphreplay.plan.expressions import Expr, Property, Var
from graphreplay.plan.operators import Plan, Reducer, Reduction
from graphreplay.plan.uniqueness import identified


def count_nodes(plan: Plan, wanted: frozenset[Var]) -> Plan | None:
    """A node's key is null just where the node is, and tells the same nodes apart."""
    if not isinstance(plan, ops.Aggregate):
        return None

    def on_node(reduction: Reduction) -> Reduction:
        is_count = reduction.reducer is Reducer.COUNT
        return (
            replace(reduction, argument=identified(reduction.argument)) if is_count else reduction
        )

    reductions = tuple(map(on_node, plan.reductions))
    return None if reductions == plan.reductions else replace(plan, reductions=reductions)


def group_by_nodes(plan: Plan, wanted: frozenset[Var]) -> Plan | None:
    """Where the keys settle a node, its properties can be read once for each group."""
    if not (isinstance(plan, ops.Aggregate) and isinstance(project := plan.input, ops.Project)):
        return None
    values: dict[Var, Expr] = dict(zip(project.results, project.values, strict=True))
    settled = {identified(values.get(key, key)) for key in plan.keys}
    owners = {
        key: value.entity
        for key in plan.keys
        if isinstance(value := values.get(key), Property)
        and isinstance(value.entity, Var)
        and value.entity in settled
    }
    if not owners.keys() & wanted:  # as for the table of a Probe, whose keys must stay
        return None
    keys = tuple(dict.fromkeys(owners.get(key, key) for key in plan.keys))
    late = tuple(values[key] for key in owners)
    early = prune(project, reads(keys, plan.reductions)) or project
    return ops.Project(replace(plan, input=early, keys=keys), late, tuple(owners))
