"""Casting new rows to the column types of the tables that they join, so that the schema holds."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from decimal import Decimal
from itertools import combinations
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from graphreplay.common import types
from graphreplay.common.errors import DataError
from graphreplay.io.conversion import takeable
from graphreplay.io.files import MISSING_WORDS, option
from graphreplay.io.tables import InputTable
from graphreplay.storage import objects, offsets, subsets
from graphreplay.storage.device import DeviceArray, columns_in, on_host, table_of
from graphreplay.storage.tables import NodeTable, Table


def coerced(table: InputTable, old: Table, key: str | None = None) -> InputTable:
    """Types that the new rows leave open: of columns with no value, and of a text file's cells.

    `key` is the column with the keys, if `old` is a table of nodes.
    """
    before = {field.name: field.type for field in old.properties.schema}
    if key is not None and isinstance(old, NodeTable) and old.size:
        before[key] = old.key_column.type
    return _retyped(table, before)


def unified(tables: Sequence[InputTable]) -> list[InputTable]:
    """Tables of one label or type. A text file's column is strings if it is so in another."""
    if len(tables) < 2 or not any(table.is_text for table in tables):
        return list(tables)
    known: dict[str, pa.DataType] = {}
    for table in tables:
        for name, column in columns_in(table.data).items():
            if not _is_blank(table, column) and (name not in known or _is_string(column.type)):
                known[name] = column.type
    known |= {name: pa.string() for name in known if _mixes_currencies(tables, name)}
    return [_retyped(table, known) if table.is_text else table for table in tables]


def _mixes_currencies(tables: Sequence[InputTable], name: str) -> bool:
    return len({table.currencies.get(name) for table in tables} - {None}) > 1


def appended_currencies(old: Table, tables: Sequence[InputTable]) -> dict[str, str]:
    """The sign of each column of amounts, once these tables are appended to `old`."""
    known = {name: sign for name, sign in old.currencies.items() if name in old.types}
    for table in tables:
        for name, sign in table.currencies.items():
            if known.setdefault(name, sign) != sign:
                raise DataError(
                    f"{table.title}, column {name!r} cannot be appended: its amounts are in "
                    f"{sign}, and the graph's in {known[name]}. Convert them, or load every "
                    f"file with {option('text', [name])}."
                )
    return known


def _retyped(table: InputTable, wanted: Mapping[str, pa.DataType]) -> InputTable:
    columns = dict(columns_in(table.data))
    for name in columns.keys() & wanted.keys():
        column, type_ = columns[name], wanted[name]
        if isinstance(column, DeviceArray):
            continue
        if column.null_count == len(column):
            columns[name] = pa.nulls(len(column), type_)
        elif not table.is_text or name in table.declared.typed or pa.types.is_null(type_):
            continue
        elif _is_string(type_):
            columns[name] = table.as_written(name)
        elif _is_blank(table, column):
            columns[name] = pa.nulls(len(column), type_)
        elif name in table.written:
            with suppress(pa.ArrowException, ArithmeticError, TypeError):
                columns[name] = _numbers_as(table, name, type_)
    currencies = {n: s for n, s in table.currencies.items() if not _is_string(columns[n].type)}
    return replace(table, data=table_of(columns), currencies=currencies)


def _numbers_as(table: InputTable, name: str, type_: pa.DataType) -> Any:
    column = table.data[name]
    if pa.types.is_integer(column.type) and pa.types.is_floating(type_):
        return column.cast(pa.float64())
    if pa.types.is_floating(column.type) and pa.types.is_decimal(type_):
        return _decimals(pc.if_else(column.is_valid(), table.as_written(name), None))
    return column


def _decimals(column: Any) -> pa.Array:
    return pa.array([None if cell is None else Decimal(str(cell)) for cell in column.to_pylist()])


def _is_string(type_: pa.DataType) -> bool:
    return types.from_arrow(type_) is types.STRING


def _is_blank(table: InputTable, column: Any) -> bool:
    """Whether it says nothing of its type. In a text file, NA alone may be a missing number."""
    if column.null_count == len(column):
        return True
    if not (table.is_text and _is_string(column.type)):
        return False
    return bool(pc.all(pc.is_in(column.drop_null(), pa.array(["", *MISSING_WORDS]))).as_py())


def concatenated(title: str, parts: Sequence[tuple[int, Mapping[str, Any]]]) -> dict[str, Any]:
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
            problem = f"{title}, column {name!r} cannot be appended: no one type holds {kinds}."
            has_strings = any(_is_string(piece.type) for piece in pieces)
            raise DataError(f"{problem} {text_advice(name)}" if has_strings else problem) from None
    return columns


def text_advice(*names: str) -> str:
    return (
        f"Convert one side. To load a CSV file's digits as strings, give {option('text', names)}."
    )


def _joined(pieces: list[Any]) -> pa.ChunkedArray:
    dicts = [piece.type for piece in pieces if "struct" in str(piece.type)]
    dicts_differ = not all(types.are_alike(a, b) for a, b in combinations(dicts, 2))
    if dicts_differ or any(piece.type == objects.OBJECTS for piece in pieces):
        pieces = [
            p if p.type == objects.OBJECTS else objects.column_of(p.to_pylist()) for p in pieces
        ]
    if len({piece.type for piece in pieces}) > 1:
        pieces = subsets.with_intervals(offsets.aligned(pieces))
        pieces = [_cast_like(piece, pieces[0].type) for piece in pieces]
    if len({piece.type for piece in pieces}) > 1:
        pieces = [pa.nulls(len(p)) if p.null_count == len(p) else p for p in pieces]
        pieces = [
            p.cast(p.type.value_type) if pa.types.is_dictionary(p.type) else p for p in pieces
        ]
    tables = [pa.table({"column": piece}) for piece in pieces]
    return takeable(pa.concat_tables(tables, promote_options="permissive")[0])


def _cast_like(piece: Any, type_: pa.DataType) -> Any:
    """As `type_`, if that changes no value. Whole floats count as integers, as pandas makes them
    of integers that have gaps."""
    if piece.type == type_:
        return piece
    if piece.null_count == len(piece):
        return pa.nulls(len(piece), type_)
    if pa.types.is_decimal(type_) and piece.type in (pa.int64(), pa.float64()):
        # Widened to floats, the decimals that are there would no longer be exact.
        with suppress(pa.ArrowException, TypeError):
            piece = _decimals(piece)
    given, wanted = types.from_arrow(piece.type), types.from_arrow(type_)
    is_alike = given == wanted or {given, wanted} <= types.NUMERIC or _same_zone(given, wanted)
    if is_alike and not pa.types.is_dictionary(type_):
        with suppress(pa.ArrowException):
            if (cast := piece.cast(type_)).cast(piece.type).equals(piece):
                return cast
    return piece


def _same_zone(a: types.Type, b: types.Type) -> bool:
    return isinstance(a, types.Timestamp) and isinstance(b, types.Timestamp) and a.zone == b.zone
