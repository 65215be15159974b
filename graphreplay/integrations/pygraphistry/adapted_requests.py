"""Chains and hops that PyGraphistry answers by other code than for a plain pandas graph."""

from __future__ import annotations

from collections.abc import Hashable
from types import SimpleNamespace
from typing import Any

import numpy as np
import pandas as pd

from graphreplay.common.types import Kind
from graphreplay.frontend.gfql import step_columns
from graphreplay.frontend.gfql import syntax as s
from graphreplay.frontend.gfql.tagged_ids import IdTag
from graphreplay.integrations.pygraphistry.cached_graph import CachedGraph
from graphreplay.integrations.pygraphistry.dtypes import family_of
from graphreplay.integrations.pygraphistry.polars_frames import (
    is_polars,
    require_convertible,
    to_polars,
)
from graphreplay.integrations.pygraphistry.reduction import MIXED_IDS
from graphreplay.integrations.pygraphistry.request import Fallback, Plotter, Request
from graphreplay.integrations.pygraphistry.result_frames import result_graph
from graphreplay.integrations.pygraphistry.support import (
    are_keys,
    is_arrow_test,
    require_plain_options,
)
from graphreplay.integrations.pygraphistry.traversals import ChainRequest, HopRequest
from graphreplay.plan.patterns import Direction

_REPEATS = "an edge index with repeats"
_NO_INDEX = SimpleNamespace(_nodes=pd.DataFrame(), _edges=pd.DataFrame())
"""Stands in for a graph in a support check, where the indexes of its frames do not count."""


def plain_traversal(request: object, setting: str, *also: type) -> ChainRequest | HopRequest:
    if type(request) not in (ChainRequest, HopRequest, *also):
        feature = getattr(request, "feature", "more than a plain chain or hop")
        raise Fallback(f"{setting}: {feature}")
    assert isinstance(request, ChainRequest | HopRequest)
    if any(step.labels for step in request.edge_steps):
        raise Fallback(f"{setting}: hop labels")
    return request


class AdaptedRequest(Request):
    """Runs the kernels of a plain chain or hop. Its fallbacks are not cached by signature."""

    def __init__(self, inner: ChainRequest | HopRequest) -> None:
        self._inner, self.key, self.reads_edges = inner, inner.key, inner.reads_edges
        self.node_columns, self.edge_columns = inner.node_columns, inner.edge_columns
        self._chain: s.Chain | None = getattr(inner.key, "chain", None)

    @property
    def shape(self) -> Hashable:
        return super().shape, type(self._inner)

    def check_support(self, g: Plotter, cached_graph: CachedGraph) -> None:
        self._inner.check_support(g, cached_graph)

    def fetch(self, cached_graph: CachedGraph, timeout: float | None) -> Any:
        return self._inner.fetch(cached_graph, timeout)

    def present(self, g: Plotter, cached_graph: CachedGraph, fetched: Any) -> Plotter:
        return self._inner.present(g, cached_graph, fetched)


class FilteredHopRequest(AdaptedRequest):
    """`hop` tells edges apart by their index, but only among those that pass `edge_match`."""

    def __init__(self, inner: HopRequest, match: dict[str, Any]) -> None:
        super().__init__(inner)
        self._match = match

    def check_support(self, g: Plotter, cached_graph: CachedGraph) -> None:
        super().check_support(
            SimpleNamespace(_nodes=g._nodes, _edges=_NO_INDEX._edges), cached_graph
        )

    def present(self, g: Plotter, cached_graph: CachedGraph, fetched: Any) -> Plotter:
        if cached_graph.has_mixed_ids:
            raise Fallback(MIXED_IDS)
        is_unique = cached_graph.index_holds(g, are_keys)
        if not (is_unique or are_keys(g.filter_edges_by_dict(self._match)._edges.index)):
            raise Fallback(_REPEATS)
        return super().present(g, cached_graph, fetched)


class PolarsRequest(AdaptedRequest):
    """The Polars engine gives rows in table order, with the names of steps as last columns."""

    def __init__(self, inner: object) -> None:
        super().__init__(plain_traversal(inner, "Polars"))
        steps, values = self._inner.edge_steps, self._inner.values
        if steps[1:] and any(step.name for step in steps):  # it marks those of the forward pass
            raise Fallback("Polars: a named edge step beside others")
        for step in steps:
            if not values[step.slot].path_least:
                raise Fallback("Polars: min_hops=0")
            is_unbounded = values[step.slot].most == s.UNBOUNDED
            if self._chain and step.direction is Direction.EITHER and is_unbounded:
                raise Fallback("Polars: an undirected fixed point")

    def check_support(self, g: Plotter, cached_graph: CachedGraph) -> None:
        if not cached_graph.nodes:
            raise Fallback("Polars: no node frame, so nodes come in any order")
        self._inner.check_support(_NO_INDEX, cached_graph)
        if cached_graph.has_null_ids:
            raise Fallback("null node ids")
        node, source, target, _ = cached_graph.bindings
        nodes, edges = map(cached_graph.dtypes, Kind)
        if not is_polars(g._edges):
            require_convertible([*nodes.values(), *edges.values()])
        # It casts endpoints and seeds to the dtype of the ids, which fails if one does not fit.
        ids = getattr(nodes[node], "numpy_dtype", nodes[node])
        if family_of(nodes[node]) == "integer" and ids != np.int64:
            slot = getattr(self.key, "seeds", None)
            seeds, bounds = [] if slot is None else self._inner.values[slot], np.iinfo(ids)
            fits = all(bounds.min <= seed <= bounds.max for seed in seeds)
            if not (fits and nodes[node] == edges[source] == edges[target]):
                raise Fallback("Polars: ids that are narrower than endpoints or seeds")
        elif ids != np.int64 and {
            family_of(x) for x in (nodes[node], edges[source], edges[target])
        } != {"text"}:
            raise Fallback("Polars: ids that are neither integers nor strings")
        for kind in Kind:
            for condition in self._inner.conditions(kind):
                self._check(condition, cached_graph.dtypes(kind))

    def _check(self, condition: s.Condition, dtypes: dict[str, Any]) -> None:
        match condition:
            case s.Logic("and", parts) | s.Logic("not", (s.Missing(),) as parts):
                for part in parts:
                    self._check(part, dtypes)
            case s.Logic() | s.QueryString():
                raise Fallback("Polars: a query string, several patterns, na or None")
            case _ if (dtype := dtypes.get(condition.column)) is not None:
                if not is_arrow_test(condition, dtype):
                    raise Fallback("Polars: a predicate on a column of this dtype")
                if isinstance(condition, s.Member):
                    require_plain_options(self._inner.values[condition.slot], family_of(dtype))

    def present(self, g: Plotter, cached_graph: CachedGraph, fetched: Any) -> Plotter:
        import polars as pl

        frames = []
        for kind, tag in zip(Kind, (IdTag.NODE, IdTag.EDGE), strict=True):
            rows = fetched.shown(tag, by_step=False)
            added = step_columns.added_columns(self._chain, kind) if self._chain else []
            names = [pl.Series(each.name, fetched.find(each.tags, rows) >= 0) for each in added]
            frame = g._nodes if kind is Kind.NODE else g._edges
            rows = rows if kind is Kind.NODE else cached_graph.frame_rows(rows)
            frames.append(
                to_polars(frame[rows] if is_polars(frame) else frame.take(rows)).hstack(names)
            )
        return result_graph(g, cached_graph, *frames)
