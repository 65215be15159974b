"""A store with properties, labels and relationships changed, by whole columns.

It shares with its predecessor the tables, the columns and the indexes that no change touches.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any, TypeVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from graphreplay.common.errors import QueryError
from graphreplay.common.types import Kind
from graphreplay.io.coercion import concatenated
from graphreplay.io.naming import unused
from graphreplay.storage import layout
from graphreplay.storage.adjacency import widened
from graphreplay.storage.assembly import UNBUILT, assembled, bare_edges, bare_nodes
from graphreplay.storage.device import columns_in, on_host, table_of
from graphreplay.storage.statistics import carry_over
from graphreplay.storage.store import End, Store, ordinals_of
from graphreplay.storage.subsets import Integers
from graphreplay.storage.tables import EdgeTable, NodeTable, Table

T = TypeVar("T", bound=Table)

_GONE = -1


@dataclass(frozen=True)
class NewEdges:
    type: str
    sources: Integers
    targets: Integers
    properties: dict[str, pa.Array]


@dataclass
class Changes:
    """Nodes and relationships are given as entities, which may repeat."""

    properties: dict[tuple[Kind, str], list[tuple[Integers, pa.Array]]] = field(
        default_factory=lambda: defaultdict(list)
    )
    labels: list[tuple[Integers, str, bool]] = field(default_factory=list)
    """Each with whether it is added, or else removed."""
    created: list[NewEdges] = field(default_factory=list)
    deleted: list[tuple[Kind, Integers, bool]] = field(default_factory=list)
    """Each with whether their relationships go too."""


def changed(store: Store, changes: Changes) -> Store:
    tables: dict[Kind, list[Any]] = {
        kind: [replace(t, derived={}) for t in store.tables(kind)] for kind in Kind
    }
    for (kind, name), assignments in changes.properties.items():
        for number, rows, values in _assigned(store, kind, name, assignments):
            tables[kind][number] = _with_column(tables[kind][number], name, rows, values)
    result = Store(tables[Kind.NODE], tables[Kind.RELATIONSHIP], store.bases, store.memory)
    same = {(k, n) for k in Kind for table in store.tables(k) for n in table.types}
    result.inherit(store, same - changes.properties.keys())
    if changes.labels or changes.created or changes.deleted:
        result, earlier = _restructured(result, changes), result
        result.inherit(earlier)
    carry_over(store, result)
    return result


# Properties


def _assigned(
    store: Store, kind: Kind, name: str, assignments: list[tuple[Integers, pa.Array]]
) -> Iterator[tuple[int, Integers, pa.Array]]:
    """For each table, its rows that get a value, and those values."""
    entities = np.concatenate([own for own, _ in assignments])
    pieces = [(len(values), {name: values}) for _, values in assignments]
    values = layout.whole(concatenated("The update", pieces)[name])
    numbers = entities >> 32
    for number in np.flatnonzero(np.bincount(numbers)).tolist():
        table, places = store.tables(kind)[number], np.flatnonzero(numbers == number)
        if isinstance(table, NodeTable) and name == table.key:
            raise QueryError(f"{name!r} is the key of its nodes, and cannot change")
        rows = entities[places] & 0xFFFFFFFF
        own = values if len(places) == len(values) else values.take(places)
        chosen = np.full(table.size, _GONE)
        chosen[rows] = np.arange(len(rows))
        if np.count_nonzero(chosen != _GONE) < len(rows):
            _require_equal(name, own, own.take(chosen[rows]))
        yield number, chosen, own


def _require_equal(name: str, values: pa.Array, others: pa.Array) -> None:
    if not values.equals(others):
        for one, other in zip(values.to_pylist(), others.to_pylist(), strict=True):
            if one != other and repr(one) != repr(other):
                raise QueryError(
                    f"the update gives one property {name!r} two values, {one!r} and {other!r}",
                    hint="Aggregate in a WITH first, so that each has one row.",
                )


def _with_column(table: T, name: str, chosen: Integers, values: pa.Array) -> T:
    """`chosen` has each row's place among the `values`, if it has one."""
    columns, is_kept = dict(columns_in(table.properties)), chosen == _GONE
    kept = on_host(columns[name]).filter(is_kept) if name in columns else pa.nulls(0)
    if kept.null_count < len(kept):
        both = concatenated(table.title, [(len(kept), {name: kept}), (len(values), {name: values})])
        column = both[name].take(np.where(is_kept, is_kept.cumsum() - 1, chosen + len(kept)))
    else:
        column = values.take(pa.array(chosen, mask=is_kept))
    columns[name] = layout.whole(column)
    if column.null_count == len(column):
        del columns[name]
    return replace(table, properties=table_of(columns))


# Rows


def _restructured(store: Store, changes: Changes) -> Store:
    nodes, ordinals = _regrouped(store, changes)
    bases = np.cumsum([0, *(table.size for table in nodes)], dtype=np.int64)
    edges = list(store.edges)
    for new in changes.created:
        number = next((n for n, table in enumerate(edges) if table.type == new.type), len(edges))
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
    return assembled(nodes, edges, store.memory)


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
    return replace(
        old,
        size=old.size + len(sources),
        properties=pa.table(concatenated(old.title, parts)),
        sources=np.concatenate([old.sources, sources]),
        targets=np.concatenate([old.targets, targets]),
    )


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
    properties = table.properties if len(rows) == table.size else _taken(bare, rows)
    return replace(bare, size=len(rows), properties=properties, sources=ends[0], targets=ends[1])


def _fits(table: EdgeTable, bases: Integers) -> bool:
    """Whether none of the node tables that it joins has shrunk."""
    parts = (*table.forward.by_source.items(), *table.backward.by_source.items())
    return all(len(part.offsets) <= bases[n + 1] - bases[n] + 1 for n, part in parts)


def _taken(table: Table, rows: Integers) -> pa.Table:
    return table.properties.take(rows) if table.properties.num_columns else table.properties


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
    keys, properties = bare.keys.take(rows), _taken(bare, rows)
    return replace(bare, size=len(rows), properties=properties, labels=labels, key_column=keys)


def _can_join(table: NodeTable, part: NodeTable) -> bool:
    """So that no value changes its type, and no key stands twice."""
    alike = ({*t.labels} for t in (table, part))
    if next(alike) != next(alike) or (table.key, table.key_type, table.id_space) != (
        part.key,
        part.key_type,
        part.id_space,
    ):
        return False
    if any(table.types.get(name, type_) != type_ for name, type_ in part.types.items()):
        return False
    return (table.key in table.types) == (part.key in part.types) and not pc.any(
        pc.is_in(part.keys, table.keys)
    ).as_py()


def _joined(table: NodeTable, part: NodeTable) -> NodeTable:
    columns = concatenated(table.title, [(t.size, columns_in(t.properties)) for t in (table, part)])
    keys = pa.concat_arrays([table.keys, part.keys])
    return replace(table, size=len(keys), properties=pa.table(columns), key_column=keys)
