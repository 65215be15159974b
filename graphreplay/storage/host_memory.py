"""How much more of the host's memory this process can take."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

_PROC, _GROUPS = Path("/proc"), Path("/sys/fs/cgroup")
# By the controllers that /proc/self/cgroup names: the file with the limit, and the figure in
# memory.stat of what cannot be reclaimed. Version 2 names none.
_VERSIONS = {"": ("memory.max", "anon"), "memory": ("memory.limit_in_bytes", "total_rss")}


def free_bytes() -> int:
    """In a container or a batch job, that is far less than the machine has."""
    try:
        free = 1024 * _figures(_PROC / "meminfo")["MemAvailable:"]
    except (OSError, KeyError):
        free = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    with suppress(OSError):
        free = min([free, *_room_in_groups()])
    return max(0, free)


def _room_in_groups() -> Iterator[int]:
    for line in (_PROC / "self" / "cgroup").read_text().splitlines():
        _, controllers, path = line.split(":", 2)
        if controllers in _VERSIONS:
            limit, used = _VERSIONS[controllers]
            own = Path(path.lstrip("/"))
            for folder in (_GROUPS / controllers / group for group in (own, *own.parents)):
                with suppress(OSError, KeyError, ValueError):  # "max" stands for no limit
                    yield int((folder / limit).read_text()) - _figures(folder / "memory.stat")[used]


def _figures(path: Path) -> dict[str, int]:
    return {name: int(value) for name, value, *_ in map(str.split, path.read_text().splitlines())}
