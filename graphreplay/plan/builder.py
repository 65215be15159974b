"""A logical plan, as a front end hands it over."""

from __future__ import annotations

from dataclasses import dataclass

from graphreplay.plan.operators import Output


@dataclass(frozen=True, slots=True)
class LogicalPlan:
    output: Output
    columns: tuple[str, ...]
    """The names of the output's columns."""
