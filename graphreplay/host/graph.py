"""Reading nodes, relationships and paths from the tables that the host keeps."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from graphreplay.common.types import Kind
from graphreplay.functions.spatial import GEOGRAPHIC_KEYS, is_point
from graphreplay.functions.values import EntityRef, Family, PathValue, expect
from graphreplay.storage import subsets
from graphreplay.storage.store import End, Store
from graphreplay.storage.values import host_value, host_values


def property_of(store: Store, owner: Any, name: Any) -> Any:
    expect(name, "a key", Family.STRING)
    if isinstance(owner, dict):
        return owner.get(GEOGRAPHIC_KEYS.get(name, name) if is_point(owner) else name)
    expect(owner, f"reading .{name}", Family.NODE, Family.RELATIONSHIP, Family.MAP)
    table = store.tables(owner.kind)[owner.table]
    return host_value(table.properties[name][owner.row]) if name in table.types else None


def properties(store: Store, owner: Any) -> dict[str, Any]:
    if isinstance(owner, dict):
        return owner
    expect(owner, "properties()", Family.NODE, Family.RELATIONSHIP, Family.MAP)
    return properties_of(store, [owner])[owner]


def properties_of(
    store: Store, entities: Iterable[EntityRef], names: Sequence[str] | None = None
) -> dict[EntityRef, dict[str, Any]]:
    """Those that are not null, of all or of some `names`."""
    found: dict[EntityRef, dict[str, Any]] = {}
    for (kind, number), members in by_table(entities).items():
        table, records = store.tables(kind)[number], [dict[str, Any]() for _ in members]
        if wanted := [name for name in names or table.types if name in table.types]:
            rows = np.array([member.row for member in members], np.int64)
            taken = subsets.taken(table.properties.select(wanted), rows)
            for name, column in zip(wanted, taken.columns, strict=True):
                for record, value in zip(records, host_values(column), strict=True):
                    if value is not None:
                        record[name] = value
        found.update(zip(members, records, strict=True))
    return found


def by_table(entities: Iterable[EntityRef]) -> dict[tuple[Kind, int], list[EntityRef]]:
    groups = defaultdict(list)
    for entity in entities:
        groups[entity.kind, entity.table].append(entity)
    return groups


def end_of(store: Store, edge: EntityRef, end: End) -> EntityRef:
    return EntityRef(Kind.NODE, int(store.ends(edge.table, end, edge.row)))


def nodes_of(store: Store, path: PathValue) -> list[EntityRef]:
    nodes = [path.first]
    for edge in path.edges:
        source, target = (end_of(store, edge, end) for end in End)
        nodes.append(target if source == nodes[-1] else source)
    return nodes
