"""A report as a picture: a row for each query, and a mark for each engine. Needs matplotlib."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

from matplotlib.axes import Axes
from matplotlib.backend_bases import FigureCanvasBase
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import FuncFormatter, NullLocator

from graphreplay.bench.display import duration
from graphreplay.bench.suites.report import QueryFigures, Report
from graphreplay.bench.verdicts import Verdict

# Colours are Okabe and Ito's, which colour-blind readers can tell apart.
_STYLES = {
    "gpu": ("o", "#000000"),
    "cpu": ("o", "#0072B2"),
    "stepped": ("o", "#56B4E9"),
    "ladybug": ("s", "#D55E00"),
    "grafeo": ("^", "#009E73"),
    "duckdb": ("D", "#E69F00"),
    "graphistry": ("v", "#CC79A7"),
    "cudf": ("P", "#777777"),
}
_ROW_INCHES = 0.3
_SPREAD = 0.5
"""The part of a row's height over which its marks are spread, so that equal times show."""


def check_format(file: Path) -> None:
    known = FigureCanvasBase.get_supported_filetypes()
    if file.suffix[1:].lower() not in known:
        raise ValueError(f"the name must end in one of: {', '.join(known)}")


def draw(report: Report) -> Figure:
    suites = list(dict.fromkeys(query.suite for query in report.queries))
    groups = [[query for query in report.queries if query.suite is suite] for suite in suites]
    names = [engine.name for engine in report.engines if engine.setups]
    height = 1.6 + 0.4 * len(suites) + _ROW_INCHES * len(report.queries)
    figure = Figure((10, height), layout="constrained")
    ratios = [len(group) for group in groups]
    panels = figure.subplots(len(suites), sharex=True, squeeze=False, height_ratios=ratios)[:, 0]
    for panel, queries in zip(panels, groups, strict=True):
        _draw_suite(panel, queries, names, report.limits.call_seconds * 1e6)
    panels[-1].set_xlabel(
        "Warm median; further left is faster. A hollow mark ran out of time. "
        "Other failures have no mark."
    )
    hardware = " and ".join(report.hardware.values())
    figure.suptitle(f"Social network at scale {report.scale:g}, on {hardware}")
    keys = [Line2D([], [], marker=_STYLES[n][0], color=_STYLES[n][1], ls="") for n in names]
    labels = [_label(report, name) for name in names]
    figure.legend(keys, labels, loc="outside lower center", ncols=len(names), frameon=False)
    return figure


def _draw_suite(
    panel: Axes, queries: Sequence[QueryFigures], names: Sequence[str], limit_us: float
) -> None:
    for row, query in enumerate(queries):
        if row % 2 == 0:
            panel.axhspan(row - 0.5, row + 0.5, color="0.95", linewidth=0)
        for name, outcome in query.outcomes.items():
            if outcome.timing or outcome.verdict is Verdict.TIMED_OUT:
                marker, colour = _STYLES[name]
                time = outcome.timing.median_us if outcome.timing else limit_us
                shift = _SPREAD * ((names.index(name) + 0.5) / len(names) - 0.5)
                fill = colour if outcome.timing else "none"
                panel.plot(time, row + shift, marker, color=colour, mfc=fill, ms=5.5, gid=name)
    suite = queries[0].suite
    panel.set_title(suite, loc="left", fontweight="bold")
    panel.set_yticks(range(len(queries)), [q.name.removeprefix(f"{suite}-") for q in queries])
    panel.set_ylim(len(queries) - 0.5, -0.5)
    panel.set_xscale("log")
    panel.xaxis.set_major_formatter(FuncFormatter(lambda us, _: _tick(us)))
    panel.xaxis.set_minor_locator(NullLocator())
    panel.tick_params(left=False, labelbottom=True)
    panel.grid(axis="x", color="0.85")
    panel.spines[:].set_visible(False)


def _tick(microseconds: float) -> str:
    value, unit = duration(float(microseconds)).split()
    return f"{float(value):g} {unit}"


def _label(report: Report, name: str) -> str:
    family = next(engine.family for engine in report.engines if engine.name == name)
    return name if family == name else f"{family} ({name})"
