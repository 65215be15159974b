"""One node frame and one edge frame, cut into a table for each label and type."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from graphreplay.errors import DataError
from graphreplay.storage import types
from graphreplay.storage.keys import refuse_duplicates
from graphreplay.storage.tables import UNTYPED, Edges, Input, Nodes, listed, read_table

_SEPARATOR = "\0"


def split_frames(
    nodes: Any,
    edges: Any,
    *,
    node: str,
    source: str,
    target: str,
    label_column: str | None,
    type_column: str | None,
) -> tuple[list[Nodes], list[Edges]]:
    links = read_table(edges, "The edge table", (source, target), listed(type_column))
    if nodes is not None:
        points = read_table(nodes, "The node table", (node,), listed(label_column))
    elif label_column is None:
        points = Input("The node table", pa.table({node: _endpoints(links, source, target)}))
    else:
        raise DataError(f"label_column={label_column!r} needs a node table to be read from.")

    node_tables = [Nodes(points, key=node)]
    if label_column is not None and len(points.data):
        keys = points.keys(node)
        points.refuse_nulls(node, keys, "key")
        refuse_duplicates(points, node, keys)  # edges name nodes by key alone, whatever the label
        node_tables = [
            Nodes(part, [label for label in name.split(_SEPARATOR) if label], key=node)
            for name, part in _parts(points, _labels(points, label_column))
        ]

    typed = [(UNTYPED, links)]
    if type_column is not None:
        names = _as_text(links, type_column, links.column(type_column), pa.large_string())
        links.refuse_nulls(type_column, names, "relationship type")
        typed = list(_parts(links, names)) or typed
    return node_tables, [Edges(part, name, source=source, target=target) for name, part in typed]


def _endpoints(links: Input, source: str, target: str) -> pa.Array:
    ends = [keys for name in (source, target) if len(keys := links.keys(name).drop_null())]
    if len({keys.type for keys in ends}) > 1:
        raise DataError(
            f"{links.title} has integer keys in one of the columns {source!r} and {target!r} "
            "and string keys in the other. Convert one of them."
        )
    return pc.unique(pa.chunked_array(ends)) if ends else pa.array([], pa.int64())


def _labels(points: Input, name: str) -> pa.Array:
    """Each row's labels as one string."""
    column = points.column(name)
    if isinstance(types.from_arrow(column.type), types.ListOf):
        lists = _as_text(points, name, column, pa.large_list(pa.large_string())).to_pylist()
        return pa.array(_SEPARATOR.join(sorted(filter(None, row or ()))) for row in lists)
    return _as_text(points, name, column, pa.large_string()).fill_null("")


def _as_text(table: Input, name: str, column: pa.Array, text: pa.DataType) -> pa.Array:
    try:
        return column.cast(text)
    except pa.ArrowException:
        raise table.error(name, 0, f"names must be strings, not {column.type}") from None


def _parts(table: Input, names: pa.Array) -> Iterator[tuple[str, Input]]:
    """The rows for each name. Sorting the names keeps the schema independent of row order."""
    distinct = pc.unique(names).sort()
    codes = pc.index_in(names, distinct).to_numpy()
    groups = np.split(np.argsort(codes, kind="stable"), np.cumsum(np.bincount(codes)))
    for name, rows in zip(distinct.to_pylist(), groups, strict=False):
        yield name, table.take(rows)
