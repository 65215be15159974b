"""The last two hops of a cycle as an intersection, where hubs make some lists very long."""

from __future__ import annotations

from graphreplay.plan import operators as ops
from graphreplay.plan import physical, tree
from graphreplay.plan.expressions import Var
from graphreplay.plan.operators import Plan
from graphreplay.plan.patterns import reversed_between, tables_of
from graphreplay.storage.statistics import Statistics

_GPU_SKEW, _CPU_SKEW = 4, 64
"""How many times the mean a typical list must hold, for the choice of the shorter to pay. On the
CPU it is up against a semi-join filter, which spares most searches."""


def intersect(plan: Plan, wanted: frozenset[Var], statistics: Statistics) -> Plan | None:
    """The filters between the two hops move after them, and so see fewer rows."""
    if not isinstance(plan, physical.ExpandInto) or plan.edge_filter:
        return None
    hop, filters = plan.input, list[Plan]()
    while isinstance(hop, ops.Filter):
        hop, filters = hop.input, [hop, *filters]
    if not isinstance(hop, physical.Expand) or hop.edge_filter:
        return None
    if len(others := {plan.source, plan.target} - {hop.target}) != 1 or plan.source == plan.target:
        return None
    store, (other,), lists = statistics.store, others, plan.adj_lists
    if other == plan.target:
        lists = reversed_between(store, lists, other, hop.target)
    back = reversed_between(store, hop.adj_lists, hop.target, hop.source)
    mean = statistics.edge_count(hop.adj_lists) / statistics.size(tables_of(hop.source))
    skew = _GPU_SKEW if store.memory.is_gpu else _CPU_SKEW
    if statistics.degree_after(back, hop.adj_lists) < skew * max(mean, 1):
        return None
    sources, edges = (hop.source, other), (hop.edge, plan.edge)
    both = physical.Intersect(hop.input, sources, (hop.adj_lists, lists), edges, hop.target)
    return tree.linked([*tree.chain(both)[1:], *filters])
