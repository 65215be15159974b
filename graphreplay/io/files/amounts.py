"""Amounts of money, which are numbers if they all carry the same currency sign."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

import pyarrow as pa
import pyarrow.compute as pc

from graphreplay.io.files.numbers import NUMBER, read_numbers
from graphreplay.io.files.spelling import (
    CellError,
    Cells,
    Reading,
    Stray,
    Typed,
    first_where,
    matches,
)

_SIGN = r"(?:[A-Z]{0,3}\$|\p{Sc})"
_GAP = r"\p{Zs}*"
_BARE = rf"(?:{NUMBER}|\((?:{NUMBER})\)|(?:{NUMBER})?-)"
"""Accounts put a negative amount in brackets or before its minus, and write a dash for zero."""
NEGATIVE = r"\(\d[\d.,]*[.,]\d+\)|\d[\d.,]*[.,]\d+-"
"""With no currency sign, only a mark tells such an amount from a footnote or a grade."""
_SIGNED = rf"{_SIGN}{_GAP}{_BARE}|{_BARE}{_GAP}{_SIGN}"
AMOUNT = rf"{_SIGNED}|[-+\x{{2212}}]{_GAP}{_SIGN}{_GAP}(?:{NUMBER})|\((?:{_SIGNED})\)"
_TO_NUMBER = (
    (rf"^\+|{_GAP}{_SIGN}{_GAP}", ""),
    ("^-$", "0"),
    (r"^\((.*)\)$|^(.*)-$", r"-\1\2"),
)


def read_amounts(cells: Cells, decimal: str | None, delimiter: str) -> Reading:
    """They stay strings unless all have the same sign, or none has any."""
    signs = pc.struct_field(pc.extract_regex(cells, f"(?P<sign>{_SIGN})"), "sign")
    currency, bare = first_where(signs, signs.is_valid()) or "", cells
    for old, new in _TO_NUMBER:
        bare = pc.replace_substring_regex(bare, old, new)

    def written(number: str) -> str:
        return str(first_where(cells, pc.equal(bare, number)))

    fits = matches(bare, NUMBER)
    if currency:
        fits = pc.and_kleene(pc.and_(fits, matches(cells, AMOUNT)), pc.equal(signs, currency))
    if (stray := first_where(cells, pc.invert(fits))) is not None:
        return Typed(
            cells, stray=Stray(stray, f"an amount in {currency}" if currency else "a number")
        )

    @contextmanager
    def blame() -> Iterator[None]:
        try:
            yield
        except CellError as error:
            raise CellError(written(error.value), error.problem, *error.options) from None

    def by_other_columns(shown: set[str]) -> Typed:
        with blame():
            found = reading if isinstance(reading, Typed) else reading(shown)
        if found.values.type == pa.string():
            return replace(found, stray=found.stray and Stray(written(found.stray.value)))
        return replace(found, currency=currency or None)

    with blame():
        reading = read_numbers(bare, decimal, delimiter, currency)
    return by_other_columns(set()) if isinstance(reading, Typed) else by_other_columns


def read_negatives(cells: Cells, decimal: str | None, delimiter: str) -> Reading:
    """Ordinary numbers, and some that match NEGATIVE, which may also be pairs or versions.

    They stay strings in any doubt, and unless the negatives have fixed decimals, as in accounts.
    """
    negatives = cells.filter(matches(cells, NEGATIVE))
    as_text = Typed(cells, stray=Stray(negatives[0].as_py()))
    decimals = pc.utf8_length(pc.replace_substring_regex(negatives, r".*[.,]", ""))
    if pc.count_distinct(decimals).as_py() > 1:
        return as_text
    try:
        reading = read_amounts(cells, decimal, delimiter)
    except CellError:
        return as_text

    def by_other_columns(shown: set[str]) -> Typed:
        try:
            return reading if isinstance(reading, Typed) else reading(shown)
        except CellError:
            return as_text

    return reading if isinstance(reading, Typed) else by_other_columns
