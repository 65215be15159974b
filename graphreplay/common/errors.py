"""The exceptions and warnings that users see."""

from __future__ import annotations

import difflib
import sys
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from types import FrameType


@dataclass(frozen=True, slots=True)
class Span:
    """A stretch of query text, from `start` up to `end`."""

    text: str
    start: int
    end: int

    @property
    def line(self) -> int:
        return self.text.count("\n", 0, self.start) + 1

    @property
    def column(self) -> int:
        return self.start - self.text.rfind("\n", 0, self.start)

    @property
    def source(self) -> str:
        return self.text[self.start : self.end]

    def underlined(self, margin: int = 80) -> list[str]:
        """The line where the span starts, cut to `margin` on each side, over a row of carets."""
        line = self.text.split("\n")[self.line - 1].replace("\t", " ").rstrip()
        at = self.column - 1
        before, rest = line[max(0, at - margin) : at], line[at : at + margin]
        width = max(1, min(self.end - self.start, len(rest)))
        return [before + rest, " " * len(before) + "^" * width]


class DataError(ValueError):
    """A table cannot be loaded as part of a graph."""


class QueryError(Exception):
    """A query, or a parameter given to it, is wrong.

    `line` and `column` count from 1. They are None where the fault has no place in the text.
    """

    def __init__(self, message: str, span: Span | None = None, hint: str | None = None) -> None:
        self.line = span.line if span else None
        self.column = span.column if span else None
        lines = [message]
        if span:
            lines = [f"{message} (line {span.line}, column {span.column})", *span.underlined()]
        super().__init__("\n  ".join([*lines, hint] if hint else lines))


class UnsupportedError(QueryError):
    """A query is valid, but uses something that is not implemented."""


class ResourceError(QueryError):
    """A query needs more memory or time than it may have, or a device or compiler is missing."""


class OutOfTimeError(ResourceError):
    """A query ran past its timeout."""

    def __init__(self, message: str = "the query ran past its timeout and was stopped") -> None:
        super().__init__(message)


class CompilerError(ResourceError):
    """The compiler is missing, or failed."""


class ProcedureError(QueryError):
    """A user's procedure raised an exception, or gave a result of the wrong form."""


def suggestion(name: str, known: Iterable[str]) -> str | None:
    """Ask whether the nearest of the `known` names was meant, if any is near."""
    by_folded = {candidate.casefold(): candidate for candidate in known}
    near = difflib.get_close_matches(name.casefold(), by_folded, n=1)
    return f"Did you mean {by_folded[near[0]]!r}?" if near else None


_held: ContextVar[list[str] | None] = ContextVar("held warnings", default=None)


@contextmanager
def held_warnings() -> Iterator[list[str]]:
    """Collect this thread's warnings instead of issuing them, for a user in another process."""
    token = _held.set(messages := list[str]())
    try:
        yield messages
    finally:
        _held.reset(token)


def warn(message: str) -> None:
    """Issue a warning that points at the user's line, however deep in the package we are."""
    if (held := _held.get()) is not None:
        held.append(message)
        return
    frame: FrameType | None = sys._getframe()
    level, inner = 1, ("graphreplay.", "contextlib")
    while frame and frame.f_globals.get("__name__", "").startswith(inner):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, stacklevel=level)


def spelling_among(name: str, known: set[str]) -> str | None:
    """The only `known` name that differs from `name` just in letter case, if there is one."""
    alike = [other for other in known if other.casefold() == name.casefold()]
    return alike[0] if len(alike) == 1 and alike[0] != name else None
