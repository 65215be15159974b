"""DuckDB, on a relational schema, for the queries that have SQL."""

from __future__ import annotations

from collections.abc import Sequence

from graphreplay.bench.hardware import thread_counts
from graphreplay.bench.social.network import Network
from graphreplay.bench.suites.definitions import SuiteQuery, data_file
from graphreplay.bench.suites.engines.base import Ask, Engine

_MEMORY_SHARE = 0.8
"""Of the memory limit. By default DuckDB takes this share of the machine's memory."""


class DuckDB(Engine):
    def __init__(self, network: Network, memory: int) -> None:
        import duckdb

        self.version = duckdb.__version__
        self.refusals = (duckdb.Error,)
        self.settings = [f"threads={threads}" for threads in thread_counts()]
        limit = f"{int(memory * _MEMORY_SHARE)}B"
        self._connection = duckdb.connect(config={"memory_limit": limit})
        self._connection.execute("SET enable_progress_bar = false")
        with self._connection.cursor() as loader:  # what it registers goes when it is closed
            for nodes in network.nodes:
                loader.register(f"{nodes.labels[0]}_nodes", nodes.data)
            for edges in network.edges:
                name = f"{edges.source.labels[0]}_{edges.type}_{edges.target.labels[0]}"
                loader.register(name, edges.keyed())
            loader.execute(data_file("schema.sql"))

    def texts(self, query: SuiteQuery) -> Sequence[str]:
        return query.dialects.get("duckdb", ())

    def asker(self, text: str, settings: str, timeout: float) -> Ask:
        execute = self._connection.execute
        execute(f"SET {settings}")
        execute(f"PREPARE question AS {text}")
        return lambda params: execute("EXECUTE question").fetchall()
