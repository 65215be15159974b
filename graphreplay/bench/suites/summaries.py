"""Means over suites. A query that we fail stays in them, as if it had taken the time limit."""

from __future__ import annotations

from collections.abc import Sequence
from statistics import geometric_mean, median

from graphreplay.bench.suites.report import Comparison, QueryFigures, Report, Summary
from graphreplay.bench.suites.roster import OURS
from graphreplay.bench.verdicts import Verdict


def summarise(report: Report) -> None:
    """Fill in the report's summaries from its queries."""
    for backend in report.hardware:
        report.first_run_us[backend] = _first_run_us(report, backend, report.queries)
        for suite in dict.fromkeys(query.suite for query in report.queries):
            queries = [query for query in report.queries if query.suite is suite]
            comparisons = [_compare(report, backend, query) for query in queries]
            speedups = [one.speedup for one in comparisons if one.speedup]
            summary = Summary(
                backend=backend,
                suite=suite,
                comparisons=comparisons,
                mean_us=geometric_mean(one.ours_us for one in comparisons),
                mean_speedup=geometric_mean(speedups) if speedups else None,
                first_run_us=_first_run_us(report, backend, queries),
            )
            report.summaries.append(summary)


def is_failure(report: Report) -> bool:
    """Whether we crashed, gave a wrong answer or did not load. Being slow is no failure."""
    return any(
        query.outcomes[engine.name].verdict
        in (Verdict.DIFFERENT, Verdict.CRASHED, Verdict.LEFT_OUT)
        for engine in report.engines
        if engine.family == OURS
        for query in report.queries
    )


def _compare(report: Report, backend: str, query: QueryFigures) -> Comparison:
    """The CPU backend is compared with the peers on the same cores, and the GPU with all."""
    limit, ours = report.limits.call_seconds * 1e6, query.outcomes[backend].timing
    peers = {
        engine.name: query.outcomes[engine.name]
        for engine in report.engines
        if engine.family != OURS and engine.name in query.outcomes
        if backend == "gpu" or not engine.on_gpu
    }
    times = {name: one.timing.median_us for name, one in peers.items() if one.timing}
    bounds = {name: limit for name, one in peers.items() if one.verdict is Verdict.TIMED_OUT}
    known = times or bounds
    fastest = min(known, key=known.__getitem__) if known else None
    return Comparison(
        query=query.name,
        ours_us=ours.median_us if ours else limit,
        failed=ours is None,
        peer=fastest,
        peer_us=known[fastest] if fastest else None,
        peer_timed_out=bool(bounds and not times),
    )


def _first_run_us(report: Report, backend: str, queries: Sequence[QueryFigures]) -> float:
    limit = report.limits.call_seconds * 1e6
    return median(query.outcomes[backend].first_us or limit for query in queries)
