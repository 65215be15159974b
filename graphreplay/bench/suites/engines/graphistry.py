"""PyGraphistry's Cypher, on one frame of nodes and one of edges. Nothing is accelerated."""

from __future__ import annotations

from collections.abc import Sequence
from importlib import import_module
from itertools import accumulate
from typing import Any, Literal

import numpy as np
import pyarrow as pa

from graphreplay.bench.social.network import Network
from graphreplay.bench.suites.definitions import SuiteQuery
from graphreplay.bench.suites.engines.base import Ask, Engine, Rows

Frames = Literal["polars", "pandas", "cudf"]


class Graphistry(Engine):
    def __init__(self, network: Network, memory: int, *, frames: Frames) -> None:
        import graphistry
        from graphistry.compute.exceptions import GFQLValidationError

        self.version = graphistry.__version__
        self.refusals = (GFQLValidationError, NotImplementedError)
        self._frames = frames
        nodes, edges = map(self._frame, _tables(network))
        plain = graphistry.edges(edges, "src", "dst").nodes(nodes, "node")
        indexed = plain.gfql_index_all(engine=frames).gfql_index_node_props(["id"], engine=frames)
        self._graphs = {"indexed": indexed, "not indexed": plain}
        self.settings = list(self._graphs)

    def texts(self, query: SuiteQuery) -> Sequence[str]:
        return query.texts("graphistry")

    def asker(self, text: str, settings: str, timeout: float) -> Ask:
        gfql, frames = self._graphs[settings].gfql, self._frames
        return lambda params: gfql(text, params=params, engine=frames)._nodes

    def rows(self, answer: Any, columns: Sequence[str]) -> Rows:
        table = pa.Table.from_pandas(answer) if self._frames == "pandas" else answer.to_arrow()
        return [[row[name] for name in columns] for row in table.to_pylist()]

    def _frame(self, table: pa.Table) -> Any:
        library = import_module(self._frames)
        if self._frames == "polars":
            return library.from_arrow(table)
        if self._frames == "cudf":
            return library.DataFrame.from_arrow(table)
        frame = table.to_pandas()
        for name in table.column_names:
            if table[name].type == pa.int64() and table[name].null_count:  # or they become floats
                frame[name] = table[name].to_pandas(types_mapper=lambda _: library.Int64Dtype())
        return frame


def _tables(network: Network) -> tuple[pa.Table, pa.Table]:
    """Ids repeat between labels, so nodes are numbered. A label is a column of booleans."""
    firsts = dict(zip(network.nodes, accumulate(map(len, network.nodes), initial=0), strict=False))
    labels = sorted({label for table in network.nodes for label in table.labels})
    nodes = [
        {"node": firsts[table] + np.arange(len(table))}
        # No query reads the lists, which it would have to carry through every join.
        | {f.name: table.data[f.name] for f in table.data.schema if not pa.types.is_list(f.type)}
        | {f"label__{label}": pa.repeat(label in table.labels, len(table)) for label in labels}
        for table in network.nodes
    ]
    edges = [
        {
            "src": firsts[table.source] + table.sources,
            "dst": firsts[table.target] + table.targets,
            "type": pa.repeat(table.type, len(table)),
            **table.properties,
        }
        for table in network.edges
    ]
    return _stacked(nodes), _stacked(edges)


def _stacked(tables: Sequence[dict[str, Any]]) -> pa.Table:
    return pa.concat_tables(map(pa.table, tables), promote_options="default").combine_chunks()
