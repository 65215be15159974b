"""Running code that may hang, eat all memory or crash, in a process that can be killed."""

from __future__ import annotations

import math
import multiprocessing
import os
import signal
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from multiprocessing.connection import Connection
from pathlib import Path
from time import monotonic
from typing import Any, Literal

from graphreplay.bench.verdicts import Verdict

_POLL_SECONDS = 0.05


class Overtime(BaseException):
    """Not an Exception, so that a library does not catch it and try something else."""


class LostError(Exception):
    """The process has ended, or has been killed."""

    def __init__(self, verdict: Verdict, detail: str) -> None:
        super().__init__(detail)
        self.verdict = verdict


class Clock:
    """The child's means of limiting its own time."""

    def __init__(self, deadline: Any, grace: float) -> None:
        self._deadline, self._grace = deadline, grace

    @contextmanager
    def limit(self, seconds: float) -> Iterator[None]:
        """Raise Overtime after this long. Native code that ignores it is killed a little later."""
        self._deadline.value = monotonic() + seconds + self._grace
        signal.setitimer(signal.ITIMER_REAL, seconds)
        try:
            yield
        finally:
            signal.setitimer(signal.ITIMER_REAL, 0)
            self._deadline.value = math.inf


class Child:
    """A process that makes an object, and then calls its methods on request."""

    def __init__(
        self,
        make: Callable[[Clock], object],
        memory: int,
        grace: float,
        method: Literal["spawn", "fork"] = "spawn",
    ) -> None:
        context: Any = multiprocessing.get_context(method)
        self._memory = memory
        self._deadline = context.RawValue("d", math.inf)
        self._pipe, far_end = context.Pipe()
        clock = Clock(self._deadline, grace)
        self._process = context.Process(target=_serve, args=(make, clock, far_end, self._pipe))
        self._process.start()
        far_end.close()

    def call(self, method: str, *arguments: Any) -> Any:
        """What the method returns. If it raises or passes a limit, the process is lost."""
        try:
            self._pipe.send((method, arguments))
            while not self._pipe.poll(_POLL_SECONDS):
                self._check()
            reply = self._pipe.recv()
            if isinstance(reply, _Raised):
                raise LostError(reply.verdict, reply.detail)
        except (EOFError, ConnectionError):
            self._process.join()
            raise LostError(Verdict.CRASHED, _ending(self._process.exitcode)) from None
        except BaseException:
            self.close()
            raise
        return reply

    def close(self) -> None:
        self._process.kill()
        self._process.join()
        self._pipe.close()

    def _check(self) -> None:
        if monotonic() > self._deadline.value:
            raise LostError(Verdict.TIMED_OUT, "it did not stop, and was killed")
        if _resident(self._process.pid) > self._memory:
            raise LostError(Verdict.OUT_OF_MEMORY, f"killed at {self._memory / 1e9:.3g} GB")


class _Raised:
    def __init__(self, error: BaseException) -> None:
        verdicts = {Overtime: Verdict.TIMED_OUT, MemoryError: Verdict.OUT_OF_MEMORY}
        self.verdict = verdicts.get(type(error), Verdict.CRASHED)
        self.detail = f"{type(error).__name__}: {error}"


def _serve(
    make: Callable[[Clock], object], clock: Clock, pipe: Connection, parents_end: Connection
) -> None:
    parents_end.close()  # or this process would not notice that its parent has gone
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    signal.signal(signal.SIGALRM, _interrupt)
    os.dup2(2, 1)  # what a library prints stays out of the results
    served = make(clock)
    with suppress(EOFError, ConnectionError):
        while True:
            method, arguments = pipe.recv()
            try:
                reply = getattr(served, method)(*arguments)
            except BaseException as error:
                reply = _Raised(error)
            pipe.send(reply)


def _interrupt(*_: object) -> None:
    raise Overtime


def _resident(pid: int) -> int:
    """In bytes; 0 on a system that does not say."""
    with suppress(OSError):
        return int(Path(f"/proc/{pid}/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE")
    return 0


def _ending(status: int) -> str:
    if status < 0:
        return f"its process ended with {signal.Signals(-status).name}"
    return f"its process ended with status {status}"
