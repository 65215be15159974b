"""A network as an SVG picture."""

from __future__ import annotations

from collections import Counter

import numpy as np
from numpy.typing import NDArray

from graphreplay.common.drawing import Drawing
from graphreplay.common.markup import element
from graphreplay.display import legend, scales, svg
from graphreplay.display.layers import lay_out_layers
from graphreplay.display.layout import Captions, Curve, Layout, edge_curves, lay_out
from graphreplay.display.network import EdgeMark, Mark, Network
from graphreplay.display.styling import Medium

PICTURE = Medium(
    largest_limit=2000,  # the layout keeps a distance for each two nodes
    most_parallel=4,
    most_details=16,
    longest_detail=70,
    longest_caption=22,
)
_MARGIN, _WIDEST_LEGEND = 14, 680
_MOST_CAPTIONED_EDGES = 60


def layout_of(network: Network) -> Layout:
    factors = _factors(network)
    wanted = [svg.width_of(node.caption) for node in network.nodes]
    wanted += [svg.width_of(edge.caption) + 55 for edge in network.edges]
    longest = max([100, *wanted]) + 30 * (factors.max(initial=1) - 1)
    if network.layers is not None:
        return lay_out_layers(network.layers, network.pairs, longest, factors.max())
    if network.has_flows:  # each has a caption, which needs a stretch that no other crosses
        longest += min(10 * len(network.edges), 230)
    return lay_out(len(network.nodes), network.pairs, longest + len(network.nodes), factors)


def draw_network(network: Network, has_legend: bool = True) -> Drawing:
    nodes, edges, pairs = network.nodes, network.edges, network.pairs
    layout = layout_of(network)
    places, radii = layout.places.tolist(), layout.radius * _factors(network)
    reaches = radii.copy()
    reaches[[*network.starts | network.ends]] += svg.MARK_GAP + 1
    widths = [_width(network, edge) for edge in edges]
    arrows = [max(3.5 + 0.33 * layout.radius, 3 + 1.9 * width) for width in widths]
    curves = edge_curves(places, pairs, reaches.tolist(), arrows, network.layers is not None)

    captions = Captions(layout.places, reaches, curves)
    degrees = Counter(end for pair in pairs for end in pair)
    for number in sorted(range(len(nodes)), key=lambda n: (-reaches[n], -degrees[n])):
        captions.beside(number, nodes[number].caption)
    widest_first = sorted(range(len(edges)), key=lambda number: -widths[number])
    for rank, number in enumerate(widest_first):
        crowd = rank + 1 if network.has_flows else len(edges)
        if crowd <= _MOST_CAPTIONED_EDGES or edges[number].count > 1:
            captions.along(curves[number], edges[number].caption, widths[number])

    body = [
        *(_edge_svg(network, edges[number], curves[number]) for number in widest_first),
        *(_node_svg(network, number, at, radii[number]) for number, at in enumerate(places)),
        svg.haloed(*captions.texts),
    ]
    return _framed(network, body, *captions.bounds(), has_legend)


def _framed(
    network: Network, body: list[str], low: complex, high: complex, has_legend: bool
) -> Drawing:
    description = network.description
    size, note = high - low, description if has_legend else ""
    entries = legend.entries_of(network) if has_legend else []
    in_a_row = min(sum(map(legend.width_of, entries)), _WIDEST_LEGEND)
    width = max(size.real, svg.width_of(note), in_a_row) + 2 * _MARGIN
    key, top = legend.draw_legend(entries, width, _MARGIN)
    shift = complex((width - size.real) / 2, top + _MARGIN) - low
    height = top + size.imag + 2 * _MARGIN + legend.LINE * bool(note)
    parts = [
        element("g", *body, transform=f"translate({svg.points(shift)})", stroke_width=1.3),
        *key,
        svg.words(note, complex(_MARGIN, height - _MARGIN), opacity=0.7),
    ]
    return Drawing(svg.picture(width, height, description, *parts), description)


def _factors(network: Network) -> NDArray[np.float64]:
    """How many times the usual radius each node has."""
    return np.array([scales.radius_factor(n.size) if network.sizes else 1.0 for n in network.nodes])


def _width(network: Network, edge: EdgeMark) -> float:
    return scales.stroke_width(edge.size) if network.widths else 2.8 if edge.count > 1 else 1.3


def _tip(mark: Mark) -> str:
    lines = (f"{name}: {text}" if name else text for name, text in mark.details)
    return "\n".join([mark.heading, *lines])


def _node_svg(network: Network, number: int, at: complex, radius: float) -> str:
    node = network.nodes[number]
    return svg.hovered(
        _tip(node),
        element("circle", cx=at.real, cy=at.imag, r=radius, fill=network.fills.of(node)),
        svg.start_mark(at, radius) if number in network.starts else "",
        svg.end_mark(at, radius) if number in network.ends else "",
        stroke="#fff",
        class_="gr-halo",
    )


def _edge_svg(network: Network, edge: EdgeMark, curve: Curve) -> str:
    color, heading, width = network.strokes.of(edge), curve.tip - curve.end, _width(network, edge)
    line = element(
        "path",
        d=curve.path,
        fill="none",
        stroke=color,
        stroke_width=width if network.widths or edge.count > 1 else None,
        stroke_dasharray=svg.DASHES if network.widths and edge.size is None else None,
    )
    return svg.hovered(
        _tip(edge),
        line,
        svg.arrowhead(curve.tip, heading, abs(heading) + 1, color),
        class_="gr-link",
        opacity=0.9 if len(network.edges) <= 150 and not network.has_flows else 0.6,
    )
