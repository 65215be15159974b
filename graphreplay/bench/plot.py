"""A report as a picture: a row for each query, and a mark for each engine. Needs matplotlib."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

from matplotlib.axes import Axes
from matplotlib.backend_bases import FigureCanvasBase
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import FuncFormatter, NullLocator

from graphreplay.bench.engines import OURS, family
from graphreplay.bench.report import duration
from graphreplay.bench.results import BenchReport, BenchStatus, WorkloadResult
from graphreplay.bench.workloads import GRAPHS, SUITES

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
    "pandas": ("<", "#CC79A7"),
    "cupy": ("X", "#000000"),
    "numpy": ("X", "#0072B2"),
    "gpu-loop": ("*", "#000000"),
    "cpu-loop": ("*", "#0072B2"),
}
_ROW_INCHES = 0.3
_SPREAD = 0.5
"""The part of a row's height over which its marks are spread, so that equal times show."""


def check_format(file: Path) -> None:
    known = FigureCanvasBase.get_supported_filetypes()
    if file.suffix[1:].lower() not in known:
        raise ValueError(f"the name must end in one of: {', '.join(known)}")


def draw(report: BenchReport) -> Figure:
    """The suites, or in a run without any, all warm medians."""
    results = [result for result in report.results.values() if result.figure == "warm"]
    results = [result for result in results if result.group in SUITES] or results
    groups = [[r for r in results if r.group == g] for g in dict.fromkeys(r.group for r in results)]
    names = [name for name in _STYLES if any(name in result.measurements for result in results)]
    figure = Figure(
        (10, 1.6 + 0.4 * len(groups) + _ROW_INCHES * len(results)), layout="constrained"
    )
    scale = f"Scale {report.scale:g}, on " if report.graphs.keys() - GRAPHS.keys() else ""
    figure.suptitle(scale + " and ".join(report.hardware.values()))
    if not names:
        return figure
    ratios = [len(group) for group in groups]
    panels = figure.subplots(len(groups), sharex=True, squeeze=False, height_ratios=ratios)[:, 0]
    for panel, group in zip(panels, groups, strict=True):
        _draw_group(panel, group, names)
    panels[-1].set_xlabel(
        "Warm median; further left is faster. A hollow mark ran out of time. "
        "Other failures have no mark."
    )
    keys = [Line2D([], [], marker=_STYLES[n][0], color=_STYLES[n][1], ls="") for n in names]
    labels = [f"{OURS} ({name})" if family(name) == OURS else name for name in names]
    figure.legend(keys, labels, loc="outside lower center", ncols=6, frameon=False)
    return figure


def _draw_group(panel: Axes, results: Sequence[WorkloadResult], names: Sequence[str]) -> None:
    for row, result in enumerate(results):
        if row % 2 == 0:
            panel.axhspan(row - 0.5, row + 0.5, color="0.95", linewidth=0)
        for name, one in result.measurements.items():
            if one.median_us or one.status is BenchStatus.TIMED_OUT:
                marker, colour = _STYLES[name]
                time = one.median_us or result.limit_us
                shift = _SPREAD * ((names.index(name) + 0.5) / len(names) - 0.5)
                fill = colour if one.median_us else "none"
                panel.plot(time, row + shift, marker, color=colour, mfc=fill, ms=5.5, gid=name)
    group = results[0].group
    panel.set_title(group, loc="left", fontweight="bold")
    panel.set_yticks(range(len(results)), [r.name.removeprefix(f"{group}-") for r in results])
    panel.set_ylim(len(results) - 0.5, -0.5)
    panel.set_xscale("log")
    panel.xaxis.set_major_formatter(FuncFormatter(lambda us, _: _tick(us)))
    panel.xaxis.set_minor_locator(NullLocator())
    panel.tick_params(left=False, labelbottom=True)
    panel.grid(axis="x", color="0.85")
    panel.spines[:].set_visible(False)


def _tick(microseconds: float) -> str:
    value, unit = duration(float(microseconds)).split()
    return f"{float(value):g} {unit}"
