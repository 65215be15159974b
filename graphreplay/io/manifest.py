"""A manifest: the files of a graph, listed in TOML or JSON. See docs/command-line.md."""

from __future__ import annotations

import json
import os
import tomllib
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import Any, Literal

from graphreplay.common.errors import DataError, suggestion
from graphreplay.common.progress import progress
from graphreplay.io.composite_keys import column_names
from graphreplay.io.files import Csv, decode, path_of
from graphreplay.io.frames import by_label, by_type, implied_key, implied_nodes
from graphreplay.io.tables import Edges, InputTable, Nodes, listed, read_table
from graphreplay.io.versions import check_version

NAMES, VERSION = ("tables.json", "tables.toml"), 1

_LISTS = ("labels", "properties", "key", "source", "target")
_CSV = tuple(field.name for field in fields(Csv) if field.name != "path")
_FIELDS = {
    "nodes": ("file", "labels", "label_column", "key", "properties"),
    "edges": (
        *("file", "type", "type_column", "source", "target"),
        *("source_label", "target_label", "properties", "undirected"),
    ),
}


@dataclass(frozen=True)
class NodeFile:
    nodes: Nodes
    label_column: str | None = None

    def read(self) -> list[Nodes]:
        spec = self.nodes
        table = _read(spec, "The node table", [spec.key], self.label_column)
        return by_label(replace(spec, table=table), self.label_column)


@dataclass(frozen=True)
class EdgeFile:
    edges: Edges
    type_column: str | None = None

    def read(self) -> list[Edges]:
        spec = self.edges
        table = _read(spec, "The edge table", [spec.source, spec.target], self.type_column)
        return by_type(replace(spec, table=table), self.type_column)


@dataclass(frozen=True)
class Manifest:
    nodes: list[NodeFile]
    edges: list[EdgeFile]
    dangling: Literal["error", "drop"] = "error"
    key: str = "id"
    """With no files of nodes, the property that holds each key that the edges name."""
    path: Path | None = None
    """Its own file, if it has one."""

    @property
    def files(self) -> list[Path]:
        tables = [file.nodes.table for file in self.nodes] + [f.edges.table for f in self.edges]
        return [*filter(None, [self.path]), *map(path_of, tables)]

    def read(self) -> tuple[list[Nodes], list[Edges]]:
        with progress("Reading tables"):
            nodes = [part for file in self.nodes for part in file.read()]
            edges = [part for file in self.edges for part in file.read()]
            if not self.nodes:
                nodes = implied_nodes(edges, implied_key(self.key, edges[0].source))
            return nodes, edges


def _read(spec: Nodes | Edges, title: str, keys: list[str], column: str | None) -> InputTable:
    names = [*listed(column), *column_names(spec.properties)]
    table = read_table(spec.table, title, keys, names, no_others=spec.properties is not None)
    return replace(table, title=f"{title}, file {os.fspath(spec.table.path)!r}")


def _found(path: Path) -> Path:
    if not path.is_dir():
        return path
    found = [path / name for name in NAMES if (path / name).exists()]
    if len(found) != 1:
        raise DataError(f"{path} must hold one of {' and '.join(NAMES)}. Or name the manifest.")
    return found[0]


def read_manifest(path: Path, defaults: Mapping[str, Any] | None = None) -> Manifest:
    """`defaults` are options of `Csv`, for the files whose entries do not give them."""
    manifest = _parsed(path := _found(path))
    if isinstance(manifest, dict):
        check_version(path, manifest.get("version", 1), VERSION, DataError)
    _check_names(manifest, ("version", "dangling", *_FIELDS), str(path))
    if not any(map(manifest.get, _FIELDS)):
        raise DataError(f"{path} lists no tables under 'nodes' or 'edges'")
    if (dangling := manifest.get("dangling", "error")) not in ("error", "drop"):
        raise DataError(f"{path}: 'dangling' must be 'error' or 'drop', not {dangling!r}")
    nodes, edges = (_listed(path, kind, manifest.get(kind, []), defaults or {}) for kind in _FIELDS)
    return Manifest(
        [NodeFile(Nodes(**arguments), column) for arguments, column in nodes],
        [EdgeFile(Edges(**arguments), column) for arguments, column in edges],
        dangling,
        path=path,
    )


def _parsed(path: Path) -> Any:
    text, is_toml = decode(path.read_bytes(), path), path.suffix.lower() == ".toml"
    try:
        return tomllib.loads(text) if is_toml else json.loads(text, object_pairs_hook=_fields)
    except ValueError as error:
        kind = "TOML" if is_toml else "JSON"
        raise DataError(f"{path} is not a {kind} manifest of tables: {error}") from None


def _fields(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """JSON would keep only the last of two lists of nodes."""
    for name, count in Counter(name for name, _ in pairs).items():
        if count > 1:
            raise ValueError(f"{name!r} is given twice")
    return dict(pairs)


def _listed(
    path: Path, kind: str, tables: Any, defaults: Mapping[str, Any]
) -> list[tuple[dict[str, Any], str | None]]:
    """For each table, the arguments of Nodes or Edges, and its column of labels or types."""
    if not isinstance(tables, list):
        raise DataError(f"{path}: {kind!r} must be a list. In TOML, head each table [[{kind}]].")
    entries = []
    for number, table in enumerate(tables):
        _check_names(table, _FIELDS[kind] + _CSV, place := f"{path}, {kind}[{number}]")
        given = {name: value for name, value in table.items() if value is not None}
        options = {name: given.pop(name) for name in _CSV if name in given}
        for name, value in given.items():
            words = value if name in _LISTS and isinstance(value, list) else [value]
            if name == "undirected":
                if not isinstance(value, bool):
                    raise DataError(f"{place}: {name!r} must be true or false, not {value!r}")
            elif not all(isinstance(word, str) for word in words):
                raise DataError(f"{place}: {name!r} must be text, not {value!r}")
        if "file" not in given:
            raise DataError(f"{place} needs a 'file'")
        if any(character < " " for character in given["file"]):
            raise DataError(f"{place}: a backslash in {given['file']!r} is an escape. Write /.")
        if {"type", "type_column"} <= given.keys():
            raise DataError(f"{place} has both 'type' and 'type_column'. Give one.")
        try:
            file = Csv(path.parent / given.pop("file"), **{**defaults, **options})
        except DataError as error:
            raise DataError(f"{place}: {error}") from None
        column = given.pop("label_column" if kind == "nodes" else "type_column", None)
        entries.append(({"table": file, **given}, column))
    return entries


def _check_names(given: Any, known: tuple[str, ...], place: str) -> None:
    if not isinstance(given, dict):
        raise DataError(f"{place} must be an object, with fields among {list(known)}")
    for name in sorted(given.keys() - known):
        hint = suggestion(name, known) or f"There are {list(known)}."
        raise DataError(f"{place} has an unknown field {name!r}. {hint}")
