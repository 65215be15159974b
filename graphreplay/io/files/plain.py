"""Columns as programs write them, told by their bytes at the speed of parsing."""

from __future__ import annotations

from collections.abc import Iterator
from concurrent.futures import Executor
from functools import partial

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from graphreplay.io.files.spelling import Cells

_MINUS, _ZERO, _NINE = b"-09"
_EXACT = 2**53


def may_hold_spaces(cells: Cells) -> bool:
    return any(text.view(np.int8).min() <= ord(" ") for text in _texts(cells))


def may_hold(cells: Cells, characters: str) -> bool:
    return any(code in text for text in _texts(cells) for code in characters.encode())


def _texts(cells: Cells) -> Iterator[NDArray[np.uint8]]:
    buffers = (chunk.buffers()[2] for chunk in cells.chunks)
    return (np.frombuffer(data, np.uint8) for data in buffers if data and data.size)


def plain_numbers(cells: Cells, type_: pa.DataType, pool: Executor) -> Cells | None:
    """None unless each cell is sure to mean the number that Arrow makes of it."""
    if cells.null_count == len(cells) or _converted(cells.chunk(0)[:100], type_) is None:
        return None
    chunks = list(pool.map(partial(_converted, type_=type_), cells.chunks))
    return None if any(chunk is None for chunk in chunks) else pa.chunked_array(chunks, type_)


def _converted(chunk: pa.Array, type_: pa.DataType) -> pa.Array | None:
    """Arrow also takes 007, +1, 0x1F and nan, and rounds a long integer to a float."""
    if chunk.null_count == len(chunk):
        return chunk.cast(type_)
    _, offsets, data = chunk.buffers()
    bounds = np.frombuffer(offsets, np.int32, len(chunk) + 1, chunk.offset * 4)
    text, is_float = np.frombuffer(data, np.uint8, bounds[-1]), pa.types.is_floating(type_)
    if text.max() > _NINE and not (is_float and (text[text > _NINE] | 32 == ord("e")).all()):
        return None
    firsts = text.take(bounds[:-1], mode="clip")
    odd = np.flatnonzero(firsts <= _ZERO)
    odd = odd[bounds[odd + 1] - bounds[odd] > 1]
    signed = firsts[odd] == _MINUS
    first, second = (text.take(bounds[odd] + signed + n, mode="clip") for n in (0, 1))
    if ((first < _ZERO) | ((first == _ZERO) & ((second != ord(".")) | (not is_float)))).any():
        return None
    try:
        values = chunk.cast(type_)
    except pa.ArrowInvalid:
        return None
    is_rounded = is_float and (np.abs(values.to_numpy(zero_copy_only=False)) >= _EXACT).any()
    return None if is_rounded else values
