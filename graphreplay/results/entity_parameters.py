"""Finding the nodes and relationships of an earlier answer, which come back as parameters.

In any graph but its own, a node is found by its key and labels. A relationship is found in the
snapshots in which its row has kept its number.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow as pa

from graphreplay.common.errors import QueryError
from graphreplay.common.types import Kind
from graphreplay.functions.values import EntityRef
from graphreplay.results.entities import Node, Relationship, provenance_of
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
    of_nodes = (provenance_of(entity) for entity in given if isinstance(entity, Node))
    by_key = _nodes_with_keys(store, {p.key for p in of_nodes if p.identity != store.identity})

    def found(entity: Node | Relationship) -> EntityRef:
        if isinstance(entity, Node):
            kind, places = Kind.NODE, _places_of_node(entity, store, by_key)
        else:
            kind, places = Kind.RELATIONSHIP, _places_of_relationship(entity, store)
        if len(places) != 1:
            raise QueryError(
                f"{what} holds a {kind.value} of another graph or snapshot, which cannot be "
                f"found in this one: {repr(entity)[:200]}",
                hint="Return it from this graph first.",
            )
        return EntityRef(kind, places[0])

    def replaced(part: Any) -> Any:
        if isinstance(part, list):
            return [*map(replaced, part)]
        if isinstance(part, dict):
            return {name: replaced(item) for name, item in part.items()}
        return found(part) if isinstance(part, Node | Relationship) else part

    return replaced(value)


def _places_of_node(node: Node, store: Store, by_key: dict[int | str, list[int]]) -> list[int]:
    """As in `with_tables`, a key under a label more or fewer means the same node."""
    if (provenance := provenance_of(node)).identity == store.identity:
        return [provenance.entity]
    labels, same, related = set(node.labels), [], []
    for entity in by_key[provenance.key]:
        if (table := store.nodes[entity >> 32]).id_space != provenance.id_space:
            continue
        if (its := set(table.labels)) == labels:
            same.append(entity)
        elif its < labels or its > labels:
            related.append(entity)
    return same or related


def _places_of_relationship(edge: Relationship, store: Store) -> list[int]:
    identity, entity, *_ = provenance_of(edge)
    number, row = divmod(entity, 1 << 32)
    tables = store.edges[number : number + 1]
    return [entity for table in tables if row < table.size and table.batch_of(row) == identity]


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
