"""PyGraphistry's frames as a stored graph: one table of nodes, and one of edges."""

from __future__ import annotations

import os
import threading
import weakref
from collections.abc import Callable, Collection, Hashable
from typing import Any, NamedTuple, TypeVar

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from graphreplay.api.pipeline import Compiler
from graphreplay.capture.devices import open_backend
from graphreplay.common.errors import CompilerError, DataError
from graphreplay.common.types import Kind
from graphreplay.integrations.pygraphistry.call_signatures import FallbackCache
from graphreplay.integrations.pygraphistry.change_detection import INDEX, ChangeDetector
from graphreplay.integrations.pygraphistry.request import (
    ColumnNames,
    DataDependentFallback,
    Fallback,
    Plotter,
    Request,
    fault,
)
from graphreplay.io.loading import load
from graphreplay.io.tables import Edges, Nodes
from graphreplay.runtime.context import keep_scratch_for
from graphreplay.runtime.tuning import current_tuning
from graphreplay.storage import layout
from graphreplay.storage.store import Store

T = TypeVar("T")
RowIndices = NDArray[np.int64]

_MOST_REMEMBERED = 1024
_NONE = ColumnNames()


class Bindings(NamedTuple):
    node: str
    source: str
    target: str
    edge: str | None


class CachedGraph:
    """A node's row is its row in the frame. So is an edge's, once `frame_rows` has mapped it."""

    store: Store
    detector_class = ChangeDetector

    def __init__(self, g: Plotter, bindings: Bindings, device: str) -> None:
        self.bindings, self._device, self.tuning = bindings, device, current_tuning()
        self.nodes = None if g._nodes is None else self.detector_class(g._nodes)
        self.edges = self.detector_class(g._edges)
        self.implied_nodes: pd.DataFrame | None = None
        """The node frame that PyGraphistry makes for a graph that has none."""
        self.has_null_ids = False
        """Such a node is stored under a key that no edge names, so only a walk may be asked for."""
        self.ready: set[Hashable] = set()
        """The keys of the requests that need no more loading or compiling."""
        self.fallbacks = FallbackCache()
        self._uncompiled: dict[Hashable, str] = {}
        self._kept: RowIndices | None = None
        self._remembered: dict[Hashable, tuple[Any, str | None]] = {}
        self._lock = threading.RLock()

    def reads(self, request: Request) -> ColumnNames:
        """All on which its answer, or its fallback, may depend."""
        (node, source, target, edge), own = self.bindings, request.reads(self)
        return ColumnNames({node, *own.nodes}, {source, target, edge or INDEX, *own.edges})

    def is_current(self, g: Plotter, compared: ColumnNames) -> bool:
        return self.edges.is_unchanged(g._edges, compared.edges) and (
            self.nodes is None or self.nodes.is_unchanged(g._nodes, compared.nodes)
        )

    def node_frame(self, g: Plotter) -> pd.DataFrame:
        return self.implied_nodes if self.nodes is None else g._nodes

    def dtypes(self, kind: Kind) -> dict[str, Any]:
        if frame := self.nodes if kind is Kind.NODE else self.edges:
            return frame.dtypes
        return {self.bindings.node: self.edges.dtypes.get(self.bindings.source)}

    def columns(self, kind: Kind) -> tuple[str, ...]:
        return tuple(self.dtypes(kind))

    def frame_rows(self, edge_rows: RowIndices) -> RowIndices:
        """Dangling edges are left out of the store, and the rest keep their order."""
        return edge_rows if self._kept is None else self._kept[edge_rows]

    def index_holds(self, g: Plotter, test: Callable[[pd.Series | pd.Index], bool]) -> bool:
        """Test a copy of the edges' index, as what pandas caches about one outlasts an edit."""
        if type(index := g._edges.index).__name__ == "RangeIndex":
            return test(index)
        return self.once((test, INDEX), lambda: test(self.edges.take(INDEX)))

    @property
    def compiler(self) -> Compiler:
        return Compiler(self.store, self.backend, self.tuning)

    def fetch(self, request: Request, timeout: float | None) -> Any:
        """A request that could not be compiled is not tried again, as each try takes long."""
        if self._uncompiled and (reason := self._uncompiled.get(request.key)):
            raise Fallback(reason)
        try:
            return request.fetch(self, timeout)
        except CompilerError as error:
            self._uncompiled[request.key] = fault(error)
            raise
        finally:
            self.ready.add(request.key)

    def once(self, key: Hashable, make: Callable[[], T]) -> T:
        """What `make` gave, or why it fell back, the first time that `key` was asked for."""
        if (known := self._remembered.get(key)) is None:
            with self._lock:
                known = self._remembered.get(key) or self._attempt(make)
                if len(self._remembered) >= _MOST_REMEMBERED:
                    self._remembered.clear()
                    self.ready.clear()
                self._remembered[key] = known
        if known[1]:
            raise DataDependentFallback(known[1])
        return known[0]  # type: ignore[no-any-return]

    @staticmethod
    def _attempt(make: Callable[[], T]) -> tuple[T | None, str | None]:
        try:
            return make(), None
        except Fallback as fallback:
            return None, str(fallback)

    def load(self, node_columns: Collection[str], edge_columns: Collection[str]) -> None:
        """Make `store`, with these columns as properties. Those that no frame has are skipped."""
        if not hasattr(self, "store"):
            self.once("structure", self._open)
        for kind, names in ((Kind.NODE, node_columns), (Kind.RELATIONSHIP, edge_columns)):
            for name in names:
                if name not in self.store.tables(kind)[0].types and name in self.dtypes(kind):
                    self.once((kind, name), lambda: self._load_column(kind, name))  # noqa: B023

    def _open(self) -> None:
        node, source, target, _ = self.bindings
        for frame, bound in ((self.nodes, [node]), (self.edges, [source, target])):
            if frame and not _has_plain_columns(frame.held, bound):
                raise Fallback("columns that are missing, repeated or not named by strings")
        self.backend = open_backend(self._device)
        store = self._load_structure()
        keep_scratch_for(store, self.backend)
        self.store = store

    def _load_column(self, kind: Kind, name: str) -> None:
        frame = self.nodes if kind is Kind.NODE else self.edges
        assert frame
        column = _to_arrow(frame.take(name))
        if kind is Kind.RELATIONSHIP and self._kept is not None:
            column = column.take(self._kept)
        self.store.add_property(kind, 0, name, column)

    def _load_structure(self) -> Store:
        node, source, target, _ = self.bindings
        ends = [self.edges.take(source), self.edges.take(target)]
        if self.nodes:
            ids = self.nodes.take(node)
        else:
            ids = pd.concat(ends).drop_duplicates().reset_index(drop=True)
            self.implied_nodes = ids.to_frame(node)
        if source == target or any(end.dtype != ids.dtype for end in ends):
            raise Fallback("ids and endpoints of different dtypes")
        keys, sources, targets = map(_to_keys, (ids, *ends))
        if not ids.is_unique:
            raise Fallback("duplicate node ids")
        if keys.null_count:
            keys, self.has_null_ids = _with_sentinel(keys, sources, targets), True

        nodes = [Nodes(pa.table({node: keys}), key=node)]
        links = pa.table({"src": sources, "dst": targets})
        try:
            return load(nodes, [Edges(links)], self.backend.memory, drop=False)
        except DataError:
            joins = pc.and_(pc.is_in(sources, keys), pc.is_in(targets, keys))
            self._kept = np.flatnonzero(joins.to_numpy(zero_copy_only=False))
            edges = [Edges(links.take(self._kept))]
            return load(nodes, edges, self.backend.memory, drop=False)


def _has_plain_columns(frame: pd.DataFrame, needed: list[str]) -> bool:
    names = frame.columns
    plain = names.is_unique and all(type(name) is str for name in names)
    return plain and all(name in names for name in needed)


def _to_arrow(column: pd.Series) -> pa.Array:
    """An object column must hold strings, as pandas has its own rules for comparing the rest."""
    try:
        if column.dtype == object:
            if pd.api.types.infer_dtype(column) not in ("string", "empty"):
                raise Fallback("a column of objects that are not all strings")
            return pa.array(column, pa.large_string())
        return layout.whole(pa.array(column))
    except (pa.ArrowException, TypeError, ValueError, OverflowError):
        raise Fallback("a column that Arrow cannot hold") from None


def _to_keys(column: pd.Series) -> pa.Array:
    keys = _to_arrow(column)
    if pa.types.is_large_string(keys.type):
        return keys
    if not pa.types.is_integer(keys.type) or (pc.max(keys).as_py() or 0) >= 2**63:
        raise Fallback("ids that are neither integers nor strings")
    return keys.cast(pa.int64())


def _with_sentinel(keys: pa.Array, *ends: pa.Array) -> pa.Array:
    if not pa.types.is_large_string(keys.type) or keys.null_count > 1:
        raise Fallback("null node ids")
    greatest = pc.max(pa.chunked_array([keys, *ends])).as_py() or ""
    return keys.fill_null(f"{greatest}+")


_Key = tuple[int, int, str, str, str, str, str | None]
"""The frames' identities, the device and the bindings."""
_CACHED_GRAPHS: dict[_Key, tuple[CachedGraph, list[weakref.ref[pd.DataFrame]]]] = {}


def _key(g: Plotter, device: str) -> _Key:
    return id(g._nodes), id(g._edges), device, g._node or "id", g._source, g._destination, g._edge


def cached_fallback(g: Plotter, signature: Hashable, device: str, verify: bool) -> str | None:
    """Why a call of this signature fell back on these frames, unless they have been edited."""
    if not (known := _CACHED_GRAPHS.get(_key(g, device))):
        return None
    cached_graph = known[0]
    if not (cached := cached_graph.fallbacks.get(signature)):
        return None
    compared = cached.columns if verify else _NONE
    return cached.reason if cached_graph.is_current(g, compared) else None


def cached_graph_of(
    g: Plotter,
    device: str,
    verified: Request | None = None,
    class_: type[CachedGraph] = CachedGraph,
) -> CachedGraph:
    """The cached graph of a graph's frames, which lasts until either is changed or dropped.

    The columns that `verified` reads are compared with what was loaded.
    """
    key = _key(g, device)
    if known := _CACHED_GRAPHS.get(key):
        cached_graph = known[0]
        if cached_graph.is_current(g, cached_graph.reads(verified) if verified else _NONE):
            return cached_graph

    def drop(_: object, cached_graphs: dict[_Key, Any] = _CACHED_GRAPHS) -> None:
        cached_graphs.pop(key, None)

    cached_graph = class_(g, Bindings(*key[3:]), device)
    references = [weakref.ref(frame, drop) for frame in (g._nodes, g._edges) if frame is not None]
    _CACHED_GRAPHS[key] = cached_graph, references
    return cached_graph


def forget(g: Plotter | None = None) -> None:
    """Drop the cached graphs of either of a graph's frames, or with no graph all cached graphs."""
    for key in list(_CACHED_GRAPHS):
        if g is None or {id(g._nodes), id(g._edges)} & ({*key[:2]} - {id(None)}):
            _CACHED_GRAPHS.pop(key, None)


os.register_at_fork(after_in_child=forget)  # another thread may have been loading one
