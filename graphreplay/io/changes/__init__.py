"""A store with properties, labels and relationships changed, by whole columns.

It shares with its predecessor the tables, the columns and the indexes that no change touches.
"""

from __future__ import annotations

from dataclasses import replace
from typing import Any

from graphreplay.common.types import Kind
from graphreplay.io.changes.described import Changes
from graphreplay.io.changes.properties import assigned, with_column
from graphreplay.io.changes.rows import restructured
from graphreplay.storage.inheritance import inherit
from graphreplay.storage.statistics import carry_over
from graphreplay.storage.store import Store


def changed(store: Store, changes: Changes) -> Store:
    tables: dict[Kind, list[Any]] = {
        kind: [replace(t, derived={}) for t in store.tables(kind)] for kind in Kind
    }
    for (kind, name), assignments in changes.properties.items():
        for number, rows, values in assigned(store, kind, name, assignments):
            tables[kind][number] = with_column(tables[kind][number], name, rows, values)
    result = Store(tables[Kind.NODE], tables[Kind.RELATIONSHIP], store.bases, store.memory)
    same = {(k, n) for k in Kind for table in store.tables(k) for n in table.types}
    inherit(result, store, same - changes.properties.keys())
    if changes.labels or changes.created or changes.deleted:
        result, earlier = restructured(result, changes), result
        inherit(result, earlier)
    carry_over(store, result)
    return result
