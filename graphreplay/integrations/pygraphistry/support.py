"""Support checks: the graphs, frames and conditions on which we answer as PyGraphistry does."""

from __future__ import annotations

import datetime as dt
import sys
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from graphreplay.common.types import Kind
from graphreplay.frontend.gfql import derived
from graphreplay.frontend.gfql import syntax as s
from graphreplay.frontend.gfql.reading import NumpyFloat
from graphreplay.integrations.pygraphistry.cached_graph import CachedGraph
from graphreplay.integrations.pygraphistry.call_signatures import EXACT_IN_FLOATS
from graphreplay.integrations.pygraphistry.dtypes import family_of
from graphreplay.integrations.pygraphistry.polars_frames import is_polars
from graphreplay.integrations.pygraphistry.request import (
    CacheableFallback,
    DataDependentFallback,
    Fallback,
    Plotter,
)
from graphreplay.io.conversion import is_from
from graphreplay.io.cudf_frames import is_proxy

# Graphs and frames

_DTYPE_OF_NAMES = pd.Index(["name"]).dtype
_SMALL_GRAPH = 10_000
"""Nodes and edges below which a scan takes less than PyGraphistry's own overhead."""
_FEW_STARTS = 1 / 32
"""The share of nodes up to which following their edges beats masking the whole edge frame."""


def why_unsupported(g: Plotter) -> str | None:
    """Why no call on this graph is answered. It is the quickest way out, so it raises nothing."""
    if getattr(g, "_gfql_schema", None) is not None:
        return "a declared schema"
    nodes, edges = g._nodes, g._edges
    if is_proxy(edges) or is_proxy(nodes):  # reading their blocks would move them to the host
        return "cudf.pandas frames"
    if edges is None:
        return "no edge frame"
    if not (type(edges) is pd.DataFrame or is_polars(edges) or is_from(edges, "cudf", "DataFrame")):
        return "frames that are not DataFrames of pandas, Polars or cuDF"
    if nodes is not None and type(nodes) is not type(edges):
        return "node and edge frames of different classes"
    if g._source is None or g._destination is None or (nodes is not None and g._node is None):
        return "unbound id columns"
    return None


def is_indexed(g: Plotter) -> bool:
    """Whether PyGraphistry may answer from indexes of its own, as after `gfql_index_all()`."""
    indexes = getattr(g, "_gfql_index_registry", None)
    builds = getattr(g, "_gfql_index_policy", None) in ("auto", "force")
    return builds or bool(indexes and not indexes.is_empty())


def require_no_hooks(g: Plotter) -> None:
    """Fall back if someone would see that PyGraphistry's own steps do not run."""
    if not getattr(g.hop, "is_patched", False):
        raise Fallback("a graph with a hop method of its own")
    if (tracing := sys.modules.get("graphistry.otel")) and tracing.otel_enabled():
        raise Fallback("tracing")
    if (
        indexes := sys.modules.get("graphistry.compute.gfql.index.api")
    ) and indexes._trace_active():
        raise Fallback("gfql_explain or index_trace")


def require_selective(cached_graph: CachedGraph, first: s.NodeStep, values: s.Values) -> None:
    """PyGraphistry answers a short chain by masks, which the CPU cannot beat at a large hop."""
    store = cached_graph.store
    if store.node_count + store.edges[0].size < _SMALL_GRAPH or cached_graph.backend.name != "cpu":
        return
    tests = [first.condition]
    if isinstance(first.condition, s.Logic) and first.condition.word == "and":
        tests = [*first.condition.parts]
    for test in tests:
        if isinstance(test, s.Member) or (isinstance(test, s.Compare) and test.sign == "=="):
            rate = cached_graph.once(
                ("rate", test.column), partial(store.nodes[0].match_rate, test.column)
            )
            if rate * (len(values[test.slot]) if isinstance(test, s.Member) else 1) <= _FEW_STARTS:
                return
    raise DataDependentFallback("a scan that pandas does as quickly")


def require_joinable(g: Plotter, cached_graph: CachedGraph) -> None:
    """Fall back if PyGraphistry's joins would change the frames, or mix their rows up."""
    edges, edge = g._edges, cached_graph.bindings.edge
    if edge is not None:
        _require_edge_ids(cached_graph, edge)
    elif edges.index.nlevels > 1 or not cached_graph.index_holds(g, are_keys):
        raise Fallback("an edge index with repeats")
    for frame in (cached_graph.node_frame(g), edges):
        if any(name is not None and name in frame.columns for name in frame.index.names):
            raise Fallback("an index that is named like a column")
    cached_graph.once("column names", lambda: _require_plain_names(cached_graph))


def require_plain_frames(g: Plotter) -> None:
    """pandas passes these on through some operations and not through others."""
    for frame in (g._nodes, g._edges):
        if type(frame) is not pd.DataFrame:
            continue
        names = frame.columns
        odd_names = names.name is not None or names.dtype != _DTYPE_OF_NAMES
        if frame.attrs or odd_names or not frame.flags.allows_duplicate_labels:
            raise Fallback("a frame with attrs, flags or an unusual index of columns")


def are_keys(ids: pd.Series | pd.Index) -> bool:
    return bool(ids.is_unique and not ids.hasnans)


def _require_edge_ids(cached_graph: CachedGraph, edge: str) -> None:
    bindings = cached_graph.bindings
    is_shared = edge in (bindings.source, bindings.target, bindings.node)
    if is_shared or edge not in cached_graph.edges.dtypes:
        raise CacheableFallback("an edge id that is no column of its own")
    is_simple = family_of(cached_graph.edges.dtypes[edge]) in ("integer", "text")
    if not (is_simple and cached_graph.edges.holds(edge, are_keys)):
        raise DataDependentFallback("edge ids that are not unique integers or strings")


def _require_plain_names(cached_graph: CachedGraph) -> None:
    for names in map(cached_graph.dtypes, Kind):
        merged = any(name.endswith("_x") and f"{name[:-2]}_y" in names for name in names)
        if merged or any(name.startswith("__gfql") for name in names):
            raise Fallback("columns that PyGraphistry would take for its own")


# Conditions

_CLASSES = {
    "integer": (int, float),
    "float": (int, float),
    "boolean": (bool,),
    "text": (str,),
    "category": (str,),
    "time": (dt.datetime,),
}


@dataclass(frozen=True)
class NumberSlots:
    """The slots whose values are checked at every call."""

    small: list[int] = field(default_factory=list)
    """PyGraphistry turns integer columns into floats on the way, so numbers must be small."""
    whole: list[int] = field(default_factory=list)
    """Lists for ids, which may be large if no float is among them."""

    single: list[int] = field(default_factory=list)
    """Values for 32-bit floats, to which pandas rounds Python's numbers but not NumPy's."""
    typed: list[tuple[int, str]] = field(default_factory=list)
    """Lists for Arrow columns, each with the column's family."""

    def check(self, values: s.Values) -> None:
        for slot in self.single:
            if type(values[slot]) is NumpyFloat or abs(values[slot]) > 2**24:
                raise Fallback("a NumPy float or a large number against 32-bit floats")
        for slot, family in self.typed:
            require_plain_options(values[slot], family)
        mixed = (slot for slot in self.whole if float in map(type, values[slot]))
        for slot in (*self.small, *mixed):
            numbers = values[slot] if isinstance(values[slot], list) else [values[slot]]
            if not all(isinstance(n, str) or abs(n) < EXACT_IN_FLOATS for n in numbers):
                raise CacheableFallback("a number that is not finite, or that floats would round")


class ConditionChecker:
    """Falls back on a condition that pandas would test differently, and notes its `numbers`."""

    def __init__(self, cached_graph: CachedGraph) -> None:
        self._cached_graph, self.numbers = cached_graph, NumberSlots()

    def check(self, kind: Kind, condition: s.Condition | None) -> None:
        if isinstance(condition, s.QueryString):
            self._check_all(kind, s.tests_in(condition), in_query=True)
        elif isinstance(condition, s.Logic):
            for part in condition.parts:
                self.check(kind, part)
        elif condition:
            self._check_all(kind, [condition], in_query=False)

    def _check_all(self, kind: Kind, tests: Iterable[s.Test], in_query: bool) -> None:
        for test in tests:
            family = self._family(kind, test.column)
            if in_query and not self._nulls_agree(kind, test.column, family):
                raise Fallback("a query string on a column of this dtype")
            if not self._is_supported(kind, test, family):
                raise Fallback("a predicate on a column of this dtype")
            self._note_numbers(kind, test, family)

    def _family(self, kind: Kind, column: str) -> str:
        if (dtype := self._cached_graph.dtypes(kind).get(column)) is None:
            raise Fallback("an unknown column")
        return family_of(dtype)

    def _is_id(self, kind: Kind, column: str) -> bool:
        return kind is Kind.NODE and column == self._cached_graph.bindings.node

    def _nulls_agree(self, kind: Kind, column: str, family: str) -> bool:
        """Whether a missing value acts as the GFQL front end expects from the column's type."""
        dtype = self._cached_graph.dtypes(kind)[column]
        if isinstance(dtype, pd.ArrowDtype):
            return False
        if family == "integer" or self._is_id(kind, column):
            return True
        return family in ("float", "text") and getattr(dtype, "na_value", None) is not pd.NA

    def _is_supported(self, kind: Kind, test: s.Test, family: str) -> bool:
        dtype = self._cached_graph.dtypes(kind)[test.column]
        if isinstance(test, s.Compare) and test.class_ in (dt.date, dt.time):
            return self._has_part(kind, test, dtype)
        if isinstance(dtype, pd.ArrowDtype) and not is_arrow_test(test, dtype):
            return False
        match test:
            case s.Missing():
                return family != "other"
            case s.Compare():
                is_ordered = test.sign not in ("==", "!=")
                odd = is_ordered and (family == "boolean" or getattr(dtype, "ordered", False))
                return test.class_ in _CLASSES.get(family, ()) and not odd
            case s.CompareColumns():
                other = self._cached_graph.dtypes(kind).get(test.other)
                return family == "float" and dtype == other == np.float64
            case s.Member():
                return family in ("integer", "text", "category") or dtype == np.float64
            case s.Derived(name="Duplicated"):
                return False
            case s.Derived() if test.name in derived.OF_DATES:
                return family == "time"
            case s.HasText(ignore_case=False):
                return family == "text"
        return family == "text" and self._is_plain_text(kind, test.column)

    def _has_part(self, kind: Kind, test: s.Compare, dtype: Any) -> bool:
        """PyGraphistry compares a cell's midnight with a date, and the time since with a time."""
        if isinstance(dtype, pd.ArrowDtype) or dtype.kind != "M":
            return test.class_ is dt.date and dtype == pd.ArrowDtype(pa.date32())
        zone = getattr(dtype, "tz", None)
        if zone and test.class_ is dt.date:  # it raises, or finds nothing equal
            raise Fallback("a date against timestamps with a zone")
        if zone and zone.utcoffset(None) is None:  # the time since midnight is not the clock's
            raise Fallback("a time of day against timestamps in a zone whose offset changes")
        if not self._cached_graph.holds(kind, test.column, _has_no_nanoseconds):
            raise Fallback("a date or a time of day against timestamps with nanoseconds")
        return True

    def _is_plain_text(self, kind: Kind, column: str) -> bool:
        """Beyond printable ASCII, Python and Arrow differ on case, classes and line ends."""

        def look() -> bool:
            cells: pa.ChunkedArray = self._cached_graph.store.tables(kind)[0].properties[column]
            return bool(pc.all(pc.ascii_is_printable(cells), min_count=0).as_py())

        return self._cached_graph.once(("plain", kind, column), look)

    def _note_numbers(self, kind: Kind, test: s.Test, family: str) -> None:
        dtype = self._cached_graph.dtypes(kind)[test.column]
        if isinstance(test, s.Member) and isinstance(dtype, pd.ArrowDtype):
            self.numbers.typed.append((test.slot, family))
        if isinstance(test, s.Compare) and str(dtype).lower() == "float32":
            self.numbers.single.append(test.slot)
        if family in ("integer", "float") and isinstance(test, s.Compare | s.Member):
            if not self._is_id(kind, test.column) or getattr(test, "class_", None) is float:
                self.numbers.small.append(test.slot)
            elif isinstance(test, s.Member):
                self.numbers.whole.append(test.slot)


def _has_no_nanoseconds(cells: pd.Series) -> bool:
    """`is_in` drops them and `eq` does not. `Timestamp.min`, which has no midnight, has some."""
    return not cells.dt.nanosecond.any()


def is_arrow_test(test: s.Test, dtype: Any) -> bool:
    """Whether Arrow and Polars, which convert less than NumPy does, test it as our kernels do."""
    family = family_of(dtype)
    if family == "float" and getattr(dtype, "numpy_dtype", dtype) != np.float64:
        return False
    if isinstance(test, s.Compare) and family == "category":
        return test.sign in ("==", "!=") and not dtype.ordered
    if isinstance(test, s.Compare):
        return family != "time" and (family != "integer" or test.class_ is int)
    if isinstance(test, s.Member):
        return not getattr(dtype, "ordered", False)
    return isinstance(test, s.Missing) or (isinstance(test, s.HasText) and not test.ignore_case)


def require_plain_options(options: list[Any], family: str) -> None:
    if {*map(type, options)} != {{"integer": int, "float": float}.get(family, str)}:
        raise Fallback("a list that is empty, or not of the type of its Arrow or Polars column")
