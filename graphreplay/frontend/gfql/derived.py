"""Columns that the host computes from a property, for the predicates that have no kernel."""

from __future__ import annotations

import re
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from graphreplay.common import deadline
from graphreplay.frontend.gfql.syntax import Anchor
from graphreplay.functions import timed_regex

_METHODS: dict[Anchor, timed_regex.Method] = {
    Anchor.ANYWHERE: "search",
    Anchor.START: "match",
    Anchor.WHOLE: "fullmatch",
}
_BATCH = 4096


def _of_strings(test: Callable[[list[str]], list[bool]], column: pa.Array) -> pa.Array:
    """Python's own rules decide, and each distinct string is tested once."""
    encoded = column.dictionary_encode()
    return pa.array(test(encoded.dictionary.to_pylist()), pa.bool_()).take(encoded.indices)


def _each_string(test: Callable[[str], bool], column: pa.Array) -> pa.Array:
    return _of_strings(lambda texts: [test(text) for text in texts], column)


def _regex(column: pa.Array, pattern: str, flags: int, part: Anchor) -> pa.Array:
    match = partial(timed_regex.matches, re.compile(pattern, flags), _METHODS[part])

    def in_batches(texts: list[str]) -> list[bool]:
        """Each batch gets the whole timeout, which stops backtracking but not a long column."""
        found: list[bool] = []
        for start in range(0, len(texts), _BATCH):
            matching = map(match, texts[start : start + _BATCH])
            deadline.within(deadline.whole_timeout(), found.extend, matching)
        return found

    return _of_strings(in_batches, column)


def _day(column: pa.Array) -> pa.Array:
    """In the column's own time zone."""
    return column.cast(pa.date32(), safe=False)


def _starts(months: int, days_later: int, column: pa.Array) -> pa.Array:
    """Whether a period of so many months starts on each day, or on the one after."""
    days = pc.add(_day(column).cast(pa.int32()), pa.scalar(days_later, pa.int32()))
    dates = days.cast(pa.date32())
    opening = pc.is_in(pc.month(dates), pa.array(range(1, 13, months)))
    return pc.and_(pc.equal(pc.day(dates), 1), opening)


def _duplicated(column: pa.Array, keep: str | bool) -> pa.Array:
    if pa.types.is_floating(column.type):
        # In pandas NaN is null and the two zeros are equal, but Arrow's hashing tells them apart.
        floats = column.cast(pa.float64()).to_numpy(zero_copy_only=False)
        column = pa.array(floats + 0.0, from_pandas=True)
    codes = column.dictionary_encode("encode").indices.to_numpy()
    if not keep:
        return pa.array(np.bincount(codes)[codes] > 1)
    step = 1 if keep == "first" else -1
    repeats = np.ones(len(codes), bool)
    repeats[::step][np.unique(codes[::step], return_index=True)[1]] = False
    return pa.array(repeats)


OF_STRINGS: dict[str, Callable[..., pa.Array]] = {
    f"Is{kind.title()}": partial(_each_string, getattr(str, f"is{kind}"))
    for kind in (
        "numeric",
        "alpha",
        "decimal",
        "digit",
        "lower",
        "upper",
        "space",
        "alnum",
        "title",
    )
}
OF_DATES: dict[str, Callable[..., pa.Array]] = {
    f"Is{period}{end}": partial(_starts, months, days_later)
    for period, months in (("Month", 1), ("Quarter", 3), ("Year", 12))
    for end, days_later in (("Start", 0), ("End", 1))
} | {"IsLeapYear": lambda column: pc.is_leap_year(_day(column))}
PREDICATES = OF_STRINGS.keys() | OF_DATES.keys()
"""Those that take no arguments."""

_ALL: dict[str, Callable[..., pa.Array]] = {
    **OF_STRINGS,
    **OF_DATES,
    "Regex": _regex,
    "Duplicated": _duplicated,
    "Missing": partial(pc.is_null, nan_is_null=True),
    "day": _day,
    "time": lambda column: column.cast(pa.time64("ns"), safe=False),
    "midnight": lambda column: column.cast(pa.timestamp("us")),
}


def derive(name: str, column: pa.Array, *arguments: Any) -> pa.Array:
    if pa.types.is_dictionary(column.type):
        column = column.dictionary_decode()
    return _ALL[name](column, *arguments)
