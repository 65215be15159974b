"""Nodes, relationships and paths as Python values."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from graphreplay.common.types import Kind
from graphreplay.host.graph import nodes_of
from graphreplay.host.values import EntityRef, PathValue, to_python
from graphreplay.storage.store import End, Store


@dataclass(frozen=True, slots=True)
class Node:
    """A node. `properties` leaves out those that are null."""

    labels: tuple[str, ...]
    properties: dict[str, Any]

    def __hash__(self) -> int:
        return hash((self.labels, _hashable(self.properties)))


@dataclass(frozen=True, slots=True)
class Relationship:
    """A relationship, with the nodes that it leaves and enters."""

    type: str
    properties: dict[str, Any] = field(hash=False)
    source: Node
    target: Node


@dataclass(frozen=True, slots=True)
class Path:
    """A walk: `relationships[i]` joins `nodes[i]` and `nodes[i + 1]`, in either direction."""

    nodes: tuple[Node, ...]
    relationships: tuple[Relationship, ...]


def _hashable(properties: dict[str, Any]) -> frozenset[tuple[str, int | str]]:
    return frozenset(item for item in properties.items() if isinstance(item[1], int | str))


def presented(store: Store, values: Sequence[Any]) -> list[Any]:
    """The host's values as users get them, with each entity read from its table."""
    refs: list[EntityRef] = []
    _replaced(store, list(values), refs.append)
    found: dict[EntityRef, Any] = {}
    for kind in Kind:
        wanted = [ref for ref in set(refs) if ref.kind is kind]
        entities = _fetch(store, kind, [ref.entity for ref in wanted])
        found.update(zip(wanted, entities, strict=True))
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
    return value


def _fetch(store: Store, kind: Kind, references: Sequence[int]) -> list[Any]:
    found: dict[int, Node | Relationship] = {}
    for number, members, rows in _by_table(references):
        data = store.tables(kind)[number].properties
        records = to_python(data.take(rows)) if data.num_columns else [{}] * len(rows)
        properties = [{k: v for k, v in record.items() if v is not None} for record in records]
        if kind is Kind.NODE:
            labels = store.nodes[number].labels
            found.update(zip(members, (Node(labels, own) for own in properties), strict=True))
        else:
            table = store.edges[number]
            ends = (_fetch(store, Kind.NODE, store.ends(number, end, rows).tolist()) for end in End)
            for member, *parts in zip(members, properties, *ends, strict=True):
                found[member] = Relationship(table.type, *parts)
    return [found[reference] for reference in references]


def _by_table(references: Sequence[int]) -> Iterator[tuple[int, list[int], list[int]]]:
    """Each table's number, the distinct references into it, and their rows."""
    groups = defaultdict(list)
    for reference in set(references):
        groups[reference >> 32].append(reference)
    for number, members in groups.items():
        yield number, members, [member & 0xFFFFFFFF for member in members]
