"""A line that says what a long load or compile is doing, for as long as it lasts."""

from __future__ import annotations

import contextvars
import os
import shutil
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

VARIABLE = "GRAPHREPLAY_PROGRESS"

_DELAY, _INTERVAL = 1.0, 0.25

Show = Callable[[str], None]
"""Replaces the line. An empty text removes it."""

_titles: list[list[str]] = []
"""The title and step of each block that the main thread is in. One line shows the innermost."""


@contextmanager
def progress(title: str) -> Iterator[Callable[[str], None]]:
    """Show `title` if the block takes long and someone is watching. It gives a way to name steps.

    Work on other threads shows nothing, as it would write over whatever the user is doing.
    """
    if threading.current_thread() is not threading.main_thread() or not (show := _screen()):
        yield lambda step: None
        return
    own, done = [title], threading.Event()

    def step(name: str) -> None:
        own[1:] = [name]

    # The context tells a kernel which cell the output belongs to.
    ticker = threading.Thread(
        target=contextvars.copy_context().run, args=(_tick, show, done), daemon=True
    )
    try:
        _titles.append(own)
        if len(_titles) == 1:
            ticker.start()
        yield step
    finally:
        done.set()
        _titles.pop()
        if ticker.is_alive():
            ticker.join()


def _tick(show: Show, done: threading.Event) -> None:
    started = time.monotonic()
    if done.wait(_DELAY):
        return
    from graphreplay.common.text import visible

    with suppress(OSError, ValueError):  # the terminal has gone
        while not done.is_set():
            for parts in _titles[-1:]:
                show(f"{visible(': '.join(parts), 60)} ... {time.monotonic() - started:.0f} s")
            done.wait(_INTERVAL)
        show("")


def _screen() -> Show | None:
    if os.environ.get(VARIABLE, "").lower() in ("0", "false", "no", "off"):
        return None
    shell = getattr(sys.modules.get("IPython"), "get_ipython", lambda: None)()
    if hasattr(shell, "kernel"):
        return _Cell(shell).show
    # Whoever has replaced the stream, as Rich does for a live display, is drawing there already.
    stream = sys.stderr
    if stream is sys.__stderr__ and stream and not stream.closed and stream.isatty():
        return None if os.environ.get("TERM") == "dumb" else _on_terminal
    return None


def _on_terminal(text: str) -> None:
    sys.stderr.write(f"\r\x1b[K{text[: shutil.get_terminal_size().columns - 1]}\r")
    sys.stderr.flush()


class _Cell:
    """One output of a notebook's cell, which is updated in place."""

    def __init__(self, shell: Any) -> None:
        self._publisher, self._name = shell.display_pub, os.urandom(16).hex()
        self._shown: str | None = None

    def show(self, text: str) -> None:
        if text != (self._shown or ""):
            data = {"text/plain": text} if text else {}
            is_update, self._shown = self._shown is not None, text
            self._publisher.publish(data, transient={"display_id": self._name}, update=is_update)
