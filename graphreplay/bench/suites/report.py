"""The figures of one run of the suites. `--json` writes these records field for field."""

from __future__ import annotations

import json
from dataclasses import asdict, dataclass, field

from graphreplay.bench.social.queries import Params
from graphreplay.bench.suites.definitions import Suite
from graphreplay.bench.timing import Timing
from graphreplay.bench.verdicts import Verdict


@dataclass(frozen=True, slots=True)
class Limits:
    call_seconds: float
    load_seconds: float
    """For all the loading of one setup, which is repeated if its process is lost."""
    memory: int
    """Resident bytes, for each process."""


@dataclass(frozen=True, slots=True)
class Outcome:
    """One contender on one query. Only a right answer has times."""

    verdict: Verdict
    detail: str = ""
    text: str = ""
    settings: str = ""
    timing: Timing | None = None
    sets: int = 0
    """How many of the parameter sets there was time for."""
    first_us: float | None = None


@dataclass(frozen=True, slots=True)
class QueryFigures:
    name: str
    suite: Suite
    params: list[Params]
    empty_answers: int
    agreed: list[str]
    """The families of engines that gave the answers taken to be right."""
    outcomes: dict[str, Outcome]
    """For each contender that was asked."""


@dataclass(slots=True)
class SetupFigures:
    name: str
    version: str = ""
    load_seconds: float = 0
    loads: int = 0
    left_out: str = ""
    """Why it was not asked some or all of the queries."""


@dataclass(slots=True)
class EngineFigures:
    name: str
    family: str
    on_gpu: bool
    absent: str = ""
    """Why it took no part."""
    setups: list[SetupFigures] = field(default_factory=list)


@dataclass(frozen=True, slots=True)
class Comparison:
    """One backend on one query, against the fastest peer."""

    query: str
    ours_us: float
    """The time limit, if we gave no right answer."""
    failed: bool
    peer: str | None
    peer_us: float | None
    """The time limit, if no peer answered and one ran out of time."""
    peer_timed_out: bool

    @property
    def speedup(self) -> float | None:
        return self.peer_us / self.ours_us if self.peer_us else None


@dataclass(frozen=True, slots=True)
class Summary:
    """One backend on one suite. Means are geometric."""

    backend: str
    suite: Suite
    comparisons: list[Comparison]
    mean_us: float
    mean_speedup: float | None
    first_run_us: float
    """The median."""


@dataclass(slots=True)
class Report:
    version: str
    hardware: dict[str, str]
    """For "cpu", and for "gpu" if one ran."""
    scale: float
    nodes: int
    edges: int
    limits: Limits
    targets_apply: bool
    engines: list[EngineFigures] = field(default_factory=list)
    queries: list[QueryFigures] = field(default_factory=list)
    summaries: list[Summary] = field(default_factory=list)
    first_run_us: dict[str, float] = field(default_factory=dict)
    """For each backend, the median over all suites."""

    def to_json(self) -> str:
        return json.dumps(asdict(self), indent=2) + "\n"
