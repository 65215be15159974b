"""The key above a picture of a network."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial

from graphreplay.common.markup import element
from graphreplay.common.text import visible
from graphreplay.display import scales, svg
from graphreplay.display.network import Colors, Mark, Network, group_counts, no_value
from graphreplay.display.scales import Scale

LINE = 19
_RAMP_STEPS = 24
_LONGEST_GROUP = 70


@dataclass(frozen=True)
class Symbol:
    width: float
    at: Callable[[complex], str]
    """Its markup, around a centre."""


Entry = Sequence[str | Symbol]


def entries_of(network: Network) -> list[Entry]:
    entries = [
        *_color_entries(network.nodes, network.fills, _dot),
        *_color_entries(network.edges, network.strokes, _arrow),
    ]
    if scale := network.sizes:
        entries.append(_range(scale, _dot(svg.GREY, 2.5), _dot(svg.GREY, 8)))
        if any(node.size is None for node in network.nodes):
            entries.append([_dot(svg.GREY, 1.5), f"no {scale.title}"])
    if scale := network.widths:
        entries.append(_range(scale, *(_line(scales.stroke_width(share)) for share in (0, 1))))
        if any(edge.size is None for edge in network.edges):
            entries.append([_line(1, svg.DASHES), f"no {scale.title}"])
    if network.starts:
        entries.append([Symbol(14, partial(svg.start_mark, radius=2)), "start"])
        entries.append([Symbol(14, partial(svg.end_mark, radius=2)), "end"])
    return entries


def width_of(entry: Entry) -> float:
    return sum(map(_advance, entry)) + 10


def draw_legend(entries: Sequence[Entry], width: float, margin: float) -> tuple[list[str], float]:
    """Its parts, and its height."""
    parts, at = [], complex(margin, margin)
    for entry in entries:
        if at.real + width_of(entry) > width and at.real > margin:
            at = complex(margin, at.imag + LINE)
        for part in entry:
            parts.append(
                svg.words(part, at) if isinstance(part, str) else part.at(at + part.width / 2)
            )
            at += _advance(part)
        at += 10
    return parts, at.imag + 8 if parts else 0


def _advance(part: str | Symbol) -> float:
    return 4 + (svg.width_of(part) if isinstance(part, str) else part.width)


def _color_entries(
    marks: Sequence[Mark], colors: Colors, symbol: Callable[[str], Symbol]
) -> Iterator[Entry]:
    counts = group_counts(marks)
    if scale := colors.scale:
        ramp = Symbol(3 * _RAMP_STEPS, _ramp)
        yield (
            _range(scale, ramp)
            if scale.low != scale.high
            else [symbol(scales.shade(0.5)), str(scale)]
        )
    # Flows, and the values at their ends, have no label that a colour could stand for.
    if counts.keys() <= {"node", "flow"}:
        return
    for group, color in colors.groups.items():
        yield [symbol(color), f"{visible(group, _LONGEST_GROUP)} ({counts[group]:,})"]
    if others := [group for group in counts if group not in colors.groups]:
        name = others[0] if scale and others == [no_value(scale.title)] else "others"
        yield [symbol(svg.GREY), f"{name} ({sum(counts[group] for group in others):,})"]


def _range(scale: Scale, *symbols: Symbol) -> Entry:
    if scale.low == scale.high:
        return [symbols[-1], str(scale)]
    low, high = scale.ticks()
    return [f"{scale.title}: {low}", *symbols, high]


def _dot(color: str, radius: float = 5.5) -> Symbol:
    def at(centre: complex) -> str:
        return element("circle", cx=centre.real, cy=centre.imag, r=radius, fill=color)

    return Symbol(2 * radius + 3, at)


def _arrow(color: str) -> Symbol:
    def at(centre: complex) -> str:
        line = element("path", d=f"M{svg.points(centre - 7)}h9", stroke=color, stroke_width=1.6)
        return line + svg.arrowhead(centre + 8, 1, 7, color)

    return Symbol(15, at)


def _line(width: float, dashes: str | None = None) -> Symbol:
    def at(centre: complex) -> str:
        d = f"M{svg.points(centre - 8)}h16"
        return element("path", d=d, stroke=svg.GREY, stroke_width=width, stroke_dasharray=dashes)

    return Symbol(16, at)


def _ramp(centre: complex) -> str:
    """In strips, as a gradient would need an id."""
    left, top = centre.real - 1.5 * _RAMP_STEPS, centre.imag - 5
    shades = (scales.shade(step / (_RAMP_STEPS - 1)) for step in range(_RAMP_STEPS))
    return "".join(
        element("rect", x=left + 3 * step, y=top, width=3.6, height=10, fill=fill)
        for step, fill in enumerate(shades)
    )
