"""The host's values in the forms that kernels read."""

from __future__ import annotations

import datetime as dt
import struct
from typing import Any

import numpy as np

from graphreplay.common import deadline, limits, types, zones
from graphreplay.common.errors import QueryError
from graphreplay.common.types import Entity, ListOf, Record, Type
from graphreplay.host.records import fields_of
from graphreplay.storage.encodings import encoding_of, words_of
from graphreplay.storage.encodings.base import WORD
from graphreplay.storage.encodings.primitives import SPAN

WORD_CODES: dict[Type, str] = {types.INTEGER: "q", types.FLOAT: "d", types.BOOLEAN: "q"}
"""The types whose values `struct` and NumPy pack by themselves."""
_PRESENT = bytes(8)
_NULL, _FAILED = struct.pack("<??6x", True, False), struct.pack("<??6x", True, True)
_MANY = 32


class Heap:
    """Strings, lists and zones, gathered for the address at which kernels will find them."""

    def __init__(self, base: int) -> None:
        self.base, self.data = base, bytearray()
        self._lists: dict[tuple[int, int], tuple[list[Any], bytes]] = {}
        """By the `id` of a list, which is held, and of its type. It may stand in many others."""
        self._zones: dict[str, int] = {}

    def place(self, data: bytes) -> int:
        address = self.base + len(self.data)
        self.data += data
        self.data += bytes(-len(data) % 8)
        return address

    def zone(self, zone: dt.tzinfo) -> int:
        if not (name := zones.name_of(zone)):
            return zones.code_of(zone)
        if name not in self._zones:
            self._zones[name] = self.place(zones.table(name))
        return self._zones[name]

    def item(self, value: Any, type_: Type) -> bytes:
        """The value as an `Item`: its words, and then its null flag."""
        if value is None:
            return bytes(8 * words_of(type_)) + _NULL
        if isinstance(value, QueryError):
            return bytes(8 * words_of(type_)) + _FAILED
        if isinstance(type_, ListOf):
            if (key := (id(value), id(type_))) not in self._lists:
                address = self.place(self.items(value, type_.item))
                self._lists[key] = value, SPAN.pack(address, len(value)) + _PRESENT
            return self._lists[key][1]
        if isinstance(type_, Record):
            return b"".join(map(self.item, fields_of(value, type_), type_.fields)) + _PRESENT
        if isinstance(type_, Entity):
            return WORD.pack(value.entity) + _PRESENT
        return encoding_of(type_).pack(value, self) + _PRESENT

    def items(self, values: list[Any], type_: Type) -> bytes:
        if type_ is types.STRING:
            limits.STRING.check(sum(map(len, filter(None, values))))
        if type_ in WORD_CODES and len(values) > _MANY and None not in values:
            items = np.zeros((len(values), 2), WORD_CODES[type_])
            items[:, 0] = values
            return items.tobytes()
        if type_ is types.STRING and len(values) > _MANY and None not in values:
            return self._strings(values)
        return b"".join([self.item(value, type_) for value in deadline.checked(values)])

    def _strings(self, values: list[str]) -> bytes:
        """What `item` gives for each in turn."""
        texts = [value.encode() for value in values]
        items = np.zeros((len(texts), 3), np.int64)
        items[:, 1] = [*map(len, texts)]
        sizes = items[:, 1] + -items[:, 1] % 8
        padded = b"".join([text + bytes(-len(text) % 8) for text in texts])
        items[:, 0] = self.place(padded) + np.cumsum(sizes) - sizes
        return items.tobytes()


class ResultHeap(Heap):
    """Holds values as the heap of a result does."""

    def __init__(self) -> None:
        super().__init__(0)

    def zone(self, zone: dt.tzinfo) -> int:
        return zones.code_of(zone)
