"""Choices that change how kernels loop, and not what they give."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from graphreplay.common import types
from graphreplay.optimizer.cardinality import CACHED_NODES
from graphreplay.optimizer.rewrites import everywhere, prune
from graphreplay.optimizer.vectorised_filters import screened
from graphreplay.plan import operators as ops
from graphreplay.plan.analysis import can_raise, rewrite
from graphreplay.plan.expressions import Adjacent, Call, Const, Degree, Expr, MayJoin, Op, Var, test
from graphreplay.plan.operators import Plan
from graphreplay.plan.patterns import mirrored, reversed_adj_lists, tables_of
from graphreplay.storage.statistics import Statistics
from graphreplay.storage.store import AdjacencyList

_Way = tuple[Var, Var, tuple[AdjacencyList, ...]]

_BOUNDS = (1, 64, 1 << 16)
"""How many rows a kernel's own loops may make of one: few bounds, so that graphs share shapes.

The last is for where no frontier has to hold them, and keeps a kernel quick to cancel.
"""
_SHORT_LIST = 8
_DENSE, _FEWEST_PULLED = 6, 1 << 16
_NEW_KERNEL = (ops.Scan, ops.IndexScan, ops.Unwind, ops.Expand, ops.VarLengthExpand)
_SINKS = (ops.Aggregate, ops.Sort, ops.Apply, ops.Output)


def shape_loops(plan: Plan, statistics: Statistics) -> Plan:
    """A GPU's thread sees too few rows to learn from, and its warp waits for the longest list."""
    plan = everywhere(partial(_pulled, statistics=statistics), plan)
    if statistics.store.memory.is_gpu:
        return everywhere(partial(_inline_single, statistics=statistics), plan)
    return _for_cores(everywhere(_shortlist, plan), statistics)


def _pulled(plan: Plan, wanted: frozenset[Var], statistics: Statistics) -> Plan | None:
    """Only on a dense graph can one level of a search hold several edges for each node."""
    if not isinstance(plan, ops.VarLengthExpand) or plan.finds is not ops.Finds.ENDS:
        return None
    if plan.pull or plan.goal or plan.allowed:
        return None
    back = reversed_adj_lists(statistics.store, plan.adj_lists)
    if set(reversed_adj_lists(statistics.store, back)) != set(plan.adj_lists):
        return None  # it leaves out a part of an edge table, which looking back would not
    nodes = sum(statistics.size((adj_list.source_table,)) for adj_list in back)
    is_dense = statistics.edge_count(plan.adj_lists) >= max(_DENSE * nodes, _FEWEST_PULLED)
    return replace(plan, pull=back) if is_dense else None


def _inline_single(plan: Plan, wanted: frozenset[Var], statistics: Statistics) -> Plan | None:
    if (
        isinstance(plan, ops.Expand)
        and not plan.inline
        and statistics.most_edges(plan.adj_lists) <= 1
    ):
        return replace(plan, inline=1)
    return None


def _shortlist(plan: Plan, wanted: frozenset[Var]) -> Plan | None:
    """Before a top-k, drop rows by its first key, and only then work out their other columns."""
    if not isinstance(plan, ops.Sort) or not plan.limit or not plan.keys:
        return None
    key, below = plan.keys[0], plan.input
    if not types.is_ranked(key.value.type) or any(
        isinstance(s, ops.TopKThreshold) and s.key == key for s in ops.chain(below)
    ):
        return None
    operators: list[Plan] = [ops.TopKThreshold(below, key, plan.skip, plan.limit)]
    if isinstance(below, ops.Project) and not any(map(can_raise, below.values)):
        first = frozenset([key.value])
        early, late = (prune(below, own) or below for own in (first, ops.binds(below) - first))
        operators = [part for part in (early, *operators, late) if part is not below.input]
        below = below.input
    return ops.linked([*ops.chain(below)[1:], *operators, plan])


def _for_cores(plan: Plan, statistics: Statistics) -> Plan:
    operators, shaped = ops.chain(plan)[1:], list[Plan]()
    age: dict[Var, int] = {}
    made: int | None = None
    """The rows that the kernel's loops have made of one so far, if it drains a frontier."""
    for place, operator in enumerate(operators):
        inner = [_for_cores(sub, statistics) for sub, _ in ops.subplans(operator, frozenset())]
        operator = ops.with_subplans(operator, inner)
        if isinstance(operator, ops.Scan):
            operator = screened(operator, operators[place + 1 :])
        if isinstance(operator, ops.Expand):
            operator = _looped(operator, made, operators[place + 1 :], statistics)
        if isinstance(operator, ops.Expand) and operator.inline:
            made = made and made * operator.inline
        elif isinstance(operator, _NEW_KERNEL + _SINKS):
            made = 1 if isinstance(operator, _NEW_KERNEL) else None
        shaped += _Sieves(statistics, age).before(operator)
        age |= dict.fromkeys(ops.binds(operator), place + 1)
    return ops.linked(shaped)


def _looped(
    hop: ops.Expand, made: int | None, rest: Sequence[Plan], statistics: Statistics
) -> Plan:
    """A frontier costs a kernel, and a write and a read for each row. Short lists do without.

    Only a kernel that drains a frontier can be run in chunks, or stopped early by a LIMIT, so no
    other may multiply rows on their way to those.
    """
    edges, most = statistics.edge_count(hop.adj_lists), statistics.most_edges(hop.adj_lists)
    following = next((s for s in rest if isinstance(s, (*_NEW_KERNEL, *_SINKS, ops.Limit))), None)
    is_short = edges <= _SHORT_LIST * statistics.size(tables_of(hop.source))
    room = _BOUNDS[2] if is_short and isinstance(following, _SINKS) else _BOUNDS[1] if made else 1
    bound = next((bound for bound in _BOUNDS if most <= bound), None)
    if bound and (bound == 1 or (made or 1) * bound <= room):
        return replace(hop, inline=bound)
    return replace(hop, prefetch=statistics.size(tables_of(hop.target)) > CACHED_NODES)


class _Sieves:
    """Puts a MayJoin before each search for a relationship between two known nodes.

    It starts from the node that was bound first, which many rows in succession have in common.
    """

    def __init__(self, statistics: Statistics, age: dict[Var, int]) -> None:
        self._statistics, self._age = statistics, age

    def before(self, operator: Plan) -> list[Plan]:
        if isinstance(operator, ops.ExpandInto):
            sieve, _ = self._ways(operator.source, operator.target, operator.adj_lists)
            return [ops.Filter(operator.input, MayJoin(*sieve)), operator]
        if isinstance(operator, ops.Filter | ops.Project):
            return [rewrite(replace(operator, input=ops.Start()), self._sieved)]
        return [operator]

    def _sieved(self, expr: Expr) -> Expr | None:
        match expr:
            case Adjacent(source=Var() as source, target=Var() as target):
                sieve, search = self._ways(source, target, expr.adj_lists)
                return test(Op.AND, MayJoin(*sieve), Adjacent(*search))
            case Degree(source=Var() as source, target=Var() as target):
                sieve, search = self._ways(source, target, expr.adj_lists)
                cases = MayJoin(*sieve), Degree(*search), Const(0, types.INTEGER)
                return Call(Op.CASE, cases, types.INTEGER)
        return None

    def _ways(
        self, source: Var, target: Var, adj_lists: tuple[AdjacencyList, ...]
    ) -> tuple[_Way, _Way]:
        """The way to sieve, and the way with the shorter lists to search."""
        back = mirrored(self._statistics.store, adj_lists, target, source)
        ways = (source, target, adj_lists), (target, source, back)
        return (
            min(ways, key=lambda way: self._age.get(way[0], 0)),
            min(ways, key=lambda way: self._statistics.most_edges(way[2])),
        )
