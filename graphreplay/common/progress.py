"""A line that says what a long load or compile is doing, for as long as it lasts."""

from __future__ import annotations

import contextvars
import os
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from typing import Any

from graphreplay.common.text import visible

VARIABLE = "GRAPHREPLAY_PROGRESS"

_DELAY, _INTERVAL = 1.0, 0.25

_Show = Callable[[Iterator[str]], None]
"""Replaces the line with each text in turn, and then removes it."""

_titles: list[list[str]] = []
"""The title and step of each block that the main thread is in. One line shows the innermost."""


@contextmanager
def progress(title: str) -> Iterator[Callable[[str], None]]:
    """Show `title` if the block takes long and someone is watching. It gives a way to name steps.

    Work on other threads shows nothing, as it would write over whatever the user is doing.
    """
    if threading.current_thread() is not threading.main_thread():
        yield lambda step: None
        return
    own, done, ticker = [title], threading.Event(), None

    def step(name: str) -> None:
        own[1:] = [name]

    try:
        _titles.append(own)
        if len(_titles) == 1 and (show := _screen()):
            # The context tells a notebook which cell the output belongs to.
            run = contextvars.copy_context().run
            (ticker := threading.Thread(target=run, args=(_tick, show, done), daemon=True)).start()
        yield step
    finally:
        done.set()
        _titles.pop()
        if ticker and ticker.is_alive():
            ticker.join()


def _tick(show: _Show, done: threading.Event) -> None:
    started = time.monotonic()

    def texts() -> Iterator[str]:
        while not done.is_set():
            for parts in _titles[-1:]:
                yield f"{visible(': '.join(parts), 60)} ... {time.monotonic() - started:.0f} s"
            done.wait(_INTERVAL)

    if not done.wait(_DELAY):
        with suppress(OSError, ValueError):  # the terminal has gone
            show(texts())


def _screen() -> _Show | None:
    if os.environ.get(VARIABLE, "").lower() in ("0", "false", "no", "off"):
        return None
    shell: Any = getattr(sys.modules.get("IPython"), "get_ipython", lambda: None)()
    if hasattr(shell, "kernel"):
        return partial(_in_notebook, shell.display_pub)
    # Whoever has replaced the stream, as Rich does for a live display, is drawing there already.
    stream = sys.stderr
    is_terminal = stream is sys.__stderr__ and stream and not stream.closed and stream.isatty()
    return _on_terminal if is_terminal else None


def _on_terminal(texts: Iterator[str]) -> None:
    # Only slow work pays for these imports.
    from rich.console import Console
    from rich.live import Live
    from rich.text import Text

    if (console := Console(stderr=True)).is_interactive:
        with Live(
            console=console,
            auto_refresh=False,
            transient=True,
            redirect_stdout=False,
            redirect_stderr=False,
        ) as live:
            for text in texts:
                live.update(Text(text, no_wrap=True), refresh=True)


def _in_notebook(publisher: Any, texts: Iterator[str]) -> None:
    """Rich would need ipywidgets here."""
    publish = partial(publisher.publish, transient={"display_id": os.urandom(16).hex()})
    for number, text in enumerate(texts):
        publish({"text/plain": text}, update=number > 0)
    publish({}, update=True)
