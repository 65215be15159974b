"""What a snapshot takes over from the caches of its predecessor."""

from __future__ import annotations

from collections.abc import Collection
from contextlib import suppress
from dataclasses import replace
from typing import Any, TypeVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from graphreplay.common import types
from graphreplay.common.types import Kind
from graphreplay.storage import layout
from graphreplay.storage.adjacency import widened
from graphreplay.storage.columns import uploaded
from graphreplay.storage.growth import extended
from graphreplay.storage.segments import with_edges
from graphreplay.storage.store import End, Store
from graphreplay.storage.zone_maps import BLOCK_ROWS, zone_map

T = TypeVar("T")

_MOST_HEAP_PARTS = 1024


def inherit(store: Store, earlier: Store, same: Collection[tuple[Kind, str]] = ()) -> None:
    """Share what was laid out or indexed for tables that are the same.

    Likewise for the properties in `same`, whatever else has changed in their tables.
    """

    def is_unchanged(kind: Kind, number: int, name: str | End, *_: object) -> bool:
        if isinstance(name, End):
            return earlier.edges[number].sources is store.edges[number].sources
        old, new = earlier.tables(kind)[number], store.tables(kind)[number]
        is_same = old.properties is new.properties or (kind, name) in same
        return is_same and name not in old.derived

    def unchanged(made: dict[Any, T]) -> dict[Any, T]:
        return {key: value for key, value in list(made.items()) if is_unchanged(*key)}

    old, new = earlier.caches, store.caches
    new.columns.update(unchanged(old.columns))
    new.indexes.update(unchanged(old.indexes))
    new.zone_maps.update(unchanged(old.zone_maps))
    new.dictionaries.update(unchanged(old.dictionaries))
    for key, adjacency in unchanged(old.partial).items():
        if earlier.adjacency(key[1], key[-1]) is store.adjacency(key[1], key[-1]):
            new.partial[key] = adjacency
    for listed, values in unchanged(old.listed).items():
        number, (forward, only) = listed[1], listed[-2:]
        if not only and earlier.adjacency(number, forward) is store.adjacency(number, forward):
            new.listed[listed] = values
    for (entity, name), codes in list(old.codes.items()):
        if all(is_unchanged(entity.kind, number, name) for number in entity.tables):
            new.codes[entity, name] = codes


def inherit_appended(store: Store, earlier: Store, numbers: Collection[int]) -> None:
    """Extend what was made for these edge tables, which have only gained rows.

    The rest is made again at its next use: indexes, and codes where a string is new.
    """
    if numbers:
        with store.memory.active():
            _Extension(store, earlier, numbers).run()


class _Extension:
    def __init__(self, store: Store, earlier: Store, numbers: Collection[int]) -> None:
        self._store, self._earlier, self._memory = store, earlier, store.memory
        self._old, self._new = earlier.caches, store.caches
        self._added: dict[tuple[Kind, int, str | End], pa.Array] = {}
        """The new rows of each column whose earlier ones are as they were."""
        for number in numbers:
            old, new = earlier.edges[number], store.edges[number]
            for end in End:
                ends = store.ends(number, end, slice(old.size, None))
                self._added[Kind.RELATIONSHIP, number, end] = pa.array(ends)
            # Columns from the device point into buffers that the new table does not keep.
            for field in old.properties.schema if isinstance(old.properties, pa.Table) else ():
                if (column := new.properties[field.name]).type == field.type:
                    added = layout.whole(column[old.size :])
                    self._added[Kind.RELATIONSHIP, number, field.name] = added

    def run(self) -> None:
        for made, extend in (
            (self._old.columns, self._column),
            (self._old.zone_maps, self._zone_map),
            (self._old.dictionaries, self._dictionary),
            (self._old.partial, self._partial),
            (self._old.listed, self._listed),
        ):
            for key in [key for key in list(made) if key[:3] in self._added]:
                extend(key)
        for key in list(self._old.codes):
            self._codes(key)

    def _column(self, key: Any) -> None:
        column, type_ = self._old.columns[key], key[3]
        if len(column.heap) < _MOST_HEAP_PARTS:
            with suppress(pa.ArrowInvalid):  # the query that reads it gets the error
                more = uploaded(self._added[key[:3]], type_, self._memory)
                self._new.columns[key] = column.followed_by(more)

    def _zone_map(self, key: Any) -> None:
        if column := self._new.columns.get(key):
            whole, xp = self._old.zone_maps[key][:-1], self._memory.xp
            rest = zone_map(column.words[len(whole) * BLOCK_ROWS :], key[3] is types.FLOAT, xp)
            self._new.zone_maps[key] = xp.concatenate([whole, rest])

    def _dictionary(self, key: Any) -> None:
        old, added = self._old.dictionaries[key], self._strings(key)
        if (places := pc.index_in(added, old.strings[1:])).null_count == added.null_count:
            more = self._memory.put((places.fill_null(-1).to_numpy() + 1).astype(old.codes.dtype))
            self._new.dictionaries[key] = replace(
                old, codes=extended(old.codes, more, self._memory)
            )

    def _codes(self, key: Any) -> None:
        (entity, name), old = key, self._old.codes[key]
        columns = dict(old.columns)
        for number in entity.tables:
            before, now = (s.tables(entity.kind)[number] for s in (self._earlier, self._store))
            if before.properties is now.properties and name not in before.derived:
                continue
            if (entity.kind, number, name) not in self._added:
                return
            added = self._strings((entity.kind, number, name))
            codes = old.entities.take(pc.index_in(added, old.strings))
            if codes.null_count > added.null_count:
                return
            more = uploaded(codes, types.INTEGER, self._memory)
            columns[number] = columns[number].followed_by(more)
        self._new.codes[key] = replace(old, columns=columns)

    def _partial(self, key: Any) -> None:
        kind, number, _, value, forward = key
        rows = np.flatnonzero(pc.equal(self._strings(key), value).fill_null(False))
        ends = [self._added[kind, number, end].to_numpy()[rows] for end in End]
        sources, neighbours = ends if forward else ends[::-1]
        rows, bases = rows + self._earlier.edges[number].size, self._store.bases
        old = widened(self._old.partial[key], bases, self._memory)
        if self._store.adjacency(number, forward).has_segment and (
            adjacency := with_edges(old, sources, neighbours, rows, bases, self._memory)
        ):
            self._new.partial[key] = adjacency

    def _listed(self, key: Any) -> None:
        kind, number, _, _, forward, only = key
        if only and (kind, number, only.name, only.value, forward) not in self._new.partial:
            return
        adjacency, values = self._store.adjacency(number, forward, only), self._old.listed[key]
        if adjacency.edge_rows is self._earlier.adjacency(number, forward, only).edge_rows:
            self._new.listed[key] = values
        elif adjacency.has_segment and (column := self._new.columns.get(key[:4])):
            more = column.words.reshape(-1)[adjacency.edge_rows[len(values) :]]
            self._new.listed[key] = extended(values, more, self._memory)

    def _strings(self, key: Any) -> pa.Array:
        return self._added[key[:3]].cast(pa.large_string())
