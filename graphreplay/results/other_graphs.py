"""A whole graph in the forms of other libraries."""

from __future__ import annotations

from typing import Any

import numpy as np
import pyarrow as pa

from graphreplay.common.errors import DataError
from graphreplay.common.types import Kind
from graphreplay.functions.values import EntityRef
from graphreplay.io.naming import unused
from graphreplay.results import frames
from graphreplay.results.entities import presented
from graphreplay.storage import objects, subsets
from graphreplay.storage.store import End, Store


def as_networkx(store: Store) -> Any:
    import networkx as nx

    is_undirected = bool(store.edges) and all(table.undirected for table in store.edges)
    graph, keys = nx.MultiGraph() if is_undirected else nx.MultiDiGraph(), _keys(store)
    label, type_ = _names(store)
    nodes, edges = (
        presented(
            store, [EntityRef(kind, entity) for entity in subsets.entities(store, kind).tolist()]
        )
        for kind in Kind
    )
    graph.add_nodes_from(
        (key, node.properties | ({label: [*node.labels]} if node.labels else {}))
        for key, node in zip(keys, nodes, strict=True)
    )
    ends = (map(keys.__getitem__, _ordinals(store, end).tolist()) for end in End)
    graph.add_edges_from(zip(*ends, ({**e.properties, type_: e.type} for e in edges), strict=True))
    return graph


def as_graphistry(store: Store) -> Any:
    import graphistry

    nodes, edges = (subsets.properties(store, kind, subsets.entities(store, kind)) for kind in Kind)
    names = {table.key for table in store.nodes}
    key = names.pop() if len(names) == 1 else unused("id", nodes)
    source, target, type_ = unused("src", edges), unused("dst", edges), _names(store)[1]
    keys = np.array(_keys(store), object)
    columns = {key: keys.tolist()} | {name: own for name, own in nodes.items() if name != key}
    sizes = [table.size for table in store.nodes]
    for label in dict.fromkeys(label for table in store.nodes for label in table.labels):
        columns[f"label__{label}"] = pa.array(
            np.repeat([label in t.labels for t in store.nodes], sizes)
        )
    types = [table.type for table in store.edges for _ in range(table.size)]
    ends = {
        name: keys[_ordinals(store, end)].tolist()
        for name, end in zip((source, target), End, strict=True)
    }
    node_frame, edge_frame = (
        frames.pandas_frame({name: objects.unpacked(column) for name, column in own.items()})
        for own in (columns, {**ends, type_: pa.array(types, pa.string()), **edges})
    )
    return graphistry.nodes(node_frame.infer_objects(), key).edges(
        edge_frame.infer_objects(), source, target
    )


def _keys(store: Store) -> list[Any]:
    keys = [key for table in store.nodes for key in table.keys.to_pylist()]
    if len(store.nodes) > 1 and len(set(keys)) < len(keys):
        raise DataError("Two node tables share a key, so two of their nodes would become one.")
    return keys


def _names(store: Store) -> tuple[str, str]:
    """For the labels and the type, unlike those of any property."""
    of_nodes, of_edges = (
        {name for table in store.tables(kind) for name in table.types} for kind in Kind
    )
    return unused("labels", of_nodes), unused("type", of_edges)


def _ordinals(store: Store, end: End) -> Any:
    parts = (store.ordinals(number, end, store.bases) for number in range(len(store.edges)))
    return np.concatenate([np.zeros(0, np.int32), *parts])
