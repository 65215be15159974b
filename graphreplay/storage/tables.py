"""The tables that users hand over, and their conversion to Arrow."""

from __future__ import annotations

import sys
from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from graphreplay.errors import DataError, suggestion
from graphreplay.storage import layout, types
from graphreplay.storage.files import is_file, read_file

UNTYPED = "EDGE"
"""The type of relationships that are given none."""


@dataclass(frozen=True, eq=False)
class Nodes:
    """A table with one node in each row.

    Args:
        table: An Arrow or pandas table, a dict of arrays, or the path of a Parquet file.
        labels: The labels of every node in the table. Tables may share labels.
        key: The column that edges refer to: integers or strings, unique and never null.
        properties: The columns that queries can read; by default, all of them.
    """

    table: Any
    labels: str | Sequence[str] = ()
    _: KW_ONLY
    key: str = "id"
    properties: Sequence[str] | None = None


@dataclass(frozen=True, eq=False)
class Edges:
    """A table with one relationship in each row.

    Args:
        table: An Arrow or pandas table, a dict of arrays, or the path of a Parquet file.
        type: The type of every relationship in the table. Tables may share a type.
        source: The column with the key of the node that each relationship leaves.
        target: The column with the key of the node that each relationship enters.
        source_label: Look source keys up only among nodes with this label.
        target_label: Look target keys up only among nodes with this label.
        properties: The columns that queries can read; by default, all but the two endpoints.
    """

    table: Any
    type: str = UNTYPED
    _: KW_ONLY
    source: str = "src"
    target: str = "dst"
    source_label: str | None = None
    target_label: str | None = None
    properties: Sequence[str] | None = None


@dataclass(frozen=True, eq=False)
class Input:
    """A user's table in Arrow form, with what an error message needs to point into it."""

    title: str
    data: pa.Table
    origin: NDArray[np.int64] | None = None
    """Where each row stood in the user's table, if this is only part of it."""

    def take(self, rows: NDArray[np.int64]) -> Input:
        origin = rows if self.origin is None else self.origin[rows]
        return replace(self, data=self.data.take(rows), origin=origin)

    def row_number(self, row: int) -> int:
        return row if self.origin is None else int(self.origin[row])

    def error(self, column: str, row: int, problem: str, advice: str = "") -> DataError:
        place = f"{self.title}, column {column!r}, row {self.row_number(row)}"
        return DataError(f"{place}: {problem}. {advice}".rstrip())

    def column(self, name: str) -> pa.Array:
        self.require(name)
        return layout.whole(self.data.column(name))

    def require(self, name: str) -> None:
        names = self.data.column_names
        if name not in names:
            hint = suggestion(str(name), names) or f"Its columns are {names}."
            raise DataError(f"{self.title} has no column {name!r}. {hint}")

    def properties(self, chosen: Sequence[str] | None, but: Sequence[str] = ()) -> pa.Table:
        """A copy of the chosen columns: Arrow may only wrap memory that its owner can edit."""
        if chosen is None:
            chosen = [name for name in self.data.column_names if name not in but]
        copies = {}
        for name in [chosen] if isinstance(chosen, str) else chosen:
            self.require(name)
            column = self.data.column(name)
            copies[name] = pa.chunked_array(map(copied, column.chunks), column.type)
        return pa.table(copies)

    def keys(self, name: str) -> pa.Array:
        """A column of keys as int64 or large_string, nulls left in."""
        keys = self.column(name)
        if pa.types.is_dictionary(keys.type):
            keys = layout.whole(keys.dictionary).take(keys.indices)
        type_ = types.from_arrow(keys.type)
        if type_ is types.STRING:
            return keys
        if keys.null_count == len(keys):
            return pa.nulls(len(keys), pa.int64())
        # pandas turns an integer column into floats as soon as one cell is missing.
        if type_ in (types.INTEGER, types.FLOAT):
            try:
                return keys.cast(pa.int64())
            except pa.ArrowInvalid:
                row = next(i for i, key in enumerate(keys.to_pylist()) if not _is_exact(key))
                problem = f"key {keys[row].as_py()!r} is not exactly a signed 64-bit integer"
                raise self.error(name, row, problem) from None
        row = pc.index(keys.is_valid(), True).as_py()
        raise self.error(name, row, f"keys must be integers or strings, not {keys.type}")

    def refuse_nulls(self, name: str, values: pa.Array, what: str, advice: str = "") -> None:
        if values.null_count:
            row = pc.index(values.is_null(), True).as_py()
            count = f"{values.null_count:,} of {len(values):,} rows"
            raise self.error(name, row, f"the {what} is null ({count})", advice)


def listed(names: str | Sequence[str] | None) -> tuple[str, ...]:
    return (names,) if isinstance(names, str) else tuple(names or ())


def copied(array: pa.Array) -> pa.Array:
    return pa.concat_arrays([array])


def _is_exact(key: float | None) -> bool:
    return key is None or (abs(key) < 2**63 and key == int(key))


def read_table(
    table: Any, title: str, keys: Sequence[str] = (), names: Sequence[str] = ()
) -> Input:
    """Read anything that counts as a table. The caller will ask for `keys` and `names`."""
    try:
        read = read_file(table, title, keys, names) if is_file(table) else None
        data = read.data if read else _to_arrow(table, title)
    except DataError:
        raise
    except (pa.ArrowException, OSError, ValueError, TypeError, OverflowError) as error:
        raise DataError(f"{title} cannot be read: {error}") from error
    names = data.column_names
    if len(set(names)) < len(names):
        repeated = next(name for name in names if names.count(name) > 1)
        raise DataError(f"{title} has more than one column called {repeated!r}.")
    for index, field in enumerate(data.schema):
        if pa.types.is_string_view(field.type):  # Arrow cannot take rows from these
            data = data.set_column(index, field.name, data[index].cast(pa.large_string()))
        elif pa.types.is_run_end_encoded(field.type):  # nor from these
            data = data.set_column(index, field.name, pc.run_end_decode(data[index]))
    return Input(title, data)


def _to_arrow(table: Any, title: str) -> pa.Table:
    if isinstance(table, pa.Table):
        return table
    pandas = sys.modules.get("pandas")
    if pandas and isinstance(table, pandas.DataFrame):
        named = [name for name in table.index.names if name is not None and name not in table]
        return _from_columns(list((table.reset_index(named) if named else table).items()), title)
    if isinstance(table, Mapping):
        return _from_columns(list(table.items()), title)
    if hasattr(table, "__arrow_c_stream__") or hasattr(table, "__arrow_c_array__"):
        return pa.table(table)
    raise DataError(
        f"{title} is of type {type(table).__name__}. Give an Arrow or pandas table, "
        "a dict of arrays, or the path of a Parquet file."
    )


def _from_columns(columns: list[tuple[Any, Any]], title: str) -> pa.Table:
    arrays = []
    for name, values in columns:
        try:
            arrays.append(values if isinstance(values, pa.ChunkedArray) else pa.array(values))
        except (pa.ArrowException, TypeError, OverflowError) as error:
            raise DataError(f"{title}, column {name!r} cannot be read: {error}") from error
    return pa.table(arrays, names=[str(name) for name, _ in columns])
