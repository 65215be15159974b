"""What the readers of numbers and of dates share."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeAlias

import pyarrow as pa
import pyarrow.compute as pc

Cells: TypeAlias = pa.ChunkedArray


class CellError(Exception):
    """A value that cannot be read without guessing. Whoever knows its line reports it."""

    def __init__(self, value: str, problem: str, *options: str) -> None:
        self.value, self.problem, self.options = value, problem, options


@dataclass(frozen=True)
class Stray:
    """The first of a few cells that keep a column from having the type of the rest."""

    value: str
    unlike: str | None = None
    """What most cells are, as "a date". None for a number that only a string keeps whole."""


@dataclass(frozen=True)
class Typed:
    values: Cells
    shows: str | None = None
    """The decimal mark or the order of dates, if the column can be read in no other way."""
    stray: Stray | None = None
    """Why the values are strings, if that may not be meant."""
    currency: str | None = None
    """The sign that the numbers had."""


Undecided: TypeAlias = Callable[[set[str]], Typed]
"""Reads a column by what the other columns of its file show, or raises CellError."""

Reading: TypeAlias = Typed | Undecided

MOSTLY = 0.6
"""The share of its cells that says what a column is meant to be."""


def matches(cells: Cells, pattern: str) -> Cells:
    return pc.match_substring_regex(cells, f"^(?:{pattern})$")


def without(cells: Cells, nulls: tuple[str, ...]) -> Cells:
    is_null = pc.is_in(cells, pa.array(nulls))
    return pc.if_else(is_null, None, cells) if pc.any(is_null).as_py() else cells


def share_of(mask: Cells) -> float:
    return float(pc.mean(mask.cast(pa.int8())).as_py() or 0)


def first_with(cells: Cells, pattern: str) -> str | None:
    return first_where(cells, matches(cells, pattern))


def first_without(cells: Cells, pattern: str) -> str | None:
    head = cells[:1000]  # most columns that differ do so at once
    found = first_where(head, pc.invert(matches(head, pattern)))
    return first_where(cells, pc.invert(matches(cells, pattern))) if found is None else found


def first_where(cells: Cells, mask: Cells) -> str | None:
    row = pc.index(mask, True).as_py()
    return None if row < 0 else str(cells[row].as_py())
