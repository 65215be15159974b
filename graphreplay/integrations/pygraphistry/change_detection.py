"""Telling whether a pandas frame still holds what was loaded from it."""

from __future__ import annotations

import threading
from collections.abc import Iterable
from typing import Any

import pandas as pd

from graphreplay.integrations.pygraphistry.snapshots import Snapshot

IS_BEFORE_PANDAS_3 = int(pd.__version__.partition(".")[0]) < 3
INDEX = object()
"""Stands for a frame's index among the names of its columns."""


class ChangeDetector:
    """Shares a frame's memory, but does not keep the frame alive.

    Under copy-on-write that sharing makes pandas move any column that the user writes to, which
    shows at no cost. Other writes show only in a comparison with the copy that was taken.
    """

    def __init__(self, frame: pd.DataFrame) -> None:
        self._snapshots: dict[object, Snapshot] = {}
        self._lock = threading.Lock()
        self.dtypes: dict[str, Any] = dict(zip(frame.columns, frame.dtypes, strict=True))
        self._hold(frame)

    def _hold(self, frame: pd.DataFrame) -> None:
        # Not those of `held`, which miss it when pandas swaps the Arrow array inside one.
        self._arrays = dict(zip(frame.columns, frame._iter_column_arrays(), strict=True))
        self.held, self._names = frame.copy(deep=False), _names(frame)
        self._parts = frame.columns, frame.index, [block.values for block in frame._mgr.blocks]

    def _array(self, name: object) -> Any:
        return self._parts[1]._values if name is INDEX else self._arrays[name]

    def take(self, name: object) -> pd.Series:
        """A copy of a column, which is watched from now on."""
        with self._lock:
            if name not in self._snapshots:
                self._snapshots[name] = Snapshot(self._array(name))
            array = self._snapshots[name].array
        return pd.Series(array, dtype=array.dtype, copy=False)

    def has_moved(self, frame: pd.DataFrame) -> bool:
        """Whether pandas has replaced any of the objects behind it."""
        manager, (columns, index, arrays) = frame._mgr, self._parts
        blocks, axes = manager.blocks, manager.axes
        if axes[0] is not columns or axes[1] is not index or len(blocks) != len(arrays):
            return True
        number = 0
        for block in blocks:  # `zip` and `any` would be a good part of a fallback's cost
            if block.values is not arrays[number]:
                return True
            number += 1  # noqa: SIM113
        return False

    def is_unchanged(self, frame: pd.DataFrame, names: Iterable[object]) -> bool:
        """It compares those of `names` that were taken, or all that were if the frame has moved."""
        if self.has_moved(frame):
            return self._follow(frame)
        for name in names:
            if (snapshot := self._snapshots.get(name)) and not snapshot.matches(self._array(name)):
                return False
        return not names or bool(_names(frame) == self._names)

    def _follow(self, frame: pd.DataFrame) -> bool:
        """Hold the frame as it is now, if nothing that was taken from it differs."""
        if len(frame) != len(self.held) or [*frame.columns] != [*self.dtypes]:
            return False
        if not all(map(_is_same_dtype, frame.dtypes, self.dtypes.values())):
            return False
        arrays = dict(zip(frame.columns, frame._iter_column_arrays(), strict=True))
        with self._lock:
            for name, snapshot in self._snapshots.items():
                array = frame.index._values if name is INDEX else arrays[name]
                if array.dtype != snapshot.array.dtype or not snapshot.matches(array):
                    return False
            self._hold(frame)  # only now, so that no thread or interrupt leaves a change unnoticed
        return True


def _names(frame: pd.DataFrame) -> Any:
    """The names of the columns, in a form that is quick to compare."""
    names = frame.columns._values
    return names._pa_array if isinstance(names, pd.arrays.ArrowExtensionArray) else names.tolist()


def _is_same_dtype(now: Any, before: Any) -> bool:
    """pandas takes unordered categories in another order for the same dtype."""
    is_category = isinstance(now, pd.CategoricalDtype)
    return bool(now == before and (not is_category or now.categories.equals(before.categories)))
