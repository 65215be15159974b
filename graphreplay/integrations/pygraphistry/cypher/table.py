"""The table that PyGraphistry returns in `_nodes`, with cells taken from the user's own frames."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

from graphreplay.integrations.pygraphistry.cached_graph import RowIndices
from graphreplay.integrations.pygraphistry.cypher import reasons
from graphreplay.integrations.pygraphistry.cypher.matching import PatternLowering
from graphreplay.integrations.pygraphistry.cypher.query import CypherQuery, ElementRef
from graphreplay.integrations.pygraphistry.cypher.rewriting import aggregate_dtype
from graphreplay.integrations.pygraphistry.cypher.routes import Route
from graphreplay.integrations.pygraphistry.cypher.schema import Schema
from graphreplay.integrations.pygraphistry.request import Fallback
from graphreplay.integrations.pygraphistry.result_frames import cells_at, table_of


class _Taken(NamedTuple):
    place: int
    column: str


class RowTable:
    """Keys come before aggregates, whatever the order in RETURN."""

    def __init__(
        self, query: CypherQuery, route: Route, schema: Schema, matcher: PatternLowering
    ) -> None:
        taken: dict[str, ElementRef] = {}
        for key in query.keys:
            assert key.ref
            if key.ref.column:
                taken[key.name] = key.ref
            else:
                taken |= {f"{key.name}.{f}": ElementRef(key.ref.place, f) for f in schema.fields()}
        self._taken = [_Taken(ref.place, matcher.column(ref).name) for ref in taken.values()]
        self._aggregates, self._is_paged = query.aggregates, bool(query.skip or query.limit)
        self._dtypes = [aggregate_dtype(output, route, matcher) for output in query.aggregates]
        self._columns = pd.Index([*taken, *(output.name for output in query.aggregates)])

    def build(
        self,
        nodes: pd.DataFrame,
        edges: pd.DataFrame,
        rows: Mapping[int, RowIndices],
        totals: list[pa.ChunkedArray],
    ) -> pd.DataFrame:
        arrays = [
            cells_at((edges if place % 2 else nodes)[column], rows[place])
            for place, column in self._taken
        ]
        if self._aggregates:
            arrays = [*map(self._as_group_key, arrays), *map(_converted, totals, self._dtypes)]
        return table_of(arrays, self._columns)

    def _as_group_key(self, cells: Any) -> Any:
        """Grouping infers the dtype of objects anew, from all groups, before SKIP and LIMIT."""
        if cells.dtype != np.dtype(object) or not (len(cells) or self._is_paged):
            return cells
        if pd.isna(cells).all():
            raise Fallback(reasons.DTYPE)
        return pd.array(cells, dtype="str")

    def of_nothing(self) -> pd.DataFrame:
        """The row of aggregates over no match, which ignores the dtypes of their columns."""
        zeros = [output.aggregate in ("count", "sum") for output in self._aggregates]
        return table_of([np.array([0 if is_zero else None]) for is_zero in zeros], self._columns)


def _converted(total: pa.ChunkedArray, dtype: Any) -> Any:
    if isinstance(dtype, np.dtype):
        return total.to_numpy().astype(dtype)
    if isinstance(dtype, pd.DatetimeTZDtype):
        return total.to_pandas().astype(dtype).array
    return dtype.__from_arrow__(total.cast(pa.from_numpy_dtype(dtype.numpy_dtype))).copy()
