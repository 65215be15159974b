"""Finding the literals of a text without parsing it. The patterns mirror `grammar.lark`."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from graphreplay.common.errors import QueryError, Span
from graphreplay.frontend.cypher.tokens import float_value, string_value

_LONGEST_TEXT = 50_000
"""No list in such a text is long enough to reach a limit that a shorter list stays within."""

_FLOAT = r"(?:[0-9]*+\.[0-9]++(?:[eE][+-]?[0-9]++)?+|[0-9]++[eE][+-]?[0-9]++)(?!_)"
_INTEGER = r"(?:0|[1-9][0-9]{0,18}+)(?!\w|\.[0-9])"
_STRING = r"""(?:'[^'\\]*+(?:\\.[^'\\]*+)*+'|"[^"\\]*+(?:\\.[^"\\]*+)*+")"""
_ITEMS = f"-?{_FLOAT}", f"-?{_INTEGER}", _STRING
# One item in brackets could be a subscript.
_LISTS = [rf"\[\s*+{item}(?:\s*+,\s*+{item})++\s*+\]" for item in _ITEMS]
_OTHER = rf"""
    [^'"`/.\[0-9]++ | \.\. | \.(?![0-9]) | (?<=[\w$])[0-9]++ | `[^`]*+`
    | //[^\n]*+ | /\*.*?\*/ | /(?!\*) | 0[xXo]\w*+ | (?!{"|".join(_LISTS)})\[
"""
_LITERALS = "|".join(f"({literal})" for literal in (_FLOAT, _INTEGER, _STRING, *_LISTS))
_NEXT = re.compile(rf"((?:{_OTHER})*+)(?:{_LITERALS})?", re.VERBOSE | re.DOTALL)


def _integer(token: str) -> int:
    if abs(value := int(token)) >= 2**63:
        raise QueryError("this integer is left to the binder")
    return value


def _float(token: str) -> float:
    return float_value(Span(token, 0, len(token)))


def _string(token: str) -> str:
    if token.isascii() and "\\" not in token:
        return token[1:-1]
    return string_value(Span(token, 0, len(token)))


def _list_of(item: str, value_of: Callable[[str], Any]) -> Callable[[str], list[Any]]:
    items = re.compile(item, re.DOTALL).findall
    return lambda token: [*map(value_of, items(token))]


_SCALARS = _float, _integer, _string
_VALUE_OF = dict(enumerate([*_SCALARS, *map(_list_of, _ITEMS, _SCALARS)], start=2))
"""By the number of the group of `_NEXT` that matched."""


class Literals(NamedTuple):
    """A list of numbers or strings of one type is one literal. Outside it, none has a sign."""

    template: tuple[str | int, ...]
    """The rest of the text, with a number for the type of each literal in its place."""
    tokens: list[str]
    values: list[Any]

    def places(self) -> Iterator[tuple[int, int]]:
        """Where each starts and ends."""
        end = 0
        for before, token in zip(self.template[::2], self.tokens, strict=False):
            start = end + len(str(before))
            yield start, (end := start + len(token))


def literals_of(text: str) -> Literals | None:
    """None if it has none, or has anything on which the parser or the binder must rule."""
    if len(text) > _LONGEST_TEXT:
        return None
    template: list[str | int] = []
    tokens, values = [], []
    for found in _NEXT.finditer(text):
        kind = found.lastindex or 1
        template += found[1], kind
        if kind == 1:
            break
        tokens.append(token := found[kind])
        try:
            values.append(_VALUE_OF[kind](token))
        except QueryError:
            return None
    return (
        Literals(tuple(template), tokens, values) if tokens and found.end() == len(text) else None
    )
