"""The nodes and relationships of an answer, up to a limit, and what a drawing says of each."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from itertools import islice
from numbers import Integral
from typing import Any

from graphreplay.common.drawing import Drawing
from graphreplay.common.errors import suggestion
from graphreplay.common.text import counted, visible
from graphreplay.common.types import Kind
from graphreplay.display import values
from graphreplay.display.network import Arc, Dot, draw_network
from graphreplay.host.graph import end_of
from graphreplay.host.values import PathValue, Ref
from graphreplay.results.heads import CutList
from graphreplay.storage.store import End, Store

Caption = str | Mapping[str, str] | None

EDGES_PER_NODE = 4
_LARGEST_LIMIT = 2000
"""The layout keeps a distance for each two nodes."""
_MOST_PARALLEL = 4
_CAPTION, _TIP_LINE, _TIP_LINES = 22, 70, 16


@dataclass
class Gathering:
    store: Store
    limit: int
    nodes: dict[Ref, int] = field(default_factory=dict)
    edges: dict[Ref, tuple[int, int]] = field(default_factory=dict)
    added: dict[str, dict[Ref, Any]] = field(default_factory=dict)
    """Columns that a query has added to the entities' own."""

    def __post_init__(self) -> None:
        if not isinstance(self.limit, Integral) or not 0 < int(self.limit) <= _LARGEST_LIMIT:
            raise ValueError(f"limit must be from 1 to {_LARGEST_LIMIT} nodes, not {self.limit!r}")

    def add(self, value: Any) -> bool:
        """Take the entities in a value. False if it stopped at one that there is no room for."""
        match value:
            case Ref(kind=Kind.NODE):
                return self._add_nodes(value)
            case Ref() if value not in self.edges:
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

    def _add_nodes(self, *nodes: Ref) -> bool:
        if len(self.nodes) + len({node for node in nodes if node not in self.nodes}) > self.limit:
            return False
        for node in nodes:
            self.nodes.setdefault(node, len(self.nodes))
        return True

    def summary(self) -> str:
        return f"{counted(len(self.nodes), 'node')} and {counted(len(self.edges), 'relationship')}"

    def draw(self, caption: Caption, color: str | None, description: str) -> Drawing:
        self._check(caption, color)
        dots = [self._dot(node, caption, color) for node in self.nodes]
        if color is None:
            groups = [_group(":".join(table.labels)) for table in self.store.nodes]
        else:
            # Values come before labels, so they keep their colours whichever labels are drawn.
            groups = sorted({dot.group for dot in dots})
            groups.sort(key=lambda group: not group.startswith(f"{color}: "))
        types = [_group(table.type) for table in self.store.edges]
        return draw_network(dots, [*self._links(caption)], description, groups, types)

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

    def _dot(self, node: Ref, caption: Caption, color: str | None) -> Dot:
        store = self.store
        if isinstance(caption, Mapping):
            caption = next(
                (caption[x] for x in store.nodes[node.table].labels if x in caption), None
            )
        name = values.name_of(store, node) if caption is None else self._read(node, caption)
        group = values.label_of(store, node)
        if color is not None and (color in self.added or color in store.nodes[node.table].types):
            group = f"{color}: {values.written(store, self._read(node, color), _CAPTION)}"
        return Dot(self._caption(name), _group(group), self._tip(node))

    def _links(self, caption: Caption) -> Iterator[Arc]:
        parallel = defaultdict(list)
        for edge, ends in self.edges.items():
            parallel[*ends, values.label_of(self.store, edge)].append(edge)
        has_several_types = len({type_ for _, _, type_ in parallel}) > 1
        for (source, target, type_), edges in parallel.items():
            group = _group(type_)
            shown = self._caption(type_) if has_several_types else ""
            if (count := len(edges)) > _MOST_PARALLEL:
                lines = [values.written(self.store, e, _TIP_LINE) for e in edges[:_TIP_LINES]]
                tip = "\n".join(
                    [counted(count, "relationship"), *lines, "…" * (count > len(lines))]
                )
                yield Arc(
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
                yield Arc(source, target, shown, group, self._tip(edge))

    def _read(self, entity: Ref, name: str) -> Any:
        added = self.added.get(name, {})
        return added[entity] if entity in added else values.read(self.store, entity, name)

    def _caption(self, value: Any) -> str:
        return "" if value is None else values.written(self.store, value, _CAPTION)

    def _tip(self, entity: Ref) -> str:
        store = self.store
        own = dict(islice(values.properties(store, entity), _TIP_LINES + 1))
        added = {name: column.get(entity) for name, column in self.added.items()}
        lines = [
            f"{visible(name, 2 * _CAPTION)}: {values.written(store, value, _TIP_LINE)}"
            for name, value in (own | {n: v for n, v in added.items() if v is not None}).items()
        ]
        lines[_TIP_LINES:] = ["…"] * (len(lines) > _TIP_LINES)
        return "\n".join([_group(values.label_of(store, entity)), *lines])


def _hides_entities(items: object) -> bool:
    return isinstance(items, CutList) and isinstance(items[0], Ref | PathValue | list | dict)


def _group(label: str) -> str:
    return visible(label, 2 * _CAPTION) or "no label"
