"""What the planner knows of an algorithm, and of a user's procedure."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from enum import Enum, auto
from typing import Any

from graphreplay.common.types import Form, Kind, Type


@dataclass(frozen=True, slots=True)
class Option:
    """A number or a boolean that a CALL may set, and must if it has no default."""

    name: str
    type: Type
    default: bool | int | float | None
    bounds: tuple[float, float] = 0, math.inf
    """For an algorithm's."""
    choices: tuple[str, ...] = ()
    """If it is one of some words, which kernels know by their places."""


@dataclass(frozen=True, slots=True)
class Once:
    """A method that one thread runs, after all have finished the step before."""

    method: str


@dataclass(frozen=True, slots=True)
class Repeat:
    """Steps that are repeated while a method, which one thread runs, says so."""

    condition: str
    body: Steps


@dataclass(frozen=True, slots=True)
class Levels:
    """A step that is repeated for as long as `advance` gives the frontier another level."""

    step: str
    advance: str = "g.advance"


@dataclass(frozen=True, slots=True)
class Given:
    """Steps for a call that has an option, or that yields an optional column, of this name."""

    name: str
    body: Steps


Steps = tuple[str | Once | Repeat | Levels | Given, ...]
"""A string is a method of an algorithm's struct, which becomes a kernel."""


@dataclass(frozen=True, slots=True)
class Column:
    """What an algorithm yields besides `node`. A method of this name gives it."""

    name: str
    type: Type | Kind | Form
    """A node, or a path, is one of the call's tables."""
    weighted_type: Type | None = None
    is_optional: bool = False
    """Whether it is worked out only if a YIELD names it."""
    varies: bool = False
    """Whether two runs may give other values, apart from rounding."""


class Rows(Enum):
    """How many an algorithm yields for a node. Unless that is one, its `has_row` says."""

    ONE = auto()
    AT_MOST_ONE = auto()
    ANY = auto()


@dataclass(frozen=True, eq=False)
class Algorithm:
    """`functions/algorithms.py` has them all."""

    name: str
    struct: str
    headers: tuple[str, ...]
    columns: tuple[Column, ...]
    steps: Steps
    options: tuple[str, ...] = ()
    """Those of direction, weight, seeds and targets that it takes."""
    settings: tuple[Option, ...] = ()
    direction: str = "out"
    needs_seeds: bool = False
    rows: Rows = Rows.ONE
    reads_in: bool = False
    """Whether it follows relationships backward too, as `in`."""
    keeps_directions_apart: bool = False
    """Whether both directions are `out` and `in`, and not merged."""
    is_simple: bool = False
    """Whether it sees no self-loops, and one of each set of parallel relationships."""
    has_batches: bool = False
    reads_key_ranks: bool = False

    def __str__(self) -> str:
        return self.name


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
