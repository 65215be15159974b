"""Matching a pattern of Python's `re` under the deadline.

`re` can backtrack for exponential time, and only a signal stops it. The `regex` package takes a
timeout, but has its own syntax, classes and case folding. So `re` parses the pattern, and `regex`
gets a translation that lists the characters which `re` accepts at each place.
"""

from __future__ import annotations

import re
import sys
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, Literal

from graphreplay.common import deadline
from graphreplay.common.errors import warn
from graphreplay.functions import automata

Method = Literal["search", "match", "fullmatch"]

_MAX_UNROLLED = 1_000_000
"""`regex` unrolls a repeat's required iterations, at about 300 bytes for each item or range."""
_MAX_SECONDS = 1e9
"""A much longer timeout overflows its clock."""
SOUND_BACKREFERENCES = 2026, 12, 32
"""Earlier releases of `regex` miss matches such as that of `(.*)*a\\1$` in "bbab"."""
_CATEGORIES = {"DIGIT": r"\d", "SPACE": r"\s", "WORD": r"\w"}


class _UntranslatableError(Exception):
    pass


def matches(pattern: re.Pattern[str], method: Method, text: str) -> bool:
    """Whether that method of the pattern finds a match."""
    if deadline.is_set() and (translated := _translated(pattern, _limit_for(text))):
        # It counts the processor time of all threads, so it may give up before the deadline.
        while (left := deadline.remaining()) is not None:
            with suppress(TimeoutError):
                return bool(getattr(translated, method)(text, timeout=min(left, _MAX_SECONDS)))
    return bool(getattr(pattern, method)(text))


def _limit_for(text: str) -> int:
    """Classes are far shorter, and so quicker, if they stop soon after the text's code points."""
    if text.isascii():
        return automata.ASCII
    return min(1 << ord(max(text)).bit_length(), sys.maxunicode + 1)


@lru_cache(maxsize=256)
def _translated(pattern: re.Pattern[str], limit: int) -> Any:
    try:
        with deadline.Pause():  # as for any compiling
            return _Translator(limit).compile(pattern)
    except (_UntranslatableError, RecursionError) as error:
        warn(f"A regular expression runs where timeout= cannot stop it, because: {error}")
        return None


@dataclass(slots=True)
class _Translator:
    limit: int
    """Texts hold only code points below this."""
    unrolled: int = 0
    captures_differ: bool = False
    """Whether the two may capture different text, which only a backreference can tell."""

    def compile(self, pattern: re.Pattern[str]) -> Any:
        import regex

        items = automata.parser.parse(pattern.pattern, pattern.flags)
        source = self._sequence(items, pattern.flags, 1)
        if self.captures_differ and "(?P=" in source:
            raise _UntranslatableError("a backreference may depend on how groups repeat")
        return regex.compile(source, regex.V0, cache_pattern=False)

    def _count(self, unrolled: int) -> None:
        self.unrolled += unrolled
        if self.unrolled > _MAX_UNROLLED:
            raise _UntranslatableError("its repeat counts are too large")

    def _sequence(self, items: Any, flags: int, copies: int) -> str:
        self._count(copies * max(len(items), 1))
        return "".join([self._item(str(op), arg, flags, copies) for op, arg in items])

    def _item(self, kind: str, argument: Any, flags: int, copies: int) -> str:
        def inner(items: Any) -> str:
            return self._sequence(items, flags, copies)

        match kind:
            case "LITERAL" if not flags & re.IGNORECASE:
                return _member(kind, argument)
            case "LITERAL":
                return self._class(_member(kind, argument), flags, copies)
            case "NOT_LITERAL":
                return self._class(f"[^{_member('LITERAL', argument)}]", flags, copies)
            case "IN":
                members = "".join(_member(str(op), item) for op, item in argument)
                return self._class(f"[{members}]", flags, copies)
            case "ANY":
                return "(?s:.)" if flags & re.DOTALL else "."
            case "AT":
                return self._anchor(str(argument), flags, copies)
            case "BRANCH":
                return f"(?:{'|'.join(map(inner, argument[1]))})"
            case "SUBPATTERN":
                group, on, off, items = argument
                body = self._sequence(items, automata.scoped_flags(flags, on, off), copies)
                return f"(?P<g{group}>{body})" if group else f"(?:{body})"
            case "MAX_REPEAT" | "MIN_REPEAT" | "POSSESSIVE_REPEAT":
                return self._repeat(kind, argument, flags, copies)
            case "ATOMIC_GROUP":
                return f"(?>{inner(argument)})"
            case "ASSERT" | "ASSERT_NOT":
                (direction, items), sign = argument, "=" if kind == "ASSERT" else "!"
                if direction > 0:
                    return f"(?{sign}{inner(items)})"
                # `re` steps back and matches forwards, which decides what groups capture.
                width = items.getwidth()[0]
                return f"(?<{sign}(?={inner(items)})(?s:.){{{width}}})"
            case "FAILURE":
                return "(?!)"
            case "GROUPREF":
                return self._backreference(argument, flags)
        # The two disagree on whether a group has matched once they have backtracked.
        raise _UntranslatableError("it has a conditional group")

    def _repeat(self, kind: str, argument: Any, flags: int, copies: int) -> str:
        least, most, items = argument
        body = self._sequence(items, flags, copies * (least + 1))
        counts = f"{{{least},{'' if most == automata.parser.MAXREPEAT else most}}}"
        if kind == "POSSESSIVE_REPEAT":
            # In `re`, each iteration is atomic too, and a failed branch keeps its captures.
            self.captures_differ |= "(?P<" in body
            return f"(?>{body}){counts}+"
        # Only `regex` goes on after an empty iteration. A lone group is then overwritten anyway.
        is_lone_group = len(items) == 1 and body.rfind("(?P") == 0
        if most > max(least, 1) and not items.getwidth()[0] and not is_lone_group:
            self.captures_differ |= "(?P<" in body
        return f"(?:{body}){counts}{'?' * (kind == 'MIN_REPEAT')}"

    def _backreference(self, group: int, flags: int) -> str:
        from importlib import metadata  # slow to import, and seldom needed

        if tuple(map(int, metadata.version("regex").split(".")[:3])) < SOUND_BACKREFERENCES:
            raise _UntranslatableError("a backreference needs a later regex. Upgrade that package")
        if flags & re.IGNORECASE and self.limit > automata.ASCII:
            raise _UntranslatableError("a backreference ignores case, and the text is not ASCII")
        return f"(?{'i' if flags & re.IGNORECASE else ''}:(?P=g{group}))"

    def _class(self, source: str, flags: int, copies: int) -> str:
        ranges = automata.accepted(source, flags & (re.IGNORECASE | re.ASCII), self.limit)
        self._count(copies * max(len(ranges) - 1, 0))
        return f"[{automata.class_members(ranges)}]" if ranges else "(?!)"

    def _anchor(self, name: str, flags: int, copies: int) -> str:
        if "BOUNDARY" not in name:
            if name.endswith("STRING"):
                return r"\A" if "BEGINNING" in name else r"\Z"
            return f"(?{'m' if flags & re.MULTILINE else ''}:{'^' if 'BEGINNING' in name else '$'})"
        word = self._class(r"\w", flags & re.ASCII, 4 * copies)
        boundary = f"(?:(?<={word})(?!{word})|(?<!{word})(?={word}))"
        if name == "AT_BOUNDARY":
            return boundary
        # Before Python 3.14, an empty text has no \B.
        return f"(?!{boundary})" if re.match(r"\B", "") else rf"(?!{boundary}|\A\Z)"


def _member(kind: str, argument: Any) -> str:
    """One part of a character class, as it is written."""
    match kind:
        case "LITERAL":
            return rf"\U{argument:08x}"
        case "RANGE":
            return rf"\U{argument[0]:08x}-\U{argument[1]:08x}"
        case "CATEGORY":
            escape = _CATEGORIES[str(argument).rpartition("_")[2]]
            return escape.upper() if "NOT" in str(argument) else escape
    return "^"
