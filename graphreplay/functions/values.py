"""Cypher's equality, comparison and order over Python values; `values.h` is the kernels' twin."""

from __future__ import annotations

import datetime as dt
from collections.abc import Iterable
from dataclasses import dataclass
from decimal import Decimal
from enum import IntEnum, auto
from typing import Any

from graphreplay.common import ticks
from graphreplay.common.deadline import checked
from graphreplay.common.decimals import EXACT, as_written
from graphreplay.common.durations import Duration
from graphreplay.common.errors import QueryError
from graphreplay.common.types import Kind


@dataclass(frozen=True, slots=True)
class EntityRef:
    """A node or relationship, as `table << 32 | row`."""

    kind: Kind
    entity: int

    @property
    def table(self) -> int:
        return self.entity >> 32

    @property
    def row(self) -> int:
        return self.entity & 0xFFFFFFFF


@dataclass(frozen=True, slots=True)
class PathValue:
    first: EntityRef
    edges: list[EntityRef]


class Family(IntEnum):
    """Values of different families are never equal. ORDER BY puts the families in this order."""

    MAP = auto()
    NODE = auto()
    RELATIONSHIP = auto()
    LIST = auto()
    PATH = auto()
    DATETIME = auto()
    LOCAL_DATETIME = auto()
    DATE = auto()
    TIME = auto()
    LOCAL_TIME = auto()
    DURATION = auto()
    OTHER = auto()
    STRING = auto()
    BOOLEAN = auto()
    NUMBER = auto()
    NULL = auto()

    def __str__(self) -> str:
        return (
            "value of another kind" if self is self.OTHER else self.name.lower().replace("_", " ")
        )


_BY_CLASS = {
    type(None): Family.NULL,
    bool: Family.BOOLEAN,
    int: Family.NUMBER,
    float: Family.NUMBER,
    Decimal: Family.NUMBER,
    str: Family.STRING,
    list: Family.LIST,
    dict: Family.MAP,
    PathValue: Family.PATH,
    dt.date: Family.DATE,
    Duration: Family.DURATION,
}
TEMPORAL = frozenset(family for family in Family if Family.DATETIME <= family <= Family.DURATION)
_UNORDERED = {Family.MAP, Family.NODE, Family.RELATIONSHIP, Family.PATH, Family.OTHER, Family.NULL}


def family(value: Any) -> Family:
    if known := _BY_CLASS.get(type(value)):
        return known
    if isinstance(value, EntityRef):
        return Family.NODE if value.kind is Kind.NODE else Family.RELATIONSHIP
    if isinstance(value, dict):
        return Family.MAP
    if isinstance(value, dt.datetime):
        return Family.DATETIME if value.tzinfo else Family.LOCAL_DATETIME
    if isinstance(value, dt.time):
        return Family.TIME if value.tzinfo else Family.LOCAL_TIME
    return Family.DURATION if isinstance(value, dt.timedelta) else Family.OTHER


def expect(value: Any, what: str, *families: Family) -> Any:
    if family(value) not in families:
        wanted = " or a ".join(map(str, families))
        raise QueryError(f"{what} needs a {wanted}, but met a {family(value)}")
    return value


def sort_key(value: Any) -> tuple[Any, ...]:
    """Sorts as ORDER BY does. Keys are hashable, and equal for what DISTINCT takes as the same."""
    match kind := family(value):
        case Family.NUMBER:
            return (kind, 1) if value != value else (kind, 0, *_number_key(value))
        case Family.LIST:
            return kind, tuple(map(sort_key, checked(value)))
        case Family.MAP:
            names = sorted(value)
            return kind, len(names), *names, sort_key([value[name] for name in names])
        case Family.NODE | Family.RELATIONSHIP:
            return kind, value.entity
        case Family.PATH:
            return kind, value.first.entity, tuple(edge.entity for edge in value.edges)
        case Family.OTHER | Family.NULL:
            return kind, repr(value)
        case Family.DURATION:
            parts = Duration.of(value)
            return kind, parts.length, parts.months, parts.days
        case Family.DATETIME | Family.LOCAL_DATETIME | Family.TIME | Family.LOCAL_TIME:
            return kind, ticks.since_epoch(value)  # Python compares clock readings within one zone
    return kind, value


def _number_key(number: float | Decimal) -> tuple[Any, Any]:
    """The nearest float, and how far it is from that. A decimal is the float that is written so."""
    if isinstance(number, float) or not -1e308 < number < 1e308:
        return number, 0
    nearest = float(number)
    if abs(nearest) >= 2**53:
        return nearest, EXACT.subtract(number, int(nearest))
    return nearest, 0 if isinstance(number, int) else EXACT.subtract(number, as_written(nearest))


def _coerced(a: Any, b: Any) -> tuple[Any, Any]:
    """A decimal meets a float as a float, so that a price equals the literal 19.99."""
    return (float(a), float(b)) if {type(a), type(b)} == {Decimal, float} else (a, b)


def all_true(outcomes: Iterable[bool | None]) -> bool | None:
    """Three-valued AND, which stops at the first false."""
    result: bool | None = True
    for outcome in outcomes:
        if outcome is None:
            result = None
        elif not outcome:
            return False
    return result


def negated(outcome: bool | None) -> bool | None:
    return None if outcome is None else not outcome


def any_true(outcomes: Iterable[bool | None]) -> bool | None:
    return negated(all_true(map(negated, outcomes)))


def equal(a: Any, b: Any) -> bool | None:
    if a is None or b is None:
        return None
    if (kind := family(a)) is not family(b):
        return False
    a, b = _coerced(a, b)
    if kind is Family.LIST:
        return len(a) == len(b) and all_true(map(equal, checked(a), b))
    if kind is Family.MAP:
        return a.keys() == b.keys() and all_true(equal(a[name], b[name]) for name in checked(a))
    if kind is Family.DURATION and (isinstance(a, dt.timedelta) or isinstance(b, dt.timedelta)):
        return Duration.of(a).length == Duration.of(b).length
    return sort_key(a) == sort_key(b) if kind in TEMPORAL else bool(a == b)


def less(a: Any, b: Any, or_equal: bool) -> bool | None:
    if (kind := family(a)) is not family(b) or kind in _UNORDERED:
        return None
    a, b = _coerced(a, b)
    if kind is Family.LIST:
        for x, y in zip(checked(a), b, strict=False):
            if not equal(x, y):
                return less(x, y, or_equal=False)
        a, b = len(a), len(b)
    elif kind in TEMPORAL:
        a, b = sort_key(a)[1], sort_key(b)[1]
    return bool(a <= b if or_equal else a < b)
