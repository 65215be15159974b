"""The links of a pattern, and the adjacency lists that they can be followed on."""

from __future__ import annotations

from collections.abc import Collection, Iterable
from dataclasses import dataclass, replace
from enum import Enum

from graphreplay.common.types import Entity, Kind, Type
from graphreplay.plan.expressions import Expr, Var
from graphreplay.storage.store import AdjacencyList, Store
from graphreplay.storage.tables import Equality


class Direction(Enum):
    FORWARD = "->"
    BACKWARD = "<-"
    EITHER = "-"

    @property
    def reversed(self) -> Direction:
        if self is Direction.EITHER:
            return self
        return Direction.BACKWARD if self is Direction.FORWARD else Direction.FORWARD


class PathMode(Enum):
    """What a variable-length link gives a row for."""

    TRAILS = "trails"
    """Every walk that repeats no relationship."""
    ENDS = "ends"
    """Every node at which some such walk ends, once. `trail` and `length` mean nothing."""
    SHORTEST = "shortest"
    """Every node reached, once, at its distance. The source counts only at distance zero."""
    ALL_SHORTEST = "all shortest"
    """Every walk that is as short as any to its end."""


@dataclass(frozen=True, slots=True)
class VarLength:
    """What makes a link variable-length. The link's edge and `via` are those of one step."""

    mode: PathMode
    min_hops: Expr
    max_hops: Expr
    step_filters: tuple[Expr, ...]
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
    var_length: VarLength | None = None
    only: Equality | None = None
    """What each of its relationships must have, as it must have one of the edge's types."""

    @property
    def columns(self) -> tuple[Var, ...]:
        """What following it binds, besides a node."""
        if not (run := self.var_length):
            return (self.edge,)
        return self.edge, run.via, run.trail, run.length, run.edges

    def overlaps(self, other: Link) -> bool:
        """Whether the two could take the same relationship."""
        own, its = self.only, other.only
        if own and its and own.name == its.name and own.value != its.value:
            return False
        return not set(tables_of(self.edge)).isdisjoint(tables_of(other.edge))


def is_node(type_: Type) -> bool:
    return isinstance(type_, Entity) and type_.kind is Kind.NODE


def tables_of(expr: Expr) -> tuple[int, ...]:
    return expr.type.tables if isinstance(expr.type, Entity) else ()


def is_stored_node(var: Var) -> bool:
    return is_node(var.type) and bool(tables_of(var))


def adj_lists_along(
    store: Store, edge_tables: tuple[int, ...], direction: Direction, only: Equality | None = None
) -> list[AdjacencyList]:
    ways = direction is not Direction.BACKWARD, direction is not Direction.FORWARD
    return [replace(adj_list, only=only) for adj_list in store.adj_lists(edge_tables, *ways)]


def adj_lists_between(
    adj_lists: Iterable[AdjacencyList], sources: Collection[int], neighbours: Collection[int]
) -> tuple[AdjacencyList, ...]:
    """Those of `adj_lists` that lead from one of the tables `sources` to one of `neighbours`."""
    return tuple(
        adj
        for adj in adj_lists
        if adj.source_table in sources and any(t in neighbours for t in adj.neighbour_tables)
    )


def reachable_tables(adj_lists: list[AdjacencyList], sources: Collection[int]) -> set[int]:
    """The tables in which a walk from `sources` can be, after any number of steps."""
    reached, frontier = set(sources), set(sources)
    while frontier:
        leaving = (adj for adj in adj_lists if adj.source_table in frontier)
        frontier = {table for adj in leaving for table in adj.neighbour_tables} - reached
        reached |= frontier
    return reached


def reversed_between(
    store: Store, adj_lists: tuple[AdjacencyList, ...], source: Var, neighbour: Var
) -> tuple[AdjacencyList, ...]:
    """Those of `reversed_adj_lists` that lead from `source` to `neighbour`."""
    reverse = reversed_adj_lists(store, adj_lists)
    return adj_lists_between(reverse, set(tables_of(source)), set(tables_of(neighbour)))


def reversed_adj_lists(
    store: Store, adj_lists: tuple[AdjacencyList, ...]
) -> tuple[AdjacencyList, ...]:
    """All the adjacency lists that follow the same edge tables the other way."""
    ways = dict.fromkeys((a.edge_table, not a.forward, a.skip_loops, a.only) for a in adj_lists)
    return tuple(
        AdjacencyList(table, forward, source_table, offsets.neighbour_tables, skip_loops, only)
        for table, forward, skip_loops, only in ways
        for source_table, offsets in store.adjacency(table, forward).by_source.items()
    )


def leads_only_to(adj_lists: tuple[AdjacencyList, ...], node: Var) -> bool:
    return all(set(adj_list.neighbour_tables) <= set(tables_of(node)) for adj_list in adj_lists)
