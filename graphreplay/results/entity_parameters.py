"""Finding the nodes and relationships of an earlier answer, which come back as parameters.

Rows are renumbered between snapshots. So in any graph but its own, a node is found by its key and
labels, and a relationship by its type, its ends and its properties.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from graphreplay.common.errors import QueryError
from graphreplay.common.types import Kind
from graphreplay.functions.values import EntityRef
from graphreplay.results.entities import Node, Relationship, presented, provenance_of
from graphreplay.storage.keys import MISSING, find_rows
from graphreplay.storage.store import Store

_MAY_HOLD_ENTITIES = frozenset({Node, Relationship, list, dict})


def _entities_in(value: Any) -> Iterator[Node | Relationship]:
    """Those in a plain value."""
    if isinstance(value, Node | Relationship):
        yield value
    elif isinstance(value, list | dict):
        items = value.values() if isinstance(value, dict) else value
        if not _MAY_HOLD_ENTITIES.isdisjoint(map(type, items)):
            yield from (entity for item in items for entity in _entities_in(item))


def with_references(value: Any, store: Store, what: str) -> Any:
    """A plain value, with each of those as the `EntityRef` that it has in `store`."""
    if not (given := [*_entities_in(value)]):
        return value
    if not all(provenance_of(entity) for entity in given):
        raise QueryError(f"{what} holds a node or a relationship that no query has returned")
    finder = _Finder(store, given, what)

    def replaced(part: Any) -> Any:
        if isinstance(part, list):
            return [*map(replaced, part)]
        if isinstance(part, dict):
            return {name: replaced(item) for name, item in part.items()}
        return finder.find(part) if isinstance(part, Node | Relationship) else part

    return replaced(value)


class _Finder:
    def __init__(self, store: Store, given: Sequence[Any], what: str) -> None:
        self._store, self._what = store, what
        foreign = [entity for entity in given if provenance_of(entity).store != store.identity]
        ends = ([e] if isinstance(e, Node) else [e.source, e.target] for e in foreign)
        nodes = [node for own in ends for node in own]
        self._by_key = _nodes_with_keys(store, {provenance_of(node).key for node in nodes})

    def find(self, entity: Any) -> EntityRef:
        kind = Kind.NODE if isinstance(entity, Node) else Kind.RELATIONSHIP
        own = provenance_of(entity).entity
        if provenance_of(entity).store == self._store.identity:
            return EntityRef(kind, own)
        found = self._nodes(entity) if kind is Kind.NODE else self._relationships(entity)
        if len(found) == 1 or own in found:
            return EntityRef(kind, found[0] if len(found) == 1 else own)
        count = "several" if found else "none"
        raise QueryError(
            f"{self._what} holds a {kind.value} of another graph or snapshot, and this one has "
            f"{count} like it: {repr(entity)[:200]}",
            hint="Return it from this graph first.",
        )

    def _nodes(self, node: Node) -> list[int]:
        """As in `with_tables`, a key under a label more or fewer means the same node."""
        labels, space, same, related = set(node.labels), provenance_of(node).id_space, [], []
        for entity in self._by_key[provenance_of(node).key]:
            table = self._store.nodes[entity >> 32]
            if table.id_space == space and (its := set(table.labels)) == labels:
                same.append(entity)
            elif table.id_space == space and (its < labels or its > labels):
                related.append(entity)
        return same or related

    def _relationships(self, edge: Relationship) -> list[int]:
        """Properties that its table did not have yet are ignored."""
        store, (source, target) = self._store, map(self.find, (edge.source, edge.target))
        candidates = [
            EntityRef(Kind.RELATIONSHIP, number << 32 | row)
            for number, table in enumerate(store.edges)
            if table.type == edge.type
            for row in store.edges_between(number, source.entity, target.entity).tolist()
        ]
        return [
            ref.entity
            for ref, other in zip(candidates, presented(store, candidates), strict=True)
            if all(
                _is_same(other.properties.get(name), edge.properties.get(name))
                for name in provenance_of(edge).names
            )
        ]


def _is_same(one: Any, other: Any) -> bool:
    return bool(one == other or (one != one and other != other))


def _nodes_with_keys(store: Store, keys: set[int | str]) -> dict[int | str, list[int]]:
    found = defaultdict(list)
    for number, table in enumerate(store.nodes if keys else ()):
        class_ = int if pa.types.is_integer(table.key_column.type) else str
        wanted = [key for key in keys if isinstance(key, class_)]
        with store.memory.active():
            column = pa.array(wanted, table.key_column.type)
            rows = store.memory.get(find_rows(table.key_column, column, store.memory, table.index))
        for place in np.flatnonzero(rows != MISSING).tolist():
            found[wanted[place]].append(number << 32 | int(rows[place]))
    return found
