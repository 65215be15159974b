"""Arrays that grow at their ends, at a cost that follows what is added."""

from __future__ import annotations

from contextlib import suppress
from weakref import WeakValueDictionary

import pyarrow as pa

from graphreplay.storage.memory import Array, Memory

_BUFFERS = WeakValueDictionary[tuple[int, int], Array]()
"""Those with room to spare, by the address and the length of the part that is in use."""


def extended(array: Array, more: Array, memory: Memory) -> Array:
    """`array` and then `more`, in memory that the two share if there is room after `array`.

    Only one extension can have that room. Any other is a copy, so no array ever changes.
    """
    size = len(array) + len(more)
    buffer = _BUFFERS.pop((memory.address(array), len(array)), None)
    if buffer is None or len(buffer) < size:
        buffer = memory.xp.empty((size + size // 4 + 1, *array.shape[1:]), array.dtype)
        buffer[: len(array)] = array
    buffer[len(array) : size] = more
    _BUFFERS[memory.address(buffer), size] = buffer
    return buffer[:size]


def with_few_chunks(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """The last chunks are joined while that at least doubles them, as in a binary counter."""
    chunks = column.chunks
    with suppress(pa.ArrowInvalid):  # offsets or a dictionary's indices would overflow
        while len(chunks) > 1 and len(chunks[-2]) < 2 * len(chunks[-1]):
            chunks[-2:] = [pa.concat_arrays(chunks[-2:])]
    return pa.chunked_array(chunks, column.type)
