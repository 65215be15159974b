"""The first rows of a result, without fetching, sorting or decoding the rest."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, cast

import numpy as np
from numpy.typing import NDArray

from graphreplay.replay.reading import Reader
from graphreplay.storage.memory import Array, Memory

_FEW = 256
"""Up to so many rows, their strings and lists are fetched one by one."""


def first_columns(
    reader: Reader, rows: bytes | Array, spill: bytes | Array, memory: Memory, count: int
) -> list[Sequence[Any]]:
    """The host's values for the first `count` rows, of which there must be so many."""
    if not count:
        return reader.columns(b"", b"")
    with memory.active():
        is_here = isinstance(rows, bytes)
        words = np.frombuffer(rows, np.int64) if is_here else rows.view(np.int64)  # type: ignore[union-attr]
        table, place = words.reshape(-1, reader.layout.row_size // 8), memory
        if is_here:
            place = Memory()
        if offsets := reader.layout.order_offsets:
            keys = [place.get(table[:, offset // 8]) for offset in offsets]
            table = table[place.put(_least(keys, count))]
        if not isinstance(spill, bytes):
            spill = (
                _Pieces(spill, memory) if count <= _FEW else _Pieces(memory.get(spill), Memory())
            )
        return reader.columns(place.get(table[:count]).tobytes(), cast(bytes, spill))


@dataclass(frozen=True)
class _Pieces:
    """Stands for the bytes of an array, to a reader that only slices them."""

    array: Array
    memory: Memory

    def __getitem__(self, span: slice) -> bytes:
        return self.memory.get(self.array[span]).tobytes()


def _least(keys: list[NDArray[np.int64]], count: int) -> NDArray[np.intp]:
    """The first `count` places of a stable sort by `keys`, of which the first counts most."""
    chosen: list[NDArray[np.intp]] = []
    tied = None
    for key in keys:
        values = key if tied is None else key[tied]
        last = np.partition(values, count - 1)[count - 1]
        less, same = np.flatnonzero(values < last), np.flatnonzero(values == last)
        chosen.append(less if tied is None else tied[less])
        tied, count = same if tied is None else tied[same], count - len(less)
    assert tied is not None
    places = np.sort(np.concatenate([*chosen, tied[:count]]))
    return places[np.lexsort([key[places] for key in reversed(keys)])]
