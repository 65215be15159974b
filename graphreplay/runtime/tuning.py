"""Sizes and switches that never change an answer. Private: tests vary them to prove that."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, replace
from typing import Any

from graphreplay.storage.statistics import Statistics, statistics_of
from graphreplay.storage.store import Store

ALWAYS_HELPED = 1 << 63
_BYTES_FOR_A_ROW = 1024  # in all the buffers of a long query
_FEWEST_ROWS = 512


@dataclass(frozen=True, slots=True)
class Tuning:
    """A graph keeps the tuning under which it was built."""

    first_rows: int = 1 << 16
    """The capacity at which every buffer starts. A power of two."""

    chunk_rows: int = 1 << 21
    """The capacity past which a pipeline runs in chunks instead of growing. A power of two."""

    batch_rows: int = 1 << 24
    """The capacity past which a batch takes fewer parameter sets at a time instead of growing."""

    shuffle: int = 0
    """If not zero, the seed of the order in which CPU kernels visit their items.

    With `ALWAYS_HELPED` added, every loop that may have threads gets them, however short it is.
    """

    fold: bool = True
    """Whether the host works out constant expressions that kernels could evaluate too."""

    statistics: Callable[[Store], Statistics | None] = statistics_of
    """What the cost-based optimiser estimates from. None turns it off."""

    verify: bool = False
    """Check each plan after each pass."""

    stepped: bool = False
    """Launch kernels one by one whatever the query asks, as sanitizers need."""

    memory_limit: int | None = None
    """The user's bound on the bytes of scratch memory and cached shapes."""

    def within(self, memory_limit: int | None) -> Tuning:
        """With smaller chunks, so that only what must be held whole can run out of room."""
        if memory_limit is None:
            return self
        rows = max(_FEWEST_ROWS, (1 << memory_limit.bit_length() - 1) // _BYTES_FOR_A_ROW)
        return replace(
            self,
            memory_limit=memory_limit,
            first_rows=min(self.first_rows, rows // 8),
            chunk_rows=min(self.chunk_rows, rows),
            batch_rows=min(self.batch_rows, rows),
        )


_DEFAULT = Tuning()
_current = ContextVar("tuning", default=_DEFAULT)


def current_tuning() -> Tuning:
    return _current.get()


@contextmanager
def tuned(**changes: Any) -> Iterator[None]:
    """Change the tuning of the graphs that are built inside the block."""
    token = _current.set(replace(_current.get(), **changes))
    try:
        yield
    finally:
        _current.reset(token)
