"""A network as a picture, with its legend."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from graphreplay.common.drawing import Drawing
from graphreplay.common.markup import element
from graphreplay.display import svg
from graphreplay.display.captions import Captions
from graphreplay.display.curves import Curve, route
from graphreplay.display.layout import lay_out

_MARGIN, _LEGEND_LINE, _WIDEST_LEGEND = 14, 19, 680
_MOST_CAPTIONED_LINKS = 60


@dataclass(frozen=True)
class Dot:
    caption: str
    group: str
    tip: str


@dataclass(frozen=True)
class Arc:
    source: int
    target: int
    caption: str
    group: str
    tip: str
    count: int = 1
    """The parallel relationships that it stands for."""


def draw_network(
    dots: Sequence[Dot],
    links: Sequence[Arc],
    description: str,
    groups: Sequence[str],
    types: Sequence[str] = (),
    has_legend: bool = True,
) -> Drawing:
    """The `groups` of dots and the `types` of links keep their colours in every drawing."""
    pairs = [(link.source, link.target) for link in links]
    wanted = [svg.width_of(dot.caption) for dot in dots]
    wanted += [svg.width_of(link.caption) + 55 for link in links]
    layout = lay_out(len(dots), pairs, longest=max([100, *wanted]) + len(dots))
    places, radius = layout.places.tolist(), layout.radius
    arrow = 3.5 + 0.33 * radius
    curves = route(places, pairs, radius, arrow)

    captions = Captions(layout.places, radius, curves)
    degrees = Counter(end for pair in pairs for end in pair)
    for number in sorted(range(len(dots)), key=lambda number: -degrees[number]):
        captions.beside(places[number], dots[number].caption)
    for link, curve in zip(links, curves, strict=True):
        if len(links) <= _MOST_CAPTIONED_LINKS or link.count > 1:
            captions.along(curve, link.caption)

    dot_counts, link_counts = Counter(dot.group for dot in dots), Counter[str]()
    for link in links:
        link_counts[link.group] += link.count
    fills = _colors(dot_counts, groups, svg.PALETTE)
    spare = [color for color in (*svg.PALETTE[4:], *svg.PALETTE[:4]) if color not in fills.values()]
    if len(link_counts) <= len(spare) + 1:  # or else grey is for all the others
        spare.insert(0, svg.GREY)
    strokes = _colors(link_counts, types if len(link_counts) > 1 else (), spare)
    faint = 0.9 if len(links) <= 150 else 0.55
    body = [
        *(_link(*pair, strokes, faint) for pair in zip(links, curves, strict=True)),
        *(_dot(dot, at, radius, fills) for dot, at in zip(dots, places, strict=True)),
        svg.haloed(*captions.texts),
    ]

    low, high = captions.bounds()
    size, note = high - low, description if has_legend else ""
    keys = [*_keys(dot_counts, fills, True), *_keys(link_counts, strokes, False)] * has_legend
    in_a_row = min(sum(key.width for key in keys), _WIDEST_LEGEND)
    width = max(size.real, svg.width_of(note), in_a_row) + 2 * _MARGIN
    legend, top = _legend(keys, width)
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


def _dot(dot: Dot, at: complex, radius: float, fills: dict[str, str]) -> str:
    fill = fills.get(dot.group, svg.GREY)
    circle = element("circle", cx=at.real, cy=at.imag, r=radius, fill=fill)
    return svg.hovered(dot.tip, circle, stroke="#fff", class_="gr-halo")


def _link(link: Arc, curve: Curve, strokes: dict[str, str], opacity: float) -> str:
    color, heading = strokes.get(link.group, svg.GREY), curve.tip - curve.end
    width = 2.8 if link.count > 1 else None
    return svg.hovered(
        link.tip,
        element("path", d=curve.path, fill="none", stroke=color, stroke_width=width),
        svg.arrowhead(curve.tip, heading, abs(heading) + (3 if width else 1), color),
        class_="gr-link",
        opacity=opacity,
    )


@dataclass(frozen=True)
class _Key:
    text: str
    color: str
    is_dot: bool

    @property
    def width(self) -> float:
        return 29 + svg.width_of(self.text)


def _keys(counts: Counter[str], colors: dict[str, str], is_dot: bool) -> list[_Key]:
    keys = [_Key(f"{group} ({counts[group]:,})", color, is_dot) for group, color in colors.items()]
    if others := sum(count for group, count in counts.items() if group not in colors):
        keys.append(_Key(f"others ({others:,})", svg.GREY, is_dot))
    return keys


def _legend(keys: Iterable[_Key], width: float) -> tuple[list[str], float]:
    """Its parts, and its height."""
    parts, at = [], complex(_MARGIN, _MARGIN)
    for key in keys:
        if at.real + key.width > width and at.real > _MARGIN:
            at = complex(_MARGIN, at.imag + _LEGEND_LINE)
        if key.is_dot:
            parts.append(element("circle", cx=at.real + 8, cy=at.imag, r=5.5, fill=key.color))
        else:
            line = f"M{svg.points(at)}h9"
            parts.append(element("path", d=line, stroke=key.color, stroke_width=1.6))
            parts.append(svg.arrowhead(at + 15, 1, 7, key.color))
        parts.append(svg.words(key.text, at + 19))
        at += key.width
    return parts, at.imag + 8 if parts else 0
