"""A file of delimited text as a table."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from functools import cache, partial

import pyarrow as pa
import pyarrow.compute as pc

from graphreplay.common.errors import DataError, warn
from graphreplay.io.files.cells import Body
from graphreplay.io.files.columns import ColumnReader
from graphreplay.io.files.contents import NULL_MARKER, Contents, Declarations
from graphreplay.io.files.dates import serial_date
from graphreplay.io.files.declared import split_lists
from graphreplay.io.files.decoding import as_utf8
from graphreplay.io.files.fields import DEFAULT_NAMES, FieldRole, HeaderField, colon_advice
from graphreplay.io.files.heading import find_heading
from graphreplay.io.files.options import Csv, option
from graphreplay.io.files.quoting import LITERAL
from graphreplay.io.files.records import shown
from graphreplay.io.files.spelling import (
    CellError,
    Cells,
    Reading,
    Stray,
    Typed,
    first_where,
    first_without,
    without,
)
from graphreplay.io.naming import unused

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
    cells = body.columns()
    literals = {}
    for number, column in enumerate(cells) if body.has_literals else ():
        if pc.any(is_literal := pc.starts_with(column, LITERAL)).as_py():
            literals[number] = pc.if_else(is_literal, pc.utf8_ltrim(column, LITERAL), None)
            cells[number] = pc.if_else(is_literal, None, column)
    numbers = _numbered(heading.fields, cells)
    fields = {name: heading.fields[number] for name, number in numbers.items()}
    _refuse_ambiguous_keys(
        fields, {n: cells[numbers[n]] for n in fields}, heading.aliases, keys, title
    )
    kept = _kept(fields, options.text)
    is_bulk_load = any(one.role for one in heading.fields)
    if NULL_MARKER.encode() in data:
        for name in numbers.keys() - kept:
            cells[numbers[name]] = without(cells[numbers[name]], (NULL_MARKER,))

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
            if fields[name].type and not is_bulk_load:
                advice += f" {colon_advice(fields[name])}"
            raise DataError(f"{place(name, error.value)} {error.problem}. {advice}") from None

    first = next(iter(numbers), None)
    if first is not None and first not in kept:
        with blame(first):
            _refuse_total([cells[number] for number in numbers.values()])

    declared = _declarations(fields, heading.aliases, kept)
    keys = [*map(declared.resolve, keys), *declared.id_spaces]
    asked = {*keys, *(name if name in fields else declared.resolve(name) for name in names)}
    asked.update(name for name, one in fields.items() if one.role)
    used = asked if no_others and asked <= numbers.keys() else numbers.keys()
    readings: dict[str, Reading] = {}
    with ThreadPoolExecutor(pa.cpu_count()) as pool:
        reader = ColumnReader(options, heading.delimiter, cache(body.padded_in_quotes), pool)
        for name, number in numbers.items():
            read: Callable[[Cells], Reading] = reader.keys if name in keys else reader.values
            if name in kept:
                read = Typed
            elif fields[name].type or fields[name].role in (FieldRole.LABEL, FieldRole.TYPE):
                read = partial(reader.declared, fields[name])
            elif is_bulk_load:
                read = reader.undeclared_keys if name in keys else reader.undeclared_values
            # An unused column is read all the same, as it may settle a doubt about another.
            with blame(name) if name in used else suppress(CellError):
                readings[name] = read(cells[number])

    evident = {one.shows for one in readings.values() if isinstance(one, Typed) and one.shows}
    columns, currencies = {}, {}
    for name, reading in ((name, one) for name, one in readings.items() if name in used):
        with blame(name):
            typed = reading if isinstance(reading, Typed) else reading(evident)
        columns[name] = typed.values
        may_be_text = typed.values.type in (pa.string(), pa.null())
        if numbers[name] in literals and may_be_text and not (name in keys or fields[name].role):
            columns[name] = pc.coalesce(literals[numbers[name]], typed.values.cast(pa.string()))
        if typed.currency:
            currencies[name] = typed.currency
        if typed.stray:
            warn(f"{place(name, typed.stray.value)} {_why_text(name, typed.stray)}")
    guessed = {name for name, column in columns.items() if column.type != pa.string()}
    guessed -= {*keys, *declared.typed}
    written = {name: reader.trimmed(cells[numbers[name]]) for name in guessed}
    for name, as_written in written.items():
        if day := serial_date(name, columns[name]):
            value = as_written.filter(columns[name].is_valid())[0].as_py()
            type_ = "long" if columns[name].type == pa.int64() else "double"
            warn(
                f"{place(name, value)} is read as a number, but may be a spreadsheet's serial "
                f"number for {day}. If so, format the column as dates and save the file again. "
                f"If not, call it '{name}:{type_}' in the header."
            )
    for name in (name for name in columns if fields[name].written.lower() == "~id"):
        if (repeated := _first_repeated(columns[name])) is not None:
            raise DataError(
                f"{place(name, repeated)} is the ~id of several rows. Neptune would merge them, "
                "but here a node or an edge is one row. Merge them in the file."
            )
    if declared.type_column and declared.default_name:
        columns[declared.type_column] = columns[declared.type_column].fill_null("edge")
    if declared.label_column:
        columns[declared.label_column] = _labels(fields, columns)
    return Contents(pa.table(columns), True, written, declared, currencies)


def _refuse_ambiguous_keys(
    fields: Mapping[str, HeaderField],
    cells: Mapping[str, Cells],
    aliases: Mapping[str, str],
    keys: Sequence[str],
    title: str,
) -> None:
    """The name `id` may be given or be the default, so it may mean `id` as well as `code:ID`."""
    for key in keys:
        declared = fields.get(aliases[key])
        for name, other in fields.items() if declared and declared.role else ():
            is_rival = not other.role and name.casefold() == key.casefold()
            if declared and is_rival and not cells[name].equals(cells[declared.name]):
                raise DataError(
                    f"{title}: the keys may be in {other.written!r} or in {declared.written!r}. "
                    f"For the second, ask for the column {declared.written!r}. "
                    "For the first, rename the second in the header."
                )


def _kept(fields: Mapping[str, HeaderField], text: Sequence[str]) -> set[str]:
    """The columns that the option `text` names."""
    given = {name.strip().casefold() for name in text}
    return {
        name
        for name, one in fields.items()
        if not given.isdisjoint(map(str.casefold, (name, *one.spellings)))
    }


def _declarations(
    fields: Mapping[str, HeaderField], aliases: Mapping[str, str], kept: set[str]
) -> Declarations:
    roles = {name: one.role for name, one in fields.items() if one.role}
    first = {role: name for name, role in reversed(roles.items())}
    has_label = any("label" in one.options for one in fields.values())
    label_column = first.get(FieldRole.LABEL, ":LABEL" if has_label else None)
    hidden = {name for name, role in roles.items() if role is not FieldRole.ID or name[0] == ":"}
    written = {one.written.lower() for one in fields.values()}
    return Declarations(
        aliases,
        typed=frozenset(name for name, one in fields.items() if one.type and name not in kept),
        hidden=frozenset(filter(None, (*hidden, label_column))),
        id_spaces={name: fields[name].id_space for name in roles if roles[name] in DEFAULT_NAMES},
        label_column=label_column,
        type_column=first.get(FieldRole.TYPE),
        default_name="edge" if "~from" in written else "vertex" if "~id" in written else None,
    )


def _first_repeated(values: Cells) -> str | None:
    counts = pc.value_counts(values.drop_null())
    return first_where(counts.field("values"), pc.greater(counts.field("counts"), 1))


def _labels(fields: Mapping[str, HeaderField], columns: Mapping[str, Cells]) -> Cells:
    """A list for each row, from every :LABEL and from the option of `:ID{label:Person}`."""
    parts = [
        columns[name].fill_null("") for name, one in fields.items() if one.role is FieldRole.LABEL
    ]
    rows = len(next(iter(columns.values())))
    parts += [pa.repeat(f.options["label"], rows) for f in fields.values() if "label" in f.options]
    joined = pc.binary_join_element_wise(*parts, ";")
    return split_lists(pc.replace_substring_regex(joined, r"\s*;\s*", ";"))


def _why_text(name: str, stray: Stray) -> str:
    keep = f"{option('text', [name])} if text is meant."
    if stray.unlike is None:
        return f"would lose something as a number, so all of the column is text. Give {keep}"
    return (
        f"is not {stray.unlike} like most of the column, so all of it is text. "
        f"Give {option('nulls', [stray.value])} if that is a missing value, or {keep}"
    )


def _refuse_total(cells: list[Cells]) -> None:
    if len(cells) > 1 and len(cells[0]) > 1:
        word, *sums = ((column[-1].as_py() or "").strip() for column in cells)
        if _TOTAL.fullmatch(word) and not any(map(str.isalpha, "".join(sums))):
            raise CellError(word, "seems to start a row of totals. If so, remove that row")


def _numbered(fields: list[HeaderField], cells: list[Cells]) -> dict[str, int]:
    """The place of each column that is kept. pandas and R save row numbers with no name."""
    numbers, names = {}, [one.name for one in fields]
    for number, (name, column) in enumerate(zip(names, cells, strict=True)):
        if not name and first_without(column, r"\s*" if number else r"\d*") is not None:
            name = unused(f"column{number + 1}", names)
        if name and fields[number].role is not FieldRole.IGNORE:
            numbers[name] = number
    return numbers
