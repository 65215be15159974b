"""The entities of an answer as a picture of a network, with its legend."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import islice
from numbers import Integral
from typing import Any

from graphreplay.common.drawing import Drawing
from graphreplay.common.errors import suggestion
from graphreplay.common.markup import element
from graphreplay.common.text import counted, visible
from graphreplay.common.types import Kind
from graphreplay.display import svg, values
from graphreplay.display.layout import Captions, Curve, edge_curves, lay_out
from graphreplay.functions.values import EntityRef, PathValue
from graphreplay.host.graph import end_of
from graphreplay.results.heads import CutList
from graphreplay.storage.store import End, Store

Caption = str | Mapping[str, str] | None

EDGES_PER_NODE = 4
_LARGEST_LIMIT = 2000
"""The layout keeps a distance for each two nodes."""
_MOST_PARALLEL = 4
_CAPTION, _TIP_LINE, _TIP_LINES = 22, 70, 16


@dataclass
class EntityCollector:
    """The nodes and relationships of an answer, up to a limit, and what a drawing says of each."""

    store: Store
    limit: int
    nodes: dict[EntityRef, int] = field(default_factory=dict)
    edges: dict[EntityRef, tuple[int, int]] = field(default_factory=dict)
    added: dict[str, dict[EntityRef, Any]] = field(default_factory=dict)
    """Columns that a query has added to the entities' own."""

    def __post_init__(self) -> None:
        if not isinstance(self.limit, Integral) or not 0 < int(self.limit) <= _LARGEST_LIMIT:
            raise ValueError(f"limit must be from 1 to {_LARGEST_LIMIT} nodes, not {self.limit!r}")

    def add(self, value: Any) -> bool:
        """Take the entities in a value. False if it stopped at one that there is no room for."""
        match value:
            case EntityRef(kind=Kind.NODE):
                return self._add_nodes(value)
            case EntityRef() if value not in self.edges:
                source, target = (end_of(self.store, value, end) for end in End)
                is_full = len(self.edges) >= EDGES_PER_NODE * self.limit
                if is_full or not self._add_nodes(source, target):
                    return False
                self.edges[value] = self.nodes[source], self.nodes[target]
            case PathValue():
                return self.add(value.first) and self.add(value.edges)
            case list() | tuple():
                return all(map(self.add, value)) and not _hides_entities(value)
            case dict():
                return all(map(self.add, value.values()))
        return True

    def _add_nodes(self, *nodes: EntityRef) -> bool:
        if len(self.nodes) + len({node for node in nodes if node not in self.nodes}) > self.limit:
            return False
        for node in nodes:
            self.nodes.setdefault(node, len(self.nodes))
        return True

    def summary(self) -> str:
        return f"{counted(len(self.nodes), 'node')} and {counted(len(self.edges), 'relationship')}"

    def draw(self, caption: Caption, color: str | None, description: str) -> Drawing:
        self._check(caption, color)
        nodes = [self._drawn_node(node, caption, color) for node in self.nodes]
        if color is None:
            groups = [_group(":".join(table.labels)) for table in self.store.nodes]
        else:
            # Values come before labels, so they keep their colours whichever labels are drawn.
            groups = sorted({node.group for node in nodes})
            groups.sort(key=lambda group: not group.startswith(f"{color}: "))
        types = [_group(table.type) for table in self.store.edges]
        return draw_network(nodes, [*self._drawn_edges(caption)], description, groups, types)

    def _check(self, caption: Caption, color: str | None) -> None:
        named = caption if isinstance(caption, Mapping) else {}
        labels = {name for kind in Kind for names in self.store.names(kind) for name in names}
        of_nodes, of_edges = (
            {*self.added, *(name for table in self.store.tables(kind) for name in table.types)}
            for kind in Kind
        )
        wanted = [
            *((name, labels, "no label or type is called") for name in named),
            *((name, of_nodes | of_edges, "nothing has the property") for name in named.values()),
            (None if caption is named else caption, of_nodes, "no node has the property"),
            (color, of_nodes, "no node has the property"),
        ]
        for name, known, problem in wanted:
            if name is not None and (not isinstance(name, str) or name not in known):
                raise ValueError(
                    f"{problem} {name!r}. {suggestion(str(name), known) or ''}".strip()
                )

    def _drawn_node(self, node: EntityRef, caption: Caption, color: str | None) -> DrawnNode:
        store = self.store
        if isinstance(caption, Mapping):
            caption = next(
                (caption[x] for x in store.nodes[node.table].labels if x in caption), None
            )
        name = values.name_of(store, node) if caption is None else self._read(node, caption)
        group = values.label_of(store, node)
        if color is not None and (color in self.added or color in store.nodes[node.table].types):
            group = f"{color}: {values.as_text(store, self._read(node, color), _CAPTION)}"
        return DrawnNode(self._caption(name), _group(group), self._tip(node))

    def _drawn_edges(self, caption: Caption) -> Iterator[DrawnEdge]:
        parallel = defaultdict(list)
        for edge, ends in self.edges.items():
            parallel[*ends, values.label_of(self.store, edge)].append(edge)
        has_several_types = len({type_ for _, _, type_ in parallel}) > 1
        for (source, target, type_), edges in parallel.items():
            group = _group(type_)
            shown = self._caption(type_) if has_several_types else ""
            if (count := len(edges)) > _MOST_PARALLEL:
                lines = [values.as_text(self.store, e, _TIP_LINE) for e in edges[:_TIP_LINES]]
                tip = "\n".join(
                    [counted(count, "relationship"), *lines, "…" * (count > len(lines))]
                )
                yield DrawnEdge(
                    source,
                    target,
                    f"{shown} \N{MULTIPLICATION SIGN}{count:,}".strip(),
                    group,
                    tip.strip(),
                    count,
                )
                continue
            for edge in edges:
                if isinstance(caption, Mapping) and type_ in caption:
                    shown = self._caption(self._read(edge, caption[type_]))
                yield DrawnEdge(source, target, shown, group, self._tip(edge))

    def _read(self, entity: EntityRef, name: str) -> Any:
        added = self.added.get(name, {})
        return added[entity] if entity in added else values.read(self.store, entity, name)

    def _caption(self, value: Any) -> str:
        return "" if value is None else values.as_text(self.store, value, _CAPTION)

    def _tip(self, entity: EntityRef) -> str:
        store = self.store
        own = dict(islice(values.properties(store, entity), _TIP_LINES + 1))
        added = {name: column.get(entity) for name, column in self.added.items()}
        lines = [
            f"{visible(name, 2 * _CAPTION)}: {values.as_text(store, value, _TIP_LINE)}"
            for name, value in (own | {n: v for n, v in added.items() if v is not None}).items()
        ]
        lines[_TIP_LINES:] = ["…"] * (len(lines) > _TIP_LINES)
        return "\n".join([_group(values.label_of(store, entity)), *lines])


def _hides_entities(items: object) -> bool:
    return isinstance(items, CutList) and isinstance(items[0], EntityRef | PathValue | list | dict)


def _group(label: str) -> str:
    return visible(label, 2 * _CAPTION) or "no label"


# Drawing

_MARGIN, _LEGEND_LINE, _WIDEST_LEGEND = 14, 19, 680
_MOST_CAPTIONED_EDGES = 60


@dataclass(frozen=True)
class DrawnNode:
    caption: str
    group: str
    tip: str


@dataclass(frozen=True)
class DrawnEdge:
    source: int
    target: int
    caption: str
    group: str
    tip: str
    count: int = 1
    """The parallel relationships that it stands for."""


def draw_network(
    nodes: Sequence[DrawnNode],
    edges: Sequence[DrawnEdge],
    description: str,
    groups: Sequence[str],
    types: Sequence[str] = (),
    has_legend: bool = True,
) -> Drawing:
    """The `groups` of nodes and the `types` of edges keep their colours in every drawing."""
    pairs = [(edge.source, edge.target) for edge in edges]
    wanted = [svg.width_of(node.caption) for node in nodes]
    wanted += [svg.width_of(edge.caption) + 55 for edge in edges]
    layout = lay_out(len(nodes), pairs, longest=max([100, *wanted]) + len(nodes))
    places, radius = layout.places.tolist(), layout.radius
    arrow = 3.5 + 0.33 * radius
    curves = edge_curves(places, pairs, radius, arrow)

    captions = Captions(layout.places, radius, curves)
    degrees = Counter(end for pair in pairs for end in pair)
    for number in sorted(range(len(nodes)), key=lambda number: -degrees[number]):
        captions.beside(places[number], nodes[number].caption)
    for edge, curve in zip(edges, curves, strict=True):
        if len(edges) <= _MOST_CAPTIONED_EDGES or edge.count > 1:
            captions.along(curve, edge.caption)

    node_counts, edge_counts = Counter(node.group for node in nodes), Counter[str]()
    for edge in edges:
        edge_counts[edge.group] += edge.count
    fills = _colors(node_counts, groups, svg.PALETTE)
    spare = [color for color in (*svg.PALETTE[4:], *svg.PALETTE[:4]) if color not in fills.values()]
    if len(edge_counts) <= len(spare) + 1:  # or else grey is for all the others
        spare.insert(0, svg.GREY)
    strokes = _colors(edge_counts, types if len(edge_counts) > 1 else (), spare)
    faint = 0.9 if len(edges) <= 150 else 0.55
    body = [
        *(_edge_svg(*pair, strokes, faint) for pair in zip(edges, curves, strict=True)),
        *(_node_svg(node, at, radius, fills) for node, at in zip(nodes, places, strict=True)),
        svg.haloed(*captions.texts),
    ]

    low, high = captions.bounds()
    size, note = high - low, description if has_legend else ""
    entries = [
        *_legend_entries(node_counts, fills, True),
        *_legend_entries(edge_counts, strokes, False),
    ] * has_legend
    in_a_row = min(sum(entry.width for entry in entries), _WIDEST_LEGEND)
    width = max(size.real, svg.width_of(note), in_a_row) + 2 * _MARGIN
    legend, top = _legend(entries, width)
    shift = complex((width - size.real) / 2, top + _MARGIN) - low
    height = top + size.imag + 2 * _MARGIN + _LEGEND_LINE * bool(note)
    parts = [
        element("g", *body, transform=f"translate({svg.points(shift)})", stroke_width=1.3),
        *legend,
        svg.words(note, complex(_MARGIN, height - _MARGIN), opacity=0.7),
    ]
    return Drawing(svg.picture(width, height, description, *parts), description)


def _colors(counts: Counter[str], known: Sequence[str], palette: Sequence[str]) -> dict[str, str]:
    """Groups for which none is left are grey."""
    known = [*dict.fromkeys(known)]
    if len(known) > len(palette) or not counts.keys() <= set(known):
        known = [group for group, _ in counts.most_common()]
    return {group: color for group, color in zip(known, palette, strict=False) if group in counts}


def _node_svg(node: DrawnNode, at: complex, radius: float, fills: dict[str, str]) -> str:
    fill = fills.get(node.group, svg.GREY)
    circle = element("circle", cx=at.real, cy=at.imag, r=radius, fill=fill)
    return svg.hovered(node.tip, circle, stroke="#fff", class_="gr-halo")


def _edge_svg(edge: DrawnEdge, curve: Curve, strokes: dict[str, str], opacity: float) -> str:
    color, heading = strokes.get(edge.group, svg.GREY), curve.tip - curve.end
    width = 2.8 if edge.count > 1 else None
    return svg.hovered(
        edge.tip,
        element("path", d=curve.path, fill="none", stroke=color, stroke_width=width),
        svg.arrowhead(curve.tip, heading, abs(heading) + (3 if width else 1), color),
        class_="gr-link",
        opacity=opacity,
    )


@dataclass(frozen=True)
class _LegendEntry:
    text: str
    color: str
    is_node: bool

    @property
    def width(self) -> float:
        return 29 + svg.width_of(self.text)


def _legend_entries(
    counts: Counter[str], colors: dict[str, str], is_node: bool
) -> list[_LegendEntry]:
    entries = [
        _LegendEntry(f"{group} ({counts[group]:,})", color, is_node)
        for group, color in colors.items()
    ]
    if others := sum(count for group, count in counts.items() if group not in colors):
        entries.append(_LegendEntry(f"others ({others:,})", svg.GREY, is_node))
    return entries


def _legend(entries: Iterable[_LegendEntry], width: float) -> tuple[list[str], float]:
    """Its parts, and its height."""
    parts, at = [], complex(_MARGIN, _MARGIN)
    for entry in entries:
        if at.real + entry.width > width and at.real > _MARGIN:
            at = complex(_MARGIN, at.imag + _LEGEND_LINE)
        if entry.is_node:
            parts.append(element("circle", cx=at.real + 8, cy=at.imag, r=5.5, fill=entry.color))
        else:
            line = f"M{svg.points(at)}h9"
            parts.append(element("path", d=line, stroke=entry.color, stroke_width=1.6))
            parts.append(svg.arrowhead(at + 15, 1, 7, entry.color))
        parts.append(svg.words(entry.text, at + 19))
        at += entry.width
    return parts, at.imag + 8 if parts else 0
