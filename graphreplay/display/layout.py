"""Where a network's nodes, edges and captions go. One network always gets the same places."""

from __future__ import annotations

import cmath
import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from graphreplay.display import svg

# Nodes

Points = NDArray[np.complex128]

_WIDTH, _HEIGHT = 780, 560
"""The room for up to `_ROOMY` nodes. For more it grows."""
_ROOMY = 300
_LARGEST_RADIUS, _SMALLEST_RADIUS = 15.0, 5.0
_GAP = 0.7
"""Between components, in lengths of an edge."""
_MOST_STRETCH = 1.5
_ITERATIONS = 150


@dataclass(frozen=True)
class Layout:
    places: Points
    radius: float


def lay_out(
    count: int, pairs: Sequence[tuple[int, int]], longest: float, factors: NDArray[np.float64]
) -> Layout:
    """Edges are about `longest` pixels long, or as much shorter as they must be to fit.

    Each node has room for its factor times the layout's radius.
    """
    if not count:
        return Layout(np.zeros(0, complex), _LARGEST_RADIUS)
    hops, places = _hops(count, pairs), np.zeros(count, complex)
    components = components_of(count, pairs)
    shapes = _packed([_component_layout(hops[np.ix_(members, members)]) for members in components])
    places[np.concatenate(components)] = np.concatenate(shapes)

    growth = max(1.0, count / _ROOMY) ** 0.5
    across = min(longest, growth * _WIDTH / max(np.ptp(places.real), 1e-9))
    down = min(longest, growth * _HEIGHT / max(np.ptp(places.imag), 1e-9))
    across, down = min(across, down * _MOST_STRETCH), min(down, across * _MOST_STRETCH)
    radius = min(_LARGEST_RADIUS, 0.2 * min(across, down), 80 / count**0.5)
    radius = max(radius, _SMALLEST_RADIUS)
    least = 1.6 * radius * np.add.outer(factors, factors)
    return Layout(_without_overlaps(places.real * across + 1j * places.imag * down, least), radius)


def components_of(count: int, pairs: Sequence[tuple[int, int]]) -> list[NDArray[np.int64]]:
    """The nodes of each, with the largest first."""
    members = [[node] for node in range(count)]
    for pair in pairs:
        small, large = sorted((members[end] for end in pair), key=len)
        if small is not large:
            large += small
            for node in small:
                members[node] = large
    distinct = {id(nodes): nodes for nodes in members}.values()
    return sorted(map(np.sort, distinct), key=len, reverse=True)


def _hops(count: int, pairs: Sequence[tuple[int, int]]) -> NDArray[np.int64]:
    """The distance between each two nodes, or -1."""
    neighbours: list[set[int]] = [set() for _ in range(count)]
    for source, target in pairs:
        neighbours[source].add(target)
        neighbours[target].add(source)
    hops = np.full((count, count), -1)
    for start in range(count):
        level, seen, depth = {start}, {start}, 0
        while level:
            hops[start, list(level)] = depth
            level, depth = set().union(*(neighbours[node] for node in level)) - seen, depth + 1
            seen |= level
    return hops


def _component_layout(hops: NDArray[np.int64]) -> Points:
    """Stress majorisation from classical scaling: distances on the page follow those in hops."""
    count = len(hops)
    if hops.max() == count - 1:  # a path, which winds like lines of text read both ways
        across = max(7, round(1.3 * count**0.5))
        row, column = np.divmod(hops[hops.max(axis=1).argmax()], across)
        return np.asarray(np.where(row % 2, across - 1 - column, column) + 0.75j * row)
    # A hub's edges are longer, to make room for its neighbours.
    room = np.sqrt(np.maximum((hops == 1).sum(axis=1) / 9, 1)) - 1
    wanted = (hops + np.add.outer(room, room) / 2) * (hops > 0)
    squares = wanted**2
    centred = squares - squares.mean(axis=0) - squares.mean(axis=1)[:, None] + squares.mean()
    values, vectors = np.linalg.eigh(-centred / 2)
    start = vectors[:, -2:] * np.sqrt(np.abs(values[-2:]))
    start += np.random.default_rng(0).normal(0, 0.05, start.shape)  # or twins would coincide
    places: Points = start[:, 1] + 1j * start[:, 0]

    weights = np.divide(1, squares, out=np.zeros_like(squares), where=hops > 0)
    inverse = np.linalg.inv(np.diag(weights.sum(axis=1)) - weights + 1 / count).astype(complex)
    pulls = weights * wanted
    for _ in range(_ITERATIONS):
        gaps = places[:, None] - places
        before, places = places, inverse @ (gaps * (pulls / (np.abs(gaps) + 1e-9))).sum(axis=1)
        if np.abs(places - before).max() < 1e-3:
            break
    places *= np.exp(-0.5j * np.angle((places**2).sum()))  # its long axis lies flat
    return -places if places[0].real > 0 else places


def _packed(shapes: list[Points]) -> list[Points]:
    """Side by side, in rows that together have about the proportions of the page."""
    sizes = [complex(np.ptp(s.real) + _GAP, np.ptp(s.imag) + _GAP) for s in shapes]
    area = sum(size.real * size.imag for size in sizes)
    width = max(1.2 * (area * _WIDTH / _HEIGHT) ** 0.5, 6 * _GAP, *(size.real for size in sizes))
    placed, corner, tallest = [], 0j, 0.0
    for shape, size in zip(shapes, sizes, strict=True):
        if corner.real + size.real > width + 1e-9:
            corner, tallest = 1j * (corner.imag + tallest), 0.0
        placed.append(shape - complex(shape.real.min(), shape.imag.min()) + corner)
        corner, tallest = corner + size.real, max(tallest, size.imag)
    return placed


def _without_overlaps(places: Points, least: NDArray[np.float64]) -> Points:
    for _ in range(_ITERATIONS):
        gaps = places[:, None] - places
        distances = np.abs(gaps) + np.diag(least.diagonal())
        if (distances > 0.95 * least).all():
            break
        overlaps = np.maximum(least - distances, 0)
        places = places + (gaps * (overlaps / (distances + 1e-9))).sum(axis=1) * 0.4
    return places


# Edges

_FAN = 17.0
"""Pixels between the middles of parallel edges."""
_PULL = 1.7
"""How far a control point lies from the chord, for each pixel of bend."""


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
        return f"M{svg.points(self.start)}C{svg.points(self.first, self.second, self.end)}"

    def at(self, share: float) -> complex:
        t, u = share, 1 - share
        inner = 3 * u * t * (u * self.first + t * self.second)
        return u**3 * self.start + inner + t**3 * self.end


def edge_curves(
    places: Sequence[complex],
    pairs: Sequence[tuple[int, int]],
    radii: Sequence[float],
    arrows: Sequence[float],
    avoids_nodes: bool = False,
) -> list[Curve]:
    """Parallel edges fan out, and loops point away from the other edges."""
    between, headings = defaultdict(list), defaultdict(list)
    for number, (source, target) in enumerate(pairs):
        between[min(source, target), max(source, target)].append(number)
        if source != target:
            headings[source].append(cmath.phase(places[target] - places[source]))
            headings[target].append(cmath.phase(places[source] - places[target]))

    curves, centres, clearances = {}, np.array(places), np.array(radii) + 14
    for (low, high), numbers in between.items():
        fan = max(
            min(_FAN, 1.3 * max(radii[low], radii[high])), *(1.2 * arrows[n] for n in numbers)
        )
        fan = min(fan, abs(places[high] - places[low]) / len(numbers))
        middle = 0.0
        if avoids_nodes and low != high:
            middle = _clear_bend(centres, clearances + fan * (len(numbers) - 1) / 2, low, high)
        for rank, number in enumerate(numbers):
            (source, target), arrow = pairs[number], arrows[number]
            if low == high:
                loop = _loop(places[low], _clearest(headings[low]), rank, radii[low], arrow)
                curves[number] = replace(loop, is_nested=len(numbers) > 1)
            else:
                bend = (middle + (rank - (len(numbers) - 1) / 2) * fan) * (
                    1 if source == low else -1
                )
                ends = places[source], places[target]
                curves[number] = _arc(*ends, bend, radii[source], radii[target], arrow)
    return [curves[number] for number in range(len(pairs))]


def _clear_bend(places: Points, clearances: NDArray[np.float64], source: int, target: int) -> float:
    """The least bend with which an edge passes through the fewest other nodes."""
    chord = places[target] - places[source]
    relative = (places - places[source]) / _unit(chord)
    shares = relative.real / abs(chord)
    between = (shares > 0.01) & (shares < 0.99)
    bends = np.outer(np.arange(12), [-12.0, 12.0]).ravel()
    heights = np.outer(bends, 2 * _PULL * shares[between] * (1 - shares[between]))
    hits = (abs(heights - relative.imag[between]) < clearances[between]).sum(axis=1)
    return float(bends[hits.argmin()])


def _unit(vector: complex) -> complex:
    return vector / abs(vector) if vector else 1


def _arc(
    source: complex, target: complex, bend: float, leaves: float, enters: float, arrow: float
) -> Curve:
    """It `leaves` and `enters` circles of those radii."""
    control = (source + target) / 2 + 1j * _PULL * bend * _unit(target - source)
    start, inward = source + leaves * _unit(control - source), _unit(control - target)
    end, tip = target + (enters + arrow) * inward, target + (enters + 1) * inward
    return Curve(start, (start + 2 * control) / 3, (end + 2 * control) / 3, end, tip)


def _loop(centre: complex, heading: complex, rank: int, radius: float, arrow: float) -> Curve:
    spread = min(0.5 + 0.13 * rank, 1.0)
    out, back = heading * cmath.rect(1, -spread), heading * cmath.rect(1, spread)
    reach = (
        (2.6 * radius + max(14, 3.2 * arrow - 15) + 1.5 * radius * rank)
        * cmath.cos(0.5)
        / cmath.cos(spread)
    )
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


# Captions

_HALF_LINE = 6.5
_SPOTS = 0.5, 0.38, 0.62, 0.26, 0.74


class Captions:
    """Places captions. One that would cover a node or another caption is left to the hover.

    It keeps the boxes that are taken, each as a centre and half a diagonal.
    """

    def __init__(self, places: Points, radii: NDArray[np.float64], curves: Sequence[Curve]) -> None:
        self._radii = radii
        self._centres, self._halves = places, radii * (0.9 + 0.9j)
        shares = np.linspace(0, 1, 15).tolist()
        self._lines = np.array([curve.at(share) for curve in curves for share in shares], complex)
        self.texts: list[str] = []

    def bounds(self) -> tuple[complex, complex]:
        """The corners of all that is drawn."""
        corners = [self._centres - self._halves, self._centres + self._halves, self._lines]
        if not len(each := np.concatenate(corners)):
            return 0j, 0j
        return complex(each.real.min(), each.imag.min()), complex(each.real.max(), each.imag.max())

    def beside(self, number: int, text: str) -> None:
        node, radius = self._centres[number], self._radii[number]
        half = complex(svg.width_of(text) / 2 + 2, _HALF_LINE)
        down, across = 1j * (radius + half.imag + 2), radius + half.real + 1
        spots = (node + down, node - down, node + across, node - across)
        if text and (free := [spot for spot in spots if self._is_free(spot, half)]):
            spot = min(free, key=lambda spot: _within(self._lines - spot, half + 3 + 3j))
            self._take(spot, half, svg.words(text, spot))

    def along(self, curve: Curve, text: str, thickness: float) -> None:
        half, chord = complex(0.45 * svg.width_of(text), 5), curve.end - curve.start
        if not text or (not curve.is_loop and 2 * half.real > abs(chord)):
            return
        # On its side, a 1 is a dash and a 6 may be a 9. Nested loops leave room only along them.
        is_level = (curve.is_loop and not curve.is_nested) or len(text) <= 2
        angle = 0 if is_level else math.remainder(cmath.phase(curve.tip - curve.start), math.pi)
        # A slanting caption is taken as a row of small squares, as its own box is mostly empty.
        row = np.linspace(-1, 1, 2 + len(text) // 2) * cmath.rect(max(half.real - 4, 0), angle)
        spots = [_beyond(curve, half)] if curve.is_loop else map(curve.at, _SPOTS)
        for spot in spots:
            if all(self._is_free(centre, 4.5 + 4.5j) for centre in spot + row):
                turned = f"rotate({math.degrees(angle):.0f} {svg.points(spot)})" if angle else None
                words = svg.words(text, spot, font_size=9.5, fill_opacity=0.75, transform=turned)
                # The letters' halo alone lets the line show between them.
                blank = svg.blank(
                    spot, complex(half.real, max(2.5, thickness / 2 + 0.5)), transform=turned
                )
                self._take(spot + row, 4.5 + 4.5j, blank + words)
                return

    def _is_free(self, centre: complex, half: complex) -> bool:
        return not _within(self._centres - centre, self._halves + half)

    def _take(self, centres: complex | Points, half: complex, text: str) -> None:
        self._centres = np.append(self._centres, centres)
        self._halves = np.append(self._halves, np.full(np.size(centres), half))
        self.texts.append(text)


def _beyond(loop: Curve, half: complex) -> complex:
    """A loop is too small to be written over. Outside it, a caption of this size just clears it."""
    apex = loop.at(0.5)
    out = cmath.rect(1, cmath.phase(apex - (loop.start + loop.tip) / 2))
    if loop.is_nested:
        return apex + (half.imag + 2) * out
    return apex + 3 * out + complex(half.real * out.real, half.imag * out.imag)


def _within(offsets: Points, halves: complex | Points) -> int:
    return int(((abs(offsets.real) < halves.real) & (abs(offsets.imag) < halves.imag)).sum())
