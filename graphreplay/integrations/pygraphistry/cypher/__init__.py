"""Cypher strings: read into a small family, and rewritten to answer as PyGraphistry does."""

from __future__ import annotations

from typing import Any

from graphreplay.integrations.pygraphistry.cached_graph import CachedGraph
from graphreplay.integrations.pygraphistry.cypher.guards import check_pandas, check_pygraphistry
from graphreplay.integrations.pygraphistry.cypher.plan import CypherPlan
from graphreplay.integrations.pygraphistry.cypher.presenting import Fetched
from graphreplay.integrations.pygraphistry.cypher.reading import read
from graphreplay.integrations.pygraphistry.cypher.schema import columns_read
from graphreplay.integrations.pygraphistry.cypher.values import typed, values_of
from graphreplay.integrations.pygraphistry.request import ColumnNames, Plotter, Request


def read_cypher(text: str, params: Any) -> Request:
    check_pandas()
    return _Cypher(text, params)


class _Cypher(Request):
    """Its plan loads the columns, as it takes the frames to tell which hold a label."""

    def __init__(self, text: str, params: Any) -> None:
        self._query, signature, sources = read(text)
        check_pygraphistry(self._query)
        self._values = values_of(sources, params)
        self._types = tuple(map(typed, self._values))
        self.key = signature, self._types

    def reads(self, cached_graph: CachedGraph) -> ColumnNames:
        return cached_graph.once(
            ("reads", self.key), lambda: columns_read(self._query, cached_graph)
        )

    def fetch(self, cached_graph: CachedGraph, timeout: float | None) -> Fetched:
        plan = cached_graph.once(
            self.key, lambda: CypherPlan(cached_graph, self._query, self._types)
        )
        return plan.fetch(self._values, timeout)

    def present(self, g: Plotter, cached_graph: CachedGraph, fetched: Fetched) -> Plotter:
        return fetched.presenter.present(g, cached_graph, fetched)
