"""Where a graph's calls learn that they are being recorded. It imports none of the machinery."""

from __future__ import annotations

import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from graphreplay.querylog.recorder import Recorder


class _Thread(threading.local):
    inside = False


class Tap(list["Recorder"]):
    """The recorders of a graph, shared with its queries. As a list it is cheap to find empty."""

    def __init__(self) -> None:
        self._thread = _Thread()

    @contextmanager
    def recording(self, path: str | os.PathLike[str], device: str) -> Iterator[None]:
        from graphreplay.querylog.recorder import Recorder

        self.append(recorder := Recorder(path, device))
        try:
            yield
        finally:
            self.remove(recorder)
            recorder.close()

    def is_listening(self) -> bool:
        """Not within a recorded call, whose replay will make the inner calls again."""
        return not self._thread.inside

    @contextmanager
    def muted(self) -> Iterator[None]:
        before, self._thread.inside = self._thread.inside, True
        try:
            yield
        finally:
            self._thread.inside = before
