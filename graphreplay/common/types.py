"""The static types of values. Every column and every expression has exactly one."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from enum import Enum
from typing import TypeGuard

import pyarrow as pa

from graphreplay.common.decimals import MOST_DIGITS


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
    ZONED_TIME = "time"
    """A time of day with an offset, held as a DateTime on the first day of 1970."""
    DURATION = "duration"
    """Months, days and elapsed time."""
    TIMEDELTA = "fixed duration"
    """Elapsed time alone, as Arrow and Python have it. It is held as a DURATION is."""
    ZONE = "time zone"
    """An offset or a named zone. Only functions pass these to each other."""
    NUMBER = "number"
    """An integer or a float, told apart at run time."""
    ANY = "mixed value"
    """A boolean, integer, float or string, told apart at run time."""
    DYNAMIC = "value of any type"
    """Only the host can compute on these. Kernels pass them along by number."""
    TRAIL = "trail"
    """The relationships that a search has walked, as a chain of links."""

    __hash__ = object.__hash__  # Enum's is written in Python, and warm runs look types up

    def __str__(self) -> str:
        return self.value


NULL, BOOLEAN, INTEGER, FLOAT = Simple.NULL, Simple.BOOLEAN, Simple.INTEGER, Simple.FLOAT
STRING, DATE, NUMBER, ANY = Simple.STRING, Simple.DATE, Simple.NUMBER, Simple.ANY
TIME, ZONED_TIME, ZONE = Simple.TIME, Simple.ZONED_TIME, Simple.ZONE
DURATION, TIMEDELTA = Simple.DURATION, Simple.TIMEDELTA
DYNAMIC, TRAIL = Simple.DYNAMIC, Simple.TRAIL

NUMERIC = frozenset({INTEGER, FLOAT, NUMBER})
TAGGABLE = NUMERIC | {BOOLEAN, STRING, ANY}
DURATIONS = frozenset({DURATION, TIMEDELTA})
MOST_FIELDS = 32
ANY_ZONE = "*"
WITH_OFFSETS = "graphreplay.with_offsets"
"""The name of the Arrow type in storage/offsets.py."""


class Kind(Enum):
    """Nodes and relationships number their tables apart."""

    NODE = "node"
    RELATIONSHIP = "relationship"


@dataclass(frozen=True, slots=True)
class DecimalType:
    """An integer of `precision` digits, of which `scale` stand after the point."""

    precision: int
    scale: int

    @property
    def whole_digits(self) -> int:
        return self.precision - self.scale

    def __str__(self) -> str:
        return "decimal"


INTEGER_DIGITS = DecimalType(19, 0)


@dataclass(frozen=True, slots=True)
class Timestamp:
    """Ticks since 1970, as Arrow stores them. With no zone it is a local datetime."""

    nanoseconds: bool
    zone: str | None

    @property
    def tick(self) -> int:
        return 1 if self.nanoseconds else 1000

    @property
    def arrow(self) -> pa.DataType:
        return pa.timestamp("ns" if self.nanoseconds else "us", self.zone)

    def __str__(self) -> str:
        return "datetime" if self.zone else "local datetime"


@dataclass(frozen=True, slots=True)
class DateTime:
    """What functions compute on: any year to the nanosecond, and each value with its zone."""

    zone: str | None
    """None for a local datetime, and ANY_ZONE if only the values tell."""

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
    PROPERTIES = "map of properties"
    """An entity, which stands for its properties, and then the entries that have `names`."""
    PROPERTY = "property"
    """An entity, which stands for one property that kernels cannot hold. Only results have it."""


@dataclass(frozen=True, slots=True)
class Record:
    """A fixed number of fields, at least one, each with its own type. A map's names are sorted."""

    form: Form
    fields: tuple[Type, ...]
    names: tuple[str, ...] = ()
    has_key: bool = False
    """For PROPERTIES: whether two entities always differ in them."""

    def __str__(self) -> str:
        return self.form.value


Type = Simple | DecimalType | Timestamp | DateTime | ListOf | Entity | Record


def is_nested(type_: Type) -> bool:
    return isinstance(type_, ListOf | Record)


def parts_of(type_: Type) -> Iterator[Type]:
    """It, and all types inside it."""
    yield type_
    for part in [type_.item] if isinstance(type_, ListOf) else getattr(type_, "fields", ()):
        yield from parts_of(part)


def may_hold_entities(type_: Type) -> bool:
    return any(part is DYNAMIC or isinstance(part, Entity) for part in parts_of(type_))


def is_map(type_: Type) -> bool:
    return has_form(type_, Form.MAP) or has_form(type_, Form.PROPERTIES)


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
        case DateTime(), DateTime():
            return True
    return a == b or {a, b} == DURATIONS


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
    if tests.is_decimal(arrow):
        scale = max(arrow.scale, 0)
        precision = max(arrow.precision - arrow.scale, 0) + scale
        return DecimalType(precision, scale) if precision <= MOST_DIGITS else DYNAMIC
    if getattr(arrow, "extension_name", None) == WITH_OFFSETS:
        return ZONED_TIME if arrow.is_time else DateTime(ANY_ZONE)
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
        (tests.is_duration, TIMEDELTA),
        (tests.is_interval, DURATION),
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
    both = unify([from_arrow(a), from_arrow(b)])
    return both not in (NUMBER, ANY, DYNAMIC, DURATION) and not isinstance(both, DateTime)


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
        case Timestamp() | DateTime(), Timestamp() | DateTime() if bool(a.zone) == bool(b.zone):
            return DateTime(a.zone if a.zone == b.zone else ANY_ZONE)
        case DecimalType(), DecimalType():
            scale = max(a.scale, b.scale)
            precision = max(a.whole_digits, b.whole_digits) + scale
            return DecimalType(precision, scale) if precision <= MOST_DIGITS else DYNAMIC
        case ListOf(), ListOf():
            return list_of(_unify_pair(a.item, b.item))
        case Entity(), Entity() if a.kind is b.kind:
            return Entity(a.kind, tuple(sorted({*a.tables, *b.tables})))
        case Record(), Record() if _outline(a) == _outline(b) and a.form is not Form.PROPERTIES:
            return record_of(a.form, map(_unify_pair, a.fields, b.fields), a.names)
    if {a, b} == DURATIONS:
        return DURATION
    if {a, b} <= NUMERIC:
        return NUMBER
    return ANY if {a, b} <= TAGGABLE else DYNAMIC


def is_number(type_: Type) -> bool:
    return type_ in NUMERIC or isinstance(type_, DecimalType)


def is_datetime(type_: Type) -> TypeGuard[Timestamp | DateTime]:
    return isinstance(type_, Timestamp | DateTime)


def is_temporal(type_: Type) -> bool:
    return is_datetime(type_) or type_ in (DATE, TIME, ZONED_TIME, DURATION, TIMEDELTA)


def is_list(type_: Type) -> bool:
    return isinstance(type_, ListOf) or has_form(type_, Form.LIST)
