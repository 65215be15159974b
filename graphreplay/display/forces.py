"""A force layout for networks that are too large to keep a distance for each two nodes."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from graphreplay.display.layout import Points

_ITERATIONS, _SAMPLES = 250, 6


def lay_out_large(count: int, pairs: Sequence[tuple[int, int]]) -> Points:
    """Edges pull, and in each iteration a few random others push a node away, as in LargeVis."""
    rng = np.random.default_rng(0)
    sources, targets = np.array([*{*pairs}], np.int64).reshape(-1, 2).T
    tails, heads = np.concatenate([sources, targets]), np.concatenate([targets, sources])
    degrees = np.maximum(np.bincount(tails, minlength=count), 1)
    places: Points = rng.normal(size=count) + 1j * rng.normal(size=count)
    rest = 15 / count**0.5  # or the nodes of a small component would fall on one spot
    for rate in np.linspace(1, 0.02, _ITERATIONS):
        gaps = places[heads] - places[tails]
        # Strong pulls gather the clusters at first. Later a long edge pulls less than a short one.
        lengths = np.abs(gaps) + 1e-9
        gaps *= (1 - np.minimum(rest / lengths, 2)) / (1 + (1 - rate) * 0.6 * lengths)
        pulls = np.bincount(tails, gaps.real, count) + 1j * np.bincount(tails, gaps.imag, count)
        gaps = places - places[rng.integers(0, count, (_SAMPLES, count))]
        pushes = (gaps / (0.05 + gaps.real**2 + gaps.imag**2)).mean(axis=0)
        # Gravity keeps small components from drifting off.
        places += rate * (0.9 * pulls / degrees + 2 * pushes - 0.01 * places)
    return places
