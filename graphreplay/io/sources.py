"""What a path to a whole graph holds: a save, a graph file or a manifest."""

from __future__ import annotations

import os
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeAlias

import pyarrow as pa

from graphreplay.common.errors import DataError
from graphreplay.io import saved
from graphreplay.io.files.formats import graph_format, suffix_of, unpacked
from graphreplay.io.graph_files import GraphFile
from graphreplay.io.manifest import Manifest, read_manifest

_TABLE_SUFFIXES = (".csv", ".tsv", ".jsonl", ".ndjson", ".xlsx", ".parquet", ".arrow", ".feather")


@dataclass(frozen=True)
class SavedFolder:
    folder: Path

    @property
    def files(self) -> list[Path]:
        return [*self.folder.rglob("*")]


Source: TypeAlias = SavedFolder | GraphFile | Manifest
"""Each lists the `files` that opening it reads."""


def source_at(path: Path, defaults: Mapping[str, Any] | None = None) -> Source:
    """`defaults` are as in `read_manifest`."""
    if not path.exists():
        raise DataError(f"There is no {os.fspath(path)!r}.")
    if saved.is_saved(folder := path.parent if path.name == saved.MANIFEST else path):
        return SavedFolder(folder)
    if path.is_file():
        try:
            format_ = graph_format(unpacked(path), path)
        except (pa.ArrowException, OSError) as error:
            raise DataError(f"{path} cannot be read: {error}") from error
        if format_:
            return GraphFile(path, format_)
    try:
        return read_manifest(path, defaults)
    except DataError:
        if suffix_of(path) not in _TABLE_SUFFIXES:
            raise
    raise DataError(f"{path} is a table, and not a graph. Give it to Graph.from_frames.")
