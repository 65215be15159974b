"""The courses of a network's edges. Parallel ones fan out, and loops point away from the rest."""

from __future__ import annotations

import cmath
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace

from graphreplay.display.svg import points

_FAN = 17.0
"""Pixels between the middles of parallel edges."""


@dataclass(frozen=True)
class Curve:
    """A cubic Bézier curve, which ends where the base of its arrowhead is."""

    start: complex
    first: complex
    second: complex
    end: complex
    tip: complex
    is_loop: bool = False
    is_nested: bool = False
    """Whether it is one of several loops on its node."""

    @property
    def path(self) -> str:
        return f"M{points(self.start)}C{points(self.first, self.second, self.end)}"

    def at(self, share: float) -> complex:
        t, u = share, 1 - share
        inner = 3 * u * t * (u * self.first + t * self.second)
        return u**3 * self.start + inner + t**3 * self.end


def route(
    places: Sequence[complex], pairs: Sequence[tuple[int, int]], radius: float, arrow: float
) -> list[Curve]:
    between, headings = defaultdict(list), defaultdict(list)
    for number, (source, target) in enumerate(pairs):
        between[min(source, target), max(source, target)].append(number)
        if source != target:
            headings[source].append(cmath.phase(places[target] - places[source]))
            headings[target].append(cmath.phase(places[source] - places[target]))

    curves = {}
    for (low, high), numbers in between.items():
        fan = min(_FAN, 1.3 * radius, abs(places[high] - places[low]) / len(numbers))
        for rank, number in enumerate(numbers):
            source, target = pairs[number]
            if low == high:
                loop = _loop(places[low], _clearest(headings[low]), rank, radius, arrow)
                curves[number] = replace(loop, is_nested=len(numbers) > 1)
            else:
                bend = (rank - (len(numbers) - 1) / 2) * fan * (1 if source == low else -1)
                curves[number] = _arc(places[source], places[target], bend, radius, arrow)
    return [curves[number] for number in range(len(pairs))]


def _unit(vector: complex) -> complex:
    return vector / abs(vector) if vector else 1


def _arc(source: complex, target: complex, bend: float, radius: float, arrow: float) -> Curve:
    control = (source + target) / 2 + 1.7j * bend * _unit(target - source)
    start, inward = source + radius * _unit(control - source), _unit(control - target)
    end, tip = target + (radius + arrow) * inward, target + (radius + 1) * inward
    return Curve(start, (start + 2 * control) / 3, (end + 2 * control) / 3, end, tip)


def _loop(centre: complex, heading: complex, rank: int, radius: float, arrow: float) -> Curve:
    spread = min(0.5 + 0.13 * rank, 1.0)
    out, back = heading * cmath.rect(1, -spread), heading * cmath.rect(1, spread)
    reach = (2.6 * radius + 14 + 1.5 * radius * rank) * cmath.cos(0.5) / cmath.cos(spread)
    controls = centre + reach * out, centre + reach * back
    end, tip = centre + (radius + arrow) * back, centre + (radius + 1) * back
    return Curve(centre + radius * out, *controls, end, tip, is_loop=True)


def _clearest(angles: list[float]) -> complex:
    """The middle of the widest gap between a node's edges, or up."""
    if not angles:
        return -1j
    angles = sorted(angles)
    following = [*angles[1:], angles[0] + cmath.tau]
    gap, start = max((after - angle, angle) for angle, after in zip(angles, following, strict=True))
    return cmath.rect(1, start + gap / 2)
