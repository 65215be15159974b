"""The deadline of the query that this thread is running.

Kernels' waits, host operators and loops over lists call `check`. It is held in a context variable,
as most of the code between a query's start and those has no other use for it.
"""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator
from contextvars import ContextVar
from numbers import Real
from time import perf_counter
from typing import TypeVar

from graphreplay.common.errors import OutOfTimeError

T = TypeVar("T")

_NUMBERS = (float, int, Real)  # the abstract class is slow to test
_current: ContextVar[Deadline | None] = ContextVar("deadline", default=None)


class Deadline:
    """Its block may take `timeout` seconds. With None, an enclosing deadline goes on.

    It and `Pause` are classes because warm calls enter them, and a generator takes twice as long.
    """

    __slots__ = ("_token", "end", "timeout")

    def __init__(self, timeout: float | None) -> None:
        if timeout is not None and not (isinstance(timeout, _NUMBERS) and timeout >= 0):
            raise ValueError(f"timeout must be a number of seconds, not {timeout!r}")
        self.timeout = math.inf if timeout is None else timeout

    def __enter__(self) -> None:
        self.end = perf_counter() + self.timeout
        self._token = _current.set(self if self.end < math.inf else _current.get())

    def __exit__(self, *raised: object) -> None:
        _current.reset(self._token)


class Pause:
    """Stops the clock while parameters are read, or a query is planned or compiled."""

    __slots__ = ("_left",)

    def __enter__(self) -> None:
        if deadline := _current.get():
            self._left, deadline.end = deadline.end - perf_counter(), math.inf

    def __exit__(self, *raised: object) -> None:
        if deadline := _current.get():
            deadline.end = perf_counter() + self._left


def renewed() -> Deadline:
    """Another with the whole of the present timeout, for work within a pause that may not end."""
    deadline = _current.get()
    return Deadline(deadline.timeout if deadline else None)


def is_set() -> bool:
    return _current.get() is not None


def remaining() -> float | None:
    """The seconds that are left, if there is a limit. Raises if there are none."""
    if (deadline := _current.get()) is None or deadline.end == math.inf:
        return None
    if (left := deadline.end - perf_counter()) < 0:
        raise OutOfTimeError
    return left


def check() -> None:
    if (deadline := _current.get()) and perf_counter() > deadline.end:
        raise OutOfTimeError


def checked(items: Iterable[T]) -> Iterable[T]:
    """The items, with a check before each."""
    return _checking(items) if is_set() else items


def _checking(items: Iterable[T]) -> Iterator[T]:
    for item in items:
        check()
        yield item
