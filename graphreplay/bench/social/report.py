"""The figures of one run of a workload file. `--json` writes these records field for field."""

from __future__ import annotations

import json
from dataclasses import asdict, dataclass, field
from statistics import geometric_mean

from graphreplay.bench.social.queries import Params
from graphreplay.bench.timing import Timing
from graphreplay.bench.verdicts import Verdict

SLOW_US = 10_000
"""The speed-up is taken over the queries that the CPU needs longer than this for."""
TARGET_SPEEDUP = 10


@dataclass(frozen=True, slots=True)
class Backend:
    device: str
    hardware: str
    load_seconds: float


@dataclass(frozen=True, slots=True)
class BackendFigures:
    """One query on one backend. The counts are the most in any warm call."""

    timing: Timing
    launches: int
    host_operators: int


@dataclass(frozen=True, slots=True)
class QueryFigures:
    name: str
    verdict: Verdict
    detail: str
    params: list[Params]
    answers: int
    empty_answers: int
    cpu: BackendFigures | None
    gpu: BackendFigures | None

    @property
    def speedup(self) -> float | None:
        if self.verdict is Verdict.OK and self.cpu and self.gpu:
            return self.cpu.timing.median_us / self.gpu.timing.median_us
        return None


@dataclass(slots=True)
class Report:
    version: str
    scale: float
    nodes: int
    edges: int
    generate_seconds: float
    cpu: Backend
    gpu: Backend | None
    queries: list[QueryFigures] = field(default_factory=list)

    @property
    def failed(self) -> bool:
        return any(q.verdict in (Verdict.CRASHED, Verdict.DIFFERENT) for q in self.queries)

    @property
    def slow_speedups(self) -> list[float]:
        slow = (q for q in self.queries if q.cpu and q.cpu.timing.median_us > SLOW_US)
        return [query.speedup for query in slow if query.speedup]

    @property
    def mean_speedup(self) -> float | None:
        return geometric_mean(self.slow_speedups) if self.slow_speedups else None

    def to_json(self) -> str:
        return json.dumps(asdict(self) | {"mean_speedup": self.mean_speedup}, indent=2) + "\n"
