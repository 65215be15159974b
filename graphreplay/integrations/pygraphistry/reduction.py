"""Semi-join reduction: PyGraphistry runs a query on just the part of the graph that it can reach.

Its answers to hop ranges, `where=` and the like depend on the order in which it prunes and merges,
but only ever on the nodes and edges that its forward pass touches. The kernels find those, so its
scans and joins no longer grow with the graph. Its overhead of some milliseconds a step remains.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace

from graphreplay.frontend.gfql import syntax as s
from graphreplay.frontend.gfql.chains import Reach
from graphreplay.frontend.gfql.tagged_ids import IdTag
from graphreplay.integrations.pygraphistry.cached_graph import CachedGraph
from graphreplay.integrations.pygraphistry.request import Fallback, Plotter, Request
from graphreplay.integrations.pygraphistry.result_frames import masked
from graphreplay.integrations.pygraphistry.splitting import errors_left_to_whole_call
from graphreplay.integrations.pygraphistry.support import require_joinable
from graphreplay.integrations.pygraphistry.traversals import ChainRequest, HopRequest, Traversal
from graphreplay.plan.patterns import Direction
from graphreplay.results.tagged_ids import TaggedIds

MIXED_IDS = "ids and endpoints of different dtypes"
_FEW_ROWS = 10_000
"""Up to so many nodes and edges, PyGraphistry's time is mostly overhead."""


class ReducedRequest(Traversal):
    def __init__(
        self,
        feature: str,
        chain: s.Chain,
        seeds: int | None,
        values: s.Values,
        call: Callable[[Plotter], Plotter],
    ) -> None:
        """`call` makes the user's call on a graph. `feature` is why we cannot answer it alone."""
        first = chain.edges[0] if chain.edges else None
        is_filtered = chain.nodes[0].condition or (
            first and (first.condition or first.tail or first.head)
        )
        if seeds is None and not is_filtered:
            raise Fallback(f"{feature}, from every node along every edge")
        values, unfiltered = [*values], set()
        for position, step in enumerate(chain.edges, 1):
            hops = values[step.slot]
            values[step.slot] = s.HopValues(1, hops.most, 0, s.UNBOUNDED)
            # PyGraphistry may go on from nodes that it never arrived at, or has only the ids of.
            is_lopsided = step.direction is Direction.EITHER and (step.tail or step.head)
            if step.ranged or not hops.path_least or is_lopsided:
                unfiltered.add(position)
        nodes = tuple(replace(step, name=None) for step in chain.nodes)
        edges = tuple(
            replace(step, single=False, ranged=False, sliced=False, labels=None, name=None)
            for step in chain.edges
        )
        reach = Reach(s.Chain(nodes, edges), seeds, frozenset(unfiltered))
        super().__init__(reach, nodes, edges, values)
        self.feature, self._call = feature, call

    def check_support(self, g: Plotter, cached_graph: CachedGraph) -> None:
        super().check_support(g, cached_graph)
        require_joinable(g, cached_graph)

    def present(self, g: Plotter, cached_graph: CachedGraph, fetched: TaggedIds) -> Plotter:
        frame = cached_graph.node_frame(g)
        nodes, edges = (fetched.shown(tag, by_step=False) for tag in (IdTag.NODE, IdTag.EDGE))
        if len(nodes) + len(edges) > max(_FEW_ROWS, (len(frame) + len(g._edges)) // 2):
            raise Fallback(f"{self.feature}, reaching most of the graph")
        nodes, edges = cached_graph.not_empty(nodes, edges)
        part = g.nodes(masked(frame, nodes), cached_graph.bindings.node)
        with errors_left_to_whole_call():
            return self._call(part.edges(masked(g._edges, edges)))


def for_mixed_ids(request: Request, call: Callable[[Plotter], Plotter]) -> Request:
    """A chain or hop whose dtypes only PyGraphistry's own joins can tell."""
    if not isinstance(request, ChainRequest | HopRequest) or not request.edge_steps:
        return request
    seeds = getattr(request.key, "seeds", None)
    return ReducedRequest(MIXED_IDS, request.chain, seeds, request.values, call)
