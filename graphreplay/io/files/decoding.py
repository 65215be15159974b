"""A file's bytes as UTF-8, which is what Arrow parses."""

from __future__ import annotations

import codecs
import json
import re

import numpy as np
import pyarrow as pa

from graphreplay.common.errors import DataError, warn
from graphreplay.io.files.options import option

_MARKS = (codecs.BOM_UTF8, codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE, codecs.BOM_UTF32_BE)


def as_utf8(data: bytes, encoding: str | None, title: str) -> bytes:
    """Code pages cannot be told apart, so one is never guessed."""
    if encoding is None or data.startswith(_MARKS):
        encoding = json.detect_encoding(data[:4])  # by the mark, or by where the zero bytes are
    if not (encoding.startswith("utf-8") and _is_utf8(data)):
        if not (encoding.lower().startswith("utf") or data.isascii()) and _is_utf8(data):
            warn(
                f"{title} seems to be UTF-8, but is read as {encoding}, which garbles its accents. "
                "Give an encoding only for the files that need it."
            )
        try:
            data = data.decode(encoding).encode()
        except UnicodeDecodeError as error:
            raise DataError(f"{title}, {_undecodable(error, encoding)}") from None
    if (zero := data.find(b"\0")) >= 0:
        raise DataError(
            f"{title}, line {line_at(data, zero)} has a zero byte, so this is not text in "
            f"{encoding}. If it is UTF-16, give {option('encoding', 'utf-16-le')}."
        )
    return data.removeprefix(codecs.BOM_UTF8).removesuffix(b"\x1a")  # DOS ends a file with Ctrl-Z


def line_at(data: bytes, offset: int) -> int:
    feeds, returns, both = (data.count(end, 0, offset) for end in (b"\n", b"\r", b"\r\n"))
    return feeds + returns - both + 1


def as_array(data: bytes | memoryview, type_: pa.DataType) -> pa.Array:
    """One value of a large type, without a copy."""
    offsets = pa.py_buffer(np.array([0, len(data)], np.int64))
    return pa.Array.from_buffers(type_, 1, [None, offsets, pa.py_buffer(data)])


def _is_utf8(data: bytes) -> bool:
    try:
        as_array(data, pa.large_string()).validate(full=True)
    except pa.ArrowInvalid:
        return False
    return True


def _undecodable(error: UnicodeDecodeError, encoding: str) -> str:
    data, at = error.object, error.start
    before = data[:at].decode(encoding, "replace").encode()
    start, end = (
        re.split(rb"[,;|\t\r\n]", s) for s in (data[max(0, at - 20) : at], data[at:][:20])
    )
    cell = start[-1] + end[0]
    problem = f"line {line_at(before, len(before))}: {repr(cell)[1:]} is not {encoding} text."
    if encoding != "utf-8":
        return f"{problem} The file is damaged, or has another encoding."
    return (
        f"{problem} If it means {cell.decode('cp1252', 'replace')!r}, as in Western Windows, give "
        f"{option('encoding', 'cp1252')}; or else name the file's encoding there."
    )
