"""The graph that `--graph` names: what `Graph.open` takes, or an attribute of a module."""

from __future__ import annotations

import inspect
import sys
from functools import reduce
from importlib import import_module
from pathlib import Path
from runpy import run_path
from types import SimpleNamespace
from typing import Any

import pyarrow as pa

from graphreplay.api.graph import Graph, open_source
from graphreplay.common.caching import cached_property
from graphreplay.io.manifest import EdgeFile, Manifest
from graphreplay.io.sources import Source, source_at
from graphreplay.io.tables import read_table
from graphreplay.querylog.log import LogError


class GraphSource:
    """Gives the graph in whichever form a log's calls need."""

    def __init__(self, name: str, device: str) -> None:
        self._name, self.device = name, device
        self._given: Any = source_at(Path(name)) if is_path(name) else _attribute(name, device)

    @cached_property
    def graph(self) -> Graph:
        given = self._given
        if isinstance(given, Source):
            return open_source(given, self.device)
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
            case Manifest(([] | [_]) as files, [EdgeFile(edges)]):
                ends = edges.source, edges.target
                plotter = import_module("graphistry").edges(_frame(edges.table, *ends), *ends)
                for nodes in (file.nodes for file in files):
                    plotter = plotter.nodes(_frame(nodes.table, nodes.key), nodes.key)
                return plotter
            case given if isinstance(given, Source | Graph):
                raise LogError(
                    f"the log is of PyGraphistry's calls, so {self._name} must be a PyGraphistry "
                    "graph, or a manifest with one table of edges and at most one of nodes"
                )
        return self._given


def is_path(name: str) -> bool:
    return Path(name).exists() and Path(name).suffix != ".py"


def _frame(file: Any, *keys: str) -> Any:
    return pa.table(read_table(file, "The table", keys).data).to_pandas()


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
