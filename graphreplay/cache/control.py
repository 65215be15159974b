"""What users can see of the caches, and do to them."""

from __future__ import annotations

from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from graphreplay.cache import kernels
from graphreplay.cache.disk import cache_directory
from graphreplay.cache.shapes import SHAPES
from graphreplay.common.hooks import Displayable


@dataclass(frozen=True, slots=True)
class ShapeInfo:
    """One query shape in memory."""

    query: str | None
    """The first Cypher text that had it; None for GFQL, and for a queue of tasks."""
    plan: str
    """The names of its operators."""
    kind: Literal["query", "batch", "tasks"]
    device: str
    hits: int
    bytes: int


@dataclass(frozen=True, slots=True)
class CacheInfo(Displayable):
    """The state of the caches. Counts run from the start of the process or the last `clear`."""

    entries: int
    """Query shapes held in memory."""
    bytes: int
    """Their compiled code, and an estimate for their captured graphs."""
    max_entries: int
    max_bytes: int
    hits: int
    """Runs that found their shape in memory."""
    misses: int
    evictions: int
    directory: Path | None
    """Where compiled kernels are kept; None if there is no usable place."""
    disk_entries: int
    disk_bytes: int
    shapes: tuple[ShapeInfo, ...] = field(default=(), repr=False, compare=False)
    """Those in memory, with the most hits first."""


def info() -> CacheInfo:
    """Describe the caches."""
    sizes, entries = kernels.stored().values(), (entry for _, entry in SHAPES.items())
    shapes = [ShapeInfo(one.text, *one.describe(), one.hits, one.nbytes) for one in entries]
    return CacheInfo(
        entries=len(SHAPES),
        bytes=SHAPES.nbytes,
        max_entries=SHAPES.max_entries,
        max_bytes=SHAPES.max_bytes,
        hits=SHAPES.hits,
        misses=SHAPES.misses,
        evictions=SHAPES.evictions,
        directory=cache_directory(),
        disk_entries=len(sizes),
        disk_bytes=sum(sizes),
        shapes=tuple(sorted(shapes, key=lambda shape: -shape.hits)),
    )


def clear(*, disk: bool = False) -> None:
    """Forget every captured shape and free scratch memory; with `disk`, remove kernels too.

    Graphs, prepared queries and results all stay usable.
    """
    SHAPES.clear()
    if disk:
        kernels.remove_all()
