"""The values of numbers, strings and names, as they are written."""

from __future__ import annotations

import math
import re
from collections.abc import Iterator
from contextlib import suppress
from decimal import Decimal, InvalidOperation

from graphreplay.common.errors import QueryError, Span

_INTEGER = re.compile(r"0[xX][0-9a-fA-F_]{1,99}|0o[0-7_]{1,99}|0|[1-9][0-9_]{0,99}")
_ESCAPE = re.compile(r"\\(u[0-9a-fA-F]{4}|U[0-9a-fA-F]{8}|.)", re.DOTALL)
_ESCAPED = {"t": "\t", "b": "\b", "n": "\n", "r": "\r", "f": "\f", "'": "'", '"': '"', "\\": "\\"}
_PLAIN = re.compile(r"""(-?)([0-9.]+)|'[^']*'|"[^"]*\"""")


def plain_items(span: Span) -> Iterator[tuple[Span, int | float | str]]:
    """The items of a LONG_LIST, each with its place."""
    for found in _PLAIN.finditer(span.text, span.start, span.end):
        place = Span(span.text, *found.span())
        if not found[2]:
            yield place, found[0][1:-1] if found[0].isascii() else string_value(place)
            continue
        digits = Span(span.text, *found.span(2)) if found[1] else place
        number = float_value(digits) if "." in found[2] else integer_value(digits)
        yield place, -number if found[1] else number


def integer_value(span: Span) -> int:
    if not _INTEGER.fullmatch(span.source) or span.source.endswith("_") or "__" in span.source:
        raise QueryError("this is not a valid number", span)
    return int(span.source.replace("_", ""), 0)


def float_value(span: Span) -> float:
    if math.isinf(value := float(span.source)):
        raise QueryError("this number is too large for a 64-bit float", span)
    return value


def digits_of(span: Span) -> Decimal | None:
    with suppress(InvalidOperation):  # an exponent that no decimal has
        return Decimal(span.source)
    return None


def string_value(span: Span) -> str:
    def unescape(match: re.Match[str]) -> str:
        code = match[1]
        if len(code) > 1:
            return chr(int(code[1:], 16))
        if code == "u":
            raise ValueError(code)
        return _ESCAPED.get(code, match[0])

    try:
        # The trip through UTF-16 joins surrogate pairs, and fails on half of one.
        text = _ESCAPE.sub(unescape, span.source[1:-1])
        return text.encode("utf-16", "surrogatepass").decode("utf-16")
    except (ValueError, OverflowError):
        raise QueryError("this string is not valid Unicode", span) from None


def name_value(text: str) -> str:
    return text[1:-1].replace("``", "`") if text.startswith("`") else text
