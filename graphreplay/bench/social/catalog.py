"""Looking things up in a network's tables, with no help from the engine."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from graphreplay.bench.generators import Ids
from graphreplay.bench.social.network import Network, NodeTable

_BUSY = (0.85, 0.98)
"""The quantiles of degree between which a node has plenty around it, yet is not a top hub."""
_FEWEST_BUSY = 5


@dataclass(frozen=True, slots=True)
class Row:
    table: NodeTable
    number: int

    def read(self, name: str) -> Any:
        return self.table.data[name][self.number].as_py()


@dataclass(frozen=True, slots=True, eq=False)
class Rows:
    """Nodes from several tables, as positions in those tables laid end to end."""

    tables: Sequence[NodeTable]
    positions: Ids

    def __len__(self) -> int:
        return len(self.positions)

    def __getitem__(self, index: int) -> Row:
        position = int(self.positions[index])
        for table in self.tables:
            if position < len(table):
                break
            position -= len(table)
        return Row(table, position)


@dataclass(frozen=True, slots=True, eq=False)
class Catalog:
    network: Network

    def labels(self) -> set[str]:
        return {label for table in self.network.nodes for label in table.labels}

    def tables(self, label: str | None, name: str) -> list[NodeTable]:
        """Those with this label, if one is given, and this property."""
        labelled = (table for table in self.network.nodes if label in (None, *table.labels))
        return [table for table in labelled if name in table.data.column_names]

    def values(self, owner: str | None, name: str) -> pa.ChunkedArray | None:
        """A property's values on a label or type, without nulls and with lists flattened."""
        columns = [table.data[name] for table in self.tables(owner, name)]
        for edges in self.network.edges:
            if owner in (None, edges.type) and name in edges.properties:
                columns.append(pa.chunked_array([edges.properties[name]]))
        if not columns:
            return None
        values = pa.chunked_array([chunk for column in columns for chunk in column.chunks])
        return (pc.list_flatten(values) if pa.types.is_list(values.type) else values).drop_null()

    def busy(self, tables: Sequence[NodeTable], types: frozenset[str]) -> Rows:
        """Nodes that have as many of these relationship types as any does, and a high degree."""
        degrees = np.hstack([self._degrees(table, sorted(types)) for table in tables])
        variety = np.count_nonzero(degrees, axis=0)
        varied = np.flatnonzero(variety == variety.max())
        if not variety.any():
            return Rows(tables, varied)
        ranked = varied[np.argsort(degrees.sum(axis=0)[varied], kind="stable")]
        low, high = (round(share * len(ranked)) for share in _BUSY)
        return Rows(tables, ranked[max(0, min(low, high - _FEWEST_BUSY)) : high])

    def reached(
        self, start: Row, hops: Sequence[frozenset[str]], tables: Sequence[NodeTable]
    ) -> Rows:
        """The other nodes of `tables` that these hops lead to, taken in either direction."""
        here = {table: np.zeros(len(table), bool) for table in self.network.nodes}
        here[start.table][start.number] = True
        for types in hops:
            there = {table: np.zeros_like(marks) for table, marks in here.items()}
            for type_ in types:
                for near, near_rows, far, far_rows in self._both_ways(type_):
                    there[far][far_rows[here[near][near_rows]]] = True
            here = there
        if hops:
            here[start.table][start.number] = False
        return Rows(tables, np.flatnonzero(np.concatenate([here[table] for table in tables])))

    def _degrees(self, table: NodeTable, types: Sequence[str]) -> Ids:
        degrees = np.zeros((len(types), len(table)), np.int64)
        for of_type, type_ in zip(degrees, types, strict=True):
            for near, rows, _, _ in self._both_ways(type_):
                if near is table:
                    of_type += np.bincount(rows, minlength=len(table))
        return degrees

    def _both_ways(self, type_: str) -> Iterator[tuple[NodeTable, Ids, NodeTable, Ids]]:
        for edges in self.network.edges:
            if edges.type == type_:
                yield edges.source, edges.sources, edges.target, edges.targets
                yield edges.target, edges.targets, edges.source, edges.sources
