"""UUIDs become their usual text, as in Cypher, so that they meet those of a text file."""

from __future__ import annotations

import uuid

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from graphreplay.storage import layout
from graphreplay.storage.objects import OBJECTS

_LENGTH = 36
_DIGITS = [place for place in range(_LENGTH) if place not in (8, 13, 18, 23)]


def as_strings(column: pa.Array | pa.ChunkedArray) -> pa.Array | pa.ChunkedArray:
    """Of UUIDs, or of lists or a dictionary of them. A column of anything else stays as it is."""
    if column.type == pa.uuid():
        return _spelled(layout.whole(column))
    if getattr(column.type, "value_type", None) == pa.uuid() or _holds_only_uuids(column):
        return pa.array([*map(_as_text, column.to_pylist())])
    return column


def _holds_only_uuids(column: pa.Array | pa.ChunkedArray) -> bool:
    """As objects, since older versions of Arrow do not know Python's class."""
    return column.type == OBJECTS and all(isinstance(c.as_py(), uuid.UUID | None) for c in column)


def _as_text(cell: object) -> object:
    return [*map(_as_text, cell)] if isinstance(cell, list) else cell and str(cell)


def _spelled(column: pa.Array) -> pa.Array:
    if not (count := len(column)):
        return pa.array([], pa.large_string())
    values = column.storage.buffers()[1].slice(16 * column.offset, 16 * count)
    text = np.full((count, _LENGTH), ord("-"), np.uint8)
    text[:, _DIGITS] = np.frombuffer(values.hex().lower(), np.uint8).reshape(count, -1)
    offsets = np.arange(count + 1, dtype=np.int64) * _LENGTH
    strings = pa.LargeStringArray.from_buffers(count, pa.py_buffer(offsets), pa.py_buffer(text))
    return pc.if_else(column.is_valid(), strings, None) if column.null_count else strings
