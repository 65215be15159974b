"""Checking quotes, as Arrow does not: it reads on to the end after one that is never closed."""

from __future__ import annotations

import re

import pyarrow as pa
import pyarrow.compute as pc

from graphreplay.common.errors import DataError
from graphreplay.io.files.contents import NULL_MARKER
from graphreplay.io.files.decoding import as_array, line_at
from graphreplay.io.files.options import option
from graphreplay.io.files.records import shown

LITERAL = "\0"
"""Starts a cell that would be null but for its quotes. No file has a zero byte."""


class Quoting:
    def __init__(self, delimiter: str, quote: str) -> None:
        q, d = (f"\\x{ord(mark):02x}" for mark in (quote or "\0", delimiter))
        self._quote = quote
        self._end, self._pad = f"[{d}\\r\\n]", "" if delimiter == " " else " *"
        self._quoted = f"{q}[^{q}]*(?:{q}{q}[^{q}]*)*{q}"
        self._cell = f"(?:{self._quoted}|{self._pad}(?:[^ {q}{d}\\r\\n][^{d}\\r\\n]*)?)"

    def is_sound(self, data: bytes, start: int = 0) -> bool:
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

    def fault(self, data: bytes, first_line: int, title: str) -> DataError:
        sound = re.match(f"(?:{self._cell}{self._end})*+".encode(), data)
        at = sound.end() if sound else 0
        rest = data[at : at + 200].splitlines()[0].decode(errors="replace")
        return DataError(
            f"{title}, line {first_line + line_at(data, at) - 1}: the quote that opens "
            f"{shown(rest)} is not closed at the end of its cell. Close it, and double any quote "
            f"inside; or give {option('quote', '')} if quotes mean nothing in this file."
        )
