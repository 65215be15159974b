"""Rows read one by one, which is slow but knows their lines: for the head, and for faults."""

from __future__ import annotations

import csv
import io
import re
from collections.abc import Iterator
from dataclasses import dataclass

COMMENT = re.compile(r"^[#%]+(\s|$)")
ALIGNED = "If runs of spaces align the columns, save the file with tabs or commas between cells."
_RUN = re.compile(r"\S {2,}\S")
_LONGEST_CELL = 2**31 - 1


@dataclass(frozen=True, slots=True)
class CsvRecord:
    line: int
    last_line: int
    cells: list[str]

    @property
    def filled(self) -> int:
        return sum(bool(cell.strip()) for cell in self.cells)

    @property
    def width(self) -> int:
        """Not counting the empty cells at its end."""
        width = len(self.cells)
        while width and not self.cells[width - 1].strip():
            width -= 1
        return width

    @property
    def is_comment(self) -> bool:
        return bool(COMMENT.match(self.cells[0]))

    def seems_aligned(self, delimiter: str) -> bool:
        """Whether it has a run of spaces between values, and nothing else divides it."""
        is_spaced = delimiter == " " or len(self.cells) == 1
        return is_spaced and bool(_RUN.search(" ".join(self.cells)))


def records(data: bytes, delimiter: str, quote: str, first_line: int = 1) -> Iterator[CsvRecord]:
    """The rows that are not blank."""
    reader = csv.reader(
        io.TextIOWrapper(io.BytesIO(data), "utf-8", "replace", newline=""),
        delimiter=delimiter,
        quotechar=quote or None,
        quoting=csv.QUOTE_MINIMAL if quote else csv.QUOTE_NONE,
    )
    line, limit = first_line, csv.field_size_limit(_LONGEST_CELL)
    try:
        for cells in reader:
            following = first_line + reader.line_num
            if any(map(str.strip, cells)):
                yield CsvRecord(line, following - 1, cells)
            line = following
    finally:
        csv.field_size_limit(limit)


def offset_of(data: bytes, line: int) -> int:
    for number, end in enumerate(re.finditer(rb"\r\n?|\n", data), 2) if line > 1 else ():
        if number == line:
            return end.end()
    return len(data) if line > 1 else 0


def shown(value: str) -> str:
    return repr(value if len(value) <= 60 else f"{value[:57]}...")
