"""Writing calls to a log. No trouble with that may reach the call itself."""

from __future__ import annotations

import os
import threading
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from time import perf_counter
from typing import Any, TypeVar

from graphreplay.common.errors import warn
from graphreplay.querylog.log import LogEntry, Outcome, Writer
from graphreplay.querylog.values import Json, UnloggableError

T = TypeVar("T")
R = TypeVar("R", bound="Recorder")


class Recorder:
    """One log, which stays open for the calls that began while it was recording."""

    def __init__(self, path: str | os.PathLike[str], device: str) -> None:
        self.path, self._writer = Path(path).absolute(), Writer(path, device)
        self._process, self._changed = os.getpid(), threading.Condition()
        self._holds, self._is_open = 0, True
        self._unlogged: Counter[str] = Counter()
        self._failure: OSError | None = None

    def hold(self) -> bool:
        """Keep the log open until `release`. A forked child leaves it to its parent."""
        if os.getpid() != self._process:
            return False
        with self._changed:
            self._holds += self._is_open
            return self._is_open

    def release(self) -> None:
        with self._changed:
            self._holds -= 1
            self._changed.notify_all()

    def write(self, entry: LogEntry) -> None:
        with self._changed:
            if self._failure or not self._is_open:
                return
            try:
                self._writer.write(entry.to_json())
            except OSError as error:
                self._failure = error  # a further line would follow half of this one
            if entry.unlogged:
                self._unlogged[entry.unlogged] += 1

    def close(self) -> None:
        """Wait for the calls that are under way, and warn of whatever the log lacks."""
        if os.getpid() != self._process or not self._is_open:
            return
        with self._changed:
            try:
                self._changed.wait_for(lambda: not self._holds)
            finally:
                self._is_open = False
                with suppress(OSError):  # it only repeats the failure of a write
                    self._writer.close()
        if self._failure:
            warn(f"{self.path} is incomplete, as writing to it failed: {self._failure}")
        for reason, count in self._unlogged.items():
            warn(f"{count:,} of the calls in {self.path} cannot be replayed: {reason}")


@contextmanager
def held(recorders: Sequence[R]) -> Iterator[list[R]]:
    """Those that are still open, kept so."""
    holding = [recorder for recorder in recorders if recorder.hold()]
    try:
        yield holding
    finally:
        for recorder in holding:
            recorder.release()


class LoggedCall:
    """A call on its way into the log."""

    def __init__(self, name: str) -> None:
        self.entry = LogEntry(name, {})
        self._later: dict[str, Callable[[], Json]] = {}

    def note(self, name: str, encoded: Callable[[], Json]) -> None:
        """Note an argument. That comes before the run, after which the caller may change it."""
        with self.or_unlogged():
            if (value := encoded()) is not None:
                self.entry.arguments[name] = value

    def note_later(self, name: str, encoded: Callable[[], Json]) -> None:
        """Note an argument that only the run can read."""
        self._later[name] = encoded

    def run(
        self,
        call: Callable[[], T],
        outcome_of: Callable[[T], Outcome],
        log: Callable[[LogEntry], Any],
    ) -> T:
        """An interrupt leaves no line, as the call then has neither an answer nor an error."""
        started = perf_counter()
        try:
            answer = call()
        except Exception as error:
            log(self._ended(perf_counter() - started, Outcome(type(error).__name__)))
            raise
        seconds, outcome = perf_counter() - started, Outcome()
        with self.or_unlogged():
            outcome = outcome_of(answer)
        log(self._ended(seconds, outcome))
        return answer

    def _ended(self, seconds: float, outcome: Outcome) -> LogEntry:
        for name, encoded in self._later.items():
            self.note(name, encoded)
        return replace(self.entry, seconds=seconds, outcome=outcome)

    @contextmanager
    def or_unlogged(self) -> Iterator[None]:
        """An error in this block only marks the call as one that cannot be replayed."""
        try:
            yield
        except Exception as error:
            reason = str(error) if isinstance(error, UnloggableError) else type(error).__name__
            self.entry = replace(self.entry, unlogged=self.entry.unlogged or reason)
