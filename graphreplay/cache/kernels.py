"""Compiled kernels on disk, shared between processes."""

from __future__ import annotations

import hashlib
import tempfile
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path

from graphreplay.cache.directory import cache_directory

_SUFFIX = ".kernels"
_DIGEST_SIZE = hashlib.sha256().digest_size


def fetch(source: str, toolchain: Sequence[str], compile_: Callable[[], bytes]) -> bytes:
    """The image of `source`. `toolchain` names the compiler, its options and the architecture."""
    directory = cache_directory()
    if directory is None:
        return compile_()
    key = hashlib.sha256("\0".join([*toolchain, source]).encode()).hexdigest()
    path = directory / f"{key}{_SUFFIX}"
    with suppress(OSError):
        stored = path.read_bytes()
        # The digest comes first, so that a damaged image is compiled again and never loaded.
        if stored[:_DIGEST_SIZE] == hashlib.sha256(image := stored[_DIGEST_SIZE:]).digest():
            return image
    image = compile_()
    with suppress(OSError), tempfile.TemporaryDirectory(dir=directory) as folder:
        draft = Path(folder, path.name)
        draft.write_bytes(hashlib.sha256(image).digest() + image)
        draft.replace(path)
    return image


def _stored() -> list[Path]:
    directory = cache_directory()
    return list(directory.glob(f"*{_SUFFIX}")) if directory else []


def stored_sizes() -> list[int]:
    sizes = []
    for path in _stored():
        with suppress(FileNotFoundError):  # another process is clearing the cache
            sizes.append(path.stat().st_size)
    return sizes


def remove_all() -> None:
    for path in _stored():
        path.unlink(missing_ok=True)
