"""The indexes of a save. They are a cache: if they cannot be used, they are built again."""

from __future__ import annotations

from dataclasses import replace
from itertools import count
from typing import Any

import pyarrow as pa

from graphreplay.common import version
from graphreplay.io.saved.files import DamageError, Files, array_of
from graphreplay.storage.adjacency import Adjacency, Offsets
from graphreplay.storage.keys import KeyIndex
from graphreplay.storage.memory import Array, Memory
from graphreplay.storage.segments import merged
from graphreplay.storage.store import Store
from graphreplay.storage.tables import EdgeTable, NodeTable

_LAYOUT = f"{version.VERSION}/1"
"""Raise its number with any change to a KeyIndex, to the hashing of keys, or to an Adjacency."""


def write(store: Store, files: Files) -> dict[str, Any]:
    numbers = count()

    def file(array: Array) -> str | None:
        if array is None:
            return None
        name = f"index-{next(numbers)}.arrow"
        files.write(name, pa.table({"values": store.memory.to_host(array)}))
        return name

    def entry(adjacency: Adjacency) -> list[Any]:
        with store.memory.active():
            adjacency = merged(adjacency, store.memory)
        parts = [
            [table, file(part.offsets), part.edge_count, part.most_edges, part.neighbour_tables]
            for table, part in adjacency.by_source.items()
        ]
        arrays = adjacency.neighbour_rows, adjacency.neighbour_tables, adjacency.edge_rows
        return [parts, *map(file, arrays)]

    return {
        "layout": _LAYOUT,
        "nodes": [[file(table.index.starts), file(table.index.rows)] for table in store.nodes],
        "edges": [[entry(table.forward), entry(table.backward)] for table in store.edges],
    }


def restored(
    nodes: list[NodeTable], edges: list[EdgeTable], entries: Any, files: Files, memory: Memory
) -> tuple[list[NodeTable], list[EdgeTable]]:
    """The tables with their indexes, or else as they are."""

    def array(name: str | None) -> Array:
        return memory.put(array_of(files.read(name)[0]).to_numpy()) if name else None

    def adjacency(parts: list[Any], *names: str) -> Adjacency:
        by_source, first = {}, 0
        for table, name, size, most, tables in parts:
            positions = range(first, first := first + size)
            by_source[table] = Offsets(array(name), positions, size, most, tuple(tables))
        return Adjacency(by_source, *map(array, names))

    if entries["layout"] != _LAYOUT:
        return nodes, edges
    try:
        with memory.active():
            return [
                replace(table, index=KeyIndex(*map(array, names)))
                for table, names in zip(nodes, entries["nodes"], strict=True)
            ], [
                replace(table, forward=adjacency(*forward), backward=adjacency(*backward))
                for table, (forward, backward) in zip(edges, entries["edges"], strict=True)
            ]
    except DamageError:
        return nodes, edges
