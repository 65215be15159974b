"""The directory of the disk cache."""

from __future__ import annotations

import os
import stat
from pathlib import Path

from graphreplay.common.errors import warn

VARIABLE = "GRAPHREPLAY_CACHE_DIR"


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
