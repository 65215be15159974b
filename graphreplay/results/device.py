"""The rows that kernels wrote, as columns that do not leave the device."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np
import pyarrow as pa
from numpy.typing import DTypeLike

from graphreplay.codegen.program import ResultCell, ResultLayout
from graphreplay.common import types
from graphreplay.common.errors import ResourceError, UnsupportedError
from graphreplay.common.types import Timestamp
from graphreplay.results.arrow import arrow_type
from graphreplay.storage import layout
from graphreplay.storage.device import DeviceArray, dtype_of, gathered_text
from graphreplay.storage.memory import Array, Memory

_PLAIN = (types.INTEGER, types.FLOAT, types.BOOLEAN, types.STRING, types.DURATION, types.NUMBER)


def columns_of(
    result: ResultLayout, rows: bytes | Array, result_heap: bytes | Array, memory: Memory
) -> list[DeviceArray | None]:
    """Each in memory of its own, or None for a type that only the host can build."""
    xp = memory.xp
    with memory.active():
        rows, result_heap = (
            memory.put(np.frombuffer(part, np.uint8)) if isinstance(part, bytes) else part
            for part in (rows, result_heap)
        )
        table = rows.reshape(-1, result.row_size)
        if result.order_offsets and len(table) > 1:
            keys = [_field(table, offset, np.int64) for offset in reversed(result.order_offsets)]
            table = table[xp.lexsort(xp.stack(keys))]
        return [_column(cell, table, result_heap, memory) for cell in result.cells]


def _field(table: Array, offset: int, dtype: DTypeLike) -> Array:
    return table[:, offset : offset + np.dtype(dtype).itemsize].copy().reshape(-1).view(dtype)


def _column(
    cell: ResultCell, table: Array, result_heap: Array, memory: Memory
) -> DeviceArray | None:
    if cell.type not in _PLAIN and not isinstance(cell.type, Timestamp):
        return None
    xp, type_ = memory.xp, arrow_type(cell.type)
    valid = None if cell.null_offset is None else table[:, cell.null_offset] == 0
    if cell.type not in (types.STRING, types.NUMBER):
        return DeviceArray(memory, type_, _field(table, cell.offset, dtype_of(type_)), valid)
    first, second = (_field(table, cell.offset + step, np.int64) for step in (0, 8))
    if valid is not None:
        first, second = xp.where(valid, first, 0), xp.where(valid, second, 0)
    if cell.type is types.STRING:
        return gathered_text(memory, result_heap, first, second, valid)
    is_float = second >> 32 == int(layout.Tag.FLOAT)
    if (~is_float & ((first > 2**53) | (first < -(2**53)))).any():
        return None
    floats = xp.where(is_float, first.view(np.float64), first.astype(np.float64))
    return DeviceArray(memory, type_, floats, valid)


def arrays_of(columns: Mapping[str, DeviceArray | pa.Array], memory: Memory) -> dict[str, Array]:
    """As CuPy's arrays, which hold only numbers and have no nulls but NaN."""
    if not memory.is_gpu:
        raise ResourceError("to_cupy() needs a graph on a GPU", hint="Use to_pandas().")
    with memory.active():
        return {name: _array(name, column, memory) for name, column in columns.items()}


def _array(name: str, column: DeviceArray | pa.Array, memory: Memory) -> Array:
    type_ = types.from_arrow(column.type)
    if type_ not in (types.INTEGER, types.FLOAT, types.BOOLEAN):
        message = f"column {name!r} is of type {type_}, which a CuPy array cannot hold"
        raise UnsupportedError(message, hint="Leave it out, or use to_cudf().")
    if column.null_count and type_ is not types.FLOAT:
        message = f"column {name!r} has nulls, which an array of {type_}s cannot hold"
        raise UnsupportedError(message, hint="Use coalesce() or toFloat(), or to_cudf().")
    if not isinstance(column, DeviceArray):
        return memory.put(column.to_numpy(zero_copy_only=False))
    if column.null_count:
        return memory.xp.where(column.valid, column.values, np.nan)
    return column.values
