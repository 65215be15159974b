"""Graphs with cuDF frames, and calls with `engine="cudf"`.

Only chains and hops are answered, and only with tests that cuDF and pandas cannot differ on.
"""

from __future__ import annotations

from collections.abc import Iterable
from functools import partial
from typing import Any

import numpy as np

from graphreplay.common.errors import DataError
from graphreplay.common.types import Kind
from graphreplay.frontend.gfql import syntax as s
from graphreplay.integrations.pygraphistry.adapted_requests import AdaptedRequest, plain_traversal
from graphreplay.integrations.pygraphistry.cached_graph import CachedGraph
from graphreplay.integrations.pygraphistry.change_detection import INDEX, ColumnCopy, Detector
from graphreplay.integrations.pygraphistry.dtypes import family_of
from graphreplay.integrations.pygraphistry.request import Fallback, Plotter
from graphreplay.io.conversion import column_of, is_from
from graphreplay.io.loading import load
from graphreplay.io.tables import Edges, Nodes
from graphreplay.storage.device import DeviceArray, columns_in
from graphreplay.storage.store import Store


def is_cudf(frame: Any) -> bool:
    return is_from(frame, "cudf", "DataFrame")


class _CudfCopy(ColumnCopy):
    def _keep(self, array: Any) -> None:
        self.array, self.buffers = array.copy(), []

    def series(self) -> Any:
        return self.array


class _CudfDetector(Detector):
    """Only a comparison shows an edit. That is quick on a GPU."""

    copy_class = _CudfCopy

    def __init__(self, frame: Any) -> None:
        super().__init__()
        self.dtypes = dict(frame.iloc[:0].to_pandas().dtypes.items())
        self.held = frame.copy(deep=False)

    def _array(self, name: object) -> Any:
        column = self.held.index.to_series() if name is INDEX else self.held[name]
        return column.reset_index(drop=True)

    def is_unchanged(self, frame: Any, names: Iterable[object]) -> bool:
        if _schema(frame) != _schema(self.held):
            return False
        self.held = frame.copy(deep=False)
        return self.matches(names)


def _schema(frame: Any) -> tuple[int, list[tuple[str, str]]]:
    return len(frame), [(name, str(dtype)) for name, dtype in frame.dtypes.items()]


class CudfCachedGraph(CachedGraph):
    detector_class = _CudfDetector

    def _load_column(self, kind: Kind, name: str) -> None:
        column = column_of(self._frames[kind].take(name), self.backend.memory)
        self.store.add_property(kind, 0, name, column)

    def _load_structure(self) -> Store:
        import cudf

        node, source, target, _ = self.bindings
        ends = {"src": self.edges.take(source), "dst": self.edges.take(target)}
        if self.nodes:
            ids = self.nodes.take(node)
        else:
            ids = cudf.concat(list(ends.values())).drop_duplicates().reset_index(drop=True)
            self.implied_nodes = ids.to_frame(node)
        if source == target or any(end.dtype != ids.dtype for end in ends.values()):
            raise Fallback("ids and endpoints of different dtypes")
        if family_of(self.dtypes(Kind.NODE)[node]) not in ("integer", "text"):
            raise Fallback("ids that are neither integers nor strings")
        nodes = [Nodes({node: ids}, key=node)]
        try:
            return load(nodes, [Edges(ends)], self.backend.memory, drop=False)
        except DataError:
            raise Fallback("cuDF: null or repeated ids, or dangling edges") from None


class CudfRequest(AdaptedRequest):
    def __init__(self, inner: object) -> None:
        super().__init__(plain_traversal(inner, "cuDF"))
        if not all(_is_plain(each) for kind in Kind for each in self._inner.conditions(kind)):
            raise Fallback("cuDF: more than plain comparisons")

    def check_support(self, g: Plotter, cached_graph: CachedGraph) -> None:
        self._inner.check_support(g, cached_graph)
        for kind, names in zip(Kind, (self.node_columns, self.edge_columns), strict=True):
            for name in names:
                test = partial(_has_no_nulls, cached_graph, kind, name)
                if not cached_graph.once(("no nulls", kind, name), test):
                    raise Fallback("cuDF: a test of a column with nulls, or of this dtype")
        if cached_graph.has_null_ids:
            raise Fallback("null node ids")

    def present(self, g: Plotter, cached_graph: CachedGraph, fetched: Any) -> Plotter:
        answer = self._inner.present(g, cached_graph, fetched)
        return answer if is_cudf(g._edges) else answer.to_cudf()


def _is_plain(condition: s.Condition) -> bool:
    if isinstance(condition, s.Logic):
        return all(map(_is_plain, condition.parts))
    return isinstance(condition, s.Compare | s.Member)


def _has_no_nulls(cached_graph: CachedGraph, kind: Kind, name: str) -> bool:
    """Whether it is of a simple dtype, and has a value in every row."""
    dtype = cached_graph.dtypes(kind).get(name)
    column = columns_in(cached_graph.store.tables(kind)[0].properties).get(name)
    if column is None or column.null_count:
        return False
    if str(dtype).lower() != "float64":
        return family_of(dtype) in ("integer", "text", "boolean")
    if not isinstance(column, DeviceArray):
        return not np.isnan(column.to_numpy()).any()
    with column.memory.active():
        return not column.memory.xp.isnan(column.values).any()
