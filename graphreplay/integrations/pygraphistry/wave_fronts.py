"""`hop(return_as_wave_front=True)`: the same edges, and only the nodes at which one arrives."""

from __future__ import annotations

from typing import Any

import pandas as pd

from graphreplay.frontend.gfql import syntax as s
from graphreplay.integrations.pygraphistry.cached_graph import CachedGraph
from graphreplay.integrations.pygraphistry.change_detection import IS_BEFORE_PANDAS_3
from graphreplay.integrations.pygraphistry.request import Fallback, Plotter
from graphreplay.integrations.pygraphistry.traversals import HopRequest
from graphreplay.plan.patterns import Direction
from graphreplay.results.tagged_ids import TaggedIds

_NOT_COVERED = "a wave front that is not covered"


class WaveFrontRequest(HopRequest):
    def __init__(self, hop: s.HopCall, values: s.Values, seeds_dtype: Any) -> None:
        super().__init__(hop, values, seeds_dtype)
        step, hops = hop.step, values[hop.step.slot]
        if IS_BEFORE_PANDAS_3:  # the dtypes of `concat` depend on how a frame is split into blocks
            raise Fallback(_NOT_COVERED)
        # With no seeds or no least hop, the starts stay, as rows with nothing but an id.
        if hop.seeds is None or step.labels or 0 in (hops.most, hops.path_least):
            raise Fallback(_NOT_COVERED)
        # Otherwise the edges alone do not tell which way they were walked.
        if step.direction is Direction.EITHER and (not step.single or step.tail or step.head):
            raise Fallback(_NOT_COVERED)
        self._seeds = values[hop.seeds]

    def present(self, g: Plotter, cached_graph: CachedGraph, fetched: TaggedIds) -> Plotter:
        whole, node = super().present(g, cached_graph, fetched), cached_graph.bindings.node
        nodes = whole._nodes
        is_reached = nodes[node].isin(self._heads(whole._edges, cached_graph))
        if is_reached.all():
            return whole
        # PyGraphistry appends the other starts as bare ids and drops them again, which leaves
        # each column in a dtype that has a null: integers become floats.
        padded = pd.concat([nodes[is_reached], nodes.loc[~is_reached, [node]]], ignore_index=True)
        return whole.nodes(padded[padded.index < is_reached.sum()])

    def _heads(self, edges: pd.DataFrame, cached_graph: CachedGraph) -> pd.Series:
        sources, targets = edges[cached_graph.bindings.source], edges[cached_graph.bindings.target]
        match self._hop.step.direction:
            case Direction.FORWARD:
                return targets
            case Direction.BACKWARD:
                return sources
        return pd.concat([targets[sources.isin(self._seeds)], sources[targets.isin(self._seeds)]])
