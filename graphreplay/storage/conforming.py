"""Fresh rows in the column types of the table that they join, so that the schema holds."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

import pyarrow as pa

from graphreplay.errors import DataError
from graphreplay.storage import objects, types
from graphreplay.storage.device import DeviceArray, held_in, on_host, table_of
from graphreplay.storage.store import Table
from graphreplay.storage.tables import Input

_FROM_DIGITS: dict[types.Type, pa.DataType] = {
    types.STRING: pa.large_string(),
    types.FLOAT: pa.float64(),
}


def conformed(table: Input, old: Table) -> Input:
    """Types that the new rows leave open: of columns with no value, and of a text file's digits."""
    columns, before = dict(held_in(table.data)), old.properties.schema
    for name in columns.keys() & before.names:
        column, type_ = columns[name], before.field(name).type
        if isinstance(column, DeviceArray):
            continue
        if column.null_count == len(column):
            columns[name] = pa.nulls(len(column), type_)
        elif table.is_text and pa.types.is_integer(column.type):
            with suppress(pa.ArrowInvalid):
                columns[name] = column.cast(_FROM_DIGITS.get(old.types[name], column.type))
    return replace(table, data=table_of(columns))


def stacked(title: str, parts: Sequence[tuple[int, Mapping[str, Any]]]) -> dict[str, Any]:
    """Sets of columns end to end, each given with its length. What one lacks is null there."""
    columns = {}
    for name in dict.fromkeys(name for _, part in parts for name in part):
        pieces = [on_host(part[name]) if name in part else pa.nulls(size) for size, part in parts]
        try:
            columns[name] = _joined(pieces)
        except pa.ArrowException:
            kinds = " and ".join(
                dict.fromkeys(str(p.type) for p in pieces if p.null_count < len(p))
            )
            raise DataError(
                f"{title}, column {name!r} cannot be appended: no one type holds {kinds}."
            ) from None
    return columns


def _joined(pieces: list[Any]) -> pa.ChunkedArray:
    if any(piece.type == objects.OBJECTS for piece in pieces):
        pieces = [objects.column_of(piece.to_pylist()) for piece in pieces]
    if len({piece.type for piece in pieces}) > 1:
        pieces = [_like(piece, pieces[0].type) for piece in pieces]
    if len({piece.type for piece in pieces}) > 1:
        pieces = [
            p.cast(p.type.value_type) if pa.types.is_dictionary(p.type) else p for p in pieces
        ]
    tables = [pa.table({"column": piece}) for piece in pieces]
    return pa.concat_tables(tables, promote_options="permissive")[0]


def _like(piece: Any, type_: pa.DataType) -> Any:
    """As `type_`, if that changes no value. Whole floats count as integers, as pandas makes them
    of integers that have gaps."""
    if piece.null_count == len(piece):
        return pa.nulls(len(piece), type_)
    given, wanted = types.from_arrow(piece.type), types.from_arrow(type_)
    is_alike = given == wanted or {given, wanted} <= types.NUMERIC or _same_clock(given, wanted)
    if is_alike and not pa.types.is_dictionary(type_):
        with suppress(pa.ArrowException):
            if (cast := piece.cast(type_)).cast(piece.type).equals(piece):
                return cast
    return piece


def _same_clock(a: types.Type, b: types.Type) -> bool:
    both = isinstance(a, types.Timestamp) and isinstance(b, types.Timestamp)
    return both and (a.zone is None) == (b.zone is None)  # type: ignore[union-attr]
