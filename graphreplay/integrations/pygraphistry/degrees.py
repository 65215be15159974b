"""A lone call of `get_degrees`, `get_indegrees` or `get_outdegrees`, counted once for a graph."""

from __future__ import annotations

from dataclasses import astuple
from typing import Any

from graphreplay.common.types import Kind
from graphreplay.frontend.gfql import syntax as s
from graphreplay.integrations.pygraphistry.cached_graph import CachedGraph
from graphreplay.integrations.pygraphistry.request import Fallback, Plotter, Request
from graphreplay.results.selection import Selection

FUNCTIONS = ("get_degrees", "get_indegrees", "get_outdegrees")

_ALL = s.Degrees("__in", "__out", "__total")


class DegreesRequest(Request):
    key = _ALL

    def __init__(self, names: s.Degrees) -> None:
        self._names = astuple(names)

    def check_support(self, g: Plotter, cached_graph: CachedGraph) -> None:
        super().check_support(g, cached_graph)
        node, source, target, _ = cached_graph.bindings
        if g._nodes is None or not 0 < len(g._edges) == cached_graph.store.edges[0].size:
            raise Fallback("degrees, with no node frame, no edges or dangling ones")
        ids, ends = cached_graph.dtypes(Kind.NODE)[node], cached_graph.dtypes(Kind.RELATIONSHIP)
        if not ids == ends[source] == ends[target] or any(g._nodes.index.names):
            raise Fallback("degrees, with a named index or ids and endpoints of different dtypes")
        names = [name for name in self._names if name is not None]
        if len(set(names) - {"", node, source, target}) < len(names):
            raise Fallback("degrees, under one name or that of an id")

    def fetch(self, cached_graph: CachedGraph, timeout: float | None) -> Any:
        def count() -> list[Any]:
            counted = Selection.everything(cached_graph.store).with_degrees(_ALL)
            return [column.to_numpy() for column in counted.nodes.after.values()]

        return cached_graph.once(self.key, count)

    def present(self, g: Plotter, cached_graph: CachedGraph, fetched: Any) -> Plotter:
        added = {name: each.copy() for name, each in zip(self._names, fetched, strict=True) if name}
        kept = g._nodes.drop(columns=list(added), errors="ignore").reset_index(drop=True)
        answer = g.nodes(kept.assign(**added))
        return answer if g._edge else answer.edges(g._edges.drop(columns=[]))
