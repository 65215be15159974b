"""Naming the machine that figures came from."""

from __future__ import annotations

import os
import platform
import re
from contextlib import suppress
from pathlib import Path

from graphreplay.common.threads import usable_cores


def describe(device: str) -> str:
    """The card or processor behind a `Graph.device`."""
    if device == "cpu":
        return f"{_processor()}, {usable_cores()} cores"
    import cupy

    index = int(device.partition(":")[2] or 0)
    return str(cupy.cuda.runtime.getDeviceProperties(index)["name"].decode())


def thread_counts() -> list[int]:
    """Those worth trying for a peer, the most first."""
    cores = usable_cores()
    return sorted({min(threads, cores) for threads in (1, 2, 4, cores)}, reverse=True)


def memory() -> int:
    """The machine's, in bytes."""
    return os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")


def _processor() -> str:
    with suppress(OSError):
        if found := re.search(r"model name\s*: (.+)", Path("/proc/cpuinfo").read_text()):
            return found[1]
    return platform.processor() or platform.machine()
