"""The records of a run. `--json` holds them field for field, and a report needs nothing else."""

from __future__ import annotations

import json
from dataclasses import asdict, dataclass, field
from enum import StrEnum

from graphreplay.bench.workloads import Targets


class BenchStatus(StrEnum):
    """When an engine's trials of a workload end differently, the first of these is reported."""

    OK = "ok"
    DIFFERENT = "DIFFERENT"
    TIMED_OUT = "timed out"
    OUT_OF_MEMORY = "no memory"
    CRASHED = "CRASHED"
    LEFT_OUT = "left out"
    REFUSED = "refused"


@dataclass(frozen=True, slots=True)
class Measurement:
    """One engine on one workload. Only a right answer has times."""

    status: BenchStatus
    detail: str = ""
    text: str = ""
    settings: str = ""
    median_us: float | None = None
    control_us: float | None = None
    first_us: float | None = None
    load_us: float | None = None
    bytes_per_edge: float | None = None
    calls: int = 0
    sets: int = 0
    """How many of the parameter sets there was time for."""
    fallback: str = ""
    """Why transparent mode left calls to PyGraphistry, if it did. The times include them."""


@dataclass(frozen=True, slots=True)
class WorkloadResult:
    name: str
    group: str
    figure: str
    sets: int
    empty_answers: int
    limit_us: float
    """For one call."""
    baselines: list[str]
    targets: Targets
    measurements: dict[str, Measurement]
    """For each engine that was asked, its best."""

    def time_us(self, engine: str) -> float | None:
        """The workload's figure, if the engine has one."""
        if not (one := self.measurements.get(engine)):
            return None
        return {"warm": one.median_us, "first": one.first_us, "load": one.load_us}[self.figure]


@dataclass(slots=True)
class BenchReport:
    version: str = ""
    hardware: dict[str, str] = field(default_factory=dict)
    """For "cpu", and for "gpu" if there is one."""
    scale: float = 1
    quick: bool = False
    limits: str = ""
    judged_suites: list[str] = field(default_factory=list)
    """Those that ran whole and at the scale that their targets are for."""
    unfinished: list[str] = field(default_factory=list)
    """The workloads that some engine has yet to be asked."""
    seconds: float = 0
    graphs: dict[str, list[int]] = field(default_factory=dict)
    """The nodes and edges of each."""
    versions: dict[str, str] = field(default_factory=dict)
    """Of each library that was timed."""
    not_installed: list[str] = field(default_factory=list)
    load_failures: list[str] = field(default_factory=list)
    results: dict[str, WorkloadResult] = field(default_factory=dict)

    def to_json(self) -> str:
        return json.dumps(asdict(self), indent=2) + "\n"

    @classmethod
    def from_json(cls, text: str) -> BenchReport:
        """Anything but what `to_json` gave is a ValueError."""
        try:
            fields = json.loads(text)
            for name, result in fields["results"].items():
                result["measurements"] = {
                    engine: Measurement(**one | {"status": BenchStatus(one["status"])})
                    for engine, one in result["measurements"].items()
                }
                fields["results"][name] = WorkloadResult(**result)
            return cls(**fields)
        except (AttributeError, KeyError, TypeError, ValueError):
            raise ValueError(
                "this version of `graphreplay bench --json` did not write it"
            ) from None
