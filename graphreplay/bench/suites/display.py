"""A report as lines of text. A loss or a missed target prints as plainly as a win."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from textwrap import shorten

from graphreplay.bench.display import duration
from graphreplay.bench.suites.definitions import FIRST_RUN_TARGETS_US, TARGET_SCALE, TARGETS, Suite
from graphreplay.bench.suites.report import Comparison, Outcome, Report, Summary
from graphreplay.bench.suites.roster import OURS
from graphreplay.bench.verdicts import Verdict

_DETAIL_WIDTH = 160


def lines(report: Report) -> Iterator[str]:
    yield from _heading(report)
    for suite in dict.fromkeys(query.suite for query in report.queries):
        yield ""
        yield from _times(report, suite)
        yield from _notes(report, suite)
    for backend in report.hardware:
        yield ""
        yield from _summary(report, backend)
    yield ""
    if "gpu" not in report.hardware:
        yield "No GPU ran, so its targets were not tested."
    if not report.targets_apply:
        yield f"Targets are judged only on whole suites at scale {TARGET_SCALE}, without --quick."
    yield "Means are geometric. Speed-ups are over the fastest peer for each query."
    yield "A side with no time counts as taking the limit: < and > mark bounds, ~ a mix of both."
    yield "* marks a median over only the first parameter sets, because its calls were slow."


def _heading(report: Report) -> Iterator[str]:
    limits = report.limits
    yield (
        f"graphreplay {report.version}, social network at scale {report.scale:g}: "
        f"{report.nodes:,} nodes and {report.edges:,} edges"
    )
    yield from (f"{backend}: {name}" for backend, name in report.hardware.items())
    yield (
        f"Limits: {limits.call_seconds:g} s a call, {limits.load_seconds:g} s of loading, "
        f"{limits.memory / 1e9:.3g} GB"
    )
    yield ""
    for engine in report.engines:
        if engine.absent:
            yield f"{engine.name} was left out: {engine.absent}"
        for setup in engine.setups:
            facts = [f"loaded in {duration(setup.load_seconds * 1e6)}"] if setup.loads else []
            facts += [f"{setup.loads} times"] if setup.loads > 1 else []
            facts += [f"LEFT OUT: {_short(setup.left_out)}"] if setup.left_out else []
            name = f"{engine.family} {setup.version}".rstrip()
            yield f"{name} ({setup.name}): {', '.join(facts)}"


def _times(report: Report, suite: Suite) -> Iterator[str]:
    queries = [query for query in report.queries if query.suite is suite]
    names = [e.name for e in report.engines if any(e.name in q.outcomes for q in queries)]
    summaries = [summary for summary in report.summaries if summary.suite is suite]
    rows = [["Warm median", *names, *(f"{summary.backend} speed-up" for summary in summaries)]]
    for number, query in enumerate(queries):
        times = [_time(query.outcomes.get(name), len(query.params)) for name in names]
        rows.append([query.name, *times, *(_speedup(s.comparisons[number]) for s in summaries)])
    return _aligned(rows)


def _notes(report: Report, suite: Suite) -> Iterator[str]:
    for query in (query for query in report.queries if query.suite is suite):
        for name, outcome in query.outcomes.items():
            if outcome.verdict not in (Verdict.OK, Verdict.TIMED_OUT, Verdict.LEFT_OUT):
                yield f"  {query.name}, {name}: {outcome.verdict}: {_short(outcome.detail)}"
        if query.agreed == [OURS] and any(e.family != OURS and e.setups for e in report.engines):
            yield f"  {query.name}: no peer confirmed our answer"
        if query.empty_answers:
            yield f"  {query.name}: {query.empty_answers} of {len(query.params)} answers were empty"


def _summary(report: Report, backend: str) -> Iterator[str]:
    summaries = [summary for summary in report.summaries if summary.backend == backend]
    rows = [[f"{backend.upper()} backend", "Measured", "Target"]]
    for summary in summaries:
        rows += _suite_rows(report, summary)
    first, target = report.first_run_us[backend], FIRST_RUN_TARGETS_US[backend]
    verdict = _verdict(report, duration(target), first <= target)
    rows.append(["all: median first run", duration(first), verdict])
    yield from _aligned(rows)
    for summary in summaries:
        if failed := [one.query for one in summary.comparisons if one.failed]:
            yield f"  We FAILED these, which count as the time limit: {', '.join(failed)}"
        if alone := [one.query for one in summary.comparisons if not one.peer]:
            which = ", ".join(alone) if summary.mean_speedup else f"all of {summary.suite}"
            yield f"  No peer has a time for these, so they have no speed-up: {which}"
    if not any(engine.setups for engine in report.engines if engine.family != OURS):
        yield "  No peer ran, so only our own answers were compared."


def _suite_rows(report: Report, summary: Summary) -> Iterator[list[str]]:
    suite, target = summary.suite, TARGETS[summary.backend][summary.suite]
    failed = any(one.failed for one in summary.comparisons)

    def at_least(speedup: float, wanted: float | None) -> str:
        return _verdict(report, f"{wanted:g}x", not failed and speedup >= wanted) if wanted else ""

    most, mean = target.mean_us, summary.mean_us
    verdict = _verdict(report, duration(most), not failed and mean <= most) if most else ""
    yield [f"{suite}: mean warm median", _bound(failed, False) + duration(mean), verdict]
    if summary.mean_speedup:
        compared = [one for one in summary.comparisons if one.speedup]
        bound = _bound(any(c.peer_timed_out for c in compared), any(c.failed for c in compared))
        yield [
            f"{suite}: mean speed-up, {len(compared)} of {len(summary.comparisons)} queries",
            bound + _ratio(summary.mean_speedup),
            at_least(summary.mean_speedup, target.speedup),
        ]
        worst = min(compared, key=lambda one: one.speedup or 0)
        verdict = at_least(worst.speedup or 0, target.worst_speedup)
        yield [f"{suite}: worst, {worst.query} against {worst.peer}", _speedup(worst), verdict]
    else:
        slowest = max(summary.comparisons, key=lambda one: one.ours_us)
        time = _bound(slowest.failed, False) + duration(slowest.ours_us)
        yield [f"{suite}: slowest, {slowest.query}", time, ""]
    yield [f"{suite}: median first run", duration(summary.first_run_us), ""]


def _time(outcome: Outcome | None, sets: int) -> str:
    if outcome is None:
        return "-"
    if outcome.timing is None:
        return outcome.verdict
    return ("*" if outcome.sets < sets else "") + duration(outcome.timing.median_us)


def _speedup(comparison: Comparison) -> str:
    if (speedup := comparison.speedup) is None:
        return "-"
    if comparison.failed and comparison.peer_timed_out:
        return "both failed"
    text = _bound(comparison.peer_timed_out, comparison.failed) + _ratio(speedup)
    return f"LOSS {text}" if speedup < 1 else text


def _bound(is_more: bool, is_less: bool) -> str:
    return "~" if is_more and is_less else ">" if is_more else "<" if is_less else ""


def _ratio(value: float) -> str:
    return f"{value:,.0f}x" if value >= 100 else f"{value:.3g}x"


def _verdict(report: Report, target: str, met: bool) -> str:
    return f"{target} {'met' if met else 'MISSED'}" if report.targets_apply else target


def _short(detail: str) -> str:
    return shorten(detail, _DETAIL_WIDTH, placeholder=" ...")


def _aligned(rows: Sequence[Sequence[str]]) -> Iterator[str]:
    first, *widths = (max(map(len, column)) for column in zip(*rows, strict=True))
    for name, *cells in rows:
        padded = (cell.rjust(width) for cell, width in zip(cells, widths, strict=True))
        yield "  ".join([name.ljust(first), *padded]).rstrip()
