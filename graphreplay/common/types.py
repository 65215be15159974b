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
    """Days since 1970."""
    TIME = "local time"
    """Nanoseconds since midnight."""
    DURATION = "duration"
    """A fixed number of nanoseconds."""
    NUMBER = "number"
    """An integer or a float, told apart at run time."""
    ANY = "mixed value"
    """A boolean, integer, float or string, told apart at run time."""
    DYNAMIC = "value of any type"
    """Only the host can compute on these. Kernels pass them along by number."""
    TRAIL = "trail"
    """The relationships that a search has walked, as a chain of links."""

    def __str__(self) -> str:
        return self.value


NULL, BOOLEAN, INTEGER, FLOAT = Simple.NULL, Simple.BOOLEAN, Simple.INTEGER, Simple.FLOAT
STRING, DATE, NUMBER, ANY = Simple.STRING, Simple.DATE, Simple.NUMBER, Simple.ANY
TIME, DURATION, DYNAMIC, TRAIL = Simple.TIME, Simple.DURATION, Simple.DYNAMIC, Simple.TRAIL

NUMERIC = frozenset({INTEGER, FLOAT, NUMBER})
TAGGABLE = NUMERIC | {BOOLEAN, STRING, ANY}
MOST_FIELDS = 32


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


class Form(Enum):
    """What a record is to the user."""

    MAP = "map"
    LIST = "list"
    """A short list whose items have different types."""
    PATH = "path"
    """Its first node, and the list of its relationships."""


@dataclass(frozen=True, slots=True)
class Record:
    """A fixed number of fields, at least one, each with its own type. A map's names are sorted."""

    form: Form
    fields: tuple[Type, ...]
    names: tuple[str, ...] = ()

    def __str__(self) -> str:
        return self.form.value


Type = Simple | Timestamp | ListOf | Entity | Record


def is_ranked(type_: Type) -> bool:
    """Whether its values are each one machine number, in the same order."""
    return type_ in (INTEGER, FLOAT, DATE, TIME, DURATION) or isinstance(type_, Timestamp)


def is_nested(type_: Type) -> bool:
    return isinstance(type_, ListOf | Record)


def may_hold_entities(type_: Type) -> bool:
    if isinstance(type_, Record):
        return any(map(may_hold_entities, type_.fields))
    if isinstance(type_, ListOf):
        return may_hold_entities(type_.item)
    return type_ is DYNAMIC or isinstance(type_, Entity)


def has_form(type_: Type, form: Form) -> bool:
    return isinstance(type_, Record) and type_.form is form


def same_layout(a: Type, b: Type) -> bool:
    """Whether a value of one type is, bit for bit, a value of the other."""
    match a, b:
        case ListOf(), ListOf():
            return same_layout(a.item, b.item)
        case Record(), Record():
            return all(map(same_layout, a.fields, b.fields))
        case Entity(), Entity():
            return True
    return a == b


def list_of(item: Type) -> Type:
    return DYNAMIC if item is DYNAMIC else ListOf(item)


def record_of(form: Form, fields: Iterable[Type], names: Iterable[str] = ()) -> Type:
    fields = tuple(fields)
    fits = 0 < len(fields) <= MOST_FIELDS and DYNAMIC not in fields
    return Record(form, fields, tuple(names)) if fits else DYNAMIC


def from_arrow(arrow: pa.DataType) -> Type:
    """The type that queries give to an Arrow column."""
    tests = pa.types
    if tests.is_dictionary(arrow):
        return from_arrow(arrow.value_type)
    if tests.is_timestamp(arrow):
        return Timestamp(arrow.unit == "ns", arrow.tz)
    if tests.is_list(arrow) or tests.is_large_list(arrow) or tests.is_fixed_size_list(arrow):
        return list_of(from_arrow(arrow.value_type))
    simple = (
        (tests.is_null, NULL),
        (tests.is_boolean, BOOLEAN),
        (tests.is_integer, INTEGER),
        (tests.is_floating, FLOAT),
        (tests.is_string, STRING),
        (tests.is_large_string, STRING),
        (tests.is_string_view, STRING),
        (tests.is_date, DATE),
        (tests.is_time, TIME),
        (tests.is_duration, DURATION),
    )
    return next((type_ for test, type_ in simple if test(arrow)), DYNAMIC)


def are_alike(a: pa.DataType, b: pa.DataType) -> bool:
    """Whether values of two Arrow types keep their kind and their keys in the type of both."""
    tests = pa.types
    if a == b or tests.is_null(a) or tests.is_null(b):
        return True
    if tests.is_struct(a) and tests.is_struct(b):
        same_keys = [field.name for field in a] == [field.name for field in b]
        return same_keys and all(are_alike(x.type, y.type) for x, y in zip(a, b, strict=True))
    if a.num_fields and b.num_fields and hasattr(a, "value_type") and hasattr(b, "value_type"):
        return are_alike(a.value_type, b.value_type)
    for test in (tests.is_decimal, lambda type_: "binary" in str(type_) and not type_.num_fields):
        if test(a) and test(b):
            return True
    return unify([from_arrow(a), from_arrow(b)]) not in (NUMBER, ANY, DYNAMIC)


def exact_below(floats: pa.DataType) -> int:
    """From here on, several integers round to one float of this width."""
    return 1 << {16: 11, 32: 24, 64: 53}[floats.bit_width]


def unify(types: Iterable[Type]) -> Type:
    """The narrowest type that holds values of all of `types` unchanged."""
    result: Type = NULL
    for type_ in types:
        result = _unify_pair(result, type_)
    return result


def _outline(record: Record) -> tuple[Form, tuple[str, ...], int]:
    return record.form, record.names, len(record.fields)


def _unify_pair(a: Type, b: Type) -> Type:
    if a == b or b is NULL:
        return a
    if a is NULL:
        return b
    match a, b:
        case Timestamp(), Timestamp() if a.zone == b.zone:
            return Timestamp(True, a.zone)
        case ListOf(), ListOf():
            return list_of(_unify_pair(a.item, b.item))
        case Entity(), Entity() if a.kind is b.kind:
            return Entity(a.kind, tuple(sorted({*a.tables, *b.tables})))
        case Record(), Record() if _outline(a) == _outline(b):
            return record_of(a.form, map(_unify_pair, a.fields, b.fields), a.names)
    if {a, b} <= NUMERIC:
        return NUMBER
    return ANY if {a, b} <= TAGGABLE else DYNAMIC


def is_temporal(type_: Type) -> bool:
    return isinstance(type_, Timestamp) or type_ in (DATE, TIME, DURATION)


def is_list(type_: Type) -> bool:
    return isinstance(type_, ListOf) or has_form(type_, Form.LIST)
