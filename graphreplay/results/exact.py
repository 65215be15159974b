"""An answer's columns as a stored table holds them, where Arrow's own types would change them."""

from __future__ import annotations

import datetime as dt
from typing import Any

import pyarrow as pa

from graphreplay.common import types
from graphreplay.common.types import Type
from graphreplay.io.conversion import column_of
from graphreplay.results.data import ResultData
from graphreplay.storage import objects, offsets
from graphreplay.storage.memory import HOST

_FIRST_DAY = dt.date(1970, 1, 1)


def exact_columns(data: ResultData) -> list[Any]:
    typed = [*zip(data.columns(), data.types(), strict=True)]
    is_exact = [column is not None and not _is_changed(type_) for column, type_ in typed]
    if all(is_exact):
        return [column for column, _ in typed]
    return [
        column if is_so else _of_values(list(values), type_)
        for (column, type_), is_so, values in zip(typed, is_exact, data.values(), strict=True)
    ]


def _is_changed(type_: Type) -> bool:
    """Whether its column would lose offsets, or be a union."""
    return not types.may_hold_entities(type_) and any(
        isinstance(part, types.DateTime) or part in (types.ZONED_TIME, types.NUMBER, types.ANY)
        for part in types.parts_of(type_)
    )


def _of_values(values: list[Any], type_: Type) -> Any:
    if type_ is types.ZONED_TIME:
        moments: list[Any] = [time and dt.datetime.combine(_FIRST_DAY, time) for time in values]
        seconds = [moment and int(moment.utcoffset().total_seconds()) for moment in moments]
        instants = pa.array(moments, pa.timestamp("us", "UTC"))
        return offsets.column_of(instants, pa.array(seconds, pa.int32()), is_time=True)
    column: Any = column_of(values, HOST)
    # In a list or a map, Arrow moves all datetimes to the zone of the first.
    if types.is_nested(type_) and _offsets_in(column.to_pylist()) != _offsets_in(values):
        return objects.column_of(values)
    return column


def _offsets_in(value: Any) -> list[dt.timedelta | None]:
    if isinstance(value, dt.datetime):
        return [value.utcoffset()]
    parts = value.values() if isinstance(value, dict) else value if isinstance(value, list) else ()
    return [offset for part in parts for offset in _offsets_in(part)]
