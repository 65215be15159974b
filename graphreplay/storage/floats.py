"""Floats of 16 and 32 bits, read as the shortest decimal that rounds to each.

A cast would turn 0.7 into 0.699999988079071, which no longer equals what the user wrote. Whole
numbers stay as they are.
"""

from __future__ import annotations

from functools import cache
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from graphreplay.storage.memory import Array, Memory

NARROW = (np.dtype(np.float16), np.dtype(np.float32))

_POWERS = np.array([float(10**exponent) for exponent in range(23)])
"""The powers of ten that 64 bits hold exactly."""
_LEAST = 1e-13
"""From here up, one of those powers scales a float32 to a whole number of 6 to 9 digits."""
_BATCH = 1 << 20


def shortest(value: np.floating[Any]) -> float:
    return float(value if float(value).is_integer() else np.format_float_scientific(value))


def rounded(value: float, bits: int) -> float:
    """What a narrow cell reads as if this is written to it, unless it is out of that range."""
    with np.errstate(over="ignore", under="ignore"):
        narrow = np.dtype(f"float{bits}").type(value)
    return shortest(narrow) if narrow and np.isfinite(narrow) else value


def widened_numbers(values: Array, memory: Memory) -> Array:
    """`shortest` of each float of an array in `memory`, which must be active."""
    if values.dtype not in NARROW:
        return values.astype(np.float64)
    if values.dtype == np.float16:
        return memory.put(_every_float16())[values.view(np.uint16)]
    flat, wide = values.ravel(), memory.xp.empty(values.size, np.float64)
    for start in range(0, len(flat), _BATCH):
        wide[start : start + _BATCH] = _from_float32(flat[start : start + _BATCH], memory)
    return wide.reshape(values.shape)


@cache
def _every_float16() -> NDArray[np.float64]:
    return np.array([*map(shortest, np.arange(1 << 16, dtype=np.uint16).view(np.float16))])


def _from_float32(values: Array, memory: Memory) -> Array:
    xp, powers = memory.xp, memory.put(_POWERS)
    wide = values.astype(np.float64)
    sizes = xp.abs(wide)
    is_fraction = sizes > xp.floor(sizes)
    if len(rows := xp.flatnonzero(is_fraction & (sizes < _LEAST))):
        wide[rows] = memory.put(np.array([*map(shortest, memory.get(values[rows]))]))
    rows = xp.flatnonzero(is_fraction & (sizes >= _LEAST))
    # No two decimals of six digits share a float32, and nine digits always tell it from the next.
    places = 5 - xp.floor(xp.log10(sizes[rows])).astype(np.int64)
    while len(rows):
        exact, scale = wide[rows], powers[xp.maximum(places, 0)]
        decimal = xp.rint(exact * scale) / scale
        fits = decimal.astype(np.float32) == exact
        wide[rows] = xp.where(fits, decimal, exact)
        left = xp.flatnonzero(~fits)
        rows, places = rows[left], places[left] + 1
    return wide


def widened(data: Any) -> Any:
    """Arrow's scalar, array or table, with 64 bits for its floats at any depth."""
    if isinstance(data, pa.Table):
        return pa.table([*map(widened, data.columns)], data.column_names)
    tests, type_ = pa.types, data.type
    if "float" not in str(type_):  # Arrow calls 64 bits "double"
        return data
    if isinstance(data, pa.Scalar):
        if data.is_valid and tests.is_floating(type_):
            return pa.scalar(shortest(type_.to_pandas_dtype()(data.as_py())), pa.float64())
        return widened(pa.repeat(data, 1))[0] if data.is_valid else data
    if isinstance(data, pa.ChunkedArray):
        return pa.chunked_array([*map(widened, data.chunks or [data.combine_chunks()])])
    if tests.is_dictionary(type_):
        return widened(data.dictionary_decode())
    nulls = data.is_null() if data.null_count else None
    if tests.is_floating(type_):
        numbers = widened_numbers(data.to_numpy(zero_copy_only=False), Memory())
        return pa.array(numbers, mask=None if nulls is None else np.asarray(nulls))
    if tests.is_struct(type_):
        names = [field.name for field in type_]
        return pa.StructArray.from_arrays([*map(widened, data.flatten())], names, mask=nulls)
    data = pa.concat_arrays([data])  # a slice keeps the items of the whole array
    if tests.is_map(type_):
        return data.from_arrays(data.offsets, widened(data.keys), widened(data.items), mask=nulls)
    if tests.is_fixed_size_list(type_):
        return data.from_arrays(widened(data.values), type_.list_size, mask=nulls)
    if tests.is_list(type_) or tests.is_large_list(type_):
        return data.from_arrays(data.offsets, widened(data.values), mask=nulls)
    return data
