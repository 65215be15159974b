"""A file of delimited text as a table."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from functools import cache

import pyarrow as pa

from graphreplay.errors import DataError, warn
from graphreplay.storage.files.cells import Body
from graphreplay.storage.files.columns import ColumnReader
from graphreplay.storage.files.contents import Contents
from graphreplay.storage.files.decoding import as_utf8
from graphreplay.storage.files.heading import find_heading
from graphreplay.storage.files.options import Csv, option
from graphreplay.storage.files.records import shown
from graphreplay.storage.files.spelling import (
    CellError,
    Cells,
    Reading,
    Stray,
    Typed,
    first_without,
)
from graphreplay.storage.naming import unused

_TOTAL = re.compile(r"((grand |sub)?totals?|sum|summe|gesamt):?", re.IGNORECASE)


def read_text(
    data: bytes,
    options: Csv,
    title: str,
    keys: Sequence[str],
    names: Sequence[str],
    no_others: bool,
) -> Contents:
    data = as_utf8(data, options.encoding, title)
    heading = find_heading(data, options, title, keys, names)
    body = Body(data, heading, options, title)
    cells, kept = body.columns(), {name.strip().casefold() for name in options.text}
    numbers = _numbered(heading.names, cells)

    def place(name: str, value: str) -> str:
        return (
            f"{title}, line {body.line_of(numbers[name], value)}, column {name!r}: {shown(value)}"
        )

    @contextmanager
    def blame(name: str) -> Iterator[None]:
        try:
            yield
        except CellError as error:
            advice = f"Give {' or '.join(error.options)}. " if error.options else ""
            advice += f"To keep the column as it is written, give {option('text', [name])}."
            raise DataError(f"{place(name, error.value)} {error.problem}. {advice}") from None

    first = next(iter(numbers), None)
    if first is not None and first.casefold() not in kept:
        with blame(first):
            _refuse_total([cells[number] for number in numbers.values()])

    asked = {*keys, *names}
    used = asked if no_others and asked <= numbers.keys() else numbers.keys()
    readings: dict[str, Reading] = {}
    with ThreadPoolExecutor(pa.cpu_count()) as pool:
        reader = ColumnReader(options, heading.delimiter, cache(body.padded_in_quotes), pool)
        for name, number in numbers.items():
            read = (
                Typed if name.casefold() in kept else reader.keys if name in keys else reader.values
            )
            # An unused column is read all the same, as it may settle a doubt about another.
            with blame(name) if name in used else suppress(CellError):
                readings[name] = read(cells[number])

    evident = {one.shows for one in readings.values() if isinstance(one, Typed) and one.shows}
    columns = {}
    for name, reading in ((name, one) for name, one in readings.items() if name in used):
        with blame(name):
            typed = reading if isinstance(reading, Typed) else reading(evident)
        columns[name] = typed.values
        if typed.stray:
            warn(f"{place(name, typed.stray.value)} {_why_text(name, typed.stray)}")
    guessed = (name for name, column in columns.items() if column.type != pa.string())
    written = {name: reader.trimmed(cells[numbers[name]]) for name in guessed if name not in keys}
    return Contents(pa.table(columns), is_text=True, written=written)


def _why_text(name: str, stray: Stray) -> str:
    keep = f"{option('text', [name])} if text is meant."
    if stray.unlike is None:
        return f"would lose something as a number, so all of the column is text. Give {keep}"
    return (
        f"is not a {stray.unlike} like most of the column, so all of it is text. "
        f"Give {option('nulls', [stray.value])} if that is a missing value, or {keep}"
    )


def _refuse_total(cells: list[Cells]) -> None:
    if len(cells) > 1 and len(cells[0]) > 1:
        word, *sums = ((column[-1].as_py() or "").strip() for column in cells)
        if _TOTAL.fullmatch(word) and not any(map(str.isalpha, "".join(sums))):
            raise CellError(word, "seems to start a row of totals. If so, remove that row")


def _numbered(names: list[str], cells: list[Cells]) -> dict[str, int]:
    """The place of each column that is kept. pandas and R save row numbers with no name."""
    numbers = {}
    for number, (name, column) in enumerate(zip(names, cells, strict=True)):
        if not name and first_without(column, r"\s*" if number else r"\d*") is not None:
            name = unused(f"column{number + 1}", names)
        if name:
            numbers[name] = number
    return numbers
