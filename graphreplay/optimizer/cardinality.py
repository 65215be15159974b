"""How many rows the parts of a pattern give, from the graph's statistics."""

from __future__ import annotations

import math
from collections.abc import Iterable
from dataclasses import dataclass
from enum import Enum, auto

from graphreplay.common import types
from graphreplay.common.types import Entity
from graphreplay.optimizer.selectivity import selectivity
from graphreplay.plan import operators as ops
from graphreplay.plan.analysis import can_raise
from graphreplay.plan.expressions import Expr, InTables, Var
from graphreplay.plan.patterns import is_node, reversed_between, tables_of
from graphreplay.plan.seeks import Ready, SeekCondition, seek_condition
from graphreplay.storage.statistics import Statistics
from graphreplay.storage.store import AdjacencyList

CACHED_NODES = 200_000
"""A column of more than this does not stay in the processor's cache."""
_CACHE_MISS_COST = 4
_MIN_INDEXED_ROWS, _MAX_INDEXED_SELECTIVITY = 512, 1 / 32


class AccessPath(Enum):
    """How a node came into the rows, if not by a relationship."""

    SCANNED = auto()
    GROUPED = auto()
    """By eager aggregation, so each is there about once, in no order."""
    BY_VALUE = auto()
    """It is taken to be a hub, as the values that people ask about tend to be popular."""
    GIVEN = auto()
    """By a key or an earlier step. It is taken to lie between a hub and an average node."""


Origin = AccessPath | tuple[AdjacencyList, ...]
"""How a node was bound: by an access path, or over these adjacency lists."""


@dataclass(frozen=True, slots=True)
class Hop:
    source: Var
    edge: Var
    target: Var
    adj_lists: tuple[AdjacencyList, ...]
    reverse_adj_lists: tuple[AdjacencyList, ...]

    @property
    def reversed(self) -> Hop:
        return Hop(self.target, self.edge, self.source, self.reverse_adj_lists, self.adj_lists)

    @property
    def forward(self) -> Hop | None:
        """As its relationships are stored, unless it follows them both ways."""
        ways = {(adj_list.forward, adj_list.skip_loops) for adj_list in self.adj_lists}
        return (
            self if ways == {(True, False)} else self.reversed if ways == {(False, False)} else None
        )


class Estimator:
    def __init__(self, statistics: Statistics) -> None:
        self._statistics, self._store = statistics, statistics.store

    def hop(self, step: ops.Expand | ops.ExpandInto) -> Hop:
        back = reversed_between(self._store, step.adj_lists, step.target, step.source)
        return Hop(step.source, step.edge, step.target, step.adj_lists, back)

    def size(self, entity: Var) -> int:
        size = self._statistics.size if is_node(entity.type) else self._statistics.edge_table_size
        return size(tables_of(entity))

    def tests_of_ends(self, hop: Hop) -> list[ops.Filter]:
        """What keeps a scan of a forward hop's edge tables to the hop's own relationships."""
        whole = self._store.adj_lists(tables_of(hop.edge), forward=True, backward=False)
        met = (
            (hop.source, {adj_list.source_table for adj_list in whole}),
            (hop.target, {table for adj_list in whole for table in adj_list.neighbour_tables}),
        )
        others = (node for node, tables in met if not tables <= set(tables_of(node)))
        return [ops.Filter(ops.Start(), InTables(node, tables_of(node))) for node in others]

    def edge_count(self, hop: Hop) -> int:
        return max(1, min(map(self._statistics.edge_count, (hop.adj_lists, hop.reverse_adj_lists))))

    def degree(self, hop: Hop, origin: Origin) -> float:
        mean = self.edge_count(hop) / self.size(hop.source)
        if origin in (AccessPath.SCANNED, AccessPath.GROUPED):
            return mean
        hub = self._statistics.degree_after(hop.reverse_adj_lists, hop.adj_lists) * min(1, mean)
        if origin in (AccessPath.BY_VALUE, AccessPath.GIVEN):
            return hub if origin is AccessPath.BY_VALUE else math.sqrt(hub * mean)
        assert not isinstance(origin, AccessPath)
        return max(self._statistics.degree_after(origin, hop.adj_lists), mean / 16)

    def distinct_nodes(self, node: Var, origin: Origin | None) -> float:
        """How many different nodes a column can hold, for one row that enters a join region."""
        if isinstance(origin, tuple):
            return min(self.size(node), self._statistics.edge_count(origin))
        return 1 if origin in (None, AccessPath.GIVEN) else self.size(node)

    def access_cost(self, var: Var, origin: Origin) -> float:
        """How much dearer than from the cache it is to read something of an entity."""
        is_random = is_node(var.type) and origin is not AccessPath.SCANNED
        return _CACHE_MISS_COST if is_random and self.size(var) > CACHED_NODES else 1

    def selectivity(self, predicate: Expr) -> float:
        return selectivity(predicate, self._statistics)

    def best_condition(
        self, node: Var, predicates: Iterable[Expr], ready: Ready
    ) -> SeekCondition | None:
        """The equality that leaves the fewest candidates for `node`."""
        conditions = (seek_condition(predicate, node, ready) for predicate in predicates)
        single = [
            condition
            for condition in conditions
            if condition and condition.name and not condition.many
        ]
        return min(
            single, key=lambda condition: self.selectivity(condition.predicate), default=None
        )

    def can_index(self, entity: Var, condition: SeekCondition) -> bool:
        assert isinstance(entity.type, Entity)
        name, type_ = condition.name, condition.value.type
        tables = [self._store.tables(entity.type.kind)[number] for number in entity.type.tables]
        return (
            type_ in (types.INTEGER, types.STRING)
            and not can_raise(condition.value)
            and all(table.types.get(str(name)) == type_ for table in tables)
            and self.size(entity) >= _MIN_INDEXED_ROWS
            and self.selectivity(condition.predicate) <= _MAX_INDEXED_SELECTIVITY
        )
