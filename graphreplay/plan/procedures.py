"""What the planner knows of a user's procedure."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from graphreplay.common.types import Kind, Type


@dataclass(frozen=True, slots=True)
class Option:
    """A number or a boolean that a CALL may set, and must if it has no default."""

    name: str
    type: Type
    default: bool | int | float | None


@dataclass(frozen=True)
class Procedure:
    """Each registration is a procedure of its own, which serves only the graph it was made on."""

    name: str
    function: Callable[..., Any] = field(compare=False)
    options: tuple[Option, ...] = field(compare=False)
    seeded: bool
    kind: Kind
    """Whether it gives a value for each node or for each relationship."""
    yields: dict[str, Type] = field(compare=False)
    owner: object
    """Tells registrations apart, and stands for this one without keeping the function alive."""

    def __str__(self) -> str:
        return self.name
