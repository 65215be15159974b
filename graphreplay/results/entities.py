"""Nodes, relationships, paths and durations as the Python values that users get."""

from __future__ import annotations

import datetime as dt
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, field, fields
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from graphreplay.common import iso8601, ticks, types
from graphreplay.common.durations import Duration
from graphreplay.common.types import Kind, Type
from graphreplay.functions.values import EntityRef, PathValue
from graphreplay.host.graph import by_table, nodes_of, properties_of
from graphreplay.host.records import PropertyMap
from graphreplay.storage.device import on_host
from graphreplay.storage.store import End, Store


class Provenance(NamedTuple):
    """Where a node or a relationship was read, by which it is found again."""

    identity: str
    """That of a node's store, or of a relationship's `RowBatch`."""
    entity: int
    key: int | str | None = None
    id_space: str = ""


class _Entity:
    """Its provenance is no field, so that it does not count in equality or show in `asdict`."""

    __slots__ = ("_provenance",)

    def __reduce__(self: Any) -> tuple[Any, ...]:
        values = [getattr(self, own.name) for own in fields(self)]
        return _made, (type(self), provenance_of(self), *values)


def _made(class_: type[_Entity], provenance: Provenance | None, *values: Any) -> Any:
    object.__setattr__(entity := class_(*values), "_provenance", provenance)
    return entity


def provenance_of(entity: Node | Relationship) -> Any:
    """None if no query has returned it."""
    return getattr(entity, "_provenance", None)


@dataclass(frozen=True, slots=True)
class Node(_Entity):
    """A node. `properties` leaves out those that are null."""

    labels: tuple[str, ...]
    properties: dict[str, Any]

    def __hash__(self) -> int:
        return hash((self.labels, _hashable(self.properties)))

    def __getitem__(self, name: str) -> Any:
        """A property. One that is null raises KeyError."""
        return self.properties[name]

    __iter__ = None


@dataclass(frozen=True, slots=True)
class Relationship(_Entity):
    """A relationship, with the nodes that it leaves and enters."""

    type: str
    properties: dict[str, Any] = field(hash=False)
    source: Node
    target: Node

    def __getitem__(self, name: str) -> Any:
        """A property. One that is null raises KeyError."""
        return self.properties[name]

    __iter__ = None


@dataclass(frozen=True, slots=True)
class Path:
    """A walk: `relationships[i]` joins `nodes[i]` and `nodes[i + 1]`, in either direction."""

    nodes: tuple[Node, ...]
    relationships: tuple[Relationship, ...]


def _hashable(properties: dict[str, Any]) -> frozenset[tuple[str, int | str]]:
    return frozenset(item for item in properties.items() if isinstance(item[1], int | str))


def entities_in(value: Any) -> Iterator[EntityRef]:
    if isinstance(value, EntityRef):
        yield value
    elif isinstance(value, PropertyMap):
        yield from entities_in(value.fields)
    elif isinstance(value, PathValue):
        yield from (value.first, *value.edges)
    elif isinstance(value, list | tuple | dict):
        for item in value.values() if isinstance(value, dict) else value:
            yield from entities_in(item)


def needs_presenting(type_: Type) -> bool:
    return types.may_hold_entities(type_) or not types.DURATIONS.isdisjoint(types.parts_of(type_))


def presented(store: Store, values: Sequence[Any]) -> list[Any]:
    """The host's values as users get them, with each entity read from its table."""
    refs: set[EntityRef] = set()
    _replaced(store, list(values), refs.add)
    found = _fetch(store, refs)
    return [_replaced(store, value, found.__getitem__) for value in values]


def _replaced(store: Store, value: Any, change: Callable[[EntityRef], Any]) -> Any:
    if isinstance(value, EntityRef):
        return change(value)
    if isinstance(value, list):
        return [_replaced(store, item, change) for item in value]
    if isinstance(value, dict):
        return {name: _replaced(store, item, change) for name, item in value.items()}
    if isinstance(value, PathValue):
        return Path(tuple(map(change, nodes_of(store, value))), tuple(map(change, value.edges)))
    return _duration(value) if isinstance(value, Duration) else value


def _duration(value: Duration) -> dt.timedelta | str:
    """A timedelta, in which a day has 24 hours. What none can hold is ISO 8601 text."""
    micros, rest = divmod(length := value.length, ticks.MICROSECOND)
    if not (value.months or rest) and abs(length) < dt.timedelta.max.days * ticks.DAY:
        return dt.timedelta(microseconds=micros)
    if not value.months and ticks.pandas_holds(length):
        finer: dt.timedelta = pa.scalar(length, pa.duration("ns")).as_py()
        return finer
    return iso8601.text_of(value)


def _fetch(store: Store, refs: Collection[EntityRef]) -> dict[EntityRef, Any]:
    found: dict[EntityRef, Any] = {}
    for (kind, number), members in by_table(refs).items():
        records = [*properties_of(store, members).values()]
        if "interval" in str(store.tables(kind)[number].properties.schema.types):
            records = presented(store, records)
        rows = np.array([member.row for member in members], np.int64)
        if kind is Kind.NODE:
            table = store.nodes[number]
            keys = on_host(table.key_column.take(rows)).to_pylist()
            for member, own, key in zip(members, records, keys, strict=True):
                provenance = Provenance(store.identity, member.entity, key, table.id_space)
                found[member] = _made(Node, provenance, table.labels, own)
            continue
        ends = [
            [EntityRef(Kind.NODE, n) for n in store.ends(number, end, rows).tolist()] for end in End
        ]
        nodes, type_ = _fetch(store, {*ends[0], *ends[1]}), store.edges[number].type
        for member, own, source, target in zip(members, records, *ends, strict=True):
            provenance = Provenance(store.edges[number].batch_of(member.row), member.entity)
            found[member] = _made(
                Relationship, provenance, type_, own, nodes[source], nodes[target]
            )
    return found
