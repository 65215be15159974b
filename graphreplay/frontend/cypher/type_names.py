"""Reading the name of a type, such as `LIST<INTEGER NOT NULL> | STRING`."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress

from graphreplay.common import limits
from graphreplay.functions.value_types import NAMES, ValueType

_SYNONYMS = {name: name for name in NAMES} | {
    "BOOL": "BOOLEAN",
    "VARCHAR": "STRING",
    "INT": "INTEGER",
    "SIGNED INTEGER": "INTEGER",
    "TIME WITHOUT TIME ZONE": "LOCAL TIME",
    "TIME WITHOUT TIMEZONE": "LOCAL TIME",
    "TIME WITH TIME ZONE": "ZONED TIME",
    "TIME WITH TIMEZONE": "ZONED TIME",
    "TIMESTAMP WITHOUT TIME ZONE": "LOCAL DATETIME",
    "TIMESTAMP WITHOUT TIMEZONE": "LOCAL DATETIME",
    "TIMESTAMP WITH TIME ZONE": "ZONED DATETIME",
    "TIMESTAMP WITH TIMEZONE": "ZONED DATETIME",
    "VERTEX": "NODE",
    "EDGE": "RELATIONSHIP",
    "ARRAY": "LIST",
    "ANY VALUE": "ANY",
    "ANY NODE": "NODE",
    "ANY VERTEX": "NODE",
    "ANY RELATIONSHIP": "RELATIONSHIP",
    "ANY EDGE": "RELATIONSHIP",
    "ANY MAP": "MAP",
    "ANY PROPERTY VALUE": "PROPERTY VALUE",
}


def end_of_type(word: Callable[[int], str], start: int) -> int | None:
    """`word` gives each word in capitals, and after the last an empty one."""
    reader = _Reader(word, start)
    with suppress(ValueError):
        reader.union()
        return reader.at
    return None


def type_named(text: str) -> tuple[ValueType, ...]:
    """The members of a union, from its words with a space between any two."""
    words = dict(enumerate(text.upper().split()))
    return _Reader(lambda at: words.get(at, ""), 0).union()


class _Reader:
    def __init__(self, word: Callable[[int], str], at: int) -> None:
        self._word, self.at = word, at

    def _takes(self, phrase: str) -> bool:
        words = phrase.split()
        if is_next := all(self._word(self.at + n) == word for n, word in enumerate(words)):
            self.at += len(words)
        return is_next

    def union(self, depth: int = 0) -> tuple[ValueType, ...]:
        members = self._member(depth := limits.descend(depth))
        while self._takes("|"):
            members += self._member(depth)
        return members

    def _member(self, depth: int) -> tuple[ValueType, ...]:
        spelling = next(filter(self._takes, sorted(_SYNONYMS, key=len, reverse=True)), None)
        if spelling is None:
            raise ValueError
        members: tuple[ValueType, ...] = (ValueType(name := _SYNONYMS[spelling]),)
        if name in ("LIST", "ANY") and self._takes("<"):
            inner = self.union(depth)
            members = inner if name == "ANY" else (ValueType(name, items=inner),)
            if not self._takes(">"):
                raise ValueError
        elif name == "LIST":
            raise ValueError
        while True:
            if self._takes("NOT NULL") or self._takes("!"):
                members = tuple(member._replace(is_nullable=False) for member in members)
            if not (self._takes("LIST") or self._takes("ARRAY")):
                return members
            members, depth = (ValueType("LIST", items=members),), limits.descend(depth)
