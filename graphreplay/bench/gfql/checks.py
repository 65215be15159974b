"""What must hold before a time counts. Expected answers are PyGraphistry's own, on pandas."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any

import pandas as pd
import pyarrow as pa

from graphreplay.bench.gfql.graphs import Plotter
from graphreplay.bench.timing import BenchError

Answers = Mapping[int, Plotter]
"""By the id of the start node."""


def same_frames(who: str, given: Answers, expected: Answers) -> None:
    """Raise a BenchError unless columns, dtypes, index, rows and their order are all the same."""
    _compare(who, given, expected, _frames_differ)


def same_rows(who: str, given: Answers, expected: Answers) -> None:
    """Raise a BenchError unless the rows are the same, in any order and dataframe library."""
    _compare(who, given, expected, _rows_differ)


def _compare(
    who: str, given: Answers, expected: Answers, differ: Callable[[Any, Any], str | None]
) -> None:
    for start, right in expected.items():
        for frame in ("_nodes", "_edges"):
            if how := differ(getattr(given[start], frame), getattr(right, frame)):
                raise BenchError(f"{who} gave wrong {frame[1:]} for seed = {start}\n{how}")


def _frames_differ(given: Any, expected: pd.DataFrame) -> str | None:
    try:
        pd.testing.assert_frame_equal(given, expected, check_exact=True)
    except AssertionError as error:
        return str(error)
    return None


def _rows_differ(given: Any, expected: pd.DataFrame) -> str | None:
    found, right = _to_arrow(given), _to_arrow(expected)
    names = right.column_names
    if sorted(found.column_names) != sorted(names):
        return f"  its columns are {found.column_names}, not {names}"
    if len(found) != len(right):
        return f"  it has {len(found):,} rows, not {len(right):,}"
    if not len(right):
        return None  # pandas 2 gives an empty column of strings no type to cast to
    order = [(name, "ascending") for name in names]
    same = found.select(names).cast(right.schema).sort_by(order).equals(right.sort_by(order))
    return None if same else "  its rows hold other values"


def _to_arrow(frame: Any) -> pa.Table:
    if isinstance(frame, pd.DataFrame):
        return pa.Table.from_pandas(frame, preserve_index=False)
    return frame.to_arrow()
