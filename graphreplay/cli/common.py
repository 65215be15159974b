"""What the commands share."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import contextmanager
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from graphreplay import DataError, QueryError
from graphreplay.bench.timing import BenchError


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


@contextmanager
def plain_errors() -> Iterator[None]:
    """End with one message, and no traceback, on an error that is the user's to act on."""
    try:
        yield
    except BrokenPipeError:
        raise  # Typer ends quietly when the reader of a pipe has left
    except (QueryError, DataError, BenchError, OSError) as error:
        typer.echo(f"{type(error).__name__}: {error}", err=True)
        raise typer.Exit(1) from None
