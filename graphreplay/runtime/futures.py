"""Queries that run on other threads."""

from __future__ import annotations

import os
from collections.abc import Callable, Generator
from concurrent.futures import Future, ThreadPoolExecutor
from functools import cache
from typing import Any

from graphreplay.results.result import Result

_THREADS = 8
"""Each that is busy takes an execution context, with scratch memory of its own."""


class Pending(Future[Result]):
    """A future that a coroutine can also await."""

    def __await__(self) -> Generator[Any, None, Result]:
        import asyncio  # only here, as it takes a while to import

        return asyncio.wrap_future(self).__await__()


def submit(run: Callable[[], Result]) -> Pending:
    def work() -> None:
        if pending.set_running_or_notify_cancel():
            try:
                pending.set_result(run())
            except BaseException as error:
                pending.set_exception(error)

    pending = Pending()
    _pool(os.getpid()).submit(work)
    return pending


@cache
def _pool(process: int) -> ThreadPoolExecutor:
    """A forked child has none of its parent's threads, so it gets a pool of its own."""
    return ThreadPoolExecutor(_THREADS, "graphreplay")
