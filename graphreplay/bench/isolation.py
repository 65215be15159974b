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

from graphreplay.bench.results import BenchStatus

_POLL_SECONDS = 0.05


class AlarmTimeout(BaseException):
    """Not an Exception, so that a library does not catch it and try something else."""


class ProcessLostError(Exception):
    """The process has ended, or has been killed."""

    def __init__(self, status: BenchStatus, detail: str) -> None:
        super().__init__(detail)
        self.status = status


class Alarm:
    """The child's means of limiting its own time."""

    def __init__(self, deadline: Any, grace: float) -> None:
        self._deadline, self._grace = deadline, grace

    @contextmanager
    def limit(self, seconds: float) -> Iterator[None]:
        """Raise AlarmTimeout after this long. Native code that ignores it is killed soon after."""
        self._deadline.value = monotonic() + seconds + self._grace
        signal.setitimer(signal.ITIMER_REAL, seconds)
        try:
            yield
        finally:
            signal.setitimer(signal.ITIMER_REAL, 0)
            self._deadline.value = math.inf


class IsolatedProcess:
    """A process that makes an object, and then calls its methods on request."""

    def __init__(
        self,
        make: Callable[[Alarm], object],
        memory: int,
        grace: float,
        method: Literal["spawn", "fork"] = "spawn",
    ) -> None:
        context: Any = multiprocessing.get_context(method)
        self._memory = memory
        self._deadline = context.RawValue("d", math.inf)
        self._pipe, childs_end = context.Pipe()
        alarm = Alarm(self._deadline, grace)
        self._process = context.Process(target=_serve, args=(make, alarm, childs_end, self._pipe))
        self._process.start()
        childs_end.close()

    def call(self, method: str, *arguments: Any) -> Any:
        """What the method returns. If it raises or passes a limit, the process is lost."""
        try:
            self._pipe.send((method, arguments))
            while not self._pipe.poll(_POLL_SECONDS):
                self._check()
            reply = self._pipe.recv()
            if isinstance(reply, _RemoteFailure):
                raise ProcessLostError(reply.status, reply.detail)
        except (EOFError, ConnectionError):
            self._process.join()
            self._pipe.close()
            raise ProcessLostError(BenchStatus.CRASHED, _ending(self._process.exitcode)) from None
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
            raise ProcessLostError(BenchStatus.TIMED_OUT, "it did not stop, and was killed")
        if _resident(self._process.pid) > self._memory:
            raise ProcessLostError(
                BenchStatus.OUT_OF_MEMORY, f"killed at {self._memory / 1e9:.3g} GB"
            )


class _RemoteFailure:
    def __init__(self, error: BaseException) -> None:
        statuses = {AlarmTimeout: BenchStatus.TIMED_OUT, MemoryError: BenchStatus.OUT_OF_MEMORY}
        self.status = statuses.get(type(error), BenchStatus.CRASHED)
        self.detail = f"{type(error).__name__}: {error}"


def _serve(
    make: Callable[[Alarm], object], alarm: Alarm, pipe: Connection, parents_end: Connection
) -> None:
    parents_end.close()  # or this process would not notice that its parent has gone
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    signal.signal(signal.SIGALRM, _interrupt)
    os.dup2(2, 1)  # what a library prints stays out of the results
    served = make(alarm)
    with suppress(EOFError, ConnectionError):
        while True:
            method, arguments = pipe.recv()
            try:
                reply = getattr(served, method)(*arguments)
            except BaseException as error:
                reply = _RemoteFailure(error)
            pipe.send(reply)


def _interrupt(*_: object) -> None:
    raise AlarmTimeout


def _resident(pid: int) -> int:
    """In bytes; 0 on a system that does not say."""
    with suppress(OSError):
        return int(Path(f"/proc/{pid}/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE")
    return 0


def _ending(status: int) -> str:
    if status < 0:
        return f"its process ended with {signal.Signals(-status).name}"
    return f"its process ended with status {status}"
