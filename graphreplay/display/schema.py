"""A graph's labels, types and properties, and the memory that it takes."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import partial
from typing import TYPE_CHECKING

from graphreplay.api.graph import store_of
from graphreplay.common import types
from graphreplay.common.drawing import Drawing
from graphreplay.common.text import counted, size, visible
from graphreplay.display.network import Arc, Dot, draw_network
from graphreplay.display.page import Block, Cell, Line, Page, Picture, TextTable, figure
from graphreplay.storage import store as stored
from graphreplay.storage.objects import OBJECTS

if TYPE_CHECKING:
    from graphreplay.api.graph import Graph

_ROWS, _PROPERTIES, _ENDS, _NAME = 30, 20, 4, 40

_Joins = dict[str, dict[tuple[str, str], None]]
"""For each type, the labels that it leaves and enters."""


def graph_page(graph: Graph) -> Page:
    store = store_of(graph)
    nodes, edges = defaultdict(list), defaultdict(list)
    joins: _Joins = defaultdict(dict)
    labels = [":".join(table.labels) or "no label" for table in store.nodes]
    for label, table in zip(labels, store.nodes, strict=True):
        nodes[label].append(table)
    for its in store.edges:
        edges[its.type].append(its)
        for near, side in its.forward.by_source.items():
            joins[its.type] |= {(labels[near], labels[far]): None for far in side.neighbour_tables}

    counts = {label: _size(tables) for label, tables in nodes.items()}
    relationships = counted(_size(store.edges), "relationship")
    title = f"Graph on {graph.device}: {counted(store.node_count, 'node')}, {relationships}"
    node_rows = [
        _row(label, tables, _some((visible(t.key, _NAME) for t in tables), _ENDS))
        for label, tables in [*nodes.items()][:_ROWS]
    ]
    edge_rows = [
        _row(type_, tables, _some(map(_arrow, joins[type_]), _ENDS))
        for type_, tables in [*edges.items()][:_ROWS]
    ]
    return Page(
        [
            Line(title, is_heading=True),
            Picture(partial(_diagram, counts, joins)),
            *_table(["Label", "Nodes", "Key", "Properties"], node_rows, len(nodes)),
            *_table(["Type", "Relationships", "Joins", "Properties"], edge_rows, len(edges)),
            Line(_memory(graph)),
        ]
    )


def _memory(graph: Graph) -> str:
    host, device = store_of(graph).footprint()
    if graph.device == "cpu":
        return f"{size(host + device)} in memory"
    return f"{size(host)} on the host · {size(device)} on {graph.device}"


def _size(tables: Sequence[stored.Table]) -> int:
    return sum(table.size for table in tables)


def _arrow(ends: tuple[str, str]) -> str:
    return " → ".join(visible(label, _NAME) for label in ends)


def _row(name: str, tables: Sequence[stored.Table], detail: str) -> list[Cell]:
    properties = (
        f"{visible(column, _NAME)} ({_type_name(table, column)})"
        for table in tables
        for column in table.types
    )
    texts = detail, _some(properties, _PROPERTIES)
    return [Cell(visible(name, _NAME)), figure(_size(tables)), *map(Cell, texts)]


def _type_name(table: stored.Table, column: str) -> str:
    if table.types[column] is not types.DYNAMIC:
        return str(table.types[column])
    arrow = table.properties.schema.field(column).type
    return "object" if arrow == OBJECTS else visible(str(arrow), _NAME)


def _some(texts: Iterable[str], most: int) -> str:
    distinct = [*dict.fromkeys(texts)]
    more = [f"and {len(distinct) - most:,} more"] if len(distinct) > most else []
    return ", ".join([*distinct[:most], *more])


def _table(headers: list[str], rows: list[list[Cell]], total: int) -> list[Block]:
    more = [Line(f"and {total - len(rows):,} more")] if total > len(rows) else []
    return [TextTable(headers, rows), *more] if rows else []


def _diagram(counts: dict[str, int], joins: _Joins) -> Drawing | None:
    if not 1 < len(counts) <= _ROWS or not 0 < sum(map(len, joins.values())) <= 2 * _ROWS:
        return None
    numbers = {label: number for number, label in enumerate(counts)}
    names = [visible(label, _NAME) for label in counts]
    dots = [
        Dot(name, name, f"{name}\n{counted(count, 'node')}")
        for name, count in zip(names, counts.values(), strict=True)
    ]
    links = [
        Arc(numbers[source], numbers[target], visible(type_, 22), "", visible(type_, _NAME))
        for type_, pairs in joins.items()
        for source, target in pairs
    ]
    return draw_network(dots, links, "The graph's labels and types", names, has_legend=False)
