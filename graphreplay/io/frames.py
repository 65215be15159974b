"""One node frame and one edge frame, cut into a table for each label and type."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, cast

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from graphreplay.common import types
from graphreplay.common.errors import DataError
from graphreplay.io.composite_keys import (
    Column,
    CompositeKey,
    KeyColumns,
    decoded,
    key_columns,
    key_name,
)
from graphreplay.io.files import Declarations
from graphreplay.io.tables import UNTYPED, Edges, InputTable, Nodes, listed, read_table, resolved
from graphreplay.storage import layout
from graphreplay.storage.device import DeviceArray, columns_in, on_host, table_of
from graphreplay.storage.keys import Keys, as_keys, concat_keys, factorised
from graphreplay.storage.memory import Memory
from graphreplay.storage.objects import OBJECTS

_SEPARATOR = "\0"
_NO_ROWS = np.zeros(0, np.int64)
_NODES, _EDGES = "The node table", "The edge table"


@dataclass(frozen=True)
class FrameSpec:
    """How to read them. The names are those of `Graph.from_frames`."""

    node: str
    source: str
    target: str
    label_column: str | None
    type_column: str | None
    implies_nodes: bool
    """Whether there is no node frame, so that the nodes are the keys that the edges name."""
    undirected: bool = False

    @classmethod
    def of(
        cls,
        node: KeyColumns,
        source: KeyColumns,
        target: KeyColumns,
        label_column: Column | None,
        type_column: Column | None,
        implies_nodes: bool,
        undirected: bool = False,
    ) -> FrameSpec:
        """From columns as users name them."""
        node, source, target = map(key_name, (node, source, target))
        labels, type_ = (None if n is None else str(n) for n in (label_column, type_column))
        key = implied_key(node, source) if implies_nodes else node
        return cls(key, source, target, labels, type_, implies_nodes, undirected)

    def split(self, nodes: Any, edges: Any, memory: Memory) -> tuple[list[Nodes], list[Edges]]:
        if nodes is None and edges is None:
            raise DataError("A graph needs a table of nodes, a table of edges, or both.")
        if self.implies_nodes and self.label_column is not None:
            raise DataError(
                f"label_column={self.label_column!r} needs a node table to be read from."
            )
        edge_specs = [] if edges is None else self._edges(self.read_edges(edges, memory))
        if self.implies_nodes:
            return implied_nodes(edge_specs, self.node), edge_specs
        return self._nodes(self.read_nodes(nodes, memory)), edge_specs

    def replacement_nodes(
        self, frame: Any, known: list[tuple[str, ...]], memory: Memory
    ) -> list[Nodes]:
        """With an empty table for each of the `known` sets of labels that the frame lacks."""
        node_table = self.read_nodes(frame, memory)
        specs = self._nodes(node_table) if len(node_table.data) else []
        (nothing,) = self._nodes(node_table.take(_NO_ROWS))
        present = {frozenset(spec.labels) for spec in specs}
        absent = (labels for labels in known if frozenset(labels) not in present)
        return [*specs, *(replace(nothing, labels=labels) for labels in absent)]

    def replacement_edges(self, frame: Any, known: list[str], memory: Memory) -> list[Edges]:
        """With an empty table for each of the `known` types that the frame lacks."""
        edge_table = self.read_edges(frame, memory)
        specs = self._edges(edge_table) if len(edge_table.data) else []
        (nothing,) = self._edges(edge_table.take(_NO_ROWS))
        absent = (type_ for type_ in known if all(spec.type != type_ for spec in specs))
        return [*specs, *(replace(nothing, type=type_) for type_ in absent)]

    def read_nodes(self, frame: Any, memory: Memory) -> InputTable:
        return read_table(frame, _NODES, [self.node], listed(self.label_column), memory)

    def read_edges(self, frame: Any, memory: Memory) -> InputTable:
        ends = self.source, self.target
        return read_table(frame, _EDGES, ends, listed(self.type_column), memory)

    def implied(self, edges: Sequence[Edges]) -> InputTable:
        """A node for each key that these edges name. Their tables have been read."""
        first, *others = implied_nodes(edges, self.node)
        if others:
            raise DataError(f"{edges[0].table.title} has several ID spaces. Give their nodes too.")
        return cast(InputTable, first.table)

    def _nodes(self, node_table: InputTable) -> list[Nodes]:
        return by_label(Nodes(node_table, key=self.node), self.label_column)

    def _edges(self, edge_table: InputTable) -> list[Edges]:
        spec = Edges(edge_table, source=self.source, target=self.target, undirected=self.undirected)
        return by_type(spec, self.type_column)


def by_label(spec: Nodes, column: str | None = None) -> list[Nodes]:
    """A table for each set of labels in `column` and in the one that the header declares."""
    spec, node_table = resolved(spec), spec.table
    declared = node_table.declared
    columns = {*map(node_table.resolve, listed(column)), *listed(declared.label_column)}
    node_table = replace(
        node_table, declared=replace(declared, label_column=None, default_name=None)
    )
    specs = [replace(spec, table=node_table)]
    if columns and not len(node_table.data):
        return specs
    if columns:
        keys = node_table.keys(spec.key)
        node_table.refuse_nulls(spec.key, keys, "key")
        node_table.refuse_duplicates(spec.key, keys)  # edges name nodes by key, whatever the label
    for name in sorted(columns):
        specs = [part for one in specs for part in _labelled(one, name)]
    return [replace(one, labels=one.labels or listed(declared.default_name)) for one in specs]


def _labelled(spec: Nodes, column: str) -> Iterator[Nodes]:
    node_table = spec.table
    for names, part in _device_parts(node_table, column) or _parts(
        node_table, _labels(node_table, column)
    ):
        labels = [*listed(spec.labels), *filter(None, names.split(_SEPARATOR))]
        yield replace(spec, table=part, labels=labels)


def by_type(spec: Edges, column: str | None = None) -> list[Edges]:
    """A table for each type in `column`, or if no type is given, in the header's own column."""
    spec, edge_table = resolved(spec), spec.table
    if column is None and spec.type == UNTYPED:
        column = edge_table.declared.type_column
        if column is None:
            spec = replace(spec, type=edge_table.declared.default_name or UNTYPED)
    edge_table = replace(
        edge_table, declared=replace(edge_table.declared, type_column=None, default_name=None)
    )
    if column is None:
        return [replace(spec, table=edge_table)]
    column = edge_table.resolve(column)
    parts = _device_parts(edge_table, column) or _parts(edge_table, _types(edge_table, column))
    return [replace(spec, table=part, type=name) for name, part in parts] or [spec]


def implied_key(key: str, source: str) -> str:
    """A source of several columns gives its names to the nodes, unless others are given."""
    return source if key == Nodes.key and isinstance(source, CompositeKey) else key


def implied_nodes(edges: Sequence[Edges], key: str) -> list[Nodes]:
    """A node for each key that these edges name, in a table for each ID space."""
    spaces = defaultdict(list)
    for spec in edges:
        for end in (spec.source, spec.target):
            spaces[spec.table.declared.id_spaces.get(end, "")].append((spec.table, end))
    return [Nodes(_implied(named, key, space), key=key) for space, named in spaces.items()]


def _implied(named: list[tuple[InputTable, str]], key: str, space: str) -> InputTable:
    is_text = all(table.is_text for table, _ in named)

    def of_one_type(ends: Iterable[Keys]) -> list[Keys]:
        ends = [keys for keys in ends if keys.null_count < len(keys)]
        if len({keys.type for keys in ends}) <= 1:
            return ends
        if not is_text:
            raise DataError(
                f"{named[0][0].title} has integer keys in one of the columns {named[0][1]!r} "
                f"and {named[1][1]!r} and string keys in the other. Convert one of them."
            )
        return [on_host(keys).cast(pa.large_string()) for keys in ends]

    parts = zip(*(_key_parts(table, end, key) for table, end in named), strict=True)
    columns = dict(zip(key_columns(key), map(of_one_type, parts), strict=True))
    if isinstance(key, CompositeKey):
        every = {n: pa.chunked_array(c, None if c else pa.int64()) for n, c in columns.items()}
        data = pa.table(every).group_by([*every], use_threads=False).aggregate([])
    else:
        data = table_of({key: _distinct(columns[key])})
    return InputTable(_NODES, data, is_text=is_text, declared=Declarations(id_spaces={key: space}))


def _key_parts(table: InputTable, end: str, key: str) -> list[Keys]:
    """What an end has for each column of the nodes' key."""
    keys, width = table.keys(end), len(key_columns(key))
    if width == table.key_width(end) == 1:
        return [keys]
    if width == 1 or not (parts := decoded(pc.unique(on_host(keys)).drop_null(), width)):
        raise DataError(
            f"{table.title} names its nodes by {end!r}, but their key is {key!r}. "
            "Give as many columns for both."
        )
    return parts


def _distinct(ends: list[Keys]) -> Keys:
    if not ends:
        return pa.array([], pa.int64())
    is_on_device = all(isinstance(keys, DeviceArray) for keys in ends)
    if is_on_device and (found := factorised(concat_keys(ends))):
        return found[0]
    return pc.unique(pa.chunked_array([on_host(keys) for keys in ends])).drop_null()


def _labels(node_table: InputTable, name: str) -> pa.Array:
    """Each row's labels as one string."""
    column = node_table.column(name)
    if isinstance(types.from_arrow(column.type), types.ListOf):
        lists = _as_text(node_table, name, column, pa.large_list(pa.large_string())).to_pylist()
        return pa.array(_SEPARATOR.join(sorted({*filter(None, row or ())})) for row in lists)
    return _as_text(node_table, name, column, pa.large_string()).fill_null("")


def _types(edge_table: InputTable, name: str) -> pa.Array:
    names = _as_text(edge_table, name, edge_table.column(name), pa.large_string())
    edge_table.refuse_nulls(name, names, "relationship type")
    return names


def _as_text(table: InputTable, name: str, column: pa.Array, text: pa.DataType) -> pa.Array:
    if column.type == OBJECTS:
        raise table.error(name, 0, "names must be strings, or lists of strings in every row")
    if name in table.written:
        column = pc.if_else(column.is_valid(), layout.whole(table.as_written(name)), None)
    try:
        return column.cast(text)
    except pa.ArrowException:
        raise table.error(name, 0, f"names must be strings, not {column.type}") from None


def _parts(table: InputTable, names: pa.Array) -> Iterator[tuple[str, InputTable]]:
    """The rows for each name. Sorting the names keeps the schema independent of row order."""
    distinct = pc.unique(names).sort()
    codes = pc.index_in(names, distinct).to_numpy()
    groups = np.split(np.argsort(codes, kind="stable"), np.cumsum(np.bincount(codes)))
    for name, rows in zip(distinct.to_pylist(), groups, strict=False):
        yield name, table.take(rows)


def _device_parts(table: InputTable, name: str) -> list[tuple[str, InputTable]]:
    """As `_parts`, or none unless the column is on the device, with a name in every row."""
    column = columns_in(table.data).get(name)
    if not isinstance(column, DeviceArray) or pa.types.is_floating(column.type):
        return []
    if not (keys := as_keys(column)) or not (found := factorised(keys)):
        return []
    (distinct, codes), memory = found, column.memory
    with memory.active():
        return [
            (name, table.take(memory.xp.flatnonzero(codes == code)))
            for name, code in sorted((str(key), n) for n, key in enumerate(distinct.on_host))
        ]
