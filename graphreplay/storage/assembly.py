"""A store taken apart into tables that have no indexes, and put together from such tables."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from graphreplay.storage.adjacency import build_adjacency
from graphreplay.storage.device import on_host
from graphreplay.storage.keys import build_index
from graphreplay.storage.memory import Memory
from graphreplay.storage.store import End, Store
from graphreplay.storage.tables import EdgeTable, NodeTable

UNBUILT: Any = None
"""In the place of an index or an adjacency, for `assembled` to build."""


def bare_nodes(table: NodeTable) -> NodeTable:
    """On the host, and with no index."""
    properties = on_host(table.properties)
    return replace(table, properties=properties, key_column=table.keys, index=UNBUILT, derived={})


def bare_edges(store: Store, number: int) -> EdgeTable:
    """On the host, with no adjacency, and with ordinals that count as the store's do."""
    table = store.edges[number]
    return replace(
        table,
        properties=on_host(table.properties),
        sources=store.ordinals(number, End.SOURCE, store.bases),
        targets=store.ordinals(number, End.TARGET, store.bases),
        bases=store.bases,
        forward=UNBUILT,
        backward=UNBUILT,
        derived={},
    )


def taken_apart(store: Store) -> tuple[list[NodeTable], list[EdgeTable]]:
    return [*map(bare_nodes, store.nodes)], [bare_edges(store, n) for n in range(len(store.edges))]


def assembled(nodes: Sequence[NodeTable], edges: Sequence[EdgeTable], memory: Memory) -> Store:
    """The ordinals of a table with no adjacency must count by these `nodes`."""
    bases = np.cumsum([0, *(table.size for table in nodes)], dtype=np.int64)

    def with_adjacency(table: EdgeTable) -> EdgeTable:
        ends = [*map(memory.put, (table.sources, table.targets))]
        forward, backward = (build_adjacency(a, b, bases, memory) for a, b in (ends, ends[::-1]))
        return replace(table, bases=bases, forward=forward, backward=backward)

    with memory.active():
        indexed = [t if t.index else replace(t, index=build_index(t.keys, memory)) for t in nodes]
        return Store(indexed, [t if t.forward else with_adjacency(t) for t in edges], bases, memory)
