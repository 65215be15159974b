"""Queries in which calls or refs follow a chain.

The chain, whose cost would grow with the graph, runs here. PyGraphistry then does the rest on what
the chain gave, exactly as it would have.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from graphreplay.integrations.pygraphistry.cached_graph import CachedGraph
from graphreplay.integrations.pygraphistry.request import ColumnNames, Fallback, Plotter, Request


class Compound(Request):
    def __init__(
        self, parts: Sequence[Request], finish: Callable[[Plotter, list[Plotter]], Plotter]
    ) -> None:
        """`finish` gets the graph that was asked, and the answer to each part."""
        self._parts, self._finish = parts, finish
        self.key = tuple(part.key for part in parts)
        self.node_columns = [name for part in parts for name in part.node_columns]
        self.edge_columns = [name for part in parts for name in part.edge_columns]

    def reads(self, cached_graph: CachedGraph) -> ColumnNames:
        parts = [part.reads(cached_graph) for part in self._parts]
        nodes = [name for part in parts for name in part.nodes]
        return ColumnNames(nodes, [name for part in parts for name in part.edges])

    def admit(self, g: Plotter, cached_graph: CachedGraph) -> None:
        for part in self._parts:
            part.admit(g, cached_graph)

    def fetch(self, cached_graph: CachedGraph, timeout: float | None) -> list[Any]:
        return [part.fetch(cached_graph, timeout) for part in self._parts]

    def present(self, g: Plotter, cached_graph: CachedGraph, fetched: list[Any]) -> Plotter:
        pairs = zip(self._parts, fetched, strict=True)
        answers = [part.present(g, cached_graph, found) for part, found in pairs]
        try:
            return self._finish(g, answers)
        except Exception:  # the whole call is to raise it, in its own context
            raise Fallback("an error in the query") from None
