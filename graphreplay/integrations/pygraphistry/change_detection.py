"""Telling whether a pandas frame still holds what was loaded from it."""

from __future__ import annotations

import threading
from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from pandas.core.arrays._mixins import NDArrayBackedExtensionArray
from pandas.core.arrays.masked import BaseMaskedArray

IS_BEFORE_PANDAS_3 = int(pd.__version__.partition(".")[0]) < 3
INDEX = object()
"""Stands for a frame's index among the names of its columns."""


class ChangeDetector:
    """Shares a frame's memory, but does not keep the frame alive.

    Under copy-on-write that sharing makes pandas move any column that the user writes to, which
    shows at no cost. Other writes show only in a comparison with the copy that was taken.
    """

    def __init__(self, frame: pd.DataFrame) -> None:
        self._copies: dict[object, ColumnCopy] = {}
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
        """A copy of a column, with which it is compared from now on."""
        with self._lock:
            if name not in self._copies:
                self._copies[name] = ColumnCopy(self._array(name))
            array = self._copies[name].array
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
            if (copy := self._copies.get(name)) and not copy.matches(self._array(name)):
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
            for name, copy in self._copies.items():
                array = frame.index._values if name is INDEX else arrays[name]
                if array.dtype != copy.array.dtype or not copy.matches(array):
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


class ColumnCopy:
    """A copy of an array. Comparing memory with it is quicker than a checksum, and cannot miss.

    Objects are compared by address. Kernels read only strings, which cannot change in place.
    """

    def __init__(self, array: Any) -> None:
        self.array = array.copy()
        # pandas' copies share categories and Arrow's buffers with the original.
        shares = isinstance(array, pd.Categorical | pd.arrays.ArrowExtensionArray)
        self._buffers = _buffers(self.array)
        if shares and self._buffers:
            self._buffers = [pa.py_buffer(buffer.to_pybytes()) for buffer in self._buffers]

    def matches(self, array: Any) -> bool:
        """The array must have the dtype and the length that it had."""
        if self._buffers is None:
            return bool(array.equals(self.array))
        return _buffers(array) == self._buffers


def _buffers(array: Any) -> list[pa.Buffer] | None:
    """The memory that holds its cells, or None if the layout of its class is unknown."""
    if isinstance(array, np.ndarray):
        return [pa.py_buffer(np.ascontiguousarray(array))]
    if isinstance(array, pd.arrays.ArrowExtensionArray):
        return [buffer for chunk in array._pa_array.chunks for buffer in _arrow_buffers(chunk)]
    if isinstance(array, BaseMaskedArray):
        parts = [array._data, array._mask]
    elif isinstance(array, pd.Categorical):
        parts = [array._ndarray, array.categories._values]
    elif isinstance(array, NDArrayBackedExtensionArray):
        parts = [array._ndarray]
    else:
        return None
    return [buffer for part in parts for buffer in _buffers(part) or ()]


def _arrow_buffers(chunk: pa.Array) -> list[pa.Buffer]:
    """Any of them may be a NumPy array's memory.

    `is_mutable` does not tell: it is true of Arrow's own memory, and false of a read-only view of
    a writable array. Slices of integers and strings leave out the rest of their parent.
    """
    if not len(chunk):
        return []
    type_, first, count = chunk.type, chunk.offset, len(chunk)
    validity, *buffers = chunk.buffers()
    if pa.types.is_large_string(type_) or pa.types.is_string(type_):
        width = 4 if pa.types.is_string(type_) else 8
        offsets = buffers[0].slice(first * width, (count + 1) * width)
        start, end = np.frombuffer(offsets, f"i{width}")[::count].tolist()
        buffers = [offsets, buffers[1].slice(start, end - start)]
    elif pa.types.is_integer(type_):
        buffers = [buffers[0].slice(first * type_.byte_width, count * type_.byte_width)]
    if validity is not None:
        buffers += [validity[first // 8 : (first + count + 7) // 8], pa.py_buffer(b"%d" % first)]
    return [buffer for buffer in buffers if buffer is not None]
