"""The figures of a replay. `--json` writes these records field for field."""

from __future__ import annotations

import json
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass

import numpy as np

from graphreplay.common import version as release
from graphreplay.querylog.checking import Grade, Verdict

FORMAT, VERSION = "graphreplay-replay-report", 1


@dataclass(frozen=True, slots=True)
class ReplayedCall:
    """One call of a replay."""

    line: int
    verdict: Verdict
    shape: str | None = None
    """None if it was skipped."""
    seconds: float | None = None
    """None unless it gave an answer."""
    recorded_seconds: float = 0.0
    queries: int = 1
    cache_hit: bool = False


@dataclass(frozen=True, slots=True)
class Figures:
    """The first answer of a shape is cold, and the later ones warm. Errors are not timed."""

    calls: int
    errors: int
    cold_us: float | None
    p50_us: float | None
    p99_us: float | None
    recorded_p50_us: float | None
    queries_per_second: float | None
    cache_hit_rate: float | None
    checks: dict[str, int]


@dataclass(frozen=True, slots=True)
class ShapeFigures:
    shape: str
    first_line: int
    figures: Figures


@dataclass(frozen=True, slots=True)
class Finding:
    """The lines that did not simply match, for one reason."""

    check: str
    reason: str
    lines: list[int]


@dataclass(frozen=True, slots=True)
class ReplayReport:
    log: str
    graphreplay: str
    device: str
    cut_at_line: int | None
    shapes: list[ShapeFigures]
    total: Figures
    findings: list[Finding]

    @property
    def failed(self) -> bool:
        return self.total.checks[_name(Grade.MISMATCHED)] > 0

    def to_json(self) -> str:
        return json.dumps({"format": FORMAT, "version": VERSION, **asdict(self)}, indent=2) + "\n"


def summarise(
    log: str, device: str, runs: Sequence[ReplayedCall], cut_at: int | None
) -> ReplayReport:
    by_shape: dict[str | None, list[ReplayedCall]] = defaultdict(list)
    lines: dict[Verdict, set[int]] = defaultdict(set)
    for run in runs:
        by_shape[run.shape].append(run)
        if run.verdict.grade is not Grade.MATCHED:
            lines[run.verdict].add(run.line)
    shapes = [
        ShapeFigures(shape, own[0].line, _figures([own]))
        for shape, own in by_shape.items()
        if shape is not None
    ]
    findings = [
        Finding(_name(verdict.grade), verdict.reason, sorted(lines[verdict]))
        for verdict in sorted(lines, key=lambda verdict: verdict.grade)
    ]
    total = _figures(list(by_shape.values()))
    return ReplayReport(log, release.VERSION, device, cut_at, shapes, total, findings)


def _figures(shapes: Sequence[Sequence[ReplayedCall]]) -> Figures:
    runs = [run for own in shapes for run in own]
    answered = [[run for run in own if run.seconds is not None] for own in shapes]
    cold = [own[0] for own in answered if own]
    warm = [run for own in answered for run in own[1:]]
    first_lines = {run.line for run in cold}  # repeated they are warm, but they were logged cold
    recorded = [run.recorded_seconds for run in warm if run.line not in first_lines]
    grades = Counter(run.verdict.grade for run in runs)
    return Figures(
        calls=len(runs),
        errors=len(runs) - len(cold + warm) - grades[Grade.SKIPPED],
        cold_us=sum(_seconds(cold)) * 1e6 if cold else None,
        p50_us=_percentile(_seconds(warm), 50),
        p99_us=_percentile(_seconds(warm), 99),
        recorded_p50_us=_percentile(recorded, 50),
        queries_per_second=sum(r.queries for r in warm) / sum(_seconds(warm)) if warm else None,
        cache_hit_rate=float(np.mean([run.cache_hit for run in cold + warm])) if cold else None,
        checks={_name(grade): grades[grade] for grade in Grade},
    )


def _seconds(runs: Iterable[ReplayedCall]) -> list[float]:
    return [run.seconds for run in runs if run.seconds is not None]


def _percentile(seconds: Sequence[float], percent: int) -> float | None:
    return float(np.percentile(seconds, percent)) * 1e6 if seconds else None


def _name(grade: Grade) -> str:
    return grade.name.lower()
