"""The ways to start on a part of a pattern: seeks by key, scans, and indexes."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from graphreplay.optimizer.cardinality import AccessPath, Hop, Origin
from graphreplay.optimizer.partial_plans import Cost, PartialPlan
from graphreplay.optimizer.query_graph import SeekPath
from graphreplay.optimizer.selectivity import LIST_ITEMS
from graphreplay.plan import operators as ops
from graphreplay.plan import physical, tree
from graphreplay.plan.expressions import Var
from graphreplay.plan.seeks import seek_condition
from graphreplay.plan.uniqueness import has_at_most_one_row

_START = ops.Start()
_LEAST_ROWS = 32


def _ready(state: PartialPlan, entity: Var) -> list[SeekPath]:
    paths = state.graph.seeks[entity]
    return [x for x in paths if state.has(x.waits_for) and x.predicate in state.pending]


def seek(state: PartialPlan, node: Var) -> SeekPath | None:
    """The best way to find `node` by its key, if there is one by now."""
    seeks = [path for path in _ready(state, node) if path.seek]
    if state.holds_trails:
        seeks = [path for path in seeks if path.condition.distinct]
    return min(seeks, key=lambda path: path.condition.many, default=None)


def _index(state: PartialPlan, entity: Var) -> SeekPath | None:
    indexed = (path for path in _ready(state, entity) if not path.seek)
    return min(indexed, key=lambda path: path.predicate.selectivity, default=None)


def seek_nodes(state: PartialPlan, node: Var, path: SeekPath) -> PartialPlan:
    assert path.seek
    condition, predicate = path.condition, path.predicate
    count = LIST_ITEMS if condition.many else 1
    steps = tree.chain(path.seek.plan(_START, node, state.graph.planning.new_var))[1:]
    state = state.then(*steps, cost=count * Cost.SEEK, growth=count)
    if condition.many:
        state = replace(state, knows_rows=False)
    if condition.exact:
        state = state.without([predicate])
    elif not predicate.can_raise and state.has(predicate.waits_for - {node}):
        state = state.then(ops.Filter(_START, predicate.expr)).without([predicate])
    return state.binding({node: AccessPath.GIVEN})


def scan_nodes(state: PartialPlan, node: Var) -> PartialPlan:
    graph = state.graph
    size = graph.planning.estimator.size(node)
    if index := _index(state, node):
        name, value = str(index.condition.name), index.condition.value
        found = _from_index(state, physical.IndexScan(_START, name, value, node), index, size)
        return found.binding({node: AccessPath.BY_VALUE})
    ready = (p for p in graph.waiting_for(node) if state.has(p.waits_for - {node}))
    conditions = filter(None, (seek_condition(predicate.expr, node) for predicate in ready))
    by_value = any(condition.name and not condition.many for condition in conditions)
    state = _scanned(state, physical.Scan(_START, node), size)
    return state.binding({node: AccessPath.BY_VALUE if by_value else AccessPath.SCANNED})


def scan_edges(state: PartialPlan, hop: Hop) -> Iterator[PartialPlan]:
    """From the edge tables, if some filter is on the relationship. Neither end may be known."""
    planning, edge = state.graph.planning, hop.edge
    filters = (p for p in state.graph.waiting_for(edge) if edge in p.reads and not p.can_raise)
    if not planning.is_large or hop.link.var_length:
        return
    if index := _index(state, edge):
        hop, size = hop.forward, planning.estimator.size(edge)
        name, value = str(index.condition.name), index.condition.value
        scan = physical.EdgeIndexScan(
            _START, name, value, hop.source, edge, hop.target, hop.undirected
        )
        yield _with_ends(_from_index(state, scan, index, size), hop)
    elif any(state.has(predicate.waits_for - {edge}) for predicate in filters):
        yield scan_all_edges(state, hop)


def scan_all_edges(state: PartialPlan, hop: Hop) -> PartialPlan:
    hop, size = hop.forward, state.graph.planning.estimator.size(hop.edge)
    scan = physical.EdgeScan(_START, hop.source, hop.edge, hop.target, hop.undirected)
    return _with_ends(_scanned(state, scan, size), hop)


def _scanned(state: PartialPlan, scan: ops.Plan, size: int) -> PartialPlan:
    """A scan for each row is quadratic if the estimate is too low, so a low one is not trusted."""
    if state.rows < _LEAST_ROWS and not has_at_most_one_row(state.plan):
        risk = (_LEAST_ROWS - state.rows) * size * Cost.SCAN
        state = replace(state, cost=state.cost + risk)
    return state.then(scan, cost=size * Cost.SCAN, growth=size)


def _with_ends(state: PartialPlan, hop: Hop) -> PartialPlan:
    estimator = state.graph.planning.estimator
    share = estimator.edge_count(hop) / estimator.size(hop.edge)
    growth = share if hop.link.only else 1 + hop.undirected
    state = state.then(*estimator.tests_of_scan(hop), growth=growth)
    ends: dict[Var, Origin] = {hop.source: hop.reverse_adj_lists, hop.target: hop.adj_lists}
    return state.binding(ends | {hop.edge: AccessPath.SCANNED})


def _from_index(state: PartialPlan, scan: ops.Plan, index: SeekPath, size: int) -> PartialPlan:
    """An index gives a bucket, so its predicate is still tested."""
    found, test = size * index.predicate.selectivity, ops.Filter(_START, index.predicate.expr)
    state = state.then(scan, test, cost=Cost.SEEK + Cost.EXPAND * found, growth=found)
    return state.without([index.predicate])
