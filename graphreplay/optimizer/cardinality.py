"""How many rows the parts of a pattern give, from the graph's statistics."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum, auto

from graphreplay.common.types import STRING, Entity
from graphreplay.optimizer.selectivity import conjunction_selectivity
from graphreplay.plan import operators as ops
from graphreplay.plan.analysis import can_raise
from graphreplay.plan.expressions import Const, Expr, InTables, Op, Property, Var, test
from graphreplay.plan.patterns import (
    Direction,
    Link,
    adj_lists_along,
    adj_lists_between,
    is_node,
    reachable_tables,
    tables_of,
)
from graphreplay.plan.seeks import SeekCondition
from graphreplay.storage.keys import is_indexable
from graphreplay.storage.statistics import Statistics
from graphreplay.storage.store import AdjacencyList

CACHED_NODES = 200_000
"""A column of more than this does not stay in the processor's cache."""
CACHE_MISS_COST = 4
_MIN_INDEXED_ROWS, _MAX_INDEXED_SELECTIVITY = 512, 1 / 32


class AccessPath(Enum):
    """How a node came into the rows, if not by a relationship."""

    SCANNED = auto()
    GROUPED = auto()
    """By eager aggregation or as the ends of a search, so each is there about once, in no order."""
    BY_VALUE = auto()
    """It is taken to be a hub, as the values that people ask about tend to be popular."""
    GIVEN = auto()
    """By a key or an earlier step. It is taken to lie between a hub and an average node."""


Origin = AccessPath | tuple[AdjacencyList, ...]
"""How a node was bound: by an access path, or over these adjacency lists."""


@dataclass(frozen=True, slots=True)
class Hop:
    """A link, as it is followed from one of its ends."""

    link: Link
    source: Var
    target: Var
    direction: Direction
    adj_lists: tuple[AdjacencyList, ...]
    reverse_adj_lists: tuple[AdjacencyList, ...]
    is_from_right: bool = False

    @property
    def edge(self) -> Var:
        return self.link.edge

    @property
    def undirected(self) -> bool:
        return self.direction is Direction.EITHER

    @property
    def reversed(self) -> Hop:
        lists = self.reverse_adj_lists, self.adj_lists
        ends = self.target, self.source
        return Hop(self.link, *ends, self.direction.reversed, *lists, not self.is_from_right)

    @property
    def forward(self) -> Hop:
        """As its relationships are stored, unless it follows them both ways."""
        return self.reversed if self.direction is Direction.BACKWARD else self


class Estimator:
    def __init__(self, statistics: Statistics) -> None:
        self.statistics, self.store = statistics, statistics.store

    def hop(self, link: Link) -> Hop:
        left, right, direction = link.left, link.right, link.direction
        there = self._adj_lists(link, left, right, direction)
        back = self._adj_lists(link, right, left, direction.reversed)
        return Hop(link, left, right, direction, there, back)

    def _adj_lists(
        self, link: Link, source: Var, target: Var, direction: Direction
    ) -> tuple[AdjacencyList, ...]:
        adj_lists = adj_lists_along(self.store, tables_of(link.edge), direction, link.only)
        if not link.var_length:
            return adj_lists_between(adj_lists, tables_of(source), tables_of(target))
        reached = reachable_tables(adj_lists, tables_of(source))
        return tuple(adj_list for adj_list in adj_lists if adj_list.source_table in reached)

    def size(self, entity: Var) -> int:
        size = self.statistics.size if is_node(entity.type) else self.statistics.edge_table_size
        return size(tables_of(entity))

    def tests_of_scan(self, hop: Hop) -> list[ops.Filter]:
        """What keeps a scan of a forward hop's edge tables to the hop's own relationships."""
        whole = adj_lists_along(self.store, tables_of(hop.edge), hop.direction)
        met = (
            (hop.source, {adj_list.source_table for adj_list in whole}),
            (hop.target, {table for adj_list in whole for table in adj_list.neighbour_tables}),
        )
        others = (node for node, tables in met if not tables <= set(tables_of(node)))
        tests: list[Expr] = [InTables(node, tables_of(node)) for node in others]
        if only := hop.link.only:
            held = Property(hop.edge, only.name, STRING, is_key=False)
            tests.insert(0, test(Op.EQUAL, held, Const(only.value, STRING)))
        return [ops.Filter(ops.Start(), each) for each in tests]

    def edge_count(self, hop: Hop) -> int:
        return max(1, min(map(self.statistics.edge_count, (hop.adj_lists, hop.reverse_adj_lists))))

    def degree(self, hop: Hop, origin: Origin) -> float:
        mean = self.edge_count(hop) / self.size(hop.source)
        if origin in (AccessPath.SCANNED, AccessPath.GROUPED):
            return mean
        hub = self.statistics.degree_after(hop.reverse_adj_lists, hop.adj_lists) * min(1, mean)
        if origin in (AccessPath.BY_VALUE, AccessPath.GIVEN):
            return hub if origin is AccessPath.BY_VALUE else math.sqrt(hub * mean)
        assert not isinstance(origin, AccessPath)
        return max(self.statistics.degree_after(origin, hop.adj_lists), mean / 16)

    def fan_out(self, hop: Hop) -> float:
        """Of each step of a search. It is never so low that a search would seem to be free."""
        first = tuple(adj for adj in hop.adj_lists if adj.source_table in tables_of(hop.source))
        return max(2, self.statistics.edge_count(first) / self.size(hop.source))

    def distinct_nodes(self, node: Var, origin: Origin | None) -> float:
        """How many different nodes a column can hold, for one row that enters a join region."""
        if isinstance(origin, tuple):
            return min(self.size(node), self.statistics.edge_count(origin))
        return 1 if origin in (None, AccessPath.GIVEN) else self.size(node)

    def access_cost(self, var: Var, origin: Origin) -> float:
        """How much dearer than from the cache it is to read something of an entity."""
        is_random = origin is not AccessPath.SCANNED
        return CACHE_MISS_COST if is_random and self.size(var) > CACHED_NODES else 1

    def selectivity(self, predicate: Expr, given: Sequence[Expr] = ()) -> float:
        """Among the rows that have passed `given`."""
        both = conjunction_selectivity([*given, predicate], self.statistics)
        return min(1, both / (conjunction_selectivity(given, self.statistics) or 1))

    def can_index(self, entity: Var, condition: SeekCondition) -> bool:
        if not isinstance(entity.type, Entity) or not condition.name or condition.many:
            return False
        name, type_ = condition.name, condition.value.type
        tables = [self.store.tables(entity.type.kind)[number] for number in entity.type.tables]
        return (
            is_indexable(type_)
            and not can_raise(condition.value)
            and all(table.types.get(str(name)) == type_ for table in tables)
            and self.size(entity) >= _MIN_INDEXED_ROWS
            and self.selectivity(condition.predicate) <= _MAX_INDEXED_SELECTIVITY
        )
