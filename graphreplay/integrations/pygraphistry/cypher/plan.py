"""A query on one graph: the statements that the engine runs."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from graphreplay.api.statement import PreparedStatement
from graphreplay.common.errors import QueryError
from graphreplay.integrations.pygraphistry import joins
from graphreplay.integrations.pygraphistry.cached_graph import CachedGraph
from graphreplay.integrations.pygraphistry.cypher import reasons
from graphreplay.integrations.pygraphistry.cypher.matching import PatternLowering
from graphreplay.integrations.pygraphistry.cypher.presenting import Fetched, Presenter
from graphreplay.integrations.pygraphistry.cypher.query import CypherQuery
from graphreplay.integrations.pygraphistry.cypher.rewriting import rewrite
from graphreplay.integrations.pygraphistry.cypher.routes import (
    choose_route,
    follows_joins,
    numbers_hops,
)
from graphreplay.integrations.pygraphistry.cypher.schema import Schema
from graphreplay.integrations.pygraphistry.cypher.table import RowTable
from graphreplay.integrations.pygraphistry.cypher.values import ValueType
from graphreplay.integrations.pygraphistry.request import Fallback
from graphreplay.runtime.procedures.registry import Procedures


class CypherPlan:
    def __init__(
        self, cached_graph: CachedGraph, query: CypherQuery, types: Sequence[ValueType]
    ) -> None:
        schema = Schema(cached_graph, query)
        empty_slots = {number for number, typed in enumerate(types) if typed.item is None}
        routed = choose_route(query, schema, empty_slots)
        # An empty list that changes the route matches nothing, so the usual statement will do.
        usual = choose_route(query, schema)
        matcher = PatternLowering(usual.query, schema, types)
        self._statement = _prepared(
            cached_graph, rewrite(usual.query, usual.route, matcher, cached_graph.store)
        )
        self._probe = None
        if numbers_hops(query, routed.route):
            self._probe = _prepared(cached_graph, f"{matcher.first_hops()} RETURN 1 LIMIT 1")
        is_at_risk = follows_joins(query, usual.route) and joins.can_misorder()
        self._merges = (
            [_prepared(cached_graph, text) for text in matcher.merges()] if is_at_risk else []
        )
        self._is_new = True
        self._arguments = matcher.arguments
        self._has_keys = bool(query.keys)
        table = RowTable(query, routed.route, schema, matcher)
        is_short = not query.links or query.is_one_directed_hop
        self._presenter = Presenter(routed.query, routed.route, table, is_short)

    def fetch(self, values: Sequence[Any], timeout: float | None) -> Fetched:
        arguments = {name: make(values) for name, make in self._arguments.items()}
        try:
            columns = self._statement.run(arguments, timeout).to_arrow().columns
            is_empty = not (len(columns[0]) if self._has_keys else columns.pop()[0].as_py())
            walked = not is_empty
            if self._probe and (is_empty or self._is_new):  # the first run compiles it
                walked = bool(len(self._probe.run(arguments, timeout)))
            self._is_new = False
            joins.require_order(merge.run(arguments, timeout) for merge in self._merges)
        except QueryError:
            raise Fallback(reasons.ENGINE) from None
        return Fetched(self._presenter, columns, is_empty, walked)


def _prepared(cached_graph: CachedGraph, text: str) -> PreparedStatement:
    return cached_graph.once(
        text, lambda: PreparedStatement(text, cached_graph.compiler, Procedures())
    )
