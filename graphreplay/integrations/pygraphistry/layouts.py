"""Building PyGraphistry's frames from rows of the user's own, so that every dtype is kept."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import pandas as pd

from graphreplay.integrations.pygraphistry.mirror import Mirror, Rows
from graphreplay.integrations.pygraphistry.request import Declined, Plotter
from graphreplay.integrations.pygraphistry.vetting import family_of
from graphreplay.storage.types import Kind


def assembled(
    frame: pd.DataFrame,
    rows: Rows,
    first: str | None = None,
    before: Mapping[str, Any] = {},
    after: Mapping[str, Any] = {},
) -> pd.DataFrame:
    """Rows numbered from zero, with the columns `first`, `before`, the rest, and `after`."""
    names = frame.columns.tolist()
    if not (before or after) and first in (None, names[0]):
        taken = frame.take(rows)
        taken.index = pd.RangeIndex(len(rows))
        return taken
    # Inserting into a frame or reordering it takes several times as long as making it anew.
    own = {name: frame._get_column_array(n).take(rows) for n, name in enumerate(names)}
    columns = {**({first: None} if first else {}), **before, **own, **after}
    index = pd.RangeIndex(len(rows))
    return pd.DataFrame._from_arrays([*columns.values()], [*columns], index, verify_integrity=False)


def result_graph(g: Plotter, mirror: Mirror, nodes: pd.DataFrame, edges: pd.DataFrame) -> Plotter:
    return g.nodes(nodes, None if g._node else mirror.bindings.node).edges(edges)


def require_joinable(g: Plotter, mirror: Mirror) -> None:
    """Decline frames that PyGraphistry's joins would change, or in which they would mix rows up."""
    edges, edge = g._edges, mirror.bindings.edge
    if edge is not None:
        mirror.once("edge ids", lambda: _require_edge_ids(mirror, edge))
    elif not edges.index.is_unique or edges.index.nlevels > 1 or edges.index.hasnans:
        raise Declined("an edge index with repeats")
    for frame in (mirror.node_frame(g), edges):
        if any(name is not None and name in frame.columns for name in frame.index.names):
            raise Declined("an index that is named like a column")
    mirror.once("column names", lambda: _require_plain_names(mirror))


def require_bare(g: Plotter) -> None:
    """pandas passes these on through some operations and not through others."""
    for frame in (g._nodes, g._edges):
        if frame is not None and (frame.attrs or frame.columns.name is not None):
            raise Declined("a frame with attrs, or with a name for its columns")


def _require_edge_ids(mirror: Mirror, edge: str) -> None:
    bindings = mirror.bindings
    if edge not in mirror.edges.dtypes or edge in (bindings.source, bindings.target, bindings.node):
        raise Declined("an edge id that is no column of its own")
    ids = mirror.edges.take(edge)
    if not ids.is_unique or ids.hasnans or family_of(ids.dtype) not in ("integer", "text"):
        raise Declined("edge ids that are not unique integers or strings")


def _require_plain_names(mirror: Mirror) -> None:
    for names in map(mirror.dtypes, Kind):
        merged = any(name.endswith("_x") and f"{name[:-2]}_y" in names for name in names)
        if merged or any(name.startswith("__gfql") for name in names):
            raise Declined("columns that PyGraphistry would take for its own")
