"""A replay's report as a picture. Importing this needs matplotlib."""

from __future__ import annotations

import math
from collections.abc import Iterable
from pathlib import Path

from matplotlib.backend_bases import FigureCanvasBase
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter, NullFormatter, PercentFormatter

from graphreplay.common.text import visible
from graphreplay.querylog.report import ReplayReport

_MOST_SHAPES = 40
_BLUE, _ORANGE, _RED = "#0072b2", "#e69f00", "#c00000"


def formats() -> list[str]:
    return sorted(FigureCanvasBase.get_supported_filetypes())


def draw(report: ReplayReport, file: Path) -> None:
    """Of very many shapes, it shows those with the most calls."""
    busiest = sorted(enumerate(report.shapes, 1), key=lambda item: -item[1].figures.calls)
    shown = dict(sorted(busiest[:_MOST_SHAPES]))
    figures, rows = [shape.figures for shape in shown.values()], range(len(shown))

    figure = Figure(figsize=(13, 1.8 + 0.32 * len(shown)), layout="constrained")
    times, rates, hits = figure.subplots(
        1, 3, sharey=True, width_ratios=[3, 1.5, 1], gridspec_kw={"wspace": 0.06}
    )
    part = f", the {len(shown)} busiest of {len(busiest):,} shapes" * (len(shown) < len(busiest))
    figure.suptitle(f"{Path(report.log).name} on {report.device}{part}", parse_math=False)

    p50 = _scaled((one.p50_us for one in figures), 1e-6)
    p99 = _scaled((one.p99_us for one in figures), 1e-6)
    times.hlines(rows, p50, p99, color=_BLUE)
    times.plot(p50, rows, "o", color=_BLUE, label="p50")
    times.plot(p99, rows, "|", color=_BLUE, markersize=10, label="p99")
    times.plot(_scaled((f.cold_us for f in figures), 1e-6), rows, "D", color=_ORANGE, label="cold")
    times.set_xlabel("Time for a call")
    times.legend(loc="lower center", bbox_to_anchor=(0.5, 1), ncols=3, frameon=False)

    rates.plot(_scaled(one.queries_per_second for one in figures), rows, "o", color=_BLUE)
    rates.set_xlabel("Warm queries a second")
    for axes, unit in ((times, "s"), (rates, "")):
        low, high = axes.dataLim.intervalx
        low, high = (low, high) if 0 < low <= high < math.inf else (1, 1)
        axes.set_xlim(
            10 ** math.floor(math.log10(low / 1.2)), 10 ** math.ceil(math.log10(high * 1.2))
        )
        axes.set_xscale("log")
        axes.xaxis.set(major_formatter=EngFormatter(unit), minor_formatter=NullFormatter())

    hits.barh(rows, [one.cache_hit_rate or 0 for one in figures], 0.5, color=_BLUE)
    hits.set(xlabel="Cache hits", xlim=(0, 1))
    hits.xaxis.set_major_formatter(PercentFormatter(1))

    labels = [f"{number}. {visible(shape.shape, 60)}" for number, shape in shown.items()]
    times.set_yticks(rows, labels, fontsize=9, parse_math=False)
    times.set_ylim(max(len(shown), 1) - 0.5, -0.5)
    for label, one in zip(times.get_yticklabels(), figures, strict=True):
        if one.checks["mismatched"]:
            label.set_color(_RED)
            figure.supxlabel("Shapes in red gave a wrong answer.", color=_RED, fontsize=9)
    for axes in (times, rates, hits):
        axes.grid(color="0.9")
        axes.set_axisbelow(True)
    figure.savefig(file, dpi=120)


def _scaled(values: Iterable[float | None], factor: float = 1) -> list[float]:
    return [math.nan if value is None else value * factor for value in values]
