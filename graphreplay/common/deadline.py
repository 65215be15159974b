"""The deadline of the query that this thread is running.

Kernels' waits, host operators and loops over lists call `check`. It is held for each thread, as
most of the code between a query's start and those has no other use for it.
"""

from __future__ import annotations

import math
import threading
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from numbers import Real
from time import perf_counter
from typing import TypeVar

from graphreplay.common.errors import OutOfTimeError

T = TypeVar("T")

_NUMBERS = (float, int, Real)  # the abstract class is slow to test


@dataclass(slots=True)
class _Deadline:
    end: float = math.inf
    """When the query must stop, by `perf_counter`. There is no end during a pause."""
    timeout: float = math.inf


class _Thread(threading.local):
    def __init__(self) -> None:
        self.deadline = _Deadline()  # its attributes are several times quicker than a thread's


_thread = _Thread()


def within(timeout: float | None, function: Callable[..., T], *args: object) -> T:
    """Call a function that may take `timeout` seconds. With None, an enclosing deadline goes on.

    This is no context manager, because that would add a tenth to a warm query on the CPU.
    """
    if timeout is None:
        return function(*args)
    if not (isinstance(timeout, _NUMBERS) and timeout >= 0):
        raise ValueError(f"timeout must be a number of seconds, not {timeout!r}")
    deadline = _thread.deadline
    outer_end, outer_timeout = deadline.end, deadline.timeout
    try:
        deadline.end, deadline.timeout = perf_counter() + timeout, timeout
        return function(*args)
    finally:
        deadline.end, deadline.timeout = outer_end, outer_timeout


class Pause:
    """Stops the clock while parameters are read, or a query is planned or compiled."""

    __slots__ = ("_left",)

    def __enter__(self) -> None:
        deadline = _thread.deadline
        self._left, deadline.end = deadline.end - perf_counter(), math.inf

    def __exit__(self, *raised: object) -> None:
        _thread.deadline.end = perf_counter() + self._left


def whole_timeout() -> float:
    """The whole of the present timeout, for work within a pause that might never end."""
    return _thread.deadline.timeout


def is_set() -> bool:
    return _thread.deadline.timeout < math.inf


def remaining() -> float | None:
    """The seconds that are left, if the clock is running. Raises if there are none."""
    if (left := _thread.deadline.end - perf_counter()) < 0:
        raise OutOfTimeError
    return left if left < math.inf else None


def check() -> None:
    if perf_counter() > _thread.deadline.end:
        raise OutOfTimeError


def checked(items: Iterable[T]) -> Iterable[T]:
    """The items, with a check before each."""
    return _checking(items) if is_set() else items


def _checking(items: Iterable[T]) -> Iterator[T]:
    for item in items:
        check()
        yield item
