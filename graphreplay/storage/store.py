"""A loaded graph: its schema, and its tables' columns and indexes on the device."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from enum import Enum
from typing import Any
from uuid import uuid4

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from graphreplay.common import deadline, types
from graphreplay.common.errors import DataError, spelling_among
from graphreplay.common.types import Entity, Kind, Type
from graphreplay.storage import layout
from graphreplay.storage.adjacency import Adjacency, Offsets, restricted
from graphreplay.storage.columns import Column, Dictionary, EntityCodes, uploaded
from graphreplay.storage.device import (
    DeviceArray,
    DeviceTable,
    can_hold,
    columns_in,
    table_of,
)
from graphreplay.storage.dictionary_codes import codes_in, entity_codes
from graphreplay.storage.keys import KeyIndex, build_index
from graphreplay.storage.memory import Array, Memory
from graphreplay.storage.tables import SAMPLE_ROWS, EdgeTable, Equality, NodeTable, Table
from graphreplay.storage.zone_maps import zone_map

_MANY_ROWS, _LARGE_PART = 10_000, 64


@dataclass(frozen=True, slots=True)
class AdjacencyList:
    """The relationships of one edge table, followed one way from the nodes of one table."""

    edge_table: int
    forward: bool
    source_table: int
    neighbour_tables: tuple[int, ...]
    skip_loops: bool
    """An undirected pattern meets a self-loop in both directions, and one of them must skip it."""
    only: Equality | None = None


class End(Enum):
    """Names the columns that give each relationship's two nodes."""

    SOURCE = "source"
    TARGET = "target"


KEYS = "\0keys"
"""Names the column of `Table.present_keys`."""


@dataclass(frozen=True, eq=False)
class Caches:
    """What a store has made at first use. A key starts with a kind, a table and a property."""

    columns: dict[tuple[Kind, int, str | End, Type], Column] = field(default_factory=dict)
    indexes: dict[tuple[Kind, int, str], KeyIndex] = field(default_factory=dict)
    zone_maps: dict[tuple[Kind, int, str, Type], Array] = field(default_factory=dict)
    dictionaries: dict[tuple[Kind, int, str], Dictionary] = field(default_factory=dict)
    partial: dict[tuple[Kind, int, str, str, bool], Adjacency] = field(default_factory=dict)
    listed: dict[tuple[Kind, int, str, Type, bool, Equality | None], Array] = field(
        default_factory=dict
    )
    codes: dict[tuple[Entity, str], EntityCodes] = field(default_factory=dict)


class Store:
    """What it holds never changes. Columns may be added, and move to the device on first use."""

    def __init__(
        self,
        nodes: list[NodeTable],
        edges: list[EdgeTable],
        bases: NDArray[np.int64],
        memory: Memory,
    ) -> None:
        self.nodes, self.edges, self.memory = nodes, edges, memory
        self.bases = bases
        """Nodes have ordinals across tables: those of table `t` start at `bases[t]`."""
        self.identity = uuid4().hex
        """Tells whether a node that a user hands back is numbered as this store's are."""
        self.caches = Caches()
        self._implied: dict[tuple[AdjacencyList, Equality], bool] = {}
        self._copies: dict[tuple[Kind, int], DeviceTable | pa.Table] = {}
        self._derived: dict[Hashable, tuple[Any, ...]] = {}
        self.statistics: dict[Hashable, Any] = {}
        """Those that have been worked out so far."""
        self._is_warm = not memory.is_gpu

    @property
    def node_count(self) -> int:
        return int(self.bases[-1])

    @property
    def edge_count(self) -> int:
        return sum(table.size for table in self.edges)

    def tables(self, kind: Kind) -> Sequence[Table]:
        return self.nodes if kind is Kind.NODE else self.edges

    def add_property(self, kind: Kind, number: int, name: str, values: pa.Array) -> None:
        """Only for a store that is loaded bit by bit: no plan may have looked for `name` yet."""
        tables: list[Any] = self.nodes if kind is Kind.NODE else self.edges
        columns = {**columns_in(tables[number].properties), name: values}
        tables[number] = replace(tables[number], properties=table_of(columns))

    def footprint(self) -> tuple[int, int]:
        """About how many bytes it has on the host, and how many on a GPU."""
        held = [c for t in (*self.nodes, *self.edges) for c in columns_in(t.properties).values()]
        for nodes in self.nodes:
            held += [] if nodes.key in nodes.types else [nodes.key_column]
        for index in (*(nodes.index for nodes in self.nodes), *list(self.caches.indexes.values())):
            held += [index.starts, index.rows]
        for edges in self.edges:
            held += [edges.sources, edges.targets, *edges.forward.arrays, *edges.backward.arrays]
        held += [
            array for adjacency in list(self.caches.partial.values()) for array in adjacency.arrays
        ]
        codes = (
            column for own in list(self.caches.codes.values()) for column in own.columns.values()
        )
        held += [
            array for column in (*self.caches.columns.values(), *codes) for array in column.arrays
        ]
        held += [array for t in (*self.nodes, *self.edges) for array in list(t.encodings.values())]
        held += [*list(self.caches.zone_maps.values()), *list(self.caches.listed.values())]
        for dictionary in list(self.caches.dictionaries.values()):
            held += [*dictionary.entries.arrays, *[dictionary.codes] * self.memory.is_gpu]
        copies = (c for table in list(self._copies.values()) for c in columns_in(table).values())
        held += [column for column in copies if isinstance(column, DeviceArray)]
        derived = (a for made in list(self._derived.values()) for a in made if hasattr(a, "nbytes"))
        held = [*{id(array): array for array in (*held, *derived)}.values()]
        gpu = sum(a.nbytes for a in held if isinstance(a, DeviceArray) or self.memory.holds(a))
        return sum(array.nbytes for array in held) - gpu, gpu

    def names(self, kind: Kind) -> list[tuple[str, ...]]:
        """For each table, the labels of its nodes or the type of its relationships."""
        if kind is Kind.NODE:
            return [table.labels for table in self.nodes]
        return [(table.type,) for table in self.edges]

    def spelling(self, entity: Entity, name: str) -> str:
        """The property that a query means. A text file's header may be in another letter case."""
        tables = [self.tables(entity.kind)[number] for number in entity.tables]
        if any(name in table.types for table in tables):
            return name
        return spelling_among(name, {n for t in tables if t.is_text for n in t.types}) or name

    def property_type(self, entity: Entity, name: str) -> Type:
        tables = self.tables(entity.kind)
        found = (tables[number].types.get(name, types.NULL) for number in entity.tables)
        return types.unify(found)

    def float_bits(self, entity: Entity, name: str) -> int:
        """The width of a property's floats, in lists too, and 64 for anything else."""
        tables = (self.tables(entity.kind)[number] for number in entity.tables)
        found = [t.properties.schema.field(name).type for t in tables if name in t.types]
        items = (getattr(type_, "value_type", type_) for type_ in found if type_ != pa.null())
        return max((t.bit_width if pa.types.is_floating(t) else 64 for t in items), default=64)

    def is_key(self, entity: Entity, name: str) -> bool:
        """Whether `name` is the key in each of the entity's tables, and so never null."""
        return entity.kind is Kind.NODE and all(
            self.nodes[number].key == name and name in self.nodes[number].types
            for number in entity.tables
        )

    def adj_lists(
        self, edge_tables: Iterable[int], forward: bool, backward: bool
    ) -> list[AdjacencyList]:
        return [
            AdjacencyList(
                number, is_forward, source, offsets.neighbour_tables, forward and not is_forward
            )
            for number in edge_tables
            for is_forward, wanted in ((True, forward), (False, backward))
            if wanted
            for source, offsets in self.adjacency(number, is_forward).by_source.items()
        ]

    def adjacency(self, edge_table: int, forward: bool, only: Equality | None = None) -> Adjacency:
        """A partial one is built at its first use, and lasts as long as the store."""
        table = self.edges[edge_table]
        whole = table.forward if forward else table.backward
        if not only:
            return whole
        key = Kind.RELATIONSHIP, edge_table, only.name, only.value, forward
        if key not in self.caches.partial:
            with self.memory.active():
                self.caches.partial.setdefault(
                    key, restricted(whole, table.rows_with(only), self.memory)
                )
        return self.caches.partial[key]

    def adjacency_of(self, adj_list: AdjacencyList) -> Adjacency:
        return self.adjacency(adj_list.edge_table, adj_list.forward, adj_list.only)

    def offsets(self, adj_list: AdjacencyList) -> Offsets:
        return self.adjacency_of(adj_list).by_source[adj_list.source_table]

    def leaves_only(self, adj_list: AdjacencyList, equality: Equality) -> bool:
        """Whether it holds of every node that has a relationship on the list."""
        if (adj_list, equality) not in self._implied:
            has_edges = np.diff(self.memory.to_host(self.offsets(adj_list).offsets)).ravel() > 0
            holds = self.nodes[adj_list.source_table].rows_with(equality)
            self._implied[adj_list, equality] = bool(holds[has_edges].all())
        return self._implied[adj_list, equality]

    def ends(self, edge_table: int, end: End, rows: Any = slice(None)) -> NDArray[np.int64]:
        """The nodes at one end of some relationships, as entities."""
        table, memory = self.edges[edge_table], self.memory
        ordinals = table.sources if end is End.SOURCE else table.targets
        if memory.holds(ordinals) and not isinstance(rows, slice):
            with memory.active():
                taken = ordinals[memory.put(np.asarray(rows, np.int64))]
                ordinals = memory.get(taken).reshape(np.shape(rows))
        else:
            ordinals = memory.to_host(ordinals)[rows]
        return np.asarray(entities_of(ordinals, table.bases, np))

    def warm_up(self) -> None:
        """Read a little of each kind of array that only the GPU holds.

        CuPy compiles a kernel when it is first used, which must not count against a timeout.
        Loading has compiled those that index a subgraph.
        """
        if not self._is_warm and deadline.is_set():
            with deadline.Pause():
                self._read_samples()
            self._is_warm = True

    def _read_samples(self) -> None:
        held = [c for t in (*self.nodes, *self.edges) for c in columns_in(t.properties).values()]
        kinds = {
            (c.type, c.valid is None): c for c in held if isinstance(c, DeviceArray) and len(c)
        }
        for column in kinds.values():
            column.take(np.arange(min(len(column), SAMPLE_ROWS)))
        for number, table in enumerate(self.edges):
            self.ends(number, End.SOURCE, np.arange(min(table.size, SAMPLE_ROWS)))

    def ordinals(self, edge_table: int, end: End, bases: NDArray[np.int64]) -> NDArray[np.int32]:
        """The nodes at one end of all relationships, where table `t` starts at `bases[t]`."""
        table = self.edges[edge_table]
        if np.array_equal(table.bases[:-1], bases[:-1]):
            return self.memory.to_host(table.sources if end is End.SOURCE else table.targets)
        return ordinals_of(self.ends(edge_table, end), bases)

    def column(self, kind: Kind, number: int, name: str | End, type_: Type) -> Column:
        """A property of one table as `type_`. It stays on the device as long as the store lives."""
        key = kind, number, name, type_
        if key not in self.caches.columns:
            self.caches.columns.setdefault(key, self._upload(*key))
        return self.caches.columns[key]

    def properties_for(self, kind: Kind, number: int, rows: int) -> DeviceTable | pa.Table:
        """A table's properties, where so many rows are taken most quickly.

        For a large part of them that is a copy on the GPU, which lasts as long as the store.
        """
        table, memory = self.tables(kind)[number].properties, self.memory
        if not memory.is_gpu or rows < _MANY_ROWS or isinstance(table, DeviceTable):
            return table
        if (kind, number) not in self._copies:
            with memory.active():
                if _LARGE_PART * rows < len(table) or 4 * table.nbytes > memory.spare_bytes():
                    return table
            columns = {
                name: DeviceArray.of_arrow(c.chunk(0)).to(memory)
                if can_hold(c.type) and c.num_chunks == 1
                else c
                for name, c in zip(table.column_names, table.columns, strict=True)
            }
            self._copies.setdefault((kind, number), table_of(columns))
        return self._copies[kind, number]

    def index(self, kind: Kind, number: int, name: str) -> KeyIndex:
        """An index on a property. It lasts as long as the store, as do the next five."""
        if (key := (kind, number, name)) not in self.caches.indexes:
            table = self.tables(kind)[number]
            column = layout.whole(table.properties[name])
            if (type_ := table.types[name]) not in (types.INTEGER, types.STRING):
                self.column(*key, type_)  # for its error, if a value does not fit
                words = layout.lay_out(column, type_, self.memory.address)
                column = pa.array(words.reshape(-1), mask=~layout.present(column))
            with self.memory.active():
                self.caches.indexes.setdefault(key, build_index(column, self.memory))
        return self.caches.indexes[key]

    def zone_map(self, kind: Kind, number: int, name: str, type_: Type) -> Array:
        """Of a property whose values take one word."""
        if (key := (kind, number, name, type_)) not in self.caches.zone_maps:
            words = self.column(*key).words
            with self.memory.active():
                bounds = zone_map(words, type_ is types.FLOAT, self.memory.xp)
            self.caches.zone_maps.setdefault(key, bounds)
        return self.caches.zone_maps[key]

    def listed(self, adj_list: AdjacencyList, name: str, type_: Type) -> Array:
        """Such a property of relationships, in the order of an adjacency."""
        column = Kind.RELATIONSHIP, adj_list.edge_table, name, type_
        if (key := (*column, adj_list.forward, adj_list.only)) not in self.caches.listed:
            words, rows = self.column(*column).words, self.adjacency_of(adj_list).edge_rows
            with self.memory.active():
                values = self.memory.map_rows(
                    lambda part: words.reshape(-1)[part], words.dtype, rows
                )
            self.caches.listed.setdefault(key, values)
        return self.caches.listed[key]

    def derived(self, key: Hashable, build: Callable[[], tuple[Any, ...]]) -> tuple[Any, ...]:
        """Arrays that another module makes of this graph."""
        return self._derived.get(key) or self._derived.setdefault(key, build())

    def dictionary(self, kind: Kind, number: int, name: str) -> Dictionary:
        """Of a string property."""
        if (key := (kind, number, name)) not in self.caches.dictionaries:
            array, memory = self.tables(kind)[number].encoded(name), self.memory
            with memory.active():
                entries = uploaded(array.dictionary, types.STRING, memory)
                made = Dictionary(memory.put(codes_in(array)), entries, array.dictionary)
            self.caches.dictionaries.setdefault(key, made)
        return self.caches.dictionaries[key]

    def codes(self, entity: Entity, name: str) -> EntityCodes:
        """The dictionary codes of a string property, for each of the tables that have it."""
        if (entity, name) not in self.caches.codes:
            tables = {number: self.tables(entity.kind)[number] for number in entity.tables}
            having = {n: t for n, t in tables.items() if name in (*t.types, *t.derived)}
            codes, *by_string = entity_codes({n: t.encoded(name) for n, t in having.items()})
            with self.memory.active():
                made = {n: uploaded(own, types.INTEGER, self.memory) for n, own in codes.items()}
            self.caches.codes.setdefault((entity, name), EntityCodes(made, *by_string))
        return self.caches.codes[entity, name]

    def _upload(self, kind: Kind, number: int, name: str | End, type_: Type) -> Column:
        table = self.tables(kind)[number]
        with self.memory.active():
            array = self._end_column(number, name) if isinstance(name, End) else _held(table, name)
            try:
                return uploaded(array, type_, self.memory)
            except pa.ArrowInvalid as error:
                problem = f"{table.title}, column {name!r} cannot be read as {type_}: {error}"
                raise DataError(problem) from error

    def _end_column(self, number: int, end: End) -> pa.Array | DeviceArray:
        table, memory = self.edges[number], self.memory
        if not memory.holds(ordinals := table.sources if end is End.SOURCE else table.targets):
            return pa.array(self.ends(number, end))
        nodes = entities_of(ordinals, memory.put(table.bases), memory.xp)
        return DeviceArray(memory, pa.int64(), nodes)


def ordinals_of(nodes: NDArray[np.int64], bases: NDArray[np.int64]) -> NDArray[np.int32]:
    return np.asarray(bases[nodes >> 32] + (nodes & 0xFFFFFFFF), np.int32)


def entities_of(ordinals: Array, bases: Array, xp: Any) -> Array:
    if len(bases) == 2:
        return ordinals.astype(np.int64)
    tables = xp.searchsorted(bases, ordinals, side="right") - 1
    return tables << 32 | ordinals - bases[tables]


def _held(table: Table, name: str) -> pa.Array | DeviceArray:
    if isinstance(table, NodeTable) and name == table.key:
        return table.key_column
    if name == KEYS:
        return table.present_keys
    if name in table.derived:
        return table.derived[name]
    if isinstance(column := columns_in(table.properties)[name], DeviceArray):
        return column
    # With a dictionary, equal strings share their bytes.
    return table.encoded(name) if table.is_repetitive(name) else layout.whole(column)
