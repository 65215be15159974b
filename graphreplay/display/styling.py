"""What the options of `draw` and `explore` make of an answer's nodes and edges."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from decimal import Decimal
from itertools import chain, islice
from numbers import Integral
from typing import Any

from graphreplay.common.errors import suggestion
from graphreplay.common.text import counted, visible
from graphreplay.common.types import Kind
from graphreplay.display import layers, svg, values
from graphreplay.display.collector import Collector, Element, Endpoint
from graphreplay.display.columns import attach
from graphreplay.display.network import (
    EdgeMark,
    Network,
    NodeMark,
    edge_colors,
    no_value,
    node_colors,
)
from graphreplay.display.scales import Number, Scale
from graphreplay.functions.values import EntityRef

_CAPTION = 22
_CATEGORY = 500
"""Values that agree in so many characters share a colour."""
_EITHER = Kind.NODE, Kind.RELATIONSHIP


@dataclass(frozen=True)
class Medium:
    """How much a picture or the widget has room for."""

    largest_limit: int
    most_parallel: int
    """More relationships than this, of one type and direction, become one arrow."""
    most_details: int
    longest_detail: int
    longest_caption: int


@dataclass(frozen=True)
class Options:
    """Those of `Result.draw`."""

    limit: int
    caption: str | Mapping[str, str] | None = None
    color: str | None = None
    size: str | None = None
    width: str | None = None
    categorical: bool | None = None
    layered: bool | None = None

    def check(self, medium: Medium) -> None:
        if not isinstance(self.limit, Integral) or not 0 < int(self.limit) <= medium.largest_limit:
            most = medium.largest_limit
            raise ValueError(f"limit must be from 1 to {most} nodes, not {self.limit!r}")
        for name in ("categorical", "layered"):
            if (value := getattr(self, name)) not in (None, True, False):
                raise ValueError(f"{name} must be True, False or None, not {value!r}")
        if self.categorical is not None and self.color is None:
            raise ValueError("categorical= says how to show color=, which is not given")


@dataclass(frozen=True)
class _Field:
    """A property or a column that an option names."""

    name: str
    kind: Kind
    title: str


def styled(found: Collector, options: Options, medium: Medium) -> Network:
    return _Stylist(found, options, medium).network()


class _Stylist:
    def __init__(self, found: Collector, options: Options, medium: Medium) -> None:
        self._found, self._store, self._medium = found, found.store, medium
        self._options = options
        self._color = self._field(options.color, _EITHER)
        self._size = self._field(options.size, [Kind.NODE])
        width = found.amount if options.width is None else options.width
        self._width = self._field(width, [Kind.RELATIONSHIP])
        self._caption, self._captions = None, {}
        if isinstance(options.caption, Mapping):
            self._captions = dict(map(self._named_caption, options.caption.items()))
        else:
            self._caption = self._field(options.caption, _EITHER)
        self._shades = self._color if self._is_color_a_scale() else None

    def network(self) -> Network:
        found, store = self._found, self._store
        bundles = self._bundles()
        singles = [[node] for node in found.nodes]
        sizes, node_sizes = self._scaled(self._size, Kind.NODE, singles)
        widths, edge_sizes = self._scaled(self._width, Kind.RELATIONSHIP, bundles)
        fill_scale, node_shades = self._scaled(self._shades, Kind.NODE, singles)
        stroke_scale, edge_shades = self._scaled(self._shades, Kind.RELATIONSHIP, bundles)
        nodes = [*map(self._node, found.nodes, node_shades, node_sizes)]
        edges = [*map(self._edge, bundles, edge_shades, edge_sizes)]
        if len({self._label(edge) for edge in found.edges}) > 1:
            edges = [*map(self._with_type, edges, bundles)]

        labels = [_group(":".join(table.labels)) for table in store.nodes]
        types = [_group(table.type) for table in store.edges]
        if color := self._color:
            # Values come before labels, so they keep their colours whichever labels are drawn.
            groups = sorted({mark.group for mark in (nodes if color.kind is Kind.NODE else edges)})
            groups.sort(key=lambda group: not group.startswith(f"{color.title}: "))
            labels, types = (groups, types) if color.kind is Kind.NODE else (labels, groups)
        fills = node_colors(nodes, labels, fill_scale)
        strokes = edge_colors(edges, types, stroke_scale, fills)
        has_flows = found.amount is not None
        network = Network(
            nodes, edges, found.description, fills, strokes, sizes, widths, has_flows=has_flows
        )
        return layers.arranged(network, found.paths, self._options.layered)

    # The options' names

    def _field(self, name: str | None, kinds: Sequence[Kind]) -> _Field | None:
        if name is None:
            return None
        found, known = self._found, {kind: self._names(kind) for kind in kinds}
        everything = {*found.columns, *chain(*known.values())}
        if not isinstance(name, str) or name not in everything:
            noun = "node" if kinds[0] is Kind.NODE else "relationship"
            raise ValueError(_unknown(f"no {noun} has the property", name, everything))
        title = visible(name, 2 * _CAPTION)
        for kind in kinds:
            if any(self._has(element, name) for element in found.of_kind(kind)):
                return _Field(name, kind, title)
        if name in found.columns:
            kind, title = attach(found, name, kinds)
            return _Field(name, kind, visible(title, 2 * _CAPTION))
        return _Field(name, next(kind for kind in kinds if name in known[kind]), title)

    def _names(self, kind: Kind) -> set[str]:
        if not isinstance(next(iter(self._found.of_kind(kind)), None), EntityRef | None):
            return set()  # flows, and the values at their ends, have only the columns of the rows
        return {name for table in self._store.tables(kind) for name in table.types}

    def _named_caption(self, pair: tuple[str, str]) -> tuple[str, str]:
        label, name = pair
        known = {k: {name for names in self._store.names(k) for name in names} for k in Kind}
        if not (kinds := [kind for kind in _EITHER if label in known[kind]]):
            raise ValueError(
                _unknown("no label or type is called", label, {*chain(*known.values())})
            )
        self._field(name, kinds)
        return pair

    def _is_color_a_scale(self) -> bool:
        color, categorical = self._color, self._options.categorical
        if color is None or categorical is not None:
            return color is not None and not categorical
        given = (self._read(element, color.name) for element in self._found.of_kind(color.kind))
        present = [value for value in given if value is not None]
        if not all(map(values.is_number, present)):
            return False
        # A few integers are more often the numbers of communities or classes than measures.
        return any(not isinstance(n, int) for n in present) or len({*present}) > len(svg.PALETTE)

    # Values

    def _has(self, element: Element, name: str) -> bool:
        return name in self._found.added.get(element, ()) or (
            isinstance(element, EntityRef)
            and name in self._store.tables(element.kind)[element.table].types
        )

    def _read(self, element: Element, name: str) -> Any:
        if name in (added := self._found.added.get(element, {})):
            return added[name]
        return values.read(self._store, element, name) if isinstance(element, EntityRef) else None

    def _total(self, elements: Sequence[Element], field: _Field) -> Number | None:
        numbers = []
        for value in (self._read(element, field.name) for element in elements):
            if value is not None and not values.is_number(value):
                shown = repr(value[:_CAPTION]) if isinstance(value, str) else self._text(value)
                raise ValueError(f"a scale needs numbers, but {field.name!r} has {shown}")
            if value is not None and value == value:
                numbers.append(value)
        if len(numbers) < 2:
            return numbers[0] if numbers else None
        is_exact = all(isinstance(n, int | Decimal) for n in numbers)
        return sum(numbers if is_exact else map(float, numbers))

    def _scaled(
        self, field: _Field | None, kind: Kind, bundles: Sequence[Sequence[Element]]
    ) -> tuple[Scale | None, list[float | None]]:
        """The scale of a field, if it is of this kind, and each bundle's place on it."""
        if field is not None and field.kind is kind:
            totals = [self._total(bundle, field) for bundle in bundles]
            if scale := Scale.of(field.title, totals):
                return scale, [*map(scale.share, totals)]
        return None, [None] * len(bundles)

    def _text(self, value: Any, most: int = _CAPTION) -> str:
        if isinstance(value, Endpoint):
            return visible(value.text, most)
        return values.as_text(self._store, value, most)

    def _label(self, element: Element) -> str:
        return values.label_of(self._store, element) if isinstance(element, EntityRef) else ""

    def _heading(self, element: Element) -> str:
        if isinstance(element, EntityRef):
            return _group(self._label(element))
        return "node" if isinstance(element, Endpoint) else "flow"

    def _group(self, element: Element) -> str:
        if (color := self._color) is None or element not in self._found.of_kind(color.kind):
            return self._heading(element)
        if not self._has(element, color.name):
            return self._heading(element)
        if self._shades:  # which shows only if it has no place on the scale
            return no_value(color.title)
        return f"{color.title}: {self._text(self._read(element, color.name), _CATEGORY)}"

    def _caption_field(self, element: Element, kind: Kind) -> str | None:
        if self._caption is not None:
            return self._caption.name if self._caption.kind is kind else None
        if not isinstance(element, EntityRef):
            return None
        names = self._store.nodes[element.table].labels if kind is Kind.NODE else None
        chosen = (self._captions.get(name) for name in names or [self._label(element)])
        return next(filter(None, chosen), None)

    def _properties(self, element: Element) -> Iterator[tuple[str, Any]]:
        added = self._found.added.get(element, {})
        if isinstance(element, EntityRef):
            yield from (p for p in values.properties(self._store, element) if p[0] not in added)
        yield from (pair for pair in added.items() if pair[1] is not None)

    def _details(self, element: Element) -> list[tuple[str, str]]:
        most = self._medium.longest_detail
        pairs = self._properties(element)
        return self._cut((visible(n, 2 * _CAPTION), self._text(value, most)) for n, value in pairs)

    def _cut(self, lines: Iterator[tuple[str, str]]) -> list[tuple[str, str]]:
        return [*islice(lines, self._medium.most_details), *[("", "…")] * bool(next(lines, None))]

    # Marks

    def _node(self, node: Element, shade: float | None, size: float | None) -> NodeMark:
        key, name = node, node
        if isinstance(node, EntityRef):
            key, name = values.key_of(self._store, node), values.name_of(self._store, node)
        if (field := self._caption_field(node, Kind.NODE)) is not None:
            name = self._read(node, field)
        key_text = self._text(key, self._medium.longest_detail)
        return NodeMark(
            key=key_text,
            heading=self._heading(node),
            details=[("", key_text)] * isinstance(node, Endpoint) + self._details(node),
            caption="" if name is None else self._text(name, self._medium.longest_caption),
            group=self._group(node),
            shade=shade,
            size=size,
        )

    def _bundles(self) -> list[list[Element]]:
        """The relationships that each arrow stands for."""
        parallel = defaultdict(list)
        for edge, ends in self._found.edges.items():
            parallel[ends, self._label(edge), self._group(edge)].append(edge)
        most = self._medium.most_parallel
        return [
            bundle
            for edges in parallel.values()
            for bundle in ([edges] if len(edges) > most else [[edge] for edge in edges])
        ]

    def _edge(self, bundle: list[Element], shade: float | None, size: float | None) -> EdgeMark:
        first, count = bundle[0], len(bundle)
        total = self._total(bundle, self._width) if self._width else None
        amount = "" if total is None else values.number_text(total)
        heading, field = self._heading(first), self._caption_field(first, Kind.RELATIONSHIP)
        if count > 1:
            heading = counted(count, "relationship" if isinstance(first, EntityRef) else "flow")
            details = self._cut(("", self._one_line(edge)) for edge in bundle)
            caption = f"\N{MULTIPLICATION SIGN}{count:,}" + f" = {amount}" * bool(amount)
        else:
            details, caption = self._details(first), "" if isinstance(first, EntityRef) else amount
            if field is not None:
                caption = "" if (value := self._read(first, field)) is None else self._text(value)
        source, target = self._found.edges[first]
        return EdgeMark(
            source=source,
            target=target,
            count=count,
            heading=heading,
            details=details,
            caption=caption,
            group=self._group(first),
            shade=shade,
            size=size,
        )

    def _one_line(self, edge: Element) -> str:
        shown = edge if isinstance(edge, EntityRef) else self._found.added[edge]
        return self._text(shown, self._medium.longest_detail)

    def _with_type(self, edge: EdgeMark, bundle: list[Element]) -> EdgeMark:
        if edge.count == 1 and self._caption_field(bundle[0], Kind.RELATIONSHIP) is not None:
            return edge
        return replace(edge, caption=f"{self._text(self._label(bundle[0]))} {edge.caption}".strip())


def _group(label: str) -> str:
    return visible(label, 2 * _CAPTION) or "no label"


def _unknown(problem: str, name: object, known: set[str]) -> str:
    return f"{problem} {name!r}. {suggestion(str(name), known) or ''}".strip()
