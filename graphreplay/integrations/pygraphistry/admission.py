"""Frames and sizes for which a traversal is left to PyGraphistry."""

from __future__ import annotations

import sys
from functools import partial

import pandas as pd

from graphreplay.common.types import Kind
from graphreplay.frontend.gfql import syntax as s
from graphreplay.integrations.pygraphistry.cached_graph import CachedGraph
from graphreplay.integrations.pygraphistry.request import Fallback, Plotter, SettledByCells
from graphreplay.integrations.pygraphistry.vetting import family_of
from graphreplay.io.conversion import is_from
from graphreplay.io.cudf_frames import is_proxy

_DTYPE_OF_NAMES = pd.Index(["name"]).dtype
_SMALL_GRAPH = 10_000
"""Nodes and edges below which a scan takes less than PyGraphistry's own overhead."""
_FEW_STARTS = 1 / 32
"""The share of nodes up to which following their edges beats masking the whole edge frame."""


def why_unfit(g: Plotter) -> str | None:
    """Why no call on this graph is answered. It is the quickest way out, so it raises nothing."""
    if (indexes := getattr(g, "_gfql_index_registry", None)) and not indexes.is_empty():
        return "an indexed graph"
    if getattr(g, "_gfql_index_policy", None) in ("auto", "force"):
        return "an indexed graph"
    if getattr(g, "_gfql_schema", None) is not None:
        return "a declared schema"
    nodes, edges = g._nodes, g._edges
    if is_proxy(edges) or is_proxy(nodes):  # reading their blocks would move them to the host
        return "cudf.pandas frames"
    is_known = type(edges) is pd.DataFrame or is_from(edges, "cudf", "DataFrame")
    if not is_known or not (nodes is None or type(nodes) is type(edges)):
        return "no edge frame" if edges is None else "frames that are not pandas'"
    if g._source is None or g._destination is None or (nodes is not None and g._node is None):
        return "unbound id columns"
    return None


def require_unobserved(g: Plotter) -> None:
    """Decline if someone would see that PyGraphistry's own steps do not run."""
    if not getattr(g.hop, "stands_in", False):
        raise Fallback("a graph with a hop method of its own")
    if (tracing := sys.modules.get("graphistry.otel")) and tracing.otel_enabled():
        raise Fallback("tracing")


def require_selective(cached_graph: CachedGraph, first: s.NodeStep, values: s.Values) -> None:
    """PyGraphistry answers a short chain by masks, which one CPU thread cannot beat at a scan."""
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
    raise SettledByCells("a scan that pandas does as quickly")


def require_joinable(g: Plotter, cached_graph: CachedGraph) -> None:
    """Decline frames that PyGraphistry's joins would change, or in which they would mix rows up."""
    edges, edge = g._edges, cached_graph.bindings.edge
    if edge is not None:
        cached_graph.once("edge ids", lambda: _require_edge_ids(cached_graph, edge))
    elif edges.index.nlevels > 1 or not cached_graph.index_holds(g, _are_keys):
        raise Fallback("an edge index with repeats")
    for frame in (cached_graph.node_frame(g), edges):
        if any(name is not None and name in frame.columns for name in frame.index.names):
            raise Fallback("an index that is named like a column")
    cached_graph.once("column names", lambda: _require_plain_names(cached_graph))


def require_bare(g: Plotter) -> None:
    """pandas passes these on through some operations and not through others."""
    for frame in (g._nodes, g._edges):
        if type(frame) is not pd.DataFrame:
            continue
        names = frame.columns
        odd_names = names.name is not None or names.dtype != _DTYPE_OF_NAMES
        if frame.attrs or odd_names or not frame.flags.allows_duplicate_labels:
            raise Fallback("a frame with attrs, flags or an unusual index of columns")


def _are_keys(ids: pd.Series | pd.Index) -> bool:
    return bool(ids.is_unique and not ids.hasnans)


def _require_edge_ids(cached_graph: CachedGraph, edge: str) -> None:
    bindings = cached_graph.bindings
    if edge not in cached_graph.edges.dtypes or edge in (
        bindings.source,
        bindings.target,
        bindings.node,
    ):
        raise Fallback("an edge id that is no column of its own")
    ids = cached_graph.edges.take(edge)
    if not _are_keys(ids) or family_of(ids.dtype) not in ("integer", "text"):
        raise Fallback("edge ids that are not unique integers or strings")


def _require_plain_names(cached_graph: CachedGraph) -> None:
    for names in map(cached_graph.dtypes, Kind):
        merged = any(name.endswith("_x") and f"{name[:-2]}_y" in names for name in names)
        if merged or any(name.startswith("__gfql") for name in names):
            raise Fallback("columns that PyGraphistry would take for its own")
