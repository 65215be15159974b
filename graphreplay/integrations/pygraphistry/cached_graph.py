"""PyGraphistry's frames as a stored graph: one table of nodes, and one of edges."""

from __future__ import annotations

import threading
import weakref
from collections.abc import Callable, Collection, Hashable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple, TypeVar

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray
from pandas.core.dtypes.cast import find_common_type

from graphreplay.api.pipeline import Compiler
from graphreplay.capture.devices import open_backend
from graphreplay.common.errors import CompilerError, DataError
from graphreplay.common.types import Kind
from graphreplay.integrations.pygraphistry.call_signatures import FallbackCache
from graphreplay.integrations.pygraphistry.change_detection import (
    INDEX,
    ChangeDetector,
    ColumnCopy,
    Detector,
    is_same_schema,
)
from graphreplay.integrations.pygraphistry.dtypes import keeps_dtype
from graphreplay.integrations.pygraphistry.polars_frames import PolarsDetector, is_polars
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
from graphreplay.storage.device import columns_in, table_of
from graphreplay.storage.inheritance import inherit
from graphreplay.storage.statistics import carry_over
from graphreplay.storage.store import End, Store

T = TypeVar("T")
RowIndices = NDArray[np.int64]

_MOST_REMEMBERED = 1024


class Bindings(NamedTuple):
    node: str
    source: str
    target: str
    edge: str | None


@dataclass
class Verdict:
    """What a shape's trial found."""

    seconds: float
    """PyGraphistry's."""
    reason: str | None
    is_worth_replanning: bool = True
    """Whether we are the quicker even on a successor, for which it must be planned anew."""


class _Loaded(NamedTuple):
    """What a cached graph passes on to its successors. It grows as columns are added."""

    store: Store
    structure: tuple[RowIndices | None, bool, pd.DataFrame | None]
    copies: dict[Kind, dict[object, ColumnCopy]]
    dtypes: list[dict[str, Any]]
    verdicts: dict[Hashable, Verdict]


@dataclass
class _Lineage:
    """Graphs that share a source column. It lasts while its anchor does."""

    anchor: weakref.ref[Any]
    latest: _Loaded | None = None


LINEAGES: dict[Hashable, _Lineage] = {}


class CachedGraph:
    """A node's row is its row in the frame. So is an edge's, once `frame_rows` has mapped it."""

    store: Store
    _inherited: Store | None = None
    detector_class: Callable[[Any], Detector] = ChangeDetector

    def __init__(self, g: Plotter, bindings: Bindings, device: str) -> None:
        self.bindings, self._device, self.tuning = bindings, device, current_tuning()
        detector = PolarsDetector if is_polars(g._edges) else type(self).detector_class
        self.nodes = None if g._nodes is None else detector(g._nodes)
        self.edges = detector(g._edges)
        self._frames = {Kind.RELATIONSHIP: self.edges} | (
            {Kind.NODE: self.nodes} if self.nodes else {}
        )
        self.implied_nodes: pd.DataFrame | None = None
        """The node frame that PyGraphistry makes for a graph that has none."""
        self.has_null_ids = False
        """Such a node is stored under a key that no edge names, so only a walk may be asked for."""
        self.ready: set[Hashable] = set()
        """The keys of the requests that need no more loading or compiling."""
        self.fallbacks = FallbackCache()
        self._uncompiled: dict[Hashable, str] = {}
        self._kept: RowIndices | None = None
        self.verdicts: dict[Hashable, Verdict] = {}
        self._remembered: dict[Hashable, tuple[Any, str | None]] = {}
        self._lock = threading.RLock()
        ids, ends = (
            self.dtypes(Kind.NODE).get(bindings.node),
            map(self.edges.dtypes.get, bindings[1:3]),
        )
        self.has_mixed_ids = not all(keeps_dtype(ids, end) for end in ends)
        """PyGraphistry's joins may then change dtypes, by rules that follow the rows they meet."""
        # Graphs such as those of `g.nodes(df.assign(...))` find each other by their sources.
        owner = self.edges.memory_owner(bindings.source)
        anchor = g._edges if owner is None else owner
        self.lineage = key = id(anchor), device, *bindings[:3]
        self.is_successor = key in LINEAGES
        LINEAGES.setdefault(key, _Lineage(weakref.ref(anchor, partial(LINEAGES.pop, key))))
        self._inherit()

    def _inherit(self) -> None:
        """Take over the lineage's adjacency and its unchanged columns, if ids and endpoints are."""
        lineage, (node, source, target, _) = LINEAGES.get(self.lineage), self.bindings
        earlier = lineage.latest if lineage else None
        if not earlier or earlier.copies.keys() != self._frames.keys():
            return
        same = {k: frame.inherit(dict(earlier.copies[k])) for k, frame in self._frames.items()}
        if (
            node in same.setdefault(Kind.NODE, {node})
            and {source, target} <= same[Kind.RELATIONSHIP]
        ):
            self._kept, self.has_null_ids, self.implied_nodes = earlier.structure
            self._inherited = _with_only(earlier.store, same)
            if all(map(is_same_schema, map(self.dtypes, Kind), earlier.dtypes)):
                self.verdicts = earlier.verdicts  # as its requests get the kernels that they had

    def reads(self, request: Request) -> ColumnNames:
        """All on which its answer, or its fallback, may depend."""
        (node, source, target, edge), own = self.bindings, request.reads(self)
        ends = (source, target, edge or INDEX) if request.reads_edges or not self.nodes else ()
        return ColumnNames({node, *own.nodes}, {*ends, *own.edges})

    def is_current(self, g: Plotter, compared: ColumnNames) -> bool:
        return self.edges.is_unchanged(g._edges, compared.edges) and (
            self.nodes is None or self.nodes.is_unchanged(g._nodes, compared.nodes)
        )

    def compare_with_copies(self, request: Request) -> None:
        """The work of `is_current`, for timing it."""
        for kind, frame in self._frames.items():
            frame.matches(self.reads(request)[kind is Kind.RELATIONSHIP])

    def holds(self, kind: Kind, name: str, test: Callable[[pd.Series], bool]) -> bool:
        """Test a column once. It is then among those that are compared with their copies."""
        if frame := self._frames.get(kind):
            return frame.holds(name, test)
        return test(self.node_frame(None)[name])

    def node_frame(self, g: Plotter) -> pd.DataFrame:
        return self.implied_nodes if self.nodes is None else g._nodes

    def dtypes(self, kind: Kind) -> dict[str, Any]:
        if frame := self.nodes if kind is Kind.NODE else self.edges:
            return frame.dtypes
        node, source, target, _ = self.bindings
        first, second = (self.edges.dtypes.get(end, np.dtype(object)) for end in (source, target))
        return {node: first if first is second else find_common_type([first, second])}

    def columns(self, kind: Kind) -> tuple[str, ...]:
        return tuple(self.dtypes(kind))

    def frame_rows(self, edge_rows: RowIndices) -> RowIndices:
        """Dangling edges are left out of the store, and the rest keep their order."""
        return edge_rows if self._kept is None else self._kept[edge_rows]

    def not_empty(self, nodes: RowIndices, edges: RowIndices) -> tuple[RowIndices, RowIndices]:
        """The frames' rows of a subgraph. It gets the first of each, as empty frames join oddly."""
        store = self.store
        edges = np.union1d(edges, np.arange(min(1, store.edge_count)))
        ends = (store.ends(0, end, edges) for end in End)
        nodes = np.unique(np.concatenate([nodes, np.arange(min(1, store.node_count)), *ends]))
        return nodes, self.frame_rows(edges)

    def index_holds(self, g: Plotter, test: Callable[[pd.Series | pd.Index], bool]) -> bool:
        """Test a copy of the edges' index, as what pandas caches about one outlasts an edit."""
        if type(index := g._edges.index).__name__ == "RangeIndex":
            return test(index)
        return self.edges.holds(INDEX, test)

    @property
    def compiler(self) -> Compiler:
        return Compiler(self.store, self.backend, self.tuning)

    def answer(self, g: Plotter, request: Request, timeout: float | None) -> Plotter:
        """A request that could not be compiled is not tried again, as each try takes long."""
        if self._uncompiled and (reason := self._uncompiled.get(request.key)):
            raise Fallback(reason)
        self.load(request.node_columns, request.edge_columns)
        request.check_support(g, self)
        try:
            return request.present(g, self, request.fetch(self, timeout))
        except CompilerError as error:
            self._uncompiled[request.key] = fault(error)
            raise

    def once(self, key: Hashable, make: Callable[[], T]) -> T:
        """What `make` gave, or why it fell back, the first time that `key` was asked for."""
        if (known := self._remembered.get(key)) is None:
            with self._lock:
                known = self._remembered.get(key) or self.attempt(make)
                if len(self._remembered) >= _MOST_REMEMBERED:
                    self._remembered.clear()
                    self.ready.clear()
                self._remembered[key] = known
        if known[1]:
            raise DataDependentFallback(known[1])
        return known[0]  # type: ignore[no-any-return]

    @staticmethod
    def attempt(make: Callable[[], T]) -> tuple[T | None, str | None]:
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
        if not self._inherited:
            self._inherit()
        store = self._inherited or self._load_structure()
        keep_scratch_for(store, self.backend)
        if lineage := LINEAGES.get(self.lineage):
            structure = self._kept, self.has_null_ids, self.implied_nodes
            copies = {kind: frame.copies for kind, frame in self._frames.items()}
            dtypes = [*map(self.dtypes, Kind)]
            lineage.latest = _Loaded(store, structure, copies, dtypes, self.verdicts)
        self.store = store

    def _load_column(self, kind: Kind, name: str) -> None:
        column = _to_arrow(self._frames[kind].take(name))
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
        keys, sources, targets = map(_to_keys, (ids, *ends))
        if source == target:
            raise Fallback("one column for both endpoints")
        is_expected = self.nodes or ids.dtype == self.dtypes(Kind.NODE)[node]
        if not (is_expected and keys.type == sources.type == targets.type):
            raise Fallback("ids and endpoints of different types")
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


def _with_only(earlier: Store, names: dict[Kind, set[object]]) -> Store:
    """A store with the same adjacency, and those properties that are named."""
    tables: dict[Kind, Any] = {}
    kept: list[tuple[Kind, str]] = []
    for kind in Kind:
        table = earlier.tables(kind)[0]
        columns = {n: c for n, c in columns_in(table.properties).items() if n in names[kind]}
        tables[kind] = [replace(table, properties=table_of(columns), derived={})]
        kept += [(kind, name) for name in columns]
    store = Store(tables[Kind.NODE], tables[Kind.RELATIONSHIP], earlier.bases, earlier.memory)
    inherit(store, earlier, kept)
    carry_over(earlier, store)
    return store


def _has_plain_columns(frame: pd.DataFrame, needed: list[str]) -> bool:
    names = list(frame.columns)
    plain = len(set(names)) == len(names) and all(type(name) is str for name in names)
    return plain and all(name in names for name in needed)


def _to_arrow(column: pd.Series) -> pa.Array:
    """An object column must hold strings, as pandas has its own rules for comparing the rest."""
    try:
        if column.dtype == object:
            if pd.api.types.infer_dtype(column) not in ("string", "empty"):
                raise Fallback("a column of objects that are not all strings")
            return pa.array(column, pa.large_string())
        cells = layout.whole(pa.array(column))
        if (
            isinstance(column.dtype, pd.ArrowDtype)
            and column.dtype.kind == "f"
            and pc.any(pc.is_nan(cells)).as_py()
        ):
            raise Fallback("an Arrow column with NaN")
        return cells
    except (pa.ArrowException, TypeError, ValueError, OverflowError):
        raise Fallback("a column that Arrow cannot hold") from None


def _to_keys(column: pd.Series) -> pa.Array:
    if pa.types.is_dictionary((keys := _to_arrow(column)).type):
        keys = keys.dictionary_decode()
    if pa.types.is_large_string(keys.type) or pa.types.is_string(keys.type):
        return keys.cast(pa.large_string())
    if not pa.types.is_integer(keys.type) or (pc.max(keys).as_py() or 0) >= 2**63:
        raise Fallback("ids that are neither integers nor strings")
    return keys.cast(pa.int64())


def _with_sentinel(keys: pa.Array, *ends: pa.Array) -> pa.Array:
    if not pa.types.is_large_string(keys.type) or keys.null_count > 1:
        raise Fallback("null node ids")
    greatest = pc.max(pa.chunked_array([keys, *ends])).as_py() or ""
    return keys.fill_null(f"{greatest}+")
