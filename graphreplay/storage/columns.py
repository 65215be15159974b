"""Columns in the memory that kernels read."""

from __future__ import annotations

from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa

from graphreplay.common import types
from graphreplay.common.types import Type
from graphreplay.storage import layout
from graphreplay.storage.device import DeviceArray, on_host
from graphreplay.storage.memory import Array, Memory


@dataclass(eq=False)
class Column:
    """The addresses of a column's values and validity bits, and the arrays behind them.

    Strings that came from the device stay in their `DeviceArray`, which must outlive it.
    """

    values: int = 0
    valid: int = 0
    arrays: list[Array] = field(default_factory=list)


def placed(array: pa.Array | DeviceArray, type_: Type, memory: Memory) -> Column:
    """Raises ArrowInvalid if a value does not fit `type_`."""
    column = Column()

    def place(part: Array) -> int:
        column.arrays.append(memory.to_device(part))
        return memory.address(column.arrays[-1])

    if isinstance(array, DeviceArray) and (values := array.lay_out(type_)) is not None:
        mask = array.mask() if array.null_count else None
    else:
        hosted = on_host(array)
        values, present = layout.lay_out(hosted, type_, place), layout.present(hosted)
        mask = None if present.all() else np.packbits(present, bitorder="little")
    column.values = place(values.astype(np.uint8) if type_ is types.BOOLEAN else values)
    column.valid = 0 if mask is None else place(mask)
    return column
