"""Which conditions mean the same to the kernels as to pandas."""

from __future__ import annotations

import datetime as dt
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from graphreplay.common.types import Kind
from graphreplay.frontend.gfql import derived
from graphreplay.frontend.gfql import syntax as s
from graphreplay.integrations.pygraphistry.cached_graph import CachedGraph
from graphreplay.integrations.pygraphistry.call_signatures import EXACT_IN_FLOATS
from graphreplay.integrations.pygraphistry.request import Fallback, Settled

_CLASSES = {
    "integer": (int, float),
    "float": (int, float),
    "boolean": (bool,),
    "text": (str,),
    "category": (str,),
    "time": (dt.datetime,),
}


@dataclass(frozen=True)
class Numbers:
    """The slots whose values are vetted at every call."""

    small: list[int] = field(default_factory=list)
    """PyGraphistry turns integer columns into floats on the way, so numbers must be small."""
    whole: list[int] = field(default_factory=list)
    """Lists for ids, which may be large if no float is among them."""

    def check(self, values: s.Values) -> None:
        mixed = (slot for slot in self.whole if float in map(type, values[slot]))
        for slot in (*self.small, *mixed):
            numbers = values[slot] if isinstance(values[slot], list) else [values[slot]]
            if not all(isinstance(n, str) or abs(n) < EXACT_IN_FLOATS for n in numbers):
                raise Settled("a number that is not finite, or that floats would round")


class Vetting:
    """Declines a condition by its shape, and notes the `numbers` that it has."""

    def __init__(self, cached_graph: CachedGraph) -> None:
        self._cached_graph, self.numbers = cached_graph, Numbers()

    def vet(self, kind: Kind, condition: s.Condition | None) -> None:
        if isinstance(condition, s.QueryString):
            self._vet_all(kind, s.tests_in(condition), in_query=True)
        elif isinstance(condition, s.Logic):
            for part in condition.parts:
                self.vet(kind, part)
        elif condition:
            self._vet_all(kind, [condition], in_query=False)

    def _vet_all(self, kind: Kind, tests: Iterable[s.Test], in_query: bool) -> None:
        for test in tests:
            family = self._family(kind, test.column)
            if in_query and not self._nulls_agree(kind, test.column, family):
                raise Fallback("a query string on a column of this dtype")
            if not self._suits(kind, test, family):
                raise Fallback("a predicate on a column of this dtype")
            self._note_numbers(kind, test, family)

    def _family(self, kind: Kind, column: str) -> str:
        if (dtype := self._cached_graph.dtypes(kind).get(column)) is None:
            raise Fallback("an unknown column")
        return family_of(dtype)

    def _is_id(self, kind: Kind, column: str) -> bool:
        return kind is Kind.NODE and column == self._cached_graph.bindings.node

    def _nulls_agree(self, kind: Kind, column: str, family: str) -> bool:
        """Whether a missing value acts as `frontend/gfql/conditions.py` expects from the column's type."""
        dtype = self._cached_graph.dtypes(kind)[column]
        if family == "integer" or self._is_id(kind, column):
            return True
        return family in ("float", "text") and getattr(dtype, "na_value", None) is not pd.NA

    def _suits(self, kind: Kind, test: s.Test, family: str) -> bool:
        dtype = self._cached_graph.dtypes(kind)[test.column]
        match test:
            case s.Missing():
                return family != "other"
            case s.Compare():
                is_ordered = test.sign not in ("==", "!=")
                odd = is_ordered and (family == "boolean" or getattr(dtype, "ordered", False))
                return test.class_ in _CLASSES.get(family, ()) and not odd
            case s.CompareColumns():
                other = self._cached_graph.dtypes(kind).get(test.other)
                return family == "float" and dtype == other == np.float64
            case s.Member():
                return family in ("integer", "text", "category") or dtype == np.float64
            case s.Derived(name="Duplicated"):
                return False
            case s.Derived() if test.name in derived.OF_DATES:
                return family == "time"
            case s.HasText(ignore_case=False):
                return family == "text"
        return family == "text" and self._is_plain_text(kind, test.column)

    def _is_plain_text(self, kind: Kind, column: str) -> bool:
        """Beyond printable ASCII, Python and Arrow differ on case, classes and line ends."""

        def look() -> bool:
            cells: pa.ChunkedArray = self._cached_graph.store.tables(kind)[0].properties[column]
            return bool(pc.all(pc.ascii_is_printable(cells), min_count=0).as_py())

        return self._cached_graph.once(("plain", kind, column), look)

    def _note_numbers(self, kind: Kind, test: s.Test, family: str) -> None:
        if family in ("integer", "float") and isinstance(test, s.Compare | s.Member):
            if not self._is_id(kind, test.column) or getattr(test, "class_", None) is float:
                self.numbers.small.append(test.slot)
            elif isinstance(test, s.Member):
                self.numbers.whole.append(test.slot)


def family_of(dtype: Any) -> str:
    kinds = {"i": "integer", "u": "integer", "f": "float", "b": "boolean", "M": "time"}
    if isinstance(dtype, pd.CategoricalDtype):
        return "category" if dtype.categories.inferred_type == "string" else "other"
    if isinstance(dtype, pd.StringDtype) or dtype == np.dtype(object):
        return "text"
    if isinstance(dtype, pd.ArrowDtype | pd.SparseDtype) or str(dtype).lower() in (
        "uint64",
        "float16",
    ):
        return "other"
    return kinds.get(dtype.kind, "other")
