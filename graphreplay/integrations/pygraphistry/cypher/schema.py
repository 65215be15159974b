"""A query's names, looked up in a graph's frames."""

from __future__ import annotations

import numpy as np
import pandas as pd

from graphreplay.integrations.pygraphistry.cypher import reasons
from graphreplay.integrations.pygraphistry.cypher.columns import Column, Family, family_of
from graphreplay.integrations.pygraphistry.cypher.query import HasLabel, Query, Ref
from graphreplay.integrations.pygraphistry.mirror import Mirror
from graphreplay.integrations.pygraphistry.request import Declined
from graphreplay.storage.types import Kind

LABEL_PREFIX = "label__"
_LIKE_EDGES = ({"s", "d"}, {"src", "dst"}, {"edge_id"})
"""In a node frame with such columns, PyGraphistry does not read `type` as a label."""


class Schema:
    def __init__(self, mirror: Mirror, query: Query) -> None:
        self.mirror, self.bindings = mirror, mirror.bindings
        self.nodes, self.edges = mirror.dtypes(Kind.NODE), mirror.dtypes(Kind.RELATIONSHIP)
        self.has_node_frame = mirror.nodes is not None
        self._check_frames()
        self._check_names(query)
        self._check_labels(query)

    def _check_frames(self) -> None:
        for dtype in (*self.nodes.values(), *self.edges.values()):
            family_of(dtype)
        if self.nodes[self.bindings.node].name.startswith(("Int", "UInt")):
            raise Declined(reasons.DTYPE)
        frames = filter(None, (self.mirror.nodes, self.mirror.edges))
        for names in (pd.Index(["inferred"]), *(frame.held.columns for frame in frames)):
            if names.dtype != pd.StringDtype(na_value=np.nan) or names.name is not None:
                raise Declined(reasons.FRAMES)
        if self.bindings.edge not in (None, *self.edges.keys() - self.bindings[:3]):
            raise Declined(reasons.FRAMES)

    def _check_names(self, query: Query) -> None:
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
            raise Declined(reasons.NAMES)

    def _check_labels(self, query: Query) -> None:
        """A label overwrites any other filter of its column, on some routes."""
        tested = {test.subject for test in query.filters}
        for test in query.filters:
            if isinstance(test, HasLabel):
                if (ref := Ref(test.subject.place, self.label_column(test).name)) in tested:
                    raise Declined(reasons.PATTERN)
                tested.add(ref)

    def column(self, ref: Ref) -> Column:
        """A node by itself stands for its id."""
        name = ref.column or self.bindings.node
        ends = self.bindings.source, self.bindings.target
        if name not in (self.nodes if ref.is_node else self.edges.keys() - ends):
            raise Declined(reasons.UNKNOWN)
        return Column(self.mirror, Kind.NODE if ref.is_node else Kind.RELATIONSHIP, name)

    def label_column(self, test: HasLabel) -> Column:
        """A column of flags for this label, or else one of labels' names."""
        if (flags := LABEL_PREFIX + test.label) in self.nodes:
            column = Column(self.mirror, Kind.NODE, flags)
            column.require(Family.BOOLEAN)
            return column
        if "labels" not in self.nodes and any(names <= self.nodes.keys() for names in _LIKE_EDGES):
            raise Declined(reasons.UNKNOWN)
        column = self.column(Ref(0, "labels" if "labels" in self.nodes else "type"))
        column.require(Family.TEXT, *([Family.CATEGORY] if column.name == "type" else []))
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
