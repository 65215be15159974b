"""A sheet of a workbook. Its cells are spelled as CSV, so its rows are read as a CSV file's are."""

from __future__ import annotations

import datetime as dt
import io
import re
import warnings
from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import replace
from itertools import accumulate, chain, zip_longest
from typing import Any

import pyarrow as pa

from graphreplay.common.errors import DataError, suggestion, warn
from graphreplay.io.composite_keys import key_columns
from graphreplay.io.files.cells import MISSING_WORDS, first_with, first_without
from graphreplay.io.files.formats import library
from graphreplay.io.files.header import find_header
from graphreplay.io.files.numbers import AMOUNT, NEGATIVE, NUMBER
from graphreplay.io.files.options import Csv, option
from graphreplay.io.files.reader import Contents, read_csv
from graphreplay.io.files.records import offset_of

_Rows = list[Sequence[Any]]
"""Of openpyxl's cells."""

_NEEDS_QUOTES = re.compile('[",\r\n]')
_AMBIGUOUS = re.compile(r"\s*-?[1-9]\d{0,2}[.,]\d{3}\s*")


def read_workbook(
    data: bytes,
    options: Csv,
    title: str,
    keys: Sequence[str],
    names: Sequence[str],
    no_others: bool,
) -> Contents:
    sheet, rows = _chosen_sheet(data, options.sheet, title)
    title = f"{title}, sheet {sheet!r}"
    if any(cell.data_type == "f" for row in rows for cell in row):
        formulas, rows = rows, _sheets(data, title, sheet, results=True)[sheet]
        _refuse_uncalculated(formulas, rows, title)

    width = max(map(len, rows))
    lines = [_line(row, width, options.decimal or ".") for row in rows]
    text = b"\n".join(lines)
    options = replace(options, delimiter=",", quote='"', escape=None, encoding=None)
    header = find_header(text, options, title, keys, names)
    starts = [0, *accumulate(len(line) + 1 for line in lines)]  # a cell may hold a line end
    body = rows[bisect_left(starts, offset_of(text, header.body_line)) :]

    texts = [*options.text]
    for field, column in zip(header.fields, zip_longest(*body), strict=False):
        if field.name and not field.type and field.name not in options.text:
            no_value = {"", field.written, *options.nulls, *MISSING_WORDS}
            cells = [cell for cell in column if cell and _spelled(cell).strip() not in no_value]
            is_wanted = field.name in names or not no_others
            is_property = is_wanted and field.name not in key_columns(*keys)
            if _stays_text(cells, field.name, options, title, is_property):
                texts.append(field.name)
    return read_csv(text, replace(options, text=texts), title, keys, names, no_others)


def _chosen_sheet(data: bytes, wanted: str | None, title: str) -> tuple[str, _Rows]:
    filled = _sheets(data, title, wanted)
    if not filled:
        raise DataError(f"{title}{f', sheet {wanted!r}' if wanted else ''} is empty.")
    if len(filled) > 1:
        raise DataError(
            f"{title} has the sheets {[*filled]}. "
            f"Name the one to read, as in {option('sheet', next(iter(filled)))}."
        )
    return filled.popitem()


def _sheets(data: bytes, title: str, only: str | None, results: bool = False) -> dict[str, _Rows]:
    """Those that are not empty, with either their formulas or the `results` of those."""
    openpyxl, found = library("openpyxl", "xlsx", title), {}
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", module="openpyxl")  # of what saving it would lose
            book = openpyxl.load_workbook(io.BytesIO(data), read_only=True, data_only=results)
            for sheet in (sheet for sheet in book.worksheets if only in (None, sheet.title)):
                sheet.reset_dimensions()  # some programs declare too few rows
                found[sheet.title] = [*sheet.rows]
    except Exception as error:  # openpyxl lets those of the ZIP and XML readers through
        raise DataError(f"{title} cannot be read as a workbook: {error}") from error
    if only is not None and not found:
        hint = suggestion(only, book.sheetnames) or f"Its sheets are {book.sheetnames}."
        raise DataError(f"{title} has no sheet {only!r}. {hint}")
    return {
        name: rows
        for name, rows in found.items()
        if results or any(cell.value is not None for row in rows for cell in row)
    }


def _refuse_uncalculated(formulas: _Rows, results: _Rows, title: str) -> None:
    for formula, result in zip(chain(*formulas), chain(*results), strict=True):
        if formula.data_type == "f" and result.value is None and result.data_type == "n":
            raise DataError(
                f"{title}, cell {formula.coordinate} has a formula with no saved result. "
                "Open the workbook in a spreadsheet program, and save it again."
            )


def _stays_text(cells: list[Any], name: str, options: Csv, title: str, is_property: bool) -> bool:
    """Whether a column's numbers are all stored as text, as codes such as 1.10 are on purpose."""
    texts = [cell for cell in cells if isinstance(cell.value, str)]
    if not texts or (options.decimal and is_property):
        return False
    decimals = " or ".join(option("decimal", mark) for mark in ".,")
    advice = f"Give {decimals} if numbers are meant, or else {option('text', [name])}."
    if len(texts) < len(cells):
        # The other numbers were not typed as they are spelled here, so they show no decimal mark.
        for cell in texts if is_property else ():
            if _AMBIGUOUS.fullmatch(cell.value):
                raise DataError(
                    f"{title}, cell {cell.coordinate}: {cell.value!r} is text among numbers, and "
                    f"may be above a thousand or not. {advice}"
                )
        return False
    values = pa.chunked_array([[cell.value.strip() for cell in texts]])
    if first_without(values, f"{NUMBER}|{NEGATIVE}|{AMOUNT}") is not None:
        return False
    if is_property and first_with(values, r"(0|\+)\d+|\d{16,}") is None:
        warn(
            f"{title}, cell {texts[0].coordinate}: {texts[0].value!r} is a number stored as "
            f"text, so the column {name!r} is text. {advice}"
        )
    return True


def _line(row: Sequence[Any], width: int, decimal: str) -> bytes:
    return ",".join(
        [*(_quoted(cell, decimal) for cell in row), *[""] * (width - len(row))]
    ).encode()


def _quoted(cell: Any, decimal: str) -> str:
    """A float takes the mark that it will be read with, or else 1.234 would be above a thousand."""
    text = str(cell.value).replace(".", decimal) if type(cell.value) is float else _spelled(cell)
    return '"' + text.replace('"', '""') + '"' if _NEEDS_QUOTES.search(text) else text


def _spelled(cell: Any) -> str:
    match value := cell.value:
        case None:
            return ""
        case str():
            return "" if cell.data_type == "e" and value == "#N/A" else value
        case bool():
            return str(value).lower()
        case int() if not cell.number_format.strip("0"):  # the format 000 shows 7 as 007
            return f"{value:0{len(cell.number_format)}}"
        case dt.datetime() if value.time() == dt.time() and "h" not in cell.number_format.lower():
            return value.date().isoformat()
        case dt.timedelta():
            return f"PT{value.total_seconds():.15g}S"
    return str(value)
