"""Tables in files: choosing the reader for each format, and reading Parquet and Arrow.

`reader` reads delimited text: `records` tokenises it, `header` finds its delimiter and columns, and
`inference` gives each column a type, with the help of `numbers`, `dates` and `declared_types`.
"""

from __future__ import annotations

import os
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from graphreplay.common.errors import DataError
from graphreplay.io.files.bulk_load import Declarations
from graphreplay.io.files.cells import MISSING_WORDS
from graphreplay.io.files.formats import graph_format, is_json, is_workbook, unpacked
from graphreplay.io.files.json_lines import read_json_lines
from graphreplay.io.files.options import Csv, option, path_of
from graphreplay.io.files.reader import Contents, read_csv
from graphreplay.io.files.records import decode
from graphreplay.io.files.workbooks import read_workbook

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
_OTHERS = {
    "an archive, or a workbook other than plain xlsx": rb"PK\x03\x04|\xd0\xcf\x11\xe0|\xfd7zXZ",
    "an SQLite database": rb"SQLite format 3\0",
    "a pointer to a file in Git LFS": rb"version https://git-lfs",
}


def is_file(table: Any) -> bool:
    return isinstance(table, str | os.PathLike | Csv)


def read_file(
    source: Any, title: str, keys: Sequence[str], names: Sequence[str], no_others: bool = False
) -> Contents:
    """`keys` and `names` are the columns that the caller will ask for: node keys, and others.

    With `no_others`, the rest may be left out, so that an ambiguous cell in them is no error.
    """
    options = source if isinstance(source, Csv) else Csv(source)
    name = os.fspath(options.path)
    if not name or not (path := path_of(options)).exists():
        raise DataError(f"{title} cannot be read: there is no file {name!r}.")
    title = f"{title}, file {name!r}"
    try:
        if path.is_dir():
            return Contents(_read_folder(path, title))
        data = unpacked(path)
        if (table := _read_binary(data, path)) is not None:
            return Contents(table)
    except (pa.ArrowException, OSError) as error:
        raise DataError(f"{title} cannot be read: {error}") from error
    if is_workbook(data):
        return read_workbook(data, options, title, keys, names, no_others)
    _refuse_other_formats(data, path, title)
    if is_json(data, path):
        return Contents(read_json_lines(data, options, title))

    try:
        return read_csv(data, options, title, keys, names, no_others)
    except DataError as error:
        if _TEXT_SUFFIXES.isdisjoint(map(str.lower, path.suffixes)):
            error.args = (f"{error} It is neither Parquet nor Arrow, and cannot be read as CSV.",)
        raise


def _read_binary(data: bytes, path: Path) -> pa.Table | None:
    """None if it is neither Parquet nor Arrow. One that is named so and is damaged raises."""
    suffix, file = path.suffix.lower(), pa.BufferReader(data)
    if data.startswith(b"\xff\xff\xff\xff"):
        return _as_in_pandas(pa.ipc.open_stream(file).read_all())
    if data.startswith(b"ARROW1\0") or suffix in (".arrow", ".arrows", ".feather", ".ipc"):
        return _as_in_pandas(pa.ipc.open_file(file).read_all())
    if data[:4] == data[-4:] == b"PAR1" or suffix in (".parquet", ".pq"):
        import pyarrow.parquet as pq

        return _as_in_pandas(pq.read_table(file))
    return None


def _read_folder(path: Path, title: str) -> pa.Table:
    import pyarrow.dataset as ds

    parts = ds.dataset(path, format="parquet", partitioning="hive")
    if not parts.files:
        raise DataError(f"{title} is a folder with no Parquet files in it.")
    # Arrow would go by the first file, and leave out a column that only later ones have.
    stored = [part.physical_schema for part in parts.get_fragments()]
    schema = pa.unify_schemas([parts.schema, *stored], promote_options="permissive")
    for name in set(schema.names).difference(*(one.names for one in stored)):
        # It would also read the folder code=007 as 7.
        if any(re.search(rf"/{re.escape(name)}=0\w", file) for file in parts.files):
            schema = schema.set(schema.get_field_index(name), pa.field(name, pa.string()))
    whole = ds.dataset(path, schema, format="parquet", partitioning="hive")
    return _without_index(whole.to_table())


def _refuse_other_formats(data: bytes, path: Path, title: str) -> None:
    if format_ := graph_format(data, path):
        raise DataError(
            f"{title} is a whole graph in {format_}, and not a table. Open it with Graph.open."
        )
    for kind, magic in _OTHERS.items():
        if re.match(magic, data):
            raise DataError(
                f"{title} is {kind}. Give the table as CSV, JSON Lines, xlsx, Parquet or Arrow."
            )


def _as_in_pandas(data: pa.Table) -> pa.Table:
    """pandas saves an index of evenly spaced integers as metadata, and not as a column."""
    for index in (data.schema.pandas_metadata or {}).get("index_columns", ()):
        match index:
            case {"name": str(name), "start": int(start), "stop": int(stop), "step": int(step)}:
                if len(range(start, stop, step)) == len(data) and name not in data.column_names:
                    data = data.add_column(0, name, pa.array(np.arange(start, stop, step)))
    return _without_index(data)


def _without_index(data: pa.Table) -> pa.Table:
    """pandas saves an index that has no name as such columns."""
    return data.drop_columns([n for n in data.column_names if n.startswith("__index_level_")])
