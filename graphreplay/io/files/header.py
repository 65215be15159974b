"""Finding the delimiter and the header, which may stand below a title."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import islice

from graphreplay.common.errors import DataError, suggestion
from graphreplay.io.composite_keys import key_columns
from graphreplay.io.files.bulk_load import (
    DEFAULT_NAMES,
    FieldRole,
    HeaderField,
    colon_advice,
    fields_of,
)
from graphreplay.io.files.declared_types import TYPES
from graphreplay.io.files.numbers import is_number
from graphreplay.io.files.options import Csv, option
from graphreplay.io.files.records import (
    ALIGNED,
    COMMENT,
    CsvRecord,
    Quoting,
    abbreviated,
    offset_of,
    records,
    without_escapes,
)

_DELIMITERS = ",;\t| "
_DECLARED = re.compile(rb'"?sep=([\t -~])"?[,;\t]*(?=[\r\n])', re.IGNORECASE)  # for Excel
_HEAD_BYTES, _HEAD_ROWS = 1 << 18, 200
_NAME_ENDS = "Name those that hold each edge's ends with source= and target=."
_NAME_KEY = "Say where the keys are with key=, or node= in from_frames."


@dataclass(frozen=True)
class Header:
    delimiter: str
    fields: list[HeaderField]
    """A column may have an empty name."""
    written: list[str]
    """The header's cells as they stand in the file, or in the option that gives them."""
    line: int
    body_line: int
    width: int
    """The number of cells in the first row, which may end in empty ones."""
    seems_aligned: bool
    aliases: Mapping[str, str]
    """The column for each name that is asked for."""


@dataclass(frozen=True)
class _HeaderCandidate:
    """The head of the file, as one delimiter divides it."""

    delimiter: str
    above: list[CsvRecord]
    header: CsvRecord
    below: list[CsvRecord]
    found: int
    """How many of the wanted names the header has."""

    @property
    def rank(self) -> tuple[int, bool, int]:
        divides = len(self.header.cells) > 1
        is_likely = divides and (self.found > 0 or self.delimiter != " ")
        fitting = sum(row.width <= self.header.width <= len(row.cells) for row in self.below)
        return self.found, is_likely, fitting if is_likely else -_DELIMITERS.find(self.delimiter)


def find_header(
    data: bytes, options: Csv, title: str, keys: Sequence[str], names: Sequence[str]
) -> Header:
    declared = _DECLARED.match(data)
    delimiters = options.delimiter or (declared[1].decode() if declared else _DELIMITERS)
    line = options.header if isinstance(options.header, int) else 2 if declared else 1
    head = data[(start := offset_of(data, line)) : start + _HEAD_BYTES]
    columns = key_columns(*keys)
    wanted, splits = [*columns, *names], []
    for delimiter in delimiters.replace(options.quote, ""):
        tidy, quote = head, options.quote
        if options.escape:
            tidy, quote = without_escapes(head, delimiter, quote, options.escape), quote or '"'
        tidy = Quoting(delimiter, quote).unpadded(tidy)
        if rows := list(islice(records(tidy, delimiter, quote, line), _HEAD_ROWS)):
            splits.append(_split(delimiter, rows, options, {*map(_folded, wanted)}))
    if not splits and isinstance(options.header, Sequence):
        splits = [
            _HeaderCandidate(
                delimiters[0], [], CsvRecord(line, line - 1, list(options.header)), [], 1
            )
        ]
    if not splits:
        raise DataError(f"{title} is empty{f' from line {line} on' * (line > 1)}.")

    best = max(splits, key=lambda split: split.rank)
    place = f"{title}, line {best.header.line}"
    rival = next((split for split in splits if split is not best and split.rank == best.rank), None)
    if rival and not isinstance(options.header, Sequence):
        choices = " or ".join(option("delimiter", split.delimiter) for split in (best, rival))
        text = best.delimiter.join(best.header.cells)
        raise DataError(f"{place}: {abbreviated(text)} can be divided in two ways. Give {choices}.")
    if options.header is None:
        _check_header(best, place, columns)
    seems_aligned = best.header.seems_aligned(best.delimiter)
    if seems_aligned and options.delimiter is None:
        _check_gaps(best, title)
    cells = best.header.cells
    width = max(best.header.width, len(best.below[0].cells) if best.below else 0)
    fields = fields_of(cells[: best.header.width])
    _check_fields(fields, place, columns)
    places = _match(fields, wanted, place)
    if missing := [column for column in columns if column not in places]:
        raise DataError(f"{place}: {_no_column(missing[0], best, keys, options)}")
    fields = _as_asked(fields, places)
    aliases = {name: fields[number].name for name, number in places.items()}
    body_line = best.header.last_line + 1
    return Header(
        best.delimiter, fields, cells, best.header.line, body_line, width, seems_aligned, aliases
    )


def _split(
    delimiter: str, rows: list[CsvRecord], options: Csv, wanted: set[str]
) -> _HeaderCandidate:
    if isinstance(options.header, Sequence):
        below = [row for row in rows if not row.is_comment]
        line = below[0].line if below else rows[-1].last_line + 1
        return _HeaderCandidate(
            delimiter, [], CsvRecord(line, line - 1, list(options.header)), below, 1
        )

    def found(row: CsvRecord) -> int:
        is_prose = delimiter == " " and (row.is_comment or re.search("[,;\t|]", "".join(row.cells)))
        if is_prose and not options.delimiter:
            return 0
        names = {_folded(name) for one in fields_of(row.cells) for name in one.spellings}
        return len(wanted & names)

    candidates = rows if options.header is None else rows[:1]
    best = max(candidates, key=lambda row: (found(row), row.filled > 1, not row.is_comment))
    at = rows.index(best)
    return _HeaderCandidate(delimiter, rows[:at], best, rows[at + 1 :], found(best))


def _check_header(split: _HeaderCandidate, place: str, keys: Sequence[str]) -> None:
    header, text = split.header, abbreviated(split.delimiter.join(split.header.cells))
    if not (keys or split.found) and all(map(is_number, header.cells)):
        advice = _naming(split, keys)
        raise DataError(f"{place}: {text} holds numbers, and not column names. {advice}")
    if keys and split.found and all(map(is_number, keys)) and _may_be_data(split, keys):
        advice = _naming(split, keys)
        if not split.above:
            advice += f" If this is its header, give {option('header', header.line)}."
        raise DataError(f"{place}: {text} looks like data, and may not be the header. {advice}")

    def is_like_data(row: CsvRecord) -> bool:
        return (row.filled > 1 and is_number(row.cells[0])) or row.filled >= header.filled

    # The names may be values, or the file sorted with its header. The rows above would be lost.
    above = [row for row in split.above if not row.is_comment]
    adjoins = above and above[-1].last_line + 1 == header.line
    if (split.found or not keys) and adjoins and any(map(is_like_data, above)):
        raise DataError(
            f"{place}: {text} may be the header, but the rows above it look like data. "
            f"If it is, give {option('header', header.line)}."
        )


def _may_be_data(split: _HeaderCandidate, keys: Sequence[str]) -> bool:
    """For a header whose key columns are named by numbers. Its other cells may be anything."""
    header = split.header
    if header.is_comment or not header.cells[0].strip():
        return False
    places = [number for number, cell in enumerate(header.cells) if cell.strip() in keys]
    below = [cell for row in split.below for n, cell in enumerate(row.cells) if n in places]
    return not any(below) or any(map(is_number, below))


def _naming(split: _HeaderCandidate, keys: Sequence[str]) -> str:
    example = [*keys, *(f"column{n + 1}" for n in range(len(keys), split.header.width))]
    return f"If the file has no header, name its columns, as in {option('header', example)}."


def _no_column(key: str, split: _HeaderCandidate, keys: Sequence[str], options: Csv) -> str:
    header, columns = split.header, key_columns(*keys)
    names = [one.name for one in fields_of(header.cells[: header.width])]
    may_be_data = options.header is None and not split.found
    advice = [f"{abbreviated(split.delimiter.join(header.cells))} has no column {key!r}."]
    if len(names) == 1 and (mark := re.search(r"[^\w\s]", names[0])):
        advice.append(f"If {mark[0]!r} divides its cells, give {option('delimiter', mark[0])}.")
    elif may_be_data and all(map(is_number, names)):
        advice.append(_naming(split, columns))
    else:
        advice.append(suggestion(key, [name for name in names if name not in columns]) or "")
        advice += [f"Its columns are {names}.", _NAME_ENDS if len(keys) > 1 else _NAME_KEY]
        if may_be_data:
            advice.append(_naming(split, columns))
    if header.seems_aligned(split.delimiter):
        advice.append(ALIGNED)
    return " ".join(filter(None, advice))


def _check_gaps(split: _HeaderCandidate, title: str) -> None:
    """Aligned rows may happen to have enough cells, with their values in the wrong ones."""
    named = [number for number, cell in enumerate(split.header.cells) if cell.strip()]
    gaps = set(range(named[0], named[-1])).difference(named)
    for row in split.below:
        if not row.is_comment and any(cell and n in gaps for n, cell in enumerate(row.cells)):
            text = abbreviated(split.delimiter.join(row.cells))
            raise DataError(f"{title}, line {row.line}: {text} does not fit the header. {ALIGNED}")


def _check_fields(fields: list[HeaderField], place: str, keys: Sequence[str]) -> None:
    for one in fields:
        if one.type and one.type not in TYPES:
            hint = suggestion(one.type, TYPES) or "Declare one such as int, double or string."
            raise DataError(
                f"{place}: {one.written!r} declares an unknown type. {hint} {colon_advice(one)}"
            )
    for role in (*DEFAULT_NAMES, FieldRole.TYPE):
        if len(same := [one.written for one in fields if one.role is role]) > 1:
            raise DataError(f"{place}: only one column may be :{role.value}, but {same} are.")
    if len(keys) > len({*keys}):
        for one in fields:
            if one.written == keys[0] != one.name and not (one.role or one.type):
                raise DataError(
                    f"{place}: two columns are called {keys[0]!r}, so the second is {one.name!r}. "
                    "Give that as the source or the target."
                )


def _match(fields: list[HeaderField], wanted: Sequence[str], place: str) -> dict[str, int]:
    """The place of each wanted column that is there."""
    places = {}
    for name in wanted:
        exact = [n for n, one in enumerate(fields) if name in one.spellings]
        alike = [
            n
            for n, one in enumerate(fields)
            if _folded(name) in map(_folded, one.spellings) and one.name not in wanted
        ]
        if not exact and len(alike) > 1:
            raise DataError(
                f"{place}: columns {alike[0] + 1} and {alike[1] + 1} are both called {name!r}, "
                "but for letter case. Rename one of them."
            )
        if found := exact or alike:
            # The reader refuses the file if a column `id` differs from the one of :ID.
            places[name] = min(found, key=lambda n: fields[n].role is None)
    return places


def _as_asked(fields: list[HeaderField], places: Mapping[str, int]) -> list[HeaderField]:
    """A column takes the letter case that it is asked for in, and a key with no name the name."""
    fields = list(fields)
    for name, place in places.items():
        one = fields[place]
        is_nameless = one.role in DEFAULT_NAMES and one.name == one.written
        is_free = all(other.name != name for other in fields)
        if is_free and (is_nameless or _folded(name) == _folded(one.name)):
            fields[place] = replace(one, name=name)
    return fields


def _folded(name: str) -> str:
    """NumPy writes its header as a comment."""
    return COMMENT.sub("", name, 1).strip().casefold() if name.strip("#% ") else name.strip()
