"""Batches, queues and PageRank, each beside the plain way of doing the same work."""

from __future__ import annotations

from collections.abc import Callable
from importlib import import_module
from statistics import median
from time import perf_counter
from typing import Any, TypeVar

import numpy as np
import pyarrow as pa

from graphreplay import Graph
from graphreplay.bench.generators import EdgeList
from graphreplay.bench.report import ThroughputFigures
from graphreplay.bench.timing import BenchError
from graphreplay.bench.workloads import Job, Throughput

T = TypeVar("T")
Measured = tuple[float, str | None, float | None]
"""Our microseconds, and what that is compared with and its microseconds."""

_SETS, _QUICK_SETS = 10_000, 200
_ITERATIONS, _DAMPING = 20, 0.85
_LOOP = "a loop of single queries"

_TWO_HOPS = "MATCH (a {id: $id})-->()-->(c) WHERE c.age > 50 RETURN count(*) AS paths"
_DISTANCE = "MATCH p = shortestPath((a {id: $id})-[*]->(b {id: $other})) RETURN length(p)"
_MIXED = (
    "MATCH (a {id: $id}) RETURN a.age",
    "MATCH (a {id: $id})-->(b) RETURN b.id",
    "MATCH (a {id: $id})<--(b) RETURN count(*), max(b.age)",
    "MATCH (a {id: $id})-->(b) RETURN b.id ORDER BY b.age DESC, b.id LIMIT 3",
    "MATCH (a {id: $id})-->()-->(c) RETURN count(DISTINCT c)",
    "MATCH (a {id: $id})-[*1..2]->(b) WHERE b.age < 20 RETURN DISTINCT b.id",
    "MATCH (a {id: $id})--(b) RETURN b.age / 10 AS decade, count(*)",
    "MATCH (a {id: $id}) OPTIONAL MATCH (a)-->(b {id: $other}) RETURN count(b)",
)
_PAGERANK = f"""CALL pagerank({{damping: {_DAMPING}, tolerance: 0, iterations: $iterations}})
    YIELD node, score RETURN node.id AS id, score ORDER BY score DESC, id LIMIT 10"""


def measure_throughput(
    workload: Throughput, edges: EdgeList, device: str, quick: bool
) -> ThroughputFigures:
    bench = _Bench(workload.name, edges, device, _QUICK_SETS if quick else _SETS)
    jobs = {
        Job.TWO_HOPS: bench.two_hops,
        Job.MIXED: bench.mixed,
        Job.DISTANCES: bench.distances,
        Job.PAGERANK: bench.pagerank,
        Job.PAGERANK_ITERATION: bench.pagerank_iteration,
    }
    ours, baseline, theirs = jobs[workload.job]()
    applies = not quick and device != "cpu"
    targets = (workload.gpu_target_us, workload.gpu_target_speedup) if applies else (None, None)
    return ThroughputFigures(workload.name, ours, baseline, theirs, *targets)


def _timed(call: Callable[[], T], calls: int = 9, seconds: float = 2.0) -> tuple[float, T]:
    """The median microseconds after one call to warm up, and the last answer."""
    answer, times = call(), list[float]()
    while len(times) < calls and sum(times) < seconds:
        started = perf_counter()
        answer = call()
        times.append(perf_counter() - started)
    return median(times) * 1e6, answer


class _Bench:
    def __init__(self, name: str, edges: EdgeList, device: str, sets: int) -> None:
        self.name, self.edges, rng = name, edges, np.random.default_rng(2)
        self.ages = rng.integers(0, 100, edges.node_count)
        self.ids, self.others = rng.integers(0, edges.node_count, (2, sets))
        nodes, links = edges.tables()
        nodes = nodes.append_column("age", pa.array(self.ages))
        self.graph = Graph.from_frames(nodes, links, device=device)

    def _require(self, right: Any) -> None:
        if not right:
            raise BenchError(f"{self.name} gave a wrong answer")

    def _sets(self) -> list[dict[str, int]]:
        pairs = zip(self.ids.tolist(), self.others.tolist(), strict=True)
        return [{"id": id_, "other": other} for id_, other in pairs]

    def two_hops(self) -> Measured:
        many, table = self.graph.prepare(_TWO_HOPS).many, pa.table({"id": self.ids})
        ours, answer = _timed(lambda: many(table).to_arrow(), calls=101)
        size, sources, targets = self.edges.node_count, self.edges.sources, self.edges.targets
        passes = self.ages[targets] > 50
        paths = np.bincount(sources, np.bincount(sources, passes, size)[targets], size)
        paths -= np.bincount(sources, passes & (sources == targets), size)  # no edge serves twice
        self._require(np.array_equal(answer["paths"], paths[self.ids]))
        return ours, None, None

    def _beside_a_loop(self, together: Callable[[], Any], tasks: list[Any]) -> Measured:
        """Both sides bring every answer to the host."""

        def fetched() -> Any:
            (results := together()).to_arrow()
            return results

        ours, results = _timed(fetched)
        theirs, singles = _timed(lambda: [query(params).rows() for query, params in tasks], calls=3)
        pairs = zip(results, singles, strict=True)
        self._require(all(sorted(result.rows()) == sorted(rows) for result, rows in pairs))
        return ours, _LOOP, theirs

    def mixed(self) -> Measured:
        queries = [self.graph.prepare(text) for text in _MIXED]
        tasks = [(queries[n % len(queries)], params) for n, params in enumerate(self._sets())]
        return self._beside_a_loop(lambda: self.graph.run_all(tasks), tasks)

    def distances(self) -> Measured:
        query, table = self.graph.prepare(_DISTANCE), {"id": self.ids, "other": self.others}
        tasks = [(query, params) for params in self._sets()]
        return self._beside_a_loop(lambda: query.many(table), tasks)

    def pagerank(self, iterations: int = _ITERATIONS) -> Measured:
        query = self.graph.prepare(_PAGERANK)
        ours, rows = _timed(lambda: query({"iterations": iterations}).rows())
        name, iterate = self._power_iteration()
        theirs, scores = _timed(lambda: iterate(iterations), calls=5)
        self._require(np.allclose([score for _, score in rows], scores, rtol=1e-9, atol=0))
        return ours, name, theirs

    def pagerank_iteration(self) -> Measured:
        """The difference between a long run and a short one leaves their set-up out."""
        (short, name, their_short), (long, _, their_long) = map(self.pagerank, (2, 2 + _ITERATIONS))
        assert their_short
        assert their_long
        return (long - short) / _ITERATIONS, name, (their_long - their_short) / _ITERATIONS

    def _power_iteration(self) -> tuple[str, Callable[[int], Any]]:
        """A matrix-vector loop that gives the ten best scores. Its matrix is built beforehand."""
        on_gpu, size = self.graph.device != "cpu", self.edges.node_count
        xp = import_module("cupy" if on_gpu else "numpy")
        sparse = import_module("cupyx.scipy.sparse" if on_gpu else "scipy.sparse")
        sources, targets = xp.asarray(self.edges.sources), xp.asarray(self.edges.targets)
        degrees = xp.bincount(sources, minlength=size)
        matrix = sparse.coo_matrix((1 / degrees[sources], (targets, sources)), (size, size)).tocsr()
        stranded = (degrees == 0).astype(float)

        def iterate(iterations: int) -> Any:
            scores = xp.full(size, 1 / size)
            for _ in range(iterations):
                restart = (1 - _DAMPING + _DAMPING * (scores @ stranded)) / size
                scores, before = _DAMPING * (matrix @ scores) + restart, scores
                if float(xp.abs(scores - before).sum()) == 0:  # the test for convergence
                    break
            return xp.sort(scores)[::-1][:10].tolist()

        return f"a {'CuPy' if on_gpu else 'SciPy'} matrix-vector loop", iterate
