"""The values of number, string and name tokens."""

from __future__ import annotations

import math
import re
from collections.abc import Iterator

from graphreplay.common.errors import QueryError, Span

_INTEGER = re.compile(r"0[xX][0-9a-fA-F]{1,99}|0o[0-7]{1,99}|0|[1-9][0-9]{0,99}")
_ESCAPE = re.compile(r"\\(u[0-9a-fA-F]{4}|U[0-9a-fA-F]{8}|.)", re.DOTALL)
_ESCAPED = {"t": "\t", "b": "\b", "n": "\n", "r": "\r", "f": "\f", "'": "'", '"': '"', "\\": "\\"}
_PLAIN = re.compile(r"""(-?)([0-9.]+)|'[^']*'|"[^"]*\"""")


def plain_items(span: Span) -> Iterator[tuple[Span, int | float | str]]:
    """The items of a LONG_LIST, each with its place."""
    for found in _PLAIN.finditer(span.text, span.start, span.end):
        place = Span(span.text, *found.span())
        if not found[2]:
            yield place, found[0][1:-1] if found[0].isascii() else string(place)
            continue
        digits = Span(span.text, *found.span(2)) if found[1] else place
        number = floating(digits) if "." in found[2] else integer(digits)
        yield place, -number if found[1] else number


def integer(span: Span) -> int:
    if not _INTEGER.fullmatch(span.source):
        raise QueryError("this is not a valid number", span)
    return int(span.source, 0)


def floating(span: Span) -> float:
    if math.isinf(value := float(span.source)):
        raise QueryError("this number is too large for a 64-bit float", span)
    return value


def string(span: Span) -> str:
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


def name(text: str) -> str:
    return text[1:-1].replace("``", "`") if text.startswith("`") else text
