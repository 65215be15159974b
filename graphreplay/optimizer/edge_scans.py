"""Reading an edge table in its own order, where a query would walk all of it anyway."""

from __future__ import annotations

from itertools import takewhile

from graphreplay.plan import operators as ops
from graphreplay.plan import physical, tree
from graphreplay.plan.analysis import walk
from graphreplay.plan.expressions import Code, Property, Var
from graphreplay.plan.operators import Plan
from graphreplay.plan.patterns import leads_only_to, tables_of
from graphreplay.storage.statistics import Statistics

_FEW_GROUPS = 2048


def scan_edges(plan: Plan, statistics: Statistics) -> Plan:
    """A hop from every node reads its relationships' properties at random, and a scan in order.

    The hop stays where later work gains from getting the rows of each node together.
    """
    operators = tree.chain(plan)[1:]
    start = len([*takewhile(lambda step: isinstance(step, ops.Project), operators)])
    match operators[start:]:
        case [physical.Scan() as scan, physical.Expand() as hop, *rest] if (
            hop.source == scan.node and not hop.edge_filter
        ):
            pass
        case _:
            return plan
    rows = [*takewhile(lambda step: isinstance(step, ops.Filter | ops.Project), rest)]
    sink = rest[len(rows)]
    own = walk([tree.operands(step) for step in (*rows, sink)])
    if not any(isinstance(expr, Property) and expr.entity == hop.edge for expr in own):
        return plan
    if isinstance(sink, physical.Matching | ops.NodeKeySeek | ops.Apply) or _groups_by(
        hop.source, rows, sink, statistics
    ):
        return plan
    if not _takes_whole_tables(hop, statistics):
        return plan
    ends = (hop.source, hop.target) if hop.adj_lists[0].forward else (hop.target, hop.source)
    return tree.linked(
        [*operators[:start], physical.EdgeScan(scan.input, ends[0], hop.edge, ends[1]), *rest]
    )


def _groups_by(node: Var, rows: list[Plan], sink: Plan, statistics: Statistics) -> bool:
    """By the node itself, or by the codes of a string that has too many values to stay cached."""
    if not isinstance(sink, ops.Aggregate | ops.Distinct):
        return False
    codes = (
        e for e in walk([*map(tree.operands, rows)]) if isinstance(e, Code) and e.entity == node
    )
    rates = (statistics.match_rate(tables_of(node), code.name) for code in codes)
    return node in sink.keys or any(rate < 1 / _FEW_GROUPS for rate in rates)


def _takes_whole_tables(hop: physical.Expand, statistics: Statistics) -> bool:
    """Whether it meets each relationship of its tables once, and all in one direction."""
    whole = (statistics.store.adj_lists(tables_of(hop.edge), way, not way) for way in (True, False))
    return (
        bool(hop.adj_lists)
        and set(hop.adj_lists) in map(set, whole)
        and {adj_list.source_table for adj_list in hop.adj_lists} <= set(tables_of(hop.source))
        and leads_only_to(hop.adj_lists, hop.target)
    )
