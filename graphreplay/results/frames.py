"""Columns of an answer as pandas and Polars hold them."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from graphreplay.storage import layout
from graphreplay.storage.device import DeviceArray

if TYPE_CHECKING:
    import pandas
    import polars

_NULLABLE = {pa.bool_(): "boolean"} | {
    pa.type_for_alias(f"{sign}int{bits}".lower()): f"{sign}Int{bits}"
    for sign in ("", "U")
    for bits in (8, 16, 32, 64)
}


def pandas_series(column: pa.Array | pa.ChunkedArray | list[Any]) -> pandas.Series:
    """Arrow's own conversion would make floats of integers with nulls, and an object of each
    decimal, list or struct."""
    import pandas

    if isinstance(column, list):
        return pandas.Series(column, dtype=object)
    type_, tests = column.type, pa.types
    if tests.is_union(type_):
        return pandas.Series(column.to_pylist(), dtype=object)
    if tests.is_nested(type_) or tests.is_decimal(type_) or _has_nanoseconds(column):
        return pandas.Series(pandas.arrays.ArrowExtensionArray(column), copy=False)
    if not column.null_count or not (name := _NULLABLE.get(type_)):
        return column.to_pandas()
    return column.to_pandas(types_mapper={type_: pandas.api.types.pandas_dtype(name)}.get)


def _has_nanoseconds(column: pa.Array | pa.ChunkedArray) -> bool:
    """Whether it has times of day that Python's cannot hold."""
    return column.type == pa.time64("ns") and bool(pc.max(pc.nanosecond(column)).as_py())


def pandas_frame(columns: pa.Table | Mapping[str, Any]) -> pandas.DataFrame:
    import pandas

    names = columns.column_names if isinstance(columns, pa.Table) else columns
    return pandas.DataFrame({name: pandas_series(columns[name]) for name in names})


def polars_frame(table: pa.Table) -> polars.DataFrame:
    """Polars has no unions, which become objects, and no intervals, which become structs."""
    import polars

    def series(name: str, column: pa.ChunkedArray) -> polars.Series:
        if pa.types.is_union(column.type):
            return polars.Series(name, column.to_pylist(), dtype=polars.Object)
        return polars.Series(name, _without_intervals(column))

    return polars.DataFrame([*map(series, table.column_names, table.columns)])


def _without_intervals(column: pa.Array | pa.ChunkedArray) -> pa.Array | pa.ChunkedArray:
    if "month_day_nano_interval" not in str(column.type):
        return column
    whole = layout.whole(column)
    if pa.types.is_interval(whole.type):
        words = DeviceArray.of_arrow(whole).values
        parts, names = [*words.view(np.int32).T[:2], words[:, 1]], ["months", "days", "nanoseconds"]
    elif pa.types.is_struct(whole.type):
        parts, names = [*map(_without_intervals, whole.flatten())], whole.type.names
    else:
        lists = whole.cast(pa.large_list(whole.type.value_type))
        items = _without_intervals(lists.values)
        return pa.LargeListArray.from_arrays(lists.offsets.to_numpy(), items, mask=lists.is_null())
    return pa.StructArray.from_arrays(parts, names, mask=whole.is_null())
