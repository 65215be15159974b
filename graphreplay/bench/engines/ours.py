"""This engine, through its public interface."""

from __future__ import annotations

import gc
import tracemalloc
from collections.abc import Callable, Sequence
from itertools import cycle
from typing import Any, Literal

import pyarrow as pa

import graphreplay
from graphreplay import Prepared, Results
from graphreplay.bench.engines.base import EngineAdapter, TimedCall, checksums, numbered
from graphreplay.bench.generators import Dataset, uniform
from graphreplay.bench.workloads import GRAPHS, SUITES, Params, Workload


class GraphreplayAdapter(EngineAdapter):
    refusals = (graphreplay.QueryError,)
    compile_seconds = 60

    def __init__(self, device: str, mode: Literal["replay", "stepped"] = "replay") -> None:
        self.versions, self._device, self._mode = {}, device, mode
        uniform(16, 64).load(device)

    def load(self, data: Dataset, memory: int) -> None:
        self._graph = data.load(self._device)

    def prepare(self, workload: Workload, text: str, settings: str, timeout: float) -> TimedCall:
        if workload.group in SUITES:
            # So that the first call is that of a new shape. The run has a disk cache of its own.
            graphreplay.cache.clear(disk=True)
        graph, mode = self._graph, self._mode
        # Only queries on the suites' graphs can run away. The others are timed without a limit.
        query, limit = graph.query, None if workload.graph in GRAPHS else timeout
        if workload.call == "query-arrow":
            return TimedCall(
                lambda params: query(text, params, timeout=limit, mode=mode).to_arrow(),
                rows=checksums,
            )
        if workload.call == "query":
            return TimedCall(lambda params: query(text, params, timeout=limit, mode=mode).rows())
        if workload.call == "run_all":

            def run_all(tasks: list[tuple[Prepared, Params]]) -> Results:
                results = graph.run_all(tasks, mode=mode)
                results.to_arrow()
                return results

            return TimedCall(
                run_all, self._tasks(workload), lambda results: numbered(r.rows() for r in results)
            )
        many = graph.prepare(text).many
        return TimedCall(
            lambda sets: many(sets, mode=mode).to_arrow(),
            (lambda sets: _table(sets, text)) if workload.call == "many-arrow" else list,
            lambda table: list(zip(*(c.to_numpy().tolist() for c in table.columns), strict=True)),
        )

    def bytes_per_edge(self, data: Dataset) -> float:
        """From a load of its own, as counting takes time."""
        gc.collect()
        if self._device == "cpu":
            tracemalloc.start()  # NumPy reports its arrays to it
            with data.load("cpu"):
                held = tracemalloc.get_traced_memory()[0]
            tracemalloc.stop()
        else:
            import cupy

            pool = cupy.get_default_memory_pool()
            before = pool.used_bytes()
            with data.load(self._device):
                held = pool.used_bytes() - before
        return held / data.size()[1]

    def _tasks(self, workload: Workload) -> Callable[[Any], list[tuple[Prepared, Params]]]:
        queries = [self._graph.prepare(text) for text in workload.tasks or [workload.cypher]]
        return lambda sets: list(zip(cycle(queries), sets))


class LoopAdapter(GraphreplayAdapter):
    """A batch as a Python loop of single queries."""

    def prepare(self, workload: Workload, text: str, settings: str, timeout: float) -> TimedCall:
        return TimedCall(
            lambda tasks: [query(params).rows() for query, params in tasks],
            self._tasks(workload),
            numbered,
        )


def _table(sets: Sequence[Params], text: str) -> pa.Table:
    return pa.table({name: [one[name] for one in sets] for name in sets[0] if f"${name}" in text})
