"""Chains and hops on a graph with PyGraphistry's own indexes, as after `gfql_index_all()`.

Where it reads them it finds the same rows, but gives them another order, other labels or other
dtypes. Which indexes are valid is no part of a signature, so that is looked up at every call.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from graphreplay.frontend.gfql.reading import has_wire_fields, wire_fields
from graphreplay.frontend.gfql.tagged_ids import IdTag
from graphreplay.integrations.pygraphistry.adapted_requests import AdaptedRequest, plain_traversal
from graphreplay.integrations.pygraphistry.cached_graph import CachedGraph
from graphreplay.integrations.pygraphistry.calls import Arguments
from graphreplay.integrations.pygraphistry.reduction import MIXED_IDS
from graphreplay.integrations.pygraphistry.request import (
    CacheableFallback,
    Fallback,
    Plotter,
    Request,
)
from graphreplay.integrations.pygraphistry.result_frames import masked, result_graph
from graphreplay.integrations.pygraphistry.traversals import (
    ChainRequest,
    HopRequest,
    WaveFrontRequest,
)
from graphreplay.plan.patterns import Direction
from graphreplay.results.tagged_ids import TaggedIds

_INDEXED = "an indexed graph"
_ADJACENCIES = {
    Direction.FORWARD: ["edge_out_adj"],
    Direction.BACKWARD: ["edge_in_adj"],
    Direction.EITHER: ["edge_out_adj", "edge_in_adj"],
}
_PLAIN = {"nodes", "hops", "max_hops", "direction", "to_fixed_point", "return_as_wave_front"}


def for_indexes(request: object, g: Plotter, given: Arguments, engine: str) -> Request:
    """The request itself, if the indexes leave its answer as it is."""
    if engine == "cudf" or getattr(g, "_gfql_index_policy", None) in ("auto", "force"):
        raise CacheableFallback(f"{_INDEXED}: cuDF, or a policy that builds indexes")
    inner = plain_traversal(request, _INDEXED, WaveFrontRequest)
    steps = inner.edge_steps
    if isinstance(inner, HopRequest):
        if steps[0].head:
            raise CacheableFallback(f"{_INDEXED}: a hop with a destination match")
        return _for_hop(inner, g, given) if engine == "pandas" else inner
    if any(step.direction is Direction.EITHER and not step.single for step in steps):
        raise CacheableFallback(f"{_INDEXED}: an undirected step of several hops")
    if engine != "pandas" and not steps:
        raise CacheableFallback(f"{_INDEXED}: a lookup in Polars")
    return _for_short_chain(inner, g) if engine == "pandas" and inner.is_short else inner


def _index(g: Plotter, kind: str) -> Any:
    """None unless it was built for these very frames."""
    from graphistry.Engine import Engine

    if getattr(g, "_gfql_index_policy", None) == "off":
        return None
    of = (g._nodes, (g._node,)) if kind == "node_id" else (g._edges, (g._source, g._destination))
    return g._gfql_index_registry.get_valid(kind, *of, Engine.PANDAS)


def _for_hop(hop: HopRequest, g: Plotter, given: Arguments) -> Request:
    """It follows adjacency indexes from seeds that are few beside the first one's keys."""
    from graphistry.compute.gfql.index.cost import cost_gate_frac

    step, seeds = hop.edge_steps[0], given.get("nodes")
    indexes = [_index(g, kind) for kind in _ADJACENCIES[step.direction]]
    if seeds is None or g._nodes is None or not all(indexes):
        return hop
    if indexes[0].n_keys and len(seeds) >= cost_gate_frac(indexes[0].engine) * indexes[0].n_keys:
        return hop
    if (step.condition or step.tail) and type(hop) is HopRequest:
        return hop
    for name in sorted(given.keys() - _PLAIN):
        if given[name] is not None and given[name] is not False:
            raise Fallback(f"{_INDEXED}: a hop with {name}")
    has_hops = given.get("max_hops") is not None or given.get("hops", 1) is not None
    is_covered = given.get("to_fixed_point") or (has_hops and hop.values[step.slot].most)
    return IndexedHopRequest(hop) if is_covered else hop


def _for_short_chain(chain: ChainRequest, g: Plotter) -> Request:
    """It seeks integer ids, if filters are plain values or, in the first step, integer lists."""
    ids = _index(g, "node_id")
    fields = (wire_fields(step, "a step")[1] for step in chain.written)
    first, *rest = (each.get("filter_dict") or each.get("edge_match") or {} for each in fields)
    if not (ids and ids.keys_sorted.dtype.kind in "iu" and first):
        return chain
    tested = [value for value in first.values() if not _lists_integers(value)]
    tested += [value for each in rest for value in each.values()]
    if not all(isinstance(value, int | float | str) for value in tested):
        return chain
    if not chain.edge_steps:
        return IndexedChainRequest(chain) if g._node in first else chain
    (kind,) = _ADJACENCIES[chain.edge_steps[0].direction]
    return IndexedChainRequest(chain) if _index(g, kind) else chain


def _lists_integers(value: Any) -> bool:
    if has_wire_fields(value):
        value = wire_fields(value, "a predicate")[1].get("options")
    return isinstance(value, list | tuple) and {*map(type, value)} <= {int}


class IndexedHopRequest(AdaptedRequest):
    """Rows keep their order, their labels and their dtypes, even in a wave front."""

    def present(self, g: Plotter, cached_graph: CachedGraph, fetched: TaggedIds) -> Plotter:
        # It starts again without the indexes if it meets a dangling edge, which we do not hold.
        if cached_graph.has_mixed_ids or cached_graph.store.edge_count < len(g._edges):
            raise Fallback(f"{_INDEXED}: a hop with dangling edges, or {MIXED_IDS}")
        nodes = masked(g._nodes, fetched.shown(IdTag.NODE))
        edges = masked(g._edges, fetched.shown(IdTag.EDGE))
        if isinstance(self._inner, WaveFrontRequest):
            nodes = nodes[nodes[g._node].isin(self._inner.heads(edges, cached_graph))]
        return result_graph(g, cached_graph, nodes, edges)


class IndexedChainRequest(AdaptedRequest):
    """Nodes come by id. Edges come as the index lists them, which an unstable sort has decided."""

    _inner: ChainRequest

    def present(self, g: Plotter, cached_graph: CachedGraph, fetched: TaggedIds) -> Plotter:
        from graphistry.compute.gfql.index.lookup import lookup_edge_rows

        if cached_graph.has_mixed_ids:
            raise Fallback(f"{_INDEXED}: {MIXED_IDS}")
        nodes, edges = (fetched.shown(tag, by_step=False) for tag in (IdTag.NODE, IdTag.EDGE))
        nodes = nodes[g._nodes[g._node].array.take(nodes).argsort()]
        if len(rows := cached_graph.frame_rows(edges)) > 1:
            index = _index(g, *_ADJACENCIES[self._inner.edge_steps[0].direction])
            tails = np.unique(np.asarray(g._edges[index.key_col].array.take(rows)))
            listed = lookup_edge_rows(index, tails, np)[0]
            edges = edges[rows.searchsorted(listed[np.isin(listed, rows)])]
            if len(edges) < len(rows):
                raise Fallback(f"{_INDEXED}: edges that were edited after they were indexed")
        return self._inner.subgraph(g, cached_graph, fetched, nodes, edges)
