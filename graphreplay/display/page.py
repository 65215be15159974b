"""Lines, tables and pictures, as HTML for a notebook or as text for a terminal."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from graphreplay.common.drawing import Drawing, html_of
from graphreplay.common.markup import NO_MATH, element, prose
from graphreplay.common.text import columns_of

_UNBROKEN = 30


class TableCell(NamedTuple):
    """One line of text that has been made `visible`."""

    text: str
    is_number: bool = False
    is_faint: bool = False


def number_cell(number: int | None) -> TableCell:
    return TableCell("" if number is None else f"{number:,}", is_number=True)


@dataclass(frozen=True)
class Line:
    words: str
    is_heading: bool = False

    def html(self) -> str:
        look = "font-weight:bold" if self.is_heading else "opacity:0.7;font-size:12px"
        return element("div", prose(self.words), style=f"{look};margin:4px 0")

    def text(self) -> str:
        return self.words


@dataclass(frozen=True)
class TextTable:
    headers: Sequence[str]
    rows: Sequence[Sequence[TableCell]]

    def html(self) -> str:
        """Styles are inline, as those are all that an untrusted notebook keeps."""
        alignments = ["right" if right else "left" for right in self._numeric()]

        def row(tag: str, cells: Sequence[TableCell]) -> str:
            return element(
                "tr", *(self._cell(tag, *pair) for pair in zip(cells, alignments, strict=True))
            )

        head = element("thead", row("th", [*map(TableCell, self.headers)]))
        body = element("tbody", *(row("td", cells) for cells in self.rows))
        table = element("table", head, body, style="margin:4px 0;table-layout:auto")
        return element("div", table, style="overflow-x:auto")

    def _cell(self, tag: str, cell: TableCell, alignment: str) -> str:
        spaces = "pre-wrap;min-width:16em" if len(cell.text) > _UNBROKEN else "pre"
        style = f"text-align:{alignment};white-space:{spaces};padding:3px 8px"
        if cell.is_faint:
            return element(tag, element("i", prose(cell.text), style="opacity:0.55"), style=style)
        return element(tag, prose(cell.text), style=style)

    def text(self) -> str:
        lines = [self.headers, *([cell.text for cell in row] for row in self.rows)]
        widths = [max(map(columns_of, column)) for column in zip(*lines, strict=True)]
        numeric = self._numeric()

        def padded(text: str, width: int, right: bool) -> str:
            gap = " " * (width - columns_of(text))
            return gap + text if right else text + gap

        return "\n".join("  ".join(map(padded, line, widths, numeric)).rstrip() for line in lines)

    def _numeric(self) -> list[bool]:
        columns = ([row[n] for row in self.rows] for n in range(len(self.headers)))
        return [{c.is_number for c in column if not c.is_faint} == {True} for column in columns]


@dataclass(frozen=True)
class Picture:
    """It is drawn only for a page that can show it, and may turn out not to be worth showing."""

    draw: Callable[[], Drawing | Line | None]

    def html(self) -> str:
        drawn = self.draw()
        return html_of(drawn) if isinstance(drawn, Drawing) else drawn.html() if drawn else ""

    def text(self) -> str:
        return ""


Block = Line | TextTable | Picture


@dataclass(frozen=True)
class Page:
    blocks: Sequence[Block]

    def html(self) -> str:
        return element("div", *(block.html() for block in self.blocks), class_=NO_MATH)

    def text(self) -> str:
        return "\n".join(filter(None, (block.text() for block in self.blocks)))
