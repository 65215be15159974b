"""Copies of pandas' arrays, and comparing an array's memory with its copy.

That is quicker than a checksum and cannot miss.
"""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from pandas.core.arrays._mixins import NDArrayBackedExtensionArray
from pandas.core.arrays.masked import BaseMaskedArray


class Snapshot:
    """Objects are compared by address. Kernels read only strings, which cannot change in place."""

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
