"""The row table. PyGraphistry's answer on a sample gives its columns, dtypes and bindings."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from graphreplay.common.types import Entity, Kind
from graphreplay.integrations.pygraphistry.cached_graph import CachedGraph
from graphreplay.integrations.pygraphistry.call_signatures import EXACT_IN_FLOATS
from graphreplay.integrations.pygraphistry.cypher_strings.plans import CypherPlan
from graphreplay.integrations.pygraphistry.cypher_strings.texts import unsupported
from graphreplay.integrations.pygraphistry.polars_frames import is_polars, to_polars
from graphreplay.integrations.pygraphistry.request import Fallback, Plotter
from graphreplay.integrations.pygraphistry.result_frames import cells_at, table_of

_COPIED = ("_node", "_source", "_destination", "_edge", "_cypher_entity_projection_kinds")


class TableLayout:
    def __init__(
        self, answer: Plotter, plan: CypherPlan, graph: CachedGraph, is_mask: bool
    ) -> None:
        """The frames that `answer` came from were labelled from 1, so that kept labels show.

        They are kept only for rows that could be a mask of the node frame.
        """
        self._table, self._edges = answer._nodes, answer._edges
        self._copied = {name: getattr(answer, name, None) for name in _COPIED}
        sources: dict[str, tuple[int, Kind | None, str]] = {}
        for at, (name, var) in enumerate(plan.columns.items()):
            if not isinstance(var.type, Entity):
                sources[name] = at, None, ""
            elif var.nullable:
                raise unsupported("a whole node or relationship of an OPTIONAL MATCH")
            else:
                kind = var.type.kind
                sources |= {f"{name}.{own}": (at, kind, own) for own in graph.columns(kind)}
        self._columns = [sources.get(name, (-1, None, "")) for name in self._table.columns]
        shown = {at for at, _, _ in self._columns}
        if shown != {*range(len(plan.columns))} or self._edges is None or len(self._edges):
            raise unsupported("a result to which PyGraphistry gives other columns")
        self._dtypes, self._in_polars = [*self._table.dtypes], is_polars(self._table)
        self._keeps_labels = not self._in_polars and any(self._table.index[:1])
        if self._keeps_labels and not plan.lists_nodes:
            raise unsupported("a result that PyGraphistry does not number from 0")
        self._keeps_labels &= is_mask

    def present(self, g: Plotter, graph: CachedGraph, found: pa.Table) -> Plotter:
        if self._keeps_labels:  # PyGraphistry masks the node frame
            found = found.take(pc.sort_indices(found.columns[-1]))
        arrays = []
        for (at, kind, name), dtype in zip(self._columns, self._dtypes, strict=True):
            cells = _taken(g, graph, kind, name, found[at]) if kind else found[at]
            if not kind and pa.types.is_floating(cells.type) and "int" in str(dtype).lower():
                raise Fallback("Cypher: floats, where a sample of the matches gave integers")
            arrays.append((_in_polars if self._in_polars else _in_pandas)(cells, dtype))
        if self._in_polars:
            table = type(self._table)(dict(zip(self._table.columns, arrays, strict=True)))
        else:
            table = table_of(arrays, self._table.columns)
            if self._keeps_labels:
                table.index = graph.node_frame(g).index.take(found.columns[-1].to_numpy())
        result = g.nodes(table).edges(
            self._edges.clone() if is_polars(self._edges) else self._edges.copy()
        )
        vars(result).update(self._copied)
        return result


def _taken(g: Plotter, graph: CachedGraph, kind: Kind, name: str, ids: pa.ChunkedArray) -> Any:
    frame, rows = graph.node_frame(g), ids.to_numpy()
    if kind is Kind.RELATIONSHIP:
        frame, rows = g._edges, graph.frame_rows(rows)
    if is_polars(frame):
        return frame[name].gather(rows)
    cells = cells_at(frame[name], rows)
    may_round = cells.dtype == np.int64 and name != graph.bindings.node
    if may_round and (np.abs(cells) >= EXACT_IN_FLOATS).any():
        raise Fallback("Cypher: integers past 2**53, which PyGraphistry may round")
    return cells


def _in_polars(cells: Any, dtype: Any) -> Any:
    import polars as pl

    is_pandas = isinstance(cells, np.ndarray | pd.api.extensions.ExtensionArray)
    frame = pd.DataFrame({"": cells}) if is_pandas else pl.Series(cells).to_frame()
    return to_polars(frame).to_series().cast(dtype)


def _in_pandas(cells: Any, dtype: Any) -> Any:
    if not isinstance(cells, pa.ChunkedArray):
        return (
            cells
            if cells.dtype == dtype
            else cells_at(pd.Series(cells).astype(dtype), np.arange(len(cells)))
        )
    if pa.types.is_union(cells.type) or dtype == np.dtype(object):
        return np.fromiter(cells.to_pylist(), object, len(cells)).astype(dtype)
    if pa.types.is_dictionary(cells.type):
        cells = cells.cast(cells.type.value_type)
    if isinstance(dtype, np.dtype):
        if dtype.kind in "iub" and cells.null_count:
            raise Fallback("Cypher: nulls among integers or booleans")
        return cells.to_numpy().astype(dtype)
    if isinstance(dtype, pd.CategoricalDtype):
        codes = pc.index_in(cells, pa.array(dtype.categories, cells.type)).fill_null(-1)
        return pd.Categorical.from_codes(codes.to_numpy(), dtype=dtype)
    return dtype.__from_arrow__(cells).copy()
