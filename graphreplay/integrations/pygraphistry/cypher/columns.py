"""What a graph's columns may be used for, so that kernels and pandas agree."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from enum import Enum, auto
from typing import Any

import numpy as np
import pandas as pd

from graphreplay.common.types import Kind
from graphreplay.integrations.pygraphistry.cached_graph import CachedGraph
from graphreplay.integrations.pygraphistry.call_signatures import EXACT_IN_FLOATS
from graphreplay.integrations.pygraphistry.cypher import reasons
from graphreplay.integrations.pygraphistry.cypher.values import REINTERPRETED
from graphreplay.integrations.pygraphistry.request import Fallback

_SUMMED_BITS = 22
"""A float holds any sum of 2**31 numbers of this many bits, in whatever order they are added."""


class DtypeFamily(Enum):
    INTEGER = auto()
    FLOAT = auto()
    BOOLEAN = auto()
    TEXT = auto()
    CATEGORY = auto()
    TIMESTAMP = auto()
    OTHER = auto()
    """It can be returned, but kernels do not read it."""


def family_of(dtype: Any) -> DtypeFamily:
    if isinstance(dtype, pd.CategoricalDtype):
        return (
            DtypeFamily.CATEGORY
            if dtype.categories.inferred_type == "string"
            else DtypeFamily.OTHER
        )
    if isinstance(dtype, pd.ArrowDtype | pd.SparseDtype):
        raise Fallback(reasons.DTYPE)
    if isinstance(dtype, pd.StringDtype) or dtype == np.dtype(object):
        return DtypeFamily.TEXT
    if dtype.kind == "i" or (dtype.kind == "u" and dtype.itemsize < 8):
        return DtypeFamily.INTEGER
    if dtype == np.dtype(float):
        return DtypeFamily.FLOAT
    if dtype.kind not in "bufmM":
        raise Fallback(reasons.DTYPE)
    return {"b": DtypeFamily.BOOLEAN, "M": DtypeFamily.TIMESTAMP}.get(dtype.kind, DtypeFamily.OTHER)


@dataclass(frozen=True)
class FrameColumn:
    cached_graph: CachedGraph
    kind: Kind
    name: str

    @property
    def dtype(self) -> Any:
        return self.cached_graph.dtypes(self.kind)[self.name]

    @property
    def family(self) -> DtypeFamily:
        return family_of(self.dtype)

    @property
    def is_node_id(self) -> bool:
        return self.kind is Kind.NODE and self.name == self.cached_graph.bindings.node

    def require(self, *families: DtypeFamily) -> None:
        if self.family not in families:
            raise Fallback(reasons.DTYPE)

    def holds(self, test: Callable[[pd.Series], bool]) -> bool:
        """Taking the cells puts them under change detection, so the answer cannot go stale."""
        frame = self.cached_graph.nodes if self.kind is Kind.NODE else self.cached_graph.edges

        def run() -> bool:
            implied: Any = self.cached_graph.implied_nodes
            return test(frame.take(self.name) if frame else implied[self.name])

        return self.cached_graph.once((test, self.kind, self.name), run)

    def load(self) -> None:
        """Make it a property of the store."""
        if self.family is DtypeFamily.OTHER:
            raise Fallback(reasons.DTYPE)
        self.cached_graph.load(
            *(([self.name], []) if self.kind is Kind.NODE else ([], [self.name]))
        )

    def check_fits_floats(self) -> None:
        if self.dtype.kind in "iu" and self.dtype.itemsize == 8 and not self.holds(_fits_floats):
            raise Fallback(reasons.CONTENT)

    def check_groups(self) -> None:
        """Cells that are equal must look alike, as any one of them stands for the rest."""
        if (self.family is DtypeFamily.FLOAT and self.holds(_has_negative_zero)) or (
            self.dtype == np.dtype(object) and self.holds(_has_unlike_nulls)
        ):
            raise Fallback(reasons.CONTENT)

    def check_is_plain_text(self) -> None:
        if self.family in (DtypeFamily.TEXT, DtypeFamily.CATEGORY) and self.holds(
            _is_reinterpreted
        ):
            raise Fallback(reasons.CONTENT)

    def check_sorts(self) -> None:
        if (
            self.family is DtypeFamily.CATEGORY
            and not self.dtype.categories.is_monotonic_increasing
        ):
            raise Fallback(reasons.DTYPE)
        self.check_groups()
        self.check_is_plain_text()

    def check_sums_as_floats(self) -> None:
        if not self.holds(_sums_exactly):
            raise Fallback(reasons.INEXACT_SUM)


def _fits_floats(cells: pd.Series) -> bool:
    return not ((cells >= EXACT_IN_FLOATS) | (cells <= -EXACT_IN_FLOATS)).any()


def _has_negative_zero(cells: pd.Series) -> bool:
    return bool(np.signbit(cells[cells == 0]).any())


def _has_unlike_nulls(cells: pd.Series) -> bool:
    return len(set(map(type, cells[cells.isna()]))) > 1


def _is_reinterpreted(cells: pd.Series) -> bool:
    return bool(cells.dropna().astype("str").str.contains(REINTERPRETED).any())


def _sums_exactly(cells: pd.Series) -> bool:
    numbers = cells.dropna().to_numpy(float)
    if not np.isfinite(numbers).all():
        return False
    _, exponent = np.frexp(np.abs(numbers).max(initial=0))
    scaled = np.ldexp(numbers, _SUMMED_BITS - exponent)
    return bool(exponent <= _SUMMED_BITS and (scaled == np.rint(scaled)).all())
