"""What a graph holds, by label and by type."""

from __future__ import annotations

from dataclasses import dataclass

from graphreplay.common.types import Entity, Kind
from graphreplay.storage.store import Store


@dataclass(frozen=True)
class Described:
    """The nodes with one label, or the relationships of one type."""

    count: int
    properties: dict[str, str]
    """The type of each."""


@dataclass(frozen=True)
class Schema:
    """A node is counted under each of its labels, or under "" if it has none."""

    labels: dict[str, Described]
    types: dict[str, Described]

    def __repr__(self) -> str:
        return "\n".join(
            f"{brackets[0]}{':' * bool(name)}{name}{brackets[1]} {own.count:,}"
            + "".join(f"\n  {key}: {type_}" for key, type_ in own.properties.items())
            for brackets, described in (("()", self.labels), ("[]", self.types))
            for name, own in described.items()
        )


def schema_of(store: Store) -> Schema:
    def described(kind: Kind) -> dict[str, Described]:
        tables, found = store.tables(kind), dict[str, list[int]]()
        for number, names in enumerate(store.names(kind)):
            for name in (names or ("",)) if tables[number].size else ():
                found.setdefault(name, []).append(number)
        return {
            name: Described(
                sum(tables[n].size for n in numbers),
                {
                    key: str(store.property_type(Entity(kind, tuple(numbers)), key))
                    for n in numbers
                    for key in tables[n].types
                },
            )
            for name, numbers in found.items()
        }

    return Schema(described(Kind.NODE), described(Kind.RELATIONSHIP))
