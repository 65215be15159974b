"""The counts that kernels leave in the state for their own use, which a profile reads too."""

from __future__ import annotations

import struct
from collections.abc import Mapping
from dataclasses import dataclass

from graphreplay.plan.operators import Plan

_UNIT_MASK = (1 << 36) - 1
_MEMBERS = {"total": 0, "window": 32, "count": 0, "keep": 8, "rows": 16}
"""Offsets in a Cursor, a SortState and a Control."""


@dataclass(frozen=True, slots=True)
class KernelCounts:
    """What a fused kernel does. Each count is its C++, or empty if no kernel keeps one."""

    operators: tuple[Plan, ...]
    given: str
    """The items of its loop, as they stand before it starts."""
    made: str
    """A count that goes up by one for each row that it leaves."""
    limits: tuple[str, ...]
    """Once any of these is not zero, it may have passed over items."""


def read_count(count: str, offsets: Mapping[str, int], state: bytes) -> int | None:
    """`offsets` are those of the state's fields."""
    if " - " in count:
        whole, part = (read_count(each, offsets, state) or 0 for each in count.split(" - "))
        return whole - part
    if not count.startswith("state."):
        return 1 if count == "1" else None
    _, name, *members = count.split(".")
    member = members[-1] if members else "count"
    offset = offsets[name] + _MEMBERS[member]
    if member == "window":
        begin, end = struct.unpack_from("<QQ", state, offset)
        return int(end - begin)
    value: int = struct.unpack_from("<Q", state, offset)[0]
    return value & _UNIT_MASK if member == "total" else value
