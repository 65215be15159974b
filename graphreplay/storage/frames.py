"""One node frame and one edge frame, cut into a table for each label and type."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from graphreplay.errors import DataError
from graphreplay.storage import device_keys, layout, types
from graphreplay.storage.device import DeviceArray, held_in, on_host, table_of
from graphreplay.storage.keys import refuse_duplicates
from graphreplay.storage.memory import Memory
from graphreplay.storage.objects import OBJECTS
from graphreplay.storage.tables import UNTYPED, Edges, Input, Keys, Nodes, listed, read_table

_SEPARATOR = "\0"
_NO_ROWS = np.zeros(0, np.int64)
_NODES, _EDGES = "The node table", "The edge table"


@dataclass(frozen=True)
class Frames:
    """How to read them. The names are those of `Graph.from_frames`."""

    node: str
    source: str
    target: str
    label_column: str | None
    type_column: str | None
    implies_nodes: bool
    """Whether there is no node frame, so that the nodes are the keys that the edges name."""
    undirected: bool = False

    def split(self, nodes: Any, edges: Any, memory: Memory) -> tuple[list[Nodes], list[Edges]]:
        if self.implies_nodes and self.label_column is not None:
            raise DataError(
                f"label_column={self.label_column!r} needs a node table to be read from."
            )
        links = self.read_edges(edges, memory)
        if self.implies_nodes:
            points = self.implied([Edges(links, source=self.source, target=self.target)])
        else:
            points = self.read_nodes(nodes, memory)
        return self.by_label(points), self.by_type(links)

    def fresh_nodes(self, frame: Any, known: list[tuple[str, ...]], memory: Memory) -> list[Nodes]:
        """With an empty table for each of the `known` sets of labels that the frame lacks."""
        points = self.read_nodes(frame, memory)
        specs = self.by_label(points) if len(points.data) else []
        present, nothing = {frozenset(spec.labels) for spec in specs}, points.take(_NO_ROWS)
        absent = (labels for labels in known if frozenset(labels) not in present)
        return [*specs, *(Nodes(nothing, labels, key=self.node) for labels in absent)]

    def fresh_edges(self, frame: Any, known: list[str], memory: Memory) -> list[Edges]:
        """With an empty table for each of the `known` types that the frame lacks."""
        links = self.read_edges(frame, memory)
        specs = self.by_type(links) if len(links.data) else []
        nothing = links.take(_NO_ROWS)
        absent = (type_ for type_ in known if all(spec.type != type_ for spec in specs))
        return [*specs, *(self._edges(nothing, type_) for type_ in absent)]

    def read_nodes(self, frame: Any, memory: Memory) -> Input:
        return read_table(frame, _NODES, [self.node], listed(self.label_column), memory)

    def read_edges(self, frame: Any, memory: Memory) -> Input:
        ends = self.source, self.target
        return read_table(frame, _EDGES, ends, listed(self.type_column), memory)

    def by_label(self, points: Input) -> list[Nodes]:
        if self.label_column is None or not len(points.data):
            return [Nodes(points, key=self.node)]
        keys = points.keys(self.node)
        points.refuse_nulls(self.node, keys, "key")
        refuse_duplicates(points, self.node, keys)  # edges name nodes by key, whatever the label
        parts = _device_parts(points, self.label_column) or _parts(
            points, _labels(points, self.label_column)
        )
        return [
            Nodes(part, [label for label in name.split(_SEPARATOR) if label], key=self.node)
            for name, part in parts
        ]

    def by_type(self, links: Input) -> list[Edges]:
        parts = [(UNTYPED, links)]
        if (column := self.type_column) is not None:
            parts = _device_parts(links, column) or [*_parts(links, _types(links, column))] or parts
        return [self._edges(part, name) for name, part in parts]

    def _edges(self, part: Input, name: str) -> Edges:
        return Edges(part, name, source=self.source, target=self.target, undirected=self.undirected)

    def implied(self, edges: Sequence[Edges]) -> Input:
        """A node for each key that these edges name. Their tables have been read."""
        named = [(spec.table, end) for spec in edges for end in (spec.source, spec.target)]
        is_text = all(table.is_text for table, _ in named)
        ends = [table.keys(end) for table, end in named]
        ends = [keys for keys in ends if keys.null_count < len(keys)]
        if len({keys.type for keys in ends}) > 1:
            if not is_text:
                raise DataError(
                    f"{named[0][0].title} has integer keys in one of the columns {named[0][1]!r} "
                    f"and {named[1][1]!r} and string keys in the other. Convert one of them."
                )
            ends = [on_host(keys).cast(pa.large_string()) for keys in ends]
        return Input(_NODES, table_of({self.node: _distinct(ends)}), is_text=is_text)


def _distinct(ends: list[Keys]) -> Keys:
    if not ends:
        return pa.array([], pa.int64())
    is_on_device = all(isinstance(keys, DeviceArray) for keys in ends)
    if is_on_device and (found := device_keys.factorised(device_keys.joined(ends))):
        return found[0]
    return pc.unique(pa.chunked_array([on_host(keys) for keys in ends])).drop_null()


def _labels(points: Input, name: str) -> pa.Array:
    """Each row's labels as one string."""
    column = points.column(name)
    if isinstance(types.from_arrow(column.type), types.ListOf):
        lists = _as_text(points, name, column, pa.large_list(pa.large_string())).to_pylist()
        return pa.array(_SEPARATOR.join(sorted(filter(None, row or ()))) for row in lists)
    return _as_text(points, name, column, pa.large_string()).fill_null("")


def _types(links: Input, name: str) -> pa.Array:
    names = _as_text(links, name, links.column(name), pa.large_string())
    links.refuse_nulls(name, names, "relationship type")
    return names


def _as_text(table: Input, name: str, column: pa.Array, text: pa.DataType) -> pa.Array:
    if column.type == OBJECTS:
        raise table.error(name, 0, "names must be strings, or lists of strings in every row")
    if table.is_text:
        column = pc.if_else(column.is_valid(), layout.whole(table.as_written(name)), None)
    try:
        return column.cast(text)
    except pa.ArrowException:
        raise table.error(name, 0, f"names must be strings, not {column.type}") from None


def _parts(table: Input, names: pa.Array) -> Iterator[tuple[str, Input]]:
    """The rows for each name. Sorting the names keeps the schema independent of row order."""
    distinct = pc.unique(names).sort()
    codes = pc.index_in(names, distinct).to_numpy()
    groups = np.split(np.argsort(codes, kind="stable"), np.cumsum(np.bincount(codes)))
    for name, rows in zip(distinct.to_pylist(), groups, strict=False):
        yield name, table.take(rows)


def _device_parts(table: Input, name: str) -> list[tuple[str, Input]]:
    """As `_parts`, or none unless the column is on the device, with a name in every row."""
    column = held_in(table.data).get(name)
    if not isinstance(column, DeviceArray) or pa.types.is_floating(column.type):
        return []
    if not (keys := device_keys.as_keys(column)) or not (found := device_keys.factorised(keys)):
        return []
    (distinct, codes), memory = found, column.memory
    with memory.active():
        return [
            (name, table.take(memory.xp.flatnonzero(codes == code)))
            for name, code in sorted((str(key), n) for n, key in enumerate(distinct.on_host))
        ]
