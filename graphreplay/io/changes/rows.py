"""Adding relationships, moving nodes to the tables of their new labels, and deleting either."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from graphreplay.common.errors import QueryError
from graphreplay.common.types import Kind
from graphreplay.io.changes.described import Changes, NewEdges
from graphreplay.io.changes.properties import with_free_end_names
from graphreplay.io.coercion import concatenated
from graphreplay.io.loading import bases_of
from graphreplay.io.naming import unused
from graphreplay.storage.adjacency import widened
from graphreplay.storage.assembly import UNBUILT, assembled, bare_edges, bare_nodes
from graphreplay.storage.device import columns_in
from graphreplay.storage.store import End, Store, ordinals_of
from graphreplay.storage.subsets import Integers, taken
from graphreplay.storage.tables import EdgeTable, NodeTable, RowBatch

_GONE = -1


def restructured(store: Store, changes: Changes) -> Store:
    nodes, ordinals = _regrouped(store, changes)
    bases = bases_of(nodes)
    edges = list(store.edges)
    for new in changes.created:
        number = next((n for n, table in enumerate(edges) if _takes(store, table, new)), len(edges))
        edges[number : number + 1] = [_appended(store, edges, number, new)]

    is_detached = _marked(
        store, Kind.NODE, [e for k, e, both in changes.deleted if k is Kind.NODE and both]
    )
    is_deleted = _marked(
        store, Kind.RELATIONSHIP, [e for k, e, _ in changes.deleted if k is not Kind.NODE]
    )
    first = 0
    for number, table in enumerate(edges):
        size = store.edges[number].size if number < len(store.edges) else 0
        is_gone = np.zeros(table.size, bool)
        is_gone[:size] = is_deleted[first : (first := first + size)]
        if ordinals is not None or is_gone.any():
            edges[number] = _renumbered(store, number, table, is_gone, is_detached, ordinals, bases)
    edges = [table if table.forward else _with_true_ends(table, nodes, bases) for table in edges]
    return assembled(nodes, edges, store.memory)


def _takes(store: Store, table: EdgeTable, new: NewEdges) -> bool:
    ends = zip(table.end_labels, (new.sources, new.targets), strict=True)
    return table.type == new.type and all(
        label in (None, *store.nodes[n].labels) for label, own in ends for n in np.unique(own >> 32)
    )


def _with_true_ends(table: EdgeTable, nodes: list[NodeTable], bases: Integers) -> EdgeTable:
    """`with_tables` finds its ends again among the labels and ID spaces that it names."""
    labels, spaces = [], dict(table.id_spaces)
    ends = zip(table.end_names, table.end_labels, (table.sources, table.targets), strict=True)
    for name, label, ordinals in ends:
        counts = np.bincount(bases.searchsorted(ordinals, "right") - 1)
        used = [nodes[number] for number in np.flatnonzero(counts)]
        shared = [x for own in used[:1] for x in own.labels if all(x in t.labels for t in used)]
        is_unclear = label is None and shared and _shares_keys(used, nodes)
        is_stale = label is not None and used and label not in shared
        labels.append(next(iter(shared), None) if is_unclear or is_stale else label)
        if any(own.id_space != spaces.get(name) for own in used):
            spaces.pop(name, None)
    return replace(table, end_labels=(labels[0], labels[1]), id_spaces=spaces)


def _shares_keys(some: list[NodeTable], nodes: list[NodeTable]) -> bool:
    return any(
        _have_a_common_key(own, other) for own in some for other in nodes if other is not own
    )


def _have_a_common_key(one: NodeTable, other: NodeTable) -> bool:
    return one.key_type is other.key_type and bool(pc.any(pc.is_in(one.keys, other.keys)).as_py())


def _marked(store: Store, kind: Kind, entities: list[Integers]) -> NDArray[np.bool_]:
    """Over the rows of all tables."""
    bases = np.cumsum([0, *(table.size for table in store.tables(kind))])
    is_marked = np.zeros(bases[-1], bool)
    for own in entities:
        is_marked[bases[own >> 32] + (own & 0xFFFFFFFF)] = True
    return is_marked


def _appended(store: Store, edges: list[EdgeTable], number: int, new: NewEdges) -> EdgeTable:
    sources, targets = (ordinals_of(end, store.bases) for end in (new.sources, new.targets))
    if number == len(edges):
        return EdgeTable(
            f"Table edges[{number}] ({new.type})",
            len(sources),
            pa.table(new.properties),
            new.type,
            sources,
            targets,
            store.bases,
            UNBUILT,
            UNBUILT,
            (unused("src", new.properties), unused("dst", new.properties)),
            (None, None),
            undirected=False,
            id_spaces={},
        )
    old = bare_edges(store, number) if edges[number].forward else edges[number]
    parts = [(old.size, columns_in(old.properties)), (len(sources), new.properties)]
    longer = replace(
        old,
        size=old.size + len(sources),
        properties=pa.table(concatenated(old.title, parts)),
        sources=np.concatenate([old.sources, sources]),
        targets=np.concatenate([old.targets, targets]),
        batches=old.batches + RowBatch.at(old.size),
    )
    return with_free_end_names(longer, new.properties)


def _renumbered(
    store: Store,
    number: int,
    table: EdgeTable,
    is_gone: NDArray[np.bool_],
    is_detached: NDArray[np.bool_],
    ordinals: NDArray[np.int32] | None,
    bases: Integers,
) -> EdgeTable:
    """Without the rows that go, and with the new `ordinals` of their nodes."""
    bare = bare_edges(store, number) if table.forward else table
    is_gone |= is_detached[bare.sources] | is_detached[bare.targets]
    rows = np.flatnonzero(~is_gone)
    ends = [
        (own if ordinals is None else ordinals[own])[rows] for own in (bare.sources, bare.targets)
    ]
    if any((own == _GONE).any() for own in ends):
        raise QueryError(
            "a node that has relationships cannot be deleted", hint="Use DETACH DELETE."
        )
    if table.forward and len(rows) == table.size:
        unmoved = (store.ordinals(number, end, bases) for end in End)
        if all(map(np.array_equal, ends, unmoved)) and _fits(table, bases):
            with store.memory.active():
                forward, backward = (
                    widened(a, bases, store.memory) for a in (table.forward, table.backward)
                )
            return replace(table, forward=forward, backward=backward)
    moved = replace(bare, sources=ends[0], targets=ends[1])
    if len(rows) == table.size:
        return replace(moved, properties=table.properties)
    properties = taken(bare.properties, rows)
    return replace(moved, size=len(rows), properties=properties, batches=RowBatch.at(0))


def _fits(table: EdgeTable, bases: Integers) -> bool:
    """Whether none of the node tables that it joins has shrunk."""
    parts = (*table.forward.by_source.items(), *table.backward.by_source.items())
    return all(len(part.begins) <= bases[n + 1] - bases[n] for n, part in parts)


def _regrouped(store: Store, changes: Changes) -> tuple[list[NodeTable], NDArray[np.int32] | None]:
    """The node tables, and if any node has moved or gone, the new ordinal of each."""
    is_gone = _marked(store, Kind.NODE, [e for kind, e, _ in changes.deleted if kind is Kind.NODE])
    marks = [(_marked(store, Kind.NODE, [e]), label, added) for e, label, added in changes.labels]
    tables = list(store.nodes)
    members = [np.arange(*store.bases[n : n + 2]) for n in range(len(tables))]
    moving: list[tuple[NodeTable, Integers]] = []
    for number, table in enumerate(store.nodes):
        own = members[number]
        groups = {frozenset(table.labels): ~is_gone[own]}
        for is_marked, label, is_added in marks:
            parts, groups = groups, defaultdict(np.zeros(len(own), bool).copy)
            for labels, has_them in parts.items():
                groups[labels] |= has_them & ~is_marked[own]
                groups[labels | {label} if is_added else labels - {label}] |= (
                    has_them & is_marked[own]
                )
        stays = groups.pop(frozenset(table.labels))
        if not stays.all():
            tables[number], members[number] = _part(table, stays, table.labels), own[stays]
        for labels, has_them in groups.items():
            if has_them.any():
                in_order = (
                    *(x for x in table.labels if x in labels),
                    *sorted(labels - {*table.labels}),
                )
                moving.append((_part(table, has_them, in_order), own[has_them]))
    if not (moving or is_gone.any()):
        return tables, None

    for part, own in moving:
        number = next((n for n, table in enumerate(tables) if _can_join(table, part)), len(tables))
        if number == len(tables):
            tables.append(replace(part, title=f"Table nodes[{number}] ({':'.join(part.labels)})"))
            members.append(own)
        else:
            tables[number] = _joined(bare_nodes(tables[number]), part)
            members[number] = np.concatenate([members[number], own])
    ordinals, order = np.full(store.node_count, _GONE, np.int32), np.concatenate(members)
    ordinals[order] = np.arange(len(order))
    return tables, ordinals


def _part(table: NodeTable, is_taken: NDArray[np.bool_], labels: tuple[str, ...]) -> NodeTable:
    bare, rows = bare_nodes(table), np.flatnonzero(is_taken)
    keys, properties = bare.keys.take(rows), taken(bare.properties, rows)
    return replace(bare, size=len(rows), properties=properties, labels=labels, key_column=keys)


def _can_join(table: NodeTable, part: NodeTable) -> bool:
    """So that no value changes its type, and no key stands twice."""
    return (
        set(table.labels) == set(part.labels)
        and (table.key, table.key_type, table.id_space) == (part.key, part.key_type, part.id_space)
        and all(table.types.get(name, type_) == type_ for name, type_ in part.types.items())
        and (table.key in table.types) == (part.key in part.types)
        and not _have_a_common_key(part, table)
    )


def _joined(table: NodeTable, part: NodeTable) -> NodeTable:
    columns = concatenated(table.title, [(t.size, columns_in(t.properties)) for t in (table, part)])
    keys = pa.concat_arrays([table.keys, part.keys])
    return replace(table, size=len(keys), properties=pa.table(columns), key_column=keys)
