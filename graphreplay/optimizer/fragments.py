"""A physical plan: fragments for kernels, and any host operators between them."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple

from graphreplay.common.types import Type
from graphreplay.plan.expressions import Expr, Var
from graphreplay.plan.operators import Output, Plan

ROWS = "\0rows"
"""The parameter in which a fragment gets the rows that the host has made. No user can name it."""


def outer_name(var: Var) -> str:
    """The parameter in which a subquery that the host drives gets a column of the outer row."""
    return f"\0{var.number}"


@dataclass(frozen=True, slots=True)
class Fragment:
    """A part of the plan that one launch runs."""

    plan: Output
    input_columns: tuple[Var, ...] | None = None
    """The columns of the rows in ROWS, if it starts from those."""
    is_whole: bool = False
    """Whether it gives the query's answer as it is."""
    slots: tuple[Expr, ...] = ()
    """Once they have been lifted out of the plan, what the host evaluates for each Param."""

    @property
    def parameter_types(self) -> tuple[Type, ...]:
        return tuple(slot.type for slot in self.slots)


class HostCause(NamedTuple):
    expression: Expr
    reason: str


@dataclass(frozen=True, slots=True)
class HostOperator:
    operator: Plan
    reason: str | None
    """None if it only prepares constants, which does not count."""
    cause: HostCause | None
    """What took its rows to the host, here or in an earlier operator."""
    inner: tuple[Placement, ...] = ()
    """For an Apply or a Union."""


Placement = tuple[Fragment | HostOperator, ...]


@dataclass(frozen=True, slots=True)
class PhysicalPlan:
    placement: Placement
    output: Output
    """The whole plan, as it was before placement."""
    columns: tuple[str, ...]

    @property
    def fragment(self) -> Fragment | None:
        """The only step, if one launch answers the query."""
        first = self.placement[0]
        return first if isinstance(first, Fragment) and first.is_whole else None


def with_fragments(placement: Placement, change: Callable[[Fragment], Fragment]) -> Placement:
    return tuple(
        change(step)
        if isinstance(step, Fragment)
        else replace(step, inner=tuple(with_fragments(inner, change) for inner in step.inner))
        for step in placement
    )


def steps_of(placement: Placement) -> list[Fragment | HostOperator]:
    """All steps, those of subqueries included."""
    inner = (its for step in placement if isinstance(step, HostOperator) for its in step.inner)
    return [*placement, *(step for its in inner for step in steps_of(its))]


def host_reasons(placement: Placement) -> list[str]:
    return [
        f"{type(step.operator).__name__}: {step.reason}"
        for step in steps_of(placement)
        if isinstance(step, HostOperator) and step.reason
    ]
