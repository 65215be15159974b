"""Arrow's values as the host's."""

from __future__ import annotations

from typing import Any

import pyarrow as pa

from graphreplay.common import ticks
from graphreplay.common.durations import Duration
from graphreplay.common.errors import QueryError


def to_python(data: pa.Scalar | pa.Array | pa.ChunkedArray | pa.Table) -> Any:
    """Arrow's dates and times reach further than Python's."""
    try:
        return data.as_py() if isinstance(data, pa.Scalar) else data.to_pylist()
    except (OverflowError, ValueError) as error:
        hint = "Return it in a column of its own, and use to_arrow()."
        raise QueryError(f"Python cannot hold a value: {error}.", hint=hint) from None


def host_values(column: pa.Array | pa.ChunkedArray) -> list[Any]:
    """As `to_python`, but with intervals as durations, and with the nanoseconds of times."""
    if column.type == pa.time64("ns"):
        return [None if n is None else ticks.to_time(n) for n in column.cast("int64").to_pylist()]
    values: list[Any] = to_python(column)
    return _with_durations(values) if "interval" in str(column.type) else values


def host_value(cell: pa.Scalar) -> Any:
    is_plain = cell.type != pa.time64("ns") and "interval" not in str(cell.type)
    return to_python(cell) if is_plain else host_values(pa.array([cell]))[0]


def _with_durations(value: Any) -> Any:
    if isinstance(value, list):
        return [*map(_with_durations, value)]
    if isinstance(value, dict):
        return {name: _with_durations(item) for name, item in value.items()}
    return Duration.of(value) if isinstance(value, pa.MonthDayNano) else value
