"""Columns of an answer as pandas and Polars hold them."""

from __future__ import annotations

from typing import TYPE_CHECKING

import pyarrow as pa

if TYPE_CHECKING:
    import pandas
    import polars

_NULLABLE = {pa.bool_(): "boolean"} | {
    pa.type_for_alias(f"{sign}int{bits}".lower()): f"{sign}Int{bits}"
    for sign in ("", "U")
    for bits in (8, 16, 32, 64)
}


def pandas_series(column: pa.Array | pa.ChunkedArray) -> pandas.Series:
    """Integers and booleans with nulls get nullable dtypes, where Arrow would make them floats."""
    import pandas

    if pa.types.is_union(column.type):
        return pandas.Series(column.to_pylist(), dtype=object)
    if not column.null_count or not (name := _NULLABLE.get(column.type)):
        return column.to_pandas()
    return column.to_pandas(types_mapper={column.type: pandas.api.types.pandas_dtype(name)}.get)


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
