"""What a graph's size costs: in loading it, and in work that touches only a little of it."""

from __future__ import annotations

import gc
import tracemalloc
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from time import perf_counter

import numpy as np
import pyarrow as pa

from graphreplay import Graph
from graphreplay.bench.generators import EdgeList, uniform
from graphreplay.bench.reference import Reference, Rows
from graphreplay.bench.report import GrowthFigures, LoadingFigures
from graphreplay.bench.timing import Budget, Case, Timing, check, measure
from graphreplay.bench.workloads import NEIGHBOURS, Growth, Loading

_EDGES_PER_NODE = 16


def measure_growth(workload: Growth, device: str, quick: bool, budget: Budget) -> GrowthFigures:
    """The larger graph is disjoint copies of the smaller, so a query does just the same work."""
    edges, question = workload.dataset.generate(quick), workload.question
    reference = Reference(edges)
    starts = reference.starts(workload.starts)

    def timed(copies: int) -> Timing:
        grown = interleaved(edges, copies)
        graph, answers = grown.load(device), Reference(grown)
        ids = [start * copies + number % copies for number, start in enumerate(starts)]
        cases = [Case(f"$id = {n}", {"id": n}, question.answer(answers, n)) for n in ids]
        return measure(
            workload.name, lambda params: graph.query(question.text, params).rows(), cases, budget
        )

    target = None if quick else workload.target_ratio
    small, large = timed(1), timed(workload.copies)
    return GrowthFigures(workload.name, len(edges.sources), workload.copies, small, large, target)


def interleaved(edges: EdgeList, copies: int) -> EdgeList:
    """Node n of copy c is `n * copies + c`, so that no copy lies together in memory."""
    numbers = np.arange(copies)
    ends = [(nodes[:, None] * copies + numbers).ravel() for nodes in (edges.sources, edges.targets)]
    return EdgeList(edges.node_count * copies, *ends)


def measure_loading(workload: Loading, device: str, quick: bool) -> LoadingFigures:
    count = workload.cpu_edges if device == "cpu" else workload.gpu_edges
    count = workload.quick_edges if quick else count
    edges = uniform(count // _EDGES_PER_NODE, count)
    tables = edges.tables()
    seconds = _load_seconds(tables, device)
    with _counting_bytes(device) as held:  # in a load of its own, as counting takes time
        graph = Graph.from_frames(*tables, device=device)
        bytes_per_edge = held() / count

    start = int(edges.sources[0])
    expected: Rows = [(target,) for target in edges.targets[edges.sources == start].tolist()]
    rows = graph.query(NEIGHBOURS.text, {"id": start}).rows()
    check(workload.name, Case(f"$id = {start}", None, expected), rows)
    applies = not quick and device != "cpu"
    targets = (workload.gpu_target_seconds, workload.gpu_target_bytes) if applies else (None, None)
    return LoadingFigures(workload.name, count, seconds, bytes_per_edge, *targets)


def _load_seconds(tables: Sequence[pa.Table], device: str) -> float:
    started = perf_counter()
    graph = Graph.from_frames(*tables, device=device)
    seconds = perf_counter() - started
    del graph  # only now, so that freeing it is not timed
    return seconds


@contextmanager
def _counting_bytes(device: str) -> Iterator[Callable[[], int]]:
    """Gives a function for the device's bytes that were allocated in the block and are in use."""
    gc.collect()
    if device != "cpu":
        import cupy

        pool = cupy.get_default_memory_pool()
        before = pool.used_bytes()
        yield lambda: pool.used_bytes() - before
        return
    tracemalloc.start()  # NumPy reports its arrays to it
    try:
        yield lambda: tracemalloc.get_traced_memory()[0]
    finally:
        tracemalloc.stop()
