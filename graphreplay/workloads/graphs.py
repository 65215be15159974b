"""The graph that `--graph` names: a manifest of tables, or an attribute of a module."""

from __future__ import annotations

import inspect
import json
import sys
from functools import cached_property, reduce
from importlib import import_module
from pathlib import Path
from runpy import run_path
from types import SimpleNamespace
from typing import Any

from graphreplay.errors import DataError, suggestion
from graphreplay.graph import Graph
from graphreplay.storage.tables import Edges, Nodes, read_table
from graphreplay.workloads.log import LogError, check_version

MANIFEST, MANIFEST_VERSION = "tables.json", 1

_LISTS = ("labels", "properties")
_FIELDS = {
    "nodes": ("file", "labels", "key", "properties"),
    "edges": ("file", "type", "source", "target", "source_label", "target_label", "properties"),
}

Tables = tuple[list[Nodes], list[Edges]]


class Source:
    """Gives the graph in whichever form a log's calls need."""

    def __init__(self, name: str, device: str) -> None:
        self._name, self.device = name, device
        self._given: Any
        if (path := Path(name)).exists() and path.suffix != ".py":
            self._given = read_manifest(path / MANIFEST if path.is_dir() else path)
        else:
            self._given = _attribute(name, device)

    @cached_property
    def graph(self) -> Graph:
        given = self._given
        if isinstance(given, tuple):
            return Graph(*given, device=self.device)
        if not isinstance(given, Graph):
            names = {"node": given._node or "id", "source": given._source}
            tables = given._nodes, given._edges
            return Graph.from_frames(
                *tables, **names, target=given._destination, device=self.device
            )
        if self.device != "auto" and not given.device.startswith(self.device):
            advice = "Name a function with a parameter `device`, or leave out --device."
            raise LogError(f"{self._name} is on {given.device}, not on {self.device}. {advice}")
        return given

    @cached_property
    def plotter(self) -> Any:
        match self._given:
            case ([] | [_]) as nodes, [edges]:
                graphistry = import_module("graphistry")
                plotter = graphistry.edges(_frame(edges), edges.source, edges.target)
                return plotter.nodes(_frame(nodes[0]), nodes[0].key) if nodes else plotter
            case tuple() | Graph():
                raise LogError(
                    f"the log is of PyGraphistry's calls, so {self._name} must be a PyGraphistry "
                    "graph, or a manifest with one table of edges and at most one of nodes"
                )
        return self._given


def _frame(table: Nodes | Edges) -> Any:
    return read_table(table.table, str(table.table)).data.to_pandas()


def read_manifest(path: Path) -> Tables:
    try:
        manifest = json.loads(path.read_bytes())
    except ValueError as error:
        raise DataError(f"{path} is not a JSON manifest of tables: {error}") from None
    if isinstance(manifest, dict):
        check_version(path, manifest.get("version", 1), MANIFEST_VERSION)
    _check_names(manifest, ("version", *_FIELDS), str(path))
    if not any(map(manifest.get, _FIELDS)):
        raise DataError(f"{path} lists no tables under 'nodes' or 'edges'")
    nodes, edges = (_listed(path, kind, manifest.get(kind, [])) for kind in _FIELDS)
    return [Nodes(**fields) for fields in nodes], [Edges(**fields) for fields in edges]


def _listed(path: Path, kind: str, tables: Any) -> list[dict[str, Any]]:
    if not isinstance(tables, list):
        raise DataError(f"{path}: {kind!r} must be a list")
    listed = []
    for number, table in enumerate(tables):
        _check_names(table, _FIELDS[kind], place := f"{path}, {kind}[{number}]")
        fields = {name: value for name, value in table.items() if value is not None}
        for name, value in fields.items():
            words = value if name in _LISTS and isinstance(value, list) else [value]
            if not all(isinstance(word, str) for word in words):
                raise DataError(f"{place}: {name!r} must be text, not {value!r}")
        if "file" not in fields:
            raise DataError(f"{place} needs a 'file'")
        listed.append({"table": path.parent / fields.pop("file"), **fields})
    return listed


def _check_names(fields: Any, known: tuple[str, ...], place: str) -> None:
    if not isinstance(fields, dict):
        raise DataError(f"{place} must be an object, with fields among {list(known)}")
    for name in sorted(fields.keys() - known):
        hint = suggestion(name, known) or f"There are {list(known)}."
        raise DataError(f"{place} has an unknown field {name!r}. {hint}")


def _attribute(name: str, device: str) -> Any:
    where, _, attribute = name.rpartition(":")
    if not (where and all(part.isidentifier() for part in attribute.split("."))):
        raise LogError(f"{name} is not a manifest, a folder, module:attribute or file.py:attribute")
    module = _module(where)
    try:
        found = reduce(getattr, attribute.split("."), module)
    except AttributeError:
        raise LogError(f"{where} has no attribute {attribute!r}") from None
    if callable(found):
        found = _called(name, found, device)
    if not (isinstance(found, Graph) or hasattr(found, "_edges")):
        raise LogError(f"{name} gives a {type(found).__name__}, which is not a graph")
    return found


def _called(name: str, function: Any, device: str) -> Any:
    signature = inspect.signature(function)
    arguments = {"device": device} if "device" in signature.parameters else {}
    try:
        signature.bind(**arguments)
    except TypeError as error:
        raise LogError(f"{name} can be given no argument but `device`: {error}") from None
    return function(**arguments)


def _module(where: str) -> Any:
    """Imports resolve as they do under `python file.py` or `python -m module`."""
    if where.endswith(".py"):
        sys.path.insert(0, str(Path(where).resolve(strict=True).parent))
        return SimpleNamespace(**run_path(where))
    sys.path.insert(0, str(Path.cwd()))
    try:
        return import_module(where)
    except ModuleNotFoundError as error:
        if not f"{where}.".startswith(f"{error.name}."):
            raise
        raise LogError(f"there is no module {where!r}") from None
