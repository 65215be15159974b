"""cuDF's columns to and from `DeviceArray`. Types that the latter lacks go through Arrow."""

from __future__ import annotations

import sys
from collections.abc import Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa

from graphreplay.storage.device import DeviceArray, dtype_of, on_host
from graphreplay.storage.memory import Array, Memory

if TYPE_CHECKING:
    import cudf
    import pylibcudf

_UNITS = {"SECONDS": "s", "MILLISECONDS": "ms", "MICROSECONDS": "us", "NANOSECONDS": "ns"}
_TYPES: dict[str, pa.DataType] = {
    "BOOL8": pa.bool_(),
    "STRING": pa.large_string(),
    "FLOAT32": pa.float32(),
    "FLOAT64": pa.float64(),
    **{f"{u}INT{n}": pa.type_for_alias(f"{u}int{n}") for u in ("", "U") for n in (8, 16, 32, 64)},
    **{f"TIMESTAMP_{name}": pa.timestamp(unit) for name, unit in _UNITS.items()},
    **{f"DURATION_{name}": pa.duration(unit) for name, unit in _UNITS.items()},
}
"""By the names of pylibcudf's TypeId."""
_MASK_BYTES = 64
_MOST_SHORT_TEXT = 2**31 - 1


def is_proxy(value: Any) -> bool:
    """Whether it is one of `cudf.pandas`'s objects, whose classes pass for those of pandas."""
    accelerator = sys.modules.get("cudf.pandas")
    return accelerator is not None and bool(accelerator.is_proxy_object(value))


def unwrapped(value: Any) -> Any:
    """The cuDF object behind a proxy whose data is on the GPU. Anything else stays as it is."""
    # The public `as_gpu_object` would move a frame that is on the host, or fail to.
    if is_proxy(value) and type(value._fsproxy_wrapped).__module__.startswith("cudf."):
        return value._fsproxy_wrapped
    return value


def read(series: cudf.Series, memory: Memory) -> DeviceArray | pa.Array:
    """A copy, as the owner's edits would show through a view."""
    column, _ = series.to_pylibcudf()
    is_plain = column.type().id().name in _TYPES and column.null_count() < column.size()
    if not (is_plain and memory.is_current_gpu()) or _is_spilled(column):
        return series.to_arrow()
    array = _copy(column, memory)
    if str(series.dtype) == "category":  # it arrives as bare codes
        names = read(type(series)(series.cat.categories), memory)
        if not isinstance(names, DeviceArray):
            return series.to_arrow()
        return replace(names.take(array.filled()), valid=array.valid)
    if pa.types.is_timestamp(array.type):
        zone = getattr(getattr(series.dtype, "pyarrow_dtype", series.dtype), "tz", None)
        return replace(array, type=pa.timestamp(array.type.unit, zone))
    return array


def _is_spilled(column: pylibcudf.Column) -> bool:
    """A buffer that cuDF has moved to the host shows as None. So do the bytes of empty strings."""
    lacks_mask = bool(column.null_count()) and column.null_mask() is None
    return column.data() is None or lacks_mask or any(map(_is_spilled, column.children()))


def _copy(column: pylibcudf.Column, memory: Memory) -> DeviceArray:
    type_ = _TYPES[column.type().id().name]
    rows = slice(column.offset(), column.offset() + column.size())
    mask = _bytes(column.null_mask(), memory) if column.null_count() else None
    if not pa.types.is_large_string(type_):
        return DeviceArray.copy_of(memory, type_, _numbers(column, memory), mask, None, rows)
    offsets = _numbers(column.child(0), memory)[column.child(0).offset() :]
    return DeviceArray.copy_of(memory, type_, _bytes(column.data(), memory), mask, offsets, rows)


def _numbers(column: pylibcudf.Column, memory: Memory) -> Array:
    """All that its buffer holds, up to the last of its rows."""
    dtype = dtype_of(_TYPES[column.type().id().name])
    size = (column.offset() + column.size()) * dtype.itemsize
    return _bytes(column.data(), memory)[:size].view(dtype)


def _bytes(span: Any, memory: Memory) -> Array:
    if not span.size:
        with memory.active():
            return memory.xp.zeros(0, np.uint8)
    return memory.borrow(span.ptr, span.size, span)


def frame_of(columns: Mapping[str, DeviceArray | pa.Array]) -> cudf.DataFrame:
    """It takes over the arrays of the columns."""
    import cudf

    series = {}
    for name, column in columns.items():
        if isinstance(column, DeviceArray) and _can_wrap(column):
            series[name] = cudf.Series.from_pylibcudf(_wrapped(column))
        else:
            series[name] = cudf.Series.from_arrow(on_host(column))
    return cudf.DataFrame(series)


def _can_wrap(column: DeviceArray) -> bool:
    is_empty = not len(column.values)  # and then CuPy's address is null
    return column.type in _TYPES.values() and column.memory.is_current_gpu() and not is_empty


def _wrapped(column: DeviceArray) -> pylibcudf.Column:
    import pylibcudf as plc

    memory, children = column.memory, []
    if (offsets := column.offsets) is not None:
        with memory.active():
            if len(column.values) <= _MOST_SHORT_TEXT:
                offsets = offsets.astype(np.int32)
        children = [_wrapped(DeviceArray(memory, pa.from_numpy_dtype(offsets.dtype), offsets))]
    name = next(name for name, type_ in _TYPES.items() if type_ == column.type)
    return plc.Column(
        plc.DataType(plc.TypeId[name]),
        len(column),
        plc.gpumemoryview(column.values),
        plc.gpumemoryview(column.mask(_MASK_BYTES)) if column.null_count else None,
        column.null_count,
        0,
        children,
    )
