"""One entry for each scalar type: its form in kernels, and the ways into and out of that form.

values.h declares the forms in C++. Lists and records are made of these.
"""

from __future__ import annotations

from functools import lru_cache

from graphreplay.common import types
from graphreplay.common.types import DateTime, DecimalType, Entity, ListOf, Record, Timestamp, Type
from graphreplay.storage.encodings import decimals, primitives, temporal
from graphreplay.storage.encodings.base import Encoding

_SIMPLE: dict[Type, Encoding] = {
    types.NULL: primitives.Nulls(),
    types.BOOLEAN: primitives.Booleans(),
    types.INTEGER: primitives.Integers(),
    types.FLOAT: primitives.Floats(),
    types.STRING: primitives.Strings(),
    types.NUMBER: primitives.Numbers(),
    types.ANY: primitives.TaggedValues(),
    types.DATE: temporal.Dates(),
    types.TIME: temporal.Times(),
    types.ZONED_TIME: temporal.ZonedTimes(),
    types.DURATION: temporal.Durations(),
    types.TIMEDELTA: temporal.Durations(),
    types.ZONE: temporal.Zones(),
    types.DYNAMIC: primitives.Integers(),
    types.TRAIL: primitives.Trails(),
}
_ENTITIES = primitives.Entities()


def encoding_of(type_: Type) -> Encoding:
    """That of any type but a list or a record."""
    return _SIMPLE[type_] if isinstance(type_, types.Simple) else _with_arguments(type_)


@lru_cache(maxsize=1024)
def _with_arguments(type_: Type) -> Encoding:
    match type_:
        case DecimalType():
            return decimals.Decimals(type_)
        case Timestamp():
            return temporal.Timestamps(type_)
        case DateTime():
            return temporal.DateTimes(type_)
    assert isinstance(type_, Entity)
    return _ENTITIES


def words_of(type_: Type) -> int:
    """How many 64-bit words a value takes. A field of a record has one more, for its null flag."""
    if isinstance(type_, Record):
        return sum(words_of(field) + 1 for field in type_.fields)
    return 2 if isinstance(type_, ListOf) else encoding_of(type_).words


def is_ranked(type_: Type) -> bool:
    return not types.is_nested(type_) and encoding_of(type_).is_ranked
