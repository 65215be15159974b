"""Tables of cells from the user's own frames, which keep their dtypes."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd

from graphreplay.integrations.pygraphistry.cached_graph import RowIndices


def cells_at(column: pd.Series, rows: RowIndices) -> Any:
    return (column.to_numpy() if isinstance(column.dtype, np.dtype) else column.array).take(rows)


def table_of(arrays: list[Any], columns: pd.Index) -> pd.DataFrame:
    # The usual constructor takes several times as long, and would turn objects into `str`.
    index = pd.RangeIndex(len(arrays[0]))
    return pd.DataFrame._from_arrays(arrays, columns.view(), index, verify_integrity=False)
