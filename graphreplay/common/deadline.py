"""One timeout over many steps. Those that fail count against it too."""

from __future__ import annotations

import math
import threading
from numbers import Real
from time import perf_counter

from graphreplay.common.errors import OutOfTimeError
from graphreplay.storage.store import Store

_NUMBERS = (float, int, Real)  # the abstract class is slow to test


class _Uncounted(threading.local):
    seconds = 0.0


_uncounted = _Uncounted()


def _clock() -> float:
    return perf_counter() - _uncounted.seconds


class Pause:
    """Of this thread's deadlines, while it reads parameters, plans or compiles.

    Warm calls enter one, and a generator would take twice as long.
    """

    def __enter__(self) -> None:
        self._since = _clock()

    def __exit__(self, *raised: object) -> None:
        _uncounted.seconds += _clock() - self._since


class Deadline:
    """For the thread that makes it."""

    def __init__(self, timeout: float | None) -> None:
        self._deadline = math.inf if timeout is None else _clock() + seconds(timeout)
        self.has_limit = self._deadline < math.inf

    def remaining(self) -> float | None:
        """The timeout for the next step. Raises if there is no time left."""
        if not self.has_limit:
            return None
        if (remaining := self._deadline - _clock()) < 0:
            raise OutOfTimeError
        return remaining


def deadline_on(store: Store, timeout: float | None) -> Deadline:
    """For work in which the host reads a graph's tables."""
    deadline = Deadline(timeout)
    if deadline.has_limit and not store.is_rehearsed:
        with Pause():
            store.rehearse()
    return deadline


def seconds(timeout: float) -> float:
    if isinstance(timeout, _NUMBERS) and timeout >= 0:
        return timeout
    raise ValueError(f"timeout must be a number of seconds, not {timeout!r}")
