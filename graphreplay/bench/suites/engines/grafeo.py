"""Grafeo, in memory, with indexes on the properties that queries look nodes up by."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from graphreplay.bench.generators import Ids
from graphreplay.bench.social.network import EdgeTable, Network, NodeTable
from graphreplay.bench.suites.definitions import SuiteQuery
from graphreplay.bench.suites.engines.base import Ask, Engine, Rows

_BATCH = 50_000


class Grafeo(Engine):
    # It cannot be interrupted, is slow to load, and runs a query on the calling thread alone.
    forks = True

    def __init__(self, network: Network, memory: int) -> None:
        import grafeo

        self.version = grafeo.__version__
        self.refusals = (grafeo.GrafeoError,)
        self._database = grafeo.GrafeoDB()
        ids = {table: self._load_nodes(table) for table in network.nodes}
        for edges in network.edges:
            self._load_edges(edges, ids[edges.source], ids[edges.target])
        for name in ("id", "name"):
            self._database.create_property_index(name)

    def texts(self, query: SuiteQuery) -> Sequence[str]:
        return query.texts("grafeo")

    def asker(self, text: str, settings: str, timeout: float) -> Ask:
        execute = self._database.execute_cypher  # it keeps the plan of each text
        return lambda params: execute(text, params).to_list()

    def rows(self, answer: Any, columns: Sequence[str]) -> Rows:
        return [[row[name] for name in columns] for row in answer]

    def _load_nodes(self, table: NodeTable) -> Ids:
        """Returns the ids that Grafeo gave them."""
        ids = []
        for batch in table.data.to_batches(_BATCH):
            rows = [{k: v for k, v in row.items() if v is not None} for row in batch.to_pylist()]
            ids += self._database.batch_create_nodes_with_props(list(table.labels), rows)
        return np.array(ids)

    def _load_edges(self, table: EdgeTable, source_ids: Ids, target_ids: Ids) -> None:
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
