"""Where the nodes of a network go. The same network always gets the same places."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

Points = NDArray[np.complex128]

_WIDTH, _HEIGHT = 780, 560
"""The room for up to `_ROOMY` nodes. For more it grows."""
_ROOMY = 300
_LARGEST_RADIUS, _SMALLEST_RADIUS = 15.0, 5.0
_GAP = 0.7
"""Between components, in lengths of an edge."""
_MOST_STRETCH = 1.5
_TURNS = 150


@dataclass(frozen=True)
class Layout:
    places: Points
    radius: float


def lay_out(count: int, pairs: Sequence[tuple[int, int]], longest: float) -> Layout:
    """Edges are about `longest` pixels long, or as much shorter as they must be to fit."""
    if not count:
        return Layout(np.zeros(0, complex), _LARGEST_RADIUS)
    hops, places = _hops(count, pairs), np.zeros(count, complex)
    firsts = (hops >= 0).argmax(axis=1)
    components = [np.flatnonzero(firsts == first) for first in np.unique(firsts)]
    components.sort(key=len, reverse=True)
    shapes = _packed([_shaped(hops[np.ix_(members, members)]) for members in components])
    places[np.concatenate(components)] = np.concatenate(shapes)

    growth = max(1.0, count / _ROOMY) ** 0.5
    across = min(longest, growth * _WIDTH / max(np.ptp(places.real), 1e-9))
    down = min(longest, growth * _HEIGHT / max(np.ptp(places.imag), 1e-9))
    across, down = min(across, down * _MOST_STRETCH), min(down, across * _MOST_STRETCH)
    radius = min(_LARGEST_RADIUS, 0.2 * min(across, down), 80 / count**0.5)
    radius = max(radius, _SMALLEST_RADIUS)
    return Layout(_apart(places.real * across + 1j * places.imag * down, 3.2 * radius), radius)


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


def _shaped(hops: NDArray[np.int64]) -> Points:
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
    start += np.random.default_rng(0).normal(0, 0.05, start.shape)  # twins would never part
    places: Points = start[:, 1] + 1j * start[:, 0]

    weights = np.divide(1, squares, out=np.zeros_like(squares), where=hops > 0)
    inverse = np.linalg.inv(np.diag(weights.sum(axis=1)) - weights + 1 / count).astype(complex)
    pulls = weights * wanted
    for _ in range(_TURNS):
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


def _apart(places: Points, least: float) -> Points:
    for _ in range(_TURNS):
        gaps = places[:, None] - places
        distances = np.abs(gaps) + np.diag(np.full(len(places), least))
        if distances.min() > 0.95 * least:
            break
        overlaps = np.maximum(least - distances, 0)
        places = places + (gaps * (overlaps / (distances + 1e-9))).sum(axis=1) * 0.4
    return places
