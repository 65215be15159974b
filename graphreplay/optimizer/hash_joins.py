"""Joining two plans for parts of a pattern, on the nodes that they share and on equal values."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace

from graphreplay.common import types
from graphreplay.common.types import INTEGER, DecimalType, Entity
from graphreplay.optimizer import access_paths
from graphreplay.optimizer.cardinality import CACHE_MISS_COST, CACHED_NODES
from graphreplay.optimizer.eager_aggregation import Duplicates
from graphreplay.optimizer.partial_plans import Cost, PartialPlan
from graphreplay.optimizer.query_graph import Columns, Predicate, QueryGraph
from graphreplay.plan import operators as ops
from graphreplay.plan import physical, tree
from graphreplay.plan.analysis import can_fail, reads, walk
from graphreplay.plan.expressions import Call, Const, Expr, NamedParam, Op, Var, in_order

_START = ops.Start()
_SETS = 100
"""A guess at the size of a batch."""
_KERNELS_COST = 50_000
"""Of the kernels that a join on nodes adds, however few its rows."""
_MAX_BUILT_ROWS = 1 << 24
"""Hops can do in bounded memory what a join on nodes does."""
_EXACT = (INTEGER, types.STRING, types.BOOLEAN, types.DATE)


@dataclass(frozen=True)
class _Equality:
    predicate: Predicate
    key: Expr
    other_key: Expr
    reads: Columns
    other_reads: Columns

    @property
    def is_exact(self) -> bool:
        """Whether a hash table finds just the values that are equal, as it does not for NaN."""
        return self.key.type in _EXACT or isinstance(self.key.type, Entity | DecimalType)


@dataclass(frozen=True)
class _Side:
    state: PartialPlan
    bound: Columns
    needed: set[Var]
    joins_nodes: bool
    is_shared: bool


def _equalities(graph: QueryGraph) -> Iterator[_Equality]:
    """With a side that reads only the pattern. Just a batch has use for a fixed other side."""
    for predicate in graph.predicates:
        match predicate.expr:
            case Call(op=Op.EQUAL, args=(left, right)) if not predicate.can_raise:
                for key, other_key in ((left, right), (right, left)):
                    own, other = reads(key), reads(other_key)
                    is_disjoint = other and other <= graph.columns and not own & other
                    if is_disjoint and (own or _shares_scans(graph)):
                        yield _Equality(predicate, key, other_key, own, other)


def _shares_scans(graph: QueryGraph) -> bool:
    return graph.planning.is_batched and graph.planning.is_large


def _joins_nodes(state: PartialPlan, hops: int = 2) -> bool:
    """For a single hop, its adjacency lists are the hash table that a join would build."""
    planning = state.graph.planning
    done = sum(
        2 if h.link.var_length else 1 for h in state.graph.hops if h.edge not in state.unbound
    )
    may_hold = planning.is_large and planning.may_copy and not state.graph.is_limited
    return may_hold and state.knows_rows and done >= hops


def may_help(best: PartialPlan) -> bool:
    """Whether a join could beat `best`, which has none."""
    if best.cost > _KERNELS_COST and _joins_nodes(best, hops=4):
        return True
    return any(_equalities(best.graph))


class Joins:
    """`sides` read no input row. `walked` has the plans without joins, by their unbound columns."""

    def __init__(
        self,
        start: PartialPlan,
        sides: Iterable[PartialPlan],
        walked: Mapping[Columns, PartialPlan],
    ) -> None:
        self._graph, self._walked = start.graph, walked
        self._equalities = [*_equalities(self._graph)]
        self._nodes = frozenset(self._graph.nodes)
        self.ceiling = walked[self._graph.lists].priority
        """No plan that costs as much is of use."""
        useful = (side for side in sides if side.priority < self.ceiling and not side.holds_trails)
        self._sides = [*map(self._side, useful)]
        if _shares_scans(self._graph):
            self._sides += (self._side(scan, True) for scan in self._plain_scans(start))

    def _side(self, state: PartialPlan, is_shared: bool = False) -> _Side:
        bound = self._graph.columns - state.unbound
        return _Side(state, bound, state.needed(), _joins_nodes(state), is_shared)

    def _plain_scans(self, start: PartialPlan) -> Iterator[PartialPlan]:
        """Without their filters and indexes, which read the parameters."""
        alone = replace(start, rows=1, pending=frozenset())
        scans = [access_paths.scan_nodes(alone, node) for node in self._graph.nodes]
        for hop in self._graph.hops:
            if not hop.link.var_length and len({hop.source, hop.target} & self._nodes) == 2:
                scans.append(access_paths.scan_all_edges(alone, hop))
        return (replace(scan, pending=start.pending) for scan in scans)

    def after(self, state: PartialPlan) -> Iterator[PartialPlan]:
        needed, joins_nodes = state.needed(), _joins_nodes(state)
        for side in self._sides:
            if not side.is_shared and state.priority + side.state.priority >= self.ceiling:
                continue
            shared = side.bound - state.unbound
            if shared == side.bound or not shared <= self._nodes & needed & side.needed:
                continue
            if shared and not (joins_nodes and side.joins_nodes):
                continue
            equalities = [each for each in self._equalities if self._joins(each, state, side)]
            if (shared or equalities) and (joined := self._join(state, side, shared, equalities)):
                yield joined

    def _joins(self, equality: _Equality, state: PartialPlan, side: _Side) -> bool:
        predicate, own = equality.predicate, side.bound & state.unbound
        if side.is_shared and any(
            isinstance(e, Const | NamedParam) for e in walk(equality.other_key)
        ):
            return False
        return (
            predicate in state.pending & side.state.pending
            and equality.other_reads <= own
            and state.has(predicate.waits_for - equality.other_reads)
            and not can_fail(equality.other_key)
        )

    def _join(
        self, state: PartialPlan, side: _Side, shared: Columns, equalities: list[_Equality]
    ) -> PartialPlan | None:
        graph, other = self._graph, side.state
        new, nodes = side.bound - shared, in_order(shared)
        rows = self._rows(state, other, shared, equalities)
        builds_input = side.is_shared or (state.knows_rows and state.rows < other.rows)
        builds_input &= not state.holds_trails
        if (side.is_shared and not builds_input) or (
            shared and min(state.rows, other.rows) > _MAX_BUILT_ROWS
        ):
            return None

        pending = (state.pending & other.pending) - {e.predicate for e in equalities if e.is_exact}
        joined = replace(state, pending=pending, unbound=state.unbound - new)
        columns = in_order(joined.needed() & new)
        keys = (*nodes, *(equality.key for equality in equalities))
        other_keys = (*nodes, *(equality.other_key for equality in equalities))
        join = physical.HashJoin(_START, other.plan, keys, other_keys, columns)
        is_counted = graph.duplicates is not Duplicates.KEPT and not columns and rows > other.rows
        steps: list[ops.Plan]
        if is_counted and not (side.is_shared or _has_multiplicity(other)):
            matches = graph.planning.new_var(INTEGER, False, "matches")
            steps = [replace(join, matches=matches), physical.Multiplicity(_START, matches)]
            builds_input, rows = False, min(rows, state.rows)
        else:
            steps = [replace(join, builds_input=builds_input, is_shared=side.is_shared)]

        built, probed = (state.rows, other.rows) if builds_input else (other.rows, state.rows)
        misses = CACHE_MISS_COST if built > CACHED_NODES else 1
        once = other.cost + Cost.PROBE * misses * probed
        cost = (Cost.BUILD * built + Cost.EXPAND * rows) * misses + _KERNELS_COST * bool(shared)
        cost += once / _SETS if side.is_shared else once
        for equality in equalities:
            if not equality.is_exact:  # its filter follows, and is in the estimate already
                steps.append(ops.Filter(_START, equality.predicate.expr))
        joined = joined.then(*steps).without(equality.predicate for equality in equalities)
        joined = replace(joined, cost=state.cost + cost, rows=rows)
        origins = {node: other.origin(node) for node in new & self._nodes}
        return joined.binding(origins, *new)

    def _rows(
        self, state: PartialPlan, other: PartialPlan, shared: Columns, equalities: list[_Equality]
    ) -> float:
        """On a skewed graph, walking gives a better estimate of a join on nodes than sizes do."""
        estimator = self._graph.planning.estimator
        in_both = (
            p for p in self._graph.predicates if not (p in state.pending or p in other.pending)
        )
        rows = state.rows * other.rows / math.prod(p.selectivity or 1 for p in in_both)
        rows *= math.prod(equality.predicate.selectivity for equality in equalities)
        rows /= math.prod(map(estimator.size, shared))
        walked = self._walked.get(state.unbound & other.unbound) if shared else None
        return max(rows, walked.rows) if walked else rows


def _has_multiplicity(state: PartialPlan) -> bool:
    return any(isinstance(step, physical.Multiplicity) for step in tree.chain(state.plan))
