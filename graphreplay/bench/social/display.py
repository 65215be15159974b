"""A report as lines of text, so that each can be printed as soon as it is known."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from textwrap import shorten

from graphreplay.bench.display import duration
from graphreplay.bench.social.report import SLOW_US, TARGET_SPEEDUP, QueryFigures, Report
from graphreplay.bench.verdicts import Verdict


def heading(report: Report, width: int) -> Iterator[str]:
    yield (
        f"graphreplay {report.version}, social network at scale {report.scale:g}: "
        f"{report.nodes:,} nodes and {report.edges:,} edges, "
        f"generated in {duration(report.generate_seconds * 1e6)}"
    )
    for backend in filter(None, (report.cpu, report.gpu)):
        loaded = duration(backend.load_seconds * 1e6)
        yield f"{backend.device}: {backend.hardware}, loaded in {loaded}"
    yield ""
    times = ["CPU", "GPU", "Speed-up"] if report.gpu else ["CPU"]
    yield _line("Warm median", width, ["Empty", *times, "Launches", "Host ops"])


def row(report: Report, query: QueryFigures, width: int) -> str:
    """Launches and host operators are the GPU's if there is one."""
    backends = [query.cpu, query.gpu] if report.gpu else [query.cpu]
    cells = [f"{query.empty_answers}/{query.answers}"]
    cells += [duration(one.timing.median_us) if one else "-" for one in backends]
    if report.gpu:
        cells.append(f"{query.speedup:.2f}x" if query.speedup else "-")
    last = backends[-1]
    cells += [str(last.launches), str(last.host_operators)] if last else ["-", "-"]
    line = _line(query.name, width, cells)
    if query.verdict is Verdict.OK:
        return line
    return f"{line}  {query.verdict} {shorten(query.detail.splitlines()[0], 400)}"


def summary(report: Report) -> Iterator[str]:
    queries = report.queries
    verdicts = Counter(query.verdict for query in queries)
    counts = ", ".join(f"{verdicts[verdict]} {verdict}" for verdict in Verdict if verdicts[verdict])
    empty, answers = sum(q.empty_answers for q in queries), sum(q.answers for q in queries)
    yield ""
    yield f"Queries: {counts}. {empty} of {answers} answers were empty."
    if not report.gpu:
        yield "Only the CPU ran, so no answer was compared with a GPU's."
        return
    yield f"The backends agreed on {verdicts[Verdict.OK]} of {len(queries)} queries."
    slow = f"the CPU over {duration(SLOW_US)}"
    if (mean := report.mean_speedup) is None:
        yield f"None of those took {slow}, so there is no mean speed-up."
        return
    yield (
        f"Geometric-mean speed-up on the {len(report.slow_speedups)} of those that take {slow}: "
        f"{mean:.2f}x (target {TARGET_SPEEDUP}x {'met' if mean >= TARGET_SPEEDUP else 'MISSED'})"
    )


def _line(name: str, width: int, cells: list[str]) -> str:
    return f"{name:<{width}}" + "".join(f"{cell:>10}" for cell in cells)
