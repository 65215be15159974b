"""Whether two of PyGraphistry's graphs hold the same answer."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd

from graphreplay.integrations.pygraphistry.request import Plotter


def is_same_answer(ours: Plotter, theirs: Plotter, is_exact: bool) -> bool:
    """A row table that is not exact may have its rows, and its lists, in any order."""
    for part in ("_nodes", "_edges")[: 1 + is_exact]:
        frames = a, b = getattr(ours, part), getattr(theirs, part)
        if type(a) is not type(b) or [*a.columns] != [*b.columns] or [*a.dtypes] != [*b.dtypes]:
            return False
        is_ordered = is_exact and type(a) is pd.DataFrame  # Polars and cuDF promise no order
        if not np.array_equal(*(_row_hashes(frame, is_ordered) for frame in frames)):
            return False
    return True


def _row_hashes(frame: Any, is_ordered: bool) -> Any:
    frame = frame if type(frame) is pd.DataFrame else frame.to_pandas()
    objects = (name for name, dtype in frame.dtypes.items() if dtype == np.dtype(object))
    frame = frame.assign(**{n: frame[n].map(_text, na_action="ignore") for n in objects})
    hashes = pd.util.hash_pandas_object(frame, index=is_ordered).to_numpy()
    return hashes if is_ordered else np.sort(hashes)


def _text(cell: Any) -> str:
    return str(sorted(map(str, cell)) if isinstance(cell, list | np.ndarray) else cell)
