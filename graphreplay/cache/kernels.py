"""Compiled kernels on disk, shared between processes."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path

from graphreplay.cache import disk
from graphreplay.cache.disk import cache_directory
from graphreplay.common.errors import warn

_KIND = "kernels"


def fetch(source: str, toolchain: Sequence[str], compile_: Callable[[], bytes]) -> bytes:
    """The image of `source`. `toolchain` names the compiler, its options and the architecture."""
    return disk.fetch(_KIND, [*toolchain, source], compile_)


def stored() -> dict[Path, int]:
    """Each file, with its size."""
    found = {}
    if directory := cache_directory():
        with suppress(OSError):
            found = disk.listed(directory)
    return {path: status.st_size for path, status in found.items() if path.suffix == f".{_KIND}"}


def remove_all() -> None:
    try:
        for path in stored():
            path.unlink(missing_ok=True)
    except OSError as error:
        warn(f"The kernels on disk could not be removed: {error}")
