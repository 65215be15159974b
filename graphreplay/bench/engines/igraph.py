"""igraph, for the algorithms. Each query is a method, which sums its values up as the Cypher does.

The graphs that it needs, such as one with no parallel edges, are made before any call is timed.
"""

from __future__ import annotations

from functools import partial
from typing import Any

import numpy as np

from graphreplay.bench.engines.base import EngineAdapter, TimedCall
from graphreplay.bench.generators import EdgeList
from graphreplay.bench.workloads import Params, Workload

Rows = list[tuple[Any, ...]]


class IgraphAdapter(EngineAdapter):
    def __init__(self) -> None:
        import igraph

        self._igraph, self.versions = igraph, {"igraph": igraph.__version__}

    def load(self, data: EdgeList, memory: int) -> None:
        self._directed = self._igraph.Graph(data.node_count, directed=True)
        self._directed.add_edges(zip(data.sources.tolist(), data.targets.tolist(), strict=True))
        self._undirected = self._directed.as_undirected("each")
        self._simple = self._undirected.copy().simplify()

    def texts(self, workload: Workload) -> list[str]:
        return [workload.arrays["method"]]

    def prepare(self, workload: Workload, text: str, settings: str, timeout: float) -> TimedCall:
        arguments = {name: value for name, value in workload.arrays.items() if name != "method"}
        return TimedCall(partial(getattr(self, text), **arguments))

    def pagerank(self, params: Params, damping: float) -> Rows:
        scores = np.array(self._directed.pagerank(damping=damping))
        return [(node,) for node in np.argsort(-scores)[:10].tolist()]

    def distances(self, params: Params) -> Rows:
        (found,) = np.array(self._undirected.distances(params["seeds"][0]), float)
        return [(float(found[np.isfinite(found)].sum()),)]

    def degree(self, params: Params) -> Rows:
        return [(self._directed.maxdegree(loops=True),)]

    def components(self, params: Params, mode: str) -> Rows:
        return [(len(self._directed.connected_components(mode)),)]

    def kcore(self, params: Params) -> Rows:
        return [(max(self._simple.coreness()),)]

    def clustering(self, params: Params) -> Rows:
        return [(sum(self._simple.transitivity_local_undirected(mode="zero")),)]

    def triangles(self, params: Params) -> Rows:
        degrees = np.array(self._simple.degree())
        shares = np.array(self._simple.transitivity_local_undirected(mode="zero"))
        return [(int(np.rint(shares * degrees * (degrees - 1) / 2).sum()),)]

    def betweenness(self, params: Params) -> Rows:
        return [(int(np.argmax(self._simple.betweenness(sources=params["seeds"]))),)]

    def closeness(self, params: Params) -> Rows:
        found = np.array(self._undirected.distances(params["seeds"]), float)
        is_path = np.isfinite(found) & (found > 0)
        counts, totals = is_path.sum(axis=0), np.where(is_path, found, 0).sum(axis=0)
        others = len(found) - (found == 0).sum(axis=0)
        return [(float((counts * counts / np.maximum(totals * others, 1)).sum()),)]

    def similarity(self, params: Params) -> Rows:
        graph, total = self._simple, 0.0
        for seed in params["seeds"]:
            second = [graph.neighbors(node) for node in graph.neighbors(seed)]
            others, shared = np.unique(np.concatenate([[seed], *second]), return_counts=True)
            others, shared = others[others != seed], shared[others != seed]
            either = graph.degree(seed) + np.array(graph.degree(others.tolist())) - shared
            total += float(np.sort(shared / either)[-10:].sum())
        return [(total,)]

    def label_propagation(self, params: Params) -> Rows:
        return [(len(self._undirected.community_label_propagation().membership),)]

    def louvain(self, params: Params) -> Rows:
        return [(len(self._undirected.community_multilevel().membership),)]
