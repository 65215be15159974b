"""How much scratch memory a lane may take, and when it gives it back."""

from __future__ import annotations

import math
import re
import weakref
from numbers import Integral
from time import perf_counter

from graphreplay.cache.shapes import SHAPES, Entry
from graphreplay.common.text import size
from graphreplay.runtime.context import Lane, all_lanes, idle_taken

LARGE_BYTES = 256 << 20
"""More scratch than this is kept only for a shape that is in repeated use,"""
PATIENCE = 60.0
"""which means that it has run in the last so many seconds."""

_TRIFLE = 64 << 20  # not worth asking how much is free, which takes longer than a query
_SIZE = re.compile(r"(\d+\.?\d*|\.\d+) *(?:([kmgt])(i?))?b", re.IGNORECASE | re.ASCII)


class ShortageError(MemoryError):
    def __init__(self, needed: int, room: int, is_users_limit: bool, device: str) -> None:
        source = "memory_limit leaves" if is_users_limit else f"{device} can spare"
        super().__init__(f"at least {size(needed)}, and {source} {size(max(0, room))}")


def bytes_in(limit: int | str | None) -> int | None:
    """A user's `memory_limit`."""
    if limit is None:
        return None
    nbytes = 0
    if isinstance(limit, str) and (match := _SIZE.fullmatch(limit.strip())):
        power = "kmgt".index(match[2].lower()) + 1 if match[2] else 0
        nbytes = int(float(match[1]) * (1024 if match[3] else 1000) ** power)
    elif isinstance(limit, Integral | float) and not isinstance(limit, bool) and limit < math.inf:
        nbytes = int(limit)
    if nbytes <= 0:
        raise ValueError(f"memory_limit must be bytes, or a size such as '2GB', not {limit!r}")
    return nbytes


def reserve(lane: Lane, shape: Entry, scratch: int, stamped: int, limit: int | None) -> None:
    """Make the lane's regions at least this large, or raise MemoryError.

    A `limit` bounds them together with those of all other lanes, and the cached shapes.
    """
    needed = scratch + stamped
    if lane.nbytes > needed + LARGE_BYTES and not _is_in_use(lane.owner()):
        lane.release()
    # Keeping what it has spares the other shapes from growing it again.
    generous = max(scratch, len(lane.scratch)), max(stamped, len(lane.stamped))
    if sum(generous) == lane.nbytes <= _allowed(lane, limit):
        return
    lane.release()
    lane.nbytes = needed  # claimed first, so that two lanes cannot take the same room
    try:
        is_trifling = limit is None and sum(generous) <= _TRIFLE
        if (room := _TRIFLE if is_trifling else _room(lane, limit)) < needed:
            room = _make_room(lane, shape, needed, limit)
        lane.allocate(*(generous if sum(generous) <= room else (scratch, stamped)))
    except BaseException:
        lane.release()
        raise
    lane.owner = weakref.ref(shape)


def _is_in_use(shape: Entry | None) -> bool:
    return shape is not None and perf_counter() - shape.last_used <= PATIENCE


def _allowed(lane: Lane, limit: int | None) -> float:
    if limit is None:
        return math.inf
    others = (other.nbytes for other in all_lanes(lane.backend) if other is not lane)
    return limit - sum(others) - SHAPES.nbytes


def _room(lane: Lane, limit: int | None) -> int:
    with lane.memory.active():
        return int(min(lane.memory.spare_bytes(), _allowed(lane, limit)))


def _make_room(lane: Lane, shape: Entry, needed: int, limit: int | None) -> int:
    with idle_taken(lane.backend) as idle:
        for other in idle:
            other.abandon_run()
    lacking = needed - _room(lane, limit)
    if 0 < lacking <= SHAPES.nbytes - shape.nbytes:
        SHAPES.shrink(SHAPES.nbytes - lacking, shape)
    if (room := _room(lane, limit)) < needed:
        raise ShortageError(needed, room, room == _allowed(lane, limit), lane.backend.name)
    return room
