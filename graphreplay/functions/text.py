"""String functions. Positions and lengths count code points."""

from __future__ import annotations

import heapq
import uuid
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

from graphreplay.common import deadline, limits
from graphreplay.common.errors import QueryError
from graphreplay.functions import expect

WHITESPACE = (
    "\t\n\v\f\r\x1c\x1d\x1e\x1f \u1680\u2000\u2001\u2002\u2003\u2004\u2005\u2006"
    "\u2008\u2009\u200a\u2028\u2029\u205f\u3000"
)
"""Java's, which Neo4j trims. Unlike Python's it leaves out the spaces that do not break."""


def _of_strings(name: str, function: Callable[..., Any]) -> Callable[..., Any]:
    return lambda *args: function(*[expect.string(f"{name}()", arg) for arg in args])


def _trim(strip: Callable[[str, str], str], text: str, characters: str = WHITESPACE) -> str:
    # `strip` takes the product of the two lengths, and cannot be stopped.
    return strip(text, "".join(set(characters)))


def _count(what: str, value: Any) -> int:
    if (count := expect.integer(what, value)) < 0:
        raise QueryError(f"{what} cannot take a negative position or length")
    return count


def _left(text: Any, length: Any) -> str:
    return expect.string("left()", text)[: _count("left()", length)]


def _right(text: Any, length: Any) -> str:
    whole = expect.string("right()", text)
    return whole[max(0, len(whole) - _count("right()", length)) :]


def _substring(text: Any, start: Any, length: Any = None) -> str:
    rest = expect.string("substring()", text)[_count("substring()", start) :]
    return rest if length is None else rest[: _count("substring()", length)]


def _replace(text: str, old: str, new: str) -> str:
    limits.STRING.check(len(text) + text.count(old) * (len(new) - len(old)))
    return text.replace(old, new)


def _split(text: Any, delimiter: Any) -> list[str] | None:
    whole = expect.string("split()", text)
    given = delimiter if isinstance(delimiter, list) else [delimiter]
    if None in given:
        return None
    delimiters = [expect.string("split()", each) for each in given]
    proper = [each for each in delimiters if each]
    parts = whole.split(proper[0]) if len(proper) == 1 else list(_parts(whole, proper))
    if "" in delimiters:
        return [character for part in parts for character in part or [""]]
    return parts


def _parts(text: str, delimiters: list[str]) -> Iterator[str]:
    """Of the delimiters that stand at one place, the first in the list counts."""
    begin = 0
    ahead = [(-1, rank, delimiter) for rank, delimiter in enumerate(delimiters)]
    while ahead:
        deadline.check()
        place, rank, delimiter = heapq.heappop(ahead)
        if place >= begin:
            yield text[begin:place]
            begin = place + len(delimiter)
        if (place := text.find(delimiter, begin)) >= 0:
            heapq.heappush(ahead, (place, rank, delimiter))
    yield text[begin:]


def _reverse(value: Any) -> Any:
    if not isinstance(value, str | list):
        raise expect.wrong_type("reverse()", "a string or a list", value)
    return value[::-1]


_OF_STRINGS: dict[str, Callable[..., Any]] = {
    "toLower": str.lower,
    "toUpper": str.upper,
    "trim": partial(_trim, str.strip),
    "ltrim": partial(_trim, str.lstrip),
    "rtrim": partial(_trim, str.rstrip),
    "replace": _replace,
    "char_length": len,
}

FUNCTIONS: dict[str, Callable[..., Any]] = {
    **{name: _of_strings(name, function) for name, function in _OF_STRINGS.items()},
    "left": _left,
    "right": _right,
    "substring": _substring,
    "split": _split,
    "reverse": _reverse,
    "randomUUID": lambda: str(uuid.uuid4()),
}
