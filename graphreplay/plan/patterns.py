"""A pattern to be matched, as a language's front end hands it to the planner."""

from __future__ import annotations

from dataclasses import dataclass
from enum import Enum

from graphreplay.common.types import Entity
from graphreplay.plan.expressions import Expr, Var
from graphreplay.plan.operators import Finds
from graphreplay.storage.store import Leg, Store


class Direction(Enum):
    FORWARD = "->"
    BACKWARD = "<-"
    EITHER = "-"

    @property
    def reversed(self) -> Direction:
        if self is Direction.EITHER:
            return self
        return Direction.BACKWARD if self is Direction.FORWARD else Direction.FORWARD


@dataclass(frozen=True, slots=True)
class Repeat:
    """How a variable-length link repeats. Its edge and `via` are those of one step."""

    finds: Finds
    least: Expr
    most: Expr
    allowed: tuple[Expr, ...]
    via: Var
    trail: Var
    length: Var
    edges: Var
    """The list of its relationships, from left to right."""


@dataclass(frozen=True, slots=True)
class Link:
    """A relationship, or a run of them, that goes in `direction` from `left` to `right`."""

    left: Var
    edge: Var
    right: Var
    direction: Direction
    repeat: Repeat | None = None

    @property
    def columns(self) -> tuple[Var, ...]:
        """What following it binds, besides a node."""
        return (self.repeat.length, self.repeat.edges) if self.repeat else (self.edge,)


@dataclass(frozen=True, slots=True)
class Pattern:
    """Matches bind `nodes` and use no relationship in two `links`. Other variables are known."""

    nodes: tuple[Var, ...]
    links: tuple[Link, ...]
    predicates: tuple[Expr, ...]


def tables_of(expr: Expr) -> tuple[int, ...]:
    return expr.type.tables if isinstance(expr.type, Entity) else ()


def legs_along(store: Store, edge_tables: tuple[int, ...], direction: Direction) -> list[Leg]:
    return store.legs(
        edge_tables, direction is not Direction.BACKWARD, direction is not Direction.FORWARD
    )


def legs_between(legs: list[Leg], near: set[int], far: set[int]) -> list[Leg]:
    """Those of `legs` that lead from one of the tables `near` to one of `far`."""
    return [leg for leg in legs if leg.near_table in near and far.intersection(leg.far_tables)]


def reachable_tables(legs: list[Leg], near: set[int]) -> set[int]:
    """The tables in which a walk over `legs` from `near` can be, after any number of steps."""
    reached = set(near)
    while (
        more := {t for leg in legs if leg.near_table in reached for t in leg.far_tables} - reached
    ):
        reached |= more
    return reached


def mirrored(store: Store, legs: tuple[Leg, ...], near: Var, far: Var) -> tuple[Leg, ...]:
    """The legs that follow the same edge tables the other way, from `near` to `far`."""
    back = list(reversed_legs(store, legs))
    return tuple(legs_between(back, set(tables_of(near)), set(tables_of(far))))


def reversed_legs(store: Store, legs: tuple[Leg, ...]) -> tuple[Leg, ...]:
    """All the legs that follow the same edge tables the other way."""
    ways = dict.fromkeys((leg.edge_table, not leg.forward, leg.skip_loops) for leg in legs)
    return tuple(
        Leg(table, forward, near_table, side.far_tables, skip_loops)
        for table, forward, skip_loops in ways
        for near_table, side in store.adjacency(table, forward).sides.items()
    )


def leads_only_to(legs: tuple[Leg, ...], node: Var) -> bool:
    return all(set(leg.far_tables) <= set(tables_of(node)) for leg in legs)
