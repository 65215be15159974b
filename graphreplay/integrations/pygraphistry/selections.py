"""A chain, `rows()` and `select`: a row for each path, with columns of its named steps.

PyGraphistry turns much of Cypher into just this, so the answer is laid out by the code for Cypher.
Only the filters differ, and those are a chain's.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

from graphreplay.api.gfql import CompiledStage
from graphreplay.frontend.gfql import syntax as s
from graphreplay.frontend.gfql.paths import JoinSizes, PathRows
from graphreplay.integrations.pygraphistry import joins
from graphreplay.integrations.pygraphistry.cached_graph import CachedGraph
from graphreplay.integrations.pygraphistry.cypher import guards, reasons, spelling
from graphreplay.integrations.pygraphistry.cypher.matching import PatternLowering
from graphreplay.integrations.pygraphistry.cypher.presenting import Fetched, Presenter
from graphreplay.integrations.pygraphistry.cypher.query import (
    CypherQuery,
    ElementRef,
    PathLink,
    ReturnItem,
)
from graphreplay.integrations.pygraphistry.cypher.reading import MOST_LINKS
from graphreplay.integrations.pygraphistry.cypher.rewriting import key_places
from graphreplay.integrations.pygraphistry.cypher.routes import Route
from graphreplay.integrations.pygraphistry.cypher.schema import Schema, columns_read
from graphreplay.integrations.pygraphistry.cypher.table import RowTable
from graphreplay.integrations.pygraphistry.request import ColumnNames, Fallback, Plotter, Request
from graphreplay.integrations.pygraphistry.support import NumberSlots
from graphreplay.integrations.pygraphistry.traversals import ChainRequest
from graphreplay.plan.patterns import Direction

NOT_COVERED = "rows() over paths"

_ITEM = re.compile(r"(\w+)\.(\w+)", re.ASCII)


class _SelectionPlan(NamedTuple):
    numbers: NumberSlots
    presenter: Presenter
    rows: CompiledStage
    merges: list[CompiledStage]


class SelectionRequest(ChainRequest):
    def __init__(self, chain: s.Chain, values: s.Values, select: s.Select) -> None:
        super().__init__(chain, values, is_whole=True)
        if not 0 < len(chain.edges) <= MOST_LINKS or not all(map(_is_plain, chain.edges)):
            raise Fallback(NOT_COVERED)
        with _reworded():
            guards.check_pandas()
            self._query = _as_query(chain, select)
        self.key = chain, select
        # However short the chain, its paths come from hops and joins, and are checked as such.
        self._has_short_chain, self._is_short = self._is_short, False

    def reads(self, cached_graph: CachedGraph) -> ColumnNames:
        nodes, edges = columns_read(self._query, cached_graph)
        return ColumnNames([*self.node_columns, *nodes], [*self.edge_columns, *edges])

    def check_support(self, g: Plotter, cached_graph: CachedGraph) -> None:
        Request.check_support(self, g, cached_graph)
        super().check_support(g, cached_graph)

    def fetch(self, cached_graph: CachedGraph, timeout: float | None) -> Any:
        plan = cached_graph.once(self.key, lambda: self._plan_paths(cached_graph))
        plan.numbers.check(self.values)
        columns = plan.rows.run(self.values, timeout).to_arrow().columns
        joins.require_order(merge.run(self.values, timeout) for merge in plan.merges)
        is_empty = not len(columns[0])
        return Fetched(plan.presenter, columns, is_empty, walked=not is_empty)

    def _plan_paths(self, cached_graph: CachedGraph) -> _SelectionPlan:
        numbers, chain, query = self._check_conditions(cached_graph), self._chain, self._query
        with _reworded():
            schema, route = Schema(cached_graph, query), Route.CHAIN_AND_PATHS
            table = RowTable(query, route, schema, PatternLowering(query, schema, ()))
        # The paths have the node id only if they have some column of a node.
        has_no_node = all(place % 2 for place in query.returned_places)
        if has_no_node and any(
            output.name == cached_graph.bindings.node for output in query.outputs
        ):
            raise Fallback(NOT_COVERED)

        hops = range(len(chain.edges) if joins.can_misorder() else 0)
        return _SelectionPlan(
            numbers,
            Presenter(query, route, table, self._has_short_chain),
            CompiledStage(PathRows(chain, tuple(key_places(query))), cached_graph.compiler),
            [CompiledStage(JoinSizes(chain, number), cached_graph.compiler) for number in hops],
        )

    def present(self, g: Plotter, cached_graph: CachedGraph, fetched: Any) -> Plotter:
        with _reworded():
            result = fetched.presenter.present(g, cached_graph, fetched)
        if cached_graph.bindings.edge:  # later row steps read it; otherwise it is set on a copy
            result._gfql_rows_edge_aliases = set(filter(None, self._query.names[1::2]))
        return result


def _is_plain(step: s.EdgeStep) -> bool:
    """An undirected edge that passes a test of its ends one way is then joined both ways."""
    return step.single and not (step.direction is Direction.EITHER and (step.tail or step.head))


def _as_query(chain: s.Chain, select: s.Select) -> CypherQuery:
    """The same pattern and columns, with no filters."""
    steps = [*chain.steps]
    steps[::2], steps[1::2] = chain.nodes, chain.edges
    names = tuple(step.name for step in steps)
    outputs = []
    for title, term in select.items:
        item = _ITEM.fullmatch(term) if isinstance(term, str) else None
        if not item or item[1] not in names or title[:2] in ("", "__"):
            raise Fallback(NOT_COVERED)
        name, column = map(spelling.checked_name, item.groups())
        outputs.append(ReturnItem(title, ElementRef(names.index(name), column)))
    if not 0 < len({output.name for output in outputs}) == len(outputs):
        raise Fallback(NOT_COVERED)
    links = tuple(PathLink(step.direction) for step in chain.edges)
    return CypherQuery(names, links, (), (), (), tuple(outputs), False, (), None, None)


@contextmanager
def _reworded() -> Iterator[None]:
    """The user wrote no Cypher, so the report is not to blame it."""
    try:
        yield
    except Fallback as fallback:
        raise Fallback(str(fallback).replace(reasons.PREFIX, f"{NOT_COVERED}: ")) from None
