"""Match order: a pattern becomes operators, greedily, by the step that multiplies rows least."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial

from graphreplay.plan import operators as ops
from graphreplay.plan.expressions import (
    Call,
    Expr,
    Op,
    Property,
    Var,
    all_of,
    can_raise,
    reads,
    test,
)
from graphreplay.plan.operators import Finds, Plan
from graphreplay.plan.patterns import (
    Direction,
    Link,
    Pattern,
    legs_along,
    legs_between,
    reachable_tables,
    tables_of,
)
from graphreplay.storage import types
from graphreplay.storage.store import Leg, Store
from graphreplay.storage.types import ListOf, Type

NewVar = Callable[[Type, bool, str], Var]

# Guesses for what a plan must not depend on, because it is only known at launch.
_LIST_ITEMS = 10
_SEARCH_STEPS = 3
_OTHER_PREDICATE_RATE = 0.3


def plan_match(input_: Plan, pattern: Pattern, store: Store, new_var: NewVar) -> Plan:
    return _Matcher(input_, pattern, store, new_var).finish()


@dataclass(frozen=True, order=True)
class _Cost:
    detached: bool
    """A scan next to rows that could be followed instead is a cross product: the last resort."""
    growth: float


@dataclass(frozen=True)
class _Move:
    cost: _Cost
    take: Callable[[], None]


@dataclass(frozen=True)
class _Seek:
    """A predicate that an index on the keys of `tables` can answer."""

    predicate: Expr
    value: Expr
    tables: tuple[int, ...]


class _Matcher:
    def __init__(self, input_: Plan, pattern: Pattern, store: Store, new_var: NewVar) -> None:
        self.plan, self.store, self.new_var = input_, store, new_var
        self.nodes, self.links = list(pattern.nodes), list(pattern.links)
        self.predicates = list(pattern.predicates)
        self.walked: list[Link] = []

    def finish(self) -> Plan:
        self._filter_early()
        while self.nodes or self.links:
            min(self._moves(), key=lambda move: move.cost).take()
            self._filter_early()
        for predicate in self.predicates:
            self.plan = ops.Filter(self.plan, predicate)
        return self.plan

    def _ready(self, *exprs: Expr) -> bool:
        unbound = reads(self.nodes, [(k.edge, k.repeat and k.repeat.length) for k in self.links])
        return not reads(exprs) & unbound

    def _filter_early(self) -> None:
        # One that can raise waits for the whole match, or it would see rows that never match.
        for predicate in [p for p in self.predicates if self._ready(p) and not can_raise(p)]:
            self.predicates.remove(predicate)
            self.plan = ops.Filter(self.plan, predicate)

    def _moves(self) -> Iterator[_Move]:
        followable = False
        for link in self.links:
            ends = (link.left, link.right, link.direction)
            for source, target, way in (ends, (link.right, link.left, link.direction.reversed)):
                if source not in self.nodes:
                    followable = True
                    legs = self._legs(link, source, target, way)
                    cost = _Cost(False, self._growth(link, source, target, legs))
                    yield _Move(cost, partial(self._follow, link, source, target, legs))
        for node in self.nodes:
            if seek := self._seek(node):
                many = isinstance(seek.value.type, ListOf)
                cost = _Cost(followable and many, _LIST_ITEMS if many else 1)
                yield _Move(cost, partial(self._look_up, node, seek))
            else:
                cost = _Cost(followable, max(self._size(node) * self._pass_rate(node), 1.5))
                yield _Move(cost, partial(self._scan, node))

    # Estimates

    def _size(self, node: Var) -> int:
        return max(1, sum(self.store.nodes[table].size for table in tables_of(node)))

    def _pass_rate(self, node: Var) -> float:
        """The share of candidates for `node` that the predicates on it would keep."""
        rate = 1.0
        for predicate in self.predicates:
            if node not in (used := reads(predicate)) or not self._ready(*used - {node}):
                continue
            if compared := self._compared(predicate, node):
                name, value = compared
                tables = [self.store.nodes[number] for number in tables_of(node)]
                rows = sum(table.size * table.match_rate(name) for table in tables)
                choices = _LIST_ITEMS if isinstance(value.type, ListOf) else 1
                rate *= min(1.0, choices * rows / self._size(node))
            else:
                rate *= _OTHER_PREDICATE_RATE
        return rate

    def _growth(self, link: Link, source: Var, target: Var, legs: tuple[Leg, ...]) -> float:
        first = [leg for leg in legs if leg.near_table in tables_of(source)]
        degree = sum(self.store.side(leg).edge_count for leg in first) / self._size(source)
        if link.repeat:
            # Above one, so that ends with known keys are looked up first and end a search early.
            return float(max(degree, 2) ** _SEARCH_STEPS)
        if target in self.nodes:
            return degree * self._pass_rate(target)
        return min(degree / self._size(target), 1)

    # Nodes

    def _compared(self, predicate: Expr, node: Var) -> tuple[str, Expr] | None:
        """The property of `node` that `predicate` tests against known values, and those values."""
        match predicate:
            case Call(op=Op.EQUAL, args=(left, right)):
                pairs = [(left, right), (right, left)]
            case Call(op=Op.IN_SET, args=(left, right)):
                pairs = [(left, right)]
            case _:
                return None
        for subject, value in pairs:
            if isinstance(subject, Call) and subject.op is Op.CAST:
                subject = subject.args[0]
            if isinstance(subject, Property) and subject.entity == node and self._ready(value):
                return subject.name, value
        return None

    def _seek(self, node: Var) -> _Seek | None:
        seeks = []
        for predicate in self.predicates:
            if not (compared := self._compared(predicate, node)):
                continue
            name, value = compared
            if isinstance(value, Call) and value.op is Op.CAST:
                value = value.args[0]
            key_type = value.type.item if isinstance(value.type, ListOf) else value.type
            tables = {n: self.store.nodes[n] for n in tables_of(node)}
            tables = {n: table for n, table in tables.items() if name in table.types}
            if (
                key_type in (types.INTEGER, types.STRING)
                and all(table.key == name for table in tables.values())
                and not (reads(value) and can_raise(value))
            ):
                numbers = tuple(n for n, table in tables.items() if table.key_type is key_type)
                seeks.append(_Seek(predicate, value, numbers))
        return min(seeks, key=lambda seek: isinstance(seek.value.type, ListOf), default=None)

    def _look_up(self, node: Var, seek: _Seek) -> None:
        key = seek.value
        if isinstance(key.type, ListOf):
            key = self.new_var(key.type.item, True, "key")
            self.plan = ops.Unwind(self.plan, seek.value, key)
        self.plan = ops.Lookup(self.plan, key, seek.tables, node)
        self.predicates.remove(seek.predicate)
        self.nodes.remove(node)

    def _scan(self, node: Var) -> None:
        self.plan = ops.Scan(self.plan, node)
        self.nodes.remove(node)

    # Links

    def _legs(self, link: Link, source: Var, target: Var, way: Direction) -> tuple[Leg, ...]:
        legs, near = legs_along(self.store, tables_of(link.edge), way), set(tables_of(source))
        if not link.repeat:
            return tuple(legs_between(legs, near, set(tables_of(target))))
        reached = reachable_tables(legs, near)
        return tuple(leg for leg in legs if leg.near_table in reached)

    def _follow(self, link: Link, source: Var, target: Var, legs: tuple[Leg, ...]) -> None:
        unused = [
            _differs(link.edge, earlier)
            for earlier in self.walked
            if set(tables_of(earlier.edge)) & set(tables_of(link.edge))
        ]
        known = target not in self.nodes
        if repeat := link.repeat:
            self.plan = ops.Search(
                self.plan,
                Finds.SHORTEST if repeat.shortest else Finds.TRAILS,
                source,
                target if known else None,
                legs,
                link.direction is Direction.EITHER,
                repeat.least,
                repeat.most,
                all_of([*unused, *repeat.allowed]),
                link.edge,
                None if known else target,
                repeat.trail,
                repeat.length,
            )
        else:
            self.predicates[:0] = unused
            if known:
                self.plan = ops.Connect(self.plan, source, target, legs, link.edge)
            else:
                self.plan = ops.Expand(self.plan, source, legs, link.edge, target)
        if not known:
            self.nodes.remove(target)
        self.links.remove(link)
        self.walked.append(link)


def _differs(edge: Var, earlier: Link) -> Expr:
    if earlier.repeat:
        return test(Op.NOT, test(Op.ON_TRAIL, edge, earlier.repeat.trail))
    return test(Op.NOT, test(Op.EQUAL, edge, earlier.edge))
