"""PyGraphistry, on one frame of nodes and one of edges: alone, and in transparent mode.

It is asked Cypher on the suites' graphs, and GFQL chains on the others.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from functools import partial
from importlib import import_module
from itertools import accumulate
from typing import Any
from zlib import crc32

import numpy as np
import pyarrow as pa

import graphreplay
from graphreplay.bench.engines.base import EngineAdapter, TimedCall
from graphreplay.bench.generators import Dataset, EdgeList
from graphreplay.bench.network import Network, NetworkNodes
from graphreplay.bench.workloads import FOLLOWERS, Params, Workload

_NODE_TYPE, _EDGE_TYPE = "node_type", "rel"
"""The columns that stand in for labels and types in the followers graph."""


class GraphistryAdapter(EngineAdapter):
    dialect = "graphistry"

    def __init__(self, frames: str, settings: Sequence[str]) -> None:
        """`frames` is "pandas", "polars" or "cudf". A setting is "indexed" or "not indexed"."""
        import graphistry
        from graphistry.compute.exceptions import GFQLValidationError

        self.versions = {n: import_module(n).__version__ for n in ("graphistry", frames)}
        self.refusals = (GFQLValidationError, NotImplementedError)
        self.settings, self._frames, self._library = settings, frames, graphistry

    def load(self, data: Dataset, memory: int) -> None:
        if isinstance(data, Network):
            key, tables = "node", _tables(data)
        else:
            key, tables = "id", _with_properties(data)
        nodes, edges = map(self._frame, tables)
        plain = self._library.edges(edges, "src", "dst").nodes(nodes, key)
        self._graphs = {"not indexed": plain}
        if "indexed" in self.settings:
            self._graphs["indexed"] = self._indexed(plain, data)

    def texts(self, workload: Workload) -> Sequence[str]:
        return [_chain_text(workload.chain)] if workload.chain else super().texts(workload)

    def prepare(self, workload: Workload, text: str, settings: str, timeout: float) -> TimedCall:
        g, frames = self._graphs[settings], self._frames
        # Transparent mode promises the very frames that plain pandas gives.
        is_exact = (frames, settings) == ("pandas", "not indexed")
        # `gfql` is looked up at each call, as it may be patched.
        if not workload.chain:
            return TimedCall(
                lambda params: g.gfql(text, params=params, engine=frames)._nodes,
                rows=partial(self._rows, workload.columns),
                layout=_dtypes if is_exact else lambda answer: None,
            )
        options = workload.chain.get("options", {})
        return TimedCall(
            lambda chain: g.gfql(chain, **options),
            partial(self._chain, workload.chain),
            _subgraph_rows,
            _subgraph_layout if is_exact else lambda answer: None,
        )

    def _indexed(self, g: Any, data: Dataset) -> Any:
        if not isinstance(data, Network):
            return g.gfql_index_all()
        g = g.gfql_index_all(engine=self._frames)
        if data.name != FOLLOWERS:
            return g.gfql_index_node_props(["id"], engine=self._frames)
        # With these it counts paths from degrees that it has stored.
        return g.gfql_index_col_stats(
            node_type_column=_NODE_TYPE, edge_type_column=_EDGE_TYPE, engine=self._frames
        )

    def _chain(self, chain: Mapping[str, Any], params: Params) -> list[Any]:
        library = self._library
        score = {"score": library.lt(chain["score_below"])} if "score_below" in chain else {}
        steps = [library.n({"id": params["id"], **score})]
        for hops in chain["hops"]:
            steps += [library.e_forward(hops=hops), library.n()]
        return steps

    def _rows(self, columns: Sequence[str], answer: Any) -> list[list[Any]]:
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


class TransparentAdapter(GraphistryAdapter):
    """The same calls under `accelerate`, except for sets whose `patched` is false.

    A chain must take the path that it is there to measure. Cypher may fall back, and says so.
    """

    compile_seconds = 60

    def __init__(self, device: str) -> None:
        super().__init__("pandas", ["not indexed"])
        self.refusals, self._device, self._patch = (), device, ExitStack()

    def prepare(self, workload: Workload, text: str, settings: str, timeout: float) -> TimedCall:
        self._patch.close()
        call = super().prepare(workload, text, settings, timeout)
        reports, is_patched = [], False

        def bind(params: Params) -> Any:
            nonlocal is_patched
            if params.get("patched", True) != is_patched:
                self._patch.close()
                if is_patched := not is_patched:
                    patch = graphreplay.accelerate(device=self._device)
                    reports.append(self._patch.enter_context(patch))
                if workload.control:  # patching a class, or restoring it, slows the next call
                    call.run(call.bind({"id": 0}))
            return call.bind(params)

        def rows(answer: Any) -> Sequence[Sequence[Any]]:
            # Only a workload that measures falling back has a control.
            for report in reports if workload.chain else ():
                if report.accelerated if workload.control else report.fallbacks:
                    raise AssertionError(f"calls took the path that is not measured: {report}")
            return call.rows(answer)

        def fallback() -> str:
            reasons = [reason for report in reports for reason in report.reasons]
            if faults := [reason for reason in reasons if reason.startswith("fault")]:
                raise AssertionError(faults[0])
            return "" if workload.control else "; ".join(reasons)

        return TimedCall(call.run, bind, rows, call.layout, fallback)


def _chain_text(chain: Mapping[str, Any]) -> str:
    score = f", 'score': lt({chain['score_below']})" if "score_below" in chain else ""
    steps = "".join(f", e_forward(hops={hops}), n()" for hops in chain["hops"])
    return f"g.gfql([n({{'id': id{score}}}){steps}])"


def _dtypes(frame: Any) -> str:
    return repr({name: str(dtype) for name, dtype in frame.dtypes.items()})


def _subgraph_rows(g: Any) -> list[list[Any]]:
    """For its nodes and its edges: the columns, the length, and a checksum that ignores order."""
    rows = []
    for frame in (g._nodes, g._edges):
        names = sorted(frame.columns)
        values = sorted(zip(*(frame[name].to_list() for name in names), strict=True))
        rows.append([names, len(values), crc32(repr(values).encode())])
    return rows


def _subgraph_layout(g: Any) -> str:
    """The columns in order with their dtypes, and a checksum of the index and rows in order."""
    parts = []
    for frame in (g._nodes, g._edges):
        values = frame.index.to_list(), frame.to_numpy(object).tolist()
        parts.append((_dtypes(frame), str(frame.index.dtype), crc32(repr(values).encode())))
    return repr(parts)


def _with_properties(graph: EdgeList) -> tuple[pa.Table, pa.Table]:
    """Each has an integer, a float and a string property, which every answer must carry."""
    rng, (node_count, edge_count) = np.random.default_rng(2), graph.size()

    def words(count: int, *choices: str) -> pa.Array:
        return pa.array(choices).take(rng.integers(0, len(choices), count))

    nodes = {
        "id": np.arange(node_count),
        "age": rng.integers(18, 90, node_count),
        "score": rng.random(node_count),
        "country": words(node_count, "Brazil", "Germany", "India", "Japan", "Kenya"),
    }
    edges = {
        "src": graph.sources,
        "dst": graph.targets,
        "year": rng.integers(2000, 2025, edge_count),
        "amount": rng.random(edge_count) * 1000,
        "kind": words(edge_count, "card", "cash", "transfer"),
    }
    return pa.table(nodes), pa.table(edges)


def _tables(network: Network) -> tuple[pa.Table, pa.Table]:
    """Ids repeat between labels, so nodes are numbered."""
    firsts = dict(zip(network.nodes, accumulate(map(len, network.nodes), initial=0), strict=False))
    labels = sorted({label for table in network.nodes for label in table.labels})
    has_kind_columns = network.name == FOLLOWERS

    def kind(table: NetworkNodes) -> dict[str, pa.Array]:
        if has_kind_columns:
            return {_NODE_TYPE: pa.repeat(table.labels[0], len(table))}
        return {f"label__{x}": pa.repeat(x in table.labels, len(table)) for x in labels}

    nodes = [
        {"node": firsts[table] + np.arange(len(table))}
        # No query reads the lists, which it would have to carry through every join.
        | {f.name: table.data[f.name] for f in table.data.schema if not pa.types.is_list(f.type)}
        | kind(table)
        for table in network.nodes
    ]
    edges = [
        {
            "src": firsts[table.source] + table.sources,
            "dst": firsts[table.target] + table.targets,
            _EDGE_TYPE if has_kind_columns else "type": pa.repeat(table.type, len(table)),
            **table.properties,
        }
        for table in network.edges
    ]
    return _stacked(nodes), _stacked(edges)


def _stacked(tables: Sequence[dict[str, Any]]) -> pa.Table:
    return pa.concat_tables(map(pa.table, tables), promote_options="default").combine_chunks()
