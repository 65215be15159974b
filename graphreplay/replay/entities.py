"""Nodes, relationships and paths as Python values."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from graphreplay.storage.store import Store
from graphreplay.storage.types import Carried, Kind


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


def fetch_entities(store: Store, kind: Kind, references: Sequence[int]) -> list[Any]:
    found: dict[int, Node | Relationship] = {}
    for number, members, rows in _by_table(references):
        data = store.tables(kind)[number].properties
        records = data.take(rows).to_pylist() if data.num_columns else [{}] * len(rows)
        properties = [{k: v for k, v in record.items() if v is not None} for record in records]
        if kind is Kind.NODE:
            labels = store.nodes[number].labels
            found.update(zip(members, (Node(labels, own) for own in properties), strict=True))
        else:
            table = store.edges[number]
            ends = (_nodes_at(store, ordinals[rows]) for ordinals in (table.sources, table.targets))
            for member, *parts in zip(members, properties, *ends, strict=True):
                found[member] = Relationship(table.type, *parts)
    return [found[reference] for reference in references]


def fetch_cells(store: Store, property_: Carried, references: Sequence[int]) -> list[Any]:
    found: dict[int, Any] = {}
    for number, members, rows in _by_table(references):
        column = store.tables(property_.kind)[number].properties[property_.name]
        found.update(zip(members, column.take(rows).to_pylist(), strict=True))
    return [found[reference] for reference in references]


def _by_table(references: Sequence[int]) -> Iterator[tuple[int, list[int], list[int]]]:
    """Each table's number, the distinct references into it, and their rows."""
    groups = defaultdict(list)
    for reference in set(references):
        groups[reference >> 32].append(reference)
    for number, members in groups.items():
        yield number, members, [member & 0xFFFFFFFF for member in members]


def _nodes_at(store: Store, ordinals: Any) -> list[Node]:
    tables = np.searchsorted(store.bases, ordinals, side="right") - 1
    return fetch_entities(
        store, Kind.NODE, (tables << 32 | ordinals - store.bases[tables]).tolist()
    )
