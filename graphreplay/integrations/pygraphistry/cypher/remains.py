"""What a route leaves around its table: the columns of the empty `_edges`, and the bindings."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np
import pandas as pd

from graphreplay.integrations.pygraphistry.cached_graph import Bindings, RowIndices
from graphreplay.integrations.pygraphistry.cypher import reasons
from graphreplay.integrations.pygraphistry.cypher.query import CypherQuery
from graphreplay.integrations.pygraphistry.cypher.routes import CHAINS, Route, numbers_hops
from graphreplay.integrations.pygraphistry.request import Fallback, Plotter

_HOP_NUMBERS = "__gfql_output_edge_hop__"


def keeps_labels(query: CypherQuery, route: Route, rows: Mapping[int, RowIndices]) -> bool:
    """Whether the table is a plain selection from the node frame, and so has its index."""
    if route is Route.SEEDED_HOP and not query.has_tail and rows.keys() == {2}:
        return bool((rows[2][1:] > rows[2][:-1]).all())  # a repeated node takes a join
    return route is Route.SEEDED_NODE and query.returns_nodes


def empty_edges(
    edges: pd.DataFrame,
    query: CypherQuery,
    route: Route,
    edge_id: str | None,
    walked: bool,
    is_short: bool,
) -> pd.DataFrame:
    if route in (Route.GROUPED_HOP, Route.COUNTED_HOPS):
        return pd.DataFrame()
    empty = edges.iloc[:0].copy()
    if route is Route.PATHS or (query.returns_nodes and route not in CHAINS):
        return empty
    added = {name: np.dtype(bool) for name in query.names[1::2] if name}
    if added or not is_short or route not in CHAINS:
        empty = empty.reset_index(drop=True)
    if numbers_hops(query, route):
        empty.insert(0, _HOP_NUMBERS, np.empty(0, np.int64 if walked else np.float64))
    for position, (name, dtype) in enumerate(added.items()):
        empty.insert(position, name, np.empty(0, dtype))
    if edge_id and not is_short:
        empty.insert(0, edge_id, empty.pop(edge_id))
    return empty


def mark_nodes(result: Plotter, query: CypherQuery, route: Route) -> None:
    """Record which columns are flattened nodes, for PyGraphistry's `render_entity_text`."""
    meta, presence = {}, {}
    for key in query.keys:
        assert key.ref
        variable = query.names[key.ref.place]
        ids = result._nodes[f"{key.name}.{result._node}"].rename(result._node)
        meta[key.name] = {"table": "nodes", "alias": variable, "id_column": ids.name, "ids": ids}
        is_joined = route in (Route.PATHS, Route.CHAIN_AND_PATHS)
        presence[key.name] = (ids if is_joined else ids.notna()).to_frame(variable)
    result._cypher_entity_projection_kinds = dict.fromkeys(meta, "nodes")
    result._cypher_entity_projection_meta = meta
    result._cypher_entity_projection_presence = presence


def unbound(
    query: CypherQuery, route: Route, bindings: Bindings, is_empty: bool
) -> tuple[str, ...]:
    """The bindings that are lost. Row operators drop those whose columns their table lacks."""
    if not _runs_row_operators(query, route):
        return ()
    only_selects = not (query.aggregates or query.conditions or query.has_tail)
    if bindings.edge is None and not (route is Route.CHAIN and only_selects):
        return ()  # they ran on a copy with an edge id, whose bindings are thrown away
    lost = ["_source", "_destination"]
    names = {key.name for key in query.keys}
    of_edges = route is Route.CHAIN and query.returned_places == {1}
    if of_edges or not (query.returns_nodes or bindings.node in names):
        lost.append("_node")
    if not _keeps_edge_id(query, route, bindings.edge in names, is_empty):
        lost.append("_edge")
    return tuple(lost)


def _runs_row_operators(query: CypherQuery, route: Route) -> bool:
    if route in (Route.SEEDED_NODE, Route.SEEDED_HOP):
        return query.has_tail
    return route not in (Route.GROUPED_HOP, Route.COUNTED_HOPS)


def _keeps_edge_id(query: CypherQuery, route: Route, is_returned: bool, is_empty: bool) -> bool:
    if route in (Route.SEEDED_NODE, Route.SEEDED_HOP):
        return is_returned
    if not (is_returned or query.returns_nodes):
        return False
    if route is Route.CHAIN:
        return query.returned_places == {1}
    # Unnamed relationships bring their columns along, and two of them rename each other's.
    pairs = zip(query.names[1::2], query.links, strict=True)
    unnamed = sum(not name and link.most == 1 for name, link in pairs)
    if unnamed and is_empty:  # it depends on the hop at which the rows ran out
        raise Fallback(reasons.FRAMES)
    return unnamed % 2 == 1
