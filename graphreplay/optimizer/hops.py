"""The ways to follow a link from a node that is known, and what each costs."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import replace

from graphreplay.common.types import INTEGER
from graphreplay.optimizer.cardinality import AccessPath, Hop
from graphreplay.optimizer.degrees import degree_without, differs_from
from graphreplay.optimizer.eager_aggregation import Duplicates
from graphreplay.optimizer.partial_plans import Cost, PartialPlan
from graphreplay.optimizer.searches import search
from graphreplay.plan import operators as ops
from graphreplay.plan import physical
from graphreplay.plan.expressions import Expr, all_of, in_order, is_positive
from graphreplay.plan.patterns import is_stored_node, leads_only_to

_START = ops.Start()
_MAX_GROUPS, _MAX_COPIED_EDGES, _MAX_COPIED_LISTS = 1 << 24, 1 << 28, 2


def follow(state: PartialPlan, hop: Hop) -> PartialPlan:
    if hop.link.var_length:
        return search(state, hop, hop.link.var_length)
    planning = state.graph.planning
    degree = planning.estimator.degree(hop, state.origin(hop.source))
    access = state.access_cost(hop.source)
    if counted := _by_degree(state, hop):
        state = counted.then(cost=Cost.DEGREE * access, growth=min(degree, 1))
        return state.binding({hop.target: hop.adj_lists}, hop.edge)
    state, edge_filter, share = _filtered_first(state, hop, state.rows * degree)
    expand = physical.Expand(_START, hop.source, hop.adj_lists, hop.edge, hop.target)
    misses = planning.properties[hop.target] * (
        planning.estimator.access_cost(hop.target, hop.adj_lists) - 1
    )
    cost = (Cost.EDGE if degree <= 1 else Cost.EXPAND) * access
    cost += (Cost.EDGE + Cost.FILTER * misses) * degree * share
    state = state.then(replace(expand, edge_filter=edge_filter), cost=cost, growth=degree * share)
    return state.binding({hop.target: hop.adj_lists}, hop.edge)


def expand_into(state: PartialPlan, hop: Hop) -> PartialPlan:
    estimator = state.graph.planning.estimator

    def degree(way: Hop) -> float:
        return estimator.degree(way, state.origin(way.source))

    hop = min(hop, hop.reversed, key=degree)
    selectivity = min(1, degree(hop) * degree(hop.reversed) / estimator.edge_count(hop))
    state, edge_filter, share = _filtered_first(state, hop, state.rows * Cost.EXPAND_INTO)
    step = physical.ExpandInto(_START, hop.source, hop.target, hop.adj_lists, hop.edge, edge_filter)
    cost = Cost.EXPAND_INTO * state.access_cost(hop.source)
    return state.then(step, cost=cost, growth=selectivity * share).binding({}, hop.edge)


def _filtered_first(
    state: PartialPlan, hop: Hop, visits: float
) -> tuple[PartialPlan, Expr | None, float]:
    """Where a hop meets each relationship several times, its filters on them come beforehand.

    Gives the plan without those filters, their conjunction, and the share that passes.
    """
    planning = state.graph.planning
    own = [p for p in state.graph.waiting_for(hop.edge) if p.waits_for == {hop.edge}]
    own = [predicate for predicate in own if not predicate.can_raise]
    if not (own and planning.is_large and planning.may_copy and state.knows_rows):
        return state, None, 1
    edges = planning.estimator.edge_count(hop)
    share = math.prod(predicate.selectivity for predicate in own)
    is_plain = all(len(adj_list.neighbour_tables) == 1 for adj_list in hop.adj_lists)
    fits = 0 < len(hop.adj_lists) <= _MAX_COPIED_LISTS and edges <= _MAX_COPIED_EDGES
    if not (is_plain and fits) or visits * (1 - share) < 2 * edges:
        return state, None, 1
    state = replace(state, cost=state.cost + edges * Cost.EDGE).without(own)
    return state, all_of(*(predicate.expr for predicate in own)), share


# Eager aggregation


def _by_degree(state: PartialPlan, hop: Hop) -> PartialPlan | None:
    """If its rows are only counted, they are its degree less the relationships used already."""
    graph = state.graph
    if graph.duplicates is Duplicates.KEPT or not leads_only_to(hop.adj_lists, hop.target):
        return None
    earlier = {
        other.edge: other
        for other in graph.hops
        if other.edge not in state.unbound and not other.link.var_length and hop.adj_lists
        if hop.link.only in (None, other.link.only)
    }
    others = ((p, differs_from(p.expr, hop.edge)) for p in graph.waiting_for(hop.edge))
    used = {p: earlier[edge] for p, edge in others if edge and edge in earlier}
    state = state.without(used)
    if {hop.edge, hop.target} & state.needed(besides=hop.edge):
        return None
    degree = graph.planning.new_var(INTEGER, False, "degree")
    return state.then(
        ops.Project(_START, (degree_without(hop, [*used.values()]),), (degree,)),
        ops.Filter(_START, is_positive(degree)),
        physical.Multiplicity(_START, degree),
    )


def aggregated(state: PartialPlan) -> Iterator[PartialPlan]:
    """The rows grouped by the columns that are still needed, if that leaves far fewer."""
    graph, planning = state.graph, state.graph.planning
    if graph.duplicates is Duplicates.KEPT or not state.knows_rows:
        return
    keys = in_order(state.needed() - state.unbound)
    if not keys or not all(map(is_stored_node, keys)):
        return
    groups = math.prod(planning.estimator.distinct_nodes(k, state.origins.get(k)) for k in keys)
    if 2 * groups >= state.rows or groups > _MAX_GROUPS:
        return
    steps: list[ops.Plan] = [ops.Distinct(_START, keys)]
    if graph.duplicates is Duplicates.COUNTED:
        total, count = (
            planning.new_var(INTEGER, False, "rows"),
            ops.Reduction(ops.Reducer.COUNT, None),
        )
        steps = [
            ops.Aggregate(_START, keys, (count,), (total,)),
            physical.Multiplicity(_START, total),
        ]
    grouped = {key: AccessPath.GROUPED for key in keys if isinstance(state.origins.get(key), tuple)}
    state = state.then(*steps, cost=Cost.AGGREGATE, growth=groups / state.rows)
    yield replace(state, origins=state.origins | grouped)
