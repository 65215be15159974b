"""A planned query: the shape that is compiled, and what this particular text adds to it."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from graphreplay.plan.operators import Output
from graphreplay.storage.types import Type


@dataclass(frozen=True, slots=True)
class Slot:
    """Where the value of a Param comes from: the parameter `name`, or else `constant`."""

    type: Type
    name: str | None = None
    constant: Any = None
    as_set: bool = False
    """Kernels get the list sorted and without repeats."""


@dataclass(frozen=True, slots=True)
class Query:
    plan: Output
    slots: tuple[Slot, ...]
    columns: tuple[str, ...]
