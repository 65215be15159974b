"""How many rows the parts of a pattern give, from the graph's statistics."""

from __future__ import annotations

import math
from collections.abc import Iterable
from dataclasses import dataclass
from enum import Enum, auto

from graphreplay.common import types
from graphreplay.common.types import Entity, Kind
from graphreplay.plan import operators as ops
from graphreplay.plan.analysis import can_raise
from graphreplay.plan.expressions import Adjacent, Call, Expr, Op, Property, Var
from graphreplay.plan.patterns import mirrored, tables_of
from graphreplay.plan.seeks import Choice, Ready, choice_in
from graphreplay.storage.statistics import Statistics
from graphreplay.storage.store import AdjacencyList

CACHED_NODES = 200_000
"""A column of more than this does not stay in the processor's cache."""
_MISS = 4
_OTHER_RATE, _LIST_ITEMS = 0.3, 10
_LEAST_INDEXED_NODES, _MOST_INDEXED_RATE = 512, 1 / 32
_MOST_INDEXED_BYTES = 64 << 20
"""An index is built at a query's first run, and this keeps that to about a second."""


class AccessPath(Enum):
    """How a node came into the rows, if not by a relationship."""

    SCANNED = auto()
    SPREAD = auto()
    """Each is there about once, in no order."""
    BY_VALUE = auto()
    """It is taken to be a hub, as the values that people ask about tend to be popular."""
    GIVEN = auto()
    """By a key or an earlier step. It is taken to lie between a hub and an average node."""


Arrival = AccessPath | tuple[AdjacencyList, ...]


@dataclass(frozen=True, slots=True)
class Hop:
    source: Var
    edge: Var
    target: Var
    adj_lists: tuple[AdjacencyList, ...]
    back_adj_lists: tuple[AdjacencyList, ...]

    @property
    def reversed(self) -> Hop:
        return Hop(self.target, self.edge, self.source, self.back_adj_lists, self.adj_lists)


class Estimates:
    def __init__(self, statistics: Statistics) -> None:
        self._statistics, self._store = statistics, statistics.store

    def hop(self, step: ops.Expand | ops.ExpandInto) -> Hop:
        back = mirrored(self._store, step.adj_lists, step.target, step.source)
        return Hop(step.source, step.edge, step.target, step.adj_lists, back)

    def size(self, node: Var) -> int:
        return self._statistics.size(tables_of(node))

    def edge_count(self, hop: Hop) -> int:
        return max(1, min(map(self._statistics.edge_count, (hop.adj_lists, hop.back_adj_lists))))

    def degree(self, hop: Hop, arrival: Arrival) -> float:
        mean = self.edge_count(hop) / self.size(hop.source)
        if arrival in (AccessPath.SCANNED, AccessPath.SPREAD):
            return mean
        hub = self._statistics.degree_after(hop.back_adj_lists, hop.adj_lists) * min(1, mean)
        if arrival in (AccessPath.BY_VALUE, AccessPath.GIVEN):
            return hub if arrival is AccessPath.BY_VALUE else math.sqrt(hub * mean)
        assert not isinstance(arrival, AccessPath)
        return max(self._statistics.degree_after(arrival, hop.adj_lists), mean / 16)

    def variety(self, node: Var, arrival: Arrival | None) -> float:
        """How many different nodes a column can hold, for one row that enters a run."""
        if isinstance(arrival, tuple):
            return min(self.size(node), self._statistics.edge_count(arrival))
        return 1 if arrival in (None, AccessPath.GIVEN) else self.size(node)

    def touch(self, var: Var, arrival: Arrival) -> float:
        """How much dearer than from the cache it is to read something of an entity."""
        is_node = isinstance(var.type, Entity) and var.type.kind is Kind.NODE
        return (
            _MISS
            if is_node and arrival is not AccessPath.SCANNED and self.size(var) > CACHED_NODES
            else 1
        )

    def pass_rate(self, predicate: Expr) -> float:
        match predicate:
            case Call(op=Op.NOT, args=(inner,)):
                return 1 if self.pass_rate(inner) != _OTHER_RATE else 1 - _OTHER_RATE
            case Call(op=Op.AND):
                return math.prod(map(self.pass_rate, predicate.args))
            case Call(op=Op.OR):
                return min(1, sum(map(self.pass_rate, predicate.args)))
            case Call(op=Op.EQUAL):
                return min(map(self._match_rate, predicate.args))
            case Call(op=Op.IN_SET | Op.IN_LIST, args=(subject, _)):
                return min(_OTHER_RATE, _LIST_ITEMS * self._match_rate(subject))
            case Adjacent() | Call(op=Op.IS_NULL | Op.ON_TRAIL):
                return _OTHER_RATE / 2
        return _OTHER_RATE

    def _match_rate(self, value: Expr) -> float:
        match value:
            case Property(entity=Var(type=Entity(kind=Kind.NODE, tables=tables))):
                return self._statistics.match_rate(tables, value.name)
            case Var(type=Entity()):
                return 1 / self.size(value) if value.type.kind is Kind.NODE else 1e-6  # type: ignore[union-attr]
        return _OTHER_RATE

    def best_choice(self, node: Var, predicates: Iterable[Expr], ready: Ready) -> Choice | None:
        """The equality that leaves the fewest candidates for `node`."""
        choices = (choice_in(predicate, node, ready) for predicate in predicates)
        single = [choice for choice in choices if choice and choice.name and not choice.many]
        return min(single, key=lambda choice: self.pass_rate(choice.predicate), default=None)

    def can_index(self, node: Var, choice: Choice) -> bool:
        name, type_ = choice.name, choice.value.type
        tables = [self._store.nodes[number] for number in tables_of(node)]
        return (
            type_ in (types.INTEGER, types.STRING)
            and not can_raise(choice.value)
            and all(table.types.get(str(name)) == type_ for table in tables)
            and self._statistics.column_bytes(tables_of(node), str(name)) <= _MOST_INDEXED_BYTES
            and self.size(node) >= _LEAST_INDEXED_NODES
            and self.pass_rate(choice.predicate) <= _MOST_INDEXED_RATE
        )
