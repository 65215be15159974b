"""A chain, `rows()` and more row steps: the kernels find the paths, and PyGraphistry goes on.

Its own table of paths has every column of every step, in a layout that depends on where its joins
ran out. So a step must choose among the columns, and ours has only those that are read until then.
"""

from __future__ import annotations

import re
from typing import Any

import numpy as np
import pandas as pd

from graphreplay.common.errors import QueryError
from graphreplay.frontend.gfql import syntax as s
from graphreplay.frontend.gfql.parser import read_query
from graphreplay.frontend.gfql.paths import PathRows
from graphreplay.frontend.gfql.reading import ParseState
from graphreplay.integrations.pygraphistry.cached_graph import CachedGraph, RowIndices
from graphreplay.integrations.pygraphistry.call_signatures import EXACT_IN_FLOATS
from graphreplay.integrations.pygraphistry.dtypes import family_of
from graphreplay.integrations.pygraphistry.request import Fallback, Plotter, Request
from graphreplay.integrations.pygraphistry.splitting import errors_left_to_whole_call
from graphreplay.integrations.pygraphistry.support import require_joinable
from graphreplay.integrations.pygraphistry.traversals import ChainRequest
from graphreplay.plan.patterns import Direction
from graphreplay.results.tagged_ids import TaggedIds

PathColumns = dict[str, tuple[int, str]]
"""By name, the place of each one's step and its column there. Nodes have the even places."""

_KEEPS_JOIN_ORDER = tuple(map(int, pd.__version__.split(".")[:2])) >= (3, 1)
"""Before, a merge that kept its length was taken to be one-to-one, and could reorder the rows."""
_QUOTED = re.compile(r"""'(?:\\.|[^'\\])*'|"(?:\\.|[^"\\])*\"""")
_WORD = re.compile(r"[^\W\d][\w.]*|`|^\s*\*")


def path_columns(g: Plotter, chain: s.Chain, calls: list[Any]) -> PathColumns | None:
    """What the steps after `rows()` read of the paths, unless more of the table could show."""
    # An undirected edge that passes a test of its ends one way is then joined both ways.
    is_plain = all(
        step.single and not (step.direction is Direction.EITHER and (step.tail or step.head))
        for step in chain.edges
    )
    is_plain &= type(g._edges) is pd.DataFrame
    if not (_KEEPS_JOIN_ORDER and chain.edges and is_plain and (read := _until_chosen(calls))):
        return None
    (terms, titles), node = read, g._node or "id"
    places = {step.name: 2 * at for at, step in enumerate(chain.nodes)}
    places |= {step.name: 2 * at + 1 for at, step in enumerate(chain.edges)}
    node_dtypes = {node: np.dtype(int)} if g._nodes is None else dict(g._nodes.dtypes)
    edge_dtypes = dict(g._edges.dtypes.drop([g._source, g._destination], errors="ignore"))
    columns: PathColumns = {}
    for word in (word for term in terms for word in _WORD.findall(_QUOTED.sub("''", term))):
        name, dot, column = word.partition(".")
        dtypes = edge_dtypes if places.get(name, 0) % 2 else node_dtypes
        if name in places and column in dtypes and family_of(dtypes[column]) != "other":
            columns[word] = places[name], column
            columns |= {} if places[name] % 2 else {name: (places[name], node)}
        elif dot or not name.isidentifier() or {name, name[:-2]} & {node, *places, *edge_dtypes}:
            return None  # unnamed edges bring their columns along, with suffixes if they clash
    # An id stays bound if the result has a column of its name, and the paths had one too.
    reads_node = any(place % 2 == 0 for place, _ in columns.values())
    has_unnamed = any(step.name is None for step in chain.edges)
    if (node in titles and not reads_node) or (g._edge in titles and has_unnamed):
        return None
    return columns | {node: (0, node)}


def _until_chosen(calls: list[Any]) -> tuple[list[str], list[str]] | None:
    """The expressions up to the first step that replaces all columns, and its new names."""
    try:
        match read_query(ParseState(), calls):
            case s.Series(parts=[s.Stage(rows=[_, *rows])]) if s.RowSource not in map(type, rows):
                terms: list[s.Term | None] = []
            case _:
                return None
    except QueryError:
        return None
    for step in rows:
        titles = None
        match step:
            case s.WhereRows():
                terms += [step.expression, *(test.column for test in s.tests_in(step.condition))]
            case s.OrderBy():
                terms += [term for term, _ in step.keys]
            case s.UnwindRows():
                terms += [step.items, step.name]
            case s.Select():
                terms += [term for _, term in step.items]
                terms += [title for title, _ in step.items if step.extend]
                titles = None if step.extend else [title for title, _ in step.items]
            case s.GroupBy():
                terms += [*step.keys, *(term for _, _, term in step.aggregates)]
                titles = [title for title, _, _ in step.aggregates]
            case s.SkipLimit():
                pass
            case _:
                return None
        if titles is not None:
            return [term for term in terms if isinstance(term, str)], titles
    return None


class SelectionRequest(ChainRequest):
    def __init__(
        self,
        chain: s.Chain,
        values: s.Values,
        columns: PathColumns,
        wire: list[Any],
        calls: list[Any],
    ) -> None:
        """`wire` is the chain in the wire format, and `calls` begins with `rows()`."""
        super().__init__(chain, values, wire)
        self._places = tuple(sorted({place for place, _ in columns.values()}))
        self.key = self._stage = PathRows(chain, self._places)
        self._path_columns, self._calls = columns, calls

    def check_support(self, g: Plotter, cached_graph: CachedGraph) -> None:
        Request.check_support(self, g, cached_graph)
        require_joinable(g, cached_graph)
        self._check_names(cached_graph)

    def fetch(self, cached_graph: CachedGraph, timeout: float | None) -> Any:
        found = self._run(cached_graph, timeout).to_arrow().columns
        return {place: rows.to_numpy() for place, rows in zip(self._places, found, strict=True)}

    def present(self, g: Plotter, cached_graph: CachedGraph, fetched: Any) -> Plotter:
        from graphistry.compute import ast
        from graphistry.compute.chain import validate_chain_schema

        # PyGraphistry makes nodes for the chain, but its joins then miss them or their dtype.
        if g._nodes is None and (g._node or not len(fetched[0])):
            raise Fallback("rows() over paths, on a graph with no node frame")
        empty = super().present(g, cached_graph, TaggedIds(np.empty(0, np.int64), None))
        paths = empty.nodes(self._table(g, cached_graph, fetched))
        paths._gfql_rows_edge_aliases = {step.name for step in self.edge_steps if step.name}
        with errors_left_to_whole_call():
            calls = [ast.from_json(call) if type(call) is dict else call for call in self._calls]
            validate_chain_schema(empty, [ast.rows(binding_ops=self.written), *calls[1:]])
            answer = paths.gfql(calls)
        # With no edge id it runs row steps on a copy that has one, and keeps only the frames.
        return answer if g._edge else empty.nodes(answer._nodes).edges(answer._edges)

    def _table(
        self, g: Plotter, cached_graph: CachedGraph, rows: dict[int, RowIndices]
    ) -> pd.DataFrame:
        table = {}
        for name, (place, column) in self._path_columns.items():
            if place % 2:
                cells = g._edges[column].take(cached_graph.frame_rows(rows[place]))
            else:
                cells = cached_graph.node_frame(g)[column].take(rows[place])
                # Those of nodes, bar the id, may have been floats on the way.
                is_widened = cells.dtype == np.int64 and column != cached_graph.bindings.node
                if is_widened and (cells.abs() >= EXACT_IN_FLOATS).any():
                    raise Fallback("rows() over paths, with integers that floats would round")
            table[name] = cells.reset_index(drop=True)
        return pd.DataFrame(table, copy=False)
