"""Values as C++, and the columns in which buffers keep them."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass

from graphreplay.codegen.records import BOOL, Struct, ctype, identifier
from graphreplay.plan.expressions import Var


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
