"""What kernels are told about stored data; `graph.h` declares the same records in C++.

A descriptor names data by schema alone, so one compiled program serves every graph with that
schema. `fill` gives the words that describe it in one particular store.
"""

from __future__ import annotations

from dataclasses import dataclass
from itertools import accumulate
from typing import Protocol

from graphreplay.common.types import Entity, Kind, Type
from graphreplay.storage.store import KEYS, AdjacencyList, End, Store

Records = list[tuple[int, ...]]


@dataclass(frozen=True, slots=True)
class PropertyColumns:
    """A `Column` for each table from the first to the last that `entity` can be in."""

    entity: Entity
    name: str | End
    type: Type
    record_words = 2

    def __len__(self) -> int:
        tables = self.entity.tables
        return tables[-1] - tables[0] + 1 if tables else 0

    def fill(self, store: Store) -> Records:
        kind, numbers = self.entity.kind, self.entity.tables
        records: Records = [(0, 0)] * len(self)
        for number in numbers:
            table = store.tables(kind)[number]
            if self.name in (*End, KEYS, *table.types, *table.derived):
                records[number - numbers[0]] = self._record(store, number)
        return records

    def _record(self, store: Store, number: int) -> tuple[int, int]:
        column = store.column(self.entity.kind, number, self.name, self.type)
        return column.values, column.valid


class DictionaryCodes(PropertyColumns):
    """The same, with a string property's codes."""

    def _record(self, store: Store, number: int) -> tuple[int, int]:
        column = store.codes(self.entity, str(self.name)).columns[number]
        return column.values, column.valid


class ZoneMaps(PropertyColumns):
    """The same, with a `ZoneMap` for each."""

    def _record(self, store: Store, number: int) -> tuple[int, int]:
        bounds = store.zone_map(self.entity.kind, number, str(self.name), self.type)
        return store.memory.address(bounds), 0


@dataclass(frozen=True, slots=True)
class Dictionaries:
    """A `Dictionary` for each table from the first to the last that `entity` can be in."""

    entity: Entity
    name: str
    record_words = 3

    def __len__(self) -> int:
        return self.entity.tables[-1] - self.entity.tables[0] + 1

    def fill(self, store: Store) -> Records:
        kind, numbers, first = self.entity.kind, self.entity.tables, 0
        records: Records = []
        for number in range(numbers[0], numbers[-1] + 1):
            table, addresses, size = store.tables(kind)[number], (0, 0), 1
            if number in numbers and self.name in (*table.types, *table.derived):
                own = store.dictionary(kind, number, self.name)
                addresses = store.memory.address(own.codes), own.entries.values
                size = len(own.strings)
            records.append((*addresses, first | size << 32))
            first += size
        return records


@dataclass(frozen=True, slots=True)
class AdjacencyLists:
    """An `AdjacencyList` for each of `adj_lists`."""

    adj_lists: tuple[AdjacencyList, ...]
    record_words = 7

    def __len__(self) -> int:
        return len(self.adj_lists)

    def fill(self, store: Store) -> Records:
        address = store.memory.address
        records: Records = []
        for adj_list in self.adj_lists:
            adjacency, part = store.adjacency_of(adj_list), store.offsets(adj_list)
            end = len(adjacency.edge_rows) if part.has_pairs else part.positions.stop
            is_mixed = len(adj_list.neighbour_tables) > 1
            records.append(
                (
                    address(part.offsets),
                    address(adjacency.neighbour_rows),
                    address(adjacency.neighbour_tables) if is_mixed else 0,
                    address(adjacency.edge_rows),
                    adj_list.source_table | adj_list.neighbour_tables[0] << 32,
                    adj_list.edge_table | adj_list.skip_loops << 32 | part.has_pairs << 48,
                    part.positions.start | (end - part.positions.start) << 32,
                )
            )
        return records


@dataclass(frozen=True, slots=True)
class ListedColumns:
    """A `Column` for each of `adj_lists`, whose values are in the order of its positions."""

    adj_lists: tuple[AdjacencyList, ...]
    name: str
    type: Type
    record_words = 2

    def __len__(self) -> int:
        return len(self.adj_lists)

    def fill(self, store: Store) -> Records:
        records: Records = [(0, 0)] * len(self)
        for at, adj_list in enumerate(self.adj_lists):
            table = store.edges[adj_list.edge_table]
            if self.name in (*table.types, *table.derived):
                column = store.column(Kind.RELATIONSHIP, adj_list.edge_table, self.name, self.type)
                values = store.listed(adj_list, self.name, self.type)
                records[at] = store.memory.address(values), column.valid
        return records


@dataclass(frozen=True, slots=True)
class Indexes:
    """An `Index` on each of `tables`: on the keys of its nodes, or on the property `name`."""

    tables: tuple[int, ...]
    name: str | None = None
    kind: Kind = Kind.NODE
    record_words = 4

    def __len__(self) -> int:
        return len(self.tables)

    def fill(self, store: Store) -> Records:
        address = store.memory.address
        records: Records = []
        for number in self.tables:
            if self.name is None:
                table = store.nodes[number]
                keys = store.column(Kind.NODE, number, table.key, table.key_type).values
                index = table.index
            else:
                keys, index = 0, store.index(self.kind, number, self.name)
            records.append(
                (address(index.starts), address(index.rows), keys, index.mask | number << 32)
            )
        return records


@dataclass(frozen=True, slots=True)
class Extents:
    """An `Extent` for each of `tables`."""

    tables: tuple[int, ...]
    kind: Kind = Kind.NODE
    record_words = 2

    def __len__(self) -> int:
        return len(self.tables)

    def fill(self, store: Store) -> Records:
        tables, are_nodes = store.tables(self.kind), self.kind is Kind.NODE
        return [
            (n | tables[n].size << 32, int(store.bases[n]) if are_nodes else 0) for n in self.tables
        ]


class Numbering(Extents):
    """The same, with ordinals that count the rows of these tables alone."""

    def fill(self, store: Store) -> Records:
        sizes = [store.tables(self.kind)[number].size for number in self.tables]
        bases = accumulate(sizes, initial=0)
        return [(n | size << 32, next(bases)) for n, size in zip(self.tables, sizes, strict=True)]


class Descriptor(Protocol):
    @property
    def record_words(self) -> int: ...

    def __len__(self) -> int: ...

    def fill(self, store: Store) -> Records: ...


def words(descriptor: Descriptor, store: Store) -> list[int]:
    """C++ has no empty arrays, so a descriptor of nothing still takes the room of one record."""
    records = descriptor.fill(store) or [(0,) * descriptor.record_words]
    return [word for record in records for word in record]
