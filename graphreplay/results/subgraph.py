"""The answer to a GFQL query."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, NamedTuple

from graphreplay.common import hooks
from graphreplay.common.caching import cached_property
from graphreplay.common.hooks import Displayable
from graphreplay.common.types import Kind
from graphreplay.plan.operators import Output
from graphreplay.results.data import Origin, TableRows
from graphreplay.results.result import Result, Stats
from graphreplay.results.selection import Selection

if TYPE_CHECKING:
    from graphreplay.common.drawing import Drawing


class SubgraphData(NamedTuple):
    selection: Selection
    rows: Result | None = None
    """Those of a row pipeline, which leaves the selection empty."""
    plan: Output | None = None
    """The one that gave the rows."""


class Subgraph(Displayable):
    """Nodes and edges, each as a table. After a row pipeline, `nodes` has its rows."""

    def __init__(self, data: SubgraphData, stats: Stats) -> None:
        self._data = data
        self.stats = stats
        """How the query was run."""

    @cached_property
    def nodes(self) -> Result:
        """A row for each node: its key, the columns that the query added, and its properties."""
        return self._result(Kind.NODE) if self._data.rows is None else self._data.rows

    @cached_property
    def edges(self) -> Result:
        """A row for each edge: added columns, the keys of its endpoints, and its properties."""
        return self._result(Kind.RELATIONSHIP)

    def __repr__(self) -> str:
        if self._data.rows is not None:
            return f"<Subgraph: {len(self._data.rows):,} rows {self._data.rows.columns}>"
        nodes, edges = self._data.selection.nodes.entities, self._data.selection.edges.entities
        return f"<Subgraph: {len(nodes):,} nodes, {len(edges):,} edges>"

    def to_graph(self) -> Any:
        """A `Graph` of its nodes and edges. Columns that the query added become properties.

        Raises:
            ValueError: It holds the rows of a row pipeline.
        """
        selection = self._data.selection
        if self._data.rows is not None:
            raise ValueError("a row pipeline leaves rows, and no graph")
        return hooks.graph_of_part(selection.as_store(), selection.store, self.stats.device)

    def draw(
        self,
        *,
        caption: str | Mapping[str, str] | None = None,
        color: str | None = None,
        size: str | None = None,
        width: str | None = None,
        categorical: bool | None = None,
        layered: bool | None = None,
        limit: int = 300,
    ) -> Drawing:
        """Draw it as a network. The arguments are those of `Result.draw`."""
        return hooks.formatters().draw(
            self,
            caption=caption,
            color=color,
            size=size,
            width=width,
            categorical=categorical,
            layered=layered,
            limit=limit,
        )

    def explore(
        self,
        *,
        caption: str | Mapping[str, str] | None = None,
        color: str | None = None,
        size: str | None = None,
        width: str | None = None,
        categorical: bool | None = None,
        layered: bool | None = None,
        limit: int = 20_000,
    ) -> Any:
        """Show it in a notebook widget. The arguments are those of `Result.explore`."""
        return hooks.formatters().explore(
            self,
            caption=caption,
            color=color,
            size=size,
            width=width,
            categorical=categorical,
            layered=layered,
            limit=limit,
        )

    def _result(self, kind: Kind) -> Result:
        selection, stats = self._data.selection, self.stats
        table = selection.table(kind)
        origin = Origin(tuple(table.column_names), selection.store, stats.device)
        seconds = stats.timings["prepare"], sum(stats.timings.values())
        trace = stats.cache_hit, stats.launches, *seconds
        chosen = selection.nodes if kind is Kind.NODE else selection.edges
        return Result(TableRows(origin, table, len(chosen.entities), trace))


def subgraph_data(subgraph: Subgraph) -> SubgraphData:
    """For the rest of the package, as a `Subgraph` shows only what is meant for users."""
    return subgraph._data
