"""The three forms in which an answer's rows are held: as kernels, the host or Arrow made them."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import compress
from typing import Any, NamedTuple, cast

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from graphreplay.common import types
from graphreplay.common.types import Kind, Type
from graphreplay.results import arrow
from graphreplay.results.entities import entities_in, needs_presenting, presented
from graphreplay.results.heads import first_columns
from graphreplay.results.reading import Reader
from graphreplay.storage import layout, objects
from graphreplay.storage.device import DeviceArray
from graphreplay.storage.encodings.base import Cells
from graphreplay.storage.memory import HOST, Array, Memory
from graphreplay.storage.partial_store import PartialStore
from graphreplay.storage.store import Store
from graphreplay.storage.subsets import Integers
from graphreplay.storage.values import host_values


class Origin(NamedTuple):
    """What the results of one prepared query have in common."""

    columns: tuple[str, ...]
    store: Store
    device: str


Trace = tuple[bool, int, float, float]
"""Stats before anyone asks for them: cache hit, launches, seconds to prepare, and in all."""


class ResultData(ABC):
    """What is behind a `Result`."""

    __slots__ = ("count", "origin", "trace")
    origin: Origin
    count: int
    trace: Trace
    host_operators = 0

    @abstractmethod
    def types(self) -> Sequence[Type]: ...

    @abstractmethod
    def host_values(self) -> Sequence[Sequence[Any]]:
        """Each column as the host evaluator's values, in which an entity is an `EntityRef`."""

    @abstractmethod
    def first(self, count: int) -> Sequence[Sequence[Any]]:
        """As `host_values`, for up to `count` rows. The others are not decoded."""

    @abstractmethod
    def columns(self) -> list[arrow.Column]:
        """Each column as Arrow holds it."""

    def values(self) -> list[Sequence[Any]]:
        """Each column as users' values."""
        return [
            presented(self.origin.store, column) if needs_presenting(type_) else column
            for type_, column in zip(self.types(), self.host_values(), strict=True)
        ]

    def rows(self) -> list[tuple[Any, ...]]:
        return list(zip(*self.values(), strict=True)) or [()] * self.count

    def device_columns(self) -> Sequence[DeviceArray | None]:
        """Each column that need not leave the GPU."""
        return [None] * len(self.origin.columns)

    def entities(self) -> tuple[Integers, Integers]:
        """The nodes and the relationships in its rows."""
        found = set(entities_in(self._entity_columns()))
        nodes, edges = ([ref.entity for ref in found if ref.kind is kind] for kind in Kind)
        return np.array(nodes, np.int64), np.array(edges, np.int64)

    def _entity_columns(self) -> Sequence[Sequence[Any]]:
        wanted = [*map(types.may_hold_entities, self.types())]
        return [*compress(self.host_values(), wanted)] if any(wanted) else []

    def __getstate__(self) -> Any:
        """Of the graph, it takes along only the entities in its rows."""
        store = PartialStore(self.origin.store, *self.entities())
        attributes, slots = cast(tuple[Any, dict[str, Any]], super().__getstate__())
        return attributes, slots | {"origin": self.origin._replace(store=store)}


class PackedRows(ResultData):
    """Rows as kernels wrote them, with the heap that holds their strings and lists."""

    __slots__ = ("_heap", "_rows", "has_nulls", "reader")

    def __init__(
        self,
        origin: Origin,
        reader: Reader,
        count: int,
        rows: bytes | Array,
        heap: bytes | Array,
        has_nulls: bool,
        trace: Trace,
    ) -> None:
        self.origin = origin
        self.reader = reader
        self.count = count
        self._rows = rows
        self._heap = heap
        self.has_nulls = has_nulls
        self.trace = trace

    def fetch(self) -> tuple[bytes, bytes]:
        """The rows in their final order, and the heap. A large result leaves the device here."""
        rows, heap = self._rows, self._heap
        if type(rows) is not bytes or type(heap) is not bytes:
            memory = self.origin.store.memory
            with memory.active():
                rows, heap = (
                    part if type(part) is bytes else memory.get(part).tobytes()
                    for part in (rows, heap)
                )
            self._rows, self._heap = rows, heap
        return (self.reader.in_order(rows) if self.reader.layout.order_offsets else rows), heap

    def types(self) -> Sequence[Type]:
        return [cell.type for cell in self.reader.layout.cells]

    def host_values(self) -> Sequence[Sequence[Any]]:
        return self.reader.columns(*self.fetch(), self.origin.store)

    def first(self, count: int) -> Sequence[Sequence[Any]]:
        store, count = self.origin.store, min(count, self.count)
        return first_columns(self.reader, self._rows, self._heap, store, count)

    def rows(self) -> list[tuple[Any, ...]]:
        direct = self.reader.direct
        if direct and not self.has_nulls:
            return list(direct(self.fetch()[0]))
        if tuples := self.reader.tuples:
            return tuples(*self.fetch())
        return super().rows()

    def columns(self) -> list[arrow.Column]:
        """A large result stays on the device until it is columns."""
        store, given = self.origin.store, self.types()
        if type(self._rows) is bytes or (
            self.reader.layout.order_offsets and not store.memory.is_gpu
        ):
            rows, heap = (np.frombuffer(part, np.uint8) for part in self.fetch())
            cells = arrow.cells_of(self.reader.sorted.layout, rows, heap, self.has_nulls, HOST)
            return [arrow.column_of(*pair, store) for pair in zip(given, cells, strict=True)]
        with store.memory.active():
            pairs = zip(given, self._cells(store.memory), strict=True)
            return [arrow.column_of(*pair, store) for pair in pairs]

    def device_columns(self) -> Sequence[DeviceArray | None]:
        memory = self.origin.store.memory
        if not (memory.is_gpu and self.count):
            return super().device_columns()
        with memory.active():
            return [*map(arrow.device_column, self.types(), self._cells(memory))]

    def _entity_columns(self) -> Sequence[Sequence[Any]]:
        """This also takes the rows off the device."""
        layout, (rows, heap) = self.reader.layout, self.fetch()
        cells = tuple(cell for cell in layout.cells if types.may_hold_entities(cell.type))
        return Reader(replace(layout, cells=cells)).columns(rows, heap, None) if cells else []

    def _cells(self, memory: Memory) -> list[Cells]:
        rows, heap = (
            memory.put(np.frombuffer(part, np.uint8)) if isinstance(part, bytes) else part
            for part in (self._rows, self._heap)
        )
        return arrow.cells_of(self.reader.layout, rows, heap, self.has_nulls, memory)


class HostRows(ResultData):
    """Rows that a host operator made."""

    def __init__(
        self,
        origin: Origin,
        column_types: Sequence[Type],
        columns: Sequence[list[Any]],
        trace: Trace,
        host_operators: int,
    ) -> None:
        self.origin, self.trace, self.count = origin, trace, len(columns[0])
        self._types, self._columns, self.host_operators = column_types, columns, host_operators

    def types(self) -> Sequence[Type]:
        return self._types

    def host_values(self) -> Sequence[Sequence[Any]]:
        return self._columns

    def first(self, count: int) -> Sequence[Sequence[Any]]:
        return [column[:count] for column in self._columns]

    def values(self) -> list[Sequence[Any]]:
        return [presented(self.origin.store, column) for column in self._columns]  # copies them too

    def columns(self) -> list[arrow.Column]:
        pairs = zip(self._types, self._columns, strict=True)
        return [arrow.column_of_values(*pair, self.origin.store) for pair in pairs]


class TableRows(ResultData):
    """Rows that were taken from stored tables, whose columns keep their Arrow types."""

    def __init__(self, origin: Origin, table: pa.Table, count: int, trace: Trace) -> None:
        self.origin, self.table, self.count, self.trace = origin, table, count, trace

    def types(self) -> Sequence[Type]:
        return [types.from_arrow(field.type) for field in self.table.schema]

    def host_values(self) -> Sequence[Sequence[Any]]:
        return self.first(self.count)

    def first(self, count: int) -> Sequence[Sequence[Any]]:
        return [host_values(column) for column in self.table.slice(0, count).columns]

    def columns(self) -> list[arrow.Column]:
        return [
            None if column.type == objects.OBJECTS else _as_floats(layout.whole(column))
            for column in self.table.columns
        ]


def _as_floats(column: pa.Array) -> pa.Array:
    """As in any result's table, a mix of integers and floats is floats unless that rounds one."""
    is_union = pa.types.is_union(column.type)
    if is_union and types.unify(types.from_arrow(f.type) for f in column.type) is types.NUMBER:
        with suppress(pa.ArrowInvalid):
            members = map(column.field, range(column.type.num_fields))
            return pc.coalesce(*(member.cast(pa.float64()) for member in members))
    return column
