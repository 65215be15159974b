"""The syntax of delimited text: decoding, quotes, and rows that know their lines."""

from __future__ import annotations

import csv
import io
import re
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from graphreplay.common.errors import DataError
from graphreplay.io.files.cells import NULL_MARKER
from graphreplay.io.files.options import option

_ONLY_UTF8 = "Save it as UTF-8: only CSV files take the option encoding=."
COMMENT = re.compile(r"^[#%]+(\s|$)")
ALIGNED = "If runs of spaces align the columns, save the file with tabs or commas between cells."
_RUN = re.compile(r"\S {2,}\S")
_LONGEST_CELL = 2**31 - 1


LITERAL = "\0"
"""Starts a cell that would be null but for its quotes. No file has a zero byte."""


def decode(data: bytes, title: object, encoding: str = "utf-8", advice: str = _ONLY_UTF8) -> str:
    """Without a byte-order mark."""
    try:
        return data.decode(encoding).removeprefix("\ufeff")
    except UnicodeDecodeError as error:
        place = f"{title}, line {line_at(data, error.start)}"
        raise DataError(f"{place} is not {encoding} text ({error.reason}). {advice}") from None


def as_utf8(data: bytes, encoding: str | None, title: str) -> bytes:
    """A CSV file as Arrow parses it."""
    advice = (
        f"Name its encoding, as in {option('encoding', 'cp1252')} for Western Windows, "
        f"or {option('encoding', 'utf-16')} for a spreadsheet's Unicode text."
    )
    data = decode(data, title, encoding or "utf-8", advice).encode()
    if (zero := data.find(b"\0")) >= 0:
        raise DataError(f"{title}, line {line_at(data, zero)} has a zero byte. {advice}")
    return data.removesuffix(b"\x1a")  # DOS ends a file with Ctrl-Z


def line_at(data: bytes, offset: int) -> int:
    feeds, returns, both = (data.count(end, 0, offset) for end in (b"\n", b"\r", b"\r\n"))
    return feeds + returns - both + 1


def as_array(data: bytes | memoryview, type_: pa.DataType) -> pa.Array:
    """One value of a large type, without a copy."""
    offsets = pa.py_buffer(np.array([0, len(data)], np.int64))
    return pa.Array.from_buffers(type_, 1, [None, offsets, pa.py_buffer(data)])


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
    """The rows that are not blank. This is slow, so it is for the head and for errors."""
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


def without_escapes(data: bytes, delimiter: str, quote: str, escape: str) -> bytes:
    """With quotes around each cell that had escapes, which are `"` if the file has none.

    Arrow would drop the escape before any character, and so misread `\\N` and `C:\\temp`.
    """
    d, q, e = (f"\\x{ord(mark):02x}" for mark in (delimiter, quote or "\0", escape))
    mark, pad = (quote or '"').encode(), "" if delimiter == " " else " *+"
    pair, end, special = f"{e}(?:\\r\\n|.)", f"{d}\\r\\n", e if quote else f'{e}"'
    quoted = f"{q}((?:[^{q}{e}]++|{pair}|{q}{q})*+){q}{pad}(?![^{end}])"
    bare = f"(?!{q})(?=[^{end}]*?[{special}])((?:[^{end}{e}]++|{pair}|{e})*+)"
    cells = re.compile(f"(?<![^{end}]){pad}(?:{quoted}|{bare})".encode(), re.DOTALL)
    escaped = f"{e}(\\r\\n|[{end}{q}{e}])"
    in_bare, in_quoted = (re.compile(p.encode()) for p in (escaped, f"{escaped}|{q}({q})"))

    def plain(cell: re.Match[bytes]) -> bytes:
        if cell[1] is None:
            text = in_bare.sub(rb"\1", cell[2] if delimiter == " " else cell[2].rstrip(b" "))
            if text == cell[2] and mark not in text:  # such as \N, which in quotes is text
                return cell[0]
        elif escape.encode() in cell[1]:
            text = in_quoted.sub(rb"\1\2", cell[1])
        else:
            return cell[0]
        return mark + text.replace(mark, 2 * mark) + mark

    return cells.sub(plain, data)


def offset_of(data: bytes, line: int) -> int:
    for number, end in enumerate(re.finditer(rb"\r\n?|\n", data), 2) if line > 1 else ():
        if number == line:
            return end.end()
    return len(data) if line > 1 else 0


def abbreviated(value: str) -> str:
    return repr(value if len(value) <= 60 else f"{value[:57]}...")


class Quoting:
    """Arrow does not check quotes: it reads on to the end after one that is never closed."""

    def __init__(self, delimiter: str, quote: str) -> None:
        q, d = (f"\\x{ord(mark):02x}" for mark in (quote or "\0", delimiter))
        self._quote = quote
        self._end, self._pad = f"[{d}\\r\\n]", "" if delimiter == " " else " *"
        self._quoted = f"{q}[^{q}]*(?:{q}{q}[^{q}]*)*{q}"
        self._cell = f"(?:{self._quoted}|{self._pad}(?:[^ {q}{d}\\r\\n][^{d}\\r\\n]*)?)"

    def is_well_formed(self, data: bytes, start: int = 0) -> bool:
        pattern = rf"\A{self._cell}(?:{self._end}{self._cell})*\z"
        whole = as_array(memoryview(data)[start:], pa.large_binary())
        return bool(pc.match_substring_regex(whole, pattern)[0].as_py())

    def unpadded(self, data: bytes) -> bytes:
        """Without spaces around quoted cells, which would make the quotes part of the text."""
        padded = f"(\\A|{self._end}){self._pad}({self._quoted}){self._pad}(?={self._end}|\\Z)"
        return re.sub(padded.encode(), rb"\1\2", data)

    def with_literals(self, data: bytes, start: int) -> bytes:
        """With LITERAL in each cell from `start` on that is `""` or `"\\N"`."""
        quote = self._quote.encode()
        marked = {
            quote + text + quote: quote + LITERAL.encode() + text + quote
            for text in (b"", NULL_MARKER.encode())
        }
        # Only a pass over all quoted cells tells these from doubled quotes, and that is slow.
        before = f"(?:\\A|(?<={self._end}))"
        suspects = "|".join(re.escape(cell.decode()) for cell in marked)
        whole = as_array(memoryview(data)[start:], pa.large_binary())
        pattern = f"(?:\\A|{self._end})(?:{suspects})(?:{self._end}|\\z)"
        if not pc.match_substring_regex(whole, pattern)[0].as_py():
            return data
        cell = re.compile(f"{before}{self._quoted}".encode())
        return data[:start] + cell.sub(lambda found: marked.get(found[0], found[0]), data[start:])

    def contents(self, data: bytes, start: int) -> set[str]:
        """What is inside the quotes of each cell that has them."""
        pattern = f"(?:\\A|{self._end}){self._pad}({self._quoted})"
        cells = set(re.findall(pattern.encode(), memoryview(data)[start:]))
        return {cell[1:-1].decode().replace(self._quote * 2, self._quote) for cell in cells}

    def error(self, data: bytes, first_line: int, title: str) -> DataError:
        sound = re.match(f"(?:{self._cell}{self._end})*+".encode(), data)
        at = sound.end() if sound else 0
        rest = data[at : at + 200].splitlines()[0].decode(errors="replace")
        advice = f"give {option('quote', '')} if quotes mean nothing in this file."
        if f"\\{self._quote}".encode() in data:
            escape = option("escape", "\\")
            advice = f"give {escape} if a backslash stands before such quotes; or {advice}"
        return DataError(
            f"{title}, line {first_line + line_at(data, at) - 1}: the quote that opens "
            f"{abbreviated(rest)} is not closed at the end of its cell. Close it, and double any "
            f"quote inside; or {advice}"
        )
