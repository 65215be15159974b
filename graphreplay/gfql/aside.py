"""Work on whole arrays, done on another thread so that a timeout or Ctrl-C can leave it.

NumPy and Arrow cannot be stopped within one sort or gather, but they release the GIL for it.

The waiting thread calls no `Future`, `Event` or `Thread.start`. Those take their locks in Python,
where Ctrl-C can leave one held, and the worker would then keep the process from ever ending.
"""

from __future__ import annotations

import _thread
import threading
from collections.abc import Callable
from contextlib import suppress
from queue import Empty, SimpleQueue
from typing import Any, TypeVar

from graphreplay.host.pacing import Check

T = TypeVar("T")

_SECONDS_BETWEEN_CHECKS = 0.005


class _AbandonedError(Exception):
    pass


def aside(work: Callable[[Check], T], check: Check) -> T:
    """What `work` gives. It is handed a check of its own, which raises once nobody is waiting.

    It may outlast the call, so it must change nothing that it shares.
    """
    outcomes: SimpleQueue[tuple[Any, BaseException | None]] = SimpleQueue()
    is_wanted = True

    def check_wanted() -> None:
        if not is_wanted:
            raise _AbandonedError

    def run() -> None:
        try:
            outcomes.put((work(check_wanted), None))
        except BaseException as error:
            if is_wanted:
                outcomes.put((None, error))

    try:
        try:
            _thread.start_new_thread(_start, (run,))
        except RuntimeError:  # Python is shutting down, or is out of threads
            return work(check)
        value, error = _next(outcomes, check)
        if error is not None:
            raise error
        return value  # type: ignore[no-any-return]
    finally:
        is_wanted, error = False, None  # its traceback has this frame, which would make a cycle


def _start(run: Callable[[], None]) -> None:
    """On a thread that Python waits for, as one that is cut off inside Arrow can abort the exit."""
    try:
        threading.Thread(target=run, name="graphreplay-aside", daemon=False).start()
    except RuntimeError:
        run()


def _next(queue: SimpleQueue[T], check: Check) -> T:
    while True:
        with suppress(Empty):
            return queue.get(timeout=_SECONDS_BETWEEN_CHECKS)
        check()
