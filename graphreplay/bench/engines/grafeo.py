"""Grafeo, in memory, with indexes on the properties that queries look nodes up by."""

from __future__ import annotations

import numpy as np

from graphreplay.bench.engines.base import EngineAdapter, TimedCall
from graphreplay.bench.network import Ids, Network, NetworkEdges, NetworkNodes
from graphreplay.bench.workloads import Workload

_BATCH = 50_000


class GrafeoAdapter(EngineAdapter):
    dialect = "grafeo"
    # It cannot be interrupted, is slow to load, and runs a query on the calling thread alone.
    forks = True

    def __init__(self) -> None:
        import grafeo

        self.versions, self.refusals = {"grafeo": grafeo.__version__}, (grafeo.GrafeoError,)
        self._database = grafeo.GrafeoDB()

    def load(self, data: Network, memory: int) -> None:
        ids = {table: self._load_nodes(table) for table in data.nodes}
        for edges in data.edges:
            self._load_edges(edges, ids[edges.source], ids[edges.target])
        for name in ("id", "name"):
            self._database.create_property_index(name)

    def prepare(self, workload: Workload, text: str, settings: str, timeout: float) -> TimedCall:
        execute = self._database.execute_cypher  # it keeps the plan of each text
        return TimedCall(
            lambda params: execute(text, params).to_list(),
            rows=lambda answer: [[row[name] for name in workload.columns] for row in answer],
        )

    def _load_nodes(self, table: NetworkNodes) -> Ids:
        """Returns the ids that Grafeo gave them."""
        ids = []
        for batch in table.data.to_batches(_BATCH):
            rows = [{k: v for k, v in row.items() if v is not None} for row in batch.to_pylist()]
            ids += self._database.batch_create_nodes_with_props(list(table.labels), rows)
        return np.array(ids)

    def _load_edges(self, table: NetworkEdges, source_ids: Ids, target_ids: Ids) -> None:
        columns = [source_ids[table.sources], target_ids[table.targets], *table.properties.values()]
        for start in range(0, len(table), _BATCH):
            rows = zip(
                *(column[start : start + _BATCH].tolist() for column in columns), strict=True
            )
            self._database.batch_create_edges(
                [
                    (source, target, table.type, dict(zip(table.properties, values, strict=True)))
                    for source, target, *values in rows
                ]
            )
