"""The operators of a logical plan.

A plan describes one scope: one set of parameters. Grouping, DISTINCT, sorting and limits all
hold within a scope, and code generation keys them by scope when a launch has several.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field, fields
from enum import Enum
from typing import Any

from graphreplay.plan.expressions import Expr, Var, reads
from graphreplay.storage.store import Leg

_BINDS = {"binds": True}
"""Marks a field whose variables the operator gives values to, instead of reading them."""


@dataclass(frozen=True, slots=True)
class Start:
    """One row with no columns. `checks` are evaluated for their errors, rows or no rows."""

    checks: tuple[Expr, ...] = ()


@dataclass(frozen=True, slots=True)
class Scan:
    """Each input row with every node of `node`'s tables."""

    input: Plan
    node: Var = field(metadata=_BINDS)


@dataclass(frozen=True, slots=True)
class Lookup:
    """Each input row with the node, if any, that has `key` in each of `tables`."""

    input: Plan
    key: Expr
    tables: tuple[int, ...]
    node: Var = field(metadata=_BINDS)


@dataclass(frozen=True, slots=True)
class Unwind:
    """Each input row with every item of a list."""

    input: Plan
    items: Expr
    item: Var = field(metadata=_BINDS)


@dataclass(frozen=True, slots=True)
class Expand:
    """One row per relationship on `legs` from `source` to a node of `target`'s tables."""

    input: Plan
    source: Var
    legs: tuple[Leg, ...]
    edge: Var = field(metadata=_BINDS)
    target: Var = field(metadata=_BINDS)


@dataclass(frozen=True, slots=True)
class Connect:
    """One row per relationship on `legs` between two nodes that are both known."""

    input: Plan
    source: Var
    target: Var
    legs: tuple[Leg, ...]
    edge: Var = field(metadata=_BINDS)


class Finds(Enum):
    """What a Search gives a row for."""

    TRAILS = "trails"
    """Every walk that repeats no relationship."""
    ENDS = "ends"
    """Every node at which some such walk ends, once. `trail` and `length` mean nothing."""
    SHORTEST = "shortest"
    """Every node reached, once, at its distance. The source counts only at distance zero."""


@dataclass(frozen=True, slots=True)
class Search:
    """Walks of `least` to `most` steps from `source`, over each `edge` that is `allowed`."""

    input: Plan
    finds: Finds
    source: Var
    goal: Var | None
    """The only node at which walks may end, if it is known already."""
    legs: tuple[Leg, ...]
    undirected: bool
    least: Expr
    most: Expr
    allowed: Expr | None
    edge: Var = field(metadata=_BINDS)
    target: Var | None = field(metadata=_BINDS)
    trail: Var = field(metadata=_BINDS)
    length: Var = field(metadata=_BINDS)


@dataclass(frozen=True, slots=True)
class Filter:
    input: Plan
    predicate: Expr


@dataclass(frozen=True, slots=True)
class Project:
    """Adds the columns `results`. Columns that nothing reads any more fall away by themselves."""

    input: Plan
    values: tuple[Expr, ...]
    results: tuple[Var, ...] = field(metadata=_BINDS)


@dataclass(frozen=True, slots=True)
class Distinct:
    """One row for each combination of `keys`, passed on as soon as it is seen."""

    input: Plan
    keys: tuple[Var, ...]


class Reducer(Enum):
    COUNT = "count"
    SUM = "sum"
    AVG = "avg"
    MIN = "min"
    MAX = "max"


@dataclass(frozen=True, slots=True)
class Reduction:
    """An aggregate over the values of `argument` that are not null, or over rows without one."""

    reducer: Reducer
    argument: Expr | None
    distinct: bool = False


@dataclass(frozen=True, slots=True)
class Aggregate:
    """One row for each combination of `keys`. With no keys, one row even for no input."""

    input: Plan
    keys: tuple[Var, ...]
    reductions: tuple[Reduction, ...]
    results: tuple[Var, ...] = field(metadata=_BINDS)


@dataclass(frozen=True, slots=True)
class SortKey:
    value: Var
    descending: bool = False


@dataclass(frozen=True, slots=True)
class Sort:
    """Numbers rows in `ordinal` by their rank, and keeps `limit` of them after the first `skip`."""

    input: Plan
    keys: tuple[SortKey, ...]
    skip: Expr | None
    limit: Expr | None
    ordinal: Var = field(metadata=_BINDS)


@dataclass(frozen=True, slots=True)
class Slice:
    """Drops any `skip` rows, and keeps any `limit` of the rest."""

    input: Plan
    skip: Expr | None
    limit: Expr | None


@dataclass(frozen=True, slots=True)
class Output:
    """The result, in the order of `ordinal` if there is one."""

    input: Plan
    columns: tuple[Var, ...]
    ordinal: Var | None


Step = (
    Scan
    | Lookup
    | Unwind
    | Expand
    | Connect
    | Search
    | Filter
    | Project
    | Distinct
    | Aggregate
    | Sort
    | Slice
    | Output
)
Plan = Start | Step


def arguments(plan: Plan) -> Iterator[tuple[str, Any]]:
    """An operator's fields, apart from its input."""
    return ((f.name, getattr(plan, f.name)) for f in fields(plan) if f.name != "input")


def needs(plan: Plan, wanted: frozenset[Var]) -> frozenset[Var]:
    """The columns that an operator must be given if `wanted` are read after it."""
    if isinstance(plan, Project):
        pairs = zip(plan.values, plan.results, strict=True)
        used = reads([value for value, result in pairs if result in wanted])
    else:
        used = reads([value for _, value in arguments(plan)])
    bound = reads([getattr(plan, f.name) for f in fields(plan) if f.metadata.get("binds")])
    return (wanted | used) - bound


def chain(plan: Plan) -> list[Plan]:
    """The operators of a plan, from its start to `plan` itself."""
    operators = [plan]
    while not isinstance(plan, Start):
        operators.append(plan := plan.input)
    return operators[::-1]
