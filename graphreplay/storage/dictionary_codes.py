"""Dictionary codes for a string property of several tables, as `plan.expressions.Code` has them."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np
import pyarrow as pa

from graphreplay.storage import layout
from graphreplay.storage.keys import widened_keys


def codes_of(columns: Mapping[int, pa.Array | pa.ChunkedArray]) -> dict[int, pa.Array]:
    """`columns` are by the numbers of their tables, and so is the result."""
    parts = [widened_keys(layout.whole(column)) for column in columns.values()]
    strings = pa.chunked_array(parts, pa.large_string())
    encoded = layout.whole(strings).dictionary_encode()
    numbers = encoded.indices.fill_null(len(encoded.dictionary)).to_numpy()
    entities = np.empty(len(encoded.dictionary) + 1, np.int64)
    entities[numbers] = np.concatenate([n << 32 | np.arange(len(c)) for n, c in columns.items()])
    codes = pa.array(entities[numbers], mask=numbers == len(encoded.dictionary))
    ends = np.cumsum([*map(len, columns.values())])
    return {n: codes[end - len(c) : end] for (n, c), end in zip(columns.items(), ends, strict=True)}
