"""The order of scans, hops and filters, by a search for the least estimated cost.

The clauses that they came from make no difference, as all that ties them together is in filters.
"""

from __future__ import annotations

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial

from graphreplay.optimizer.cardinality import AccessPath, Estimator, Hop, Origin
from graphreplay.optimizer.degrees import degree_without, differs_from
from graphreplay.optimizer.eager_aggregation import Duplicates, EagerAggregator
from graphreplay.plan import operators as ops
from graphreplay.plan.analysis import can_fail, reads
from graphreplay.plan.expressions import Expr, Var, all_of, is_positive
from graphreplay.plan.operators import Plan
from graphreplay.plan.patterns import is_stored_node, leads_only_to
from graphreplay.storage.statistics import Statistics

_START = ops.Start()
_MAX_COLUMNS = 41
"""Those of a chain of twenty hops. A larger region stays in the order that it has."""
_SEARCH_BUDGET = 6000
"""Bounds the steps of a search, times the states that go on from each, times their moves."""
_FEW_NODES = 16
"""So few may be paired with every row, although a relationship could be followed instead."""
_MAX_GROUPS, _MAX_COPIED_EDGES, _MAX_COPIED_LISTS = 1 << 24, 1 << 28, 2

# Nanoseconds on a CPU core, roughly.
_SCAN, _FILTER, _DEGREE, _EDGE, _EXPAND_INTO, _EXPAND, _SEEK, _AGGREGATE = 1, 2, 3, 3, 6, 8, 30, 25
_FUTURE_ROW_COST = 20
"""What a row is taken to cost later, when two plans for the same columns are compared."""


def can_move(operator: Plan) -> bool:
    if isinstance(operator, ops.Filter):
        return not can_fail(operator.predicate)
    if isinstance(operator, ops.NodeKeySeek):
        return not can_fail(operator.key)
    return isinstance(operator, ops.Scan | ops.Expand | ops.ExpandInto)


@dataclass(frozen=True)
class JoinRegion:
    """Consecutive operators that can all move."""

    operators: Sequence[Plan]
    wanted: frozenset[Var]
    has_one_input_row: bool
    """Whether only one row enters it, so that its estimates are of all that it makes."""
    duplicates: Duplicates
    properties: Counter[Expr]
    """How many of each entity's properties the plan reads."""
    may_copy: bool


def reorder(region: JoinRegion, statistics: Statistics, chain: EagerAggregator) -> None:
    """Add to `chain` what gives the rows of `region`."""
    enumerator = _Enumerator(region, Estimator(statistics))
    if len(enumerator.bound) > _MAX_COLUMNS:
        for operator in region.operators:
            chain.add(operator)
        return
    for action in enumerator.best().actions:
        action(chain)


Action = Callable[[EagerAggregator], None]


@dataclass(frozen=True, slots=True)
class _State:
    cost: float
    rows: float
    """For each row that enters the region."""
    unbound: frozenset[Var]
    filters: tuple[int, ...]
    """Those that are still to be applied."""
    origins: dict[Var, Origin]
    """In the order in which the nodes were bound."""
    actions: tuple[Action, ...]

    @property
    def priority(self) -> float:
        return self.cost + self.rows * _FUTURE_ROW_COST


class _Enumerator:
    def __init__(self, region: JoinRegion, estimator: Estimator) -> None:
        self.region, self.estimator = region, estimator
        operators = region.operators
        self.hops = [
            estimator.hop(o) for o in operators if isinstance(o, ops.Expand | ops.ExpandInto)
        ]
        self.seeks = {o.node: o for o in operators if isinstance(o, ops.NodeKeySeek)}
        self.predicates = [o.predicate for o in operators if isinstance(o, ops.Filter)]
        self.reads = [reads(predicate) for predicate in self.predicates]
        self.selectivities = [estimator.selectivity(predicate) for predicate in self.predicates]
        self.bound = frozenset().union(*map(ops.binds, operators))
        self.nodes = sorted(self.bound - {hop.edge for hop in self.hops}, key=lambda v: v.number)

    def best(self) -> _State:
        """States that have bound as many columns compete, and only the best of those go on."""
        start = _State(0, 1, self.bound, tuple(range(len(self.predicates))), {}, ())
        waiting = defaultdict[int, dict[frozenset[Var], _State]](dict)
        waiting[len(self.bound)][self.bound] = self._filtered(start)
        for left in range(len(self.bound), 0, -1):
            ranked = sorted(waiting[left].values(), key=lambda state: state.priority)
            for state in ranked[: _SEARCH_BUDGET // len(self.bound) ** 2]:
                for moved in map(self._filtered, self._moves(state)):
                    same_columns = waiting[len(moved.unbound)]
                    best = same_columns.get(moved.unbound)
                    if not best or moved.priority < best.priority:
                        same_columns[moved.unbound] = moved
        return waiting[0][frozenset()]

    def _moves(self, state: _State) -> Iterator[_State]:
        open_hops = [hop for hop in self.hops if hop.edge in state.unbound]
        closing = [hop for hop in open_hops if not {hop.source, hop.target} & state.unbound]
        if closing:  # it can only leave fewer rows, parallel relationships aside
            yield self._expand_into(state, closing[0])
            return
        outgoing = [
            way
            for hop in open_hops
            for way in (hop, hop.reversed)
            if way.source not in state.unbound and way.target not in self.seeks
        ]
        for before in (state, *self._aggregated(state)) if outgoing else ():
            yield from (self._expand(before, way) for way in outgoing)
        for node in self.nodes:
            if node not in state.unbound:
                continue
            if seek := self.seeks.get(node):
                if not reads(seek.key) & state.unbound:
                    yield _then(state, _SEEK, 1, _adding(seek), {node: AccessPath.GIVEN})
                continue
            found = self._scan(state, node)
            if not outgoing or self._filtered(found).rows <= _FEW_NODES * state.rows:
                yield found
        for hop in open_hops:
            for found in self._scan_edges(state, hop):
                if not outgoing or self._filtered(found).rows <= _FEW_NODES * state.rows:
                    yield found

    def _scan(self, state: _State, node: Var) -> _State:
        size, pending = self.estimator.size(node), [self.predicates[n] for n in state.filters]
        condition = self.estimator.best_condition(
            node, pending, lambda e: not reads(e) & state.unbound
        )
        if condition and condition.name and self.estimator.can_index(node, condition):
            # Its filter follows, and takes the rows down to those that the index gives.
            action = _adding(ops.IndexScan(_START, condition.name, condition.value, node))
            cost = _SEEK + _EXPAND * size * self.estimator.selectivity(condition.predicate)
            return _then(state, cost - size * _FILTER, size, action, {node: AccessPath.BY_VALUE})
        origin = AccessPath.BY_VALUE if condition else AccessPath.SCANNED
        return _then(state, size * _SCAN, size, _adding(ops.Scan(_START, node)), {node: origin})

    def _scan_edges(self, state: _State, way: Hop) -> Iterator[_State]:
        """From the edge tables, if some filter is on the relationship and neither end is known."""
        ends, hop = {way.source, way.target}, way.forward
        if not hop or len(ends & state.unbound - self.seeks.keys()) < 2:
            return
        edge, binds = hop.edge, (hop.source, hop.edge, hop.target)
        pending = [
            self.predicates[n] for n in state.filters if self.reads[n] & state.unbound == {edge}
        ]
        if not pending:
            return
        size, is_ready = self.estimator.size(edge), lambda e: not reads(e) & state.unbound
        scan: Plan = ops.EdgeScan(_START, *binds)
        cost: float = size * _SCAN
        condition = self.estimator.best_condition(edge, pending, is_ready)
        if condition and condition.name and self.estimator.can_index(edge, condition):
            scan = ops.EdgeIndexScan(_START, condition.name, condition.value, *binds)
            found = size * self.estimator.selectivity(condition.predicate)
            cost = _SEEK + _EXPAND * found - size * _FILTER
        origins: dict[Var, Origin] = {hop.source: hop.reverse_adj_lists, hop.target: hop.adj_lists}
        tests = self.estimator.tests_of_ends(hop)
        yield _then(state, cost, size, _adding(scan, *tests), origins, edge)

    def _expand(self, state: _State, hop: Hop) -> _State:
        origin = state.origins.get(hop.source, AccessPath.GIVEN)
        degree, access = self.estimator.degree(hop, origin), self._access_cost(state, hop.source)
        binds: dict[Var, Origin] = {hop.target: hop.adj_lists}
        used = self._used_already(state, hop)
        rest = replace(state, filters=tuple(n for n in state.filters if n not in used))
        if self._is_only_counted(rest, hop):
            multiply = partial(_multiply_by, degree=degree_without(hop, [*used.values()]))
            return _then(rest, _DEGREE * access, min(degree, 1), multiply, binds, hop.edge)
        state, edge_filter, share = self._filtered_first(state, hop, state.rows * degree)
        expand = ops.Expand(_START, hop.source, hop.adj_lists, hop.edge, hop.target)
        misses = self.region.properties[hop.target] * (
            self.estimator.access_cost(hop.target, hop.adj_lists) - 1
        )
        cost = (_EDGE if degree <= 1 else _EXPAND) * access
        cost += (_EDGE + _FILTER * misses) * degree * share
        action = _adding(replace(expand, edge_filter=edge_filter))
        return _then(state, cost, degree * share, action, binds, hop.edge)

    def _expand_into(self, state: _State, hop: Hop) -> _State:
        def degree(way: Hop) -> float:
            return self.estimator.degree(way, state.origins.get(way.source, AccessPath.GIVEN))

        hop = min(hop, hop.reversed, key=degree)
        selectivity = min(1, degree(hop) * degree(hop.reversed) / self.estimator.edge_count(hop))
        state, edge_filter, share = self._filtered_first(state, hop, state.rows * _EXPAND_INTO)
        ends = hop.source, hop.target
        action = _adding(ops.ExpandInto(_START, *ends, hop.adj_lists, hop.edge, edge_filter))
        cost = _EXPAND_INTO * self._access_cost(state, hop.source)
        return _then(state, cost, selectivity * share, action, {}, hop.edge)

    def _filtered_first(
        self, state: _State, hop: Hop, visits: float
    ) -> tuple[_State, Expr | None, float]:
        """Where a hop meets each relationship several times, its filters on them come beforehand.

        Gives the state without those filters, their conjunction, and the share that passes.
        """
        own = [n for n in state.filters if self.reads[n] == {hop.edge}]
        if not (own and self.region.may_copy and self.region.has_one_input_row):
            return state, None, 1
        edges = self.estimator.edge_count(hop)
        share = math.prod(self.selectivities[n] for n in own)
        is_plain = all(len(adj_list.neighbour_tables) == 1 for adj_list in hop.adj_lists)
        fits = 0 < len(hop.adj_lists) <= _MAX_COPIED_LISTS and edges <= _MAX_COPIED_EDGES
        if not (is_plain and fits) or visits * (1 - share) < 2 * edges:
            return state, None, 1
        filters = tuple(n for n in state.filters if n not in own)
        state = replace(state, cost=state.cost + edges * _EDGE, filters=filters)
        return state, all_of(*(self.predicates[n] for n in own)), share

    def _filtered(self, state: _State) -> _State:
        cost, rows, waiting, actions = state.cost, state.rows, [], [*state.actions]
        for number in state.filters:
            if self.reads[number] & state.unbound:
                waiting.append(number)
                continue
            access = max((self._access_cost(state, var) for var in self.reads[number]), default=1)
            cost, rows = cost + rows * (_FILTER * access), rows * self.selectivities[number]
            actions.append(_adding(ops.Filter(_START, self.predicates[number])))
        return _State(cost, rows, state.unbound, tuple(waiting), state.origins, tuple(actions))

    def _access_cost(self, state: _State, var: Var) -> float:
        return self.estimator.access_cost(var, state.origins.get(var, AccessPath.GIVEN))

    # Eager aggregation

    def _needed(self, state: _State, besides: Hop | None = None) -> set[Var]:
        """The columns that anything still to come reads."""
        needed = set(self.region.wanted).union(*(self.reads[n] for n in state.filters))
        for hop in self.hops:
            if hop.edge in state.unbound and not (besides and hop.edge == besides.edge):
                needed |= {hop.source, hop.target}
        return needed.union(*(reads(o.key) for o in self.seeks.values() if o.node in state.unbound))

    def _used_already(self, state: _State, hop: Hop) -> dict[int, Hop]:
        """The earlier hops whose relationships it must not take, by the filters that say so."""
        earlier = {other.edge: other for other in self.hops if other.edge not in state.unbound}
        others = ((n, differs_from(self.predicates[n], hop.edge)) for n in state.filters)
        return {
            n: earlier[edge] for n, edge in others if edge and edge in earlier and hop.adj_lists
        }

    def _is_only_counted(self, state: _State, hop: Hop) -> bool:
        return (
            self.region.duplicates is not Duplicates.KEPT
            and leads_only_to(hop.adj_lists, hop.target)
            and not {hop.edge, hop.target} & self._needed(state, besides=hop)
        )

    def _aggregated(self, state: _State) -> Iterator[_State]:
        """The rows grouped by the columns that are still needed, if that leaves far fewer."""
        if self.region.duplicates is Duplicates.KEPT or not self.region.has_one_input_row:
            return
        live = self._needed(state) - state.unbound
        if not live or not all(map(is_stored_node, live)):
            return
        groups = math.prod(
            self.estimator.distinct_nodes(var, state.origins.get(var)) for var in live
        )
        if 2 * groups < state.rows and groups <= _MAX_GROUPS:
            keys = tuple(sorted(live, key=lambda var: var.number))
            counted = self.region.duplicates is Duplicates.COUNTED
            action = partial(EagerAggregator.aggregate, keys=keys, counted=counted)
            aggregated = _then(state, _AGGREGATE, groups / state.rows, action, {})
            grouped = {
                var: AccessPath.GROUPED for var in keys if isinstance(state.origins.get(var), tuple)
            }
            yield replace(aggregated, origins=state.origins | grouped)


def _then(
    state: _State,
    cost: float,
    growth: float,
    action: Action,
    nodes: dict[Var, Origin],
    edge: Var | None = None,
) -> _State:
    """`cost` and `growth` are for each row."""
    return _State(
        state.cost + state.rows * cost,
        state.rows * growth,
        state.unbound - {*nodes, edge},
        state.filters,
        state.origins | nodes,
        (*state.actions, action),
    )


def _adding(*operators: Plan) -> Action:
    def add(chain: EagerAggregator) -> None:
        for operator in operators:
            chain.add(operator)

    return add


def _multiply_by(chain: EagerAggregator, degree: Expr) -> None:
    column = chain.column(degree, "degree")
    chain.add(ops.Filter(_START, is_positive(column)))
    chain.add(ops.Multiplicity(_START, column))
