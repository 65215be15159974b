"""Cypher strings: read into a small family, and rewritten to answer as PyGraphistry does."""

from __future__ import annotations

from typing import Any

import pandas as pd

from graphreplay.integrations.pygraphistry.cypher import reasons
from graphreplay.integrations.pygraphistry.cypher.plan import Fetched, Plan
from graphreplay.integrations.pygraphistry.cypher.reading import read
from graphreplay.integrations.pygraphistry.cypher.values import typed, values_of
from graphreplay.integrations.pygraphistry.mirror import Mirror
from graphreplay.integrations.pygraphistry.request import Declined, Plotter, Request

_IS_PANDAS_OLD = tuple(map(int, pd.__version__.split(".")[:2])) < (3, 0)
"""Dtypes follow pandas' merge and groupby, and are worked out for its inferred strings."""


def read_cypher(g: Plotter, text: str, params: Any) -> Request:
    if _IS_PANDAS_OLD:
        raise Declined(reasons.OLD_PANDAS)
    return _Cypher(text, params)


class _Cypher(Request):
    """Its plan loads the columns, as it takes the frames to tell which hold a label."""

    def __init__(self, text: str, params: Any) -> None:
        self._query, signature, sources = read(text)
        self._values = values_of(sources, params)
        self._types = tuple(map(typed, self._values))
        self.key = signature, self._types

    def fetch(self, mirror: Mirror, timeout: float | None) -> Fetched:
        plan = mirror.once(self.key, lambda: Plan(mirror, self._query, self._types))
        return plan.fetch(self._values, timeout)

    def present(self, g: Plotter, mirror: Mirror, fetched: Fetched) -> Plotter:
        return fetched.plan.present(g, mirror, fetched)
