"""What the planner knows of a user's procedure."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from graphreplay.storage.types import Kind, Type


@dataclass(frozen=True, slots=True)
class Option:
    """A number or a boolean that a CALL may set, and must if it has no default."""

    name: str
    type: Type
    default: bool | int | float | None


@dataclass(frozen=True, eq=False)
class Procedure:
    """Each registration is a procedure of its own, which serves only the graph it was made on."""

    name: str
    function: Callable[..., Any]
    options: tuple[Option, ...]
    seeded: bool
    kind: Kind
    """Whether it gives a value for each node or for each relationship."""
    yields: dict[str, Type]
    owner: object
    """Stands for it where a reference must not keep the function alive."""

    def __str__(self) -> str:
        return self.name
