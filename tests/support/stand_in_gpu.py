"""Stand-ins for CuPy and cuDF, so that the code for columns on a device also runs without one.

They follow those libraries' published interfaces. They prove our arithmetic, not those interfaces.
"""

import ctypes
import enum
import sys
from types import ModuleType, SimpleNamespace

import numpy as np
import pandas as pd
import pyarrow as pa

from graphreplay.capture import devices
from graphreplay.capture.cpu import CpuBackend
from graphreplay.storage.memory import CudaMemory, Memory


def _unwrapped(value):
    if isinstance(value, list | tuple):
        return type(value)(map(_unwrapped, value))
    if type(value) is np.ndarray and value.ndim:
        raise TypeError("a host array was given to the device")
    return value.view(np.ndarray) if isinstance(value, OnDevice) else value


def _wrapped(value):
    if isinstance(value, tuple):
        return tuple(map(_wrapped, value))
    return value.view(OnDevice) if isinstance(value, np.ndarray) else value


class OnDevice(np.ndarray):
    """Like CuPy's arrays, it does not mix with NumPy's."""

    def __array_ufunc__(self, ufunc, method, *inputs, **options):
        options = {name: _unwrapped(value) for name, value in options.items()}
        return _wrapped(getattr(ufunc, method)(*_unwrapped(inputs), **options))

    def __array_function__(self, function, classes, arguments, options):
        raise TypeError(f"numpy.{function.__name__} was given a device array")


class _Functions:
    ndarray = OnDevice

    def __getattr__(self, name):
        function = getattr(np, name)
        if isinstance(function, type):
            return function
        return lambda *given, **options: _wrapped(
            function(*_unwrapped(given), **{name: _unwrapped(x) for name, x in options.items()})
        )

    def asarray(self, values):
        return np.array(values).view(OnDevice)


class StandInMemory(Memory):
    xp, is_gpu = _Functions(), True
    map_morsels, map_rows = CudaMemory.map_morsels, CudaMemory.map_rows
    argsort, sort_pairs = CudaMemory.argsort, CudaMemory.sort_pairs
    run_starts = CudaMemory.run_starts

    def put(self, array):
        assert not self.holds(array)
        return np.array(array, order="C").view(OnDevice)

    def get(self, array):
        return array.view(np.ndarray).copy()

    def copy(self, array):
        return array.copy()

    def gather_runs(self, *arrays):
        return self.put(super().gather_runs(*_unwrapped(arrays)))

    def holds(self, array):
        return isinstance(array, OnDevice)

    def is_current_gpu(self):
        return True

    def borrow(self, address, nbytes, owner):
        return np.frombuffer((ctypes.c_char * nbytes).from_address(address), "u1").view(OnDevice)


class _Backend(CpuBackend):
    memory = StandInMemory()


_BACKEND = _Backend()


def install_gpu(monkeypatch):
    """`device="cpu"` gets a memory that acts as a GPU's."""
    monkeypatch.setattr(devices, "_CPU", _BACKEND)
    return _BACKEND.memory


_NUMBERS = [f"{u}INT{n}" for u in ("", "U") for n in (8, 16, 32, 64)] + ["FLOAT32", "FLOAT64"]
_UNITS = {"s": "SECONDS", "ms": "MILLISECONDS", "us": "MICROSECONDS", "ns": "NANOSECONDS"}
_ARROW = {
    "BOOL8": pa.bool_(),
    "STRING": pa.string(),
    **{name: pa.type_for_alias(name.lower()) for name in _NUMBERS},
    **{f"TIMESTAMP_{name}": pa.timestamp(unit) for unit, name in _UNITS.items()},
    **{f"DURATION_{name}": pa.duration(unit) for unit, name in _UNITS.items()},
}
TypeId = enum.Enum("TypeId", [*_ARROW, "STRUCT"])
_HIDDEN_ROWS = 11
"""Every column is a slice that starts after these."""


def _span(array):
    return SimpleNamespace(ptr=array.ctypes.data, size=array.nbytes, obj=array)


def _data_type(type_id):
    return SimpleNamespace(id=lambda: type_id)


def _column(data_type, size, data, mask, null_count, offset, children):
    assert mask is None or mask.size % 64 == 0
    given = {"type": data_type, "size": size, "data": data, "null_mask": mask}
    given |= {"null_count": null_count, "offset": offset}
    getters = {name: (lambda value=value: value) for name, value in given.items()}
    return SimpleNamespace(**getters, child=children.__getitem__, children=children.copy)


def _column_of(array):
    if pa.types.is_dictionary(array.type):
        array = array.indices.cast(pa.uint8())
    if pa.types.is_timestamp(array.type) or pa.types.is_large_string(array.type):
        unit = getattr(array.type, "unit", None)
        array = array.cast(pa.timestamp(unit) if unit else pa.string())
    name = next((name for name, type_ in _ARROW.items() if type_ == array.type), "STRUCT")
    if name == "STRUCT":
        return _column(_data_type(TypeId[name]), len(array), None, None, array.null_count, 0, [])
    padded = pa.concat_arrays([pa.nulls(_HIDDEN_ROWS, array.type), array])
    mask, *buffers = (padded.cast(pa.uint8()) if name == "BOOL8" else padded).buffers()
    *offsets, data = (_span(np.frombuffer(buffer, "u1")) for buffer in buffers)
    mask = _span(np.pad(np.frombuffer(mask, "u1"), (0, -len(mask) % 64)))
    int32 = _data_type(TypeId.INT32)
    children = [_column(int32, len(padded) + 1, span, None, 0, 0, []) for span in offsets]
    described = len(array), data, mask, array.null_count, _HIDDEN_ROWS, children
    return _column(_data_type(TypeId[name]), *described)


def _array_of(column):
    type_ = _ARROW[column.type().id().name]
    spans = [column.null_mask(), *([column.child(0).data()] if type_ == pa.string() else [])]
    buffers = [span and pa.py_buffer(span.obj.tobytes()) for span in (*spans, column.data())]
    held = pa.uint8() if type_ == pa.bool_() else type_
    return pa.Array.from_buffers(held, column.size(), buffers, column.null_count()).cast(type_)


class Series(pd.Series):
    _constructor = property(lambda self: Series)
    _constructor_expanddim = property(lambda self: DataFrame)

    def to_arrow(self):
        array = pa.array(pd.Series(self))
        return array.combine_chunks() if isinstance(array, pa.ChunkedArray) else array

    def to_pylibcudf(self):
        return _column_of(self.to_arrow()), {"name": self.name, "index": self.index}

    @classmethod
    def from_arrow(cls, array):
        return cls(pd.arrays.ArrowExtensionArray(array))

    @classmethod
    def from_pylibcudf(cls, column):
        return cls.from_arrow(_array_of(column))


class DataFrame(pd.DataFrame):
    _constructor = property(lambda self: DataFrame)
    _constructor_sliced = property(lambda self: Series)

    def to_pandas(self):
        return pd.DataFrame(self)

    def to_arrow(self):
        return pa.table({name: column.to_arrow() for name, column in self.items()})


def install_cudf(monkeypatch):
    cudf, pylibcudf = ModuleType("cudf"), ModuleType("pylibcudf")
    vars(cudf).update(Series=Series, DataFrame=DataFrame, from_pandas=DataFrame, concat=pd.concat)
    vars(pylibcudf).update(TypeId=TypeId, DataType=_data_type, Column=_column, gpumemoryview=_span)
    for module in (cudf, pylibcudf):
        monkeypatch.setitem(sys.modules, module.__name__, module)
    return cudf
