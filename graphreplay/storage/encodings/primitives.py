"""Numbers, booleans and strings, alone or mixed, and what only the engine passes along."""

from __future__ import annotations

import struct
from collections.abc import Sequence
from dataclasses import replace
from enum import IntEnum
from typing import Any

import numpy as np
import pyarrow as pa

from graphreplay.common import limits, types
from graphreplay.storage.device import DeviceArray, gathered_text, to_arrow
from graphreplay.storage.encodings.base import WORD, Cells, Encoding, Payload, Place, magnitude
from graphreplay.storage.memory import Array

SPAN = struct.Struct("<qq")
"""Where a string or a list starts, and its size."""
_FLOAT, _TAGGED = struct.Struct("<d"), struct.Struct("<qII")


class Tag(IntEnum):
    """What a tagged value holds, in the order in which ORDER BY puts the kinds."""

    STRING = 0
    BOOLEAN = 1
    INTEGER = 2
    FLOAT = 3


class Nulls(Encoding):
    cpp, arrow, is_ranked = "u64", pa.null(), False

    def export(self, cells: Cells) -> pa.Array:
        return pa.nulls(len(cells))


class Integers(Encoding):
    arrow = pa.int64()


class Booleans(Encoding):
    """A byte in a row or a stored column, and a word in a list."""

    cpp, code, arrow, is_ranked = "bool", "?", pa.bool_(), False

    def export(self, cells: Cells) -> DeviceArray:
        return cells.array(self.arrow, cells.flag(cells.offset))


class Floats(Encoding):
    cpp, code, arrow = "f64", "d", pa.float64()

    def pack(self, value: Any, payload: Payload) -> bytes:
        return _FLOAT.pack(value)

    def lay_out(self, column: DeviceArray, place: Place) -> Sequence[Array]:
        return [column.filled().astype(np.float64, copy=False).view(np.int64)]

    def export(self, cells: Cells) -> DeviceArray:
        return cells.array(self.arrow, cells.word().view(np.float64))


class Strings(Encoding):
    cpp, words, code, arrow, is_ranked = "Str", 2, "16s", pa.string(), False

    def pack(self, value: Any, payload: Payload) -> bytes:
        limits.STRING.check(len(value))
        text = value.encode()
        return SPAN.pack(payload.place(text), len(text))

    def unpack(self, fields: list[Any], heap: bytes) -> list[Any]:
        return [heap[at : at + size].decode() for at, size in map(SPAN.unpack, fields)]

    def lay_out(self, column: DeviceArray, place: Place) -> Sequence[Array]:
        offsets = column.offsets
        assert offsets is not None
        return [offsets[:-1] + place(column.values), offsets[1:] - offsets[:-1]]

    def export(self, cells: Cells) -> DeviceArray:
        return gathered_text(cells.memory, cells.heap, cells.word(0), cells.word(1), cells.valid)


_BY_TAG: dict[Tag, Encoding] = {
    Tag.STRING: Strings(),
    Tag.BOOLEAN: Booleans(),
    Tag.INTEGER: Integers(),
    Tag.FLOAT: Floats(),
}
_TAGS = {str: Tag.STRING, bool: Tag.BOOLEAN, int: Tag.INTEGER, float: Tag.FLOAT}


class TaggedValues(Encoding):
    """The tag is the upper half of the second word. A string's is zero, so it is a plain one."""

    cpp, words, code, is_ranked = "Any", 2, "16s", False

    def pack(self, value: Any, payload: Payload) -> bytes:
        words = _BY_TAG[tag := _TAGS[type(value)]].pack(value, payload)
        return words if tag is Tag.STRING else words + WORD.pack(tag << 32)

    def unpack(self, fields: list[Any], heap: bytes) -> list[Any]:
        def untagged(field: bytes) -> Any:
            bits, size, tag = _TAGGED.unpack(field)
            if tag == Tag.STRING:
                return heap[bits : bits + size].decode()
            if tag == Tag.FLOAT:
                return _FLOAT.unpack_from(field)[0]
            return bool(bits) if tag == Tag.BOOLEAN else bits

        return [*map(untagged, fields)]

    def lay_out(self, column: DeviceArray, place: Place) -> Sequence[Array | int]:
        own = types.from_arrow(column.type)
        assert isinstance(own, types.Simple)
        return [*_BY_TAG[tag := Tag[own.name]].lay_out(column, place), int(tag) << 32][:2]

    def export(self, cells: Cells) -> DeviceArray | pa.Array:
        """A union, unless all values are of one kind."""
        tags = cells.word(1) >> 32
        present = True if cells.valid is None else cells.valid
        rows = {tag: own for tag in Tag if (own := (tags == int(tag)) & present).any()}
        if len(rows) < 2:
            return next((_BY_TAG[tag] for tag in rows), Nulls()).export(cells)
        rows = dict(sorted(rows.items(), key=lambda item: int(item[1].argmax())))
        children = [_BY_TAG[tag].export(replace(cells, valid=own)) for tag, own in rows.items()]
        codes = sum(code * own for code, own in enumerate(rows.values()))
        return pa.UnionArray.from_sparse(
            pa.array(cells.memory.get(codes), pa.int8()), [*map(to_arrow, children)]
        )


class Numbers(TaggedValues):
    arrow = pa.float64()

    def export(self, cells: Cells) -> DeviceArray | pa.Array:
        """Floats, unless that would round an integer."""
        xp, bits = cells.memory.xp, cells.word(0)
        is_float = cells.word(1) >> 32 == int(Tag.FLOAT)
        if magnitude(xp.where(is_float, 0, bits)) > 2**53:
            return super().export(cells)
        floats = xp.where(is_float, bits.view(np.float64), bits.astype(np.float64))
        return cells.array(self.arrow, floats)


class Entities(Encoding):
    cpp, is_ranked = "u64", False


class Trails(Encoding):
    cpp, words, is_ranked = "Trail", 2, False
