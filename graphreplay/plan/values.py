"""The types of Python values that come in as parameters and literals."""

from __future__ import annotations

import datetime as dt
import math
import sys
import uuid
from collections.abc import Callable, Mapping
from decimal import Decimal
from typing import Any

import numpy as np
import pyarrow as pa

from graphreplay.common import limits, types, zones
from graphreplay.common.decimals import MOST_DIGITS, MOST_IN_ONE_WORD
from graphreplay.common.durations import Duration
from graphreplay.common.errors import QueryError, Span
from graphreplay.common.ticks import FineDatetime
from graphreplay.common.types import DateTime, DecimalType, Form, ListOf, Timestamp, Type

INTEGERS = range(-(2**63), 2**63)

_BY_CLASS: dict[type, Type] = {
    type(None): types.NULL,
    bool: types.BOOLEAN,
    int: types.INTEGER,
    float: types.FLOAT,
    str: types.STRING,
    dt.date: types.DATE,
    dt.timedelta: types.TIMEDELTA,
    Duration: types.DURATION,
}

SELF_DESCRIBING = frozenset({bool, int, float, str, dt.date, type(None)})
"""Classes whose values all have one type, so that the class alone picks the plan."""


def plain(value: Any) -> Any:
    """`value` in built-in classes: NumPy, Arrow and pandas scalars and arrays are converted."""
    return value if type(value) in _BY_CLASS else _plain(value, 0, _ItemCount())


class _ItemCount:
    """The items of one value so far. A list that it holds in many places counts in each."""

    items = 0

    def add(self, count: int) -> None:
        self.items = limits.ITEMS.check(self.items + count)


def _plain(value: Any, depth: int, counted: _ItemCount) -> Any:
    if type(value) in _BY_CLASS:
        return value
    if isinstance(value, uuid.UUID):  # as in a table
        return str(value)
    if isinstance(value, pa.MonthDayNano):
        return Duration.of(value)
    if isinstance(value, list | tuple | set | frozenset | range):
        # A range can be too long for `len`.
        counted.add(len(value[: limits.ITEMS.most + 1] if isinstance(value, range) else value))
        if _BY_CLASS.keys() >= set(map(type, value)):
            return list(value)
        depth = limits.descend(depth)
        return [_plain(item, depth, counted) for item in value]
    if isinstance(value, Mapping):
        counted.add(len(value))
        depth = limits.descend(depth)
        return {key: _plain(item, depth, counted) for key, item in value.items()}
    if isinstance(shape := getattr(value, "shape", None), tuple):
        limits.ITEMS.check(math.prod(shape))
    pandas = sys.modules.get("pandas")
    if pandas and (value is pandas.NA or value is pandas.NaT):
        return None
    if isinstance(value, np.datetime64 | np.timedelta64):
        coarse = np.datetime_data(value.dtype)[0] != "ns"
        return value.item() if coarse else pa.scalar(value).as_py()
    if isinstance(value, np.ndarray) and value.dtype.kind in "Mm":
        return [*map(plain, value)]
    for convert in ("to_pylist", "as_py", "tolist", "to_list"):
        if hasattr(value, convert):
            try:
                return _plain(getattr(value, convert)(), limits.descend(depth), counted)
            except UnicodeDecodeError:
                raise QueryError("a parameter holds a string that is not valid UTF-8") from None
    if isinstance(value, str):
        return str.__str__(value)  # not `str(value)`, which gives the name of an enum's member
    return next((base(value) for base in (int, float) if isinstance(value, base)), value)


def type_of(
    value: Any,
    what: str,
    span: Span | None = None,
    of_other: Callable[[Any], Type | None] = lambda value: None,
) -> Type:
    """The type of a plain value. `what` names it in the error if even `of_other` gives none."""
    if type_ := _BY_CLASS.get(type(value)):
        return type_
    if isinstance(value, dt.datetime):
        return _datetime_type(value)
    if isinstance(value, dt.timedelta):
        return types.TIMEDELTA
    if isinstance(value, dt.time):
        return types.TIME if value.utcoffset() is None else types.ZONED_TIME
    if isinstance(value, Decimal):
        if not value.is_finite():
            raise QueryError(f"{what} holds {value!r}, but a decimal must be finite", span)
        return _decimal_type(value)
    if isinstance(value, list):
        classes = set(map(type, value))
        if classes <= _BY_CLASS.keys():
            return types.list_of(types.unify(_BY_CLASS[class_] for class_ in classes))
        return types.list_of(types.unify({type_of(item, what, span, of_other) for item in value}))
    if isinstance(value, dict) and all(isinstance(key, str) for key in value):
        names = sorted(value)
        fields = [type_of(value[name], what, span, of_other) for name in names]
        return types.record_of(Form.MAP, fields, names)
    if type_ := of_other(value):
        return type_
    raise QueryError(
        f"{what} holds a {type(value).__name__}, which is not a Cypher value",
        span,
        "Use None, numbers, strings, dates and times, returned nodes and relationships, or lists "
        "and string-keyed dicts of them.",
    )


def _datetime_type(moment: dt.datetime) -> Type:
    zone = None
    if moment.utcoffset() is not None:
        zone = zones.arrow_name(zones.of(moment)) or types.ANY_ZONE
    if zone == types.ANY_ZONE or isinstance(moment, FineDatetime):
        return DateTime(zone)
    return Timestamp(bool(getattr(moment, "nanosecond", 0)), zone)


def _decimal_type(number: Decimal) -> Type:
    """Of two precisions only, so that amounts of any size share a shape."""
    scale = max(0, -int(number.as_tuple().exponent))
    digits = max(0, number.adjusted() + 1) + scale
    if digits > MOST_DIGITS:
        return types.DYNAMIC
    return DecimalType(MOST_IN_ONE_WORD if digits <= MOST_IN_ONE_WORD else MOST_DIGITS, scale)


def fits(given: Type, expected: Type) -> bool:
    """Whether a value can go to kernels compiled for `expected`, as nulls and empty lists can."""
    if isinstance(given, ListOf) and isinstance(expected, ListOf):
        return fits(given.item, expected.item)
    return given is types.NULL or given == expected
