"""Finding the cached graph of a pair of frames."""

from __future__ import annotations

import os
import weakref
from collections.abc import Hashable
from typing import Any

from graphreplay.integrations.pygraphistry.cached_graph import LINEAGES, Bindings, CachedGraph
from graphreplay.integrations.pygraphistry.request import ColumnNames, Plotter, Request

_NONE = ColumnNames()
_Key = tuple[int, int, str, str, str, str, str | None]
"""The frames' identities, the device and the bindings."""
_CACHED_GRAPHS: dict[_Key, tuple[CachedGraph, list[weakref.ref[Any]]]] = {}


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
        is_meant = g is None or {id(g._nodes), id(g._edges)} & ({*key[:2]} - {id(None)})
        if is_meant and (known := _CACHED_GRAPHS.pop(key, None)):
            LINEAGES.pop(known[0].lineage, None)
    if g is None:
        LINEAGES.clear()


os.register_at_fork(after_in_child=forget)  # another thread may have been loading one
