"""Setting a property in some rows of a table."""

from __future__ import annotations

from collections.abc import Collection, Iterator
from dataclasses import replace
from typing import Any, TypeVar, cast

import numpy as np
import pyarrow as pa

from graphreplay.common.errors import DataError, QueryError
from graphreplay.common.types import Kind
from graphreplay.io.coercion import concatenated
from graphreplay.io.composite_keys import key_columns
from graphreplay.io.naming import unused
from graphreplay.storage import layout
from graphreplay.storage.device import columns_in, on_host, table_of
from graphreplay.storage.store import Store
from graphreplay.storage.subsets import Integers
from graphreplay.storage.tables import EdgeTable, NodeTable, Table

T = TypeVar("T", bound=Table)

_KEPT = -1


def assigned(
    store: Store, kind: Kind, name: str, assignments: list[tuple[Integers, pa.Array]]
) -> Iterator[tuple[int, Integers, pa.Array]]:
    """For each table, its rows that get a value, and those values."""
    entities = np.concatenate([own for own, _ in assignments])
    values = _in_one_column(name, [values for _, values in assignments])
    numbers = entities >> 32
    for number in np.flatnonzero(np.bincount(numbers)).tolist():
        table, places = store.tables(kind)[number], np.flatnonzero(numbers == number)
        if isinstance(table, NodeTable) and name in key_columns(table.key):
            role = "the key" if name == table.key else "part of the key"
            raise QueryError(f"{name!r} is {role} of its nodes, and cannot change")
        rows = entities[places] & 0xFFFFFFFF
        own = values if len(places) == len(values) else values.take(places)
        chosen = np.full(table.size, _KEPT)
        chosen[rows] = np.arange(len(rows))
        if np.count_nonzero(chosen != _KEPT) < len(rows):
            _require_equal(name, own, own.take(chosen[rows]))
        yield number, chosen, own


def _in_one_column(name: str, pieces: list[Any]) -> pa.Array:
    try:
        return layout.whole(concatenated("", [(len(own), {name: own}) for own in pieces])[name])
    except DataError:
        kinds = " and ".join(dict.fromkeys(str(own.type) for own in pieces))
        raise DataError(
            f"The property {name!r} would hold {kinds}, which no one type does."
        ) from None


def _require_equal(name: str, values: pa.Array, others: pa.Array) -> None:
    if not values.equals(others):
        for one, other in zip(values.to_pylist(), others.to_pylist(), strict=True):
            if one != other and repr(one) != repr(other):
                raise QueryError(
                    f"the update gives one property {name!r} two values, {one!r} and {other!r}",
                    hint="Set it once, and aggregate in a WITH where it has several rows.",
                )


def with_column(table: T, name: str, chosen: Integers, values: pa.Array) -> T:
    """`chosen` has each row's place among the `values`, if it has one."""
    columns, is_kept = dict(columns_in(table.properties)), chosen == _KEPT
    kept = on_host(columns[name]).filter(is_kept) if name in columns else pa.nulls(0)
    if kept.null_count < len(kept):
        both = _in_one_column(name, [kept, values])
        column = both.take(np.where(is_kept, is_kept.cumsum() - 1, chosen + len(kept)))
    else:
        column = values.take(pa.array(chosen, mask=is_kept))
    columns[name] = layout.whole(column)
    if column.null_count == len(column):
        del columns[name]
    return with_free_end_names(replace(table, properties=table_of(columns)), [name])


def with_free_end_names(table: T, names: Collection[str]) -> T:
    """A new property may not take the name under which an edge table gives its ends."""
    if not isinstance(table, EdgeTable) or set(names).isdisjoint(table.end_names):
        return table
    taken = [*table.types, *table.end_names]
    renamed = {name: unused(name, taken) if name in names else name for name in table.end_names}
    spaces = {renamed.get(name, name): space for name, space in table.id_spaces.items()}
    source, target = renamed.values()
    return cast(T, replace(table, end_names=(source, target), id_spaces=spaces))
