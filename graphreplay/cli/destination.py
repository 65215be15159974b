"""Writing a file so that no input is lost, and no reader sees half of it."""

from __future__ import annotations

import os
import shutil
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

import typer

from graphreplay.cli.common import check_writable


def check_output(file: Path | None, option: str, inputs: Iterable[Path]) -> None:
    check_writable(file, option)
    if file is None or _is_stream(file):
        return
    for other in filter(Path.exists, inputs):
        if file.exists() and file.samefile(other):
            problem = f"it would overwrite {file}, which is an input"
            raise typer.BadParameter(problem, param_hint=option)
        if file.resolve().is_relative_to(other.resolve()):
            problem = f"it would become part of the folder {other}, which is an input"
            raise typer.BadParameter(problem, param_hint=option)


@contextmanager
def replacing(file: Path) -> Iterator[BinaryIO]:
    if _is_stream(file):
        with file.open("ab") as stream:
            yield stream
        return
    file = file.resolve()
    with tempfile.TemporaryDirectory(prefix=".graphreplay-", dir=file.parent) as folder:
        with (draft := Path(folder, file.name)).open("wb") as stream:
            yield stream
            stream.flush()
            os.fsync(stream.fileno())
        if file.exists():
            shutil.copymode(file, draft)
        draft.replace(file)


def _is_stream(file: Path) -> bool:
    """A pipe or a device, which cannot be replaced."""
    return file.exists() and (not file.is_file() or file.parent in (Path("/dev"), Path("/dev/fd")))
