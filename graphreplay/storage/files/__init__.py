"""Tables in files."""

from __future__ import annotations

import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pyarrow as pa

from graphreplay.errors import DataError


@dataclass(frozen=True)
class Contents:
    data: pa.Table
    is_text: bool = False
    """Whether its types were inferred and its names typed by hand, as in a CSV file."""


def is_file(table: Any) -> bool:
    return isinstance(table, str | os.PathLike)


def read_file(source: Any, title: str, keys: Sequence[str], names: Sequence[str]) -> Contents:
    """`keys` and `names` are the columns that the caller will ask for: node keys, and others."""
    import pyarrow.parquet as pq

    if not Path(source).exists():
        raise DataError(f"{title} cannot be read: there is no file {os.fspath(source)!r}.")
    if Path(source).suffix.lower() in (".csv", ".tsv"):
        raise DataError(f"{title} is a CSV file. Read it into a frame, or save it as Parquet.")
    data = pq.read_table(source)
    unnamed = [name for name in data.column_names if name.startswith("__index_level_")]
    return Contents(data.drop_columns(unnamed))  # pandas saves its index as these
