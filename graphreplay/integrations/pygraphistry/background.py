"""Loading and compiling while PyGraphistry answers."""

from __future__ import annotations

import atexit
import os
import threading
import weakref
from collections import deque
from collections.abc import Hashable
from contextlib import suppress

from graphreplay.integrations.pygraphistry.cached_graph import CachedGraph
from graphreplay.integrations.pygraphistry.request import Request

_MOST_WAITING = 64
_PAUSE = 0.02
"""Seconds before each job, in which a temporary graph is dropped and so costs nothing."""
_TRIAL = 0.05
"""Seconds for which a query runs once it is compiled. Its answer is not wanted."""


class _Worker:
    """One thread, which lives while there are jobs."""

    def __init__(self) -> None:
        self._reset()
        os.register_at_fork(after_in_child=self._reset)
        atexit.register(self._stop)

    def _reset(self) -> None:
        self._jobs: deque[tuple[weakref.ref[CachedGraph], Request]] = deque(maxlen=_MOST_WAITING)
        self._lock, self._stopping = threading.Lock(), threading.Event()
        self._thread: threading.Thread | None = None

    def submit(self, cached_graph: CachedGraph, request: Request) -> None:
        with self._lock:
            if not self._is_waiting(cached_graph, request.key):
                self._jobs.append((weakref.ref(cached_graph), request))
            if self._thread is None and not self._stopping.is_set():
                thread = threading.Thread(target=self._work, name="graphreplay", daemon=True)
                thread.start()
                self._thread = thread

    def _is_waiting(self, cached_graph: CachedGraph, key: Hashable) -> bool:
        return any(its() is cached_graph and request.key == key for its, request in self._jobs)

    def _work(self) -> None:
        while not self._stopping.wait(_PAUSE):
            with self._lock:
                while self._jobs and not self._jobs[0][0]():
                    self._jobs.popleft()
                if not self._jobs:
                    self._thread = None
                    return
                reference, request = self._jobs.popleft()
            _prepare(reference(), request)

    def finish(self) -> None:
        """Wait until no job is left."""
        if thread := self._thread:
            thread.join()

    def _stop(self) -> None:
        # Python aborts if it ends a thread that is inside Arrow, so the job in hand is finished.
        self._stopping.set()
        self.finish()


def _prepare(cached_graph: CachedGraph | None, request: Request) -> None:
    if cached_graph and request.key not in cached_graph.ready:
        with suppress(Exception):  # the next call meets the same trouble, and reports it
            cached_graph.load(request.node_columns, request.edge_columns)
            cached_graph.fetch(request, _TRIAL)
        cached_graph.ready.add(request.key)


WORKER = _Worker()
