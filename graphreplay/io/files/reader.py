"""A file of delimited text as a table: the rows below its header, and then their types."""

from __future__ import annotations

import csv
import io
import re
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from functools import cache, reduce

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from graphreplay.common.errors import DataError, warn
from graphreplay.io.composite_keys import key_columns
from graphreplay.io.files.bulk_load import (
    Declarations,
    FieldRole,
    HeaderField,
    colon_advice,
    declarations_of,
    label_lists,
)
from graphreplay.io.files.cells import (
    NULL_MARKER,
    CellError,
    Cells,
    Inference,
    Outlier,
    TypedColumn,
    first_where,
    first_without,
    may_hold_spaces,
    without,
)
from graphreplay.io.files.dates import serial_date
from graphreplay.io.files.header import Header, find_header
from graphreplay.io.files.inference import ColumnReader
from graphreplay.io.files.numbers import is_number
from graphreplay.io.files.options import Csv, option
from graphreplay.io.files.records import (
    ALIGNED,
    LITERAL,
    CsvRecord,
    Quoting,
    abbreviated,
    as_utf8,
    offset_of,
    records,
    without_escapes,
)
from graphreplay.io.naming import unused

_TOTAL = re.compile(r"((grand |sub)?totals?|sum|summe|gesamt):?", re.IGNORECASE)


_BLOCK, _LARGEST_BLOCK = 1 << 20, 1 << 30


@dataclass(frozen=True)
class Contents:
    data: pa.Table
    is_text: bool = False
    """Whether its types were inferred and its names typed by hand, as in a CSV file."""
    written: Mapping[str, pa.ChunkedArray] = field(default_factory=dict)
    """The cells of the columns that are neither keys nor strings, in case they prove to be text."""
    declared: Declarations = field(default_factory=Declarations)
    currencies: Mapping[str, str] = field(default_factory=dict)
    """The sign that was dropped from each column of amounts."""


def read_csv(
    data: bytes,
    options: Csv,
    title: str,
    keys: Sequence[str],
    names: Sequence[str],
    no_others: bool,
) -> Contents:
    reader = _CsvReader(as_utf8(data, options.encoding, title), options, title, keys, names)
    return reader.read(names if no_others else None)


class _CsvReader:
    """A file's named columns as strings, on their way to their types."""

    def __init__(
        self, data: bytes, options: Csv, title: str, keys: Sequence[str], names: Sequence[str]
    ) -> None:
        header = find_header(data, options, title, keys, names)
        keys = key_columns(*keys)
        if options.escape:
            data = without_escapes(data, header.delimiter, options.quote, options.escape)
            options = replace(options, quote=options.quote or '"', escape=None)
        self._options, self._title, self._header = options, title, header
        self._body = _CsvBody(data, header, options, title)
        cells, literals = self._body.columns()
        self._numbers = _column_numbers(header.fields, cells)
        self._fields = {name: header.fields[n] for name, n in self._numbers.items()}
        self._cells = {name: cells[n] for name, n in self._numbers.items()}
        self._literals = {name: literals[n] for name, n in self._numbers.items() if n in literals}
        self._is_bulk_load = any(one.role for one in header.fields)
        self._verbatim = _verbatim(self._fields, options.text)
        self._declared = declarations_of(self._fields, header.aliases, self._verbatim)
        self._keys = {*map(self._declared.resolve, keys), *self._declared.id_spaces}
        if NULL_MARKER.encode() in data:
            for name in self._cells.keys() - self._verbatim:
                self._cells[name] = without(self._cells[name], (NULL_MARKER,))
        for key in keys:
            self._refuse_ambiguous_key(key)
        self._refuse_totals()

    def read(self, only: Sequence[str] | None) -> Contents:
        """`only` are the columns that are needed besides the keys, if not all are."""
        declared, delimiter = self._declared, self._header.delimiter
        with ThreadPoolExecutor(pa.cpu_count()) as pool:
            reader = ColumnReader(
                self._options, delimiter, cache(self._body.padded_in_quotes), pool
            )
            typed = self._infer(reader, self._needed(only))
        columns = {name: self._with_literals(name, one.values) for name, one in typed.items()}
        for name, one in typed.items():
            if one.outlier:
                warn(f"{self._place(name, one.outlier.value)} {_why_text(name, one.outlier)}")
        inferred = {name for name, column in columns.items() if column.type != pa.string()}
        inferred -= {*self._keys, *declared.typed}
        written = {name: reader.trimmed(self._cells[name]) for name in inferred}
        for name, cells in written.items():
            self._warn_of_serial_dates(name, columns[name], cells)
        self._refuse_repeated_ids(columns)
        if declared.type_column and declared.default_name:
            types = columns[declared.type_column]
            columns[declared.type_column] = types.fill_null(declared.default_name)
        if declared.label_column:
            columns[declared.label_column] = label_lists(self._fields, columns)
        currencies = {name: one.currency for name, one in typed.items() if one.currency}
        return Contents(pa.table(columns), True, written, declared, currencies)

    def _needed(self, only: Sequence[str] | None) -> set[str]:
        fields = self._fields
        needed = {name if name in fields else self._declared.resolve(name) for name in only or ()}
        needed |= self._keys | {name for name, one in fields.items() if one.role}
        return needed if only is not None and needed <= fields.keys() else set(fields)

    def _infer(self, reader: ColumnReader, needed: set[str]) -> dict[str, TypedColumn]:
        inferences = {}
        for name in self._fields:
            # An unused column is read all the same, as it may show the conventions of another.
            with self._located(name) if name in needed else suppress(CellError):
                inferences[name] = self._read_column(reader, name)
        conventions = {
            one.convention
            for one in inferences.values()
            if isinstance(one, TypedColumn) and one.convention
        }
        typed = {}
        for name, inference in inferences.items():
            if name in needed:
                with self._located(name):
                    typed[name] = (
                        inference if isinstance(inference, TypedColumn) else inference(conventions)
                    )
        return typed

    def _read_column(self, reader: ColumnReader, name: str) -> Inference:
        cells, one, is_key = self._cells[name], self._fields[name], name in self._keys
        if name in self._verbatim:
            return TypedColumn(cells)
        if one.type or one.role in (FieldRole.LABEL, FieldRole.TYPE):
            return reader.declared(one, cells)
        if self._is_bulk_load:
            return reader.undeclared_keys(cells) if is_key else reader.undeclared_values(cells)
        return reader.keys(cells) if is_key else reader.values(cells)

    def _with_literals(self, name: str, values: Cells) -> Cells:
        """Among strings that are properties, a null in quotes is text."""
        is_property = name not in self._keys and not self._fields[name].role
        if name in self._literals and is_property and values.type in (pa.string(), pa.null()):
            return pc.coalesce(self._literals[name], values.cast(pa.string()))
        return values

    def _place(self, name: str, value: str) -> str:
        line = self._body.line_of(self._numbers[name], value)
        return f"{self._title}, line {line}, column {name!r}: {abbreviated(value)}"

    @contextmanager
    def _located(self, name: str) -> Iterator[None]:
        """Report a CellError in this column as a DataError with its line."""
        try:
            yield
        except CellError as error:
            advice = f"Give {' or '.join(error.options)}. " if error.options else ""
            advice += f"To keep the column as it is written, give {option('text', [name])}."
            if self._fields[name].type and not self._is_bulk_load:
                advice += f" {colon_advice(self._fields[name])}"
            raise DataError(f"{self._place(name, error.value)} {error.problem}. {advice}") from None

    def _refuse_ambiguous_key(self, key: str) -> None:
        """The name `id` may be given or be the default, so it may mean `id` or `code:ID`."""
        chosen = self._fields.get(self._declared.resolve(key))
        if chosen is None or chosen.role is None:
            return
        for name, other in self._fields.items():
            is_rival = not other.role and name.casefold() == key.casefold()
            if is_rival and not self._cells[name].equals(self._cells[chosen.name]):
                raise DataError(
                    f"{self._title}: the keys may be in {other.written!r} or in "
                    f"{chosen.written!r}. For the second, ask for the column {chosen.written!r}. "
                    "For the first, rename the second in the header."
                )

    def _refuse_totals(self) -> None:
        names, columns = list(self._cells), list(self._cells.values())
        if len(columns) > 1 and len(columns[0]) > 1 and names[0] not in self._verbatim:
            word, *sums = ((column[-1].as_py() or "").strip() for column in columns)
            if _TOTAL.fullmatch(word) and not any(map(str.isalpha, "".join(sums))):
                with self._located(names[0]):
                    raise CellError(word, "seems to start a row of totals. If so, remove that row")

    def _refuse_repeated_ids(self, columns: Mapping[str, Cells]) -> None:
        for name in (name for name in columns if self._fields[name].written.lower() == "~id"):
            counts = pc.value_counts(columns[name].drop_null())
            repeated = first_where(counts.field("values"), pc.greater(counts.field("counts"), 1))
            if repeated is not None:
                raise DataError(
                    f"{self._place(name, repeated)} is the ~id of several rows. Neptune would "
                    "merge them, but here a node or an edge is one row. Merge them in the file."
                )

    def _warn_of_serial_dates(self, name: str, values: Cells, written: Cells) -> None:
        if day := serial_date(name, values):
            place = self._place(name, written.filter(values.is_valid())[0].as_py())
            type_ = "long" if values.type == pa.int64() else "double"
            warn(
                f"{place} is read as a number, but may be a spreadsheet's serial "
                f"number for {day}. If so, format the column as dates and save the file again. "
                f"If not, call it '{name}:{type_}' in the header."
            )


def _verbatim(fields: Mapping[str, HeaderField], text: Sequence[str]) -> set[str]:
    """The columns that the option `text` names."""
    given = {name.strip().casefold() for name in text}
    return {
        name
        for name, one in fields.items()
        if not given.isdisjoint(map(str.casefold, (name, *one.spellings)))
    }


def _why_text(name: str, outlier: Outlier) -> str:
    keep = f"{option('text', [name])} if text is meant."
    if outlier.unlike is None:
        return f"would lose something as a number, so all of the column is text. Give {keep}"
    return (
        f"is not {outlier.unlike} like most of the column, so all of it is text. "
        f"Give {option('nulls', [outlier.value])} if that is a missing value, or {keep}"
    )


def _column_numbers(fields: list[HeaderField], cells: list[Cells]) -> dict[str, int]:
    """The place of each column that is kept. pandas and R save row numbers with no name."""
    numbers, names = {}, [one.name for one in fields]
    for number, (name, column) in enumerate(zip(names, cells, strict=True)):
        if not name and first_without(column, r"\s*" if number else r"\d*") is not None:
            name = unused(f"column{number + 1}", names)
        if name and fields[number].role is not FieldRole.IGNORE:
            numbers[name] = number
    return numbers


class _CsvBody:
    def __init__(self, data: bytes, header: Header, options: Csv, title: str) -> None:
        self._data, self._header, self._options, self._title = data, header, options, title
        self._start = offset_of(data, header.body_line)
        self._has_quotes = (
            bool(options.quote) and data.find(options.quote.encode(), self._start) >= 0
        )
        self._quoting = Quoting(header.delimiter, options.quote)
        if self._has_quotes and self._quotes_mean_text():
            self._data = self._quoting.with_literals(data, self._start)
        self._has_literals = self._data is not data

    def _quotes_mean_text(self) -> bool:
        """A program that quotes its header may quote everything, and so its nulls too."""
        header, quote = self._header, self._options.quote.encode()
        quotes_header = self._data.startswith(quote, offset_of(self._data, header.line))
        is_declared = any(one.role or one.type for one in header.fields)
        return "" not in self._options.nulls and (is_declared or not quotes_header)

    def columns(self) -> tuple[list[Cells], dict[int, Cells]]:
        """One for each of the header's fields, in which an empty cell is null.

        And by column number, the text of the nulls that stand in quotes.
        """
        table = self._parse_well_formed()
        if table is None:
            table = self._parse(pa.py_buffer(self._repaired()), len(self._header.fields), True)
        columns, literals = self._without_blanks_and_headers(table).columns, {}
        for number, column in enumerate(columns) if self._has_literals else ():
            if pc.any(is_literal := pc.starts_with(column, LITERAL)).as_py():
                literals[number] = pc.if_else(is_literal, pc.utf8_ltrim(column, LITERAL), None)
                columns[number] = pc.if_else(is_literal, None, column)
        return columns, literals

    def line_of(self, column: int, value: str) -> int:
        """Where a value first stands."""
        rows = (row for row in self._records() if column < len(row.cells))
        found = (row.line for row in rows if row.cells[column].strip() == value.strip())
        return next(found, self._header.body_line)

    def padded_in_quotes(self) -> pa.Array:
        """The values that have spaces at an end, and stand in quotes somewhere."""
        quoted = self._quoting.contents(self._data, self._start) if self._has_quotes else ()
        return pa.array([value for value in quoted if value != value.strip()], pa.string())

    def _parse_well_formed(self) -> pa.Table | None:
        """None unless the quotes are well formed and all rows have the same number of cells."""
        named = len(self._header.fields)
        with ThreadPoolExecutor(1) as pool, suppress(pa.ArrowInvalid):
            check = self._has_quotes and pool.submit(
                self._quoting.is_well_formed, self._data, self._start
            )
            table = self._parse(pa.py_buffer(self._data)[self._start :], self._header.width)
            is_spare = (column.null_count == len(table) for column in table.columns[named:])
            if all(is_spare) and (not check or check.result()):
                return table.select(range(named))
        return None

    def _parse(self, data: pa.Buffer, width: int, is_repaired: bool = False) -> pa.Table:
        schema = pa.schema((str(number), pa.string()) for number in range(width))
        if not data.size:
            return schema.empty_table()
        block = min(data.size + 1, _LARGEST_BLOCK) if is_repaired else _BLOCK  # a row may be long
        return pyarrow.csv.read_csv(
            pa.BufferReader(data),
            pyarrow.csv.ReadOptions(column_names=schema.names, block_size=block),
            pyarrow.csv.ParseOptions(
                delimiter=self._header.delimiter,
                quote_char='"' if is_repaired else self._options.quote or False,
                newlines_in_values=self._has_quotes or is_repaired,
            ),
            pyarrow.csv.ConvertOptions(
                column_types=schema,
                null_values=["", *self._options.nulls],
                strings_can_be_null=True,
                check_utf8=False,
            ),
        )

    def _repaired(self) -> bytes:
        """The rows again, without what surely means nothing. Anything else is an error."""
        if self._has_quotes and not self._quoting.is_well_formed(text := self._unpadded()):
            raise self._quoting.error(text, self._header.body_line, self._title)
        width, output = len(self._header.fields), io.StringIO()
        writer = csv.writer(output, delimiter=self._header.delimiter)
        for row in self._records():
            if row.width <= width <= len(row.cells):
                writer.writerow(row.cells[:width])
            elif not row.is_comment:
                raise self._ragged(row, width)
        return output.getvalue().encode()

    def _unpadded(self) -> bytes:
        text = self._data[self._start :]
        is_tidy = not self._has_quotes or self._quoting.is_well_formed(text)
        return text if is_tidy else self._quoting.unpadded(text)

    def _records(self) -> Iterator[CsvRecord]:
        header = self._header
        return records(self._unpadded(), header.delimiter, self._options.quote, header.body_line)

    def _ragged(self, row: CsvRecord, width: int) -> DataError:
        delimiter = self._header.delimiter
        count, advice = len(row.cells), "Complete the row, or remove it."
        if row.width > width:
            count, advice = row.width, f"Put quotes around a cell that holds {delimiter!r}."
        if row.seems_aligned(delimiter) or self._header.seems_aligned:
            advice += f" {ALIGNED}"
        elif self._options.delimiter is None:
            other = option("delimiter", ";" if delimiter == "," else ",")
            advice += f" If {delimiter!r} is not the delimiter, give that, as in {other}."
        return DataError(
            f"{self._title}, line {row.line}: {abbreviated(delimiter.join(row.cells))} has {count} "
            f"cell{'s' * (count != 1)}, but the header has {width}. {advice}"
        )

    def _without_blanks_and_headers(self, table: pa.Table) -> pa.Table:
        """Spreadsheets save an empty row as delimiters, and joined files repeat their header."""
        if all(map(_has_blanks, table.columns)):
            filled = (pc.match_substring_regex(c, r"\S").fill_null(False) for c in table.columns)
            table = table.filter(reduce(pc.or_, filled))
        written = self._header.written[: table.num_columns]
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
