"""Match order: a pattern becomes operators, greedily, by the step that multiplies rows least."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial

from graphreplay.common import types
from graphreplay.common.types import ListOf
from graphreplay.plan import operators as ops
from graphreplay.plan.analysis import can_raise, host_reason, reads
from graphreplay.plan.expressions import Call, Expr, Field, NewVar, Null, Op, Var, all_of, test
from graphreplay.plan.operators import Finds, Plan
from graphreplay.plan.patterns import (
    Direction,
    Link,
    Pattern,
    adj_lists_along,
    adj_lists_between,
    reachable_tables,
    tables_of,
)
from graphreplay.plan.seeks import Choice, Seek, choice_in, seek_for
from graphreplay.storage.statistics import Statistics
from graphreplay.storage.store import AdjacencyList, Store

# Guesses for what a plan must not depend on, because it is only known at launch.
_LIST_ITEMS = 10
_SEARCH_STEPS = 3
_OTHER_PREDICATE_RATE = 0.3
_JOIN_GROWTH, _LEAST_SCAN_GROWTH = 1.2, 1.5  # so that a lookup beats a join, and a join a scan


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


class _PredicateInfo:
    """What is asked of a predicate at every step."""

    def __init__(self, predicate: Expr) -> None:
        self.predicate, self.reads = predicate, reads(predicate)
        self.is_for_host = bool(host_reason(predicate))
        # One that can raise must not see rows that never match. One for the host waits as well.
        self.is_movable = not (self.is_for_host or can_raise(predicate))


class _Matcher:
    def __init__(self, input_: Plan, pattern: Pattern, store: Store, new_var: NewVar) -> None:
        self.plan, self.store, self.new_var = input_, store, new_var
        self.statistics = Statistics(store)
        self.nodes, self.links = list(pattern.nodes), list(pattern.links)
        self.predicates = list(pattern.predicates)
        self.walked: list[Link] = []
        self.searched: list[tuple[Link, bool]] = []
        self._facts: dict[int, _PredicateInfo] = {}
        """By the identity of the predicate."""
        self.unbound: frozenset[Var] = frozenset()
        self.waiting: list[_PredicateInfo] = []
        self.about = defaultdict[Var, list[_PredicateInfo]](list)
        self.ties: list[tuple[Expr, Expr]] = []
        """The sides of equalities, of which the second reads only the rows so far."""

    def finish(self) -> Plan:
        if any(isinstance(p, Call) and p.op is Op.NEVER for p in self.predicates):
            self.plan = ops.Filter(self.plan, Null(types.BOOLEAN))
        self._filter_early()
        while self.nodes or self.links:
            min(self._moves(), key=lambda move: move.cost).take()
            self._filter_early()
        for link, rightwards in self.searched:
            self._list_edges(link, rightwards)
        for predicate in self.predicates:
            self.plan = ops.Filter(self.plan, predicate)
        return self.plan

    def _ready(self, expr: Expr) -> bool:
        return not reads(expr) & self.unbound

    def _filter_early(self) -> None:
        """Take stock after a move, and apply the predicates that it has made ready."""
        lists = [link.repeat.edges for link, _ in self.searched if link.repeat]
        self.unbound = reads(self.nodes, [link.columns for link in self.links], lists)
        self.waiting, self.about = [], defaultdict(list)
        for predicate in self.predicates:
            if not (facts := self._facts.get(id(predicate))):
                facts = self._facts[id(predicate)] = _PredicateInfo(predicate)
            if facts.is_movable and not facts.reads & self.unbound:
                self.plan = ops.Filter(self.plan, predicate)
                continue
            self.waiting.append(facts)
            for var in facts.reads:
                self.about[var].append(facts)
        self.predicates = [facts.predicate for facts in self.waiting]
        self.ties = [
            (near, far)
            for facts in self.waiting
            if facts.is_movable and facts.reads - self.unbound
            if isinstance(p := facts.predicate, Call) and p.op is Op.EQUAL
            for near, far in (p.args, p.args[::-1])
            if reads(near) and reads(far) and self._ready(far)
        ]

    def _moves(self) -> Iterator[_Move]:
        followable = False
        for link in self.links:
            ends = (link.left, link.right, link.direction)
            for source, target, way in (ends, (link.right, link.left, link.direction.reversed)):
                if source not in self.nodes:
                    followable = True
                    adj_lists = self._adj_lists(link, source, target, way)
                    cost = _Cost(False, self._growth(link, source, target, adj_lists))
                    yield _Move(cost, partial(self._follow, link, source, target, adj_lists, way))
        for node in self.nodes:
            if seek := self._seek(node):
                many = seek.choice.many
                cost = _Cost(followable and many, _LIST_ITEMS if many else 1)
                yield _Move(cost, partial(self._look_up, node, seek))
            elif not followable and (join := self._joinable(node)):
                yield _Move(_Cost(False, _JOIN_GROWTH), partial(self._join, *join))
            else:
                cost = _Cost(
                    followable, max(self._size(node) * self._pass_rate(node), _LEAST_SCAN_GROWTH)
                )
                yield _Move(cost, partial(self._scan, node))

    # Estimates

    def _size(self, node: Var) -> int:
        return self.statistics.size(tables_of(node))

    def _pass_rate(self, node: Var) -> float:
        """The share of candidates for `node` that the predicates on it would keep."""
        rate = 1.0
        for facts in self.about[node]:
            if (facts.reads - {node}) & self.unbound:
                continue
            if choice := self._known(facts, node):
                rows = self.statistics.matches(tables_of(node), choice.name) if choice.name else 1
                choices = _LIST_ITEMS if choice.many else 1
                rate *= min(1.0, choices * rows / self._size(node))
            else:
                rate *= _OTHER_PREDICATE_RATE
        return rate

    def _growth(
        self, link: Link, source: Var, target: Var, adj_lists: tuple[AdjacencyList, ...]
    ) -> float:
        first = tuple(
            adj_list for adj_list in adj_lists if adj_list.source_table in tables_of(source)
        )
        degree = self.statistics.edge_count(first) / self._size(source)
        if link.repeat:
            # Above one, so that ends with known keys are looked up first and end a search early.
            return float(max(degree, 2) ** _SEARCH_STEPS)
        if target in self.nodes:
            return degree * self._pass_rate(target)
        return min(degree / self._size(target), 1)

    # Nodes

    def _known(self, facts: _PredicateInfo, node: Var) -> Choice | None:
        return None if facts.is_for_host else choice_in(facts.predicate, node, self._ready)

    def _seek(self, node: Var) -> Seek | None:
        choices = filter(None, (self._known(facts, node) for facts in self.about[node]))
        seeks = filter(None, (seek_for(choice, node, self.store) for choice in choices))
        if self.searched:  # a subquery would store trails, which last only as long as their chunk
            seeks = filter(lambda seek: seek.choice.distinct, seeks)
        return min(seeks, key=lambda seek: seek.choice.many, default=None)

    def _look_up(self, node: Var, seek: Seek) -> None:
        self.plan = seek.plan(self.plan, node, self.new_var)
        if seek.choice.exact:
            self.predicates.remove(seek.choice.predicate)
        self.nodes.remove(node)

    def _scan(self, node: Var) -> None:
        self.plan = ops.Scan(self.plan, node)
        self.nodes.remove(node)

    # Joins

    def _joinable(self, node: Var) -> tuple[Pattern, list[tuple[Expr, Expr]]] | None:
        """The smallest part of the pattern around `node` that equalities tie to the rows so far,
        and each equality's two sides: the one on that part, and the one on the rows."""
        nodes, links = [node], list[Link]()
        while self.ties:
            own = reads(nodes, [link.columns for link in links])
            if sides := [(near, far) for near, far in self.ties if reads(near) <= own]:
                inside = tuple(
                    facts.predicate
                    for facts in self.waiting
                    if facts.is_movable and facts.reads and facts.reads <= own
                )
                return Pattern(tuple(nodes), tuple(links), inside), sides
            more = [
                link
                for link in self.links
                if not link.repeat and link not in links and {link.left, link.right} & own
            ]
            if not more:
                break
            links += more
            nodes = list(dict.fromkeys([*nodes, *(n for k in more for n in (k.left, k.right))]))
        return None

    def _join(self, part: Pattern, sides: list[tuple[Expr, Expr]]) -> None:
        """The equalities stay as filters too, because grouping takes NaN to be equal to itself."""
        new_var = self.new_var
        columns = (*part.nodes, *(link.edge for link in part.links))
        row = types.Record(types.Form.LIST, tuple(column.type for column in columns))
        keys = tuple(new_var(near.type, near.nullable, "key") for near, _ in sides)
        rows, match = new_var(ListOf(row), False, "rows"), new_var(row, False, "row")

        build = plan_match(ops.Start(), part, self.store, new_var)
        build = ops.Project(build, tuple(near for near, _ in sides), keys)
        collect = ops.Reduction(ops.Reducer.COLLECT, Call(Op.MAKE, columns, row))
        table = ops.Aggregate(build, keys, (collect,), (rows,))
        self.plan = ops.Unwind(
            ops.Probe(self.plan, table, tuple(far for _, far in sides)), rows, match
        )
        fields = (Field(match, n, column.type, nullable=False) for n, column in enumerate(columns))
        self.plan = ops.Project(self.plan, tuple(fields), columns)

        self.nodes = [node for node in self.nodes if node not in part.nodes]
        self.predicates = [p for p in self.predicates if p not in part.predicates]
        for link in part.links:
            self.predicates[:0] = self._unused(link)
            self.links.remove(link)
        self.walked += part.links

    # Links

    def _adj_lists(
        self, link: Link, source: Var, target: Var, way: Direction
    ) -> tuple[AdjacencyList, ...]:
        adj_lists, near = (
            adj_lists_along(self.store, tables_of(link.edge), way),
            set(tables_of(source)),
        )
        if not link.repeat:
            return tuple(adj_lists_between(adj_lists, near, set(tables_of(target))))
        reached = reachable_tables(adj_lists, near)
        return tuple(adj_list for adj_list in adj_lists if adj_list.source_table in reached)

    def _unused(self, link: Link) -> list[Expr]:
        """The conditions that the link's relationship is none that the match has used."""
        return [
            _differs(link.edge, earlier)
            for earlier in self.walked
            if set(tables_of(earlier.edge)) & set(tables_of(link.edge))
        ]

    def _follow(
        self,
        link: Link,
        source: Var,
        target: Var,
        adj_lists: tuple[AdjacencyList, ...],
        way: Direction,
    ) -> None:
        unused, known = self._unused(link), target not in self.nodes
        if repeat := link.repeat:
            both_ways = known and repeat.finds is Finds.SHORTEST
            self.plan = ops.VarLengthExpand(
                self.plan,
                repeat.finds,
                source,
                target if known else None,
                adj_lists,
                self._adj_lists(link, target, source, way.reversed) if both_ways else None,
                way is Direction.EITHER,
                repeat.least,
                repeat.most,
                all_of(*unused, *repeat.allowed),
                link.edge,
                repeat.via,
                None if known else target,
                repeat.trail,
                repeat.length,
            )
            self.searched.append((link, source == link.left and way is link.direction))
        else:
            self.predicates[:0] = unused
            if known:
                self.plan = ops.ExpandInto(self.plan, source, target, adj_lists, link.edge)
            else:
                self.plan = ops.Expand(self.plan, source, adj_lists, link.edge, target)
        if not known:
            self.nodes.remove(target)
        self.links.remove(link)
        self.walked.append(link)

    def _list_edges(self, link: Link, rightwards: bool) -> None:
        assert link.repeat
        trail, length, edges = link.repeat.trail, link.repeat.length, link.repeat.edges
        walked = Call(Op.TRAIL_EDGES, (trail, length), edges.type)
        value = walked if rightwards else Call(Op.REVERSE, (walked,), edges.type)
        self.plan = ops.Project(self.plan, (value,), (edges,))


def _differs(edge: Var, earlier: Link) -> Expr:
    if earlier.repeat:
        return test(Op.NOT, test(Op.ON_TRAIL, edge, earlier.repeat.trail))
    return test(Op.NOT, test(Op.EQUAL, edge, earlier.edge))
