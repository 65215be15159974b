"""A store with some tables replaced or appended to, which shares the rest with its predecessor."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from graphreplay.common import types
from graphreplay.common.errors import DataError
from graphreplay.common.types import Kind
from graphreplay.io.appends import appended_edges
from graphreplay.io.coercion import appended_currencies, coerced, concatenated, text_advice
from graphreplay.io.files import Declarations
from graphreplay.io.frames import FrameSpec
from graphreplay.io.loading import (
    EdgeLoader,
    bases_of,
    id_space_of,
    labels_of,
    load_nodes,
    read_all,
    rows_of,
)
from graphreplay.io.tables import Edges, InputTable, Nodes
from graphreplay.storage.adjacency import widened
from graphreplay.storage.device import DeviceArray, columns_in, table_of
from graphreplay.storage.inheritance import inherit, inherit_appended
from graphreplay.storage.keys import MISSING, build_index, find_rows
from graphreplay.storage.memory import Array
from graphreplay.storage.statistics import carry_over
from graphreplay.storage.store import End, Store
from graphreplay.storage.tables import EdgeTable, NodeTable

_NodeName = tuple[frozenset[str], str]
_EdgeName = tuple[str | None, ...]

_APPEND_ADVICE = (
    "Append new nodes together with their edges: "
    "with_tables(nodes=new_nodes, edges=new_edges, append=True). "
    'Or pass dangling="drop" to leave such edges out.'
)


def updated(
    store: Store, frames: FrameSpec | None, nodes: Any, edges: Any, append: bool, drop: bool
) -> Store:
    """`nodes` and `edges` are each a list of descriptions, or a frame for `frames` to cut."""
    change, memory = _Update(store, frames, append), store.memory
    is_bare = not isinstance(nodes, list), not isinstance(edges, list)
    if not isinstance(nodes, list):
        labels = [] if append else store.names(Kind.NODE)
        nodes = _required(frames, "Nodes").replacement_nodes(nodes, labels, memory)
    if not isinstance(edges, list):
        names = [] if append else [table.type for table in store.edges]
        edges = _required(frames, "Edges").replacement_edges(edges, names, memory)
    node_specs = read_all(Nodes, nodes, memory, store.nodes)
    edge_specs = read_all(Edges, edges, memory, store.edges)
    # The parts of a frame have the same columns, so that of a new label or type is like the rest.
    for number in _added(_node_targets(store, node_specs, append)) if is_bare[0] else ():
        node_specs[number] = change.like_other_nodes(node_specs[number])
    for number in (
        _added(_edge_targets(store, edge_specs, append)) if is_bare[1] and store.edges else ()
    ):
        spec = edge_specs[number]
        edge_specs[number] = replace(spec, table=coerced(spec.table, store.edges[0]))
    with memory.active():
        node_tables = change.nodes(node_specs or change.implied(edge_specs))
        loader = EdgeLoader(node_tables, bases_of(node_tables), memory, drop)
        loader = replace(loader, advice=_APPEND_ADVICE) if append else loader
        edge_tables = change.edges(edge_specs, loader)
    snapshot = Store(node_tables, edge_tables, loader.bases, memory)
    inherit(snapshot, store)
    inherit_appended(snapshot, store, change.appended)
    carry_over(store, snapshot)
    return snapshot


def _added(places: list[int | None]) -> list[int]:
    return [number for number, place in enumerate(places) if place is None]


def _required(frames: FrameSpec | None, class_: str) -> FrameSpec:
    if frames is None:
        raise DataError(
            f"Wrap the {class_.lower()} in {class_}(...), to say which table they are. "
            "Only a graph from from_frames takes a bare frame."
        )
    return frames


class _Update:
    def __init__(self, store: Store, frames: FrameSpec | None, append: bool) -> None:
        self._store, self._frames, self._append = store, frames, append
        self._moved: set[int] = set()
        """The node tables in which some row no longer has the key that it had."""
        self.appended: list[int] = []
        """The edge tables that have only gained rows."""

    def implied(self, edges: list[Edges]) -> list[Nodes]:
        """In a graph with no node frame: the nodes that the edges will name."""
        frames, store = self._frames, self._store
        if not (frames and frames.implies_nodes and edges):
            return []
        if len({table.id_space for table in store.nodes}) > 1:
            raise DataError("The graph's edges have several ID spaces. Give their nodes too.")
        if len(store.nodes) > 1 and not self._append:
            raise DataError("An update has given the graph's nodes labels. Give its nodes too.")
        if self._append:
            node_table = coerced(frames.implied(edges), store.nodes[0], frames.node)
            _refuse_other_keys(Nodes(node_table, key=frames.node), store.nodes[0], edges[0])
            for table in store.nodes:
                keys = node_table.keys(frames.node)
                rows = rows_of(table, keys, node_table.is_text, store.memory)
                unseen = store.memory.xp.flatnonzero(rows == MISSING)
                node_table = node_table.take(unseen, store.memory)
        else:
            kept = sorted({*range(len(store.edges))} - {*_edge_targets(store, edges, append=False)})
            node_table = frames.implied([*edges, *map(self._keyed, kept)])
        return [Nodes(node_table, key=frames.node)]

    # Nodes

    def like_other_nodes(self, spec: Nodes) -> Nodes:
        old = max(self._store.nodes, key=lambda table: table.size)
        spec = replace(spec, table=coerced(spec.table, old, spec.key))
        if self._append:
            _refuse_other_keys(spec, old)
        return spec

    def nodes(self, specs: list[Nodes]) -> list[NodeTable]:
        store, memory = self._store, self._store.memory
        tables = [replace(table, derived={}) for table in store.nodes]
        loaded = []
        for spec, number in zip(specs, _node_targets(store, specs, self._append), strict=True):
            if number is not None:
                spec = replace(spec, table=coerced(spec.table, tables[number], spec.key))
            table = load_nodes(spec, memory)
            if number is not None:
                table = replace(table, id_space=table.id_space or tables[number].id_space)
            loaded.append((spec, table, None if number is None else store.nodes[number]))
            if self._append:
                existing = [] if number is None else [tables[number]]
                _refuse_known(spec, table, tables if self._frames else existing, store)
            if number is None:
                tables.append(table)
            elif self._append:
                tables[number] = _appended(tables[number], spec, table, store)
            else:
                self._moved |= set() if _starts_with(table, tables[number], store) else {number}
                tables[number] = replace(table, labels=tables[number].labels)
        for spec, table, old in loaded:
            _refuse_clones(spec, table, old, tables, store)
        return tables

    # Edges

    def edges(self, specs: list[Edges], loader: EdgeLoader) -> list[EdgeTable]:
        given, added = defaultdict(list), []
        for spec, number in zip(
            specs, _edge_targets(self._store, specs, self._append), strict=True
        ):
            if number is None:
                added.append(loader.load(spec))
            else:
                old = self._store.edges[number]
                if self._append and spec.undirected not in (None, old.undirected):
                    kind = "undirected" if old.undirected else "directed"
                    raise DataError(f"{spec.table.title} cannot be appended to {kind} edges.")
                spec = replace(
                    spec,
                    table=coerced(spec.table, old),
                    source_label=spec.source_label or old.end_labels[0],
                    target_label=spec.target_label or old.end_labels[1],
                    undirected=old.undirected if spec.undirected is None else spec.undirected,
                )
                given[number].append(spec)
        kept = [self._edge_table(n, given[n], loader) for n in range(len(self._store.edges))]
        return kept + added

    def _edge_table(self, number: int, specs: list[Edges], loader: EdgeLoader) -> EdgeTable:
        store, memory = self._store, self._store.memory
        old = store.edges[number]
        if specs and not self._append:
            return loader.build(specs[0], loader.resolve(specs[0]), like=old)
        adjacencies = old.forward, old.backward
        if any(
            adjacency.by_source[t].edge_count
            for adjacency in adjacencies
            for t in self._moved & adjacency.by_source.keys()
        ):
            keyed = self._keyed(number)
            return replace(loader.build(keyed, loader.resolve(keyed), old), is_text=old.is_text)
        if not specs:
            forward, backward = (
                widened(adjacency, loader.bases, memory) for adjacency in adjacencies
            )
            return replace(old, forward=forward, backward=backward, derived={})

        parts = [loader.resolve(spec) for spec in specs]
        table = appended_edges(store, number, parts, specs[0].table.title, loader.bases)
        self.appended.append(number)
        return replace(table, currencies=appended_currencies(old, [spec.table for spec in specs]))

    def _keyed(self, number: int) -> Edges:
        """An edge table as it might have been given, to find its ends anew."""
        store, old = self._store, self._store.edges[number]
        ends = [_keys_at(store, store.ordinals(number, end, store.bases)) for end in End]
        keys = dict(zip(old.end_names, (keys for keys, _ in ends), strict=True))
        is_mixed = any(is_mixed for _, is_mixed in ends)
        return _spec_of(old, table_of({**columns_in(old.properties), **keys}), is_mixed)


def _keys_at(store: Store, ordinals: NDArray[np.int32]) -> tuple[pa.Array, bool]:
    """The keys of these nodes, and whether they are strings only because some of them are."""
    tables = store.bases.searchsorted(ordinals, "right") - 1
    counts = np.bincount(tables, minlength=len(store.nodes))
    used = [table.keys for table, count in zip(store.nodes, counts, strict=True) if count]
    if is_mixed := len({keys.type for keys in used}) > 1:
        used = [keys.cast(pa.large_string()) for keys in used]
    left_out = np.cumsum(np.diff(store.bases) * (counts == 0))
    whole = pa.concat_arrays(used or [pa.array([], pa.int64())])
    return whole.take(ordinals - left_out[tables]), is_mixed


def _spec_of(old: EdgeTable, data: Any, is_mixed: bool = False) -> Edges:
    source, target = old.end_names
    declared = Declarations(id_spaces=old.id_spaces)
    return Edges(
        InputTable(
            old.title,
            data,
            is_text=old.is_text or is_mixed,
            declared=declared,
            currencies=old.currencies,
        ),
        old.type,
        source=source,
        target=target,
        source_label=old.end_labels[0],
        target_label=old.end_labels[1],
        properties=old.properties.column_names,
        undirected=old.undirected,
    )


def _starts_with(new: NodeTable, old: NodeTable, store: Store) -> bool:
    if new.size < old.size or new.key_type is not old.key_type:
        return not old.size
    if isinstance(new.key_column, DeviceArray) or isinstance(old.key_column, DeviceArray):
        rows = find_rows(new.key_column, old.key_column, store.memory)
        return bool((rows == store.memory.xp.arange(old.size)).all())
    return bool(new.keys[: old.size].equals(old.keys))


def _refuse_known(spec: Nodes, new: NodeTable, existing: list[NodeTable], store: Store) -> None:
    for old in existing:
        if (known := _has_keys(old, new, store)).any():
            row = int(known.argmax())
            problem = f"the graph has a node with the key {new.key_column[row].as_py()!r} already"
            raise spec.table.error(spec.key, row, problem, "To change nodes, replace their table.")


def _refuse_clones(
    spec: Nodes, new: NodeTable, old: NodeTable | None, tables: list[NodeTable], store: Store
) -> None:
    """A key under a label more or fewer means the same node, which cannot be in two tables.

    Keys that the table had before, as `old`, stay as they are.
    """
    for other in (table for table in tables if _id_spaces_match(table.id_space, new.id_space)):
        if not (set(other.labels) < set(new.labels) or set(other.labels) > set(new.labels)):
            continue
        known = _has_keys(other, new, store)
        if old and known.any():
            known &= ~_has_keys(old, new, store)
        if known.any():
            row = int(known.argmax())
            labels = f"the labels {':'.join(other.labels)}" if other.labels else "no label"
            problem = f"the key {new.key_column[row].as_py()!r} is that of a node with {labels}"
            advice = (
                "This would make a second node. To change a node's labels, also replace "
                "its present table with one that leaves it out."
            )
            raise spec.table.error(spec.key, row, problem, advice)


def _has_keys(table: NodeTable, wanted: NodeTable, store: Store) -> Array:
    return rows_of(table, wanted.key_column, wanted.is_text, store.memory) != MISSING


def _refuse_other_keys(spec: Nodes, old: NodeTable, implying: Edges | None = None) -> None:
    keys = spec.table.keys(spec.key)
    if old.size and len(keys) and (own := types.from_arrow(keys.type)) is not old.key_type:
        names = (implying.source, implying.target) if implying else (spec.key,)
        raise DataError(
            f"{(implying or spec).table.title} cannot be appended: the graph's keys are of type "
            f"{old.key_type}, and these of {own}. {text_advice(*names)}"
        )


def _appended(old: NodeTable, spec: Nodes, more: NodeTable, store: Store) -> NodeTable:
    if not more.size:
        return old
    _refuse_other_keys(spec, old)
    if more.key != old.key:
        raise DataError(
            f"{more.title} must have its keys in {old.key!r}, as the graph's table has."
        )
    keys = pa.concat_arrays([old.keys, more.keys]) if old.size else more.keys
    properties = concatenated(more.title, [(t.size, columns_in(t.properties)) for t in (old, more)])
    if old.key in properties:
        properties[old.key] = keys
    index = build_index(keys, store.memory)
    return replace(
        old,
        size=len(keys),
        properties=pa.table(properties),
        key_column=keys,
        index=index,
        currencies=appended_currencies(old, [spec.table]),
    )


def _node_targets(store: Store, specs: Sequence[Nodes], append: bool) -> list[int | None]:
    """The number of the store's table that each new one stands for, or None for a further one."""
    old = [(frozenset(table.labels), table.id_space) for table in store.nodes]
    return _targets(old, [_node_name(old, spec) for spec in specs], specs, append)


def _id_spaces_match(a: str, b: str) -> bool:
    """A table that names no ID space stands for nodes in any space."""
    return a == b or not (a and b)


def _node_name(known: list[_NodeName], spec: Nodes) -> _NodeName:
    own = frozenset(labels_of(spec)), id_space_of(spec)
    if own in known:
        return own
    fitting = (name for name in known if name[0] == own[0] and _id_spaces_match(name[1], own[1]))
    return next(fitting, own)


def _edge_targets(store: Store, specs: Sequence[Edges], append: bool) -> list[int | None]:
    old = [(t.type, *t.end_labels, *map(t.id_spaces.get, t.end_names)) for t in store.edges]
    return _targets(old, [_edge_name(old, spec) for spec in specs], specs, append)


def _targets(
    old: Sequence[Hashable], new: Sequence[Hashable], specs: Sequence[Nodes | Edges], append: bool
) -> list[int | None]:
    numbers = defaultdict(list)
    for number, name in enumerate(old):
        numbers[name].append(number)
    if append:
        return [numbers[name][-1] if numbers[name] else None for name in new]
    for spec, name in zip(specs, new, strict=True):
        if name in old and new.count(name) != old.count(name):
            raise DataError(
                f"{spec.table.title}: {new.count(name)} of the new tables stand for "
                f"{old.count(name)} of the graph's. Give one for each, or pass append=True."
            )
    return [numbers[name].pop(0) if numbers[name] else None for name in new]


def _edge_name(known: list[_EdgeName], spec: Edges) -> _EdgeName:
    """Labels and ID spaces tell tables of one type apart. One that is left out fits any."""
    spaces = map(spec.table.declared.id_spaces.get, (spec.source, spec.target))
    own = spec.type, spec.source_label, spec.target_label, *spaces
    fitting = {
        name
        for name in known
        if all(a is None or b is None or a == b for a, b in zip(name, own, strict=True))
    }
    if len(fitting) > 1 and own not in fitting:
        raise DataError(
            f"{spec.table.title}: the graph has {len(fitting)} tables of this type. "
            "Say which is meant with source_label and target_label."
        )
    return fitting.pop() if len(fitting) == 1 else own
