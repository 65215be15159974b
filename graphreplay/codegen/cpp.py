"""The C++ that operators build: types and structs whose sizes the host knows too, and values."""

from __future__ import annotations

import re
from collections.abc import Iterable
from dataclasses import dataclass

from graphreplay.common import types
from graphreplay.common.types import ListOf, Type
from graphreplay.plan.expressions import Var
from graphreplay.storage.encodings import encoding_of, words_of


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


def ctype(type_: Type) -> CType:
    if isinstance(type_, ListOf):
        return CType(f"List<{ctype(type_.item)}>", 16)
    if isinstance(type_, types.Record):
        fields = ", ".join(ctype(field).name for field in type_.fields)
        return CType(f"Fields<{fields}>", 8 * words_of(type_))
    encoding = encoding_of(type_)
    return BOOL if type_ is types.BOOLEAN else CType(encoding.cpp, 8 * encoding.words)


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


@dataclass(frozen=True, slots=True)
class Value:
    """C++ for a value and for whether it is null. Both are cheap and have no effects."""

    code: str
    null: str = "false"


class BufferColumns:
    """Columns kept in the rows of a buffer."""

    def __init__(self, record: Struct, columns: Iterable[Var]) -> None:
        self.record = record
        self.names = {var: identifier(var.name, n) for n, var in enumerate(columns)}
        for var, name in self.names.items():
            self.record.add(name, ctype(var.type))
        self.flags = {
            var: self.record.add(f"{name}_null", BOOL)
            for var, name in self.names.items()
            if var.nullable
        }

    def read(self, row: str) -> dict[Var, Value]:
        return {
            var: Value(f"{row}.{name}", f"{row}.{self.flags[var]}" if var.nullable else "false")
            for var, name in self.names.items()
        }

    def write(self, row: str, values: dict[Var, Value]) -> list[str]:
        lines = [f"{row}.{name} = {values[var].code};" for var, name in self.names.items()]
        return lines + [f"{row}.{name} = {values[var].null};" for var, name in self.flags.items()]


def untrue(value: Value) -> str:
    """C++ for whether a condition is false or null."""
    return either(value.null, f"!{value.code}")


def either(*conditions: str) -> str:
    parts = list(dict.fromkeys(part for part in conditions if part != "false"))
    return "true" if "true" in parts else " || ".join(parts) or "false"
