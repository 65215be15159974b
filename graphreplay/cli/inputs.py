"""The options that name a graph's files and say how to read them."""

from __future__ import annotations

import inspect
from collections.abc import Callable
from dataclasses import dataclass, fields, replace
from enum import StrEnum
from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from graphreplay.cli.common import Device, DeviceOption

if TYPE_CHECKING:
    from graphreplay.io.manifest import Manifest
    from graphreplay.io.sources import Source


class Dangling(StrEnum):
    ERROR = "error"
    DROP = "drop"


def _graph(metavar: str | None, text: str, *names: str) -> Any:
    return typer.Option(*names, metavar=metavar, help=text, rich_help_panel="The graph")


def _csv(metavar: str, text: str, *names: str) -> Any:
    return typer.Option(*names, metavar=metavar, help=text, rich_help_panel="Every CSV file")


_NODES_HELP = "A file of nodes, as people.csv or Person=people.csv. May be repeated."
_EDGES_HELP = "A file of edges, as knows.csv or KNOWS=knows.csv. May be repeated."
_HEADER_HELP = "The header's line, or the column names with commas between if there is none."
_GRAPH_HELP = (
    "Instead: a saved graph, a manifest, or GraphML, GEXF, GML, node-link JSON or Matrix Market."
)
_KEY_HELP = "The nodes' keys (id). Repeat it, --source and --target for a key of several columns."
_CSV = (
    *("delimiter", "decimal", "encoding", "date_format", "header"),
    *("text", "nulls", "quote", "escape", "sheet"),
)
_Columns = list[str] | None
_FOR_FILES = ("nodes", "edges", "key", "source", "target", "label_column", "type_column")


@dataclass(frozen=True)
class Inputs:
    nodes: Annotated[list[str] | None, _graph("FILE", _NODES_HELP)] = None
    edges: Annotated[list[str] | None, _graph("FILE", _EDGES_HELP)] = None
    graph: Annotated[Path | None, _graph("PATH", _GRAPH_HELP)] = None
    key: Annotated[_Columns, _graph("COLUMN", _KEY_HELP)] = None
    source: Annotated[_Columns, _graph("COLUMN", "The key that each edge leaves (src).")] = None
    target: Annotated[_Columns, _graph("COLUMN", "The key that each edge enters (dst).")] = None
    label_column: Annotated[str | None, _graph("COLUMN", "Each node's label.")] = None
    type_column: Annotated[str | None, _graph("COLUMN", "Each edge's type.")] = None
    dangling: Annotated[Dangling | None, _graph(None, "For an edge with no node (error).")] = None
    delimiter: Annotated[str | None, _csv("CHAR", "What is between cells, or 'tab'.")] = None
    decimal: Annotated[str | None, _csv("CHAR", "The decimal mark: '.' or ','.")] = None
    encoding: Annotated[str | None, _csv("NAME", "Such as cp1252.")] = None
    date_format: Annotated[str | None, _csv("FORMAT", "Such as %d/%m/%Y.")] = None
    header: Annotated[str | None, _csv("LINE|NAMES", _HEADER_HELP)] = None
    text: Annotated[list[str] | None, _csv("COLUMN", "Keep it as text. May be repeated.")] = None
    nulls: Annotated[
        list[str] | None, _csv("WORD", "A missing value. May be repeated.", "--null")
    ] = None
    quote: Annotated[str | None, _csv("CHAR", "What is around cells, or '' for nothing.")] = None
    escape: Annotated[str | None, _csv("CHAR", "What is before a quote that is text.")] = None
    sheet: Annotated[str | None, _csv("NAME", "The sheet, in a workbook of several.")] = None
    device: DeviceOption = Device.AUTO

    @property
    def csv(self) -> dict[str, Any]:
        """The arguments of `Csv`."""
        given = {name: value for name in _CSV if (value := getattr(self, name)) is not None}
        if self.delimiter in ("tab", r"\t"):
            given["delimiter"] = "\t"
        if header := self.header:
            given["header"] = int(header) if header.isdecimal() else header.split(",")
        return given

    def graph_source(self) -> Source:
        from graphreplay.io.manifest import Manifest
        from graphreplay.io.sources import source_at

        if self.graph:
            self._forbid(_FOR_FILES, "it cannot go with --graph. For tables, a manifest gives it.")
        source = source_at(self.graph, self.csv) if self.graph else self._of_files()
        if not isinstance(source, Manifest):
            self._forbid(("dangling",), "it cannot go with a saved graph or a graph file")
            return source
        return replace(source, dangling=self.dangling.value) if self.dangling else source

    def _of_files(self) -> Manifest:
        from graphreplay.io.composite_keys import key_name
        from graphreplay.io.files import Csv
        from graphreplay.io.manifest import EdgeFile, Manifest, NodeFile
        from graphreplay.io.tables import UNTYPED, Edges, Nodes

        if not (self.nodes or self.edges):
            raise typer.BadParameter("name the graph with --nodes and --edges, or with --graph")
        if not self.nodes:
            self._forbid(("label_column",), "it needs --nodes")
        if not self.edges:
            self._forbid(("source", "target", "type_column"), "it needs --edges")
        key, source, target = self.key or "id", self.source or "src", self.target or "dst"
        nodes, edges = [], []
        for labels, path in map(_named, self.nodes or ()):
            spec = Nodes(Csv(path, **self.csv), [*filter(None, labels.split(":"))], key=key)
            nodes.append(NodeFile(spec, self.label_column))
        for type_, path in map(_named, self.edges or ()):
            links = Edges(Csv(path, **self.csv), type_ or UNTYPED, source=source, target=target)
            edges.append(EdgeFile(links, None if type_ else self.type_column))
        return Manifest(nodes, edges, key=key_name(key))

    def _forbid(self, names: tuple[str, ...], why: str) -> None:
        for name in names:
            if getattr(self, name):
                raise typer.BadParameter(why, param_hint=f"--{name.replace('_', '-')}")


def _named(word: str) -> tuple[str, str]:
    """A path may have an equals sign of its own, as the folders of a Parquet table do."""
    name, _, path = word.partition("=")
    return (name, path) if path and "/" not in name and not Path(word).exists() else ("", word)


def with_inputs(command: Callable[..., None]) -> Callable[..., None]:
    """Give a command the fields of Inputs as options, in place of its first parameter."""

    @wraps(command)
    def run(**given: Any) -> None:
        command(Inputs(**{field.name: given.pop(field.name) for field in fields(Inputs)}), **given)

    _, *own = inspect.signature(command, eval_str=True).parameters.values()
    parameters = [*own, *inspect.signature(Inputs, eval_str=True).parameters.values()]
    run.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    run.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return run
