"""A fault of pandas before 3.1, which shows in the order of PyGraphistry's paths.

An inner merge whose result is as long as its left frame is taken to be one-to-one. Where it is
not, the rows come in another order. Paths grow by one such merge for each hop, so on those versions
a further statement measures each merge. This can go once pandas 3.1 is required.
"""

from __future__ import annotations

from collections.abc import Iterable
from functools import cache

import pandas as pd

from graphreplay.integrations.pygraphistry.request import Fallback
from graphreplay.results.result import Result

MISORDERED = "paths that this version of pandas joins in another order"


@cache
def can_misorder() -> bool:
    left, right = pd.DataFrame({"key": [*"aba"]}), pd.DataFrame({"key": "b", "row": range(3)})
    return not left.merge(right, on="key")["row"].is_monotonic_increasing


def require_order(measures: Iterable[Result]) -> None:
    """Each has the rows before a merge, the rows after it, and the most that one row became."""
    # All are run before any falls back, so that the first call compiles them all.
    for measure in list(measures):
        before, after, most = (column[0].as_py() for column in measure.to_arrow().columns)
        if before and before == after and most > 1:
            raise Fallback(MISORDERED)
