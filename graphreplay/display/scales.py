"""From numbers and categories to colours and sizes."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from decimal import Decimal

import numpy as np

from graphreplay.display.values import number_text

Number = int | float | Decimal

_RAMP = np.array([(92, 72, 178), (58, 127, 204), (40, 176, 160), (150, 200, 64), (247, 190, 36)])
"""From dark to light, within the tones that stand out from white and from black."""


@dataclass(frozen=True)
class Scale:
    """Linear, between the least and the greatest of some finite numbers."""

    title: str
    low: Number
    high: Number

    @classmethod
    def of(cls, title: str, numbers: Iterable[Number | None]) -> Scale | None:
        finite = [n for n in numbers if n is not None and math.isfinite(n)]
        return cls(title, min(finite), max(finite)) if finite else None

    def share(self, number: Number | None) -> float | None:
        """From 0 to 1, with infinities at the ends. Null and NaN have none."""
        if number is None or math.isnan(number):
            return None
        # Halves, as the difference of two floats can overflow.
        low, high, own = (float(n) / 2 for n in (self.low, self.high, number))
        if low == high:
            return 0.5 if own == low else float(own > low)
        return min(max((own - low) / (high - low), 0.0), 1.0)

    def ticks(self, steps: int = 1) -> list[str]:
        """The bounds of equal steps, with enough digits to tell them apart."""
        low, high = float(self.low), float(self.high)
        inner = [low * (1 - n / steps) + high * (n / steps) for n in range(1, steps)]
        for digits in (4, 7, 10, 17):
            texts = [number_text(number, digits) for number in (self.low, *inner, self.high)]
            if len({*texts}) > steps or low == high:
                break
        return texts

    def __str__(self) -> str:
        return f"{self.title}: {' to '.join(dict.fromkeys(self.ticks()))}"


def shade(share: float) -> str:
    stops = np.linspace(0, 1, len(_RAMP))
    return "#" + "".join(f"{round(np.interp(share, stops, part)):02x}" for part in _RAMP.T)


def radius_factor(share: float | None) -> float:
    """The area follows the number. A node that has none is smaller than the least."""
    return 0.4 if share is None else math.sqrt(0.55**2 + share * (1.9**2 - 0.55**2))


def stroke_width(share: float | None) -> float:
    return 1.0 if share is None else 1.3 + 7.7 * share


def category_colors(
    counts: Counter[str], known: Sequence[str], palette: Sequence[str]
) -> dict[str, str]:
    """Those that are `known` keep their colours in every picture. Rare ones may get none."""
    known = [*dict.fromkeys(known)]
    if len(known) > len(palette) or not counts.keys() <= set(known):
        known = [group for group, _ in counts.most_common()]
    return {group: color for group, color in zip(known, palette, strict=False) if group in counts}
