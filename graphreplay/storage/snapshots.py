"""A store with some tables replaced or appended to, which shares the rest with its predecessor."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import replace
from typing import Any

import pyarrow as pa

from graphreplay.errors import DataError
from graphreplay.storage import subsets
from graphreplay.storage.adjacency import widened
from graphreplay.storage.conforming import conformed, stacked
from graphreplay.storage.device import DeviceArray, held_in, table_of
from graphreplay.storage.frames import Frames
from graphreplay.storage.keys import MISSING, build_index, find_rows
from graphreplay.storage.loading import (
    EdgeLoader,
    Resolved,
    bases_of,
    load_nodes,
    read_all,
)
from graphreplay.storage.placing import edge_places, node_places
from graphreplay.storage.statistics import carry_over
from graphreplay.storage.store import EdgeTable, End, NodeTable, Store
from graphreplay.storage.tables import Edges, Input, Nodes
from graphreplay.storage.types import Kind


def updated(
    store: Store, frames: Frames | None, nodes: Any, edges: Any, append: bool, drop: bool
) -> Store:
    """`nodes` and `edges` are each a list of descriptions, or a frame for `frames` to cut."""
    change, memory = _Change(store, frames, append), store.memory
    if not isinstance(nodes, list):
        labels = [] if append else store.names(Kind.NODE)
        nodes = _recipe(frames, "Nodes").fresh_nodes(nodes, labels, memory)
    if not isinstance(edges, list):
        types = [] if append else [table.type for table in store.edges]
        edges = _recipe(frames, "Edges").fresh_edges(edges, types, memory)
    node_specs = read_all(Nodes, nodes, memory, store.nodes)
    edge_specs = read_all(Edges, edges, memory, store.edges)
    with memory.active():
        node_tables = change.nodes(node_specs or change.implied(edge_specs))
        loader = EdgeLoader(node_tables, bases_of(node_tables), memory, drop)
        edge_tables = change.edges(edge_specs, loader)
    fresh = Store(node_tables, edge_tables, loader.bases, memory)
    fresh.inherit(store)
    carry_over(store, fresh)
    return fresh


def _recipe(frames: Frames | None, class_: str) -> Frames:
    if frames is None:
        raise DataError(
            f"Wrap the {class_.lower()} in {class_}(...), to say which table they are. "
            "Only a graph from from_frames takes a bare frame."
        )
    return frames


class _Change:
    def __init__(self, store: Store, frames: Frames | None, append: bool) -> None:
        self._store, self._frames, self._append = store, frames, append
        self._moved: set[int] = set()
        """The node tables in which some row no longer has the key that it had."""

    def implied(self, edges: list[Edges]) -> list[Nodes]:
        """In a graph with no node frame: the nodes that the edges will name."""
        frames, store = self._frames, self._store
        if not (frames and frames.implies_nodes and edges):
            return []
        if self._append:
            points = conformed(frames.implied(edges), store.nodes[0])
            rows = find_rows(store.nodes[0].key_column, points.keys(frames.node), store.memory)
            points = points.take(store.memory.xp.flatnonzero(rows == MISSING), store.memory)
        else:
            kept = sorted({*range(len(store.edges))} - {*edge_places(store, edges, append=False)})
            points = frames.implied([*edges, *map(self._keyed, kept)])
        return [Nodes(points, key=frames.node)]

    # Nodes

    def nodes(self, specs: list[Nodes]) -> list[NodeTable]:
        store, memory = self._store, self._store.memory
        tables = [replace(table, derived={}) for table in store.nodes]
        for spec, number in zip(specs, node_places(store, specs, self._append), strict=True):
            if number is not None:
                spec = replace(spec, table=conformed(spec.table, tables[number]))
            table = load_nodes(spec, memory)
            if self._append:
                rivals = [] if number is None else [tables[number]]
                _refuse_known(spec, table, tables if self._frames else rivals, store)
            if number is None:
                tables.append(table)
            elif self._append:
                tables[number] = _longer(tables[number], spec, table, store)
            else:
                self._moved |= set() if _starts_with(table, tables[number], store) else {number}
                tables[number] = replace(table, labels=tables[number].labels)
        return tables

    # Edges

    def edges(self, specs: list[Edges], loader: EdgeLoader) -> list[EdgeTable]:
        given, added = defaultdict(list), []
        for spec, number in zip(specs, edge_places(self._store, specs, self._append), strict=True):
            if number is None:
                added.append(loader.load(spec))
            else:
                old = self._store.edges[number]
                spec = replace(
                    spec,
                    table=conformed(spec.table, old),
                    source_label=spec.source_label or old.end_labels[0],
                    target_label=spec.target_label or old.end_labels[1],
                )
                given[number].append(spec)
        kept = [self._edge_table(n, given[n], loader) for n in range(len(self._store.edges))]
        return kept + added

    def _edge_table(self, number: int, specs: list[Edges], loader: EdgeLoader) -> EdgeTable:
        store, memory = self._store, self._store.memory
        old = store.edges[number]
        if specs and not self._append:
            return loader.build(specs[0], loader.resolve(specs[0]), like=old)
        ways = old.forward, old.backward
        if any(way.sides[t].edge_count for way in ways for t in self._moved & way.sides.keys()):
            keyed = self._keyed(number)
            return loader.build(keyed, loader.resolve(keyed), like=old)
        if not specs:
            forward, backward = (widened(way, loader.bases, memory) for way in ways)
            return replace(old, forward=forward, backward=backward, derived={})

        parts = [loader.resolve(spec) for spec in specs]
        sources, targets = (memory.put(store.ordinals(number, end, loader.bases)) for end in End)
        properties = stacked(
            specs[0].table.title,
            [(old.size, held_in(old.properties)), *((len(p.sources), p.properties) for p in parts)],
        )
        whole = Resolved(
            memory.xp.concatenate([sources, *(part.sources for part in parts)]),
            memory.xp.concatenate([targets, *(part.targets for part in parts)]),
            properties,
        )
        return loader.build(_described(old, pa.table({})), whole, like=old)

    def _keyed(self, number: int) -> Edges:
        """An edge table as it might have been given, to find its ends anew."""
        store, old = self._store, self._store.edges[number]
        ends = (subsets.keys(store, store.ends(number, end)) for end in End)
        columns = {**held_in(old.properties), **dict(zip(old.end_names, ends, strict=True))}
        return _described(old, table_of(columns))


def _described(old: EdgeTable, data: Any) -> Edges:
    source, target = old.end_names
    return Edges(
        Input(old.title, data, is_text=old.is_text),
        old.type,
        source=source,
        target=target,
        source_label=old.end_labels[0],
        target_label=old.end_labels[1],
        properties=old.properties.column_names,
    )


def _starts_with(new: NodeTable, old: NodeTable, store: Store) -> bool:
    if new.size < old.size or new.key_type is not old.key_type:
        return not old.size
    if isinstance(new.key_column, DeviceArray) or isinstance(old.key_column, DeviceArray):
        rows = find_rows(new.key_column, old.key_column, store.memory)
        return bool((rows == store.memory.xp.arange(old.size)).all())
    return bool(new.keys[: old.size].equals(old.keys))


def _refuse_known(spec: Nodes, new: NodeTable, rivals: list[NodeTable], store: Store) -> None:
    for old in rivals:
        if (known := find_rows(old.key_column, new.key_column, store.memory) != MISSING).any():
            row = int(known.argmax())
            problem = f"the graph has a node with the key {new.key_column[row].as_py()!r} already"
            raise spec.table.error(spec.key, row, problem, "To change nodes, replace their table.")


def _longer(old: NodeTable, spec: Nodes, more: NodeTable, store: Store) -> NodeTable:
    if not more.size:
        return old
    if old.size and more.key_type is not old.key_type:
        problem = f"the graph's keys are of type {old.key_type}, and these of {more.key_type}"
        raise spec.table.error(spec.key, 0, problem, "Convert them.")
    if more.key != old.key:
        raise DataError(
            f"{more.title} must have its keys in {old.key!r}, as the graph's table has."
        )
    keys = pa.concat_arrays([old.keys, more.keys]) if old.size else more.keys
    properties = stacked(more.title, [(t.size, held_in(t.properties)) for t in (old, more)])
    if old.key in properties:
        properties[old.key] = keys
    index = build_index(keys, store.memory)
    return replace(
        old, size=len(keys), properties=pa.table(properties), key_column=keys, index=index
    )
