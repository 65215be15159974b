"""How large a shape's buffers are, where they lie, and how they grow after an overflow."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from graphreplay.codegen.program import Buffer, BufferRole
from graphreplay.common.errors import ResourceError
from graphreplay.common.threads import thread_count
from graphreplay.runtime.tuning import Tuning

_ALIGNMENT = 256
_GROWTH = 4
"""A run stops soon after an overflow, so what it needed is a lower bound. Hence large steps."""
_SHRINKAGE = 16
_FEW_THREADS = 4
_LINE_ROWS = 8
"""An algorithm's memory is counted in lines, each as large as so many rows of one word."""
_TOP_K_SHARE = 8
"""A top-k takes its input in chunks once it holds this part of one, as that spares it sorting."""
_MOST_ROWS, _MOST_FRONTIER_ROWS = 1 << 31, 1 << 27
_UNLIMITED = 2**64 - 1
_FRONTIERS, _TABLES = (
    (BufferRole.FRONTIER, BufferRole.QUEUE),
    (BufferRole.TABLE, BufferRole.VISITED),
)


@dataclass(frozen=True, slots=True)
class Place:
    """Offsets into a context's scratch; a table's index is in the epoch-tagged region instead."""

    rows: int
    index: int
    epoch_tagged: bool
    capacity: int
    stride: int


@dataclass(frozen=True, slots=True)
class Arrangement:
    places: tuple[Place, ...]
    scratch_bytes: int
    epoch_tagged_bytes: int
    largest: int
    """The number of the buffer that takes the most."""


@dataclass(frozen=True)
class Sizes:
    """What a shape has learned from its overflows. Buffers are named by their numbers."""

    tuning: Tuning
    chunked: bool = False
    capacities: dict[int, int] = field(default_factory=dict)
    sources_at_once: dict[int, int] = field(default_factory=dict)
    thinning: int = 1
    """Divides every chunk, where full ones led to more work than a frontier can count."""

    def capacity(self, number: int, buffer: Buffer) -> int:
        first = self.tuning.first_rows // (_LINE_ROWS if buffer.role is BufferRole.ARRAYS else 1)
        capacity = max(self.capacities.get(n, first) for n in (number, *buffer.like))
        streams = self.chunked and buffer.role is BufferRole.FRONTIER
        return max(capacity, self.tuning.chunk_rows) if streams else capacity

    def arrange(self, buffers: Sequence[Buffer], node_count: int) -> Arrangement:
        places, scratch, epoch_tagged, taken = [], 0, 0, []
        for number, buffer in enumerate(buffers):
            capacity, rows, before = self.capacity(number, buffer), scratch, scratch + epoch_tagged
            index = scratch = _aligned(scratch + capacity * buffer.row_size)
            if buffer.role in _TABLES:
                slots = max(2 * capacity, (node_count + 1) * (buffer.role is BufferRole.VISITED))
                index, epoch_tagged = epoch_tagged, _aligned(epoch_tagged + 8 * slots)
            elif buffer.role not in (BufferRole.ROWS, BufferRole.ARRAYS):
                scratch = _aligned(scratch + 8 * capacity)
            stride = self._stride(number, buffer)
            places.append(Place(rows, index, buffer.role in _TABLES, capacity, stride))
            taken.append(scratch + epoch_tagged - before)
        return Arrangement(tuple(places), scratch, epoch_tagged, taken.index(max(taken)))

    def _stride(self, number: int, buffer: Buffer) -> int:
        stride = self.sources_at_once.get(number, _UNLIMITED)
        if buffer.fan_out:
            stride = min(stride, self.tuning.chunk_rows // buffer.fan_out)
        return max(1, stride // self.thinning)

    def after_overflow(
        self, buffers: Sequence[Buffer], needed: Sequence[int], is_gpu: bool
    ) -> Sizes:
        """Grow what overflowed; past the size of a chunk, take less at a time where that helps."""
        chunked, capacities = self.chunked, dict(self.capacities)
        sources_at_once = dict(self.sources_at_once)
        has_few_threads = not is_gpu and thread_count() <= _FEW_THREADS
        growth = _GROWTH if self.tuning.memory_limit is None else 2
        for number, buffer in enumerate(buffers):
            capacity = self.capacity(number, buffer)
            if needed[number] <= capacity:
                continue
            grown = max(growth * capacity, 1 << (needed[number] - 1).bit_length())
            large = needed[number] > self.tuning.chunk_rows
            has_sources = buffer.sources is not None and needed[buffer.sources] > 1
            # A few cores are quicker at a few searches at a time, whose table stays in their cache.
            large |= has_sources and buffer.role is BufferRole.TABLE and has_few_threads
            streams = buffer.role is BufferRole.FRONTIER or buffer.is_stack
            is_whole = buffer.is_top_k and number not in sources_at_once
            if buffer.role is BufferRole.ARRAYS:
                capacities[number] = needed[number] + needed[number] // 16
            elif is_whole and needed[number] > self.tuning.chunk_rows // _TOP_K_SHARE:
                chunked, sources_at_once[number] = True, self.tuning.chunk_rows // 2
            elif large and streams and not self.chunked:
                chunked = True
            elif large and not streams and has_sources:
                assert buffer.sources is not None
                chunked = True
                sources_at_once[buffer.sources] = max(1, needed[buffer.sources] // _SHRINKAGE)
            elif (
                needed[number] > self.tuning.batch_rows
                and buffer.sets is not None
                and needed[buffer.sets] > 1
            ):
                sources_at_once[buffer.sets] = max(1, needed[buffer.sets] // _GROWTH)
            else:
                most = _MOST_FRONTIER_ROWS if buffer.role in _FRONTIERS else _MOST_ROWS
                if needed[number] > most:
                    raise ResourceError(f"{buffer.purpose} would take more than {most:,} rows")
                ceiling = most if large else self.tuning.chunk_rows
                capacities[number] = min(grown, ceiling)
        return replace(
            self, chunked=chunked, capacities=capacities, sources_at_once=sources_at_once
        )

    def after_crowding(self) -> Sizes:
        if self.thinning >= self.tuning.chunk_rows:
            raise ResourceError("one step of the query would visit more than 2^36 candidates")
        return replace(self, chunked=True, thinning=self.thinning * _SHRINKAGE)


def _aligned(offset: int) -> int:
    return offset + -offset % _ALIGNMENT
