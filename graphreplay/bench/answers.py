"""Comparing answers, in everything that their query does not leave open."""

from __future__ import annotations

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import Any

from graphreplay.bench.workloads import Workload

_PAGE = re.compile(
    r"(?:\b(?:SKIP|OFFSET)\s+(?P<skip>\$?\w+)\s*)?(?:\bLIMIT\s+(?P<limit>\$?\w+))?[\s;]*\Z",
    re.IGNORECASE,
)


@dataclass(frozen=True, slots=True)
class CanonicalAnswer:
    """Rows with every open order fixed, and every open choice of rows left out."""

    rows: list[list[Any]]
    layout: str | None = None
    """What must also be equal between two answers that both have it, such as a frame's index."""

    @classmethod
    def of(
        cls,
        workload: Workload,
        params: Any,
        rows: Sequence[Sequence[Any]],
        layout: str | None = None,
    ) -> CanonicalAnswer:
        return cls(_canonical(workload, params, [list(row) for row in rows]), layout)

    @property
    def is_empty(self) -> bool:
        """No rows, or the one row of zeros and nulls that aggregating nothing gives."""
        return len(self.rows) <= 1 and not any(value for row in self.rows for value in row)

    def difference(self, other: CanonicalAnswer) -> str | None:
        """The first way in which two answers disagree; None if both could be right."""
        if len(self.rows) != len(other.rows):
            return f"{len(self.rows):,} rows against {len(other.rows):,}"
        if repr(self.rows) != repr(other.rows):  # far quicker than going through the values
            for row, other_row in zip(self.rows, other.rows, strict=True):
                if not _same(row, other_row):
                    return f"row {row} against {other_row}"
        if self.layout and other.layout and self.layout != other.layout:
            return f"layout {self.layout} against {other.layout}"
        return None


def majority(votes: Sequence[tuple[str, CanonicalAnswer]]) -> CanonicalAnswer:
    """The answer that the most voters give, and in a tie the first. A voter may give several."""

    def voters(answer: CanonicalAnswer) -> int:
        return len({voter for voter, other in votes if not answer.difference(other)})

    return max((answer for _, answer in votes), key=voters)


def _canonical(workload: Workload, params: Any, rows: list[list[Any]]) -> list[list[Any]]:
    for at, name in enumerate(workload.columns):
        for row in rows if name in workload.unordered_lists else ():
            row[at] = row[at] and sorted(row[at], key=_order)
    if workload.ordered and not workload.sorted_by:
        return rows
    keys = [at for at, name in enumerate(workload.columns) if name in workload.sorted_by]
    ties = [list(tied) for _, tied in groupby(rows, lambda row: [_order(row[at]) for at in keys])]
    # Where SKIP or LIMIT cuts through rows that tie, any of them may be the ones returned.
    skip, limit = _page(workload, params)
    for end, is_cut in ((0, skip), (-1, limit == len(rows))):
        if ties and is_cut:
            ties[end] = [[v if at in keys else None for at, v in enumerate(r)] for r in ties[end]]
    return [row for tied in ties for row in sorted(tied, key=_order)]


def _page(workload: Workload, params: Any) -> list[Any]:
    """The SKIP and the LIMIT that end the query, each None if there is none."""
    found = _PAGE.search(workload.code)
    counts = found.groups("") if found else ("", "")
    return [params.get(n[1:]) if "$" in n else int(n) if n.isdecimal() else None for n in counts]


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
