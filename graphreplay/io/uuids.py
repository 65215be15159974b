"""UUIDs as keys, which are their usual text, so that they meet those of a text file."""

from __future__ import annotations

import uuid

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from graphreplay.storage.objects import OBJECTS

_LENGTH = 36
_DIGITS = [place for place in range(_LENGTH) if place not in (8, 13, 18, 23)]


def as_strings(column: pa.Array) -> pa.Array:
    """A column of anything else stays as it is."""
    if column.type == OBJECTS:  # older versions of Arrow do not know Python's class
        cells = column.to_pylist()
        if all(isinstance(cell, uuid.UUID | None) for cell in cells):
            return pa.array([cell and str(cell) for cell in cells], pa.large_string())
    if column.type != pa.uuid() or not (count := len(column)):
        return column
    values = column.storage.buffers()[1].slice(16 * column.offset, 16 * count)
    text = np.full((count, _LENGTH), ord("-"), np.uint8)
    text[:, _DIGITS] = np.frombuffer(values.hex().lower(), np.uint8).reshape(count, -1)
    offsets = np.arange(count + 1, dtype=np.int64) * _LENGTH
    strings = pa.LargeStringArray.from_buffers(count, pa.py_buffer(offsets), pa.py_buffer(text))
    return pc.if_else(column.is_valid(), strings, None) if column.null_count else strings
