"""From row numbers and aggregates to the graph that PyGraphistry would have returned."""

from __future__ import annotations

from typing import NamedTuple

import pandas as pd
import pyarrow as pa

from graphreplay.integrations.pygraphistry.cached_graph import CachedGraph
from graphreplay.integrations.pygraphistry.cypher import guards, remains
from graphreplay.integrations.pygraphistry.cypher.query import CypherQuery
from graphreplay.integrations.pygraphistry.cypher.rewriting import key_places
from graphreplay.integrations.pygraphistry.cypher.routes import CHAINS, Route
from graphreplay.integrations.pygraphistry.cypher.table import RowTable
from graphreplay.integrations.pygraphistry.request import Plotter


class Fetched(NamedTuple):
    presenter: Presenter
    columns: list[pa.ChunkedArray]
    is_empty: bool
    """Whether nothing matched, or LIMIT left nothing."""
    walked: bool


class Presenter:
    def __init__(self, query: CypherQuery, route: Route, table: RowTable, is_short: bool) -> None:
        """The pattern `is_short` if PyGraphistry, given it as a chain, answers by masks."""
        self._query, self._route, self._table, self._is_short = query, route, table, is_short
        self._places = key_places(query)
        self._edges: dict[tuple[Route, bool], tuple[pd.DataFrame, pd.DataFrame]] = {}

    def present(self, g: Plotter, cached_graph: CachedGraph, fetched: Fetched) -> Plotter:
        query, route, nodes = self._query, self._route, cached_graph.node_frame(g)
        guards.check_frames(g, cached_graph, route, fetched.is_empty)
        guards.check_edge_ids(g, cached_graph, query, route)
        rows = {
            place: cached_graph.frame_rows(column.to_numpy()) if place % 2 else column.to_numpy()
            for place, column in zip(self._places, fetched.columns, strict=False)
        }
        if fetched.is_empty and not rows:
            table = self._table.of_nothing()
        else:
            table = self._table.build(nodes, g._edges, rows, fetched.columns[len(rows) :])
        if route is Route.SEEDED_HOP and query.returns_nodes and fetched.is_empty:
            route = Route.CHAIN_AND_PATHS  # the shortcut gives up
        if remains.keeps_labels(query, route, rows):
            table.index = nodes.index.take(*rows.values())

        result = g.bind()
        if route in CHAINS or cached_graph.bindings.edge:  # they bind the nodes that they make
            result._node = cached_graph.bindings.node
        result._nodes, result._edges = table, self._empty_edges(cached_graph, route, fetched.walked)
        for binding in remains.unbound(query, route, cached_graph.bindings, fetched.is_empty):
            setattr(result, binding, None)
        if query.returns_nodes:
            remains.mark_nodes(result, query, route)
        return result

    def _empty_edges(self, cached_graph: CachedGraph, route: Route, walked: bool) -> pd.DataFrame:
        held, known = cached_graph.edges.held, self._edges.get((route, walked))
        if known is None or known[0] is not held:
            empty = remains.empty_edges(
                held, self._query, route, cached_graph.bindings.edge, walked, self._is_short
            )
            known = self._edges[route, walked] = held, empty
        return known[1].copy(deep=False)
