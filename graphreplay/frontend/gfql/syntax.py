"""A GFQL query without its values. Each value has a `slot` in a list beside it."""

from __future__ import annotations

from dataclasses import dataclass
from enum import Enum
from typing import Any, NamedTuple

from graphreplay.plan.patterns import Direction

Values = list[Any]

UNBOUNDED = 2**62


# Conditions


@dataclass(frozen=True, slots=True)
class Compare:
    """Null fails it, whatever the `sign`."""

    column: str
    sign: str
    slot: int
    class_: type


@dataclass(frozen=True, slots=True)
class CompareColumns:
    column: str
    sign: str
    other: str


@dataclass(frozen=True, slots=True)
class Member:
    column: str
    slot: int
    finds_null: bool
    """Whether a null among the options matches a null cell."""


@dataclass(frozen=True, slots=True)
class Missing:
    column: str


class Anchor(Enum):
    """Where in a string a pattern must be found."""

    ANYWHERE = "anywhere"
    START = "start"
    END = "end"
    WHOLE = "whole"


@dataclass(frozen=True, slots=True)
class HasText:
    column: str
    part: Anchor
    slot: int
    ignore_case: bool


@dataclass(frozen=True, slots=True)
class Accepts:
    """The value is the automaton of a regular expression."""

    column: str
    slot: int


@dataclass(frozen=True, slots=True)
class Derived:
    """A predicate that has no kernel. The host works it out once, for the whole column."""

    column: str
    name: str
    arguments: tuple[Any, ...] = ()


@dataclass(frozen=True, slots=True)
class Logic:
    """ "and", "or" or "not". With no parts, "and" always holds and "or" never."""

    word: str
    parts: tuple[Condition, ...]


@dataclass(frozen=True, slots=True)
class QueryString:
    """In a query string nulls behave as in pandas: see `conditions.py`."""

    condition: Condition


Test = Compare | CompareColumns | Member | Missing | HasText | Accepts | Derived
Condition = Test | Logic | QueryString


# Chains


@dataclass(frozen=True, slots=True)
class NodeStep:
    condition: Condition | None = None
    name: str | None = None


class HopValues(NamedTuple):
    """The value of an edge step. Edges are shown if first walked at a hop in the output range."""

    least: int
    most: int
    output_least: int
    output_most: int
    path_least: int = 1
    """The least as it was written, which may be 0. For paths, `hops=k` means exactly k."""


@dataclass(frozen=True, slots=True)
class Labels:
    """The columns that say at which hop each node and edge was reached."""

    nodes: str | None
    edges: str | None
    seeds: bool


@dataclass(frozen=True, slots=True)
class EdgeStep:
    direction: Direction
    slot: int
    single: bool
    """One hop and no labels, which PyGraphistry prunes by rules of their own."""
    ranged: bool
    """At least two hops."""
    sliced: bool
    """It has an output range."""
    condition: Condition | None
    tail: Condition | None
    head: Condition | None
    labels: Labels | None
    name: str | None


@dataclass(frozen=True, slots=True)
class SamePath:
    """A comparison between the columns of two named steps, each given as (name, column)."""

    left: tuple[str, str]
    sign: str
    right: tuple[str, str]


@dataclass(frozen=True, slots=True)
class Chain:
    """`edges[j]` joins `nodes[j]` and `nodes[j + 1]`."""

    nodes: tuple[NodeStep, ...]
    edges: tuple[EdgeStep, ...]
    where: tuple[SamePath, ...] = ()

    @property
    def steps(self) -> tuple[NodeStep | EdgeStep, ...]:
        return (*self.nodes, *self.edges)


@dataclass(frozen=True, slots=True)
class HopCall:
    """A walk from the nodes whose keys are in the slot `seeds`, or from all, with no pruning."""

    seeds: int | None
    step: EdgeStep


# Calls


@dataclass(frozen=True, slots=True)
class Degrees:
    """The names of the columns to add."""

    incoming: str | None
    outgoing: str | None
    total: str | None


@dataclass(frozen=True, slots=True)
class LiteralSlot:
    slot: int
    type: Any


Term = str | LiteralSlot
"""A column's name, an expression in Cypher, or a value."""


@dataclass(frozen=True, slots=True)
class RowSource:
    of_edges: bool = False
    source: str | None = None


@dataclass(frozen=True, slots=True)
class Select:
    items: tuple[tuple[str, Term], ...]
    extend: bool


@dataclass(frozen=True, slots=True)
class WhereRows:
    condition: Condition | None
    expression: str | None


@dataclass(frozen=True, slots=True)
class OrderBy:
    keys: tuple[tuple[Term, bool], ...]
    """Each with whether it descends."""


@dataclass(frozen=True, slots=True)
class SkipLimit:
    """The slots of the rows to skip and to keep."""

    skip: int | None
    limit: int | None


@dataclass(frozen=True, slots=True)
class DistinctRows:
    columns: tuple[str, ...]


@dataclass(frozen=True, slots=True)
class UnwindRows:
    items: Term
    name: str


@dataclass(frozen=True, slots=True)
class Drop:
    columns: tuple[str, ...]


@dataclass(frozen=True, slots=True)
class GroupBy:
    keys: tuple[str, ...]
    aggregates: tuple[tuple[str, str, str | None], ...]
    """Each one's name, function and argument."""


RowStep = (
    RowSource
    | Select
    | WhereRows
    | OrderBy
    | SkipLimit
    | DistinctRows
    | UnwindRows
    | Drop
    | GroupBy
)


# Queries


@dataclass(frozen=True, slots=True)
class Stage:
    """What one plan answers. With no chain, the row steps read the graph as it is."""

    chain: Chain | None
    rows: tuple[RowStep, ...] = ()


@dataclass(frozen=True, slots=True)
class Series:
    """Each part works on what the one before gave. The first starts from the binding `ref`."""

    parts: tuple[Stage | Degrees, ...]
    ref: str | None = None


@dataclass(frozen=True, slots=True)
class LetQuery:
    bindings: tuple[tuple[str, Query], ...]


Query = Series | LetQuery


def tests_in(condition: Condition | None) -> list[Test]:
    if isinstance(condition, Logic):
        return [test for part in condition.parts for test in tests_in(part)]
    if isinstance(condition, QueryString):
        return tests_in(condition.condition)
    return [condition] if condition else []


def has_duplicated(condition: Condition | None) -> bool:
    """That test compares all the rows of a table, so it cannot follow a step that drops some."""
    return any(isinstance(t, Derived) and t.name == "Duplicated" for t in tests_in(condition))
