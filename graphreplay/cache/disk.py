"""The disk cache. Its files hold code, so the directory and each file are checked before use."""

from __future__ import annotations

import hashlib
import os
import re
import stat
import tempfile
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path

from graphreplay.common.errors import warn

VARIABLE = "GRAPHREPLAY_CACHE_DIR"
MOST_BYTES = 256 << 20

_ENTRY = re.compile(r"[0-9a-f]{64}\.(kernels|tables)")
_DRAFT = re.compile(r"[0-9a-f]{64}\.\w+\.draft")
_ABANDONED_AFTER = 3600
_DIGEST_SIZE = hashlib.sha256().digest_size
_CHECKS_PER_FILL = 16

_unchecked: dict[Path, int] = {}
"""The bytes that this process has written to a directory since it last listed it."""


def cache_directory() -> Path | None:
    """Create the directory if need be. Returns None if it cannot be used; queries still run."""
    try:
        home = os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache"
        path = Path(os.environ.get(VARIABLE) or Path(home, "graphreplay")).expanduser().absolute()
        path.mkdir(mode=0o700, parents=True, exist_ok=True)
        status = path.stat()
    except (OSError, RuntimeError):
        return None
    if not is_private(status):
        fault = "Other users can write to" if status.st_uid == os.getuid() else "Another user owns"
        warn(f"{fault} {path}, so kernels are not cached there. Set {VARIABLE}.")
        return None
    return path


def is_private(status: os.stat_result) -> bool:
    """What is in the cache gets executed, so nobody else may be able to write it."""
    return status.st_uid == os.getuid() and not status.st_mode & (stat.S_IWGRP | stat.S_IWOTH)


def fetch(kind: str, inputs: Sequence[str], make: Callable[[], bytes]) -> bytes:
    """What `make` gives, which must depend on `inputs` alone. No fault of the disk is an error."""
    directory = cache_directory()
    if directory is None:
        return make()
    key = hashlib.sha256("\0".join(inputs).encode(errors="surrogatepass")).hexdigest()
    path = directory / f"{key}.{kind}"
    with suppress(OSError):
        if (content := _read(path)) is not None:
            return content
    content = make()
    with suppress(OSError):
        _make_room(directory, len(content))
        _write(path, content)
    return content


def listed(directory: Path, names: re.Pattern[str] = _ENTRY) -> dict[Path, os.stat_result]:
    """Only files with names like ours: the directory may be one that has the user's own too."""
    found = {}
    for path in directory.iterdir():
        with suppress(FileNotFoundError):  # another process is clearing the cache
            if names.fullmatch(path.name) and not stat.S_ISDIR((status := path.lstat()).st_mode):
                found[path] = status
    return found


def _digest(path: Path, content: bytes) -> bytes:
    """It covers the name, so that one entry cannot pass for another."""
    return hashlib.sha256(path.name.encode() + content).digest()


def _read(path: Path) -> bytes | None:
    with os.fdopen(os.open(path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK), "rb") as file:
        # The open file is what counts, as the directory may have been swapped since it was checked.
        status = os.fstat(file.fileno())
        if not (stat.S_ISREG(status.st_mode) and is_private(status)):
            return None
        digest, content = file.read(_DIGEST_SIZE), file.read(MOST_BYTES)
        with suppress(OSError):  # most file systems do not note every read by themselves
            os.utime(file.fileno(), ns=(time.time_ns(), status.st_mtime_ns))
    return content if digest == _digest(path, content) else None


def _write(path: Path, content: bytes) -> None:
    descriptor, name = tempfile.mkstemp(".draft", f"{path.stem}.", path.parent)
    try:
        with os.fdopen(descriptor, "wb") as file:
            file.write(_digest(path, content) + content)
        Path(name).replace(path)
    finally:
        Path(name).unlink(missing_ok=True)


def _make_room(directory: Path, nbytes: int) -> None:
    """Remove the least recently used. Listing is slow, so this leaves room for a while."""
    slack = MOST_BYTES // _CHECKS_PER_FILL
    _unchecked[directory] = _unchecked.get(directory, slack) + nbytes + _DIGEST_SIZE
    if _unchecked[directory] <= slack:
        return
    _unchecked[directory] = 0
    for path, status in listed(directory, _DRAFT).items():
        if status.st_mtime < time.time() - _ABANDONED_AFTER:
            path.unlink(missing_ok=True)
    room = MOST_BYTES - slack - nbytes - _DIGEST_SIZE
    for path, status in sorted(listed(directory).items(), key=lambda item: -item[1].st_atime_ns):
        if (room := room - status.st_size) < 0:
            path.unlink(missing_ok=True)
