"""Finding the delimiter and the header, which may stand below a title."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice

from graphreplay.errors import DataError, suggestion
from graphreplay.storage.files.options import Csv, option
from graphreplay.storage.files.quoting import Quoting
from graphreplay.storage.files.records import ALIGNED, COMMENT, Record, offset_of, records, shown

_DELIMITERS = ",;\t| "
_DECLARED = re.compile(rb'"?sep=([\t -~])"?[,;\t]*(?=[\r\n])', re.IGNORECASE)  # for Excel
_HEAD_BYTES, _HEAD_ROWS = 1 << 18, 200
_NUMBER = re.compile(r"\s*-?\d[\d.,]*\s*")


@dataclass(frozen=True)
class Heading:
    delimiter: str
    names: list[str]
    """Empty for a column that has none."""
    written: list[str]
    """The header's cells as they stand in the file, or in the option that gives them."""
    body_line: int
    width: int
    """The number of cells in the first row, which may end in empty ones."""
    seems_aligned: bool = False


@dataclass(frozen=True)
class _Split:
    """The head of the file, as one delimiter divides it."""

    delimiter: str
    above: list[Record]
    header: Record
    below: list[Record]
    found: int
    """How many of the wanted names the header has."""

    @property
    def rank(self) -> tuple[int, bool, int]:
        divides = len(self.header.cells) > 1
        is_likely = divides and (self.found > 0 or self.delimiter != " ")
        fitting = sum(row.width <= self.header.width <= len(row.cells) for row in self.below)
        return self.found, is_likely, fitting if is_likely else -_DELIMITERS.find(self.delimiter)


def find_heading(
    data: bytes, options: Csv, title: str, keys: Sequence[str], names: Sequence[str]
) -> Heading:
    declared = _DECLARED.match(data)
    delimiters = options.delimiter or (declared[1].decode() if declared else _DELIMITERS)
    line = options.header if isinstance(options.header, int) else 2 if declared else 1
    head = data[(start := offset_of(data, line)) : start + _HEAD_BYTES]
    wanted, splits = [*keys, *names], []
    for delimiter in delimiters.replace(options.quote, ""):
        tidy = Quoting(delimiter, options.quote).unpadded(head)
        if rows := list(islice(records(tidy, delimiter, options.quote, line), _HEAD_ROWS)):
            splits.append(_split(delimiter, rows, options, {*map(_folded, wanted)}))
    if not splits and isinstance(options.header, Sequence):
        return Heading(delimiters[0], list(options.header), [], line, len(options.header))
    if not splits:
        raise DataError(f"{title} is empty{f' from line {line} on' * (line > 1)}.")

    best = max(splits, key=lambda split: split.rank)
    place = f"{title}, line {best.header.line}"
    rival = next((split for split in splits if split is not best and split.rank == best.rank), None)
    if rival and not isinstance(options.header, Sequence):
        choices = " or ".join(option("delimiter", split.delimiter) for split in (best, rival))
        text = best.delimiter.join(best.header.cells)
        raise DataError(f"{place}: {shown(text)} can be divided in two ways. Give {choices}.")
    if options.header is None:
        _check_header(best, place, keys)
    seems_aligned = best.header.seems_aligned(best.delimiter)
    if seems_aligned and options.delimiter is None:
        _check_gaps(best, title)
    cells = best.header.cells
    width = max(best.header.width, len(best.below[0].cells) if best.below else 0)
    columns = _named(cells[: best.header.width], wanted, place)
    return Heading(best.delimiter, columns, cells, best.header.last_line + 1, width, seems_aligned)


def _split(delimiter: str, rows: list[Record], options: Csv, wanted: set[str]) -> _Split:
    if isinstance(options.header, Sequence):
        below = [row for row in rows if not row.is_comment]
        line = below[0].line if below else rows[-1].last_line + 1
        return _Split(delimiter, [], Record(line, line - 1, list(options.header)), below, 1)

    def found(row: Record) -> int:
        is_prose = delimiter == " " and (row.is_comment or re.search("[,;\t|]", "".join(row.cells)))
        return 0 if is_prose and not options.delimiter else len(wanted & {*map(_folded, row.cells)})

    candidates = rows if options.header is None else rows[:1]
    best = max(candidates, key=lambda row: (found(row), row.filled > 1, not row.is_comment))
    at = rows.index(best)
    return _Split(delimiter, rows[:at], best, rows[at + 1 :], found(best))


def _check_header(split: _Split, place: str, keys: Sequence[str]) -> None:
    header, cells = split.header, [cell.strip() for cell in split.header.cells]
    text = shown(split.delimiter.join(header.cells))

    def is_like_data(row: Record) -> bool:
        is_numbered = row.filled > 1 and bool(_NUMBER.fullmatch(row.cells[0]))
        return is_numbered or row.filled >= header.filled

    if not split.found and (keys or all(map(_NUMBER.fullmatch, cells))):
        problem = f"has no column {keys[0]!r}" if keys else "holds numbers, and not column names"
        example = [*keys, *(f"column{n + 1}" for n in range(len(keys), header.width))]
        hint = suggestion(keys[0], cells) if keys else None
        if len(cells) == 1 and (mark := re.search(r"[^\w\s]", cells[0])):
            hint = f"If {mark[0]!r} divides its cells, give {option('delimiter', mark[0])}."
        hint = hint or (
            f"Its columns are {cells}. If the file has no header, name them, as in "
            f"{option('header', example)}."
        )
        if header.seems_aligned(split.delimiter):
            hint += f" {ALIGNED}"
        raise DataError(f"{place}: {text} {problem}. {hint}")
    # The names may be values, or the file sorted with its header. The rows above would be lost.
    above = [row for row in split.above if not row.is_comment]
    if above and above[-1].last_line + 1 == header.line and any(map(is_like_data, above)):
        raise DataError(
            f"{place}: {text} may be the header, but the rows above it look like data. "
            f"If it is, give {option('header', header.line)}."
        )


def _check_gaps(split: _Split, title: str) -> None:
    """Aligned rows may happen to have enough cells, with their values in the wrong ones."""
    named = [number for number, cell in enumerate(split.header.cells) if cell.strip()]
    gaps = set(range(named[0], named[-1])).difference(named)
    for row in split.below:
        if not row.is_comment and any(cell and n in gaps for n, cell in enumerate(row.cells)):
            text = shown(split.delimiter.join(row.cells))
            raise DataError(f"{title}, line {row.line}: {text} does not fit the header. {ALIGNED}")


def _named(cells: list[str], wanted: Sequence[str], place: str) -> list[str]:
    names = [cell.strip() for cell in cells]
    spellings = {_folded(name): name for name in wanted if name not in names}
    names = [name if name in wanted else spellings.get(_folded(name), name) for name in names]
    for number, name in enumerate(names):
        if name and (first := names.index(name)) < number:
            raise DataError(
                f"{place}: columns {first + 1} and {number + 1} are both called {name!r}. "
                "Rename one of them."
            )
    return names


def _folded(name: str) -> str:
    """NumPy writes its header as a comment."""
    return COMMENT.sub("", name, 1).strip().casefold() if name.strip("#% ") else name.strip()
