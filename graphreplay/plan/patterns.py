"""A pattern to be matched, as a language's front end hands it to the planner."""

from __future__ import annotations

from dataclasses import dataclass
from enum import Enum

from graphreplay.common.types import Entity
from graphreplay.plan.expressions import Expr, Var
from graphreplay.plan.operators import Finds
from graphreplay.storage.store import AdjacencyList, Store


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


def adj_lists_along(
    store: Store, edge_tables: tuple[int, ...], direction: Direction
) -> list[AdjacencyList]:
    return store.adj_lists(
        edge_tables, direction is not Direction.BACKWARD, direction is not Direction.FORWARD
    )


def adj_lists_between(
    adj_lists: list[AdjacencyList], near: set[int], far: set[int]
) -> list[AdjacencyList]:
    """Those of `adj_lists` that lead from one of the tables `near` to one of `far`."""
    return [
        adj_list
        for adj_list in adj_lists
        if adj_list.source_table in near and far.intersection(adj_list.neighbour_tables)
    ]


def reachable_tables(adj_lists: list[AdjacencyList], near: set[int]) -> set[int]:
    """The tables in which a walk over `adj_lists` from `near` can be, after any number of steps."""
    reached = set(near)
    while (
        more := {
            t
            for adj_list in adj_lists
            if adj_list.source_table in reached
            for t in adj_list.neighbour_tables
        }
        - reached
    ):
        reached |= more
    return reached


def mirrored(
    store: Store, adj_lists: tuple[AdjacencyList, ...], near: Var, far: Var
) -> tuple[AdjacencyList, ...]:
    """The adjacency lists that follow the same edge tables the other way, from `near` to `far`."""
    back = list(reversed_adj_lists(store, adj_lists))
    return tuple(adj_lists_between(back, set(tables_of(near)), set(tables_of(far))))


def reversed_adj_lists(
    store: Store, adj_lists: tuple[AdjacencyList, ...]
) -> tuple[AdjacencyList, ...]:
    """All the adjacency lists that follow the same edge tables the other way."""
    ways = dict.fromkeys(
        (adj_list.edge_table, not adj_list.forward, adj_list.skip_loops) for adj_list in adj_lists
    )
    return tuple(
        AdjacencyList(table, forward, source_table, side.neighbour_tables, skip_loops)
        for table, forward, skip_loops in ways
        for source_table, side in store.adjacency(table, forward).by_source.items()
    )


def leads_only_to(adj_lists: tuple[AdjacencyList, ...], node: Var) -> bool:
    return all(set(adj_list.neighbour_tables) <= set(tables_of(node)) for adj_list in adj_lists)
