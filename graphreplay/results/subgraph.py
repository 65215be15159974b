"""The answer to a GFQL query."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import TYPE_CHECKING, Any

import pyarrow as pa
import pyarrow.compute as pc

from graphreplay.common import types
from graphreplay.common.caching import cached_property
from graphreplay.common.types import Kind, Type
from graphreplay.host.values import to_python
from graphreplay.plan.operators import Output
from graphreplay.results.result import Origin, Result, Stats, Trace
from graphreplay.results.selection import Selection
from graphreplay.storage import layout

if TYPE_CHECKING:
    import pandas

    from graphreplay.common.drawing import Drawing


class Subgraph:
    """Nodes and edges, each as a table. After a row pipeline, `nodes` has its rows."""

    def __init__(
        self, selection: Selection, rows: Result | None, stats: Stats, plan: Output | None = None
    ) -> None:
        """`plan` is the one that gave the rows."""
        self._selection, self._rows, self._plan = selection, rows, plan
        self.stats = stats
        """How the query was run."""

    @cached_property
    def nodes(self) -> Result:
        """A row for each node: its key, the columns that the query added, and its properties."""
        return self._result(Kind.NODE) if self._rows is None else self._rows

    @cached_property
    def edges(self) -> Result:
        """A row for each edge: added columns, the keys of its endpoints, and its properties."""
        return self._result(Kind.RELATIONSHIP)

    def __repr__(self) -> str:
        if self._rows is not None:
            return f"<Subgraph: {len(self._rows):,} rows {self._rows.columns}>"
        nodes, edges = self._selection.nodes.entities, self._selection.edges.entities
        return f"<Subgraph: {len(nodes):,} nodes, {len(edges):,} edges>"

    def draw(
        self,
        *,
        caption: str | Mapping[str, str] | None = None,
        color: str | None = None,
        limit: int = 300,
    ) -> Drawing:
        """Draw it as a network. The arguments are those of `Result.draw`."""
        from graphreplay.display.answers import draw_subgraph

        return draw_subgraph(self, caption, color, limit)

    def _repr_html_(self) -> str:
        from graphreplay.display.answers import subgraph_page

        return subgraph_page(self).html()

    def _repr_pretty_(self, printer: Any, cycle: bool) -> None:
        from graphreplay.display.answers import subgraph_page

        printer.text(subgraph_page(self).text())

    def _result(self, kind: Kind) -> Result:
        selection, stats = self._selection, self.stats
        table = selection.table(kind)
        origin = Origin(tuple(table.column_names), selection.store, stats.device)
        trace = (
            stats.cache_hit,
            stats.launches,
            stats.timings["prepare"],
            sum(stats.timings.values()),
        )
        side = selection.nodes if kind is Kind.NODE else selection.edges
        return _TableResult(origin, table, len(side.entities), trace)


class _TableResult(Result):
    """Rows that were taken from stored tables, whose columns keep their Arrow types."""

    def __init__(self, origin: Origin, table: pa.Table, count: int, trace: Trace) -> None:
        self._origin, self._table, self._count, self._trace = origin, table, count, trace

    def rows(self) -> list[tuple[object, ...]]:
        columns = map(to_python, self._table.columns)
        return list(zip(*columns, strict=True)) or [()] * self._count

    def to_pandas(self) -> pandas.DataFrame:
        """Stored integers may be of any width, and each has a nullable dtype."""
        import pandas

        frame = super().to_pandas()
        for name, column in zip(self.columns, self._table.columns, strict=True):
            if column.null_count and pa.types.is_integer(column.type):
                dtype = pandas.api.types.pandas_dtype(str(column.type).title().replace("Ui", "UI"))
                frame[name] = column.to_pandas(types_mapper={column.type: dtype}.get)
        return frame

    def _first(self, count: int) -> Sequence[Sequence[Any]]:
        return [to_python(column) for column in self._table.slice(0, count).columns]

    def _types(self) -> Sequence[Type]:
        return [types.from_arrow(field.type) for field in self._table.schema]

    def _columns(self) -> list[pa.Array]:
        return [_as_floats(layout.whole(column)) for column in self._table.columns]


def _as_floats(column: pa.Array) -> pa.Array:
    """As in any result's table, a mix of integers and floats is floats unless that rounds one."""
    is_union = pa.types.is_union(column.type)
    if is_union and types.unify(types.from_arrow(f.type) for f in column.type) is types.NUMBER:
        with suppress(pa.ArrowInvalid):
            members = map(column.field, range(column.type.num_fields))
            return pc.coalesce(*(member.cast(pa.float64()) for member in members))
    return column
