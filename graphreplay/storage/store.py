"""A loaded graph: its tables, its schema and statistics, and its columns on the device."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from enum import Enum
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from graphreplay.errors import DataError
from graphreplay.storage import layout, types
from graphreplay.storage.adjacency import Adjacency, Side
from graphreplay.storage.keys import KeyIndex, build_property_index
from graphreplay.storage.memory import Array, Memory
from graphreplay.storage.types import Entity, Kind, Type

_SAMPLE_ROWS = 4096


@dataclass(frozen=True, eq=False)
class Table:
    title: str
    size: int
    properties: pa.Table
    derived: dict[str, pa.Array] = field(default_factory=dict, kw_only=True)
    """Columns worked out from properties, which kernels read alike but users never see."""

    @cached_property
    def types(self) -> dict[str, Type]:
        return {field.name: types.from_arrow(field.type) for field in self.properties.schema}

    def match_rate(self, name: str) -> float:
        """Estimate the share of rows in which a property equals some one value."""
        if name not in self.types or not self.size:
            return 0.0
        sample = self.properties[name].slice(0, _SAMPLE_ROWS)
        try:
            distinct = len(pc.unique(sample))
        except pa.ArrowNotImplementedError:
            return 1.0
        return 1 / (self.size if distinct == len(sample) else distinct)

    def has_few_values(self, name: str) -> bool:
        return self.size > _SAMPLE_ROWS and self.match_rate(name) > 8 / _SAMPLE_ROWS


@dataclass(frozen=True, eq=False)
class NodeTable(Table):
    labels: tuple[str, ...]
    key: str
    keys: pa.Array
    index: KeyIndex

    @property
    def key_type(self) -> Type:
        return types.INTEGER if pa.types.is_integer(self.keys.type) else types.STRING


@dataclass(frozen=True, eq=False)
class EdgeTable(Table):
    type: str
    sources: NDArray[np.int32]
    targets: NDArray[np.int32]
    forward: Adjacency
    backward: Adjacency
    end_names: tuple[str, str]
    """What the user's table calls its source and target columns."""


@dataclass(frozen=True, slots=True)
class Leg:
    """The relationships of one edge table, followed one way from the nodes of one table."""

    edge_table: int
    forward: bool
    near_table: int
    far_tables: tuple[int, ...]
    skip_loops: bool
    """An undirected pattern meets a self-loop on two legs, and one of them must pass it over."""


class End(Enum):
    """Names the columns that give each relationship's two nodes."""

    SOURCE = "source"
    TARGET = "target"


@dataclass(eq=False)
class DeviceColumn:
    """The addresses of a column's values and validity bits, and the arrays behind them."""

    values: int = 0
    valid: int = 0
    arrays: list[Array] = field(default_factory=list)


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
        self._columns: dict[tuple[Kind, int, str | End, Type], DeviceColumn] = {}
        self._indexes: dict[tuple[int, str], KeyIndex] = {}
        self.statistics: dict[Hashable, Any] = {}
        """Those that have been worked out so far."""

    @property
    def node_count(self) -> int:
        return int(self.bases[-1])

    def tables(self, kind: Kind) -> Sequence[Table]:
        return self.nodes if kind is Kind.NODE else self.edges

    def add_property(self, kind: Kind, number: int, name: str, values: pa.Array) -> None:
        """Only for a store that is loaded bit by bit: no plan may have looked for `name` yet."""
        tables: list[Any] = self.nodes if kind is Kind.NODE else self.edges
        held = tables[number].properties
        columns = {**dict(zip(held.column_names, held.columns, strict=True)), name: values}
        tables[number] = replace(tables[number], properties=pa.table(columns))

    def names(self, kind: Kind) -> list[tuple[str, ...]]:
        """For each table, the labels of its nodes or the type of its relationships."""
        if kind is Kind.NODE:
            return [table.labels for table in self.nodes]
        return [(table.type,) for table in self.edges]

    def property_type(self, entity: Entity, name: str) -> Type:
        tables = self.tables(entity.kind)
        found = (tables[number].types.get(name, types.NULL) for number in entity.tables)
        return types.unify(found)

    def is_key(self, entity: Entity, name: str) -> bool:
        """Whether `name` is the key in each of the entity's tables, and so never null."""
        return entity.kind is Kind.NODE and all(
            self.nodes[number].key == name and name in self.nodes[number].types
            for number in entity.tables
        )

    def legs(self, edge_tables: Iterable[int], forward: bool, backward: bool) -> list[Leg]:
        return [
            Leg(number, way, near, side.far_tables, skip_loops=forward and not way)
            for number in edge_tables
            for way, wanted in ((True, forward), (False, backward))
            if wanted
            for near, side in self.adjacency(number, way).sides.items()
        ]

    def adjacency(self, edge_table: int, forward: bool) -> Adjacency:
        return self.edges[edge_table].forward if forward else self.edges[edge_table].backward

    def side(self, leg: Leg) -> Side:
        return self.adjacency(leg.edge_table, leg.forward).sides[leg.near_table]

    def ends(self, edge_table: int, end: End, rows: Any = slice(None)) -> NDArray[np.int64]:
        """The nodes at one end of some relationships, as entities."""
        table = self.edges[edge_table]
        ordinals = (table.sources if end is End.SOURCE else table.targets)[rows]
        tables = np.searchsorted(self.bases, ordinals, side="right") - 1
        return np.asarray(tables << 32 | ordinals - self.bases[tables])

    def column(self, kind: Kind, number: int, name: str | End, type_: Type) -> DeviceColumn:
        """A property of one table as `type_`. It stays on the device as long as the store lives."""
        key = kind, number, name, type_
        if key not in self._columns:
            self._columns.setdefault(key, self._upload(*key))
        return self._columns[key]

    def index(self, number: int, name: str) -> KeyIndex:
        """An index on a property of a node table, which lasts as long as the store."""
        if (number, name) not in self._indexes:
            column = layout.whole(self.nodes[number].properties[name])
            with self.memory.active():
                self._indexes.setdefault((number, name), build_property_index(column, self.memory))
        return self._indexes[number, name]

    def _upload(self, kind: Kind, number: int, name: str | End, type_: Type) -> DeviceColumn:
        table, column = self.tables(kind)[number], DeviceColumn()

        def place(array: NDArray[Any]) -> int:
            column.arrays.append(self.memory.put(array))
            return self.memory.address(column.arrays[-1])

        if isinstance(name, End):
            array = pa.array(self.ends(number, name))
        elif isinstance(table, NodeTable) and name == table.key:
            array = table.keys
        elif name in table.derived:
            array = table.derived[name]
        else:
            array = layout.whole(table.properties[name])
            if pa.types.is_large_string(array.type) and table.has_few_values(name):
                array = array.dictionary_encode()  # equal strings then share their bytes
        with self.memory.active():
            try:
                values = layout.lay_out(array, type_, place)
            except pa.ArrowInvalid as error:
                problem = f"{table.title}, column {name!r} cannot be read as {type_}: {error}"
                raise DataError(problem) from error
            column.values = place(values.astype(np.uint8) if type_ is types.BOOLEAN else values)
            if not (present := layout.present(array)).all():
                column.valid = place(np.packbits(present, bitorder="little"))
        return column
