"""Users' data and our own measurements as short, printable text."""

from __future__ import annotations

import re
import unicodedata

# Controls, what XML forbids, and the marks that reorder or break the text around them.
_HIDDEN = re.compile(
    r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufeff\ufffe\uffff]"
)


def visible(text: str, most: int) -> str:
    """One line of at most `most` characters, with those that would not show as their escapes."""
    shown = _HIDDEN.sub(lambda found: ascii(found[0])[1:-1], text[: most + 1])
    return shown if len(shown) <= most else shown[: most - 1] + "…"


def columns_of(text: str) -> int:
    """The cells that it takes on a terminal."""
    if text.isascii():
        return len(text)
    shown = (c for c in text if not unicodedata.combining(c))
    return sum(1 + (unicodedata.east_asian_width(c) in "WF") for c in shown)


def counted(number: int, noun: str, plural: str = "") -> str:
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"


def duration(seconds: float, digits: int = 2) -> str:
    """In the unit that suits, with decimals only to make up so many digits."""
    for unit, size in (("µs", 1e-6), ("ms", 1e-3)):
        if seconds < 999.5 * size:
            return f"{_rounded(seconds / size, digits)} {unit}"
    return f"{_rounded(seconds, digits)} s"


def size(nbytes: int) -> str:
    for power, unit in ((30, "GiB"), (20, "MiB"), (10, "KiB")):
        if nbytes >> power:
            return f"{_rounded(nbytes / 2**power)} {unit}"
    return counted(nbytes, "byte")


def _rounded(number: float, digits: int = 2) -> str:
    decimals = sum(round(number, digits - whole) < 10**whole for whole in range(1, digits))
    return f"{number:,.{decimals}f}"
