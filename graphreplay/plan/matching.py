"""Greedy join order: a pattern becomes operators, each time by the step that adds fewest rows."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial

from graphreplay.common import types
from graphreplay.common.types import ListOf
from graphreplay.plan import operators as ops
from graphreplay.plan.analysis import can_raise, host_reason, is_volatile, reads
from graphreplay.plan.expressions import (
    Call,
    Expr,
    Field,
    NewVar,
    Null,
    Op,
    Var,
    all_of,
    conjuncts,
    is_untrue,
    negated,
    test,
)
from graphreplay.plan.operators import PathMode, Plan
from graphreplay.plan.patterns import (
    Direction,
    Link,
    Pattern,
    adj_lists_along,
    adj_lists_between,
    reachable_tables,
    tables_of,
)
from graphreplay.plan.seeks import Seek, SeekCondition, seek_condition, seek_for
from graphreplay.storage.statistics import Statistics
from graphreplay.storage.store import AdjacencyList, Store

# Guesses for what a plan must not depend on, because it is only known at launch.
_LIST_ITEMS = 10
_SEARCH_STEPS = 3
_DEFAULT_SELECTIVITY = 0.3
_JOIN_GROWTH, _MIN_SCAN_GROWTH = 1.2, 1.5  # so that a seek beats a join, and a join a scan
_MOST_BRANCHES, _FEW, _MANY_NODES = 4, 1 / 1000, 10_000


def plan_match(input_: Plan, pattern: Pattern, store: Store, new_var: NewVar) -> Plan:
    matcher = _Matcher(input_, pattern, store, new_var)
    if not (parts := matcher.by_alternatives()):
        return matcher.finish()
    columns = (*pattern.nodes, *(column for link in pattern.links for column in link.columns))
    branches = tuple(_Matcher(ops.Start(), part, store, new_var).finish() for part in parts)
    plan: Plan = ops.Union(ops.Start(), branches, (columns,) * len(branches), columns)
    if not isinstance(input_, ops.Start):
        plan = ops.Apply(input_, plan, False, columns, columns)
    for predicate in pattern.predicates:
        if not _PredicateInfo(predicate).is_movable:
            plan = ops.Filter(plan, predicate)
    return plan


@dataclass(frozen=True, order=True)
class _MoveCost:
    is_cross_product: bool
    """A scan where a relationship could be followed instead. It is the last resort."""
    growth: float


@dataclass(frozen=True)
class _Move:
    cost: _MoveCost
    take: Callable[[], None]


class _PredicateInfo:
    """What is asked of a predicate at every step."""

    def __init__(self, predicate: Expr) -> None:
        self.predicate, self.reads = predicate, reads(predicate)
        is_for_host = bool(host_reason(predicate))
        self.may_seek = not (is_for_host or is_volatile(predicate))
        # One that can raise must not see rows that never match. One for the host waits as well.
        self.is_movable = not (is_for_host or can_raise(predicate))


class _Matcher:
    def __init__(self, input_: Plan, pattern: Pattern, store: Store, new_var: NewVar) -> None:
        self.plan, self.store, self.new_var = input_, store, new_var
        self.statistics = Statistics(store)
        self.nodes, self.links = list(pattern.nodes), list(pattern.links)
        self.predicates = list(pattern.predicates)
        self.walked: list[Link] = []
        self.searched: list[tuple[Link, bool]] = []
        self._info: dict[int, _PredicateInfo] = {}
        """By the identity of the predicate."""
        self.unbound: frozenset[Var] = frozenset()
        self.waiting: list[_PredicateInfo] = []
        self.by_variable = defaultdict[Var, list[_PredicateInfo]](list)
        self.join_keys: list[tuple[Expr, Expr]] = []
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

    def by_alternatives(self) -> list[Pattern]:
        """Patterns that share out the matches, if it takes each branch of an OR to give a seek."""
        ors = [p for p in self.predicates if isinstance(p, Call) and p.op is Op.OR]
        own = set(self.nodes)
        is_tied = any(not {link.left, link.right} <= own for link in self.links)
        if not ors or is_tied or len(own) < 2 or any(link.var_length for link in self.links):
            return []
        self.unbound = reads(self.nodes, [link.columns for link in self.links])
        movable = [p for p in self.predicates if _PredicateInfo(p).is_movable]
        if any(map(self._is_selective, movable)):
            return []
        for either in ors:
            branches = either.args
            if either not in movable or len(branches) > _MOST_BRANCHES:
                continue
            if all(any(map(self._is_selective, conjuncts(branch))) for branch in branches):
                rest = [p for p in movable if p is not either]
                untrue = [*map(is_untrue, branches)]
                return [
                    Pattern((*self.nodes,), (*self.links,), (*conjuncts(b), *untrue[:n], *rest))
                    for n, b in enumerate(branches)
                ]
        return []

    def _is_selective(self, predicate: Expr) -> bool:
        """Whether it leaves a few candidates for some node, which a key or an index can find."""
        for node in self.nodes:
            if not (condition := seek_condition(predicate, node, self._ready)):
                continue
            if seek_for(condition, node, self.store):
                return True
            if condition.name and not condition.many:
                share = self.statistics.match_rate(tables_of(node), condition.name)
                return share <= _FEW and self._size(node) >= _MANY_NODES
        return False

    def _ready(self, expr: Expr) -> bool:
        return not reads(expr) & self.unbound

    def _filter_early(self) -> None:
        """After a move, apply the predicates that it has made ready, and index the others."""
        lists = [link.var_length.edges for link, _ in self.searched if link.var_length]
        self.unbound = reads(self.nodes, [link.columns for link in self.links], lists)
        self.waiting, self.by_variable = [], defaultdict(list)
        for predicate in self.predicates:
            if not (info := self._info.get(id(predicate))):
                info = self._info[id(predicate)] = _PredicateInfo(predicate)
            if info.is_movable and not info.reads & self.unbound:
                self.plan = ops.Filter(self.plan, predicate)
                continue
            self.waiting.append(info)
            for var in info.reads:
                self.by_variable[var].append(info)
        self.predicates = [info.predicate for info in self.waiting]
        self.join_keys = [
            (build_key, probe_key)
            for info in self.waiting
            if info.is_movable and info.reads - self.unbound
            if isinstance(p := info.predicate, Call) and p.op is Op.EQUAL
            for build_key, probe_key in (p.args, p.args[::-1])
            if reads(build_key) and reads(probe_key) and self._ready(probe_key)
        ]

    def _moves(self) -> Iterator[_Move]:
        followable = False
        for link in self.links:
            ends = (link.left, link.right, link.direction)
            for source, target, direction in (
                ends,
                (link.right, link.left, link.direction.reversed),
            ):
                if source not in self.nodes:
                    followable = True
                    adj_lists = self._adj_lists(link, source, target, direction)
                    cost = _MoveCost(False, self._growth(link, source, target, adj_lists))
                    yield _Move(
                        cost, partial(self._expand, link, source, target, adj_lists, direction)
                    )
        for node in self.nodes:
            if seek := self._seek(node):
                many = seek.condition.many
                cost = _MoveCost(followable and many, _LIST_ITEMS if many else 1)
                yield _Move(cost, partial(self._add_seek, node, seek))
            elif not followable and (join := self._joinable(node)):
                yield _Move(_MoveCost(False, _JOIN_GROWTH), partial(self._join, *join))
            else:
                cost = _MoveCost(
                    followable, max(self._size(node) * self._selectivity(node), _MIN_SCAN_GROWTH)
                )
                yield _Move(cost, partial(self._scan, node))

    # Estimates

    def _size(self, node: Var) -> int:
        return self.statistics.size(tables_of(node))

    def _selectivity(self, node: Var) -> float:
        """The share of candidates for `node` that the predicates on it would keep."""
        selectivity = 1.0
        for info in self.by_variable[node]:
            if (info.reads - {node}) & self.unbound:
                continue
            if condition := self._condition(info, node):
                rows = (
                    self.statistics.matches(tables_of(node), condition.name)
                    if condition.name
                    else 1
                )
                values = _LIST_ITEMS if condition.many else 1
                selectivity *= min(1.0, values * rows / self._size(node))
            else:
                selectivity *= _DEFAULT_SELECTIVITY
        return selectivity

    def _growth(
        self, link: Link, source: Var, target: Var, adj_lists: tuple[AdjacencyList, ...]
    ) -> float:
        first = tuple(
            adj_list for adj_list in adj_lists if adj_list.source_table in tables_of(source)
        )
        degree = self.statistics.edge_count(first) / self._size(source)
        if link.var_length:
            # Above one, so that ends with known keys are looked up first and end a search early.
            return float(max(degree, 2) ** _SEARCH_STEPS)
        if target in self.nodes:
            return degree * self._selectivity(target)
        return min(degree / self._size(target), 1)

    # Nodes

    def _condition(self, info: _PredicateInfo, node: Var) -> SeekCondition | None:
        return seek_condition(info.predicate, node, self._ready) if info.may_seek else None

    def _seek(self, node: Var) -> Seek | None:
        conditions = filter(None, (self._condition(info, node) for info in self.by_variable[node]))
        seeks = filter(None, (seek_for(condition, node, self.store) for condition in conditions))
        if self.searched:  # a subquery would store trails, which last only as long as their chunk
            seeks = filter(lambda seek: seek.condition.distinct, seeks)
        return min(seeks, key=lambda seek: seek.condition.many, default=None)

    def _add_seek(self, node: Var, seek: Seek) -> None:
        self.plan = seek.plan(self.plan, node, self.new_var)
        if seek.condition.exact:
            self.predicates.remove(seek.condition.predicate)
        self.nodes.remove(node)

    def _scan(self, node: Var) -> None:
        self.plan = ops.Scan(self.plan, node)
        self.nodes.remove(node)

    # Joins

    def _joinable(self, node: Var) -> tuple[Pattern, list[tuple[Expr, Expr]]] | None:
        """The smallest part of the pattern around `node` that equalities join to the rows so far,
        and each equality's two sides: the one on that part, and the one on the rows."""
        nodes, links = [node], list[Link]()
        while self.join_keys:
            own = reads(nodes, [link.columns for link in links])
            if sides := [
                (build_key, probe_key)
                for build_key, probe_key in self.join_keys
                if reads(build_key) <= own
            ]:
                inside = tuple(
                    info.predicate
                    for info in self.waiting
                    if info.is_movable and info.reads and info.reads <= own
                )
                return Pattern(tuple(nodes), tuple(links), inside), sides
            more = [
                link
                for link in self.links
                if not link.var_length and link not in links and {link.left, link.right} & own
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
        keys = tuple(new_var(build_key.type, build_key.nullable, "key") for build_key, _ in sides)
        rows, match = new_var(ListOf(row), False, "rows"), new_var(row, False, "row")

        build = plan_match(ops.Start(), part, self.store, new_var)
        build = ops.Project(build, tuple(build_key for build_key, _ in sides), keys)
        collect = ops.Reduction(ops.Reducer.COLLECT, Call(Op.MAKE, columns, row))
        table = ops.Aggregate(build, keys, (collect,), (rows,))
        self.plan = ops.Unwind(
            ops.Probe(self.plan, table, tuple(probe_key for _, probe_key in sides)), rows, match
        )
        fields = (Field(match, n, column.type, nullable=False) for n, column in enumerate(columns))
        self.plan = ops.Project(self.plan, tuple(fields), columns)

        self.nodes = [node for node in self.nodes if node not in part.nodes]
        self.predicates = [p for p in self.predicates if p not in part.predicates]
        for link in part.links:
            self.predicates[:0] = self._uniqueness(link)
            self.links.remove(link)
        self.walked += part.links

    # Links

    def _adj_lists(
        self, link: Link, source: Var, target: Var, direction: Direction
    ) -> tuple[AdjacencyList, ...]:
        adj_lists = adj_lists_along(self.store, tables_of(link.edge), direction)
        sources = set(tables_of(source))
        if not link.var_length:
            return adj_lists_between(adj_lists, sources, set(tables_of(target)))
        reached = reachable_tables(adj_lists, sources)
        return tuple(adj_list for adj_list in adj_lists if adj_list.source_table in reached)

    def _uniqueness(self, link: Link) -> list[Expr]:
        """The conditions that the link's relationship is none that the match has used."""
        return [
            _differs(link.edge, earlier)
            for earlier in self.walked
            if set(tables_of(earlier.edge)) & set(tables_of(link.edge))
        ]

    def _expand(
        self,
        link: Link,
        source: Var,
        target: Var,
        adj_lists: tuple[AdjacencyList, ...],
        direction: Direction,
    ) -> None:
        uniqueness, known = self._uniqueness(link), target not in self.nodes
        if var_length := link.var_length:
            both_ways = known and var_length.mode is PathMode.SHORTEST
            self.plan = ops.VarLengthExpand(
                self.plan,
                var_length.mode,
                source,
                target if known else None,
                adj_lists,
                self._adj_lists(link, target, source, direction.reversed) if both_ways else None,
                direction is Direction.EITHER,
                var_length.min_hops,
                var_length.max_hops,
                all_of(*uniqueness, *var_length.step_filters),
                link.edge,
                var_length.via,
                None if known else target,
                var_length.trail,
                var_length.length,
            )
            self.searched.append((link, source == link.left and direction is link.direction))
        else:
            self.predicates[:0] = uniqueness
            if known:
                self.plan = ops.ExpandInto(self.plan, source, target, adj_lists, link.edge)
            else:
                self.plan = ops.Expand(self.plan, source, adj_lists, link.edge, target)
        if not known:
            self.nodes.remove(target)
        self.links.remove(link)
        self.walked.append(link)

    def _list_edges(self, link: Link, rightwards: bool) -> None:
        assert link.var_length
        trail, length, edges = link.var_length.trail, link.var_length.length, link.var_length.edges
        walked = Call(Op.TRAIL_EDGES, (trail, length), edges.type)
        value = walked if rightwards else Call(Op.REVERSE, (walked,), edges.type)
        self.plan = ops.Project(self.plan, (value,), (edges,))


def _differs(edge: Var, earlier: Link) -> Expr:
    if earlier.var_length:
        return negated(test(Op.ON_TRAIL, edge, earlier.var_length.trail))
    return negated(test(Op.EQUAL, edge, earlier.edge))
