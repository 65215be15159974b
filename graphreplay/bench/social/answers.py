"""Comparing two answers to one query, in everything that the query does not leave open."""

from __future__ import annotations

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import Any

from graphreplay.bench.social.queries import Params, Query

_PAGE = re.compile(
    r"(?:\b(?:SKIP|OFFSET)\s+(?P<skip>\$?\w+)\s*)?(?:\bLIMIT\s+(?P<limit>\$?\w+))?[\s;]*\Z",
    re.IGNORECASE,
)


@dataclass(frozen=True, slots=True)
class Answer:
    columns: Sequence[str]
    rows: Sequence[Sequence[Any]]

    @property
    def is_empty(self) -> bool:
        """No rows, or the one row of zeros and nulls that aggregating nothing gives."""
        return len(self.rows) <= 1 and not any(value for row in self.rows for value in row)


def difference(query: Query, params: Params, one: Answer, other: Answer) -> str | None:
    """The first way in which two answers disagree; None if both could be right."""
    if list(one.columns) != list(other.columns):
        return f"columns {list(one.columns)} against {list(other.columns)}"
    if len(one.rows) != len(other.rows):
        return f"{len(one.rows):,} rows against {len(other.rows):,}"
    for row, other_row in zip(*(_canonical(query, params, a) for a in (one, other)), strict=True):
        if not _same(row, other_row):
            return f"row {row} against {other_row}"
    return None


def _canonical(query: Query, params: Params, answer: Answer) -> list[list[Any]]:
    """The rows, with every open order fixed and every open choice of rows left out."""
    bags = [name in query.unordered_lists for name in answer.columns]
    rows = [
        [sorted(v, key=_order) if bag and v else v for v, bag in zip(row, bags, strict=True)]
        for row in answer.rows
    ]
    if query.ordered and not query.sorted_by:
        return rows
    keys = [at for at, name in enumerate(answer.columns) if name in query.sorted_by]
    ties = [list(tied) for _, tied in groupby(rows, lambda row: _order([row[at] for at in keys]))]
    # Where SKIP or LIMIT cuts through rows that tie, any of them may be the ones returned.
    skip, limit = _page(query, params)
    for end, is_cut in ((0, skip), (-1, limit == len(rows))):
        if ties and is_cut:
            ties[end] = [[v if at in keys else None for at, v in enumerate(r)] for r in ties[end]]
    return [row for tied in ties for row in sorted(tied, key=_order)]


def _page(query: Query, params: Params) -> list[Any]:
    """The SKIP and the LIMIT that end the query, each None if there is none."""
    found = _PAGE.search(query.code)
    counts = found.groups("") if found else ("", "")
    return [int(count) if count.isdecimal() else params.get(count[1:]) for count in counts]


def _order(value: Any) -> str:
    """A key for values of any type, which the last digits of a float do not change."""
    if isinstance(value, dict):
        return _order(sorted(value.items()))
    if isinstance(value, list | tuple):
        return f"[{','.join(map(_order, value))}]"
    return f"{value + 0.0:.8e}" if isinstance(value, float) else repr(value)


def _same(one: Any, other: Any) -> bool:
    if type(one) is not type(other):
        return False
    if isinstance(one, dict):
        return _same(sorted(one.items()), sorted(other.items()))
    if isinstance(one, list | tuple):
        return len(one) == len(other) and all(map(_same, one, other))
    if isinstance(one, float) and math.isclose(one, other, rel_tol=1e-9, abs_tol=1e-12):
        return True
    # Not ==, which fails for NaN, and for one node as two graphs return it.
    return repr(one) == repr(other)
