"""Telling whether a pandas frame still holds what was loaded from it."""

from __future__ import annotations

import zlib
from operator import is_
from typing import Any

import numpy as np
import pandas as pd

_ALWAYS_COPIES_ON_WRITE = int(pd.__version__.partition(".")[0]) >= 3


class Watched:
    """Shares a frame's memory, but does not keep the frame alive.

    Under copy-on-write that sharing makes pandas move any column that the user writes to, which
    shows at no cost. Checksums settle the rest.
    """

    def __init__(self, frame: pd.DataFrame) -> None:
        self._checksums: dict[str, tuple[Any, int]] = {}
        self._hold(frame)

    def _hold(self, frame: pd.DataFrame) -> None:
        self.held = frame.copy(deep=False)
        self.dtypes: dict[str, Any] = dict(zip(frame.columns, frame.dtypes, strict=True))
        self._parts = _parts(frame)

    def take(self, name: str) -> pd.Series:
        """A copy of a column, which is watched from now on."""
        column = self.held[name].copy()
        self._checksums.setdefault(name, _checksum(column))
        return column

    def has_moved(self, frame: pd.DataFrame) -> bool:
        parts = _parts(frame)
        return len(parts) != len(self._parts) or not all(map(is_, parts, self._parts))

    def is_unchanged(self, frame: pd.DataFrame, verify: bool) -> bool:
        """Whether the frame has the same schema as before, and the same watched columns."""
        if self.has_moved(frame):
            before = list(self.dtypes.items()), len(self.held)
            self._hold(frame)
            if before != (list(self.dtypes.items()), len(frame)):
                return False
        elif not verify and _copies_on_write():
            return True
        return all(_checksum(frame[name]) == known for name, known in [*self._checksums.items()])


def _copies_on_write() -> bool:
    return _ALWAYS_COPIES_ON_WRITE or pd.options.mode.copy_on_write is True


def _parts(frame: pd.DataFrame) -> list[Any]:
    """The objects behind a frame. Asking for each column instead takes 15 µs a column."""
    manager = frame._mgr
    return [manager.axes[0], *[block.values for block in manager.blocks]]


def _checksum(column: pd.Series) -> tuple[Any, int]:
    if isinstance(column.dtype, np.dtype) and column.dtype.kind != "O":
        return column.dtype, zlib.crc32(np.ascontiguousarray(column).view(np.uint8).data)
    try:
        hashes = pd.util.hash_pandas_object(column, index=False, categorize=False)
    except (TypeError, ValueError):  # cells such as lists, which are never loaded
        return column.dtype, 0
    return column.dtype, zlib.crc32(hashes.to_numpy().data)
