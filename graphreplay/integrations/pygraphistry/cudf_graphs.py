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
from graphreplay.integrations.pygraphistry.cached_graph import CachedGraph
from graphreplay.integrations.pygraphistry.change_detection import INDEX
from graphreplay.integrations.pygraphistry.request import Fallback, Plotter, Request
from graphreplay.integrations.pygraphistry.support import family_of
from graphreplay.integrations.pygraphistry.traversals import ChainRequest, HopRequest
from graphreplay.io.conversion import column_of, is_from
from graphreplay.io.loading import load
from graphreplay.io.tables import Edges, Nodes
from graphreplay.storage.device import DeviceArray, columns_in
from graphreplay.storage.store import Store

_NOT_COVERED = "cuDF: more than a chain or hop with plain comparisons"


def is_cudf(frame: Any) -> bool:
    return is_from(frame, "cudf", "DataFrame")


class _CudfDetector:
    """As `ChangeDetector`, except that only a comparison shows an edit. That is quick on a GPU."""

    def __init__(self, frame: Any) -> None:
        self._copies: dict[object, Any] = {}
        self.dtypes: dict[str, Any] = dict(frame.iloc[:0].to_pandas().dtypes.items())
        self.held = frame.copy(deep=False)

    def take(self, name: object) -> Any:
        if name not in self._copies:
            self._copies.setdefault(name, _column(self.held, name).copy())
        return self._copies[name]

    def is_unchanged(self, frame: Any, names: Iterable[object]) -> bool:
        if _schema(frame) != _schema(self.held):
            return False
        self.held, copies = frame.copy(deep=False), self._copies
        return all(_column(frame, name).equals(copies[name]) for name in names if name in copies)


def _column(frame: Any, name: object) -> Any:
    return (frame.index.to_series() if name is INDEX else frame[name]).reset_index(drop=True)


def _schema(frame: Any) -> tuple[int, list[tuple[str, str]]]:
    return len(frame), [(name, str(dtype)) for name, dtype in frame.dtypes.items()]


class CudfCachedGraph(CachedGraph):
    detector_class = _CudfDetector  # type: ignore[assignment]

    def _load_column(self, kind: Kind, name: str) -> None:
        frame = self.nodes if kind is Kind.NODE else self.edges
        assert frame
        self.store.add_property(kind, 0, name, column_of(frame.take(name), self.backend.memory))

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


class CudfRequest(Request):
    def __init__(self, inner: Request) -> None:
        if type(inner) not in (ChainRequest, HopRequest):
            raise Fallback(_NOT_COVERED)
        assert isinstance(inner, ChainRequest | HopRequest)
        conditions = [condition for kind in Kind for condition in inner.conditions(kind)]
        if not all(map(_is_plain, conditions)) or any(step.labels for step in inner.edge_steps):
            raise Fallback(_NOT_COVERED)
        self._inner, self.key = inner, inner.key
        self.node_columns, self.edge_columns = inner.node_columns, inner.edge_columns

    def check_support(self, g: Plotter, cached_graph: CachedGraph) -> None:
        self._inner.check_support(g, cached_graph)
        for kind, names in zip(Kind, (self.node_columns, self.edge_columns), strict=True):
            for name in names:
                test = partial(_has_no_nulls, cached_graph, kind, name)
                if not cached_graph.once(("no nulls", kind, name), test):
                    raise Fallback("cuDF: a test of a column with nulls, or of this dtype")
        if cached_graph.has_null_ids:
            raise Fallback("null node ids")

    def fetch(self, cached_graph: CachedGraph, timeout: float | None) -> Any:
        return self._inner.fetch(cached_graph, timeout)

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
