"""JSON Lines, read by Arrow, but with every string and every long number as it is written."""

from __future__ import annotations

import json
import re
from bisect import bisect_left
from collections.abc import Iterator
from decimal import Decimal
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.json

from graphreplay.common.errors import DataError, warn
from graphreplay.io.files.options import Csv, option
from graphreplay.io.files.records import abbreviated, as_utf8

_LARGEST_BLOCK = 1 << 30
_LONG_NUMBER = re.compile(rb"[:,\[]\s*(-?(?=[\d.]{16})\d+(?:\.\d+)?(?:[eE][-+]?\d{1,3})?)(?![\w.])")
_AS_LINES = "as pandas writes with to_json(orient='records', lines=True)"
_ONE_PER_LINE = f"Give each row as an object on a line, {_AS_LINES}."


def read_json_lines(data: bytes, options: Csv, title: str) -> pa.Table:
    if not (data := as_utf8(data, options.encoding, title)).strip():
        raise DataError(f"{title} is empty.")
    try:
        table = _parsed(data)
    except pa.ArrowInvalid:
        raise _error(data, title) from None
    if len(table) == 1 and {pa.types.is_struct(field.type) for field in table.schema} == {True}:
        raise DataError(f"{title} is one JSON object of columns. {_ONE_PER_LINE}")
    # Arrow takes strings for timestamps, and then drops their offsets.
    if (schema := pa.schema(map(_with_strings, table.schema))) != table.schema:
        table = _parsed(data, schema)

    texts = [name for name in table.column_names if name in options.text]
    for name, number in _rounded(table.drop_columns(texts), data):
        texts.append(name)
        warn(
            f"{title}, column {name!r}: {abbreviated(number)} would lose digits as a float, so "
            f"the column's numbers are text. Give {option('text', [name])} if text is meant."
        )
    if texts:
        rows = [*_as_written(data.decode())]
        for name in texts:
            column = pa.array([row.get(name) for row in rows])
            table = table.set_column(table.column_names.index(name), name, column)
    return table


def is_rounded(number: str) -> bool:
    """Whether a float would lose some of its digits. That of 0.1 is 0.10000000000000001 too."""
    if repr(value := float(number)) == number:
        return False
    written = Decimal(number)
    if number.lstrip("-").isdigit():
        return abs(written) > 2**53
    digits = len(written.as_tuple().digits)
    return written != Decimal(repr(value)) and written != Decimal(f"{value:.{digits - 1}e}")


def _parsed(data: bytes, schema: pa.Schema | None = None) -> pa.Table:
    """In one block, so that Arrow says the same of a row wherever it stands."""
    reading = pyarrow.json.ReadOptions(block_size=min(len(data) + 1, _LARGEST_BLOCK))
    parsing = pyarrow.json.ParseOptions(explicit_schema=schema)
    return pyarrow.json.read_json(pa.BufferReader(data), reading, parsing)


def _with_strings(field: pa.Field) -> pa.Field:
    if pa.types.is_struct(field.type):
        return field.with_type(pa.struct(map(_with_strings, field.type)))
    if pa.types.is_list(field.type):
        return field.with_type(pa.list_(_with_strings(field.type.value_field)))
    return field.with_type(pa.string()) if pa.types.is_timestamp(field.type) else field


def _rounded(table: pa.Table, data: bytes) -> Iterator[tuple[str, str]]:
    """Each column in which Arrow has rounded a number, and one such number."""
    floats = {name: leaves for name in table.column_names if (leaves := [*_floats(table[name])])}
    numbers = map(bytes.decode, {*_LONG_NUMBER.findall(data)}) if floats else ()
    lost = {float(number): number for number in numbers if is_rounded(number)}
    for name, leaves in floats.items() if lost else ():
        found = (leaf.filter(pc.is_in(leaf, pa.array([*lost]))) for leaf in leaves)
        if (values := next(filter(len, found), None)) is not None:
            yield name, lost[values[0].as_py()]


def _floats(column: pa.ChunkedArray) -> Iterator[pa.ChunkedArray]:
    """Also those inside lists and objects."""
    if pa.types.is_floating(column.type):
        yield column
    elif pa.types.is_list(column.type):
        yield from _floats(pc.list_flatten(column))
    elif pa.types.is_struct(column.type):
        for child in column.flatten():
            yield from _floats(child)


def _as_written(text: str) -> Iterator[dict[str, Any]]:
    """The rows with numbers as strings. As for Arrow, one may take several lines."""
    decoder, end, filled = json.JSONDecoder(parse_int=str, parse_float=str), 0, re.compile(r"\S")
    while start := filled.search(text, end):
        row, end = decoder.raw_decode(text, start.start())
        yield row


def _error(data: bytes, title: str) -> DataError:
    """Arrow names no line, so this finds the fewest lines that it refuses."""
    if data.lstrip().startswith(b"["):
        return DataError(f"{title} is a JSON array. {_ONE_PER_LINE}")
    lines = data.splitlines(keepends=True)

    def refusal(count: int) -> str:
        try:
            _parsed(b"{}\n" + b"".join(lines[:count]))
        except pa.ArrowInvalid as error:
            return str(error)
        return ""

    line = bisect_left(range(len(lines)), True, key=lambda count: bool(refusal(count)))
    place, text = f"{title}, line {line}", abbreviated(lines[line - 1].decode().strip())
    if changed := re.search(r"Column\(/(.+)\) changed from (\w+) to (\w+)", refusal(line)):
        return DataError(
            f"{place}, column {changed[1]!r}: its values change from {changed[2]} to "
            f"{changed[3]}. Give them one type, or read the file into a frame."
        )
    return DataError(
        f"{place}: {text} cannot be read ({refusal(line)}). Each line must be one JSON object, "
        f"{_AS_LINES}, with null for NaN, and quotes around an integer of over 64 bits."
    )
