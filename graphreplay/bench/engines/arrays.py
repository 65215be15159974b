"""One array operation at a time, as a user of NumPy or CuPy would write it.

This shares no code with the engine, so in NumPy it is also the reference for answers.
"""

from __future__ import annotations

from functools import partial
from importlib import import_module
from itertools import count
from typing import Any

from graphreplay.bench.engines.base import EngineAdapter, TimedCall, numbered
from graphreplay.bench.generators import EdgeList
from graphreplay.bench.workloads import Params, Workload

_WIDE = 64
"""A level with more than one edge for this many nodes is cheaper to mark than to sort."""


class ArrayAdapter(EngineAdapter):
    """Compressed sparse rows. Each query is a method from a parameter set to rows."""

    compile_seconds = 60

    def __init__(self, library: str) -> None:
        self._xp = import_module(library)
        self._sparse = "cupyx.scipy.sparse" if library == "cupy" else "scipy.sparse"
        self.versions = {library: self._xp.__version__}

    def load(self, data: EdgeList, memory: int) -> None:
        xp, self._data, self._matrix = self._xp, data, None
        sources = xp.asarray(data.sources)
        self._targets = xp.sort(sources << 32 | xp.asarray(data.targets)) & 0xFFFF_FFFF
        self._degrees = xp.bincount(sources, minlength=data.node_count)
        self._ends = xp.cumsum(self._degrees)
        # Kept on the host too, so that a slice needs no wait for the device.
        self._offsets = [0, *self._ends.tolist()]
        self._ages: Any = None if data.ages is None else xp.asarray(data.ages)
        self.reach({"id": int(self._degrees.argmax())})  # CuPy compiles at an operation's first use

    def texts(self, workload: Workload) -> list[str]:
        return [workload.arrays["method"]]

    def prepare(self, workload: Workload, text: str, settings: str, timeout: float) -> TimedCall:
        arguments = {name: value for name, value in workload.arrays.items() if name != "method"}
        answer = partial(getattr(self, text), **arguments)
        if workload.batch:
            return TimedCall(lambda sets: list(map(answer, sets)), rows=numbered)
        return TimedCall(answer)

    def neighbours(self, params: Params) -> list[tuple[int]]:
        return [(target,) for target in self._targets_of(params["id"]).tolist()]

    def reach(self, params: Params, hops: int | None = None) -> list[tuple[int]]:
        """Count the nodes one to `hops` edges away. The start counts if a cycle returns to it."""
        xp = self._xp
        seen, found, total = xp.zeros(len(self._degrees), bool), self._targets_of(params["id"]), 0
        for depth in count(1):
            if len(found) * _WIDE > len(seen):
                marked = xp.zeros_like(seen)
                marked[found] = True
                frontier = xp.flatnonzero(marked & ~seen)
            else:
                frontier = xp.unique(found[~seen[found]])
            total += len(frontier)
            if depth == hops or not len(frontier):
                break
            seen[frontier] = True
            found = self._expand(frontier)
        return [(total,)]

    def two_hop_paths(self, params: Params, older_than: int) -> list[tuple[int]]:
        start = params["id"]
        if not len(middles := self._targets_of(start)):
            return [(0,)]
        paths = (self._ages[self._expand(middles)] > older_than).sum()
        twice = (middles == start).sum() * (self._ages[start] > older_than)  # a loop, reused
        return [(int(paths - twice),)]

    def pagerank(self, params: Params, damping: float) -> list[tuple[int, float]]:
        """The ten best nodes, by a matrix-vector loop. Only the first call builds the matrix."""
        xp, size = self._xp, len(self._degrees)
        if self._matrix is None:
            sources, targets = xp.asarray(self._data.sources), xp.asarray(self._data.targets)
            entries = 1 / self._degrees[sources], (targets, sources)
            self._matrix = import_module(self._sparse).coo_matrix(entries, (size, size)).tocsr()
            self._stranded = (self._degrees == 0).astype(float)
        scores = xp.full(size, 1 / size)
        for _ in range(params["iterations"]):
            restart = (1 - damping + damping * (scores @ self._stranded)) / size
            scores, before = damping * (self._matrix @ scores) + restart, scores
            if float(xp.abs(scores - before).sum()) == 0:  # the test for convergence
                break
        best = xp.argpartition(-scores, 10)[:10]
        rows = zip(best.tolist(), scores[best].tolist(), strict=True)
        return sorted(rows, key=lambda row: (-row[1], row[0]))

    def _targets_of(self, node: int) -> Any:
        return self._targets[self._offsets[node] : self._offsets[node + 1]]

    def _expand(self, nodes: Any) -> Any:
        """The targets of all edges that leave `nodes`, of which there is at least one."""
        xp = self._xp
        done = xp.cumsum(self._degrees[nodes])
        total = int(done[-1])
        # Which node each edge leaves. Not `repeat`, which in CuPy wants its counts on the host.
        owners = xp.cumsum(xp.bincount(done, minlength=total + 1)[:total])
        return self._targets[(self._ends[nodes] - done)[owners] + xp.arange(total)]
