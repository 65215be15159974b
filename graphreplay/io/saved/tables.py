"""The tables of a save: their files, and their entries in the manifest."""

from __future__ import annotations

from typing import Any

import numpy as np
import pyarrow as pa

from graphreplay.common.errors import DataError
from graphreplay.io.composite_keys import CompositeKey, key_name
from graphreplay.io.saved.files import Files, array_of
from graphreplay.storage.assembly import UNBUILT, taken_apart
from graphreplay.storage.objects import OBJECTS
from graphreplay.storage.store import Store
from graphreplay.storage.tables import EdgeTable, NodeTable, Table


def refuse_objects(store: Store) -> None:
    for table in (*store.nodes, *store.edges):
        for field in table.properties.schema:
            if field.type == OBJECTS:
                raise DataError(
                    f"{table.title}, column {field.name!r} holds Python objects, which cannot be "
                    "saved. Give it one type, or REMOVE the property in an update."
                )


def stored(name: object) -> object:
    """A key of several columns is a list of them."""
    return name.columns if isinstance(name, CompositeKey) else name


def write(store: Store, files: Files) -> dict[str, list[dict[str, Any]]]:
    entries: dict[str, list[dict[str, Any]]] = {"nodes": [], "edges": []}

    def add(kind: str, table: Table, structure: dict[str, Any], **about: object) -> None:
        name = f"{kind}-{len(entries[kind])}"
        files.write(f"{name}.arrow", table.properties)
        files.write(f"{name}-keys.arrow", pa.table(structure))
        common = {"title": table.title, "size": table.size, "is_text": table.is_text}
        entries[kind].append({**common, "currencies": dict(table.currencies), **about})

    node_tables, edge_tables = taken_apart(store)
    for nodes in node_tables:
        about = {"labels": nodes.labels, "key": stored(nodes.key), "id_space": nodes.id_space}
        add("nodes", nodes, {"key": nodes.keys}, **about)
    for edges in edge_tables:
        add(
            "edges",
            edges,
            {"source": edges.sources, "target": edges.targets},
            type=edges.type,
            end_names=[*map(stored, edges.end_names)],
            end_labels=edges.end_labels,
            undirected=edges.undirected,
            id_spaces=dict(edges.id_spaces),
        )
    return entries


def read(contents: Any, files: Files) -> tuple[list[NodeTable], list[EdgeTable]]:
    """With no indexes."""

    def fields(kind: str, number: int) -> tuple[dict[str, Any], list[pa.Array]]:
        entry = {
            k: tuple(v) if isinstance(v, list) else v for k, v in contents[kind][number].items()
        }
        entry["properties"] = files.read(f"{kind}-{number}.arrow")
        return entry, [*map(array_of, files.read(f"{kind}-{number}-keys.arrow").columns)]

    nodes, edges = [], []
    for number in range(len(contents["nodes"])):
        entry, (keys,) = fields("nodes", number)
        entry["key"] = key_name(entry["key"])
        nodes.append(NodeTable(**entry, key_column=keys, index=UNBUILT))
    bases = np.cumsum([0, *(table.size for table in nodes)], dtype=np.int64)
    for number in range(len(contents["edges"])):
        entry, (sources, targets) = fields("edges", number)
        entry |= {"sources": sources.to_numpy(), "targets": targets.to_numpy(), "bases": bases}
        entry["end_names"] = tuple(map(key_name, entry["end_names"]))
        edges.append(EdgeTable(**entry, forward=UNBUILT, backward=UNBUILT))
    return nodes, edges
