"""Whole-column work on all cores. NumPy and Arrow release the GIL for it."""

from __future__ import annotations

import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from itertools import pairwise
from typing import TypeVar

T = TypeVar("T")
U = TypeVar("U")

_SMALLEST_MORSEL, _LARGEST_MORSEL, _MORSELS_FOR_A_THREAD = 1 << 15, 1 << 18, 4


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def thread_count() -> int:
    """The most that one query may use."""
    chosen = os.environ.get("GRAPHREPLAY_THREADS") or str(usable_cores())
    if not (chosen.isascii() and chosen.isdigit() and int(chosen)):
        raise ValueError(f"GRAPHREPLAY_THREADS must be a positive integer, not {chosen!r}")
    return int(chosen)


def in_parallel(function: Callable[[T], U], items: Sequence[T]) -> list[U]:
    """Handing the GIL on is slow, so each item should be a few long calls, not many short ones."""
    return list((_pool().map if len(items) > 1 else map)(function, items))


def in_spans(function: Callable[[slice], U], count: int, least: int) -> list[U]:
    """Share `count` rows out among the threads, so that each gets `least` or more."""
    parts = min(thread_count(), count // least) if count >= 2 * least else 1
    return in_parallel(function, _spans(count, parts))


def morsels(count: int) -> list[slice]:
    """Several spans for each thread, so that scratch arrays are few at a time and fit a cache."""
    if count < 2 * _SMALLEST_MORSEL:
        return [slice(0, count)]
    parts = max(_MORSELS_FOR_A_THREAD * thread_count(), count // _LARGEST_MORSEL)
    return _spans(count, min(parts, count // _SMALLEST_MORSEL))


def _spans(count: int, parts: int) -> list[slice]:
    return [slice(*span) for span in pairwise(count * part // parts for part in range(parts + 1))]


@cache
def _pool() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(thread_count(), "graphreplay-columns")


os.register_at_fork(after_in_child=_pool.cache_clear)
