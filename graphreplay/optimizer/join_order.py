"""The order of a query graph's scans, hops and joins, by a search for the least estimated cost.

It is dynamic programming over the sets of bound columns, of which only the most promising go on.
A large pattern leaves room for just one, and is so planned greedily.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from graphreplay.optimizer import access_paths, hash_joins, hops
from graphreplay.optimizer.partial_plans import PartialPlan
from graphreplay.optimizer.query_graph import Columns, QueryGraph
from graphreplay.plan import operators as ops
from graphreplay.plan.patterns import Link

_SEARCH_BUDGET = 6000
"""Bounds the steps of a search, times the plans that go on from each, times their moves."""
_FEW_NODES = 16
"""So few may be paired with every row, although a relationship could be followed instead."""
_MANY_INPUT_ROWS = 1000

_Table = dict[Columns, PartialPlan]
"""The best plan for each set of unbound columns."""


def best_plan(graph: QueryGraph, has_one_input_row: bool) -> PartialPlan:
    """Hash joins take their other side from a first search, so a plan that has one is bushy."""
    rows = 1 if has_one_input_row else _MANY_INPUT_ROWS
    unbound, pending = graph.columns | graph.lists, frozenset(graph.predicates)
    start = PartialPlan(graph, ops.Start(), 0, rows, unbound, pending, {}, has_one_input_row)
    table = _search(start, None)
    if hash_joins.may_help(best := table[graph.lists]):
        sides = table
        if graph.outer or not has_one_input_row:
            alone = replace(start, rows=1, unbound=unbound | graph.outer, knows_rows=True)
            sides = _search(alone, None)
        joined = _search(start, hash_joins.Joins(start, sides.values(), table))
        best = min(best, joined.get(graph.lists, best), key=lambda state: state.priority)
    return _finished(best)


def _search(start: PartialPlan, joins: hash_joins.Joins | None) -> _Table:
    """Plans that have bound as many columns compete."""
    graph = start.graph
    width = max(1, _SEARCH_BUDGET // (len(graph.nodes) + len(graph.hops)) ** 2)
    levels = defaultdict[int, _Table](dict)
    levels[len(start.unbound)][start.unbound] = start.filtered(graph.predicates)
    for left in range(len(start.unbound), 0, -1):
        for state in sorted(levels[left].values(), key=lambda state: state.priority)[:width]:
            for moved in _moves(state, joins):
                if joins and moved.cost >= joins.ceiling:
                    continue
                level = levels[len(moved.unbound)]
                best = level.get(moved.unbound)
                if not best or moved.priority < best.priority:
                    level[moved.unbound] = moved
    return {unbound: state for level in levels.values() for unbound, state in level.items()}


def _moves(state: PartialPlan, joins: hash_joins.Joins | None) -> Iterator[PartialPlan]:
    graph, unbound = state.graph, state.unbound
    open_hops = [hop for hop in graph.hops if hop.edge in unbound]
    for hop in open_hops:
        if not hop.link.var_length and hop.source not in unbound and hop.target not in unbound:
            yield hops.expand_into(state, hop)  # it leaves fewer rows, parallel relationships aside
            return
    seeks = {node: access_paths.seek(state, node) for node in graph.nodes if node in unbound}
    by_one_key = {node for node, seek in seeks.items() if seek and not seek.condition.many}
    outgoing = [
        way
        for hop in open_hops
        for way in ((hop,) if _runs_from_left(hop.link) else (hop, hop.reversed))
        if way.source not in unbound and (way.target in seeks or way.target not in unbound)
        if way.target not in by_one_key and state.has(graph.waits_for.get(hop.edge, frozenset()))
    ]
    for before in (state, *hops.aggregated(state)) if outgoing else ():
        yield from (hops.follow(before, way) for way in outgoing)

    def if_few(found: Iterable[PartialPlan]) -> Iterator[PartialPlan]:
        return (each for each in found if not outgoing or each.rows <= _FEW_NODES * state.rows)

    for node, seek in seeks.items():
        if not seek:
            yield from if_few([access_paths.scan_nodes(state, node)])
        elif node in by_one_key or not outgoing:
            yield access_paths.seek_nodes(state, node, seek)
    scannable = {node for node, seek in seeks.items() if not seek}
    for hop in open_hops:
        if len({hop.source, hop.target} & scannable) == 2:
            yield from if_few(access_paths.scan_edges(state, hop))
    if joins:
        yield from joins.after(state)


def _runs_from_left(link: Link) -> bool:
    return bool(link.var_length and link.var_length.segments[0].totals)


def _finished(state: PartialPlan) -> PartialPlan:
    """With the lists of searches' relationships, and the predicates that have had to wait."""
    graph = state.graph
    wanted = graph.lists & state.needed()
    for edges, value in state.lists:
        if edges in wanted:
            state = state.then(ops.Project(ops.Start(), (value,), (edges,)))
    state = state.binding({}, *graph.lists)
    last: Sequence[ops.Plan] = [
        ops.Filter(ops.Start(), p.expr) for p in graph.predicates if p in state.pending
    ]
    return state.then(*last)
