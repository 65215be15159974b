"""A network as it is shown, whether in a picture or in the widget."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from graphreplay.display import svg
from graphreplay.display.scales import Scale, category_colors, shade


@dataclass(frozen=True, kw_only=True)
class Mark:
    """A node or an edge."""

    heading: str
    """Its label or type."""
    details: Sequence[tuple[str, str]] = ()
    """Its properties, each with its name. A line with no name stands alone."""
    caption: str = ""
    group: str = ""
    """Its category, unless it has a `shade`."""
    shade: float | None = None
    """Its place on the colour scale, from 0 to 1."""
    size: float | None = None
    """Its place on the scale of sizes or widths."""


@dataclass(frozen=True, kw_only=True)
class NodeMark(Mark):
    key: str = ""


@dataclass(frozen=True, kw_only=True)
class EdgeMark(Mark):
    source: int
    target: int
    count: int = 1
    """The parallel relationships that it stands for."""


@dataclass(frozen=True)
class Colors:
    """Those of the nodes, or of the edges."""

    groups: dict[str, str]
    scale: Scale | None = None

    def of(self, mark: Mark) -> str:
        return self.groups.get(mark.group, svg.GREY) if mark.shade is None else shade(mark.shade)


@dataclass(frozen=True)
class Network:
    nodes: Sequence[NodeMark]
    edges: Sequence[EdgeMark]
    description: str
    fills: Colors
    strokes: Colors
    sizes: Scale | None = None
    widths: Scale | None = None
    starts: frozenset[int] = frozenset()
    ends: frozenset[int] = frozenset()
    """The nodes that are marked as those where paths start and end."""
    layers: Sequence[int] | None = None
    """That of each node, if it is laid out in layers."""
    has_flows: bool = False

    @property
    def pairs(self) -> list[tuple[int, int]]:
        return [(edge.source, edge.target) for edge in self.edges]


def group_counts(marks: Sequence[Mark]) -> Counter[str]:
    counts = Counter[str]()
    for mark in marks:
        if mark.shade is None:
            counts[mark.group] += mark.count if isinstance(mark, EdgeMark) else 1
    return counts


def node_colors(nodes: Sequence[NodeMark], known: Sequence[str], scale: Scale | None) -> Colors:
    # Beside a scale, only colours that are not on it can stand for categories.
    palette = svg.PALETTE if scale is None else svg.WARM
    counts = group_counts(nodes)
    if scale is not None:
        del counts[no_value(scale.title)]
    return Colors(category_colors(counts, known, palette), scale)


def edge_colors(
    edges: Sequence[EdgeMark], known: Sequence[str], scale: Scale | None, fills: Colors
) -> Colors:
    counts = group_counts(edges)
    palette = svg.WARM if scale or fills.scale else (*svg.PALETTE[4:], *svg.PALETTE[:4])
    spare = [color for color in palette if color not in fills.groups.values()]
    if scale is not None:
        del counts[no_value(scale.title)]
    elif len(counts) <= len(spare) + 1:  # or else grey is for all the others
        spare.insert(0, svg.GREY)
    return Colors(category_colors(counts, known if len(counts) > 1 else (), spare), scale)


def no_value(title: str) -> str:
    return f"{title}: null"
