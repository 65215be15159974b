"""A planned query: the launches that answer it, and any host operators between them."""

from __future__ import annotations

from dataclasses import dataclass

from graphreplay.common.types import Type
from graphreplay.plan.expressions import Expr, Var
from graphreplay.plan.operators import Output, Plan

ROWS = "\0rows"
"""The parameter in which a launch gets the rows that the host has made. No user can name it."""


def outer_name(var: Var) -> str:
    """The parameter in which a subquery that the host drives gets a column of the outer row."""
    return f"\0{var.number}"


@dataclass(frozen=True, slots=True)
class Fragment:
    """A plan for kernels, which holds shape only, and what the host works out for each Param."""

    plan: Output
    slots: tuple[Expr, ...]
    takes: tuple[Var, ...] | None = None
    """The columns of the rows in ROWS, if it starts from those."""

    @property
    def parameter_types(self) -> tuple[Type, ...]:
        return tuple(slot.type for slot in self.slots)


@dataclass(frozen=True, slots=True)
class HostOperator:
    operator: Plan
    reason: str | None
    """None if it only prepares constants, or reads finished cells, which does not count."""
    inner: tuple[Placement, ...] = ()
    """For an Apply or a Union."""


Placement = tuple[Fragment | HostOperator, ...]


@dataclass(frozen=True, slots=True)
class PhysicalPlan:
    route: Placement
    output: Output
    columns: tuple[str, ...]
    launch: Fragment | None
    """The route's only step, if that gives the answer as it is."""


def steps_of(route: Placement) -> list[Fragment | HostOperator]:
    """All steps, those of subqueries included."""
    inner = (r for step in route if isinstance(step, HostOperator) for r in step.inner)
    return [*route, *(step for inner_route in inner for step in steps_of(inner_route))]


def host_reasons(route: Placement) -> list[str]:
    return [
        f"{type(step.operator).__name__}: {step.reason}"
        for step in steps_of(route)
        if isinstance(step, HostOperator) and step.reason
    ]
