"""Choices that change how kernels loop, and not what they give.

They are pulling, listed columns, inline hops, prefetching, top-k thresholds, and semi-join filters.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from itertools import takewhile

from graphreplay.common import types
from graphreplay.optimizer.cardinality import CACHED_NODES
from graphreplay.optimizer.rewrites import everywhere, prune
from graphreplay.optimizer.scan_filters import skip_blocks, vectorised
from graphreplay.plan import operators as ops
from graphreplay.plan import physical, tree
from graphreplay.plan.analysis import can_raise, rewrite, walk
from graphreplay.plan.expressions import (
    Adjacent,
    Const,
    Degree,
    Expr,
    Op,
    Property,
    SemiJoinTest,
    Var,
    case_when,
    test,
)
from graphreplay.plan.operators import Plan
from graphreplay.plan.patterns import Selector, reversed_adj_lists, reversed_between, tables_of
from graphreplay.storage.encodings import is_ranked
from graphreplay.storage.statistics import Statistics
from graphreplay.storage.store import AdjacencyList

_Lookup = tuple[Var, Var, tuple[AdjacencyList, ...]]

_INLINE_BOUNDS = (1, 64, 1 << 16)
"""How many rows a kernel's own loops may make of one: few bounds, so that graphs share shapes.

The last is for where no frontier has to hold them, and keeps a kernel quick to cancel.
"""
_SHORT_LIST = 8
_MANY_ROWS = 1 << 16
_DENSE_DEGREE, _MIN_PULLED_EDGES = 6, 1 << 16
_NEW_KERNEL = (
    *(physical.Scan, physical.EdgeScan, physical.IndexScan, physical.EdgeIndexScan),
    *(ops.Unwind, physical.Expand, physical.Intersect, physical.HashJoin),
    *(physical.VarLengthExpand, physical.PathSearch),
)
_SINKS = (ops.Aggregate, ops.Sort, ops.Apply, ops.Output)


def tune_loops(plan: Plan, statistics: Statistics) -> Plan:
    """A GPU's thread sees too few rows to learn from, and its warp waits for the longest list."""
    plan = everywhere(partial(_allow_pull, statistics=statistics), plan)
    plan = everywhere(partial(_read_in_list_order, statistics=statistics), plan)
    plan = skip_blocks(plan, statistics)
    if statistics.store.memory.is_gpu:
        plan = everywhere(partial(_share_top_k_threshold, statistics=statistics), plan)
        return everywhere(partial(_inline_single, statistics=statistics), plan)
    return _tune_for_cpu(everywhere(_add_top_k_threshold, plan), statistics)


def _allow_pull(plan: Plan, wanted: frozenset[Var], statistics: Statistics) -> Plan | None:
    """Only on a dense graph can one level of a search hold several edges for each node."""
    if not isinstance(plan, physical.VarLengthExpand) or plan.selector is not Selector.ENDS:
        return None
    if plan.pull or plan.goal or plan.predicate:
        return None
    back = reversed_adj_lists(statistics.store, plan.adj_lists)
    if set(reversed_adj_lists(statistics.store, back)) != set(plan.adj_lists):
        return None  # it leaves out a part of an edge table, which pulling would not
    nodes = sum(statistics.size((adj_list.source_table,)) for adj_list in back)
    is_dense = statistics.edge_count(plan.adj_lists) >= max(
        _DENSE_DEGREE * nodes, _MIN_PULLED_EDGES
    )
    return replace(plan, pull=back) if is_dense else None


def _read_in_list_order(plan: Plan, wanted: frozenset[Var], statistics: Statistics) -> Plan | None:
    """A search tests all the relationships of a node, and each would be a cache miss."""
    if not isinstance(plan, physical.VarLengthExpand | physical.PathSearch) or plan.is_listed:
        return None
    steps: Sequence[physical.VarLengthExpand | physical.Transition]
    if isinstance(plan, physical.PathSearch):
        steps = [step for repetition in plan.repetitions for step in repetition.transitions]
    else:
        steps = [plan] if plan.predicate else []
    is_large = any(statistics.edge_count(step.adj_lists) > CACHED_NODES for step in steps)
    is_vectorised = not statistics.store.memory.is_gpu
    return replace(plan, is_listed=True, is_vectorised=is_vectorised) if is_large else None


def _inline_single(plan: Plan, wanted: frozenset[Var], statistics: Statistics) -> Plan | None:
    if (
        isinstance(plan, physical.Expand)
        and not plan.inline
        and statistics.most_edges(plan.adj_lists) <= 1
    ):
        return replace(plan, inline=1)
    return None


def _share_top_k_threshold(
    plan: Plan, wanted: frozenset[Var], statistics: Statistics
) -> Plan | None:
    """A shared threshold is reset for each run, which only a scan of many rows pays for."""
    if not isinstance(plan, ops.Sort):
        return None
    below = takewhile(lambda step: not isinstance(step, _SINKS), reversed(tree.chain(plan.input)))
    is_large = any(
        isinstance(step, physical.EdgeScan)
        or (isinstance(step, physical.Scan) and statistics.size(tables_of(step.node)) >= _MANY_ROWS)
        for step in below
    )
    return _add_top_k_threshold(plan, wanted, is_shared=True) if is_large else None


def _add_top_k_threshold(
    plan: Plan, wanted: frozenset[Var], is_shared: bool = False
) -> Plan | None:
    """Before a top-k, drop rows by its first key, and only then compute their other columns."""
    if not isinstance(plan, ops.Sort) or not plan.limit or not plan.keys:
        return None
    key, below = plan.keys[0], plan.input
    if not is_ranked(key.value.type) or any(
        isinstance(s, physical.TopKThreshold) and s.key == key for s in tree.chain(below)
    ):
        return None
    operators: list[Plan] = [physical.TopKThreshold(below, key, plan.skip, plan.limit, is_shared)]
    if isinstance(below, ops.Project) and not any(map(can_raise, below.values)):
        first = frozenset([key.value])
        early, late = (prune(below, own) or below for own in (first, tree.binds(below) - first))
        operators = [part for part in (early, *operators, late) if part is not below.input]
        below = below.input
    return tree.linked([*tree.chain(below)[1:], *operators, plan])


def _tune_for_cpu(plan: Plan, statistics: Statistics) -> Plan:
    operators, tuned = tree.chain(plan)[1:], list[Plan]()
    bound_at: dict[Var, int] = {}
    fan_out: int | None = None
    """The rows that the kernel's loops have made of one so far, if it drains a frontier."""
    for position, operator in enumerate(operators):
        inner = [_tune_for_cpu(sub, statistics) for sub, _ in tree.subplans(operator, frozenset())]
        operator = tree.with_subplans(operator, inner)
        if isinstance(operator, physical.Scan | physical.EdgeScan):
            operator = vectorised(operator, operators[position + 1 :])
        if isinstance(operator, physical.Expand):
            operator = _inline_or_prefetch(operator, fan_out, operators[position + 1 :], statistics)
        if isinstance(operator, physical.Expand) and operator.inline:
            fan_out = fan_out and fan_out * operator.inline
        elif isinstance(operator, _NEW_KERNEL + _SINKS):
            fan_out = 1 if isinstance(operator, _NEW_KERNEL) else None
        _SemiJoinFilters(statistics, bound_at).append(tuned, operator)
        bound_at |= dict.fromkeys(tree.binds(operator), position + 1)
    return tree.linked(tuned)


def _inline_or_prefetch(
    hop: physical.Expand, fan_out: int | None, rest: Sequence[Plan], statistics: Statistics
) -> Plan:
    """A frontier costs a kernel, and a write and a read for each row. Short lists do without.

    Only a kernel that drains a frontier can be run in chunks, or stopped early by a LIMIT, so no
    other may multiply rows on their way to those.
    """
    edges, most = statistics.edge_count(hop.adj_lists), statistics.most_edges(hop.adj_lists)
    following = next((s for s in rest if isinstance(s, (*_NEW_KERNEL, *_SINKS, ops.Limit))), None)
    is_short = edges <= _SHORT_LIST * statistics.size(tables_of(hop.source))
    budget = (
        _INLINE_BOUNDS[2]
        if is_short and isinstance(following, _SINKS)
        else _INLINE_BOUNDS[1]
        if fan_out
        else 1
    )
    bound = next((bound for bound in _INLINE_BOUNDS if most <= bound), None)
    if bound and (bound == 1 or (fan_out or 1) * bound <= budget):
        return replace(hop, inline=bound)
    is_read = any(
        isinstance(e, Property) and e.entity == hop.edge for e in walk([*map(tree.operands, rest)])
    )
    rows = max(statistics.size(tables_of(hop.target)), edges * is_read)
    return replace(hop, prefetch=rows > CACHED_NODES)


def _add_test(operators: list[Plan], test: SemiJoinTest) -> None:
    """The hop that finds its target can test a whole list at a time, before any other filter."""
    position = len(operators) - 1
    while position > 0 and isinstance(operators[position], ops.Filter):
        position -= 1
    match operators[position:]:
        case [physical.Expand(inline=0) as hop, *_] if hop.target == test.target != test.source:
            if not test.source.nullable:
                operators[position] = replace(hop, vectorised_filter=test, prefetch=False)
                return
    operators.append(ops.Filter(ops.Start(), test))


class _SemiJoinFilters:
    """Puts a SemiJoinTest before each search for a relationship between two known nodes.

    It starts from the node that was bound first, which many rows in succession have in common.
    """

    def __init__(self, statistics: Statistics, bound_at: dict[Var, int]) -> None:
        self._statistics, self._bound_at = statistics, bound_at

    def append(self, operators: list[Plan], operator: Plan) -> None:
        if isinstance(operator, physical.ExpandInto) and not operator.edge_filter:
            filtered, _ = self._lookups(operator.source, operator.target, operator.adj_lists)
            _add_test(operators, SemiJoinTest(*filtered))
        elif isinstance(operator, ops.Filter | ops.Project):
            operator = rewrite(replace(operator, input=ops.Start()), self._filtered)
        operators.append(operator)

    def _filtered(self, expr: Expr) -> Expr | None:
        match expr:
            case Adjacent(source=Var() as source, target=Var() as target):
                filtered, search = self._lookups(source, target, expr.adj_lists)
                return test(Op.AND, SemiJoinTest(*filtered), Adjacent(*search))
            case Degree(source=Var() as source, target=Var() as target):
                filtered, search = self._lookups(source, target, expr.adj_lists)
                return case_when(SemiJoinTest(*filtered), Degree(*search), Const(0, types.INTEGER))
        return None

    def _lookups(
        self, source: Var, target: Var, adj_lists: tuple[AdjacencyList, ...]
    ) -> tuple[_Lookup, _Lookup]:
        """The direction to filter in, and the one with the shorter lists to search."""
        back = reversed_between(self._statistics.store, adj_lists, target, source)
        lookups = (source, target, adj_lists), (target, source, back)
        return (
            min(lookups, key=lambda lookup: self._bound_at.get(lookup[0], 0)),
            min(lookups, key=lambda lookup: self._statistics.most_edges(lookup[2])),
        )
