"""Packing many parameter sets: a row of parameters for each, filled a column at a time."""

from __future__ import annotations

import struct
from collections.abc import Sequence
from contextlib import suppress
from operator import mul
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from graphreplay.common import deadline, types
from graphreplay.common.errors import QueryError
from graphreplay.common.types import Type
from graphreplay.host.packing import Heap
from graphreplay.plan.expressions import Expr, NamedParam
from graphreplay.runtime.context import ExecutionContext
from graphreplay.runtime.packing import Packer, encode, has_payload_room, write_run_header
from graphreplay.runtime.parameter_sets import DeviceParameter, ParameterBatch
from graphreplay.storage import layout
from graphreplay.storage.encodings import words_of

Part = tuple[Packer, ParameterBatch]
"""Sets for one query text. The parts of a shape are run together."""

_DTYPES: dict[Type, str] = {types.INTEGER: "i8", types.FLOAT: "f8", types.BOOLEAN: "i8"}
_PLAIN = (pa.int64(), pa.float64(), pa.int32(), pa.float32())
_TASKS = struct.Struct("<QQQ")
"""`Tasks` in task_queue.h."""


def write_batch(context: ExecutionContext, part: Part) -> bool:
    return _write(context, [[part]], queued=False)


def write_queue(context: ExecutionContext, shapes: Sequence[Sequence[Part]]) -> bool:
    return _write(context, shapes, queued=True)


def _write(context: ExecutionContext, shapes: Sequence[Sequence[Part]], queued: bool) -> bool:
    """The payload is the Tasks of a queue, then all rows, and then what those point to."""
    counts = [sum(sets.count for _, sets in parts) for parts in shapes]
    widths = [max(1, sum(words_of(s.type) + 1 for s in parts[0][0].slots)) for parts in shapes]
    start = _TASKS.size // 8 * len(shapes) if queued else 0
    size = start + sum(map(mul, counts, widths))
    if not has_payload_room(context, 8 * size):
        return False
    words = np.frombuffer(context.payload, np.int64, size)
    words.fill(0)
    heap = Heap(context.payload_address + words.nbytes)
    residents: list[tuple[slice, Any, str]] = []
    for number, (parts, count, width) in enumerate(zip(shapes, counts, widths, strict=True)):
        if queued:
            address = context.payload_address + 8 * start
            _TASKS.pack_into(words.data, number * _TASKS.size, count, address, width)
        for packer, sets in parts:
            end = start + sets.count * width
            rows = words[start:end].reshape(sets.count, width)
            for offset, resident, dtype in _fill(rows, packer, sets, heap):
                residents.append((slice(start + offset, end, width), resident.array, dtype))
            start = end
    if not has_payload_room(context, nbytes := words.nbytes + len(heap.data)):
        return False
    context.payload[words.nbytes : nbytes] = heap.data
    if residents:
        # The first kernel would copy the host's payload over these columns, so all is put in place.
        with context.memory.active():
            payload = context.device_payload[:nbytes].view(np.int64)
            payload[:] = context.memory.put(np.frombuffer(context.payload, np.int64, nbytes // 8))
            for cells, array, dtype in residents:
                payload.view(dtype)[cells] = array
    write_run_header(context, sum(counts), 0 if residents else nbytes // 8)
    return True


def _fill(
    rows: NDArray[np.int64], packer: Packer, sets: ParameterBatch, heap: Heap
) -> list[tuple[int, DeviceParameter, str]]:
    """Returns the columns that are left to be filled in on the device, each with its offset."""
    residents, offset = [], 0
    for number, slot in enumerate(packer.slots):
        cells = rows[:, offset : offset + words_of(slot.type) + 1]
        column = sets.columns[slot.name] if isinstance(slot, NamedParam) else None
        suits = isinstance(slot, NamedParam) and sets.types[slot.name] == slot.type
        if suits and isinstance(column, DeviceParameter):
            residents.append((offset, column, _DTYPES[slot.type]))
        elif not (suits and _fill_at_once(cells, column, slot.type, heap)):
            # Word by word, as NumPy is slow to repeat a short row.
            for place, words in enumerate(_one_by_one(packer, number, slot, sets, heap).T):
                cells[:, place] = words
        offset += cells.shape[1]
    return residents


def _fill_at_once(cells: NDArray[np.int64], column: Any, type_: Type, heap: Heap) -> bool:
    """False if it cannot be done, which includes a value that is at fault."""
    with suppress(OverflowError, UnicodeError, pa.ArrowException):
        if isinstance(column, list) and type_ in _DTYPES and None not in column:
            cells[:, 0].view(_DTYPES[type_])[:] = column
            return True
        if isinstance(column, pa.Array) and column.type in _PLAIN and not column.null_count:
            cells[:, 0].view(_DTYPES[type_])[:] = column.to_numpy()
            return True
        if isinstance(column, list) and type_ is types.STRING:
            column = pa.array(column, pa.large_string())
        if isinstance(column, pa.Array):
            cells[:, :-1] = layout.lay_out(column, type_, lambda array: heap.place(array.tobytes()))
            cells[:, -1] = ~layout.present(column) if column.null_count or _is_coded(column) else 0
            return True
    return False


def _is_coded(column: pa.Array) -> bool:
    return bool(pa.types.is_dictionary(column.type))


def _one_by_one(
    packer: Packer, number: int, slot: Expr, sets: ParameterBatch, heap: Heap
) -> NDArray[np.int64]:
    """One row for each set, or just one if the slot is the same for all."""
    rows = [()] if packer.is_constant(number) else sets.rows
    items = []
    for place, values in enumerate(deadline.checked(rows)):
        try:
            items.append(encode(heap, packer.argument(number, values), slot))
        except QueryError as error:
            deadline.check()  # a timeout is not one set's failure
            if packer.is_constant(number):
                raise
            sets.failures.setdefault(place, str(error))
            items.append(heap.item(None, slot.type))
    return np.frombuffer(b"".join(items), np.int64).reshape(len(rows), -1)
