"""Queries in which calls or refs follow a chain.

The chain, whose cost would grow with the graph, runs here. PyGraphistry then does the rest on what
the chain gave, exactly as it would have.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from graphreplay.integrations.pygraphistry.cached_graph import Mirror
from graphreplay.integrations.pygraphistry.request import Columns, Declined, Plotter, Request


class Compound(Request):
    def __init__(
        self, parts: Sequence[Request], finish: Callable[[Plotter, list[Plotter]], Plotter]
    ) -> None:
        """`finish` gets the graph that was asked, and the answer to each part."""
        self._parts, self._finish = parts, finish
        self.key = tuple(part.key for part in parts)
        self.node_columns = [name for part in parts for name in part.node_columns]
        self.edge_columns = [name for part in parts for name in part.edge_columns]

    def reads(self, mirror: Mirror) -> Columns:
        parts = [part.reads(mirror) for part in self._parts]
        nodes = [name for part in parts for name in part.nodes]
        return Columns(nodes, [name for part in parts for name in part.edges])

    def admit(self, g: Plotter, mirror: Mirror) -> None:
        for part in self._parts:
            part.admit(g, mirror)

    def fetch(self, mirror: Mirror, timeout: float | None) -> list[Any]:
        return [part.fetch(mirror, timeout) for part in self._parts]

    def present(self, g: Plotter, mirror: Mirror, fetched: list[Any]) -> Plotter:
        pairs = zip(self._parts, fetched, strict=True)
        answers = [part.present(g, mirror, found) for part, found in pairs]
        try:
            return self._finish(g, answers)
        except Exception:  # the whole call is to raise it, in its own context
            raise Declined("an error in the query") from None
