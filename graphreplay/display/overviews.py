"""What a graph holds (labels, types, properties, memory), and what the caches hold."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path

from graphreplay.api.graph import Graph, store_of
from graphreplay.cache.control import CacheInfo, ShapeInfo
from graphreplay.common import types
from graphreplay.common.drawing import Drawing
from graphreplay.common.text import counted, size, visible
from graphreplay.display.network import Colors, EdgeMark, Network, NodeMark, node_colors
from graphreplay.display.page import Block, Line, Page, Picture, TableCell, TextTable, number_cell
from graphreplay.display.picture import draw_network
from graphreplay.storage import tables as stored_tables
from graphreplay.storage.objects import OBJECTS

_ROWS, _PROPERTIES, _ENDS, _NAME, _QUERY = 30, 20, 4, 40, 110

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
        for source, adjacency in its.forward.by_source.items():
            joins[its.type] |= {
                (labels[source], labels[target]): None for target in adjacency.neighbour_tables
            }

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


def _size(tables: Sequence[stored_tables.Table]) -> int:
    return sum(table.size for table in tables)


def _arrow(ends: tuple[str, str]) -> str:
    return " → ".join(visible(label, _NAME) for label in ends)


def _row(name: str, tables: Sequence[stored_tables.Table], detail: str) -> list[TableCell]:
    properties = (
        f"{visible(column, _NAME)} ({_type_name(table, column)})"
        for table in tables
        for column in table.types
    )
    texts = detail, _some(properties, _PROPERTIES)
    return [TableCell(visible(name, _NAME)), number_cell(_size(tables)), *map(TableCell, texts)]


def _type_name(table: stored_tables.Table, column: str) -> str:
    if table.types[column] is not types.DYNAMIC:
        return str(table.types[column])
    arrow = table.properties.schema.field(column).type
    return "object" if arrow == OBJECTS else visible(str(arrow), _NAME)


def _some(texts: Iterable[str], most: int) -> str:
    distinct = [*dict.fromkeys(texts)]
    more = [f"and {len(distinct) - most:,} more"] if len(distinct) > most else []
    return ", ".join([*distinct[:most], *more])


def _table(headers: list[str], rows: list[list[TableCell]], total: int) -> list[Block]:
    more = [Line(f"and {total - len(rows):,} more")] if total > len(rows) else []
    return [TextTable(headers, rows), *more] if rows else []


def _diagram(counts: dict[str, int], joins: _Joins) -> Drawing | None:
    if not 1 < len(counts) <= _ROWS or not 0 < sum(map(len, joins.values())) <= 2 * _ROWS:
        return None
    numbers = {label: number for number, label in enumerate(counts)}
    names = [visible(label, _NAME) for label in counts]
    nodes = [
        NodeMark(heading=name, details=[("", counted(count, "node"))], caption=name, group=name)
        for name, count in zip(names, counts.values(), strict=True)
    ]
    edges = [
        EdgeMark(
            source=numbers[source],
            target=numbers[target],
            heading=visible(type_, _NAME),
            caption=visible(type_, 22),
        )
        for type_, pairs in joins.items()
        for source, target in pairs
    ]
    colors = node_colors(nodes, names, None), Colors({})
    network = Network(nodes, edges, "The graph's labels and types", *colors)
    return draw_network(network, has_legend=False)


# Caches


def cache_page(info: CacheInfo) -> Page:
    held = f"{info.entries:,} of {counted(info.max_entries, 'shape')}"
    title = f"Cache: {held}, {size(info.bytes)} of {size(info.max_bytes)}"
    blocks: list[Block] = [Line(title, is_heading=True)]
    if rows := [_shape_row(shape) for shape in info.shapes[:_ROWS]]:
        blocks.append(TextTable(["Hits", "Size", "Device", "Kind", "Shape"], rows))
    if len(info.shapes) > _ROWS:
        blocks.append(Line(f"and {len(info.shapes) - _ROWS:,} more, in .shapes"))
    uses = [
        counted(info.hits, "hit"),
        counted(info.misses, "miss", "misses"),
        counted(info.evictions, "eviction"),
    ]
    disk = "Nothing is kept on disk"
    if info.directory:
        files = counted(info.disk_entries, "file")
        disk = f"On disk: {files}, {size(info.disk_bytes)}, in {_from_home(info.directory)}"
    return Page([*blocks, Line(" · ".join(uses)), Line(disk)])


def _from_home(folder: Path) -> str:
    """Notebooks are shared with their outputs, which need not name the user."""
    with suppress(RuntimeError, ValueError):  # there is no home, or it lies elsewhere
        folder = "~" / folder.relative_to(Path.home())
    return visible(str(folder), 200)


def _shape_row(shape: ShapeInfo) -> list[TableCell]:
    text = " ".join((shape.query or shape.plan)[: 20 * _QUERY].split())
    return [
        number_cell(shape.hits),
        TableCell(size(shape.bytes), is_number=True),
        *map(TableCell, (shape.device, shape.kind, visible(text, _QUERY))),
    ]
