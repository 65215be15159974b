"""`=~`. Cypher's patterns are Java's, so they are first translated for Python's `re`."""

from __future__ import annotations

import re
import sys
import unicodedata
from functools import cache, lru_cache, partial
from itertools import groupby
from typing import Any

from graphreplay.common import deadline, limits
from graphreplay.common.errors import QueryError, UnsupportedError
from graphreplay.common.types import ANY, BOOLEAN, INTEGER, STRING, ListOf
from graphreplay.functions import automata, timed_regex
from graphreplay.functions.automata import Ranges
from graphreplay.functions.overloads import CallSite, Function, Overload
from graphreplay.plan.analysis import is_fixed
from graphreplay.plan.expressions import Const, Expr, Null


class NeedsHost(Exception):  # noqa: N818 - it asks for another plan, and no user sees it
    """A parameter's pattern has no small automaton, so the query must match on the host."""


_LINE_ENDS = r"\n\r\x85\u2028\u2029"
_LAST_LINE_END = rf"(?=(?:\r\n|[{_LINE_ENDS}])?\Z)(?!(?<=\r)\n)"
_ESCAPE = r"""\\(?: Q.*?(?:\\E|\Z) | [pP](?:\{[^}]*\}|.) | x\{[0-9a-fA-F]{1,6}\} | k<\w+> | c.
                  | 0(?:[0-3][0-7]{2}|[0-7]{1,2}) | . )"""
_TOKEN = re.compile(rf"{_ESCAPE} | \[\^?\]? | \(\?[a-zA-Z-]*[:)] | \(\?<(?=\w) | .", re.S | re.X)
_TOKEN_IN_CLASS = re.compile(rf"{_ESCAPE} | && | -- | .", re.S | re.X)
_LEADING_FLAGS = re.compile(r"(?:\(\?[imsu]+\))*")

# Each pair of characters is a range. As in Java, these classes hold only ASCII.
_CLASSES = {
    "d": "09",
    "w": "09AZ__az",
    "s": "\t\r  ",
    "h": "\t\t  \xa0\xa0\u1680\u1680\u180e\u180e\u2000\u200a\u202f\u202f\u205f\u205f\u3000\u3000",
    "v": "\n\r\x85\x85\u2028\u2029",
    "Lower": "az",
    "Upper": "AZ",
    "Alpha": "AZaz",
    "Digit": "09",
    "Alnum": "09AZaz",
    "XDigit": "09AFaf",
    "Punct": "!/:@[`{~",
    "Graph": "!~",
    "Print": " ~",
    "Blank": "\t\t  ",
    "Space": "\t\r  ",
    "Cntrl": "\0\x1f\x7f\x7f",
    "ASCII": "\0\x7f",
}
_OUTSIDE_CLASSES = {
    r"\z": r"\Z",
    r"\Z": _LAST_LINE_END,
    r"\R": rf"(?:\r\n|[\v\f{_LINE_ENDS}])",
    r"\b": r"(?a:\b)",
    r"\B": r"(?a:(?!\b))",
}


def _unsupported(what: str) -> UnsupportedError:
    return UnsupportedError(f"{what} in a regular expression is not supported")


@cache
def _categories() -> dict[str, Ranges]:
    found: dict[str, Ranges] = {}
    start = 0
    with deadline.Pause():  # a third of a second, once
        categories = map(unicodedata.category, map(chr, range(sys.maxunicode + 1)))
        runs = [(category, len(list(run))) for category, run in groupby(categories)]
    for category, length in runs:
        end = start + length
        for name in (category, category[0]):
            found.setdefault(name, []).append((start, end))
        start = end
    return found


def _escape_members(escape: str) -> str:
    """The ranges of an escape such as \\W or \\p{Lu}, to be put between brackets."""
    name = escape[2:].strip("{}") if escape[1] in "pP" else escape[1].lower()
    if pairs := _CLASSES.get(name):
        ranges = [(ord(a), ord(b) + 1) for a, b in zip(pairs[::2], pairs[1::2], strict=True)]
    elif not (ranges := _categories().get(name.removeprefix("Is"), [])):
        raise _unsupported(escape)
    return automata.class_members(automata.complement(ranges) if escape[1].isupper() else ranges)


def _escape(token: str, in_class: bool) -> str:
    letter, rest = token[1], token[2:]
    if letter in "dDwWsShHvVpP":
        return _escape_members(token) if in_class else f"[{_escape_members(token)}]"
    if letter == "Q":
        return re.escape(rest.removesuffix(r"\E"))
    if letter == "e":
        return r"\x1b"
    if letter == "k" and rest:
        return f"(?P={rest[1:-1]})"
    if letter == "x" and rest:
        return rf"\U{rest[1:-1]:0>8}"
    if letter in "0c" and rest:
        return rf"\U{int(rest, 8) if letter == '0' else ord(rest) ^ 64:08x}"
    if letter in "GXN":
        raise _unsupported(token)
    return token if in_class else _OUTSIDE_CLASSES.get(token, token)


def _anchor(token: str, multiline: bool, is_last: bool) -> str:
    if token == "^":
        return rf"(?<![^{_LINE_ENDS}])(?!(?<=\r)\n|\Z)" if multiline else r"\A"
    if is_last:
        return r"\Z"  # the whole string has to match anyway, and an automaton can test this
    return rf"(?![^{_LINE_ENDS}])(?!(?<=\r)\n)" if multiline else _LAST_LINE_END


def _as_python(pattern: str, flags: str) -> str:
    pieces, at, in_class, growth = [], 0, False, 0
    dot_is_all = ["s" in flags]  # for each group that is open
    end = len(pattern.rstrip(")"))
    while found := (_TOKEN_IN_CLASS if in_class else _TOKEN).match(pattern, at):
        token, at = found[0], found.end()
        if token[0] == "\\" and len(token) > 1:
            token = _escape(token, in_class)
            if found[0][1] in "pP":  # a category may have hundreds of ranges
                growth += token.count("-")
                limits.REGEX_RANGES.check(growth)
        elif in_class:
            if token in ("[", "&&", "--"):
                raise _unsupported(f"{token!r} within a character class")
            in_class = token != "]"
            token = re.escape(token) if token in "&|~" else token
        elif token[0] == "[":
            in_class = True
        elif token[0] == "(":
            on, _, off = token[2:-1].partition("-")
            if token[-1] == ")" or set(on + off) - set("is"):
                raise _unsupported(f"{token!r} at this place")
            limits.descend(len(dot_is_all) - 1)
            dot_is_all.append("s" in on or (dot_is_all[-1] and "s" not in off))
            token = "(?P<" if token == "(?<" else token
        elif token == ")":
            dot_is_all = dot_is_all[:-1] or dot_is_all
        elif token == ".":
            token = "(?s:.)" if dot_is_all[-1] else f"[^{_LINE_ENDS}]"
        elif token in "^$":
            ends_branch = len(dot_is_all) == 1 and pattern.startswith("|", at)
            token = _anchor(token, "m" in flags, ends_branch or at >= end)
        pieces.append(token)
    return "".join(pieces)


@lru_cache(maxsize=256)
def compiled(pattern: str) -> re.Pattern[str]:
    limits.REGEX.check(len(pattern))
    flags = found[0] if (found := _LEADING_FLAGS.match(pattern)) else ""
    options = (re.UNICODE if "u" in flags else re.ASCII) | (re.IGNORECASE if "i" in flags else 0)
    try:
        return re.compile(_as_python(pattern[len(flags) :], flags), options)
    except (re.error, OverflowError, RecursionError) as error:
        reason = getattr(error, "msg", str(error))
        if "look-behind" in reason:
            raise _unsupported("a lookbehind whose length varies") from None
        raise QueryError(f"{pattern!r} is not a regular expression: {reason}") from None


@lru_cache(maxsize=256)
def automaton(pattern: str) -> list[int] | None:
    """The table that regex.h runs, unless the pattern has no small one. Do not change it."""
    return automata.transition_table(compiled(pattern))


def _required_automaton(pattern: str) -> list[int]:
    if (table := automaton(pattern)) is None:
        raise NeedsHost(pattern)
    return table


def _matches(text: Any, pattern: Any) -> bool | None:
    if not isinstance(text, str) or not isinstance(pattern, str):
        return None
    # `re` backtracks, which some patterns make exponential. An automaton never does.
    if table := automaton(pattern):
        return _matches_automaton(text, table)
    return timed_regex.matches(compiled(pattern), "fullmatch", text)


def _matches_automaton(text: Any, table: list[int]) -> bool | None:
    return automata.accepts(table, text) if isinstance(text, str) else None


MATCHES = Overload(
    "=~",
    (STRING, STRING),
    BOOLEAN,
    _matches,
    raises=True,
    partial=True,
    advice="Use one short pattern for all rows, with no backreference, lookaround or \\b",
)
_AUTOMATON = Overload("automaton", (STRING,), ListOf(INTEGER), _required_automaton, raises=True)
_ACCEPTS = {
    type_: Overload(
        "=~ automaton",
        (type_, ListOf(INTEGER)),
        BOOLEAN,
        _matches_automaton,
        "regex::accepts(cancel_check, {1}, {0})",
        "regex",
        partial=type_ is ANY,
    )
    for type_ in (STRING, ANY)
}


def accepts(text: Expr, table: Expr) -> Expr:
    """Whether the automaton in `table` matches."""
    return _ACCEPTS[ANY if text.type is ANY else STRING](text, table)


def _match(in_kernels: bool, site: CallSite, text: Expr, pattern: Expr) -> Expr:
    """Like STARTS WITH, `=~` is null unless both sides are strings."""
    if not {text.type, pattern.type} <= {STRING, ANY}:
        return Null(BOOLEAN)
    if isinstance(pattern, Const) and isinstance(pattern.value, str):
        try:
            in_kernels &= automaton(pattern.value) is not None
        except QueryError as error:
            raise type(error)(str(error), site.span) from None
    if in_kernels and pattern.type is STRING and is_fixed(pattern):
        return accepts(text, _AUTOMATON(pattern))
    return MATCHES(text, pattern)


ON_HOST = "=~ on the host"
"""The name of `=~` for a pattern that has turned out to have no small automaton."""

FUNCTIONS = tuple(
    Function(name, expand=partial(_match, name != ON_HOST), counts=(2,), result=BOOLEAN)
    for name in ("=~", ON_HOST)
)
