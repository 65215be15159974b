"""Reading nodes, relationships and paths from the tables that the host keeps."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from graphreplay.common.types import Kind
from graphreplay.functions.temporal import temporal_field
from graphreplay.host.values import (
    TEMPORAL,
    EntityRef,
    Family,
    PathValue,
    expect,
    family,
    to_python,
)
from graphreplay.storage.store import End, Store


def property_of(store: Store, owner: Any, name: Any) -> Any:
    expect(name, "a key", Family.STRING)
    if family(owner) in TEMPORAL:
        return temporal_field(owner, name)
    if isinstance(owner, dict):
        return owner.get(name)
    expect(owner, f"reading .{name}", Family.NODE, Family.RELATIONSHIP, Family.MAP)
    table = store.tables(owner.kind)[owner.table]
    return to_python(table.properties[name][owner.row]) if name in table.types else None


def properties(store: Store, owner: Any) -> dict[str, Any]:
    if isinstance(owner, dict):
        return owner
    expect(owner, "properties()", Family.NODE, Family.RELATIONSHIP, Family.MAP)
    names = store.tables(owner.kind)[owner.table].types
    cells = ((name, property_of(store, owner, name)) for name in names)
    return {name: value for name, value in cells if value is not None}


def end_of(store: Store, edge: EntityRef, end: End) -> EntityRef:
    return EntityRef(Kind.NODE, int(store.ends(edge.table, end, edge.row)))


def nodes_of(store: Store, path: PathValue) -> list[EntityRef]:
    nodes = [path.first]
    for edge in path.edges:
        source, target = (end_of(store, edge, end) for end in End)
        nodes.append(target if source == nodes[-1] else source)
    return nodes


GRAPH_FUNCTIONS: dict[str, Callable[..., Any]] = {
    "property": property_of,
    "properties": properties,
    "keys": lambda store, owner: list(properties(store, owner)),
    "map": lambda store, names, values: dict(zip(names, values, strict=True)),
    "merge": lambda store, first, second: first | second,
}
"""Host-only functions, which take the store first."""
