"""The frames and arrays of other libraries, as Arrow's columns or as columns on the device."""

from __future__ import annotations

import datetime as dt
import sys
from collections.abc import Collection, Iterable, Mapping, Sized
from contextlib import suppress
from functools import partial
from itertools import chain, compress, dropwhile
from operator import itemgetter
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from graphreplay.common import zones
from graphreplay.common.errors import DataError
from graphreplay.io import cudf_frames, utf8, uuids
from graphreplay.storage import objects, offsets
from graphreplay.storage.device import DeviceArray
from graphreplay.storage.memory import Memory

Columns = list[tuple[str, Any]]

_REFUSALS = (pa.ArrowException, TypeError, ValueError, OverflowError)
_LISTS = (list, tuple, set, np.ndarray)
"""What Arrow reads as a list."""
_UNCHANGED = frozenset({bool, int, float, str, type(None)})


def is_from(value: Any, library: str, *classes: str) -> bool:
    """Like `isinstance`, without importing a library that the user has not."""
    module = sys.modules.get(library)
    return bool(module) and isinstance(value, tuple(getattr(module, name) for name in classes))


def columns_of(table: Any, title: str, memory: Memory, only: Collection[str] | None) -> Columns:
    table = cudf_frames.unwrapped(table)
    if is_from(table, "polars", "LazyFrame"):
        table = table.collect()
    if hasattr(type(table), "_exact_columns"):  # a Result
        table = table._exact_columns()
    # cuDF has an Arrow stream too, but that goes through the host.
    if is_from(table, "pandas", "DataFrame") or is_from(table, "cudf", "DataFrame"):
        named = [name for name in table.index.names if name is not None and name not in table]
        given = list((table.reset_index(named) if named else table).items())
    elif is_from(table, "polars", "DataFrame"):
        given = [(series.name, series) for series in table]
    elif isinstance(table, Mapping):
        given = list(table.items())
    elif hasattr(table, "__arrow_c_stream__") or hasattr(table, "__arrow_c_array__"):
        data = table if isinstance(table, pa.Table) else pa.table(table)
        given = list(zip(data.column_names, data.columns, strict=True))
    else:
        raise DataError(
            f"{title} is of type {type(table).__name__}. Give an Arrow or pandas table, a frame "
            "of Polars, DuckDB or cuDF, a dict of arrays, or the path of a file."
        )
    columns = []
    if only is not None and {str(name) for name, _ in given} >= {*only}:
        given = [(name, values) for name, values in given if str(name) in only]
    for name, values in given:
        try:
            column = column_of(values, memory)
        except _REFUSALS as error:
            raise DataError(f"{title}, column {name!r} cannot be read: {error}") from error
        utf8.check(column, f"{title}, column {name!r}")
        columns.append((str(name), uuids.as_strings(column)))
    return columns


def column_of(values: Any, memory: Memory) -> pa.Array | pa.ChunkedArray | DeviceArray:
    if isinstance(values, DeviceArray):
        return values
    values = cudf_frames.unwrapped(values)
    if is_from(values, "cudf", "Series"):
        column = cudf_frames.read(values, memory)
        return column if isinstance(column, DeviceArray) else takeable(column)
    if memory.holds(values := memory.adopt(values)):
        return DeviceArray.copy_of(memory, pa.from_numpy_dtype(values.dtype), values)
    if isinstance(values, pa.Array | pa.ChunkedArray):
        return takeable(values)
    if isinstance(values, str | bytes | Mapping) or not hasattr(values, "__iter__"):
        raise TypeError(f"it is one {type(values).__name__}, and not a value for each row")
    if is_from(values, "polars", "Series"):
        is_known = str(values.dtype) not in ("Object", "Int128", "UInt128")
        return takeable(values.to_arrow()) if is_known else _from_python(values.to_list())
    return _from_python(values if isinstance(values, Sized) else list(values))


def _from_python(values: Any) -> pa.Array | pa.ChunkedArray:
    if is_from(getattr(values, "dtype", None), "pandas", "SparseDtype"):
        values = values.sparse.to_dense()
    if _holds_objects(values) and _keys_differ(values):
        return objects.column_of(map(_built_in, _cells(values)))
    try:
        column = pa.array(values)
    except _REFUSALS:
        if isinstance(values, list | tuple) and any(map(_is_pandas_null, values)):
            return _from_python([None if _is_pandas_null(value) else value for value in values])
        return objects.column_of(_cells(values))
    in_microseconds = pa.types.is_timestamp(column.type) and column.type.unit == "us"
    if in_microseconds and _has_nanoseconds(values):
        with suppress(*_REFUSALS):
            column = pa.array(values, pa.timestamp("ns", column.type.tz))
    if _is_lossless(column, values):
        return takeable(_with_own_zones(column, values))
    # With Python's own floats, a column that mixes widths has one type after all.
    cells = [*map(_built_in, _cells(values))]
    with suppress(*_REFUSALS):
        if _is_lossless(column := pa.array(cells), cells):
            return column
    return objects.column_of(cells)


def _with_own_zones(column: pa.Array, values: Any) -> pa.Array:
    """Arrow moves every datetime to the zone of the first."""
    if not (getattr(column.type, "tz", None) and _holds_objects(values)):
        return column
    moments = [*compress(values, np.asarray(column.is_valid()))]
    given = [moment.tzinfo for moment in moments]
    if given.count(given[0]) == len(given):
        return column
    return offsets.with_zones(column, [*map(zones.of, moments)])


def _keys_differ(values: Iterable[Any]) -> bool:
    """Whether dicts at one place, at any depth, differ in their keys or in the order of those.

    Arrow would give each the keys of all, in memory that grows with keys times rows.
    """
    rest = dropwhile(_is_missing, values)
    first = next(rest, None)
    if isinstance(first, dict):
        rows = [first, *[row for row in rest if isinstance(row, dict)]]
        if len(set(map(tuple, rows))) > 1:
            return True
        return any(_keys_differ(map(itemgetter(name), rows)) for name in first)
    if isinstance(first, _LISTS) and _holds_objects(first):
        lists = (items for items in chain([first], rest) if isinstance(items, _LISTS))
        return _keys_differ(chain.from_iterable(lists))
    return False


def _is_missing(value: Any) -> bool:
    return value is None or (isinstance(value, float) and value != value) or _is_pandas_null(value)


def _is_pandas_null(value: Any) -> bool:
    pandas = sys.modules.get("pandas")
    return pandas is not None and (value is pandas.NA or value is pandas.NaT)


def _has_nanoseconds(values: Any) -> bool:
    return _holds_objects(values) and any(getattr(value, "nanosecond", 0) > 0 for value in values)


def _holds_objects(values: Any) -> bool:
    return type(values) is list or bool(getattr(values, "dtype", object) == np.dtype(object))


def _cells(values: Any) -> Iterable[Any]:
    cells = (_built_in(cell) if isinstance(cell, np.number | np.bool_) else cell for cell in values)
    if not is_from(values, "pandas", "Series"):
        return cells
    return (None if missing else cell for cell, missing in zip(cells, values.isna(), strict=True))


def _built_in(value: Any) -> Any:
    """What a typed column would give back, so that a value reads the same as an object."""
    if type(value) in _UNCHANGED:
        return value
    if isinstance(value, dict):
        return {name: _built_in(item) for name, item in value.items()}
    if isinstance(value, _LISTS) and np.iterable(value):
        return [*map(_built_in, value)]
    if isinstance(value, np.generic):
        return pa.scalar(value).as_py() if value.dtype.str.endswith("[ns]") else value.item()
    return None if _is_pandas_null(value) else value


def _is_lossless(column: pa.Array, values: Any) -> bool:
    type_ = column.type.value_type if pa.types.is_dictionary(column.type) else column.type
    if getattr(type_, "extension_name", "").startswith("pandas."):
        return False  # periods and intervals would come back as their parts
    if not _holds_objects(values):
        return True
    if column.null_count:
        values = compress(values, pc.is_valid(column).to_numpy(zero_copy_only=False))
    return _fits(type_, values)


def _fits(type_: pa.DataType, values: Iterable[Any], in_dict: bool = False) -> bool:
    """Among Python's objects, Arrow silently makes one type of several: dates of datetimes,
    bytes of strings, floats of booleans, and local times of instants.

    Integers may become floats so that kernels can read them, which they never do in a dict.
    """
    tests, present = pa.types, (value for value in values if value is not None)
    if tests.is_list(type_):
        lists: Iterable[Any] = (items for items in values if isinstance(items, _LISTS))
        if type_.value_type == pa.float64():  # the first item of a typed array speaks for all
            lists = (items if _holds_objects(items) else items[:1] for items in lists)
        else:
            lists = filter(_holds_objects, lists)
        return _fits(type_.value_type, chain.from_iterable(lists), in_dict)
    if tests.is_struct(type_):
        rows = [row for row in values if isinstance(row, dict)]
        names = [field.name for field in type_]
        return all(list(row) == names for row in rows[:1]) and all(
            _fits(field.type, map(itemgetter(field.name), rows), True) for field in type_
        )
    if tests.is_time(type_):
        return all(getattr(value, "tzinfo", None) is None for value in present)
    if tests.is_floating(type_):
        classes = set(map(type, values)) - {type(None)}
        changed = (bool, np.bool_, *((int, np.integer) if in_dict else ()))
        return len(classes) == 1 or not any(issubclass(class_, changed) for class_ in classes)
    may_be_mixed = tests.is_temporal(type_) or tests.is_binary(type_)
    return not may_be_mixed or len(set(map(_sort_of, present))) <= 1


def _sort_of(value: Any) -> object:
    if isinstance(value, dt.datetime):
        return dt.datetime, value.tzinfo is None
    sorts = (bool, str, dt.date, dt.timedelta)
    return next((sort for sort in sorts if isinstance(value, sort)), None)


def takeable(column: pa.Array | pa.ChunkedArray) -> pa.Array | pa.ChunkedArray:
    """Arrow cannot take rows from views or from runs."""
    if pa.types.is_run_end_encoded(column.type):
        column = pc.run_end_decode(column)
    is_chunked = isinstance(column, pa.ChunkedArray) and column.num_chunks > 1
    decodes = is_chunked and column.type.num_fields > 0  # nor join all nested dictionaries
    if (type_ := _without_views(column.type, decodes)) != column.type:
        is_castable = "list_view" not in str(column.type)  # it does not cast those reliably
        column = column.cast(type_) if is_castable else pa.array(column.to_pylist(), type_)
    return _joinable(column) if pa.types.is_dictionary(type_) else column


def _joinable(column: pa.Array | pa.ChunkedArray) -> pa.Array | pa.ChunkedArray:
    """Arrow cannot join dictionaries that hold a null, or more values than their indices count."""
    if isinstance(column, pa.ChunkedArray):
        chunks, type_ = [*map(_joinable, column.chunks)], column.type
        most = sum(len(chunk.dictionary) for chunk in chunks)
        if type_.bit_width < 32 and most > 1 << (type_.bit_width - 1):
            type_ = pa.dictionary(pa.int32(), type_.value_type, type_.ordered)
        return pa.chunked_array([chunk.cast(type_) for chunk in chunks], type_)
    if not column.dictionary.null_count:
        return column
    is_kept = np.asarray(column.dictionary.is_valid())
    codes = pa.array(is_kept.cumsum() - 1, mask=~is_kept).take(column.indices)
    return pa.DictionaryArray.from_arrays(
        codes.cast(column.indices.type), column.dictionary.drop_null(), ordered=column.type.ordered
    )


def _without_views(type_: pa.DataType, decodes: bool) -> pa.DataType:
    """And if it `decodes`, without dictionaries."""
    tests, plain = pa.types, partial(_without_views, decodes=decodes)
    if tests.is_string_view(type_) or tests.is_binary_view(type_):
        return pa.large_string() if tests.is_string_view(type_) else pa.large_binary()
    if "_view" not in str(type_) and not (decodes and "dictionary<" in str(type_)):
        return type_
    if tests.is_dictionary(type_):
        values = plain(type_.value_type)
        return values if decodes else pa.dictionary(type_.index_type, values, type_.ordered)
    if tests.is_struct(type_):
        return pa.struct([field.with_type(plain(field.type)) for field in type_])
    if tests.is_map(type_):
        return pa.map_(plain(type_.key_type), plain(type_.item_type))
    is_list = hasattr(type_, "value_field")
    return pa.large_list(plain(type_.value_type)) if is_list else type_
