"""String functions. Positions and lengths count code points."""

from __future__ import annotations

import heapq
import unicodedata
import uuid
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

from graphreplay.common import deadline, limits
from graphreplay.common.errors import QueryError
from graphreplay.common.status import Fault
from graphreplay.common.types import BOOLEAN, FLOAT, INTEGER, STRING, ListOf
from graphreplay.functions.overloads import Function, Overload

WHITESPACE = (
    "\t\n\v\f\r\x1c\x1d\x1e\x1f \u1680\u2000\u2001\u2002\u2003\u2004\u2005\u2006"
    "\u2008\u2009\u200a\u2028\u2029\u205f\u3000"
)
"""Java's, which Neo4j trims. Unlike Python's it leaves out the spaces that do not break."""

_overload = partial(Overload, header="texts")


def _trims(name: str, strip: Callable[[str, str], str], ends: str) -> tuple[Overload, Overload]:
    def trim(text: str, characters: str = WHITESPACE) -> str:
        # `strip` takes the product of the two lengths, and cannot be stopped.
        return strip(text, "".join(set(characters)))

    start = f"texts::trimmed(cancel_check, {{0}}, {ends}, "
    return (
        _overload(name, (STRING,), STRING, trim, start + "texts::Spaces())"),
        _overload(name, (STRING, STRING), STRING, trim, start + "texts::Among{{{1}}})"),
    )


def _part(name: str, python: Callable[..., str], counts: int) -> Overload:
    def checked(text: str, *numbers: int) -> str:
        if min(numbers) < 0:
            raise QueryError(Fault.NEGATIVE_LENGTH.message)
        return python(text, *numbers)

    places = ", ".join(f"{{{place}}}" for place in range(counts + 1))
    kernel = f"texts::{name}(cancel_check, fail, {places})"
    return _overload(name, (STRING, *[INTEGER] * counts), STRING, checked, kernel, raises=True)


def _replace(text: str, old: str, new: str) -> str:
    limits.STRING.check(len(text) + text.count(old) * (len(new) - len(old)))
    return text.replace(old, new)


def _split(text: str, delimiter: str) -> list[str]:
    return text.split(delimiter) if delimiter else list(text) or [""]


def split_at_any(text: str, delimiters: list[str | None]) -> list[str] | None:
    if None in delimiters:
        return None
    if not all(isinstance(each, str) for each in delimiters):
        raise QueryError(Fault.NOT_A_STRING.message)
    parts = list(_parts(text, [each for each in delimiters if each]))
    return [piece for part in parts for piece in _split(part, "")] if "" in delimiters else parts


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


def _joined(texts: list[Any], delimiter: str) -> str:
    if not all(isinstance(text, str | None) for text in texts):
        raise QueryError(Fault.NOT_A_STRING.message)
    limits.STRING.check(sum(len(text or "") + len(delimiter) for text in texts))
    return delimiter.join("null" if text is None else text for text in texts)


def _edit_distance(first: str, second: str) -> int:
    row: list[int] = [*range(len(second) + 1)]
    for a in first:
        deadline.check()
        above, row = row, [row[0] + 1]
        for b, diagonal, upper in zip(second, above, above[1:], strict=False):
            row.append(min(row[-1] + 1, upper + 1, diagonal + (a != b)))
    return row[-1]


def _edit_similarity(first: str, second: str) -> float:
    longer = max(len(first), len(second))
    return (longer - _edit_distance(first, second)) / longer if longer else 1.0


def _normalized(text: str, form: Any = "NFC") -> str:
    if form not in NORMAL_FORMS:
        raise QueryError(f"a normal form must be one of {', '.join(NORMAL_FORMS)}")
    return unicodedata.normalize(form, text)


def _is_normalized(value: Any, form: Any) -> bool | None:
    return unicodedata.is_normalized(form, value) if isinstance(value, str) else None


NORMAL_FORMS = ("NFC", "NFD", "NFKC", "NFKD")
IS_NORMALIZED = Overload("IS NORMALIZED", (), BOOLEAN, _is_normalized, partial=True)
_JOIN = (
    _overload(
        "apoc.text.join",
        (ListOf(STRING), STRING),
        STRING,
        _joined,
        "texts::joined({heap}, {0}, {1})",
    ),
    Overload("apoc.text.join", (ListOf, STRING), STRING, _joined, raises=True),
)
_LOWER = Overload("toLower", (STRING,), STRING, str.lower, "casing::lower({heap}, {0})", "casing")
_UPPER = Overload("toUpper", (STRING,), STRING, str.upper, "casing::upper({heap}, {0})", "casing")
_LENGTH = Overload("char_length", (STRING,), INTEGER, len, "size_of(cancel_check, {0})")
_TRIM = _trims("trim", str.strip, "true, true")
_SPLIT = (
    _overload("split", (STRING, STRING), ListOf(STRING), _split, "texts::split({heap}, {0}, {1})"),
    Overload(
        "split",
        (STRING, ListOf),
        ListOf(STRING),
        split_at_any,
        raises=True,
        partial=True,
        advice="Make the delimiters one with replace(), and split at that",
    ),
)
_REPLACE = _overload(
    "replace", (STRING,) * 3, STRING, _replace, "texts::replaced({heap}, {0}, {1}, {2})"
)
_REVERSE = _overload(
    "reverse", (STRING,), STRING, lambda text: text[::-1], "texts::reversed({heap}, {0})"
)


FUNCTIONS = (
    *(Function.of(_LOWER, name=name) for name in ("toLower", "lower")),
    *(Function.of(_UPPER, name=name) for name in ("toUpper", "upper")),
    *(Function.of(_LENGTH, name=name) for name in ("char_length", "character_length")),
    *(Function.of(*_TRIM, name=name) for name in ("trim", "btrim")),
    Function.of(*_trims("ltrim", str.lstrip, "true, false")),
    Function.of(*_trims("rtrim", str.rstrip, "false, true")),
    Function.of(_part("left", lambda text, count: text[:count], 1)),
    Function.of(_part("right", lambda text, count: text[max(0, len(text) - count) :], 1)),
    Function.of(
        _part("substring", lambda text, start: text[start:], 1),
        _part("substring", lambda text, start, count: text[start:][:count], 2),
    ),
    Function.of(_REPLACE),
    Function.of(*_SPLIT),
    Function.of(_REVERSE),
    Function.of(
        *(Overload("normalize", (STRING,) * n, STRING, _normalized, raises=n > 1) for n in (1, 2))
    ),
    Function.of(*_JOIN),
    *(
        Function.of(
            _overload(
                f"apoc.text.levenshtein{name.title()}",
                (STRING, STRING),
                result,
                python,
                f"texts::edit_{name}({{heap}}, {{0}}, {{1}})",
            )
        )
        for name, result, python in (
            ("distance", INTEGER, _edit_distance),
            ("similarity", FLOAT, _edit_similarity),
        )
    ),
    Function.of(Overload("randomUUID", (), STRING, lambda: str(uuid.uuid4()), volatile=True)),
)
