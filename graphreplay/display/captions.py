"""Captions for a network. One that would cover a node or another caption is left to the hover."""

from __future__ import annotations

import cmath
import math
from collections.abc import Sequence

import numpy as np

from graphreplay.display import svg
from graphreplay.display.curves import Curve
from graphreplay.display.layout import Points

_HALF_LINE = 6.5


class Captions:
    """Keeps the boxes that are taken, each as a centre and half a diagonal."""

    def __init__(self, places: Points, radius: float, curves: Sequence[Curve]) -> None:
        self._radius = radius
        self._centres, self._halves = places, np.full(len(places), radius * (0.9 + 0.9j))
        shares = np.linspace(0, 1, 15).tolist()
        self._lines = np.array([curve.at(share) for curve in curves for share in shares], complex)
        self.texts: list[str] = []

    def bounds(self) -> tuple[complex, complex]:
        """The corners of all that is drawn."""
        corners = [self._centres - self._halves, self._centres + self._halves, self._lines]
        if not len(each := np.concatenate(corners)):
            return 0j, 0j
        return complex(each.real.min(), each.imag.min()), complex(each.real.max(), each.imag.max())

    def beside(self, node: complex, text: str) -> None:
        half = complex(svg.width_of(text) / 2 + 2, _HALF_LINE)
        down, across = 1j * (self._radius + half.imag + 2), self._radius + half.real + 1
        spots = (node + down, node - down, node + across, node - across)
        if text and (free := [spot for spot in spots if self._is_free(spot, half)]):
            spot = min(free, key=lambda spot: _within(self._lines - spot, half + 3 + 3j))
            self._take(spot, half, svg.words(text, spot))

    def along(self, curve: Curve, text: str) -> None:
        half, chord = complex(0.45 * svg.width_of(text), 5), curve.end - curve.start
        if not text or (not curve.is_loop and 2 * half.real > abs(chord)):
            return
        # On its side, a 1 is a dash and a 6 may be a 9. Nested loops leave room only along them.
        is_level = (curve.is_loop and not curve.is_nested) or len(text) <= 2
        angle = 0 if is_level else math.remainder(cmath.phase(curve.tip - curve.start), math.pi)
        # A slanting caption is taken as a row of small squares, as its own box is mostly empty.
        row = np.linspace(-1, 1, 2 + len(text) // 2) * cmath.rect(max(half.real - 4, 0), angle)
        spots = [_beyond(curve, half)] if curve.is_loop else map(curve.at, (0.5, 0.38, 0.62))
        for spot in spots:
            if all(self._is_free(centre, 4.5 + 4.5j) for centre in spot + row):
                turned = f"rotate({math.degrees(angle):.0f} {svg.points(spot)})" if angle else None
                words = svg.words(text, spot, font_size=9.5, fill_opacity=0.75, transform=turned)
                # The letters' halo alone lets the line show between them.
                blank = svg.blank(spot, complex(half.real, 2.5), transform=turned)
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
    far = loop.at(0.5)
    out = cmath.rect(1, cmath.phase(far - (loop.start + loop.tip) / 2))
    if loop.is_nested:
        return far + (half.imag + 2) * out
    return far + 3 * out + complex(half.real * out.real, half.imag * out.imag)


def _within(offsets: Points, halves: complex | Points) -> int:
    return int(((abs(offsets.real) < halves.real) & (abs(offsets.imag) < halves.imag)).sum())
