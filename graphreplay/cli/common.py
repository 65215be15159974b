"""What the commands share: options, and errors in their own terms."""

from __future__ import annotations

import json
import os
import re
import shlex
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from graphreplay.common.errors import DataError, QueryError

CONTROLS = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
"""What a terminal would obey, and not show."""
_STRING = r'"(?:[^"\\]|\\.)*"'
_OPTION = re.compile(rf"Csv\(\.\.\., (\w+)=(\d+|{_STRING}|\[(?:{_STRING}|, )*\])\)")
_DROP = 'Pass dangling="drop"'
_ENDS, _KEY = "source= and target=", "key=, or node= in from_frames"
_OPEN, _FRAMES = "with Graph.open", "to Graph.from_frames"
_LABELS = "with source_label and target_label"


class Device(StrEnum):
    AUTO = "auto"
    CPU = "cpu"
    CUDA = "cuda"


DeviceOption = Annotated[
    Device, typer.Option(help="Where queries run. 'auto' takes a GPU if one works.")
]


def check_writable(file: Path | None, option: str) -> None:
    """Find out before a long run, and not after it."""
    if file and not os.access(file if file.exists() else file.parent, os.W_OK):
        raise typer.BadParameter(f"cannot write to {file}", param_hint=option)


def say_step(step: str) -> None:
    # A spinner's thread would take the GIL in the middle of timings.
    typer.secho(f"{step} ...", err=True, dim=True)


@contextmanager
def blame(option: str) -> Iterator[None]:
    """Report a ValueError as a fault in this option."""
    try:
        yield
    except ValueError as error:
        raise typer.BadParameter(str(error), param_hint=option) from None


def escape_controls(text: str, keep: str = "") -> str:
    return CONTROLS.sub(lambda found: found[0] if found[0] in keep else ascii(found[0])[1:-1], text)


@contextmanager
def plain_errors(*others: type[Exception], advise: Callable[[str], str] = str) -> Iterator[None]:
    """End with one message, and no traceback, on an error that is the user's to act on.

    `advise` puts this command's own options in the place of Python's.
    """

    def say(kind: str, message: object) -> None:
        typer.echo(escape_controls(f"{kind}: {advise(str(message))}", keep="\n"), err=True)

    kinds: tuple[type[Exception], ...] = (QueryError, DataError, OSError, MemoryError, *others)
    try:
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_, **__: say("Warning", message)
            yield
    except (BrokenPipeError, typer.BadParameter, typer.Exit):
        raise  # Typer reports these, and ends quietly when the reader of a pipe has left
    except kinds as error:
        say(type(error).__name__, error)
        raise typer.Exit(1) from None


def as_flags(message: str) -> str:
    """With command-line flags in place of the Python options that it advises."""
    message = message.replace(_DROP, "Give --dangling drop")
    message = message.replace(_ENDS, "--source and --target, or a manifest's source and target")
    message = message.replace(_KEY, "--key, or a manifest's key")
    message = message.replace(_OPEN, "with --graph").replace(_FRAMES, "to --nodes or --edges")
    return _OPTION.sub(_flag, message.replace(_LABELS, f"{_LABELS}, in a manifest"))


def as_fields(message: str) -> str:
    """Likewise, with the fields of a manifest."""
    message = message.replace(_DROP, 'Set dangling = "drop" in the manifest')
    message = message.replace(_ENDS, "the manifest's fields source and target")
    message = message.replace(_KEY, "the manifest's field key")
    return _OPTION.sub(r"the manifest's field \1 = \2", message)


def _flag(found: re.Match[str]) -> str:
    name, value = found[1].replace("_", "-").replace("nulls", "null"), json.loads(found[2])
    word = ",".join(value) if isinstance(value, list) else str(value).replace("\t", "tab")
    return f"--{name} {shlex.quote(word)}"
