"""The shapes in memory, and the kernels on disk."""

from __future__ import annotations

from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from graphreplay.common.text import counted, size, visible
from graphreplay.display.page import Block, Cell, Line, Page, TextTable, figure

if TYPE_CHECKING:
    from graphreplay.cache.control import CacheInfo, ShapeInfo

_ROWS, _QUERY = 30, 110


def cache_page(info: CacheInfo) -> Page:
    held = f"{info.entries:,} of {counted(info.max_entries, 'shape')}"
    title = f"Cache: {held}, {size(info.bytes)} of {size(info.max_bytes)}"
    blocks: list[Block] = [Line(title, is_heading=True)]
    if rows := [_row(shape) for shape in info.shapes[:_ROWS]]:
        blocks.append(TextTable(["Hits", "Size", "Device", "Kind", "Shape"], rows))
    if len(info.shapes) > _ROWS:
        blocks.append(Line(f"and {len(info.shapes) - _ROWS:,} more, in .shapes"))
    uses = [
        counted(info.hits, "hit"),
        counted(info.misses, "miss", "misses"),
        counted(info.evictions, "eviction"),
    ]
    disk = "Nothing is kept on disk"
    if info.directory:
        files = counted(info.disk_entries, "file")
        disk = f"On disk: {files}, {size(info.disk_bytes)}, in {_from_home(info.directory)}"
    return Page([*blocks, Line(" · ".join(uses)), Line(disk)])


def _from_home(folder: Path) -> str:
    """Notebooks are shared with their outputs, which need not name the user."""
    with suppress(RuntimeError, ValueError):  # there is no home, or it lies elsewhere
        folder = "~" / folder.relative_to(Path.home())
    return visible(str(folder), 200)


def _row(shape: ShapeInfo) -> list[Cell]:
    text = " ".join((shape.query or shape.plan)[: 20 * _QUERY].split())
    return [
        figure(shape.hits),
        Cell(size(shape.bytes), is_number=True),
        *map(Cell, (shape.device, shape.kind, visible(text, _QUERY))),
    ]
