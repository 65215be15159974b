"""Columns of every type that stays on a GPU, built from buffers as cuDF has them."""

import datetime as dt

import numpy as np
import pyarrow as pa

from graphreplay.storage.device import DeviceArray, dtype_of

NOON = dt.datetime(2024, 7, 1, 12)
COLUMNS = [
    pa.array([True, None, False]),
    pa.array([-128, None, 127], pa.int8()),
    pa.array([2**32 - 1, None, 0], pa.uint32()),
    pa.array([2**63 - 1, None, -(2**63)]),
    pa.array([0.5, None, -1.25], pa.float32()),
    pa.array([0.1, 1e300, -0.0]),
    pa.array(["東京", None, "", "longer than a word"]),
    pa.array([NOON, None, dt.datetime(1969, 1, 1)], pa.timestamp("s")),
    pa.array([NOON, None], pa.timestamp("ns")),
    pa.array([dt.timedelta(days=-2), None], pa.duration("ms")),
]


def on_device(memory, values, skipped=0):
    """From buffers as cuDF has them, as a slice that leaves out some first rows."""
    array = pa.array(values)
    whole = pa.concat_arrays([array.take([0] * skipped) if skipped else array[:0], array])
    mask, *buffers = (whole.cast(pa.uint8()) if array.type == pa.bool_() else whole).buffers()
    dtypes = ["i4", "u1"] if array.type == pa.string() else [dtype_of(array.type)]
    *offsets, data = (
        memory.put(np.frombuffer(buffer, dtype))
        for buffer, dtype in zip(buffers, dtypes, strict=True)
    )
    mask = memory.put(np.frombuffer(mask, "u1")) if array.null_count else None
    rows = slice(skipped, len(whole))
    return DeviceArray.copy_of(memory, array.type, data, mask, *offsets, rows=rows)


def table(memory, **columns):
    return {name: on_device(memory, values, 3) for name, values in columns.items()}
