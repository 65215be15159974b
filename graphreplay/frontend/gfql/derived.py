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
from graphreplay.common.errors import warn
from graphreplay.common.limits import MANY_HOST_ROWS
from graphreplay.frontend.gfql.syntax import Anchor
from graphreplay.functions import timed_regex
from graphreplay.storage import offsets

_METHODS: dict[Anchor, timed_regex.Method] = {
    Anchor.ANYWHERE: "search",
    Anchor.START: "match",
    Anchor.WHOLE: "fullmatch",
}
_BATCH = 4096


def _each_string(test: Callable[[str], bool], strings: pa.Array) -> pa.Array:
    return pa.array([*map(test, strings.to_pylist())], pa.bool_())


def _regex(strings: pa.Array, pattern: str, flags: int, part: Anchor) -> pa.Array:
    """Each batch gets the whole timeout, which stops backtracking but not a long column."""
    match = partial(timed_regex.matches, re.compile(pattern, flags), _METHODS[part])
    found: list[bool] = []
    for start in range(0, len(strings), _BATCH):
        matching = map(match, strings[start : start + _BATCH].to_pylist())
        deadline.within(deadline.whole_timeout(), found.extend, matching)
    return pa.array(found, pa.bool_())


def _day(column: pa.Array) -> pa.Array:
    """In each value's own time zone."""
    return offsets.on_the_clock(column).cast(pa.date32(), safe=False)


def _time(column: pa.Array) -> pa.Array:
    """In the column's own time zone, which is UTC if it has several."""
    return offsets.on_the_clock(offsets.in_utc(column)).cast(pa.time64("ns"), safe=False)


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
    codes = offsets.in_utc(column).dictionary_encode("encode").indices.to_numpy()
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
    "time": _time,
    "midnight": lambda column: column.cast(pa.timestamp("us")),
}


def derive(how: str, name: str, columns: list[pa.Array], *arguments: Any) -> list[pa.Array]:
    """`columns` hold the property `name`, each in one table."""
    columns = [c.dictionary_decode() if pa.types.is_dictionary(c.type) else c for c in columns]
    if how not in OF_STRINGS and how != "Regex":
        return [_ALL[how](column, *arguments) for column in columns]
    # Python's own rules decide, and each distinct string is tested once.
    encoded = [column.dictionary_encode() for column in columns]
    if sum(len(column.dictionary) for column in encoded) > MANY_HOST_ROWS:
        warn(_many_strings_message(how, name, *arguments))
    return [_ALL[how](column.dictionary, *arguments).take(column.indices) for column in encoded]


def _many_strings_message(how: str, name: str, pattern: str = "", *_: object) -> str:
    if how == "Regex":
        what = f"the pattern {pattern!r}"
        advice = r"Write [0-9] for \d and \Z for $, and avoid \w, \s, \b and lookarounds"
    else:
        what, advice = f"{how.lower()}()", "Use fullmatch() with a pattern such as '[A-Za-z0-9]+'"
    return (
        f"Over {MANY_HOST_ROWS:,} strings go through Python, which is slow, for {what} on column "
        f"{name!r}. {advice}, or load the answer as a column of booleans."
    )
