"""Building PyGraphistry's frames from rows of the user's own, so that every dtype is kept.

For a small result this is most of a call. Going by pandas' blocks takes a third of the time of
`take`, and a tenth of that of `take`, `insert` and reordering.
"""

from __future__ import annotations

from collections.abc import Mapping
from functools import lru_cache
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pandas._libs.internals import BlockPlacement
from pandas.core.internals.blocks import new_block_2d
from pandas.core.internals.managers import BlockManager

from graphreplay.integrations.pygraphistry.cached_graph import CachedGraph, RowIndices
from graphreplay.integrations.pygraphistry.change_detection import IS_BEFORE_PANDAS_3
from graphreplay.integrations.pygraphistry.request import Plotter


def masked(frame: pd.DataFrame, rows: RowIndices) -> pd.DataFrame:
    """Rows with their labels, as a mask would leave them."""
    if type(frame) is not pd.DataFrame:
        return frame.take(rows)
    blocks = [_taken(block, rows, block.mgr_locs) for block in frame._mgr.blocks]
    return _frame(blocks, frame.columns, _labels(frame.index, rows))


def assembled(
    frame: pd.DataFrame,
    names: tuple[str, ...],
    rows: RowIndices,
    first: str | None = None,
    before: Mapping[str, Any] = {},
    after: Mapping[str, Any] = {},
) -> pd.DataFrame:
    """Rows numbered from zero, with the columns `first`, `before`, the rest of `names`, `after`."""
    columns, places = _arrangement(names, first, tuple(before), tuple(after), frame.columns.dtype)
    if type(frame) is not pd.DataFrame:  # cuDF's
        taken = frame.take(rows).reset_index(drop=True)
        return taken.assign(**before, **after)[list(columns)]
    blocks = [
        _taken(block, rows, BlockPlacement(places[block.mgr_locs.indexer]))
        for block in frame._mgr.blocks
    ]
    for number, values in enumerate([*before.values(), *after.values()], len(names)):
        flat = isinstance(values, np.ndarray)
        place = BlockPlacement(places[number : number + 1].copy())
        blocks.append(new_block_2d(values[np.newaxis] if flat else values, place))
    return _frame(blocks, columns, pd.RangeIndex.from_range(range(len(rows))))


@lru_cache(maxsize=256)
def _arrangement(
    own: tuple[str, ...],
    first: str | None,
    before: tuple[str, ...],
    after: tuple[str, ...],
    dtype: Any,
) -> tuple[pd.Index, RowIndices]:
    """The columns in order, and the place among them of each of `own`, `before` and `after`."""
    ordered = dict.fromkeys([*([first] if first else []), *before, *own, *after])
    columns = pd.Index(list(ordered), dtype=dtype)
    return columns, columns.get_indexer([*own, *before, *after])


def _taken(block: Any, rows: RowIndices, place: BlockPlacement) -> Any:
    values = block.values
    if values.ndim == 2:
        taken = values.take(rows, axis=1)
    elif isinstance(values, pd.arrays.ArrowExtensionArray) and not IS_BEFORE_PANDAS_3:
        # pandas takes longer to check the rows than Arrow does to take them.
        cells = pc.call_function("take", [values._pa_array, _to_arrow(rows)])
        taken = values._from_pyarrow_array(cells)
    else:
        taken = values.take(rows)
    return type(block)(taken, placement=place, ndim=2)


def _to_arrow(rows: RowIndices) -> pa.Array:
    buffers = [None, pa.py_buffer(np.ascontiguousarray(rows, np.int64))]
    return pa.Array.from_buffers(pa.int64(), len(rows), buffers)


def _labels(index: pd.Index, rows: RowIndices) -> pd.Index:
    """In the default index, rows are their own labels."""
    is_default = type(index) is pd.RangeIndex and index.start == 0 and index.step == 1
    if is_default and len(rows) and not IS_BEFORE_PANDAS_3:
        return index._shallow_copy(rows.astype(np.int64))
    return index.take(rows)


def _frame(blocks: list[Any], columns: pd.Index, index: pd.Index) -> pd.DataFrame:
    manager = BlockManager(tuple(blocks), [columns.view(), index], verify_integrity=False)
    return pd.DataFrame._from_mgr(manager, manager.axes)


def result_graph(
    g: Plotter, cached_graph: CachedGraph, nodes: pd.DataFrame, edges: pd.DataFrame
) -> Plotter:
    return g.nodes(nodes, None if g._node else cached_graph.bindings.node).edges(edges)


def cells_at(column: pd.Series, rows: RowIndices) -> Any:
    return (column.to_numpy() if isinstance(column.dtype, np.dtype) else column.array).take(rows)


def table_of(arrays: list[Any], columns: pd.Index) -> pd.DataFrame:
    # The usual constructor takes several times as long, and would turn objects into `str`.
    index = pd.RangeIndex(len(arrays[0]))
    return pd.DataFrame._from_arrays(arrays, columns.view(), index, verify_integrity=False)
