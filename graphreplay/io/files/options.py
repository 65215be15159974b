"""What a user can say about a file that holds a table."""

from __future__ import annotations

import datetime as dt
import json
import os
import re
from collections.abc import Callable, Sequence
from dataclasses import KW_ONLY, dataclass
from pathlib import Path
from typing import Any

from graphreplay.common.errors import DataError


@dataclass(frozen=True)
class Csv:
    """A file of delimited text, or a workbook, with what cannot be told from the file itself.

    A plain path is enough for most files. One that is ambiguous raises a DataError that names
    the option to give here.

    Args:
        path: The file, which may be compressed.
        delimiter: The character between cells.
        decimal: "." or ",": the decimal mark, where numbers such as 1,234 leave it open.
        encoding: Such as "cp1252" or "utf-16", for a file that is not UTF-8.
        date_format: How dates are written, in the codes of `strptime`, such as "%d/%m/%Y".
        header: The number of the header's line, from 1; or the column names, if there is none.
        text: Columns to keep as strings, exactly as written.
        nulls: What stands for a missing value in any column, besides an empty cell.
        quote: The character around cells that hold a delimiter, or "" if there is none.
        escape: The character, usually a backslash, before a quote or a delimiter that is text.
        sheet: The name of the sheet to read, in a workbook that has several.
    """

    path: str | os.PathLike[str]
    _: KW_ONLY
    delimiter: str | None = None
    decimal: str | None = None
    encoding: str | None = None
    date_format: str | None = None
    header: int | Sequence[str] | None = None
    text: Sequence[str] = ()
    nulls: Sequence[str] = ()
    quote: str = '"'
    escape: str | None = None
    sheet: str | None = None

    def __post_init__(self) -> None:
        for name in ("text", "nulls", "header"):
            if isinstance(value := getattr(self, name), str | list):
                object.__setattr__(self, name, (value,) if isinstance(value, str) else tuple(value))
        for name, (test, expected) in _RULES.items():
            value = getattr(self, name)
            if not (test(value) or value is getattr(Csv, name, Csv)):
                raise DataError(f"The option {name} must be {expected}, not {value!r}.")
        if self.delimiter == self.quote:
            raise DataError("The options delimiter and quote must differ.")
        if self.escape and self.escape in (self.delimiter, self.quote):
            raise DataError("The option escape must differ from delimiter and quote.")


def path_of(file: Csv) -> Path:
    try:
        return Path(file.path).expanduser()
    except RuntimeError:  # a name such as ~data.csv, which is nobody's home
        return Path(file.path)


def option(name: str, value: object) -> str:
    """An option as messages spell it. The command line finds these and puts its flags in."""
    return f"Csv(..., {name}={json.dumps(value, ensure_ascii=False)})"


def _is_mark(value: object) -> bool:
    return isinstance(value, str) and bool(re.fullmatch(r"[\x01-\t\x0e-\x7f]", value))


def _are_strings(value: object) -> bool:
    return isinstance(value, tuple) and all(isinstance(item, str) for item in value)


def _is_header(value: object) -> bool:
    if isinstance(value, tuple) and _are_strings(value):
        return len(value) > 1 or (len(value) == 1 and not re.fullmatch(r"\d+|.*,.*", value[0]))
    return type(value) is int and value > 0


def _is_encoding(value: str) -> bool:
    try:
        return bool("a".encode(value))
    except (LookupError, TypeError, ValueError):
        return False


def _is_date_format(value: str) -> bool:
    try:
        written = dt.datetime(2001, 2, 3, tzinfo=dt.UTC).strftime(value)
        return dt.datetime.strptime(written, value).year == 2001
    except (TypeError, ValueError, re.error):
        return False


_RULES: dict[str, tuple[Callable[[Any], bool], str]] = {
    "path": (lambda value: isinstance(value, str | os.PathLike), "the path of a file"),
    "delimiter": (_is_mark, "one ASCII character"),
    "decimal": (lambda value: value in (".", ","), "'.' or ','"),
    "encoding": (_is_encoding, "the name of an encoding, such as 'cp1252'"),
    "date_format": (_is_date_format, "a format with a year, such as '%d/%m/%Y'"),
    "header": (_is_header, "the number of a line, from 1, or a list of column names"),
    "text": (_are_strings, "a list of column names"),
    "nulls": (_are_strings, "a list of strings"),
    "quote": (lambda value: value == "" or _is_mark(value), "one ASCII character, or ''"),
    "escape": (_is_mark, "one ASCII character"),
    "sheet": (lambda value: isinstance(value, str), "the name of a sheet"),
}
