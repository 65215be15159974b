"""A query's names, looked up in a graph's frames."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
import pandas as pd

from graphreplay.common.types import Kind
from graphreplay.integrations.pygraphistry.cached_graph import CachedGraph
from graphreplay.integrations.pygraphistry.cypher import reasons
from graphreplay.integrations.pygraphistry.cypher.columns import DtypeFamily, FrameColumn, family_of
from graphreplay.integrations.pygraphistry.cypher.query import (
    CypherQuery,
    ElementRef,
    HasLabel,
    Test,
    leaves,
    refs_in,
)
from graphreplay.integrations.pygraphistry.request import ColumnNames, Fallback

LABEL_PREFIX = "label__"
_LIKE_EDGES = ({"s", "d"}, {"src", "dst"}, {"edge_id"})
"""In a node frame with such columns, PyGraphistry does not read `type` as a label."""


def columns_read(query: CypherQuery, cached_graph: CachedGraph) -> ColumnNames:
    """All that a `Schema` may give for the query."""
    tests = (*query.filters, *query.comparisons, *query.conditions)
    outputs = (*query.outputs, *(key.by for key in query.order))
    refs = [*refs_in(tests), *(output.ref for output in outputs if output.ref)]
    nodes = {ref.column for ref in refs if ref.is_node}
    for test in leaves(tests):
        if isinstance(test, HasLabel):
            nodes |= {LABEL_PREFIX + test.label, "labels", "type"}
    if query.returns_nodes:
        nodes.update(cached_graph.columns(Kind.NODE))
    return ColumnNames(nodes, {ref.column for ref in refs if not ref.is_node})


class Schema:
    def __init__(self, cached_graph: CachedGraph, query: CypherQuery) -> None:
        self.cached_graph, self.bindings = cached_graph, cached_graph.bindings
        self.nodes, self.edges = (
            cached_graph.dtypes(Kind.NODE),
            cached_graph.dtypes(Kind.RELATIONSHIP),
        )
        self.has_node_frame = cached_graph.nodes is not None
        self._check_frames()
        self._check_names(query)

    def _check_frames(self) -> None:
        for dtype in (*self.nodes.values(), *self.edges.values()):
            family_of(dtype)
        if self.nodes[self.bindings.node].name.startswith(("Int", "UInt")):
            raise Fallback(reasons.DTYPE)
        frames = filter(None, (self.cached_graph.nodes, self.cached_graph.edges))
        for names in (pd.Index(["inferred"]), *(frame.held.columns for frame in frames)):
            if names.dtype != pd.StringDtype(na_value=np.nan) or names.name is not None:
                raise Fallback(reasons.FRAMES)
        if self.bindings.edge not in (None, *self.edges.keys() - self.bindings[:3]):
            raise Fallback(reasons.FRAMES)

    def _check_names(self, query: CypherQuery) -> None:
        """PyGraphistry joins variables, properties and its own columns in one table."""
        columns = {*self.nodes, *self.edges}
        taken = {*columns, *filter(None, query.names)}
        if (
            not columns.isdisjoint(query.names)
            or any(name.startswith("__") or "." in name for name in columns)
            or any(name.endswith(("_x", "_y")) and name[:-2] in taken for name in taken)
            or any(name.endswith("_x") and f"{name[:-2]}_y" in taken for name in taken)
            or (query.has_variable_length and any("hop" in name.lower() for name in taken))
            or any(output.name == self.bindings.edge for output in query.aggregates)
            or any(output.name == self.bindings.node for output in query.aggregates)
        ):
            raise Fallback(reasons.NAMES)

    def check_filters(self, filters: Sequence[Test | HasLabel]) -> None:
        """Some of an element's filters do not combine."""
        for place in {test.subject.place for test in filters}:
            own = [test for test in filters if test.subject.place == place]
            labels = [self.label_column(test) for test in own if isinstance(test, HasLabel)]
            columns = [self.column(test.subject) for test in own if isinstance(test, Test)] + labels
            if any(columns.count(label) > 1 for label in labels):  # a label overwrites the other
                raise Fallback(reasons.PATTERN)
            # pandas raises at `&` between one of its own masks and one of Arrow's with nulls.
            masked = [c.dtype for c in columns if getattr(c.dtype, "na_value", None) is pd.NA]
            if len(masked) > 1 and pd.StringDtype("pyarrow") in masked:
                raise Fallback(reasons.DTYPE)

    def column(self, ref: ElementRef) -> FrameColumn:
        """A node by itself stands for its id."""
        name = ref.column or self.bindings.node
        ends = self.bindings.source, self.bindings.target
        if name not in (self.nodes if ref.is_node else self.edges.keys() - ends):
            raise Fallback(reasons.UNKNOWN)
        return FrameColumn(self.cached_graph, Kind.NODE if ref.is_node else Kind.RELATIONSHIP, name)

    def label_column(self, test: HasLabel) -> FrameColumn:
        """A column of flags for this label, or else one of labels' names."""
        if (flags := LABEL_PREFIX + test.label) in self.nodes:
            column = FrameColumn(self.cached_graph, Kind.NODE, flags)
            column.require(DtypeFamily.BOOLEAN)
            return column
        if "labels" not in self.nodes and any(names <= self.nodes.keys() for names in _LIKE_EDGES):
            raise Fallback(reasons.UNKNOWN)
        column = self.column(ElementRef(0, "labels" if "labels" in self.nodes else "type"))
        column.require(DtypeFamily.TEXT, *([DtypeFamily.CATEGORY] if column.name == "type" else []))
        return column

    def fields(self) -> list[str]:
        """The columns into which a returned node is flattened."""
        flags = [name for name in self.nodes if name.startswith(LABEL_PREFIX)]
        hidden = {"labels", "type", *flags}
        if "id" in self.nodes and not pd.api.types.is_numeric_dtype(self.nodes["id"]):
            hidden.add("id")
        properties = [name for name in self.nodes if name not in hidden]
        last = ["type"] if "type" in self.nodes else []
        return list(dict.fromkeys([self.bindings.node, *properties, *flags, *last]))
