"""How large a query and its values may be. `docs/limits.md` states each of these."""

from __future__ import annotations

import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from graphreplay.common.errors import ResourceError, Span


@dataclass(frozen=True, slots=True)
class SizeLimit:
    most: int
    what: str
    hint: str | None = None

    def check(self, count: int, span: Span | None = None) -> int:
        if count > self.most:
            raise self.error(span)
        return count

    def error(self, span: Span | None = None) -> ResourceError:
        return ResourceError(f"this is over the limit of {self}", span, self.hint)

    def __str__(self) -> str:
        return f"{self.most:,} {self.what}"


_AS_PARAMETER = "Give long lists and strings as parameters."
_SMALLER = "Split the query, or put its many cases in a list, for IN or UNWIND."

CHARACTERS = SizeLimit(20_000_000, "characters in a query", _AS_PARAMETER)
TOKENS = SizeLimit(1_000_000, "tokens in a query", _AS_PARAMETER)
NESTING = SizeLimit(500, "levels of nesting", "Each operator in a chain like a + b + c is a level.")
BRACKETS = SizeLimit(5_000, "levels of nesting in brackets")
PARTS = SizeLimit(50_000, "parts in a query's expressions", _SMALLER)
TYPE_PARTS = SizeLimit(5_000, "parts in the type of a map or list")
TYPE_NESTING = SizeLimit(128, "levels in the type of a map or list")
PATTERN = SizeLimit(300, "nodes and relationships in one MATCH", "Write a long path as -[*n]-.")
OPERATORS = SizeLimit(2_500, "operators in a plan", _SMALLER)
EDGE_STEPS = SizeLimit(64, "edge steps in a chain", "One step can take many hops.")
GUESSES = SizeLimit(200, "parameters whose types explain guesses", "Give it values for them.")

ITEMS = SizeLimit(100_000_000, "items in a parameter, or in a list that the host makes")
STRING = SizeLimit(500_000_000, "characters in a parameter, or in a string that the host makes")
REGEX = SizeLimit(1_000_000, "characters in a regular expression")
REGEX_RANGES = SizeLimit(
    100_000, "ranges of characters in a regular expression's Unicode categories"
)

ALGORITHM_NODES = SizeLimit(2**28 - 1, "nodes for an algorithm")
ALGORITHM_ARCS = SizeLimit(2**32 - 1, "relationships for an algorithm, counting each direction")

KERNELS = SizeLimit(2_000, "kernels for a query", _SMALLER)
KERNEL_LINES = SizeLimit(15_000, "lines of C++ in one kernel", _SMALLER)
LINES = SizeLimit(40_000, "lines of C++ for a query", _SMALLER)

_FRAMES_PER_LEVEL = 6
_CALLERS_FRAMES = 500
_recursion_limit_lock = threading.Lock()


def descend(depth: int, span: Span | None = None) -> int:
    """The level below `depth`, for a function that calls itself on what is nested there."""
    ensure_recursion_limit(_FRAMES_PER_LEVEL * NESTING.check(depth + 1, span))
    return depth + 1


def ensure_recursion_limit(frames: int) -> None:
    """Raise Python's recursion limit, if a query within the limits here needs that.

    It stays raised, as any later run on any thread may hash, generate or evaluate the same trees.
    """
    if (needed := _CALLERS_FRAMES + frames) > sys.getrecursionlimit():
        with _recursion_limit_lock:
            sys.setrecursionlimit(max(needed, sys.getrecursionlimit()))


@contextmanager
def bounded_depth() -> Iterator[None]:
    """For what is within each limit but near several, and for a caller who is deep already."""
    try:
        yield
    except RecursionError:
        raise ResourceError("the query is nested too deeply for Python's stack") from None


MANY_HOST_ROWS = 100_000
"""More than so many may go through Python, but with a warning."""
