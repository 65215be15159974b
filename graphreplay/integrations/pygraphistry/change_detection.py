"""Telling whether a frame still holds what was loaded from it."""

from __future__ import annotations

import threading
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from itertools import accumulate
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from pandas.core.arrays._mixins import NDArrayBackedExtensionArray
from pandas.core.arrays.masked import BaseMaskedArray

from graphreplay.common.threads import in_spans

IS_BEFORE_PANDAS_3 = int(pd.__version__.partition(".")[0]) < 3
INDEX = object()
"""Stands for a frame's index among the names of its columns."""
_BYTES_FOR_A_THREAD = 1 << 21


class ColumnCopy:
    """A copy of an array. Comparing memory with it is quicker than a checksum, and cannot miss.

    Objects are compared by address. Kernels read only strings, which cannot change in place.
    """

    def __init__(self, array: Any) -> None:
        self.checks: dict[object, bool] = {}
        """What tests of its cells have given."""
        self._keep(array)

    def _keep(self, array: Any) -> None:
        self.array = array.copy()
        self.buffers = self.buffers_of(self.array)
        # pandas' copies share categories and Arrow's buffers with the original.
        if isinstance(array, pd.Categorical | pd.arrays.ArrowExtensionArray):
            self.buffers = [pa.py_buffer(buffer.to_pybytes()) for buffer in self.buffers]
        if isinstance(array, pd.arrays.ArrowExtensionArray):
            cells = array._pa_array  # which must not be kept alive, as it is a `memory_owner`
            is_number = pa.types.is_primitive(cells.type) and len(cells)
            chunks = [pa.concat_arrays(cells.chunks)] if is_number else cells.chunks
            self.array._pa_array = pa.chunked_array(chunks, cells.type)

    def series(self) -> Any:
        return pd.Series(self.array, dtype=self.array.dtype, copy=False)

    def fits(self, array: Any) -> bool:
        return len(array) == len(self.array) and _is_same_dtype(array.dtype, self.array.dtype)

    def matches(self, array: Any) -> bool:
        """The array must be one that it `fits`."""
        if not self.buffers:
            return bool(array.equals(self.array))
        return are_equal(self.buffers_of(array), self.buffers)

    def buffers_of(self, array: Any) -> list[pa.Buffer]:
        return _buffers(array) or []


class Detector(ABC):
    """Holds a shallow copy of a frame, and private copies of the columns that have been read."""

    copy_class = ColumnCopy
    held: Any
    dtypes: dict[str, Any]
    """Those of pandas, whatever the frame."""

    def __init__(self) -> None:
        self.copies: dict[object, ColumnCopy] = {}
        self._lock = threading.Lock()

    @abstractmethod
    def _array(self, name: object) -> Any: ...

    @abstractmethod
    def is_unchanged(self, frame: Any, names: Iterable[object]) -> bool: ...

    def memory_owner(self, name: str) -> object | None:
        """An object that lives while any frame shares the column, if the library shows one."""
        return None

    def take(self, name: object) -> Any:
        """A copy of a column, with which it is compared from now on."""
        with self._lock:
            if name not in self.copies:
                self.copies[name] = self.copy_class(self._array(name))
        return self.copies[name].series()

    def holds(self, name: object, test: Callable[[Any], bool]) -> bool:
        """Test a column once, for all frames that inherit it."""
        if name not in self.copies or test not in self.copies[name].checks:
            outcome = test(self.take(name))
            self.copies[name].checks[test] = outcome
        return self.copies[name].checks[test]

    def inherit(self, copies: dict[object, ColumnCopy]) -> set[object]:
        """Take over the copies of another frame's columns that equal ours. Gives their names."""
        with self._lock:
            for name, copy in copies.items():
                if name not in self.copies and (name is INDEX or name in self.dtypes):
                    array = self._array(name)
                    if type(copy) is self.copy_class and copy.fits(array) and copy.matches(array):
                        self.copies[name] = copy
        return {name for name, copy in copies.items() if self.copies.get(name) is copy}

    def matches(self, names: Iterable[object]) -> bool:
        pairs = [(copy, self._array(name)) for name in names if (copy := self.copies.get(name))]
        now = [buffer for copy, array in pairs for buffer in copy.buffers_of(array)]
        if are_equal(now, [buffer for copy, _ in pairs for buffer in copy.buffers]):
            pairs = [(copy, array) for copy, array in pairs if not copy.buffers]
        return all(copy.matches(array) for copy, array in pairs)


class ChangeDetector(Detector):
    """Shares a pandas frame's memory, but does not keep the frame alive.

    Under copy-on-write that sharing makes pandas move any column that the user writes to, which
    shows at no cost. Other writes show only in a comparison with the copy that was taken.
    """

    def __init__(self, frame: pd.DataFrame) -> None:
        super().__init__()
        self.dtypes = dict(zip(frame.columns, frame.dtypes, strict=True))
        self._hold(frame)

    def _hold(self, frame: pd.DataFrame) -> None:
        # Not those of `held`, which miss it when pandas swaps the Arrow array inside one.
        self._arrays = dict(zip(frame.columns, frame._iter_column_arrays(), strict=True))
        self.held, self._names = frame.copy(deep=False), _names(frame)
        self._parts = frame.columns, frame.index, [block.values for block in frame._mgr.blocks]

    def _array(self, name: object) -> Any:
        return self._parts[1]._values if name is INDEX else self._arrays[name]

    def memory_owner(self, name: str) -> object | None:
        array = self._arrays.get(name)
        for attribute in ("_pa_array", "_ndarray", "_data"):
            if not isinstance(array, np.ndarray | pa.ChunkedArray):
                array = getattr(array, attribute, array)
        while isinstance(array, np.ndarray) and isinstance(array.base, np.ndarray):
            array = array.base
        return array if isinstance(array, np.ndarray | pa.ChunkedArray) else None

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
        return not names or (self.matches(names) and bool(_names(frame) == self._names))

    def _follow(self, frame: pd.DataFrame) -> bool:
        """Hold the frame as it is now, if nothing that was taken from it differs."""
        if len(frame) != len(self.held) or [*frame.columns] != [*self.dtypes]:
            return False
        if not all(map(_is_same_dtype, frame.dtypes, self.dtypes.values())):
            return False
        arrays = dict(zip(frame.columns, frame._iter_column_arrays(), strict=True))
        with self._lock:
            for name, copy in self.copies.items():
                array = frame.index._values if name is INDEX else arrays[name]
                if not (copy.fits(array) and copy.matches(array)):
                    return False
            self._hold(frame)  # only now, so that no thread or interrupt leaves a change unnoticed
        return True


def _names(frame: pd.DataFrame) -> Any:
    """The names of the columns, in a form that is quick to compare."""
    names = frame.columns._values
    return names._pa_array if isinstance(names, pd.arrays.ArrowExtensionArray) else names.tolist()


def is_same_schema(now: dict[str, Any], before: dict[str, Any]) -> bool:
    return [*now] == [*before] and all(map(_is_same_dtype, now.values(), before.values()))


def _is_same_dtype(now: Any, before: Any) -> bool:
    """pandas takes unordered categories in another order for the same dtype."""
    is_category = isinstance(now, pd.CategoricalDtype)
    return bool(now == before and (not is_category or now.categories.equals(before.categories)))


def are_equal(now: list[pa.Buffer], before: list[pa.Buffer]) -> bool:
    """Large buffers are compared on all cores, as this is most of a call on a large graph."""
    ends = [*accumulate(map(len, before), initial=0)]
    if ends[-1] < 2 * _BYTES_FOR_A_THREAD or [*map(len, now)] != [*map(len, before)]:
        return now == before

    def is_same(span: slice) -> bool:
        cuts = (slice(max(span.start - at, 0), max(span.stop - at, 0)) for at in ends)
        return all(a[cut] == b[cut] for a, b, cut in zip(now, before, cuts, strict=False) if a[cut])

    return all(in_spans(is_same, ends[-1], _BYTES_FOR_A_THREAD))


def _buffers(array: Any) -> list[pa.Buffer] | None:
    """The memory that holds its cells, or None if the layout of its class is unknown."""
    if isinstance(array, np.ndarray):
        return [pa.py_buffer(np.ascontiguousarray(array))]
    if isinstance(array, pd.arrays.ArrowExtensionArray):
        return [buffer for chunk in array._pa_array.chunks for buffer in arrow_buffers(chunk)]
    if isinstance(array, BaseMaskedArray):
        parts = [array._data, array._mask]
    elif isinstance(array, pd.Categorical):
        parts = [array._ndarray, array.categories._values]
    elif isinstance(array, NDArrayBackedExtensionArray):
        parts = [array._ndarray]
    else:
        return None
    return [buffer for part in parts for buffer in _buffers(part) or ()]


def arrow_buffers(chunk: pa.Array) -> list[pa.Buffer]:
    """Any of them may be a NumPy array's memory.

    `is_mutable` does not tell: it is true of Arrow's own memory, and false of a read-only view of
    a writable array. Slices of numbers and strings leave out the rest of their parent.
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
    elif pa.types.is_integer(type_) or pa.types.is_floating(type_):
        buffers = [buffers[0].slice(first * type_.byte_width, count * type_.byte_width)]
    else:
        buffers.append(pa.py_buffer(b"%d %d" % (first, count)))
    if validity is not None:
        buffers += [validity[first // 8 : (first + count + 7) // 8], pa.py_buffer(b"%d" % first)]
    return [buffer for buffer in buffers if buffer is not None]
