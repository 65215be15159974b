"""The values of number, string and name tokens."""

from __future__ import annotations

import math
import re

from graphreplay.errors import QueryError, Span

_INTEGER = re.compile(r"0[xX][0-9a-fA-F]{1,99}|0o[0-7]{1,99}|0|[1-9][0-9]{0,99}")
_ESCAPE = re.compile(r"\\(u[0-9a-fA-F]{4}|U[0-9a-fA-F]{8}|.)", re.DOTALL)
_ESCAPED = {"t": "\t", "b": "\b", "n": "\n", "r": "\r", "f": "\f", "'": "'", '"': '"', "\\": "\\"}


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
