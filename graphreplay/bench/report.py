"""A run as Markdown tables, for the terminal and for the manual. Losses show as plainly as wins."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from statistics import geometric_mean, median
from textwrap import shorten

from graphreplay.bench.engines import ON_GPU, OURS, family
from graphreplay.bench.results import BenchReport, BenchStatus, WorkloadResult
from graphreplay.bench.workloads import SUITES, Targets, built_in
from graphreplay.common import text

_REGION = re.compile(r"(<!-- bench:([\w-]+) -->\n).*?(<!-- /bench -->)", re.DOTALL)
_FIRST_RUN_TARGETS = {"gpu": {"us": 700_000}, "cpu": {"us": 400_000}}
"""For the median over all suites."""
_HEADINGS = {"warm": "Warm median", "first": "First run", "load": "Load"}
_LEGEND = (
    "Means are geometric. A speed-up is over the fastest baseline for each query. A side with no "
    "time counts as\ntaking the limit: < and > mark bounds, and ~ a mix of both. A * marks a "
    "median over only the first parameter\nsets, because the calls were slow."
)


@dataclass(frozen=True, slots=True)
class SpeedUp:
    """One backend on one workload, against the fastest baseline."""

    workload: str
    us: float
    """The time limit, if we gave no right answer."""
    failed: bool
    baseline: str | None
    baseline_us: float
    """The time limit, if no baseline answered and one ran out of time."""
    baseline_timed_out: bool

    @classmethod
    def of(cls, result: WorkloadResult, backend: str, over: str | None = None) -> SpeedUp:
        """The CPU backend is compared with baselines on the same cores, and the GPU with all."""
        names = [
            name
            for name in ([over] if over else result.baselines)
            if name != backend and name in result.measurements
            if backend in ON_GPU or name not in ON_GPU
        ]
        times = {name: us for name in names if (us := result.time_us(name))}
        late = [n for n in names if result.measurements[n].status is BenchStatus.TIMED_OUT]
        known = times or dict.fromkeys(late, result.limit_us)
        best, us = min(known, key=known.__getitem__, default=None), result.time_us(backend)
        theirs = known[best] if best else 0
        return cls(result.name, us or result.limit_us, not us, best, theirs, not times)

    @property
    def ratio(self) -> float:
        return self.baseline_us / self.us


def render(report: BenchReport) -> str:
    """Every section that has something to say."""
    parts = [part for name, part in sections(report).items() if part and name != "summary"]
    return "\n\n".join([*parts, _LEGEND])


def update(page: str, report: BenchReport) -> str:
    """Replace each region from `<!-- bench:NAME -->` to `<!-- /bench -->` with that section.

    An empty page gets a region for every section. A ValueError says why another cannot be updated.
    """
    known = sections(report)
    if not page:
        page = "\n".join(f"<!-- bench:{n} -->\n<!-- /bench -->\n" for n in known if known[n])
    names = [found[2] for found in _REGION.finditer(page)]
    if not names or len(names) != page.count("<!-- bench:"):
        raise ValueError(
            "it needs regions, each from a line <!-- bench:NAME --> to <!-- /bench -->"
        )
    if unknown := [name for name in names if name not in known]:
        raise ValueError(f"no section is called {unknown[0]!r}. Choose from: {', '.join(known)}")
    return _REGION.sub(
        lambda m: f"{m[1]}\n{known[m[2]] or 'The run has nothing for this table.'}\n\n{m[3]}", page
    )


def sections(report: BenchReport) -> dict[str, str]:
    """By name. One that the run has nothing for is empty."""
    groups: dict[str, list[WorkloadResult]] = {
        name: [] for name in (*SUITES, *(workload.group for workload in built_in()), "queries")
    }
    for result in report.results.values():
        groups.setdefault(result.group, []).append(result)
    suites = {name: groups[name] for name in SUITES if groups[name]}
    return {
        "machine": _machine(report),
        **{name: _times(report, results) for name, results in groups.items()},
        "summary": _summary(report, suites),
        "suites": _suites(report, suites),
        "losses": _losses(report),
        "targets": _targets(report, suites),
    }


def duration(microseconds: float) -> str:
    return text.duration(microseconds / 1e6, digits=3)


def _machine(report: BenchReport) -> str:
    versions = {OURS: report.version} | report.versions
    graphs = (f"`{name}` {nodes:,} and {edges:,}" for name, (nodes, edges) in report.graphs.items())
    facts = {
        **{backend.upper(): name for backend, name in report.hardware.items()},
        "Versions": ", ".join(f"{name} {version}" for name, version in versions.items()),
        "Not installed": ", ".join(report.not_installed),
        "Left out": "; ".join(map(_short, report.load_failures)),
        "Nodes and edges": "; ".join(graphs),
        "Limits": report.limits,
        "Run": f"{report.seconds:.0f} s" + (", quick" if report.quick else ""),
        "CUT SHORT, before the end of": _short(", ".join(report.unfinished)),
    }
    return "\n".join(f"- {name}: {fact}" for name, fact in facts.items() if fact)


def _times(report: BenchReport, results: Sequence[WorkloadResult]) -> str:
    if not results:
        return ""
    # A reference that is no baseline is there for its answers.
    columns = [
        (name, result)
        for result in results
        for name in result.measurements
        if family(name) == OURS or name in result.baselines
    ]
    engines = list(dict.fromkeys(name for name, _ in columns))
    speedups = {backend: _speedups(results, backend) for backend in report.hardware}
    compared = [backend for backend in speedups if any(s.baseline for s in speedups[backend])]
    rows = [
        [
            result.name,
            *(_cell(result, name) if (name, result) in columns else "" for name in engines),
            *(_mean_speedup(_speedups([result], backend), mark_loss=True) for backend in compared),
        ]
        for result in results
    ]
    heading = [_HEADINGS[results[0].figure], *engines, *(f"{b} speed-up" for b in compared)]
    notes = "\n".join(f"- {r.name}: {note}" for r in results for note in _notes(report, r))
    return f"{_table(heading, rows)}\n\n{notes}".rstrip()


def _cell(result: WorkloadResult, engine: str) -> str:
    one, us = result.measurements[engine], result.time_us(engine)
    if us is None:
        return one.status
    cell = duration(us) + ("*" if one.sets < result.sets else "")
    if one.fallback:
        return f"{cell}, FELL BACK"
    if one.control_us:
        return f"{cell}, {us / one.control_us:.2f} times {duration(one.control_us)}"
    return f"{cell}, {one.bytes_per_edge:.1f} bytes an edge" if one.bytes_per_edge else cell


def _notes(report: BenchReport, result: WorkloadResult) -> Iterator[str]:
    for name, one in result.measurements.items():
        is_load_failure = any(line.endswith(one.detail) for line in report.load_failures)
        if one.status not in (BenchStatus.OK, BenchStatus.TIMED_OUT) and not is_load_failure:
            yield f"{name}: {one.status}: {_short(one.detail)}"
        if one.fallback:
            yield f"{name}: fell back: {_short(one.fallback)}"
    agreed = {family(name) for name, one in result.measurements.items() if one.median_us}
    others = [*result.measurements, *(result.baselines if report.versions else ())]
    if agreed == {OURS} and any(family(name) != OURS for name in others):
        yield "no other engine confirmed our answer"
    if result.empty_answers:
        yield f"{result.empty_answers} of {result.sets} answers were empty"


def _summary(report: BenchReport, suites: Mapping[str, Sequence[WorkloadResult]]) -> str:
    """The headline figures, with what they were measured on and against."""
    if not suites:
        return ""
    rows = []
    for suite, results in suites.items():
        each = [_speedups(results, backend) for backend in report.hardware]
        title = f"{len(results)} {SUITES[suite]['title']}"
        rows.append([title, *map(_mean_time, each), *map(_mean_speedup, each)])
    backends = [backend.upper() for backend in report.hardware]
    table = _table(["Queries", *backends, *(f"{name}'s speed-up" for name in backends)], rows)
    results = [result for some in suites.values() for result in some]
    peers = dict.fromkeys(n for r in results for n in r.baselines if n in r.measurements)
    lines = [f"Measured on {' and '.join(report.hardware.values())}."]
    if peers:
        named = (f"{name} {report.versions.get(name, '')}".rstrip() for name in peers)
        lines.append(f"A speed-up is over the fastest for each query of: {', '.join(named)}.")
        for backend in report.hardware:
            lost = [s for s in _speedups(results, backend) if s.baseline and s.ratio < 1]
            lines.append(f"The {backend.upper()} loses {len(lost)} of the {len(results)} queries.")
    if left := sum(any(one.fallback for one in r.measurements.values()) for r in results):
        lines.append(f"Transparent mode leaves {left} of them to PyGraphistry.")
    if not _is_finished(report, results):
        lines.append("The run was cut short.")
    return "\n".join([table, "", *lines])


def _suites(report: BenchReport, suites: Mapping[str, Sequence[WorkloadResult]]) -> str:
    rows = []
    for backend in report.hardware:
        for suite, results in suites.items():
            if not (each := _speedups(results, backend)):
                continue
            compared = [one for one in each if one.baseline]
            worst = min(compared, key=lambda one: one.ratio, default=None)
            share = f" on {len(compared)} of {len(each)}" if 0 < len(compared) < len(each) else ""
            rows.append(
                [
                    f"{backend}, {suite}",
                    _mean_time(each),
                    _mean_time([max(each, key=lambda one: one.us)]),
                    duration(_first_run_us(results, backend)),
                    _mean_speedup(each) + share,
                    f"{_mean_speedup([worst])}, against {worst.baseline}" if worst else "",
                ]
            )
    heading = ["Suite", "Mean", "Slowest", "Median first run", "Mean speed-up", "Worst speed-up"]
    return _table(heading, rows) if rows else ""


def _losses(report: BenchReport) -> str:
    rows = [
        [
            f"{one.workload}, {backend}",
            "FAILED" if one.failed else duration(one.us),
            f"{one.baseline}, {duration(one.baseline_us)}" if one.baseline else "",
        ]
        for backend in report.hardware
        for one in _speedups(report.results.values(), backend)
        if one.failed or (one.baseline and one.ratio < 1)
    ]
    return _table(["Where we lose", "Ours", "Fastest baseline"], rows) if rows else ""


def _targets(report: BenchReport, suites: Mapping[str, Sequence[WorkloadResult]]) -> str:
    """Those that were missed, and how many were met."""
    measured: dict[str, dict[str, dict[str, float | None]]] = defaultdict(dict)
    targets: dict[str, Targets] = {}
    for name, result in report.results.items():
        targets[name] = result.targets
        for engine, target in result.targets.items():
            one = result.measurements.get(engine)
            if one and target.get("needs") not in report.not_installed:
                speedup = SpeedUp.of(result, engine, target.get("over"))
                measured[name][engine] = _metrics([speedup]) | {
                    "ratio": speedup.us / one.control_us if one.control_us else None,
                    "bytes_per_edge": one.bytes_per_edge,
                }
    judged = {s: suites[s] for s in report.judged_suites if _is_finished(report, suites.get(s, []))}
    for backend in report.hardware:
        for suite, results in judged.items():
            targets[suite] = SUITES[suite]["targets"]
            if targets[suite][backend].get("needs") in (None, *report.versions):
                measured[suite][backend] = _metrics(_speedups(results, backend))
        if every := [r for s in judged if not SUITES[s].get("first_runs_load") for r in judged[s]]:
            targets["median first run"] = _FIRST_RUN_TARGETS
            measured["median first run"][backend] = {"us": _first_run_us(every, backend)}

    rows, count = [], 0
    for name, engines in measured.items():
        for engine, metrics in engines.items():
            for metric, bound in targets[name][engine].items():
                if (value := metrics.get(metric)) is None:
                    continue
                count += 1
                if metrics.get("failed") or (
                    value < bound if "speedup" in metric else value > bound
                ):
                    label = metric.replace("_", " ").replace("speedup", "speed-up")
                    shown = [
                        duration(n) if metric == "us" else f"{label} {n:.3g}"
                        for n in (value, bound)
                    ]
                    rows.append([f"{name}, {engine}", *shown])
    if not count:
        return "No target applies: they are for full-size graphs, and for whole suites at scale 1."
    met = f"{count - len(rows)} of {count} targets were met."
    return f"{met}\n\n{_table(['MISSED', 'Measured', 'Target'], rows)}" if rows else met


def _is_finished(report: BenchReport, results: Sequence[WorkloadResult]) -> bool:
    return bool(results) and not any(result.name in report.unfinished for result in results)


def _metrics(each: Sequence[SpeedUp]) -> dict[str, float | None]:
    ratios = [one.ratio for one in each if one.baseline]
    return {
        "failed": sum(one.failed for one in each),
        "us": geometric_mean(one.us for one in each),
        "speedup": geometric_mean(ratios) if ratios else None,
        "worst_speedup": min(ratios, default=None),
    }


def _speedups(results: Iterable[WorkloadResult], backend: str) -> list[SpeedUp]:
    return [SpeedUp.of(result, backend) for result in results if backend in result.measurements]


def _first_run_us(results: Sequence[WorkloadResult], backend: str) -> float:
    asked = [result for result in results if backend in result.measurements]
    return median(result.measurements[backend].first_us or result.limit_us for result in asked)


def _mean_time(each: Sequence[SpeedUp]) -> str:
    bound = ">" if any(one.failed for one in each) else ""
    return bound + duration(geometric_mean(one.us for one in each)) if each else ""


def _mean_speedup(each: Sequence[SpeedUp], mark_loss: bool = False) -> str:
    if not (compared := [one for one in each if one.baseline]):
        return ""
    is_more = any(one.baseline_timed_out for one in compared)
    is_less = any(one.failed for one in compared)
    bound = "~" if is_more and is_less else ">" if is_more else "<" if is_less else ""
    mean = geometric_mean(one.ratio for one in compared)
    number = f"{mean:,.0f}" if mean >= 10 else f"{mean:.1f}" if mean >= 1 else f"{mean:.2g}"
    return f"{'LOSS ' if mark_loss and mean < 1 else ''}{bound}{number}"


def _short(detail: str) -> str:
    return shorten(detail, 160, placeholder=" ...")


def _table(heading: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    first, *widths = (max(3, *map(len, column)) for column in zip(heading, *rows, strict=True))
    rule = ["-" * first, *("-" * (width - 1) + ":" for width in widths)]
    return "\n".join(
        f"| {' | '.join([name.ljust(first), *map(str.rjust, cells, widths)])} |"
        for name, *cells in (heading, rule, *rows)
    )
