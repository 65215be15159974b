"""Columns of strings: what the readers of each type return, and the searches that they share."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from concurrent.futures import Executor
from dataclasses import dataclass
from functools import partial
from typing import TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

Cells: TypeAlias = pa.ChunkedArray

MISSING_WORDS = (
    *("NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "NaT"),
    *("NULL", "null", "None", "-"),
)
"""Null among numbers, dates and booleans. Among strings, NA may be Namibia."""


NULL_MARKER = "\\N"
"""How databases dump a null of any type."""
MOSTLY = 0.6
"""The share of its cells that says what a column is meant to be."""


_MINUS, _ZERO, _NINE = b"-09"
_EXACT = 2**53


class CellError(Exception):
    """A value that cannot be read without guessing. Whoever knows its line reports it."""

    def __init__(self, value: str, problem: str, *options: str) -> None:
        self.value, self.problem, self.options = value, problem, options


@dataclass(frozen=True)
class Outlier:
    """The first of a few cells that keep a column from having the type of the rest."""

    value: str
    unlike: str | None = None
    """What most cells are, as "a date". None for a number that only a string keeps whole."""


@dataclass(frozen=True)
class TypedColumn:
    values: Cells
    convention: str | None = None
    """The decimal mark or the order of dates, if the column can be read in no other way."""
    outlier: Outlier | None = None
    """Why the values are strings, if that may not be meant."""
    currency: str | None = None
    """The sign that the numbers had."""


Ambiguous: TypeAlias = Callable[[set[str]], TypedColumn]
"""Reads a column by what the other columns of its file show, or raises CellError."""

Inference: TypeAlias = TypedColumn | Ambiguous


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


def may_hold_spaces(cells: Cells) -> bool:
    return any(text.view(np.int8).min() <= ord(" ") for text in _texts(cells))


def may_hold(cells: Cells, characters: str) -> bool:
    return any(code in text for text in _texts(cells) for code in characters.encode())


def _texts(cells: Cells) -> Iterator[NDArray[np.uint8]]:
    buffers = (chunk.buffers()[2] for chunk in cells.chunks)
    return (np.frombuffer(data, np.uint8) for data in buffers if data and data.size)


def plain_numbers(cells: Cells, type_: pa.DataType, pool: Executor) -> Cells | None:
    """The fast path: None unless each cell is sure to mean the number that Arrow makes of it."""
    if cells.null_count == len(cells) or _converted(cells.chunk(0)[:100], type_) is None:
        return None
    chunks = list(pool.map(partial(_converted, type_=type_), cells.chunks))
    return None if any(chunk is None for chunk in chunks) else pa.chunked_array(chunks, type_)


def _converted(chunk: pa.Array, type_: pa.DataType) -> pa.Array | None:
    """Arrow also takes 007, +1, 0x1F and nan, and rounds a long integer to a float."""
    if chunk.null_count == len(chunk):
        return chunk.cast(type_)
    _, offsets, data = chunk.buffers()
    bounds = np.frombuffer(offsets, np.int32, len(chunk) + 1, chunk.offset * 4)
    text, is_float = np.frombuffer(data, np.uint8, bounds[-1]), pa.types.is_floating(type_)
    if text.max() > _NINE and not (is_float and (text[text > _NINE] | 32 == ord("e")).all()):
        return None
    firsts = text.take(bounds[:-1], mode="clip")
    odd = np.flatnonzero(firsts <= _ZERO)
    odd = odd[bounds[odd + 1] - bounds[odd] > 1]
    signed = firsts[odd] == _MINUS
    first, second = (text.take(bounds[odd] + signed + n, mode="clip") for n in (0, 1))
    if ((first < _ZERO) | ((first == _ZERO) & ((second != ord(".")) | (not is_float)))).any():
        return None
    try:
        values = chunk.cast(type_)
    except pa.ArrowInvalid:
        return None
    is_rounded = is_float and (np.abs(values.to_numpy(zero_copy_only=False)) >= _EXACT).any()
    return None if is_rounded else values
