"""Walking and rebuilding plans, and the columns that flow through them."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import fields, replace
from functools import cache
from itertools import count
from typing import Any, TypeVar

from graphreplay.plan.analysis import reads, walk
from graphreplay.plan.expressions import NewVar, Var
from graphreplay.plan.operators import (
    Aggregate,
    Apply,
    Match,
    Plan,
    Project,
    RunProcedure,
    Start,
    Union,
)
from graphreplay.plan.physical import HashJoin

T = TypeVar("T")


@cache
def _fields_of(class_: type, only_bound: bool) -> tuple[str, ...]:
    own = (f for f in fields(class_) if f.name != "input")
    return tuple(f.name for f in own if not only_bound or f.metadata.get("binds"))


def _fields(plan: Plan, only_bound: bool = False) -> tuple[str, ...]:
    class_: type = type(plan)
    return _fields_of(class_, only_bound)


def arguments(plan: Plan) -> Iterator[tuple[str, Any]]:
    """An operator's fields, apart from its input."""
    return ((name, getattr(plan, name)) for name in _fields(plan))


def operands(plan: Plan) -> list[Any]:
    return [getattr(plan, name) for name in _fields(plan)]


def binds(plan: Plan) -> frozenset[Var]:
    if isinstance(plan, Match):
        return reads(plan.nodes, [link.columns for link in plan.links])
    return reads([getattr(plan, name) for name in _fields(plan, only_bound=True)])


def kept(values: Iterable[T], results: Iterable[Var], wanted: frozenset[Var]) -> list[T]:
    """The `values` whose results something reads."""
    return [value for value, result in zip(values, results, strict=True) if result in wanted]


def subplans(plan: Plan, wanted: frozenset[Var]) -> list[tuple[Plan, frozenset[Var]]]:
    """The plans inside an operator, each with the columns that it must give."""
    match plan:
        case Apply():
            return [(plan.inner, frozenset(kept(plan.values, plan.results, wanted)))]
        case Union():
            given = (frozenset(kept(values, plan.results, wanted)) for values in plan.values)
            return list(zip(plan.branches, given, strict=True))
        case HashJoin():
            return [(plan.other, wanted.intersection(plan.columns) | reads(plan.other_keys))]
        case RunProcedure():
            return list(zip(plan.selections, map(reads, plan.selected), strict=True))
    return []


def with_subplans(plan: Plan, plans: Sequence[Any]) -> Plan:
    match plan:
        case Apply():
            return replace(plan, inner=plans[0])
        case Union():
            return replace(plan, branches=tuple(plans))
        case HashJoin():
            return replace(plan, other=plans[0])
        case RunProcedure():
            return replace(plan, selections=tuple(plans))
    return plan


def needs(plan: Plan, wanted: frozenset[Var]) -> frozenset[Var]:
    """The columns that an operator must be given if `wanted` are read after it."""
    match plan:
        case Project():
            used = reads(kept(plan.values, plan.results, wanted))
        case Aggregate():
            used = reads(plan.keys, kept(plan.reductions, plan.results, wanted))
        case HashJoin():
            used = reads(plan.keys)
        case Apply() | Union() | RunProcedure():
            used = frozenset().union(*(free(*inner) for inner in subplans(plan, wanted)))
        case _:
            used = reads(operands(plan))
    return (wanted | used) - binds(plan)


def wanted_after(operators: Sequence[Plan], wanted: frozenset[Var]) -> list[frozenset[Var]]:
    """For each operator of a chain, the columns that are read after it."""
    after = [wanted]
    for operator in operators[:0:-1]:
        after.append(needs(operator, after[-1]))
    return after[::-1]


def free(plan: Plan, wanted: frozenset[Var]) -> frozenset[Var]:
    """The columns of the outer row that a subquery reads."""
    for operator in reversed(chain(plan)):
        wanted = needs(operator, wanted)
    return wanted


def chain(plan: Plan) -> list[Plan]:
    """The operators of a plan, from its start to `plan` itself."""
    operators = [plan]
    while not isinstance(plan, Start):
        operators.append(plan := plan.input)
    return operators[::-1]


def all_operators(plan: Plan) -> Iterator[Plan]:
    """Those of its subqueries too, each before the operator that holds it."""
    for operator in chain(plan):
        for inner, _ in subplans(operator, frozenset()):
            yield from all_operators(inner)
        yield operator


def fresh_numbers(plan: Plan) -> Iterator[int]:
    """Numbers for variables that the plan does not have."""
    return count(max((e.number for e in walk(plan) if isinstance(e, Var)), default=0) + 1)


def fresh_variables(plan: Plan) -> NewVar:
    numbers = fresh_numbers(plan)
    return lambda *about: Var(next(numbers), *about)


def linked(operators: Iterable[Any]) -> Plan:
    """The plan that passes rows through `operators` in turn."""
    plan: Plan = Start()
    for operator in operators:
        is_in_place = operator.input is plan or type(operator.input) is type(plan) is Start
        plan = operator if is_in_place else replace(operator, input=plan)
    return plan
