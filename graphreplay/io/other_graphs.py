"""Other libraries' graphs, as a frame of nodes and a frame of edges."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Mapping
from dataclasses import replace
from numbers import Integral
from typing import Any

import pyarrow as pa

from graphreplay.common import types
from graphreplay.common.errors import DataError
from graphreplay.io.files import is_file
from graphreplay.io.frames import FrameSpec
from graphreplay.io.naming import unused
from graphreplay.io.tables import Edges, InputTable, Nodes
from graphreplay.storage.device import columns_in, table_of
from graphreplay.storage.memory import Memory

Tables = tuple[FrameSpec | None, list[Nodes], list[Edges]]

_LABEL_PREFIX = "label__"


def of_networkx(
    graph: Any, node: str, label: str | None, type_: str | None, memory: Memory
) -> Tables:
    if not all(hasattr(graph, name) for name in ("nodes", "edges", "is_multigraph")):
        advice = ". Open a graph's file with Graph.open." if is_file(graph) else ""
        raise TypeError(
            f"from_networkx needs a NetworkX graph, not a {type(graph).__name__}{advice}"
        )
    for name, own in graph.nodes(data=node):
        if own is not None and not (isinstance(own, Hashable) and own in {name}):
            raise DataError(
                f"Node {name!r} has an attribute {node!r} of its own. "
                "Pass node= to name the property that holds the nodes themselves."
            )
    names, links = list(graph), list(graph.edges(data=True))
    nodes = {node: names} | _columns([graph.nodes[name] for name in names], but=node)
    edges = _columns([attributes for _, _, attributes in links])

    # Tuples and other objects cannot be keys, so such nodes are joined by number.
    are_keys = all(isinstance(name, str) for name in names) or all(map(_is_integer, names))
    key, keys = (node, names) if are_keys else (unused("key", nodes), range(len(names)))
    by_name = dict(zip(names, keys, strict=True))
    source, target = unused("src", edges), unused("dst", edges)
    ends = {end: [by_name[link[n]] for link in links] for n, end in enumerate((source, target))}
    for columns, name, count in ((nodes, label, len(names)), (edges, type_, len(links))):
        columns |= {name: []} if name is not None and not count else {}
    frames = FrameSpec(key, source, target, label, type_, False, undirected=not graph.is_directed())
    node_specs, edge_specs = frames.split(nodes | {key: keys}, ends | edges, memory)
    if are_keys:
        return frames, node_specs, edge_specs
    return None, [replace(spec, properties=list(nodes)) for spec in node_specs], edge_specs


def _is_integer(value: Any) -> bool:
    return isinstance(value, Integral) and not isinstance(value, bool) and abs(int(value)) < 2**63


def _columns(rows: list[Mapping[Any, Any]], but: str | None = None) -> dict[str, Any]:
    names = dict.fromkeys(name for row in rows for name in row if name != but)
    return {str(name): [row.get(name) for row in rows] for name in names}


def of_graphistry(plotter: Any, label: str | None, type_: str | None, memory: Memory) -> Tables:
    """Labels and types are read as PyGraphistry's Cypher reads them, unless columns are named."""
    if not hasattr(plotter, "_edges"):
        raise TypeError(
            f"from_graphistry needs a PyGraphistry graph, not a {type(plotter).__name__}"
        )
    nodes, edges = plotter._nodes, plotter._edges
    ends = plotter._source, plotter._destination
    if edges is None or None in ends or (nodes is not None and plotter._node is None):
        raise DataError(
            "The PyGraphistry graph needs edges, with their source and destination bound, "
            "and the id column of its nodes bound if it has any."
        )
    node = "id" if plotter._node is None else plotter._node
    frames = FrameSpec.of(node, *ends, label, type_, implies_nodes=nodes is None)
    edge_table = frames.read_edges(edges, memory)
    if (
        type_ is None
        and _holds_names(edge_table, "type")
        and not columns_in(edge_table.data)["type"].null_count
    ):
        frames = replace(frames, type_column="type")
    if nodes is None or label is not None:
        return frames, *frames.split(nodes, edge_table, memory)

    node_table = frames.read_nodes(nodes, memory)
    label = next((name for name in ("labels", "type") if _holds_names(node_table, name)), None)
    flags = [f.name for f in node_table.data.schema if f.name.startswith(_LABEL_PREFIX)]
    if not flags:
        frames = replace(frames, label_column=label)
        return frames, *frames.split(node_table, edge_table, memory)
    own, merged = node_table.data.column_names, unused("labels", node_table.data.column_names)
    columns = columns_in(node_table.data) | {merged: _labels(node_table, label, flags)}
    frames = replace(frames, label_column=merged)
    node_specs, edge_specs = frames.split(
        replace(node_table, data=table_of(columns)), edge_table, memory
    )
    return None, [replace(spec, properties=own) for spec in node_specs], edge_specs


def _holds_names(table: InputTable, name: str) -> bool:
    column = columns_in(table.data).get(name)
    allowed = [types.STRING, *([types.ListOf(types.STRING)] if name == "labels" else [])]
    return column is not None and types.from_arrow(column.type) in allowed


def _labels(node_table: InputTable, label: str | None, flags: list[str]) -> pa.Array:
    """A label's own column of flags overrules the column of names."""
    names = [flag.removeprefix(_LABEL_PREFIX) for flag in flags]
    general = node_table.column(label).to_pylist() if label else [None] * len(node_table.data)

    def of_row(cell: Any, *raised: Any) -> Iterable[str]:
        given = cell if isinstance(cell, list) else [cell]
        flagged = (name for name, is_raised in zip(names, raised, strict=True) if is_raised)
        return [*(name for name in given if name not in names), *flagged]

    rows = map(of_row, general, *(node_table.column(flag).to_pylist() for flag in flags))
    return pa.array(list(rows), pa.list_(pa.string()))
