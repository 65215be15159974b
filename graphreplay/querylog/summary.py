"""A replay's report for the terminal."""

from __future__ import annotations

from rich import box
from rich.console import Console
from rich.table import Column, Table

from graphreplay.common.text import duration, visible
from graphreplay.querylog.report import Figures, ReplayReport

_HEADERS = ("Shape", "Calls", "Cold", "p50", "p99", "Logged p50", "Queries/s", "Hits", "Check")
_TITLES = {"partial": "Partly checked", "skipped": "Skipped", "mismatched": "MISMATCH"}
_MOST_LINES = 10
_MOST_FINDINGS = 20


def show(report: ReplayReport, console: Console) -> None:
    def say(text: str = "") -> None:
        console.print(text, markup=False, emoji=False, soft_wrap=True)

    say(f"graphreplay {report.graphreplay} on {report.device}: {report.log}\n")
    columns = (Column(header, justify="right", overflow="fold") for header in _HEADERS)
    table = Table(*columns, box=box.SIMPLE_HEAD, show_edge=False, padding=0)
    for number, shape in enumerate(report.shapes, 1):
        table.add_row(str(number), *_cells(shape.figures))
    table.add_row("all", *_cells(report.total))
    console.print(table)
    say()
    for number, shape in enumerate(report.shapes, 1):
        say(f"{number:>3}  line {shape.first_line}: {visible(shape.shape, 400)}")
    say()
    if report.cut_at_line:
        say(f"The log is cut short at line {report.cut_at_line}. The lines before it were run.")
    for check, title in _TITLES.items():
        findings = [finding for finding in report.findings if finding.check == check]
        for finding in findings[:_MOST_FINDINGS]:
            say(f"{title} at {_lines(finding.lines)}: {finding.reason}")
        if rest := findings[_MOST_FINDINGS:]:
            say(f"{title} also at {_lines(sorted({n for one in rest for n in one.lines}))}")
    say(", ".join(f"{count:,} {check}" for check, count in report.total.checks.items()))


def _cells(figures: Figures) -> list[str]:
    times = figures.cold_us, figures.p50_us, figures.p99_us, figures.recorded_p50_us
    rate, hits = figures.queries_per_second, figures.cache_hit_rate
    worst = next((check for check in reversed(_TITLES) if figures.checks[check]), "ok")
    return [
        f"{figures.calls:,}",
        *("-" if time is None else duration(time / 1e6, digits=3) for time in times),
        "-" if rate is None else f"{rate:,.{2 if rate < 10 else 0}f}",
        "-" if hits is None else f"{hits:.1%}",
        "WRONG" if worst == "mismatched" else worst,
    ]


def _lines(lines: list[int]) -> str:
    more = f" and {len(lines) - _MOST_LINES:,} more" if len(lines) > _MOST_LINES else ""
    return f"line{'s' * (len(lines) > 1)} {', '.join(map(str, lines[:_MOST_LINES]))}{more}"
