"""Rewrites that make a plan cheaper and leave its answer as it is."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import partial
from itertools import takewhile
from typing import Any

from graphreplay.common.types import TRAIL
from graphreplay.optimizer.path_conditions import push_into_searches
from graphreplay.plan import operators as ops
from graphreplay.plan import tree
from graphreplay.plan.analysis import is_volatile, reads
from graphreplay.plan.expressions import Var
from graphreplay.plan.operators import Plan, Reducer
from graphreplay.plan.patterns import Link, Selector
from graphreplay.plan.uniqueness import is_unique

Pass = Callable[[Plan], Plan]
Rule = Callable[[Plan, frozenset[Var]], Plan | None]
"""Given an operator and the columns that are read after it, a better plan if there is one."""


def everywhere(rule: Rule, plan: Plan, wanted: frozenset[Var] = frozenset()) -> Plan:
    """Apply a rule from the last operator to the first, and within subqueries."""
    done = []
    while not isinstance(plan, ops.Start):
        if better := rule(plan, wanted):
            plan = better
            continue
        inner = [everywhere(rule, *subplan) for subplan in tree.subplans(plan, wanted)]
        done.append(operator := tree.with_subplans(plan, inner))
        plan, wanted = plan.input, tree.needs(operator, wanted)
    return tree.linked(reversed(done))


def prune(plan: Plan, wanted: frozenset[Var]) -> Plan | None:
    """Compute no column that nothing reads, and no order that nothing keeps."""
    match plan:
        case ops.Sort(skip=None, limit=None) | ops.Project() if not tree.binds(plan) & wanted:
            return plan.input
        case ops.Project() | ops.Apply() | ops.Aggregate() | ops.Union():
            if not (dead := tree.binds(plan) - wanted):
                return None
            results = tuple(result for result in plan.results if result not in dead)

            def kept(values: Iterable[Any]) -> Any:
                return tuple(tree.kept(values, plan.results, wanted))

            if isinstance(plan, ops.Aggregate):
                return replace(plan, reductions=kept(plan.reductions), results=results)
            if isinstance(plan, ops.Union):
                return replace(plan, values=tuple(map(kept, plan.values)), results=results)
            return replace(plan, values=kept(plan.values), results=results)
    return None


def project_late(plan: Plan) -> Plan:
    """Compute each column after the sorts, limits and filters that do not read it.

    It then sees fewer rows, and takes no room in a sort.
    """
    settled: dict[int, Plan] = {}  # by identity, so that a long run of filters is read only once

    def rule(plan: Plan, wanted: frozenset[Var]) -> Plan | None:
        if not isinstance(plan, ops.Sort | ops.Limit | ops.Filter) or id(plan) in settled:
            return None
        if better := _move_columns(plan):
            return better
        settled.update((id(operator), operator) for operator in _after_no_unread_column(plan))
        return None

    return everywhere(rule, plan)


def _move_columns(plan: Plan) -> Plan | None:
    """Move the last columns that nothing reads up to `plan` past it."""
    operators = tree.chain(plan)[1:]
    passed = len(operators)
    used: set[Var] = set()
    while passed and _lets_columns_pass(below := operators[passed - 1]):
        if isinstance(below, ops.Project) and tree.binds(below) - used:
            late = tree.binds(below) - used
            early, moved = (prune(below, columns) or below for columns in (frozenset(used), late))
            staying = [early] if tree.binds(below) & used else []
            return tree.linked([*operators[: passed - 1], *staying, *operators[passed:], moved])
        used |= _inputs(below)
        passed -= 1
    return None


def _after_no_unread_column(plan: Plan) -> Iterator[Plan]:
    """The operators up to `plan` past which there is nothing to move."""
    unread: set[Var] = set()
    for operator in reversed([*takewhile(_lets_columns_pass, reversed(tree.chain(plan)))]):
        unread -= _inputs(operator)
        if isinstance(operator, ops.Project):
            unread |= tree.binds(operator)
        elif not unread:
            yield operator


def _lets_columns_pass(operator: Plan) -> bool:
    if isinstance(operator, ops.Project):
        # A trail lies in its search's queue, which the next chunk of sources reuses.
        return not any(var.type is TRAIL for var in reads(operator.values))
    return isinstance(operator, ops.Sort | ops.Limit | ops.Filter)


def _inputs(operator: Plan) -> frozenset[Var]:
    return reads(tree.operands(operator)) - tree.binds(operator)


def reach_instead_of_trails(plan: Plan, wanted: frozenset[Var], counted: bool) -> Plan:
    """Search for ends alone where nothing later sees how, or how often, each was reached.

    `wanted` are the columns read after `plan`; `counted` is whether a duplicate of one of its rows
    could change the answer. Ends cost the size of the graph at most, trails any amount.
    """
    match plan:
        case ops.Start():
            return plan
        case ops.Match() if not (counted or is_volatile(plan.predicates)):
            read = wanted | reads(plan.predicates)
            plan = replace(plan, links=tuple(_for_ends(link, read) for link in plan.links))
        case ops.Distinct():
            counted = False
        case ops.Aggregate():
            counted = not all(
                reduction.distinct or reduction.reducer in (Reducer.MIN, Reducer.MAX)
                for reduction in plan.reductions
            )
        case ops.Limit() | ops.Sort() if plan.skip or plan.limit:
            counted = True
    inner = [reach_instead_of_trails(*sub, counted) for sub in tree.subplans(plan, wanted)]
    counted |= is_volatile(tree.operands(plan))
    below = reach_instead_of_trails(plan.input, tree.needs(plan, wanted), counted)
    return tree.with_subplans(replace(plan, input=below), inner)


def _for_ends(link: Link, read: frozenset[Var]) -> Link:
    run = link.var_length
    if not run or run.selector is not Selector.ALL or read & {run.edges, *run.lengths}:
        return link
    return replace(link, var_length=replace(run, selector=Selector.ENDS))


def drop_redundant_distinct(plan: Plan, wanted: frozenset[Var]) -> Plan | None:
    """Drop a DISTINCT whose input cannot repeat the values that it compares."""
    match plan:
        case ops.Distinct() if is_unique(plan.input, plan.keys):
            return plan.input
        case ops.Aggregate():
            reductions = tuple(
                replace(reduction, distinct=False)
                if reduction.reducer in (Reducer.MIN, Reducer.MAX)
                or is_unique(plan.input, (*plan.keys, reduction.argument))
                else reduction
                for reduction in plan.reductions
            )
            if reductions != plan.reductions:
                return replace(plan, reductions=reductions)
    return None


# Pruning shows which paths nobody reads.
PASSES: tuple[Pass, ...] = (
    push_into_searches,
    partial(everywhere, prune),
    partial(reach_instead_of_trails, wanted=frozenset(), counted=True),
    project_late,
)
