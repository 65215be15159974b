"""Numbers and amounts of money as people write them, with either decimal mark and in groups."""

from __future__ import annotations

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

import pyarrow as pa
import pyarrow.compute as pc

from graphreplay.io.files.cells import (
    MOSTLY,
    CellError,
    Cells,
    Inference,
    Outlier,
    TypedColumn,
    first_where,
    first_with,
    first_without,
    matches,
    may_hold,
    share_of,
)
from graphreplay.io.files.options import option

_SPACES = " '\u00a0\u2009\u202f\u2019"
_MINUS = "\u2212"
_OTHER = {".": ",", ",": "."}
_USUAL = {",": ".", ";": ","}
"""The decimal mark that goes with a delimiter."""
_WITH_POINT = {"$", "US$", "£", "¥", "₹", "₩"}
"""The currencies that go with a decimal point."""


def _pattern(mark: str) -> str:
    grouped = rf"[1-9]\d{{0,2}}(?:[{_OTHER[mark]}{_SPACES}]\d{{3}})+"
    lakhs = r"|[1-9]\d?(?:,\d\d)+,\d{3}" * (mark == ".")
    digits = rf"(?:\d+|{grouped}{lakhs})(?:[{mark}]\d*)?|[{mark}]\d+"
    return rf"[-+{_MINUS}]?(?:(?:{digits})(?:[eE][-+]?\d+)?|inf|Inf|INF|Infinity)"


PATTERNS = {mark: _pattern(mark) for mark in _OTHER}
NUMBER = "|".join(PATTERNS.values())
_CODE = r"-?0\d.*|\+\d{7,}"
"""Leading zeros and the plus of a telephone number would be lost."""
_ADDRESS = r"\d{1,3}(?:[ .]\d{3}){2,}"
"""As likely a network address or a serial number as millions."""
_ROUNDED = r"-?(?:\d(?:[.,]\d+)?[eE]\+\d\d|(?:9|[1-9]\d+)\d{15}\.0)"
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


def is_number(cell: str) -> bool:
    return bool(re.fullmatch(NUMBER, cell.strip()))


def read_numbers(
    cells: Cells, decimal: str | None, delimiter: str, currency: str = ""
) -> Inference:
    """Every cell matches NUMBER. They stay strings if one would lose something.

    `currency` is the sign that they had, which shows that they are neither codes nor lists.
    """
    if pc.any(is_code := matches(cells, _CODE)).as_py():
        return _as_strings(cells, is_code)
    mismatches = {mark: first_without(cells, pattern) for mark, pattern in PATTERNS.items()}
    marks = [mark for mark, mismatch in mismatches.items() if mismatch is None]
    if not marks:
        problem = f"has another decimal mark than {mismatches[',']!r} in the same column"
        raise CellError(str(mismatches["."]), problem)
    if not (decimal or currency) and first_without(cells, _ADDRESS) is None:
        first = str(first_with(cells, _ADDRESS))
        raise CellError(first, "may be a number or a code", option("decimal", ","))
    if marks == [","] and delimiter == "," and not (decimal or currency):
        problem = "may have a decimal comma or be a list, in a file that is divided by commas"
        raise CellError(str(mismatches["."]), problem, option("decimal", ","))
    if len(marks) == 1:
        return _typed(cells, marks[0], convention=marks[0])
    if (value := first_with(cells, ".*[.,].*")) is None or decimal:
        return _typed(cells, decimal or ".")
    # Many currencies group by dots, even in a file whose other numbers have a decimal point.
    if currency and (dotted := first_with(cells, r".*\..*")):
        raise _ambiguous(dotted, "as an amount of money")

    def by_conventions(conventions: set[str]) -> TypedColumn:
        seen = conventions & _OTHER.keys()
        has_commas = first_with(cells, ".*,.*") is not None
        if not seen and delimiter == "," and not (has_commas or currency):
            seen = {"."}  # as every program writes it
        if not seen and delimiter != ";" and currency in _WITH_POINT:
            seen = {"."}
        if len(seen) != 1 or _USUAL.get(delimiter, *seen) not in seen:
            raise _ambiguous(value, "and no other number shows the decimal mark")
        return _typed(cells, *seen)

    return by_conventions


def _ambiguous(value: str, reason: str) -> CellError:
    whole, part = value.replace(",", "").replace(".", ""), value.replace(",", ".")
    marks = (option("decimal", mark) for mark in _OTHER)
    return CellError(value, f"may be {whole} or {part}, {reason}", *marks)


def whole_keys(cells: Cells) -> Cells | None:
    """Integers, if they can be spelled again as they were, but for the .0 that pandas adds."""
    if pa.types.is_list(cells.type):
        return None
    if first_without(cells, r"0|-?[1-9]\d*|(?:0|-?[1-9]\d{0,14}|-?[1-8]\d{15})[.,]0") is None:
        return _integers(pc.replace_substring_regex(cells, r"[.,]0$", ""))
    return None


def read_keys(cells: Cells) -> Cells | None:
    """As `whole_keys`, but one that has been rounded is an error."""
    if (integers := whole_keys(cells)) is not None:
        return integers
    if may_hold(cells, "+.") and (value := first_with(cells, _ROUNDED)):
        raise CellError(value, "is a key that was saved as a float, and may have lost digits")
    return None


def normalised(cells: Cells, mark: str) -> Cells:
    """Numbers with this decimal mark, as Arrow parses them."""
    for old, new in ((rf"^\+|[{_OTHER[mark]}{_SPACES}]", ""), (",", "."), (_MINUS, "-")):
        cells = pc.replace_substring_regex(cells, old, new)
    return cells


def _typed(written: Cells, mark: str, convention: str | None = None) -> TypedColumn:
    cells = normalised(written, mark)
    if first_without(cells, r"-?\d+") is None:
        if (integers := _integers(cells)) is None:
            return _as_strings(written, _beyond_64_bits(cells))
        return TypedColumn(integers, convention)
    values = cells.cast(pa.float64())
    is_rounded = pc.and_(matches(cells, r"-?\d+"), pc.greater(pc.abs(values), float(2**53 - 1)))
    overflows = pc.and_(pc.is_inf(values), matches(cells, r".*\d"))
    if pc.any(is_lost := pc.or_(is_rounded, overflows)).as_py():
        return _as_strings(written, is_lost)
    return TypedColumn(values, convention)


def _as_strings(cells: Cells, is_lost: Cells) -> TypedColumn:
    """No cell is an outlier if they seem to be codes: many would lose, or all have one length."""
    is_even = pc.count_distinct(pc.utf8_length(cells)).as_py() == 1
    if is_even or share_of(is_lost) > 1 - MOSTLY:
        return TypedColumn(cells)
    return TypedColumn(cells, outlier=Outlier(str(first_where(cells, is_lost))))


def _beyond_64_bits(integers: Cells) -> Cells:
    """Padded to one width, digits compare as their numbers do. Any with 20 or more is too long."""
    digits = pc.utf8_lpad(pc.utf8_ltrim(integers, "-0"), 20, "0")
    most = pc.if_else(pc.starts_with(integers, "-"), f"0{2**63}", f"0{2**63 - 1}")
    return pc.greater(digits, most)


def _integers(cells: Cells) -> Cells | None:
    try:
        return cells.cast(pa.int64())
    except pa.ArrowInvalid:
        return None


def read_amounts(cells: Cells, decimal: str | None, delimiter: str) -> Inference:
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
    if (outlier := first_where(cells, pc.invert(fits))) is not None:
        return TypedColumn(
            cells, outlier=Outlier(outlier, f"an amount in {currency}" if currency else "a number")
        )

    @contextmanager
    def as_written() -> Iterator[None]:
        try:
            yield
        except CellError as error:
            raise CellError(written(error.value), error.problem, *error.options) from None

    def by_conventions(conventions: set[str]) -> TypedColumn:
        with as_written():
            found = inference if isinstance(inference, TypedColumn) else inference(conventions)
        if found.values.type == pa.string():
            return replace(found, outlier=found.outlier and Outlier(written(found.outlier.value)))
        return replace(found, currency=currency or None)

    with as_written():
        inference = read_numbers(bare, decimal, delimiter, currency)
    return by_conventions(set()) if isinstance(inference, TypedColumn) else by_conventions


def read_negatives(cells: Cells, decimal: str | None, delimiter: str) -> Inference:
    """Ordinary numbers, and some that match NEGATIVE, which may also be pairs or versions.

    They are numbers only if nothing is ambiguous and those have fixed decimals, as in accounts.
    """
    negatives = cells.filter(matches(cells, NEGATIVE))
    as_text = TypedColumn(cells, outlier=Outlier(negatives[0].as_py()))
    decimals = pc.utf8_length(pc.replace_substring_regex(negatives, r".*[.,]", ""))
    if pc.count_distinct(decimals).as_py() > 1:
        return as_text
    try:
        inference = read_amounts(cells, decimal, delimiter)
    except CellError:
        return as_text

    def by_conventions(conventions: set[str]) -> TypedColumn:
        try:
            return inference if isinstance(inference, TypedColumn) else inference(conventions)
        except CellError:
            return as_text

    return inference if isinstance(inference, TypedColumn) else by_conventions
