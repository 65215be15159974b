"""As much of a store as it takes to read some entities, which is what a pickled answer holds."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyarrow as pa

from graphreplay.storage import subsets
from graphreplay.storage.adjacency import Adjacency
from graphreplay.storage.assembly import UNBUILT
from graphreplay.storage.device import on_host
from graphreplay.storage.memory import HOST
from graphreplay.storage.store import End, Store
from graphreplay.storage.subsets import Integers
from graphreplay.storage.tables import Table


@dataclass(frozen=True)
class _Sparse:
    """Some rows of a table or an array, which keep their numbers."""

    rows: Integers
    """Sorted."""
    data: Any

    @property
    def schema(self) -> pa.Schema:
        return self.data.schema

    @property
    def num_columns(self) -> int:
        return int(self.data.num_columns)

    @property
    def type(self) -> pa.DataType:
        return self.data.type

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
        assert (self.rows[places] == np.asarray(rows)).all(), "a row was left behind"
        return places


class PartialStore(Store):
    """Every table's schema, the rows of some entities, and those of the relationships' ends."""

    def __init__(self, store: Store, nodes: Integers, edges: Integers) -> None:
        nodes = np.concatenate([nodes, *(subsets.ends(store, edges, end) for end in End)])
        super().__init__([], [], store.bases, HOST)
        self.identity = store.identity
        for number, table in enumerate(store.nodes):
            rows = _rows_in(number, nodes)
            keys = _Sparse(rows, on_host(table.key_column.take(rows)))
            self.nodes.append(_part(table, rows, key_column=keys, index=UNBUILT))
            vars(self.nodes[-1])["key_table"] = _Sparse(rows, pa.table({"key": keys.data}))
        for number, own in enumerate(store.edges):
            rows = _rows_in(number, edges)
            sources, targets = (_Sparse(rows, store.ends(number, end, rows)) for end in End)
            ways = {"forward": _joins(own.forward), "backward": _joins(own.backward)}
            self.edges.append(_part(own, rows, sources=sources, targets=targets, **ways))

    def ends(self, edge_table: int, end: End, rows: Any = slice(None)) -> Integers:
        table = self.edges[edge_table]
        return np.asarray((table.sources if end is End.SOURCE else table.targets).take(rows))


def _rows_in(table: int, entities: Integers) -> Integers:
    return np.unique(entities[entities >> 32 == table] & 0xFFFFFFFF)


def _part(table: Table, rows: Integers, **changes: Any) -> Any:
    data = subsets.taken(table.properties, rows)
    columns = {name: _detached(data[name]) for name in table.types}
    part = replace(table, properties=_Sparse(rows, pa.table(columns)), derived={}, **changes)
    vars(part)["types"] = table.types
    return part


def _detached(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """Without the table's dictionaries, which would come along whole."""
    if "dictionary" in str((column := subsets.decoded(column)).type):
        return pa.chunked_array([column.to_pylist()], column.type)
    return column


def _joins(adjacency: Adjacency) -> Adjacency:
    """Only which tables it joins."""
    parts = {n: replace(part, offsets=UNBUILT) for n, part in adjacency.by_source.items()}
    return Adjacency(parts, UNBUILT, None, UNBUILT)
