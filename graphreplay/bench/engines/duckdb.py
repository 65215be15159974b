"""DuckDB, on a relational schema, for the queries that have SQL."""

from __future__ import annotations

from collections.abc import Sequence

from graphreplay.bench.engines.base import EngineAdapter, TimedCall, checksums
from graphreplay.bench.hardware import thread_counts
from graphreplay.bench.network import Network
from graphreplay.bench.workloads import Params, Workload, data_file

_MEMORY_SHARE = 0.8
"""Of the memory limit. By default DuckDB takes this share of the machine's memory."""


class DuckDBAdapter(EngineAdapter):
    def __init__(self) -> None:
        import duckdb

        self.versions, self.refusals = {"duckdb": duckdb.__version__}, (duckdb.Error,)
        self.settings = [f"threads={threads}" for threads in thread_counts()]
        self._connect, self._literal = duckdb.connect, duckdb.ConstantExpression

    def load(self, data: Network, memory: int) -> None:
        limit = f"{int(memory * _MEMORY_SHARE)}B"
        self._connection = self._connect(config={"memory_limit": limit})
        self._connection.execute("SET enable_progress_bar = false")
        with self._connection.cursor() as loader:  # what it registers goes when it is closed
            for nodes in data.nodes:
                loader.register(f"{nodes.labels[0]}_nodes", nodes.data)
            for edges in data.edges:
                name = f"{edges.source.labels[0]}_{edges.type}_{edges.target.labels[0]}"
                loader.register(name, edges.keyed())
            loader.execute(data_file(f"{data.name}.sql"))

    def texts(self, workload: Workload) -> Sequence[str]:
        return workload.dialects["duckdb"]

    def prepare(self, workload: Workload, text: str, settings: str, timeout: float) -> TimedCall:
        execute = self._connection.execute
        execute(f"SET {settings}")
        if workload.call == "query-arrow":
            # A prepared statement's rows would be copied once more on their way to Arrow.
            sql = self._connection.sql
            return TimedCall(
                lambda params: sql(text, params=params).to_arrow_table(), rows=checksums
            )
        execute(f"PREPARE question AS {text}")
        return TimedCall(lambda statement: execute(statement).fetchall(), self._statement)

    def _statement(self, params: Params) -> str:
        """EXECUTE takes its arguments only as text."""
        arguments = ", ".join(f'"{name}" := {self._literal(v)}' for name, v in params.items())
        return f"EXECUTE question({arguments})" if params else "EXECUTE question"
