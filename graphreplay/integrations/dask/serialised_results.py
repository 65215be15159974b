"""Answers on their way from a worker to the client, with their rows as kernels wrote them."""

from __future__ import annotations

import io
import pickle
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from graphreplay.common import types
from graphreplay.common.types import Kind, Type
from graphreplay.functions.values import EntityRef
from graphreplay.results.data import PackedRows, ResultData
from graphreplay.results.entities import entities_in
from graphreplay.results.reading import Reader
from graphreplay.storage.memory import Memory
from graphreplay.storage.store import AdjacencyList, End, Store
from graphreplay.storage.tables import Table


@dataclass(frozen=True)
class SerialisedResult:
    contents: bytes
    store: Store
    """What takes the place of the replica's own in the contents."""

    def deserialise(self) -> Any:
        return _ResultUnpickler(self).load()


def serialise(value: object, store: Store) -> SerialisedResult:
    """`value` may hold any number of results, all from `store`."""
    contents = io.BytesIO()
    (pickler := _ResultPickler(contents)).dump(value)
    if pickler.entities is None:
        return SerialisedResult(contents.getvalue(), Store([], [], np.zeros(1, np.int64), Memory()))
    return SerialisedResult(contents.getvalue(), PartialStore(store, pickler.entities))


class _ResultPickler(pickle.Pickler):
    entities: set[EntityRef] | None = None
    """None if no column could hold any. Otherwise even an empty one needs the tables' schemas."""

    def persistent_id(self, value: object) -> str | None:
        return "store" if type(value) is Store else None

    def reducer_override(self, value: object) -> Any:
        if isinstance(value, Reader):
            return Reader, (value.layout,)
        if isinstance(value, ResultData) and (columns := _entity_columns(value)):
            self.entities = self.entities or set()
            self.entities.update(entities_in(columns))
        return NotImplemented


class _ResultUnpickler(pickle.Unpickler):
    def __init__(self, result: SerialisedResult) -> None:
        super().__init__(io.BytesIO(result.contents))
        self._store = result.store

    def persistent_load(self, name: str) -> Store:
        return self._store


def _entity_columns(data: ResultData) -> list[Any]:
    """The columns that can hold entities. This also takes the result's rows off the device."""
    if not isinstance(data, PackedRows):
        pairs = zip(data.types(), data.host_values(), strict=True)
        return [column for type_, column in pairs if types.may_hold_entities(type_)]
    layout, (rows, result_heap) = data.reader.layout, data.fetch()
    cells = tuple(cell for cell in layout.cells if types.may_hold_entities(cell.type))
    return Reader(replace(layout, cells=cells)).columns(rows, result_heap, None) if cells else []


# As much of a store as it takes to read some answers, for a client that has no replica

RowNumbers = NDArray[np.int64]


@dataclass(frozen=True)
class _Sparse:
    """Some rows of an Arrow table or array, which keep their numbers."""

    rows: RowNumbers
    """Sorted."""
    data: Any

    @property
    def schema(self) -> pa.Schema:
        return self.data.schema

    @property
    def num_columns(self) -> int:
        return int(self.data.num_columns)

    def select(self, names: list[str]) -> _Sparse:
        return _Sparse(self.rows, self.data.select(names))

    def take(self, rows: Any) -> Any:
        return self.data.take(self._places(rows))

    def __getitem__(self, place: str | int) -> Any:
        if isinstance(place, str):
            return _Sparse(self.rows, self.data[place])
        return self.data[int(self._places(place))]

    def _places(self, rows: Any) -> Any:
        places = self.rows.searchsorted(rows)
        assert (self.rows[places] == np.asarray(rows)).all(), "a row was left on the worker"
        return places


@dataclass(frozen=True)
class _PartialNodes:
    properties: _Sparse
    types: dict[str, Type]
    labels: tuple[str, ...]
    key_column: _Sparse


@dataclass(frozen=True)
class _PartialEdges:
    properties: _Sparse
    types: dict[str, Type]
    type: str
    ends: dict[End, _Sparse]
    adj_lists: dict[bool, list[AdjacencyList]]
    """Forward, and backward."""


class PartialStore(Store):
    """Every table's schema, the rows of some entities, and those of the relationships' ends."""

    edges: list[Any]

    def __init__(self, store: Store, entities: Iterable[EntityRef]) -> None:
        wanted = defaultdict[tuple[Kind, int], set[int]](set)
        for ref in entities:
            wanted[ref.kind, ref.table].add(ref.row)

        def rows_of(kind: Kind, number: int) -> RowNumbers:
            return np.array(sorted(wanted[kind, number]), np.int64)

        edges: list[Any] = []
        for number, table in enumerate(store.edges):
            rows = rows_of(Kind.RELATIONSHIP, number)
            ends = {end: _Sparse(rows, store.ends(number, end, rows)) for end in End}
            for node in (node for end in End for node in ends[end].data.tolist()):
                wanted[Kind.NODE, node >> 32].add(node & 0xFFFFFFFF)
            adj_lists = {way: store.adj_lists([number], way, not way) for way in (True, False)}
            edges.append(
                _PartialEdges(_properties(table, rows), table.types, table.type, ends, adj_lists)
            )
        nodes: list[Any] = []
        for number, own in enumerate(store.nodes):
            rows = rows_of(Kind.NODE, number)
            keys = _Sparse(rows, own.keys.take(rows))
            nodes.append(_PartialNodes(_properties(own, rows), own.types, own.labels, keys))
        super().__init__(nodes, edges, store.bases, Memory())

    def adj_lists(
        self, edge_tables: Iterable[int], forward: bool, backward: bool
    ) -> list[AdjacencyList]:
        assert forward != backward
        return [
            adj_list for number in edge_tables for adj_list in self.edges[number].adj_lists[forward]
        ]

    def ends(self, edge_table: int, end: End, rows: Any = slice(None)) -> NDArray[np.int64]:
        return np.asarray(self.edges[edge_table].ends[end].take(rows))


def _properties(table: Table, rows: RowNumbers) -> _Sparse:
    """Without dictionaries, which would come along whole."""
    data: pa.Table = table.properties
    data = data.take(rows) if data.num_columns else data
    for number, field in enumerate(data.schema):
        if pa.types.is_dictionary(field.type):
            data = data.set_column(number, field.name, data[number].cast(field.type.value_type))
    return _Sparse(rows, data)
