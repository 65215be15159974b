"""The types of Python values that come in as parameters and literals."""

from __future__ import annotations

import datetime as dt
import sys
from typing import Any

import numpy as np
import pyarrow as pa

from graphreplay.errors import QueryError, Span, UnsupportedError
from graphreplay.storage import types
from graphreplay.storage.types import ListOf, Timestamp, Type

INTEGERS = range(-(2**63), 2**63)

_BY_CLASS: dict[type, Type] = {
    type(None): types.NULL,
    bool: types.BOOLEAN,
    int: types.INTEGER,
    float: types.FLOAT,
    str: types.STRING,
    dt.date: types.DATE,
}


def plain(value: Any) -> Any:
    """`value` in built-in classes: NumPy, Arrow and pandas scalars and arrays are converted."""
    if type(value) in _BY_CLASS:
        return value
    if isinstance(value, list | tuple | set | frozenset | range):
        return list(value) if _BY_CLASS.keys() >= set(map(type, value)) else [*map(plain, value)]
    pandas = sys.modules.get("pandas")
    if pandas and (value is pandas.NA or value is pandas.NaT):
        return None
    if isinstance(value, np.datetime64):
        coarse = np.datetime_data(value.dtype)[0] != "ns"
        return value.item() if coarse else pa.scalar(value).as_py()
    if isinstance(value, np.ndarray) and value.dtype.kind == "M":
        return [*map(plain, value)]
    if isinstance(value, np.ndarray | np.generic) and value.dtype.kind == "m":
        return value  # a duration, which `tolist` would pass off as an integer
    for convert in ("to_pylist", "as_py", "tolist", "to_list"):
        if hasattr(value, convert):
            return plain(getattr(value, convert)())
    if isinstance(value, str):
        return str.__str__(value)  # not `str(value)`, which gives the name of an enum's member
    return next((base(value) for base in (int, float) if isinstance(value, base)), value)


def type_of(value: Any, what: str, span: Span | None = None) -> Type:
    """The type of a plain value. `what` names it in the error if it has none."""
    if type_ := _BY_CLASS.get(type(value)):
        return type_
    if isinstance(value, dt.datetime):
        zone = None if value.utcoffset() is None else "UTC"
        return Timestamp(bool(getattr(value, "nanosecond", 0)), zone)
    if isinstance(value, list):
        classes = set(map(type, value))
        if classes <= _BY_CLASS.keys():
            item = types.unify(_BY_CLASS[class_] for class_ in classes)
        else:
            item = types.unify({type_of(item, what, span) for item in value})
        if item is None:
            raise UnsupportedError(f"{what} mixes types that cannot share a list yet", span)
        return ListOf(item)
    if isinstance(value, dict | dt.time | dt.timedelta | np.timedelta64 | bytes):
        raise UnsupportedError(f"{what} holds a {type(value).__name__}, not supported yet", span)
    raise QueryError(
        f"{what} holds a {type(value).__name__}, which is not a Cypher value",
        span,
        "Use None, bool, int, float, str, date, datetime, or a list of them.",
    )


def fits(given: Type, expected: Type) -> bool:
    """Whether a value can go to kernels compiled for `expected`, as nulls and empty lists can."""
    if isinstance(given, ListOf) and isinstance(expected, ListOf):
        return fits(given.item, expected.item)
    return given is types.NULL or given == expected
