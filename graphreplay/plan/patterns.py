"""The links of a pattern, and the adjacency lists that they can be followed on."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass, replace
from enum import Enum

from graphreplay.common.types import Entity, Kind, Type
from graphreplay.plan.expressions import COUNT_CHECKS, Call, Const, Expr, Var
from graphreplay.plan.tracing import satisfies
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


class Selector(Enum):
    """Which of the paths between two nodes a variable-length link gives a row for."""

    ALL = "all"
    ENDS = "ends"
    """Any one, of which nothing but its ends may be read."""
    SHORTEST = "shortest"
    SHORTEST_GROUPS = "shortest groups"
    """All that have one of the least lengths."""


class PathMode(Enum):
    """What a path may not repeat: nothing, a relationship, or a node."""

    WALK = "walk"
    TRAIL = "trail"
    ACYCLIC = "acyclic"


@dataclass(frozen=True, slots=True)
class RunningTotal:
    """`total` starts as `initial`. Each iteration gives it `update`, and must then pass `test`."""

    total: Var
    initial: Expr
    update: Expr
    test: Expr


@dataclass(frozen=True, slots=True)
class Segment:
    """A fixed pattern that is repeated `count` times, from `least` to `most`."""

    elements: tuple[Var, ...]
    """The nodes and relationships of one iteration, in turn."""
    directions: tuple[Direction, ...]
    least: Expr
    most: Expr
    count: Var
    predicates: tuple[Expr, ...] = ()
    previous: tuple[Var, ...] = ()
    """The elements of the iteration to its left, for `pair_predicates`."""
    pair_predicates: tuple[Expr, ...] = ()
    """They hold of every two consecutive iterations."""
    totals: tuple[RunningTotal, ...] = ()
    """These run from left to right, so a search must too."""


@dataclass(frozen=True, slots=True)
class Joint:
    """The node between two segments."""

    node: Var
    predicates: tuple[Expr, ...]


@dataclass(frozen=True, slots=True)
class VarLength:
    """What makes a link variable-length."""

    segments: tuple[Segment, ...]
    via: Var
    """Any node of the path, for `node_filters`. The pattern tests those at its two ends too."""
    trail: Var
    length: Var
    edges: Var
    """The list of its relationships, from left to right."""
    joints: tuple[Joint, ...] = ()
    node_filters: tuple[Expr, ...] = ()
    mode: PathMode = PathMode.TRAIL
    selector: Selector = Selector.ALL
    wanted: Expr | None = None
    """How many shortest paths or groups, if not one."""
    conditions: tuple[Expr, ...] = ()
    """What the whole of a path must satisfy before the selector sees it."""
    has_cycles: bool = True
    """Whether a shortest path of some length may end where it starts."""

    @property
    def is_selective(self) -> bool:
        return self.selector in (Selector.SHORTEST, Selector.SHORTEST_GROUPS)

    @property
    def lengths(self) -> tuple[Var, ...]:
        return tuple(dict.fromkeys([self.length, *(segment.count for segment in self.segments)]))

    @property
    def local_variables(self) -> tuple[Var, ...]:
        """Those that have values only during the search."""
        own = (
            var
            for segment in self.segments
            for var in (*segment.elements, *segment.previous, *(t.total for t in segment.totals))
        )
        return self.via, *own, *(joint.node for joint in self.joints)


@dataclass(frozen=True, slots=True)
class Link:
    """A relationship, or a run of them, that goes in `direction` from `left` to `right`.

    For a run of several kinds of relationship, `edge` and `direction` cover them all.
    """

    left: Var
    edge: Var
    right: Var
    direction: Direction
    var_length: VarLength | None = None
    only: Equality | None = None
    """What each of its relationships must have, as it must have one of the edge's types."""
    unique_in: int | None = 0
    """Links of one Match that have the same number share no relationship."""

    @property
    def columns(self) -> tuple[Var, ...]:
        """What following it binds, besides a node."""
        if not (run := self.var_length):
            return (self.edge,)
        return self.edge, run.trail, run.edges, *run.lengths, *run.local_variables

    def overlaps(self, other: Link) -> bool:
        """Whether the two could take the same relationship, and may not."""
        if self.unique_in is None or self.unique_in != other.unique_in:
            return False
        own, its = self.only, other.only
        if own and its and own.name == its.name and own.value != its.value:
            return False
        return not set(tables_of(self.edge)).isdisjoint(tables_of(other.edge))


def is_literal(count: Expr, test: Callable[[int], bool]) -> bool:
    """Whether a number of hops or paths is written out, and passes the test."""
    value = count.args[0] if isinstance(count, Call) and count.op in COUNT_CHECKS else count
    return isinstance(value, Const) and satisfies(value, test)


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
