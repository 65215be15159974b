"""A query on one graph: the statement that the engine runs, and how its result is presented."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import pandas as pd
import pyarrow as pa

from graphreplay.errors import QueryError
from graphreplay.integrations.pygraphistry import joins
from graphreplay.integrations.pygraphistry.cypher import guards, reasons, remains
from graphreplay.integrations.pygraphistry.cypher.matching import Matcher
from graphreplay.integrations.pygraphistry.cypher.query import Query
from graphreplay.integrations.pygraphistry.cypher.rewriting import key_places, rewrite
from graphreplay.integrations.pygraphistry.cypher.routes import (
    CHAINS,
    Route,
    choose_route,
    follows_joins,
    numbers_hops,
)
from graphreplay.integrations.pygraphistry.cypher.schema import Schema
from graphreplay.integrations.pygraphistry.cypher.table import Table
from graphreplay.integrations.pygraphistry.cypher.values import Typed
from graphreplay.integrations.pygraphistry.mirror import Mirror
from graphreplay.integrations.pygraphistry.request import Declined, Plotter
from graphreplay.prepared import Prepared


class Fetched(NamedTuple):
    plan: Plan
    columns: list[pa.ChunkedArray]
    is_empty: bool
    """Whether nothing matched, or LIMIT left nothing."""
    walked: bool


class Plan:
    def __init__(self, mirror: Mirror, query: Query, types: Sequence[Typed]) -> None:
        schema = Schema(mirror, query)
        empty_slots = {number for number, typed in enumerate(types) if typed.item is None}
        routed = choose_route(query, schema, empty_slots)
        self._route, self._query = routed.route, routed.query
        # An empty list that changes the route matches nothing, so the usual statement will do.
        usual = choose_route(query, schema)
        matcher = Matcher(usual.query, schema, types)
        self._statement = _prepared(
            mirror, rewrite(usual.query, usual.route, matcher, mirror.store)
        )
        self._probe = None
        if numbers_hops(query, self._route):
            self._probe = _prepared(mirror, f"{matcher.first_hops()} RETURN 1 LIMIT 1")
        is_at_risk = follows_joins(query, usual.route) and joins.can_misorder()
        self._merges = [_prepared(mirror, text) for text in matcher.merges()] if is_at_risk else []
        self._is_new = True
        self._arguments = matcher.arguments
        self._places = key_places(query)
        self._table = Table(query, self._route, schema, matcher)
        self._edges: dict[tuple[Route, bool], tuple[pd.DataFrame, pd.DataFrame]] = {}

    def fetch(self, values: Sequence[Any], timeout: float | None) -> Fetched:
        arguments = {name: make(values) for name, make in self._arguments.items()}
        try:
            columns = self._statement(arguments, timeout=timeout).to_arrow().columns
            is_empty = not (len(columns[0]) if self._places else columns.pop()[0].as_py())
            walked = not is_empty
            if self._probe and (is_empty or self._is_new):  # the first run compiles it
                walked = bool(len(self._probe(arguments, timeout=timeout)))
            self._is_new = False
            joins.require_order(merge(arguments, timeout=timeout) for merge in self._merges)
        except QueryError:
            raise Declined(reasons.ENGINE) from None
        return Fetched(self, columns, is_empty, walked)

    def present(self, g: Plotter, mirror: Mirror, fetched: Fetched) -> Plotter:
        query, route, nodes = self._query, self._route, mirror.node_frame(g)
        guards.check_frames(g, mirror, route, fetched.is_empty)
        guards.check_edge_ids(g, mirror, query, route)
        rows = {
            place: mirror.frame_rows(column.to_numpy()) if place % 2 else column.to_numpy()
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
        if route in CHAINS or mirror.bindings.edge:  # they bind the nodes that they make
            result._node = mirror.bindings.node
        result._nodes, result._edges = table, self._empty_edges(mirror, route, fetched.walked)
        for binding in remains.unbound(query, route, mirror.bindings, fetched.is_empty):
            setattr(result, binding, None)
        if query.returns_nodes:
            remains.mark_nodes(result, query, route)
        return result

    def _empty_edges(self, mirror: Mirror, route: Route, walked: bool) -> pd.DataFrame:
        held, known = mirror.edges.held, self._edges.get((route, walked))
        if known is None or known[0] is not held:
            empty = remains.empty_edges(held, self._query, route, mirror.bindings.edge, walked)
            known = self._edges[route, walked] = held, empty
        return known[1].copy(deep=False)


def _prepared(mirror: Mirror, text: str) -> Prepared:
    return mirror.once(text, lambda: Prepared(text, mirror.store, mirror.backend, mirror.tuning))
