"""Trials: while PyGraphistry answers, a shape is loaded, compiled, compared and timed."""

from __future__ import annotations

import atexit
import os
import threading
import time
import weakref
from collections import deque
from collections.abc import Callable, Hashable
from contextlib import suppress

from graphreplay.common.errors import OutOfTimeError
from graphreplay.integrations.pygraphistry.cached_graph import CachedGraph, Verdict
from graphreplay.integrations.pygraphistry.comparison import is_same_answer
from graphreplay.integrations.pygraphistry.request import Plotter, Request

DIFFERS = "an answer that differs from PyGraphistry's"
SLOWER = "a query that PyGraphistry answers more quickly"

_MOST_WAITING = 64
_PAUSE = 0.02
"""Seconds before each trial, in which a temporary graph is dropped and so costs nothing."""
_SHORT = 1.0
"""Seconds up to which PyGraphistry's call is timed again, as a first one imports and parses."""


class _Calling(threading.local):
    inside = False
    """PyGraphistry calls `hop` itself, on temporary graphs. Such calls pass straight through."""
    recorded = False
    """The call is on its way into a log already."""


calling = _Calling()


class Trial:
    """It makes PyGraphistry's call, and keeps the answer and the time but not the user's frames."""

    def __init__(
        self,
        g: Plotter,
        cached_graph: CachedGraph,
        request: Request,
        call: Callable[[Plotter], Plotter],
    ) -> None:
        self.key: Hashable = id(cached_graph.verdicts), request.shape
        # In a loop over temporary frames, each would be gone before its turn.
        self._held = cached_graph if cached_graph.is_successor else None
        self.cached_graph, self._user = weakref.ref(cached_graph), weakref.ref(g)
        self._request, self._call, self._g = request, call, _detached(g)

    def answer(self, g: Plotter) -> Plotter:
        started, answer = time.perf_counter(), self._call(g)
        self._seconds, self._answer = time.perf_counter() - started, _detached(answer)
        return answer

    def run(self) -> None:
        if (graph := self.cached_graph()) and self._request.shape not in graph.verdicts:
            with suppress(Exception):  # the next call meets the same trouble, and reports it
                graph.verdicts[self._request.shape] = self._verdict(graph)
            graph.ready.add(self._request.key)

    def _verdict(self, graph: CachedGraph) -> Verdict:
        request, seconds = self._request, self._seconds

        def answer() -> Plotter:
            graph.compare_with_copies(request)
            return graph.answer(self._g, request, seconds + _SHORT)

        try:
            if not is_same_answer(answer(), self._answer, request.is_exact):
                return Verdict(seconds, DIFFERS)
            ours = min(_busy_time(answer) for _ in range(3))
        except OutOfTimeError:
            return Verdict(seconds, SLOWER)
        if seconds < _SHORT and (g := self._user()):
            started = time.perf_counter()
            self._call(g)
            seconds = min(seconds, time.perf_counter() - started)
        return Verdict(seconds, SLOWER if ours > seconds else None)


def _detached(g: Plotter) -> Plotter:
    copy = g.bind()
    for part in ("_nodes", "_edges"):
        if (frame := getattr(g, part)) is not None:
            setattr(
                copy,
                part,
                frame.clone() if hasattr(type(frame), "clone") else frame.copy(deep=False),
            )
    return copy


def _busy_time(run: Callable[[], object]) -> float:
    """The clock would also count waiting for the GIL, which the user's thread may hold."""
    started = time.thread_time()
    run()
    return time.thread_time() - started


class _Worker:
    """One thread, which lives while there are trials."""

    def __init__(self) -> None:
        self._reset()
        os.register_at_fork(after_in_child=self._reset)
        atexit.register(self._stop)

    def _reset(self) -> None:
        self._trials: deque[Trial] = deque(maxlen=_MOST_WAITING)
        self._lock, self._stopping = threading.Lock(), threading.Event()
        self._thread: threading.Thread | None = None

    def submit(self, trial: Trial) -> None:
        with self._lock:
            if not any(other.key == trial.key and other.cached_graph() for other in self._trials):
                self._trials.append(trial)
            if self._thread is None and not self._stopping.is_set():
                thread = threading.Thread(target=self._work, name="graphreplay", daemon=True)
                thread.start()
                self._thread = thread

    def _work(self) -> None:
        calling.inside = True
        while not self._stopping.wait(_PAUSE):
            with self._lock:
                while self._trials and not self._trials[0].cached_graph():
                    self._trials.popleft()
                if not self._trials:
                    self._thread = None
                    return
                trial = self._trials.popleft()
            trial.run()
            del trial

    def finish(self) -> None:
        """Wait until no trial is left."""
        if thread := self._thread:
            thread.join()

    def _stop(self) -> None:
        # Python aborts if it ends a thread that is inside Arrow, so the trial in hand is finished.
        self._stopping.set()
        self.finish()


WORKER = _Worker()
