"""A file's bytes as text."""

from __future__ import annotations

import numpy as np
import pyarrow as pa

from graphreplay.common.errors import DataError
from graphreplay.io.files.options import option

_ONLY_UTF8 = "Save it as UTF-8: only CSV files take the option encoding=."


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
