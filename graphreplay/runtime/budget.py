"""How much scratch memory an execution context may take, and when it gives it back."""

from __future__ import annotations

import math
import re
import weakref
from numbers import Integral
from time import perf_counter

from graphreplay.cache.shapes import SHAPES, CacheEntry
from graphreplay.common.text import size
from graphreplay.runtime.context import ExecutionContext, all_contexts, idle_taken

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


def reserve(
    context: ExecutionContext, shape: CacheEntry, scratch: int, epoch_tagged: int, limit: int | None
) -> None:
    """Make the context's regions at least this large, or raise MemoryError.

    A `limit` bounds them together with those of all other contexts, and the cached shapes.
    """
    needed = scratch + epoch_tagged
    if context.nbytes > needed + LARGE_BYTES and not _is_in_use(context.owner()):
        context.release()
    # Keeping what it has spares the other shapes from growing it again.
    generous = max(scratch, len(context.scratch)), max(epoch_tagged, len(context.epoch_tagged))
    if sum(generous) == context.nbytes <= _allowed(context, limit):
        return
    context.release()
    context.nbytes = needed  # claimed first, so that two contexts cannot take the same room
    try:
        is_trifling = limit is None and sum(generous) <= _TRIFLE
        if (room := _TRIFLE if is_trifling else _room(context, limit)) < needed:
            room = _make_room(context, shape, needed, limit)
        context.allocate(*(generous if sum(generous) <= room else (scratch, epoch_tagged)))
    except BaseException:
        context.release()
        raise
    context.owner = weakref.ref(shape)


def _is_in_use(shape: CacheEntry | None) -> bool:
    return shape is not None and perf_counter() - shape.last_used <= PATIENCE


def _allowed(context: ExecutionContext, limit: int | None) -> float:
    if limit is None:
        return math.inf
    others = (other.nbytes for other in all_contexts(context.backend) if other is not context)
    return limit - sum(others) - SHAPES.nbytes


def _room(context: ExecutionContext, limit: int | None) -> int:
    with context.memory.active():
        return int(min(context.memory.spare_bytes(), _allowed(context, limit)))


def _make_room(context: ExecutionContext, shape: CacheEntry, needed: int, limit: int | None) -> int:
    with idle_taken(context.backend) as idle:
        for other in idle:
            other.abandon_run()
    lacking = needed - _room(context, limit)
    if 0 < lacking <= SHAPES.nbytes - shape.nbytes:
        SHAPES.shrink(SHAPES.nbytes - lacking, shape)
    if (room := _room(context, limit)) < needed:
        raise ShortageError(needed, room, room == _allowed(context, limit), context.backend.name)
    return room
