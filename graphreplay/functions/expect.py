"""Run-time checks of the arguments of library functions."""

from __future__ import annotations

import datetime as dt
from decimal import Decimal
from typing import Any

from graphreplay.common.errors import QueryError

# A bool is an int and a datetime is a date, so the order matters.
_KINDS: tuple[tuple[type, str], ...] = (
    (bool, "a boolean"),
    (int, "an integer"),
    (float, "a float"),
    (Decimal, "a decimal"),
    (bytes, "bytes"),
    (str, "a string"),
    (list, "a list"),
    (dict, "a map"),
    (dt.datetime, "a datetime"),
    (dt.date, "a date"),
    (dt.time, "a local time"),
    (dt.timedelta, "a duration"),
    (type(None), "null"),
)


def kind_of(value: Any) -> str:
    other = "a node, a relationship, a path or an object"
    return next((kind for class_, kind in _KINDS if isinstance(value, class_)), other)


def wrong_type(what: str, wanted: str, value: Any) -> QueryError:
    return QueryError(f"{what} needs {wanted}, not {kind_of(value)}")


def is_integer(value: Any) -> bool:
    return isinstance(value, int) and not isinstance(value, bool)


def is_number(value: Any) -> bool:
    return is_integer(value) or isinstance(value, float | Decimal)


def integer(what: str, value: Any) -> int:
    if not is_integer(value):
        raise wrong_type(what, "an integer", value)
    return int(value)


def number(what: str, value: Any) -> float:
    if not is_number(value):
        raise wrong_type(what, "a number", value)
    return float(value)


def string(what: str, value: Any) -> str:
    if not isinstance(value, str):
        raise wrong_type(what, "a string", value)
    return value
