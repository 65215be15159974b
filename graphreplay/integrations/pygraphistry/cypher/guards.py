"""Checks at each call, of what change detection does not cover or only the result can tell."""

from __future__ import annotations

import pandas as pd

from graphreplay.common.types import Kind
from graphreplay.integrations.pygraphistry import joins, versions
from graphreplay.integrations.pygraphistry.cached_graph import CachedGraph
from graphreplay.integrations.pygraphistry.change_detection import IS_BEFORE_PANDAS_3
from graphreplay.integrations.pygraphistry.cypher import reasons
from graphreplay.integrations.pygraphistry.cypher.columns import FrameColumn
from graphreplay.integrations.pygraphistry.cypher.query import CypherQuery
from graphreplay.integrations.pygraphistry.cypher.routes import Route, walks
from graphreplay.integrations.pygraphistry.request import Fallback, Plotter


def check_pandas() -> None:
    """Dtypes follow pandas' merge and groupby, and are worked out for its inferred strings."""
    if IS_BEFORE_PANDAS_3:
        raise Fallback(reasons.OLD_PANDAS)


def check_pygraphistry(query: CypherQuery) -> None:
    """0.61 moved these onto paths. 0.60 refuses many of them, and orders others differently."""
    if not (query.links and versions.installed().startswith("0.60.")):
        return
    aggregates, places = query.aggregates, query.returned_places
    reads_one_node = len(places) <= 1 and not any(place % 2 for place in places)
    counts_nodes = any(output.ref and not output.ref.column for output in aggregates)
    if (
        (query.distinct and query.returns_nodes)
        or (aggregates and not reads_one_node)
        or (counts_nodes and len(aggregates) > 1)
    ):
        raise Fallback(reasons.OLD_PYGRAPHISTRY)


def check_frames(g: Plotter, cached_graph: CachedGraph, route: Route, is_empty: bool) -> None:
    if g._edges.attrs or cached_graph.node_frame(g).attrs:  # some routes copy them, and some do not
        raise Fallback(reasons.FRAMES)
    if g._dataset_id is not None or hasattr(g, "search_index"):  # likewise
        raise Fallback(reasons.UPLOADED)
    # PyGraphistry makes nodes for the chain, but its joins then miss them or their dtype.
    if g._nodes is None and route is Route.CHAIN_AND_PATHS and (is_empty or g._node):
        raise Fallback(reasons.NO_NODES)


def check_edge_ids(g: Plotter, cached_graph: CachedGraph, query: CypherQuery, route: Route) -> None:
    """A hop also brings the edges that share an id with one that it walked, and their ends.

    Joins drop those again unless they dangle, but a chain takes their ends as reached.
    Bringing them is itself a merge that is not one-to-one, which pandas may misorder.
    """
    if name := cached_graph.bindings.edge:
        column = FrameColumn(cached_graph, Kind.RELATIONSHIP, name)
        are_plain = column.holds(_are_plain)
        are_unique = are_plain and column.holds(_are_unique)
    else:
        are_plain = cached_graph.index_holds(g, _are_plain)
        are_unique = are_plain and cached_graph.index_holds(g, _are_unique)
    some_dangle = cached_graph.store.edges[0].size < len(g._edges)
    is_at_risk = joins.can_misorder() and not query.is_sorted_fully
    if not are_plain or (not are_unique and (some_dangle or is_at_risk or walks(query, route))):
        raise Fallback(reasons.EDGE_IDS)


def _are_plain(ids: pd.Series | pd.Index) -> bool:
    index = ids if isinstance(ids, pd.Index) else pd.Index(ids)
    return index.inferred_type in ("integer", "string", "empty") and not index.hasnans


def _are_unique(ids: pd.Series | pd.Index) -> bool:
    return bool(ids.is_unique)
