"""The rows below the header, as columns of strings."""

from __future__ import annotations

import csv
import io
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import reduce

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from graphreplay.common.errors import DataError
from graphreplay.io.files.heading import Heading
from graphreplay.io.files.numbers import is_number
from graphreplay.io.files.options import Csv, option
from graphreplay.io.files.plain import may_hold_spaces
from graphreplay.io.files.quoting import Quoting
from graphreplay.io.files.records import ALIGNED, CsvRecord, offset_of, records, shown

_BLOCK, _LARGEST_BLOCK = 1 << 20, 1 << 30


class Body:
    def __init__(self, data: bytes, heading: Heading, options: Csv, title: str) -> None:
        self._data, self._heading, self._options, self._title = data, heading, options, title
        self._start = offset_of(data, heading.body_line)
        self._has_quotes = (
            bool(options.quote) and data.find(options.quote.encode(), self._start) >= 0
        )
        self._quoting = Quoting(heading.delimiter, options.quote)
        if self._has_quotes and self._quotes_mean_text():
            self._data = self._quoting.with_literals(data, self._start)
        self.has_literals = self._data is not data

    def _quotes_mean_text(self) -> bool:
        """A program that quotes its header may quote everything, and so its nulls too."""
        heading, quote = self._heading, self._options.quote.encode()
        quotes_header = self._data.startswith(quote, offset_of(self._data, heading.line))
        is_declared = any(one.role or one.type for one in heading.fields)
        return "" not in self._options.nulls and (is_declared or not quotes_header)

    def columns(self) -> list[pa.ChunkedArray]:
        """One for each of the heading's fields. An empty cell is null."""
        table = self._regular()
        if table is None:
            table = self._parse(pa.py_buffer(self._mended()), len(self._heading.fields), True)
        return list(self._without_fillers(table).columns)

    def line_of(self, column: int, value: str) -> int:
        """Where a value first stands."""
        rows = (row for row in self._records() if column < len(row.cells))
        found = (row.line for row in rows if row.cells[column].strip() == value.strip())
        return next(found, self._heading.body_line)

    def padded_in_quotes(self) -> pa.Array:
        """The values that have spaces at an end, and stand in quotes somewhere."""
        quoted = self._quoting.contents(self._data, self._start) if self._has_quotes else ()
        return pa.array([value for value in quoted if value != value.strip()], pa.string())

    def _regular(self) -> pa.Table | None:
        """None unless the quotes are sound and all rows have the same number of cells."""
        named = len(self._heading.fields)
        with ThreadPoolExecutor(1) as pool, suppress(pa.ArrowInvalid):
            check = self._has_quotes and pool.submit(
                self._quoting.is_sound, self._data, self._start
            )
            table = self._parse(pa.py_buffer(self._data)[self._start :], self._heading.width)
            is_spare = (column.null_count == len(table) for column in table.columns[named:])
            if all(is_spare) and (not check or check.result()):
                return table.select(range(named))
        return None

    def _parse(self, data: pa.Buffer, width: int, is_mended: bool = False) -> pa.Table:
        schema = pa.schema((str(number), pa.string()) for number in range(width))
        if not data.size:
            return schema.empty_table()
        block = min(data.size + 1, _LARGEST_BLOCK) if is_mended else _BLOCK  # a row may be long
        return pyarrow.csv.read_csv(
            pa.BufferReader(data),
            pyarrow.csv.ReadOptions(column_names=schema.names, block_size=block),
            pyarrow.csv.ParseOptions(
                delimiter=self._heading.delimiter,
                quote_char='"' if is_mended else self._options.quote or False,
                newlines_in_values=self._has_quotes or is_mended,
            ),
            pyarrow.csv.ConvertOptions(
                column_types=schema,
                null_values=["", *self._options.nulls],
                strings_can_be_null=True,
                check_utf8=False,
            ),
        )

    def _mended(self) -> bytes:
        """The rows again, without what surely means nothing. Anything else is an error."""
        if self._has_quotes and not self._quoting.is_sound(text := self._unpadded()):
            raise self._quoting.fault(text, self._heading.body_line, self._title)
        width, output = len(self._heading.fields), io.StringIO()
        writer = csv.writer(output, delimiter=self._heading.delimiter)
        for row in self._records():
            if row.width <= width <= len(row.cells):
                writer.writerow(row.cells[:width])
            elif not row.is_comment:
                raise self._ragged(row, width)
        return output.getvalue().encode()

    def _unpadded(self) -> bytes:
        text = self._data[self._start :]
        is_tidy = not self._has_quotes or self._quoting.is_sound(text)
        return text if is_tidy else self._quoting.unpadded(text)

    def _records(self) -> Iterator[CsvRecord]:
        heading = self._heading
        return records(self._unpadded(), heading.delimiter, self._options.quote, heading.body_line)

    def _ragged(self, row: CsvRecord, width: int) -> DataError:
        delimiter = self._heading.delimiter
        count, advice = len(row.cells), "Complete the row, or remove it."
        if row.width > width:
            count, advice = row.width, f"Put quotes around a cell that holds {delimiter!r}."
        if row.seems_aligned(delimiter) or self._heading.seems_aligned:
            advice += f" {ALIGNED}"
        elif self._options.delimiter is None:
            other = option("delimiter", ";" if delimiter == "," else ",")
            advice += f" If {delimiter!r} is not the delimiter, give that, as in {other}."
        return DataError(
            f"{self._title}, line {row.line}: {shown(delimiter.join(row.cells))} has {count} "
            f"cell{'s' * (count != 1)}, but the header has {width}. {advice}"
        )

    def _without_fillers(self, table: pa.Table) -> pa.Table:
        """Spreadsheets save an empty row as delimiters, and joined files repeat their header."""
        if all(map(_has_blanks, table.columns)):
            filled = (pc.match_substring_regex(c, r"\S").fill_null(False) for c in table.columns)
            table = table.filter(reduce(pc.or_, filled))
        written = self._heading.written[: table.num_columns]
        if (
            len(written) > 1
            and written[-1]
            and not all(map(is_number, written))  # under the names 0 and 1, that may be an edge
            and pc.index(table.columns[-1], written[-1]).as_py() >= 0
        ):
            cells = (pc.utf8_ltrim(column.fill_null(""), "\ufeff") for column in table.columns)
            table = table.filter(reduce(pc.or_, map(pc.not_equal, cells, written)))
        return table


def _has_blanks(column: pa.ChunkedArray) -> bool:
    return bool(
        column.null_count or (may_hold_spaces(column) and pc.any(pc.utf8_is_space(column)).as_py())
    )
