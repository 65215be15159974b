"""The order of scans, hops and filters, by a search for the least estimated cost.

The clauses that they came from make no difference, as all that ties them together is in filters.
"""

from __future__ import annotations

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial

from graphreplay.common.types import INTEGER, Entity, Kind
from graphreplay.optimizer.cardinality import AccessPath, Arrival, Estimates, Hop
from graphreplay.optimizer.eager_aggregation import Repeats
from graphreplay.optimizer.steps import Steps
from graphreplay.plan import operators as ops
from graphreplay.plan.analysis import can_fail, reads
from graphreplay.plan.expressions import Const, Degree, Expr, Op, Var, test
from graphreplay.plan.operators import Plan
from graphreplay.plan.patterns import leads_only_to, tables_of
from graphreplay.storage.statistics import Statistics

_START = ops.Start()
_MOST_COLUMNS = 41
"""Those of a chain of twenty hops. A larger run stays in the order that it has."""
_EFFORT = 6000
"""Bounds the steps of a search, times the states that go on from each, times their moves."""
_FEW_NODES = 16
"""So few may be paired with every row, although a relationship could be followed instead."""
_MOST_MERGED_ROWS = 1 << 24

# Nanoseconds on a CPU core, roughly.
_SCAN, _FILTER, _DEGREE, _EDGE, _CONNECT, _EXPAND, _LOOKUP, _MERGE = 1, 2, 3, 3, 6, 8, 30, 25
_STILL_TO_COME = 20
"""What a row is taken to cost later, when two ways to the same point are compared."""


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
    is_alone: bool
    """Whether only one row enters it, so that its estimates are of all that it makes."""
    repeats: Repeats
    properties: Counter[Expr]
    """How many of each entity's properties the plan reads."""


def reorder(run: JoinRegion, statistics: Statistics, steps: Steps) -> None:
    """Add to `steps` what gives the rows of `run`."""
    search = _Enumerator(run, Estimates(statistics))
    if len(search.bound) > _MOST_COLUMNS:
        for operator in run.operators:
            steps.add(operator)
        return
    for action in search.best().actions:
        action(steps)


Action = Callable[[Steps], None]


@dataclass(frozen=True, slots=True)
class _State:
    cost: float
    rows: float
    """For each row that enters the run."""
    unbound: frozenset[Var]
    filters: tuple[int, ...]
    """Those that are still to be applied."""
    arrivals: dict[Var, Arrival]
    """In the order in which the nodes were bound."""
    actions: tuple[Action, ...]

    @property
    def outlook(self) -> float:
        return self.cost + self.rows * _STILL_TO_COME


class _Enumerator:
    def __init__(self, run: JoinRegion, estimates: Estimates) -> None:
        self.run, self.estimates = run, estimates
        operators = run.operators
        self.hops = [
            estimates.hop(o) for o in operators if isinstance(o, ops.Expand | ops.ExpandInto)
        ]
        self.lookups = {o.node: o for o in operators if isinstance(o, ops.NodeKeySeek)}
        self.predicates = [o.predicate for o in operators if isinstance(o, ops.Filter)]
        self.reads = [reads(predicate) for predicate in self.predicates]
        self.rates = [estimates.pass_rate(predicate) for predicate in self.predicates]
        self.bound = frozenset().union(*map(ops.binds, operators))
        self.nodes = sorted(self.bound - {hop.edge for hop in self.hops}, key=lambda v: v.number)

    def best(self) -> _State:
        """States that have bound as many columns compete, and only the best of those go on."""
        start = _State(0, 1, self.bound, tuple(range(len(self.predicates))), {}, ())
        waiting = defaultdict[int, dict[frozenset[Var], _State]](dict)
        waiting[len(self.bound)][self.bound] = self._filtered(start)
        for left in range(len(self.bound), 0, -1):
            ranked = sorted(waiting[left].values(), key=lambda state: state.outlook)
            for state in ranked[: _EFFORT // len(self.bound) ** 2]:
                for moved in map(self._filtered, self._moves(state)):
                    rivals = waiting[len(moved.unbound)]
                    rival = rivals.get(moved.unbound)
                    if not rival or moved.outlook < rival.outlook:
                        rivals[moved.unbound] = moved
        return waiting[0][frozenset()]

    def _moves(self, state: _State) -> Iterator[_State]:
        open_hops = [hop for hop in self.hops if hop.edge in state.unbound]
        closing = [hop for hop in open_hops if not {hop.source, hop.target} & state.unbound]
        if closing:  # it can only leave fewer rows, parallel relationships aside
            yield self._connect(state, closing[0])
            return
        ways = [
            way
            for hop in open_hops
            for way in (hop, hop.reversed)
            if way.source not in state.unbound and way.target not in self.lookups
        ]
        for before in (state, *self._merged(state)) if ways else ():
            yield from (self._follow(before, way) for way in ways)
        for node in self.nodes:
            if node not in state.unbound:
                continue
            if lookup := self.lookups.get(node):
                if not reads(lookup.key) & state.unbound:
                    yield _then(state, _LOOKUP, 1, _adding(lookup), {node: AccessPath.GIVEN})
                continue
            found = self._find(state, node)
            if not ways or self._filtered(found).rows <= _FEW_NODES * state.rows:
                yield found

    def _find(self, state: _State, node: Var) -> _State:
        size, pending = self.estimates.size(node), [self.predicates[n] for n in state.filters]
        choice = self.estimates.best_choice(node, pending, lambda e: not reads(e) & state.unbound)
        if choice and choice.name and self.estimates.can_index(node, choice):
            # Its filter follows, and takes the rows down to those that the index gives.
            action = _adding(ops.IndexScan(_START, choice.name, choice.value, node))
            cost = _LOOKUP + _EXPAND * size * self.estimates.pass_rate(choice.predicate)
            return _then(state, cost - size * _FILTER, size, action, {node: AccessPath.BY_VALUE})
        origin = AccessPath.BY_VALUE if choice else AccessPath.SCANNED
        return _then(state, size * _SCAN, size, _adding(ops.Scan(_START, node)), {node: origin})

    def _follow(self, state: _State, hop: Hop) -> _State:
        arrival = state.arrivals.get(hop.source, AccessPath.GIVEN)
        degree, touch = self.estimates.degree(hop, arrival), self._touch(state, hop.source)
        binds: dict[Var, Arrival] = {hop.target: hop.adj_lists}
        if self._is_only_counted(state, hop):
            weigh = partial(_weigh, hop=hop)
            return _then(state, _DEGREE * touch, min(degree, 1), weigh, binds, hop.edge)
        action = _adding(ops.Expand(_START, hop.source, hop.adj_lists, hop.edge, hop.target))
        misses = self.run.properties[hop.target] * (
            self.estimates.touch(hop.target, hop.adj_lists) - 1
        )
        cost = (_EDGE if degree <= 1 else _EXPAND) * touch + (_EDGE + _FILTER * misses) * degree
        return _then(state, cost, degree, action, binds, hop.edge)

    def _connect(self, state: _State, hop: Hop) -> _State:
        def degree(way: Hop) -> float:
            return self.estimates.degree(way, state.arrivals.get(way.source, AccessPath.GIVEN))

        hop = min(hop, hop.reversed, key=degree)
        rate = min(1, degree(hop) * degree(hop.reversed) / self.estimates.edge_count(hop))
        action = _adding(ops.ExpandInto(_START, hop.source, hop.target, hop.adj_lists, hop.edge))
        return _then(state, _CONNECT * self._touch(state, hop.source), rate, action, {}, hop.edge)

    def _filtered(self, state: _State) -> _State:
        cost, rows, waiting, actions = state.cost, state.rows, [], [*state.actions]
        for number in state.filters:
            if self.reads[number] & state.unbound:
                waiting.append(number)
                continue
            touch = max((self._touch(state, var) for var in self.reads[number]), default=1)
            cost, rows = cost + rows * (_FILTER * touch), rows * self.rates[number]
            actions.append(_adding(ops.Filter(_START, self.predicates[number])))
        return _State(cost, rows, state.unbound, tuple(waiting), state.arrivals, tuple(actions))

    def _touch(self, state: _State, var: Var) -> float:
        return self.estimates.touch(var, state.arrivals.get(var, AccessPath.GIVEN))

    # Rows that stand for many

    def _needed(self, state: _State, besides: Hop | None = None) -> set[Var]:
        """The columns that anything still to come reads."""
        needed = set(self.run.wanted).union(*(self.reads[n] for n in state.filters))
        for hop in self.hops:
            if hop.edge in state.unbound and not (besides and hop.edge == besides.edge):
                needed |= {hop.source, hop.target}
        return needed.union(
            *(reads(o.key) for o in self.lookups.values() if o.node in state.unbound)
        )

    def _is_only_counted(self, state: _State, hop: Hop) -> bool:
        return (
            self.run.repeats is not Repeats.KEPT
            and leads_only_to(hop.adj_lists, hop.target)
            and not {hop.edge, hop.target} & self._needed(state, besides=hop)
        )

    def _merged(self, state: _State) -> Iterator[_State]:
        """The same rows with those that are alike made one, if that leaves far fewer."""
        if self.run.repeats is Repeats.KEPT or not self.run.is_alone:
            return
        live = self._needed(state) - state.unbound
        if not live or not all(map(_is_node, live)):
            return
        kinds = math.prod(self.estimates.variety(var, state.arrivals.get(var)) for var in live)
        if 2 * kinds < state.rows and kinds <= _MOST_MERGED_ROWS:
            keys = tuple(sorted(live, key=lambda var: var.number))
            action = partial(Steps.merge, keys=keys, counted=self.run.repeats is Repeats.COUNTED)
            merged = _then(state, _MERGE, kinds / state.rows, action, {})
            spread = {
                var: AccessPath.SPREAD for var in keys if isinstance(state.arrivals.get(var), tuple)
            }
            yield replace(merged, arrivals=state.arrivals | spread)


def _then(
    state: _State,
    cost: float,
    growth: float,
    action: Action,
    nodes: dict[Var, Arrival],
    edge: Var | None = None,
) -> _State:
    """`cost` and `growth` are for each row."""
    return _State(
        state.cost + state.rows * cost,
        state.rows * growth,
        state.unbound - {*nodes, edge},
        state.filters,
        state.arrivals | nodes,
        (*state.actions, action),
    )


def _adding(operator: Plan) -> Action:
    return lambda steps: steps.add(operator)


def _weigh(steps: Steps, hop: Hop) -> None:
    degree: Expr = steps.column(Degree(hop.source, None, hop.adj_lists), "degree")
    steps.add(ops.Filter(_START, test(Op.LESS, Const(0, INTEGER), degree)))
    steps.add(ops.Multiplicity(_START, degree))


def _is_node(var: Var) -> bool:
    return isinstance(var.type, Entity) and var.type.kind is Kind.NODE and bool(tables_of(var))
