"""Columns of an answer as pandas and Polars hold them."""

from __future__ import annotations

from typing import TYPE_CHECKING

import pyarrow as pa

if TYPE_CHECKING:
    import pandas
    import polars


def pandas_series(column: pa.Array | pa.ChunkedArray) -> pandas.Series:
    """Integers and booleans with nulls get nullable dtypes, where Arrow would make them floats."""
    import pandas

    if pa.types.is_union(column.type):
        return pandas.Series(column.to_pylist(), dtype=object)
    nullable = {pa.int64(): pandas.Int64Dtype(), pa.bool_(): pandas.BooleanDtype()}
    return column.to_pandas(types_mapper=nullable.get if column.null_count else None)


def pandas_frame(table: pa.Table) -> pandas.DataFrame:
    import pandas

    return pandas.DataFrame({name: pandas_series(table[name]) for name in table.column_names})


def polars_frame(table: pa.Table) -> polars.DataFrame:
    import polars

    series = (
        polars.Series(name, column.to_pylist(), dtype=polars.Object)
        if pa.types.is_union(column.type)  # which Polars does not have
        else polars.Series(name, column)
        for name, column in zip(table.column_names, table.columns, strict=True)
    )
    return polars.DataFrame(list(series))
