"""Tables in files: Parquet, Arrow and delimited text."""

from __future__ import annotations

import os
from collections.abc import Sequence
from typing import Any

import pyarrow as pa

from graphreplay.common.errors import DataError
from graphreplay.io.files.contents import MISSING_WORDS, Contents, Declarations
from graphreplay.io.files.decoding import decode
from graphreplay.io.files.formats import read_binary, read_folder, refuse_others, unpacked
from graphreplay.io.files.options import Csv, option, path_of

__all__ = [
    "MISSING_WORDS",
    "Contents",
    "Csv",
    "Declarations",
    "decode",
    "is_file",
    "option",
    "path_of",
    "read_file",
]

_TEXT_SUFFIXES = frozenset({".csv", ".tsv", ".txt"})


def is_file(table: Any) -> bool:
    return isinstance(table, str | os.PathLike | Csv)


def read_file(
    source: Any, title: str, keys: Sequence[str], names: Sequence[str], no_others: bool = False
) -> Contents:
    """`keys` and `names` are the columns that the caller will ask for: node keys, and others.

    With `no_others`, the rest may be left out, so that a doubt about them is no error.
    """
    options = source if isinstance(source, Csv) else Csv(source)
    name = os.fspath(options.path)
    if not name or not (path := path_of(options)).exists():
        raise DataError(f"{title} cannot be read: there is no file {name!r}.")
    title = f"{title}, file {name!r}"
    try:
        if path.is_dir():
            return Contents(read_folder(path, title))
        data = unpacked(path.read_bytes())
        if (table := read_binary(data, path)) is not None:
            return Contents(table)
    except (pa.ArrowException, OSError) as error:
        raise DataError(f"{title} cannot be read: {error}") from error
    refuse_others(data, path, title)

    from graphreplay.io.files.text import read_text

    try:
        return read_text(data, options, title, keys, names, no_others)
    except DataError as error:
        if _TEXT_SUFFIXES.isdisjoint(map(str.lower, path.suffixes)):
            error.args = (f"{error} It is neither Parquet nor Arrow, and cannot be read as CSV.",)
        raise
