"""Decimals, as counts of their smallest unit: in one word where the precision allows, or in two."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import pyarrow as pa

from graphreplay.common import decimals
from graphreplay.common.types import DecimalType
from graphreplay.storage.device import DeviceArray
from graphreplay.storage.encodings.base import Cells, Encoding, Payload, Place
from graphreplay.storage.memory import Array


class Decimals(Encoding):
    def __init__(self, type_: DecimalType) -> None:
        self.scale, self.arrow = type_.scale, pa.decimal128(type_.precision, type_.scale)
        if type_.precision > decimals.MOST_IN_ONE_WORD:
            self.cpp, self.words, self.code = "Int128", 2, "16s"

    def pack(self, value: Any, payload: Payload) -> bytes:
        return decimals.to_units(value, self.scale).to_bytes(8 * self.words, "little", signed=True)

    def unpack(self, fields: list[Any], heap: bytes) -> list[Any]:
        if self.words == 2:
            fields = [int.from_bytes(field, "little", signed=True) for field in fields]
        return [decimals.of_units(units, self.scale) for units in fields]

    def lay_out(self, column: DeviceArray, place: Place) -> Sequence[Array]:
        if column.type != self.arrow:
            column = DeviceArray.of_arrow(column.on_host.cast(self.arrow))
        return list(column.filled().T[: self.words])

    def export(self, cells: Cells) -> DeviceArray:
        low = cells.word(0)
        high = cells.word(1) if self.words == 2 else low >> 63
        return cells.array(self.arrow, cells.memory.xp.stack([low, high], axis=1))
