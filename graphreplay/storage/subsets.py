"""Some of a store's nodes and relationships, given as entities: as columns, or as a store."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from graphreplay.storage import layout
from graphreplay.storage.adjacency import Adjacency, build_adjacency
from graphreplay.storage.keys import build_index
from graphreplay.storage.memory import Array
from graphreplay.storage.store import End, Store, Table, ordinals_of
from graphreplay.storage.types import Kind

Integers = NDArray[np.int64]


class Chosen(NamedTuple):
    """Some nodes or some relationships, in order, with columns to add to them."""

    entities: Integers
    before: dict[str, pa.Array]
    after: dict[str, pa.Array]
    """Added columns go before or after the table's own, and replace any of the same name."""


def entities(store: Store, kind: Kind) -> Integers:
    ranges = [np.arange(table.size) + (n << 32) for n, table in enumerate(store.tables(kind))]
    return np.concatenate([np.zeros(0, np.int64), *ranges])


def _by_table(count: int, chosen: Integers) -> Iterator[tuple[Integers, Integers]]:
    """For each table: where its entities are among those chosen, and their rows."""
    order = (chosen >> 32).argsort(kind="stable")
    cuts = (chosen[order] >> 32).searchsorted(np.arange(1, count))
    return ((places, chosen[places] & 0xFFFFFFFF) for places in np.split(order, cuts)[:count])


def ends(store: Store, edges: Integers, end: End) -> Integers:
    nodes = np.empty_like(edges)
    for number, (places, rows) in enumerate(_by_table(len(store.edges), edges)):
        nodes[places] = store.ends(number, end, rows)
    return nodes


def properties(store: Store, kind: Kind, chosen: Integers) -> dict[str, pa.ChunkedArray]:
    """A column is null in the rows of the tables that lack it."""
    tables = store.tables(kind)
    return _gathered(len(tables), chosen, lambda number: tables[number].properties)


def keys(store: Store, nodes: Integers) -> pa.ChunkedArray:
    taken = _gathered(len(store.nodes), nodes, lambda n: pa.table({"key": store.nodes[n].keys}))
    return taken.get("key", pa.chunked_array([], pa.int64()))


def _gathered(
    count: int, chosen: Integers, table: Callable[[int], pa.Table]
) -> dict[str, pa.ChunkedArray]:
    if not count:
        return {}
    places, rows = zip(*_by_table(count, chosen), strict=True)
    parts = [_taken(table(number), own) for number, own in enumerate(rows)]
    if count > 1:
        parts = [_uniform(part, len(own)) for part, own in zip(parts, rows, strict=True)]
        whole = _joined(parts).drop_columns(_FILLER)
        parts = [_taken(whole, np.concatenate(places).argsort())]
    return dict(zip(parts[0].column_names, parts[0].columns, strict=True))


_FILLER = "\0filler"


def _uniform(table: pa.Table, size: int) -> pa.Table:
    """In a form that joins others: with no dictionaries, and a size even if it has no columns."""
    decoded = {
        name: column.cast(column.type.value_type) if pa.types.is_dictionary(column.type) else column
        for name, column in zip(table.column_names, table.columns, strict=True)
    }
    return pa.table({**decoded, _FILLER: pa.nulls(size)})


def _joined(parts: list[pa.Table]) -> pa.Table:
    """Where types conflict, the tables that give no rows have no say."""
    try:
        return pa.concat_tables(parts, promote_options="permissive")
    except pa.ArrowException:
        voting = (
            part if len(part) else pa.table(dict.fromkeys(part.column_names, pa.nulls(0)))
            for part in parts
        )
        return pa.concat_tables(voting, promote_options="permissive")


def _taken(table: pa.Table, rows: Integers) -> pa.Table:
    return table.take(rows) if table.num_columns else table


def subgraph(store: Store, nodes: Chosen, edges: Chosen, check: Callable[[], object]) -> Store:
    """It has the same tables, so it can share compiled shapes. `nodes` has all ends of `edges`.

    `check` is called between its long steps, and may raise.
    """
    memory = store.memory
    node_parts = list(_by_table(len(store.nodes), nodes.entities))
    bases = np.cumsum([0, *(len(rows) for _, rows in node_parts)], dtype=np.int64)
    kept = np.concatenate(
        [nodes.entities[:0], *(nodes.entities[places] for places, _ in node_parts)]
    )
    renumbered = np.zeros(store.node_count, np.int32)
    renumbered[ordinals_of(kept, store.bases)] = np.arange(len(kept))

    def ordinals(entities: Integers) -> NDArray[np.int32]:
        check()
        return renumbered[ordinals_of(entities, store.bases)]

    def adjacency(near: Array, far: Array) -> Adjacency:
        check()
        return build_adjacency(near, far, bases, memory)

    with memory.active():
        node_tables = []
        for table, (places, rows) in zip(store.nodes, node_parts, strict=True):
            check()
            own_keys = layout.whole(table.keys.take(rows))
            changes = _shrunk(table, places, rows, nodes)
            index = build_index(own_keys, memory)
            node_tables.append(replace(table, key_column=own_keys, index=index, **changes))
        edge_tables = []
        for number, (places, rows) in enumerate(_by_table(len(store.edges), edges.entities)):
            sources, targets = (ordinals(store.ends(number, end, rows)) for end in End)
            near, far = memory.put(sources), memory.put(targets)
            edge_tables.append(
                replace(
                    store.edges[number],
                    sources=sources,
                    targets=targets,
                    bases=bases,
                    forward=adjacency(near, far),
                    backward=adjacency(far, near),
                    **_shrunk(store.edges[number], places, rows, edges),
                )
            )
    return Store(node_tables, edge_tables, bases, memory)


def _shrunk(table: Table, places: Integers, rows: Integers, chosen: Chosen) -> dict[str, Any]:
    taken = _taken(table.properties, rows)
    added = {name: column.take(places) for name, column in (chosen.before | chosen.after).items()}
    own = {name: taken[name] for name in taken.column_names if name not in added}
    columns = {name: added[name] for name in chosen.before if name not in chosen.after}
    columns |= own | {name: added[name] for name in chosen.after}
    return {"size": len(rows), "properties": pa.table(columns), "derived": {}}
