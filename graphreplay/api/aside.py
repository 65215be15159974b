"""Work on whole arrays, done on another thread so that a timeout or Ctrl-C can leave it.

NumPy and Arrow cannot be stopped within one sort or gather, but they release the GIL for it.

The waiting thread calls no `Future`, `Event` or `Thread.start`. Those take their locks in Python,
where Ctrl-C can leave one held, and the worker would then keep the process from ever ending. Nor
does it use `SimpleQueue`, which before Python 3.13 can forget its timeout after a signal.
"""

from __future__ import annotations

import _thread
import threading
from collections.abc import Callable
from typing import TypeVar

from graphreplay.common.pacing import Check

T = TypeVar("T")

_SECONDS_BETWEEN_CHECKS = 0.005


class _AbandonedError(Exception):
    pass


def aside(work: Callable[[Check], T], check: Check) -> T:
    """What `work` gives. It is handed a check of its own, which raises once nobody is waiting.

    It may outlast the call, so it must change nothing that it shares.
    """
    values, errors, working, is_wanted = list[T](), list[BaseException](), threading.Lock(), True
    working.acquire()

    def check_wanted() -> None:
        if not is_wanted:
            raise _AbandonedError

    def run() -> None:
        try:
            values.append(work(check_wanted))
        except BaseException as error:
            if is_wanted:
                errors.append(error)
        working.release()

    try:
        try:
            _thread.start_new_thread(_start, (run,))
        except RuntimeError:  # Python is shutting down, or is out of threads
            return work(check)
        while not working.acquire(timeout=_SECONDS_BETWEEN_CHECKS):
            check()
        if errors:
            raise errors[0]
        return values.pop()
    finally:
        is_wanted = False
        errors.clear()  # a traceback leads back to the list, and its frames hold large arrays


def _start(run: Callable[[], None]) -> None:
    """On a thread that Python waits for, as one that is cut off inside Arrow can abort the exit."""
    try:
        threading.Thread(target=run, name="graphreplay-aside", daemon=False).start()
    except (RuntimeError, MemoryError):
        run()
