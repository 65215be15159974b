"""The first rows of a result, without fetching, sorting or decoding the rest."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, cast

import numpy as np
from numpy.typing import NDArray

from graphreplay.common.types import ListOf
from graphreplay.results.reading import Reader
from graphreplay.storage.memory import HOST, Array, Memory
from graphreplay.storage.store import Store

_FEW = 256
"""Up to so many rows, their strings and lists are fetched one by one."""
_SAMPLE = 1000
_MOST_ITEMS = 10_000


class CutList(list[Any]):
    """The start of a list that has `total` items."""

    total: int


def first_columns(
    reader: Reader, rows: bytes | Array, result_heap: bytes | Array, store: Store, count: int
) -> list[Sequence[Any]]:
    """The host's values for the first `count` rows, of which there must be so many.

    They are for showing: a cell with a very long list gets a CutList.
    """
    if not count:
        return reader.columns(b"", b"", store)
    memory = store.memory
    with memory.active():
        place = memory
        if isinstance(rows, bytes):
            rows, place = np.frombuffer(rows, np.uint8), HOST
        table = rows.view(np.int64).reshape(-1, reader.layout.row_size // 8)
        if offsets := reader.layout.order_offsets:
            keys = [place.get(table[:, offset // 8]) for offset in offsets]
            table = table[place.put(_least(keys, count))]
        if not isinstance(result_heap, bytes):
            result_heap = (
                _Pieces(result_heap, memory)
                if count <= _FEW
                else _Pieces(memory.get(result_heap), HOST)
            )
        return _decoded(reader, place.get(table[:count]).copy(), cast(bytes, result_heap), store)


def _decoded(
    reader: Reader, table: NDArray[np.int64], result_heap: bytes, store: Store
) -> list[Sequence[Any]]:
    totals = {}
    for number, cell in enumerate(reader.layout.cells):
        if isinstance(cell.type, ListOf):
            sizes = table[:, cell.offset // 8 + 1]
            totals[number] = sizes.tolist()
            sizes.clip(max=_MOST_ITEMS, out=sizes)
    columns = reader.columns(table.tobytes(), result_heap, store)
    for number, own in totals.items():
        columns[number] = [*map(_marked, columns[number], own)]
    return columns


def _marked(items: list[Any] | None, total: int) -> list[Any] | None:
    if items is None or len(items) == total:
        return items
    cut = CutList(items)
    cut.total = total
    return cut


@dataclass(frozen=True)
class _Pieces:
    """Stands for the bytes of an array, to a reader that only slices them."""

    array: Array
    memory: Memory

    def __getitem__(self, span: slice) -> bytes:
        return self.memory.get(self.array[span]).tobytes()


def _least(keys: list[NDArray[np.int64]], count: int) -> NDArray[np.intp]:
    """The first `count` places of a stable sort by `keys`, of which the first counts most."""
    # A sample gives a bound that rules out most rows in one pass.
    sample = keys[0][:: max(1, len(keys[0]) // (_SAMPLE * count))]
    tied = np.flatnonzero(keys[0] <= np.partition(sample, count - 1)[count - 1])
    chosen = []
    for key in keys:
        values = key[tied]
        last = np.partition(values, count - 1)[count - 1]
        chosen.append(tied[values < last])
        tied, count = tied[values == last], count - len(chosen[-1])
    places = np.sort(np.concatenate([*chosen, tied[:count]]))
    return places[np.lexsort([key[places] for key in reversed(keys)])]
