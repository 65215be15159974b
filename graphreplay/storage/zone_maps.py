"""Zone maps: the least and the greatest value in each block of a column's rows."""

from __future__ import annotations

from typing import Any

import numpy as np

from graphreplay.storage.memory import Array

BLOCK_ROWS = 4096


def zone_map(words: Array, is_float: bool, xp: Any) -> Array:
    """A pair for each block. What null cells hold counts too, which can only widen it."""
    values = words.reshape(-1).view(np.float64 if is_float else np.int64)
    whole, rest = divmod(len(values), BLOCK_ROWS)
    bounds = xp.zeros((whole + 1, 2), values.dtype)
    for first, count, size in ((0, whole, BLOCK_ROWS), (whole, 1, rest)):
        if count and size:
            blocks = values[first * BLOCK_ROWS :][: count * size].reshape(count, size)
            bounds[first : first + count, 0] = blocks.min(axis=1)
            bounds[first : first + count, 1] = blocks.max(axis=1)
    return bounds
