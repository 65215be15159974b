"""The tables that users hand over, and the checks that point into them."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field, replace
from functools import reduce
from typing import Any, TypeVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from graphreplay.common import types
from graphreplay.common.errors import DataError, spelling_among, suggestion
from graphreplay.io.composite_keys import (
    Column,
    KeyColumns,
    column_names,
    encoded,
    key_columns,
    key_name,
)
from graphreplay.io.conversion import columns_of
from graphreplay.io.copying import copied_columns
from graphreplay.io.files import Declarations, is_file, read_file
from graphreplay.storage import layout
from graphreplay.storage.device import DeviceArray, DeviceTable, columns_in, on_host, table_of
from graphreplay.storage.keys import Keys, as_keys, factorised
from graphreplay.storage.memory import Array, Memory
from graphreplay.storage.objects import OBJECTS

UNTYPED = "EDGE"
"""The type of relationships that are given none."""

_AS_STRINGS = "Convert the keys to strings."


class KeyField:
    """A field of a dataclass that is given a key's columns, and holds the one name for them."""

    def __init__(self, default: str) -> None:
        self._default = default

    def __set_name__(self, owner: type, name: str) -> None:
        self._name = name

    def __get__(self, spec: object, owner: type) -> str:
        return self._default if spec is None else vars(spec)[self._name]

    def __set__(self, spec: object, columns: KeyColumns) -> None:
        vars(spec)[self._name] = key_name(columns)


@dataclass(frozen=True, eq=False)
class Nodes:
    """A table with one node in each row.

    Args:
        table: A frame, an Arrow table or stream, a dict of arrays, or the path of a file.
        labels: The labels of every node in the table, besides those in a file's `:LABEL` column.
            Tables may share labels.
        key: The column that edges refer to: integers, strings or UUIDs, unique and never null.
            Or a list of such columns, which are unique together.
        properties: The columns that queries can read; by default, all of them.
    """

    table: Any
    labels: str | Sequence[str] = ()
    _: KW_ONLY
    key: KeyField = KeyField("id")
    properties: Sequence[Column] | None = None


@dataclass(frozen=True, eq=False)
class Edges:
    """A table with one relationship in each row.

    Args:
        table: A frame, an Arrow table or stream, a dict of arrays, or the path of a file.
        type: The type of every relationship in the table; by default, that in a file's `:TYPE`
            column, or "EDGE". Tables may share a type.
        source: The column or columns with the key of the node that each relationship leaves.
        target: The column or columns with the key of the node that each relationship enters.
        source_label: Look source keys up only among nodes with this label.
        target_label: Look target keys up only among nodes with this label.
        properties: The columns that queries can read; by default, all but the two endpoints.
        undirected: Whether algorithms follow each relationship both ways, unless they are given a
            direction. It is stored once all the same, so patterns match it with no arrow.
            By default a table is directed, or in `with_tables` like the one that it stands for.
    """

    table: Any
    type: str = UNTYPED
    _: KW_ONLY
    source: KeyField = KeyField("src")
    target: KeyField = KeyField("dst")
    source_label: str | None = None
    target_label: str | None = None
    properties: Sequence[Column] | None = None
    undirected: bool | None = None


Spec = TypeVar("Spec", Nodes, Edges)


@dataclass(frozen=True, eq=False)
class InputTable:
    """A user's table in Arrow form, with what an error message needs to point into it."""

    title: str
    data: Any
    """An Arrow table, or a `DeviceTable`."""
    origins: tuple[Array, ...] = ()
    """If this is only part of the user's table: the rows that were taken, time after time."""
    is_text: bool = False
    """This and the rest are as in `Contents`."""
    written: Mapping[str, pa.ChunkedArray] = field(default_factory=dict)
    """These have all rows of the user's table."""
    declared: Declarations = field(default_factory=Declarations)
    currencies: Mapping[str, str] = field(default_factory=dict)

    def resolve(self, name: str) -> str:
        """The column that a name other than a key's stands for, as `cost` does for `cost:int`."""
        return name if name in self.data.column_names else self.declared.resolve(name)

    def take(self, rows: Array, memory: Memory | None = None) -> InputTable:
        """`memory` is where the rows are, if that may not be where the table is."""
        if memory and not isinstance(self.data, DeviceTable):
            rows = memory.to_host(rows)
        take = self.data.part if isinstance(self.data, DeviceTable) else self.data.take
        return replace(self, data=take(rows), origins=(*self.origins, rows))

    def spelled(self, known: Iterable[str], but: Sequence[str]) -> InputTable:
        """A text file's names as `known` has them, where they differ only in letter case."""
        if not self.is_text:
            return self
        own, known = self.data.column_names, set(known)
        names, but = list(own), [*but, *self.declared.typed, *self.declared.id_spaces]
        for number, name in enumerate(own):
            other = None if name in but else spelling_among(name, known)
            names[number] = name if other is None or other in names else other
        renamed = dict(zip(own, names, strict=True))
        written = {renamed[name]: cells for name, cells in self.written.items()}
        currencies = {renamed[name]: sign for name, sign in self.currencies.items()}
        data = self.data.rename_columns(names)
        return replace(self, data=data, written=written, currencies=currencies)

    def as_written(self, name: str) -> pa.ChunkedArray:
        """A text file's column as strings, so that `1.10` is not `1.1`."""
        if name not in self.written:
            column = self.data[name]
            return column if pa.types.is_list(column.type) else column.cast(pa.string())
        return reduce(pa.ChunkedArray.take, self.origins, self.written[name])

    def row_number(self, row: int) -> int:
        for rows in reversed(self.origins):
            row = int(rows[row])
        return row

    def error(self, column: str, row: int, problem: str, advice: str = "") -> DataError:
        place = f"{self.title}, column {column!r}, row {self.row_number(row)}"
        return DataError(f"{place}: {problem}. {advice}".rstrip())

    def column(self, name: str) -> pa.Array:
        self.require(name)
        return layout.whole(self.data[name])

    def require(self, name: str) -> None:
        names = self.data.column_names
        if name not in names:
            hint = suggestion(str(name), names) or f"Its columns are {names}."
            raise DataError(f"{self.title} has no column {name!r}. {hint}")

    def properties(
        self, chosen: Sequence[Column] | None, but: Sequence[str] = ()
    ) -> dict[str, Any]:
        """A copy of the chosen columns: Arrow may only wrap memory that its owner can edit."""
        held, but = columns_in(self.data), [*but, *self.declared.hidden]
        names = [n for n in held if n not in but] if chosen is None else column_names(chosen)
        for name in names:
            self.require(name)
        return copied_columns({name: held[name] for name in names})

    def key_width(self, name: str) -> int:
        """How many columns it has here. Edges that a graph looks up anew bring whole keys."""
        return 1 if name in self.data.column_names else len(key_columns(name))

    def keys(self, name: str) -> Keys:
        """A column of keys, nulls left in. It may share the memory of the user's table."""
        if self.key_width(name) > 1:
            return encoded([on_host(self.keys(part)) for part in key_columns(name)])
        self.require(name)
        column = columns_in(self.data)[name]
        if isinstance(column, DeviceArray) and (ready := as_keys(column)):
            return ready
        chunked = self.data[name]  # joining its chunks would copy even a single one
        keys = layout.whole(chunked.chunk(0) if chunked.num_chunks == 1 else chunked)
        if pa.types.is_dictionary(keys.type):
            keys = layout.whole(keys.dictionary).take(keys.indices)
        type_ = types.from_arrow(keys.type)
        if type_ is types.STRING:
            return keys
        if keys.null_count == len(keys):
            return pa.nulls(len(keys), pa.int64())
        if type_ is types.FLOAT:
            self._refuse_rounded(name, keys)
        if type_ in (types.INTEGER, types.FLOAT) or pa.types.is_decimal(keys.type):
            try:
                return keys.cast(pa.int64())
            except pa.ArrowInvalid:
                row = next(i for i, key in enumerate(keys.to_pylist()) if not _is_exact(key))
                problem = f"key {keys[row].as_py()!r} is not exactly a signed 64-bit integer"
                raise self.error(name, row, problem, _AS_STRINGS) from None
        row, found = pc.index(keys.is_valid(), True).as_py(), str(keys.type)
        if keys.type == OBJECTS:
            classes = {type(key).__name__ for key in keys.to_pylist() if key is not None}
            found = " and ".join(sorted(classes))
        raise self.error(name, row, f"keys must be integers or strings, not {found}", _AS_STRINGS)

    def _refuse_rounded(self, name: str, keys: pa.Array) -> None:
        """pandas turns integers into floats as soon as one is missing, which rounds long ones."""
        sizes = pc.abs(keys.cast(pa.float64()))
        rounded = pc.greater_equal(sizes, float(types.exact_below(keys.type)))
        if (row := pc.index(rounded, True).as_py()) >= 0:
            problem = f"key {keys[row].as_py()!r} is a float that is too large to be exact"
            raise self.error(name, row, problem, "Read the column as Int64 or as strings.")

    def refuse_duplicates(self, column: str, keys: Keys) -> None:
        found = factorised(keys) if isinstance(keys, DeviceArray) else None
        if found and len(found[0]) == len(keys):
            return
        keys = on_host(keys)
        if _are_distinct(keys):
            return
        first = pc.index_in(keys, keys).to_numpy()
        row = int(np.flatnonzero(first != np.arange(len(keys)))[0])
        earlier = self.row_number(int(first[row]))
        raise self.error(
            column, row, f"duplicate key {keys[row].as_py()!r}, first in row {earlier}"
        )

    def refuse_nulls(self, name: str, values: Keys, what: str, advice: str = "") -> None:
        if values.null_count:
            row = pc.index(on_host(values).is_null(), True).as_py()
            count = f"{values.null_count:,} of {len(values):,} rows"
            raise self.error(name, row, f"the {what} is null ({count})", advice)


def resolved(spec: Spec) -> Spec:
    """With the names that the columns have in its table, which has been read."""
    table: InputTable = spec.table

    def columns(field: str) -> Any:
        return [*map(table.declared.resolve, key_columns(getattr(spec, field)))]

    if spec.properties is not None:
        spec = replace(spec, properties=[*map(table.resolve, column_names(spec.properties))])
    fields = ("key",) if isinstance(spec, Nodes) else ("source", "target")
    return replace(spec, **dict(zip(fields, map(columns, fields), strict=True)))


def listed(names: str | Sequence[str] | None) -> tuple[str, ...]:
    return (names,) if isinstance(names, str) else tuple(names or ())


def _are_distinct(keys: pa.Array) -> bool:
    if keys.type != pa.int64() or keys.null_count:
        return bool(pc.count_distinct(keys).as_py() == len(keys))
    ordered = np.sort(keys.to_numpy())  # several times as fast as hashing them
    return not (ordered[1:] == ordered[:-1]).any()


def _is_exact(key: float | None) -> bool:
    return key is None or (abs(key) < 2**63 and key == int(key))


def read_table(
    table: Any,
    title: str,
    keys: Sequence[KeyColumns] = (),
    names: Sequence[Column] = (),
    memory: Memory | None = None,
    *,
    no_others: bool = False,
) -> InputTable:
    """Read anything that counts as a table. The caller will ask for `keys` and `names`.

    Columns that are in `memory` already stay there.
    """
    if isinstance(table, InputTable):
        return table
    key_names, others = [*map(key_name, keys)], column_names(names)
    try:
        file = read_file(table, title, key_names, others, no_others) if is_file(table) else None
        wanted = {*key_columns(*key_names), *others}
        only = wanted if no_others and not (file and file.is_text) else None
        columns = columns_of(file.data if file else table, title, memory or Memory(), only)
        if len(by_name := dict(columns)) < len(columns):
            given = [name for name, _ in columns]
            repeated = next(name for name in given if given.count(name) > 1)
            raise DataError(f"{title} has more than one column called {repeated!r}.")
        if file is None:
            return InputTable(title, table_of(by_name))
        return InputTable(
            title, table_of(by_name), (), file.is_text, file.written, file.declared, file.currencies
        )
    except DataError:
        raise
    except (pa.ArrowException, OSError, ValueError, TypeError, OverflowError) as error:
        raise DataError(f"{title} cannot be read: {error}") from error
