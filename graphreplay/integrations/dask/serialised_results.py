"""Answers on their way from a worker to the client, with their rows as kernels wrote them."""

from __future__ import annotations

import io
import pickle
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from graphreplay.common import types
from graphreplay.host.values import PathValue, Ref
from graphreplay.integrations.dask.partial_store import PartialStore
from graphreplay.results.data import PackedRows
from graphreplay.results.reading import Reader
from graphreplay.results.result import Result, data_of
from graphreplay.storage.memory import Memory
from graphreplay.storage.store import Store


@dataclass(frozen=True)
class SerialisedResult:
    contents: bytes
    store: Store
    """What takes the place of the replica's own in the contents."""

    def opened(self) -> Any:
        return _Unpacker(self).load()


def packed(value: object, store: Store) -> SerialisedResult:
    """`value` may hold any number of results, all from `store`."""
    contents = io.BytesIO()
    (packer := _ResultPickler(contents)).dump(value)
    if packer.entities is None:
        return SerialisedResult(contents.getvalue(), Store([], [], np.zeros(1, np.int64), Memory()))
    return SerialisedResult(contents.getvalue(), PartialStore(store, packer.entities))


class _ResultPickler(pickle.Pickler):
    entities: set[Ref] | None = None
    """None if no column could hold any. Otherwise even an empty one needs the tables' schemas."""

    def persistent_id(self, value: object) -> str | None:
        return "store" if type(value) is Store else None

    def reducer_override(self, value: object) -> Any:
        if isinstance(value, Reader):
            return Reader, (value.layout,)
        if isinstance(value, Result) and (columns := _entity_columns(value)):
            self.entities = self.entities or set()
            self.entities.update(_entities_in(columns))
        return NotImplemented


class _Unpacker(pickle.Unpickler):
    def __init__(self, parcel: SerialisedResult) -> None:
        super().__init__(io.BytesIO(parcel.contents))
        self._store = parcel.store

    def persistent_load(self, name: str) -> Store:
        return self._store


def _entity_columns(result: Result) -> list[Any]:
    """The columns that can hold entities. This also takes the result's rows off the device."""
    if not isinstance(data := data_of(result), PackedRows):
        pairs = zip(data.types(), data.host_values(), strict=True)
        return [column for type_, column in pairs if types.may_hold_entities(type_)]
    layout, (rows, result_heap) = data.reader.layout, data.fetch()
    cells = tuple(cell for cell in layout.cells if types.may_hold_entities(cell.type))
    return Reader(replace(layout, cells=cells)).columns(rows, result_heap) if cells else []


def _entities_in(value: Any) -> Iterator[Ref]:
    if isinstance(value, Ref):
        yield value
    elif isinstance(value, PathValue):
        yield from (value.first, *value.edges)
    elif isinstance(value, list | tuple | dict):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _entities_in(item)
