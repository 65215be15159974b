"""The static types of values. Every column and every expression has exactly one."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from enum import Enum

import pyarrow as pa


class Simple(Enum):
    """A type with no arguments. The value is its name in messages."""

    NULL = "null"
    BOOLEAN = "boolean"
    INTEGER = "integer"
    FLOAT = "float"
    STRING = "string"
    DATE = "date"
    NUMBER = "number"
    """An integer or a float, told apart at run time."""
    ANY = "mixed value"
    """A boolean, integer, float or string, told apart at run time."""
    PATH = "path"
    """A named path, of which only the length is kept."""
    HOPS = "list of relationships"
    """The variable of a variable-length relationship, of which only the length is kept."""
    TRAIL = "trail"
    """The relationships that a search has walked, as a chain of links."""

    def __str__(self) -> str:
        return self.value


NULL, BOOLEAN, INTEGER, FLOAT = Simple.NULL, Simple.BOOLEAN, Simple.INTEGER, Simple.FLOAT
STRING, DATE, NUMBER, ANY = Simple.STRING, Simple.DATE, Simple.NUMBER, Simple.ANY
PATH, HOPS, TRAIL = Simple.PATH, Simple.HOPS, Simple.TRAIL

NUMERIC = frozenset({INTEGER, FLOAT, NUMBER})
TAGGABLE = NUMERIC | {BOOLEAN, STRING, ANY}


class Kind(Enum):
    """Nodes and relationships number their tables apart."""

    NODE = "node"
    RELATIONSHIP = "relationship"


@dataclass(frozen=True, slots=True)
class Timestamp:
    """Ticks since 1970. With no zone it is a local time, which compares with no instant."""

    nanoseconds: bool
    zone: str | None

    @property
    def arrow(self) -> pa.DataType:
        return pa.timestamp("ns" if self.nanoseconds else "us", self.zone)

    def __str__(self) -> str:
        return "datetime" if self.zone else "local datetime"


@dataclass(frozen=True, slots=True)
class ListOf:
    item: Type

    def __str__(self) -> str:
        return f"list of {self.item}"


@dataclass(frozen=True, slots=True)
class Entity:
    """A node or relationship from one of `tables`, held as `table << 32 | row`."""

    kind: Kind
    tables: tuple[int, ...]

    def __str__(self) -> str:
        return self.kind.value


@dataclass(frozen=True, slots=True)
class Carried:
    """A property that kernels cannot compute on. They pass its entity; the host reads the cell."""

    kind: Kind
    name: str

    def __str__(self) -> str:
        return f"property {self.name!r}"


Type = Simple | Timestamp | ListOf | Entity | Carried


def from_arrow(arrow: pa.DataType) -> Type | None:
    """The type that kernels give to an Arrow column, or None if they have none for it."""
    tests = pa.types
    if tests.is_dictionary(arrow):
        return from_arrow(arrow.value_type)
    if tests.is_timestamp(arrow):
        return Timestamp(arrow.unit == "ns", arrow.tz)
    if tests.is_list(arrow) or tests.is_large_list(arrow) or tests.is_fixed_size_list(arrow):
        item = from_arrow(arrow.value_type)
        return ListOf(item) if item else None
    simple = (
        (tests.is_null, NULL),
        (tests.is_boolean, BOOLEAN),
        (tests.is_integer, INTEGER),
        (tests.is_floating, FLOAT),
        (tests.is_string, STRING),
        (tests.is_large_string, STRING),
        (tests.is_string_view, STRING),
        (tests.is_date, DATE),
    )
    return next((type_ for test, type_ in simple if test(arrow)), None)


def unify(types: Iterable[Type | None]) -> Type | None:
    """The narrowest type that holds values of all of `types` unchanged, if there is one."""
    result: Type | None = NULL
    for type_ in types:
        result = _unify_pair(result, type_) if result and type_ else None
    return result


def _unify_pair(a: Type, b: Type) -> Type | None:
    if a == b or b is NULL:
        return a
    if a is NULL:
        return b
    match a, b:
        case Timestamp(), Timestamp() if (a.zone is None) == (b.zone is None):
            return Timestamp(a.nanoseconds or b.nanoseconds, a.zone if a.zone == b.zone else "UTC")
        case ListOf(), ListOf():
            item = _unify_pair(a.item, b.item)
            return ListOf(item) if item else None
        case Entity(), Entity() if a.kind is b.kind:
            return Entity(a.kind, tuple(sorted({*a.tables, *b.tables})))
    if {a, b} <= NUMERIC:
        return NUMBER
    return ANY if {a, b} <= TAGGABLE else None
