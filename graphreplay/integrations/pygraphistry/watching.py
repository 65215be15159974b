"""Telling whether a pandas frame still holds what was loaded from it."""

from __future__ import annotations

import threading
from typing import Any

import numpy as np
import pandas as pd

IS_BEFORE_PANDAS_3 = int(pd.__version__.partition(".")[0]) < 3


class Watched:
    """Shares a frame's memory, but does not keep the frame alive.

    Under copy-on-write that sharing makes pandas move any column that the user writes to, which
    shows at no cost. The rest is settled by comparing with a copy of each column that was taken,
    which is quicker than a checksum and cannot miss.
    """

    def __init__(self, frame: pd.DataFrame) -> None:
        self._copies: dict[str, pd.Series] = {}
        self._lock = threading.Lock()
        self.dtypes: dict[str, Any] = dict(_schema(frame))
        self.held, self._parts = frame.copy(deep=False), _parts(frame)

    def take(self, name: str) -> pd.Series:
        """A column that nothing else changes, and that is watched from now on."""
        with self._lock:
            if name not in self._copies:
                self._copies[name] = self.held[name].copy()
            return self._copies[name]

    def has_moved(self, frame: pd.DataFrame) -> bool:
        """Whether pandas has replaced any of the objects behind it."""
        manager, (columns, arrays) = frame._mgr, self._parts
        blocks = manager.blocks
        if manager.axes[0] is not columns or len(blocks) != len(arrays):
            return True
        number = 0
        for block in blocks:  # `zip` and `any` would be a good part of a fallback's cost
            if block.values is not arrays[number]:
                return True
            number += 1  # noqa: SIM113
        return False

    def is_unchanged(self, frame: pd.DataFrame, verify: bool) -> bool:
        """Whether it has the same schema and watched columns, as far as shows without `verify`."""
        if not ((moved := self.has_moved(frame)) or verify):
            return True
        parts = _parts(frame)
        if moved and (_schema(frame), len(frame)) != ([*self.dtypes.items()], len(self.held)):
            return False
        with self._lock:
            if not all(_same(frame[name], copy) for name, copy in self._copies.items()):
                return False
            if moved:  # only now, so that no thread or interrupt leaves a change unnoticed
                self.held, self._parts = frame.copy(deep=False), parts
        return True


def copies_on_write() -> bool:
    return not IS_BEFORE_PANDAS_3 or pd.options.mode.copy_on_write is True


def _schema(frame: pd.DataFrame) -> list[tuple[Any, Any]]:
    return list(zip(frame.columns, frame.dtypes, strict=True))


def _parts(frame: pd.DataFrame) -> tuple[pd.Index, list[Any]]:
    """The objects behind a frame. Asking for each column instead takes 15 µs a column."""
    manager = frame._mgr
    return manager.axes[0], [block.values for block in manager.blocks]


def _same(column: pd.Series, copy: pd.Series) -> bool:
    if isinstance(copy.dtype, np.dtype) or getattr(copy.dtype, "storage", None) == "python":
        now, then = np.asarray(column.array), np.asarray(copy.array)
        if now.dtype.kind in "iufbmM":
            bits = f"u{now.itemsize}"
            return np.array_equal(now.view(bits), then.view(bits))
        return now.tobytes() == then.tobytes()  # of objects, their addresses
    return bool(column.array.equals(copy.array))
