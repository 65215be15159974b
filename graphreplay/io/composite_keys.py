"""Keys of several columns. Each is stored as one string, a JSON array such as `["x", 1]`.

So the rest of the engine sees a table with string keys, in a column that is no property.
"""

from __future__ import annotations

import json
from collections.abc import Sequence
from itertools import chain
from typing import Self, TypeAlias

import pyarrow as pa
import pyarrow.compute as pc

from graphreplay.common.errors import DataError

Column: TypeAlias = str | int
KeyColumns: TypeAlias = Column | Sequence[Column]

# With these, every quote in a key starts or ends a string.
_ESCAPES = (("\\", r"\u005c"), ('"', r"\u0022"))


class CompositeKey(str):
    """The name of such a key, which knows its columns."""

    columns: tuple[str, ...]

    def __new__(cls, columns: Sequence[str]) -> Self:
        name = super().__new__(cls, json.dumps(columns, ensure_ascii=False))
        name.columns = tuple(columns)
        return name

    def __getnewargs__(self) -> tuple[tuple[str, ...]]:  # type: ignore[override]
        return (self.columns,)

    def __repr__(self) -> str:
        return repr([*self.columns])


def column_names(given: KeyColumns | None) -> tuple[str, ...]:
    """A frame's columns are known by the text of their names, which may be integers."""
    if given is None:
        return ()
    if isinstance(given, str | int) or not hasattr(given, "__iter__"):
        return (str(given),)
    return tuple(map(str, given))


def key_name(given: KeyColumns) -> str:
    """The one name for a key's column or columns."""
    if isinstance(given, CompositeKey):
        return given
    if not (names := column_names(given)) or len({*names}) < len(names):
        raise DataError(f"A key needs a column, or a list of different columns, not {given!r}.")
    return names[0] if len(names) == 1 else CompositeKey(names)


def key_columns(*keys: str) -> tuple[str, ...]:
    """The columns of the keys with these names."""
    return tuple(chain(*(key.columns if isinstance(key, CompositeKey) else [key] for key in keys)))


def encoded(parts: Sequence[pa.Array]) -> pa.Array:
    """Of columns of integers or strings. A key with a null in it is null."""

    def joined(*pieces: pa.Array | str, between: str = "") -> pa.Array:
        texts = (
            pa.scalar(piece, pa.large_string()) if isinstance(piece, str) else piece
            for piece in (*pieces, between)
        )
        return pc.binary_join_element_wise(*texts)

    def literal(part: pa.Array) -> pa.Array:
        if pa.types.is_integer(part.type):
            return part.cast(pa.large_string())
        for character, escape in _ESCAPES:
            part = pc.replace_substring(part, character, escape)
        return joined('"', part, '"')

    return joined("[", joined(*map(literal, parts), between=", "), "]")


def decoded(keys: pa.Array, width: int) -> list[pa.Array] | None:
    """The columns of keys that are not null. None unless they have `width` of them."""
    items = ", ".join(rf'(?P<part{n}>"[^"]*"|-?\d+)' for n in range(width))
    found = pc.extract_regex(keys.cast(pa.large_string()), rf"^\[{items}\]$")
    return None if found.null_count else [*map(_values, found.flatten())]


def _values(literals: pa.Array) -> pa.Array:
    if not pc.any(pc.starts_with(literals, '"')).as_py():
        return literals.cast(pa.int64())
    values = pc.ascii_trim(literals, '"')
    for character, escape in reversed(_ESCAPES):
        values = pc.replace_substring(values, escape, character)
    return values


def by_spelling(keys: pa.Array) -> pa.Array:
    """So that `["x", "7"]` meets `["x", 7]`."""
    return pc.replace_substring_regex(keys.cast(pa.large_string()), r'"(-?\d+)"', r"\1")
