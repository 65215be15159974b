"""C++ types and structs whose sizes the host knows too."""

from __future__ import annotations

import re
from dataclasses import dataclass

from graphreplay.common import types
from graphreplay.common.types import ListOf, Timestamp, Type
from graphreplay.storage.layout import words_of


@dataclass(frozen=True, slots=True)
class CType:
    name: str
    size: int

    @property
    def alignment(self) -> int:
        return min(self.size, 8)

    def __str__(self) -> str:
        return self.name


BOOL, U32, U64, I64 = CType("bool", 1), CType("u32", 4), CType("u64", 8), CType("i64", 8)

_SIMPLE = {
    types.BOOLEAN: BOOL,
    types.NULL: U64,
    types.FLOAT: CType("f64", 8),
    types.STRING: CType("Str", 16),
    types.NUMBER: CType("Any", 16),
    types.ANY: CType("Any", 16),
    types.TRAIL: CType("Trail", 16),
}


def ctype(type_: Type) -> CType:
    if isinstance(type_, ListOf):
        return CType(f"List<{ctype(type_.item)}>", 16)
    if isinstance(type_, types.Record):
        fields = ", ".join(ctype(field).name for field in type_.fields)
        return CType(f"Fields<{fields}>", 8 * words_of(type_))
    if isinstance(type_, types.Simple):
        return _SIMPLE.get(type_, I64)
    return I64 if isinstance(type_, Timestamp) else U64


def argument_ctype(type_: Type) -> CType:
    return CType(f"Argument<{ctype(type_)}>", 8 * words_of(type_) + 8)


def identifier(hint: str, number: int) -> str:
    """A name that recalls the user's, but in which no text of theirs can act as code."""
    words = re.findall(r"[A-Za-z][A-Za-z0-9]*", hint)
    # Lower case and the final number keep it apart from every keyword and macro.
    return f"{'_'.join(words)[:24].strip('_').lower() or 'v'}_{number}"


class Struct:
    """A struct that is declared field by field."""

    def __init__(self, name: str) -> None:
        self.name = name
        self.offsets: dict[str, int] = {}
        self._lines: list[str] = []
        self._end = 0

    def add(self, name: str, type_: CType, count: int | None = None) -> str:
        """Returns the field's name, which is another if a user's column has this one."""
        while name in self.offsets:
            name += "_"
        self.offsets[name] = offset = self._end + -self._end % type_.alignment
        self._end = offset + type_.size * (count or 1)
        self._lines.append(f"  {type_} {name}{'' if count is None else f'[{count or 1}]'};")
        return name

    @property
    def size(self) -> int:
        return max(8, self._end + -self._end % 8)

    @property
    def ctype(self) -> CType:
        return CType(self.name, self.size)

    def __str__(self) -> str:
        check = f"static_assert(sizeof({self.name}) == {self.size});"
        return "\n".join([f"struct alignas(8) {self.name} {{", *self._lines, "};", check])
