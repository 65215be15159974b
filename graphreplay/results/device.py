"""A result's columns as CuPy's arrays."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np
import pyarrow as pa

from graphreplay.common import types
from graphreplay.common.errors import ResourceError, UnsupportedError
from graphreplay.storage.device import DeviceArray
from graphreplay.storage.memory import Array, Memory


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
