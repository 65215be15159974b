"""Copying users' columns, so that a graph does not change with the tables that it came from."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np
import pyarrow as pa

from graphreplay.common.threads import in_parallel
from graphreplay.storage.device import DeviceArray
from graphreplay.storage.memory import HOST

_MANY_ROWS = 1 << 16


def copied(column: Any) -> Any:
    if isinstance(column, pa.ChunkedArray):
        if column.num_chunks > 1:  # taking any rows of several chunks would first join them all
            return pa.table({"": column}).combine_chunks()[0]
        return pa.chunked_array(map(copied, column.chunks), column.type)
    return column if isinstance(column, DeviceArray) else pa.concat_arrays([column])


def copied_columns(columns: Mapping[str, Any]) -> dict[str, Any]:
    """The threads share each flat column, and take one each of the others."""
    if all(len(column) < _MANY_ROWS for column in columns.values()):
        return {name: copied(column) for name, column in columns.items()}
    others = [name for name, column in columns.items() if not _is_flat(column)]
    copies = dict(zip(others, in_parallel(lambda n: copied(columns[n]), others), strict=True))
    return {n: copies[n] if n in copies else _copied_flat(column) for n, column in columns.items()}


def _is_flat(column: Any) -> bool:
    """Whether it is one array with no children, whose buffers hold little but its own rows."""
    if not isinstance(column, pa.ChunkedArray) or column.num_chunks != 1:
        return False
    is_ = pa.types
    kinds = is_.is_primitive, is_.is_decimal, is_.is_string, is_.is_large_string
    if not any(is_kind(column.type) for is_kind in kinds) or column.chunk(0).offset:
        return False
    return bool(column.get_total_buffer_size() <= 1.01 * column.nbytes)


def _copied_flat(column: pa.ChunkedArray) -> pa.ChunkedArray:
    buffers = [
        None if buffer is None else pa.py_buffer(HOST.copy(np.frombuffer(buffer, np.uint8)))
        for buffer in column.chunk(0).buffers()
    ]
    copy = pa.Array.from_buffers(column.type, len(column), buffers, column.null_count)
    return pa.chunked_array([copy])
