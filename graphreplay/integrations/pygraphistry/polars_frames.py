"""Reading Polars frames, and building them. Polars is imported only once a call has named it."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from graphreplay.integrations.pygraphistry.change_detection import (
    ColumnCopy,
    Detector,
    arrow_buffers,
)
from graphreplay.integrations.pygraphistry.dtypes import family_of
from graphreplay.integrations.pygraphistry.request import Fallback
from graphreplay.io.conversion import is_from

_UNREADABLE = pd.ArrowDtype(pa.null())
_NAMES = pd.Index([], dtype="string")


def is_polars(frame: Any) -> bool:
    return is_from(frame, "polars", "DataFrame")


def to_polars(frame: Any) -> Any:
    """A pandas or Polars frame as PyGraphistry's Polars engine sees it: NaN is null."""
    import polars as pl

    frame = frame if is_polars(frame) else pl.from_pandas(frame)
    floats = (column for column in frame.get_columns() if column.dtype in (pl.Float32, pl.Float64))
    cleaned = [column.fill_nan(None) for column in floats if column.is_nan().any()]
    return frame.with_columns(cleaned) if cleaned else frame


class _PolarsCopy(ColumnCopy):
    def _keep(self, array: Any) -> None:
        if _dtype(array) == _UNREADABLE:
            raise Fallback("a Polars column of lists, structs, objects or only nulls")
        # Numbers may be a NumPy array's memory. The rest moves when it is written to.
        is_shared = array.dtype.is_numeric() or array.dtype.is_temporal()
        self.array = array.reverse().reverse() if is_shared else array
        self.buffers = self.buffers_of(self.array)

    def series(self) -> Any:
        cells = to_polars(self.array.to_frame()).to_series().to_arrow()
        return pd.Series(pd.arrays.ArrowExtensionArray(cells))

    def matches(self, array: Any) -> bool:
        return super().matches(array) or bool(array.equals(self.array))

    def buffers_of(self, array: Any) -> list[pa.Buffer]:
        """Buffers at one address are equal without being read."""
        chunks = pa.chunked_array(array.to_physical()).chunks
        return [buffer for chunk in chunks for buffer in arrow_buffers(chunk)]


class PolarsDetector(Detector):
    """Only a comparison shows an edit. Columns are taken with Arrow dtypes, and NaN as null."""

    copy_class = _PolarsCopy

    def __init__(self, frame: Any) -> None:
        super().__init__()
        self.held, self._layout = frame.clone(), _layout(frame)
        self.dtypes = {column.name: _dtype(column) for column in frame.get_columns()}

    def _array(self, name: object) -> Any:
        return self.held.get_column(name)

    def is_unchanged(self, frame: Any, names: Iterable[object]) -> bool:
        if _layout(frame) != self._layout:
            return False
        self.held = frame.clone()
        return self.matches(names)


def _layout(frame: Any) -> tuple[int, list[str], list[Any]]:
    return len(frame), frame.columns, frame.dtypes


def _dtype(column: Any) -> Any:
    import polars as pl

    if column.dtype in (pl.Categorical, pl.Enum):
        return pd.CategoricalDtype(_NAMES, ordered=column.dtype == pl.Enum)
    if column.dtype.is_nested() or str(column.dtype) in ("Object", "Int128", "UInt128"):
        return _UNREADABLE
    return pd.ArrowDtype(column.clear().to_arrow().type)


def require_convertible(dtypes: list[Any]) -> None:
    """What Polars makes of other columns depends on all their cells, and may be an error."""
    if any(dtype == np.dtype(object) or family_of(dtype) == "other" for dtype in dtypes):
        raise Fallback("Polars: a pandas column of objects, or of an unusual dtype")
