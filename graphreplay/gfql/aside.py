"""Work on whole arrays, done on another thread so that a timeout or Ctrl-C can leave it.

NumPy and Arrow cannot be stopped within one sort or gather, but they release the GIL for it.
"""

from __future__ import annotations

import threading
from collections.abc import Callable
from concurrent.futures import Future, wait
from typing import TypeVar

from graphreplay.host.pacing import Check

T = TypeVar("T")

_SECONDS_BETWEEN_CHECKS = 0.005


class _AbandonedError(Exception):
    pass


def aside(work: Callable[[Check], T], check: Check) -> T:
    """What `work` gives. It is handed a check of its own, which raises once nobody is waiting.

    It may outlast the call, so it must change nothing that it shares.
    """
    outcome: Future[T] = Future()

    def check_wanted() -> None:
        if outcome.cancelled():
            raise _AbandonedError

    def run() -> None:
        try:
            value = work(check_wanted)
        except BaseException as error:
            if outcome.set_running_or_notify_cancel():
                outcome.set_exception(error)
        else:
            if outcome.set_running_or_notify_cancel():
                outcome.set_result(value)

    try:
        try:
            threading.Thread(target=run, name="graphreplay-aside").start()
        except RuntimeError:  # Python is shutting down, or is out of threads
            return work(check)
        while not wait([outcome], _SECONDS_BETWEEN_CHECKS).done:
            check()
        return outcome.result()
    finally:
        outcome.cancel()
