"""A query's steps as a flow chart, for `explain` and `profile`, and a profile as a table."""

from __future__ import annotations

import textwrap
from collections.abc import Sequence
from itertools import pairwise
from typing import Any

from graphreplay.common.drawing import Drawing
from graphreplay.common.markup import element
from graphreplay.common.text import columns_of, counted, duration, visible
from graphreplay.display import svg
from graphreplay.display.page import Line, Page, TableCell, TextTable
from graphreplay.results.subgraph import Subgraph, subgraph_data
from graphreplay.runtime.profiling.profile import Profile
from graphreplay.runtime.steps import Step, walk

_HEADERS = ("Launches", "Rows in", "Rows out", "Time")

_BLUE, _ORANGE, _GREEN, _RED, _PURPLE, *_ = svg.PALETTE
_COLORS = {
    "launch": svg.GREY,
    "kernel": _BLUE,
    "call": _PURPLE,
    "while": _ORANGE,
    "if": _GREEN,
    "host": _RED,
}
_MARGIN, _INDENT, _INSET, _GAP, _LINE, _ROW = 10, 24, 6, 12, 14, 24
_LETTER = 6.65
"""The width of a monospace letter."""
_WIDEST, _FIGURE, _BAR = 880, 72, 56
_LINES_EACH, _LONGEST = 3, 1000


def _figures_of(step: Step) -> list[str]:
    """A text for each of the `_HEADERS`."""
    counts = (None if step.kind in ("while", "if") else step.launches, step.rows_in, step.rows_out)
    time = "" if step.seconds is None else duration(step.seconds)
    return [*("" if count is None else f"{count:,}" for count in counts), time]


def _title(step: Step) -> str:
    name = visible(step.name, 40)
    if step.launches is None or step.kind not in ("while", "if"):
        return name
    if step.kind == "while":
        return f"{name}, {counted(step.launches, 'iteration')}"
    return f"{name}, " + {0: "not taken", 1: "taken"}.get(
        step.launches, f"taken {step.launches:,} times"
    )


def draw_steps(steps: Sequence[Step], measured: str = "") -> Drawing:
    """`measured` sums up the run that gave the steps their figures, if one did."""
    kinds = [step.kind for step, _ in walk(steps)]
    description = measured or ", ".join(
        counted(kinds.count(kind), *nouns)
        for kind, *nouns in (
            ("launch", "launch", "launches"),
            ("kernel", "kernel"),
            ("while", "loop"),
            ("if", "branch", "branches"),
            ("host", "step in Python", "steps in Python"),
        )
        if kind in kinds
    )
    chart = _Chart(steps, bool(measured), svg.width_of(description))
    bottom = chart.sequence(steps, 0, _MARGIN + (20 if measured else 0))
    note = svg.words(description, complex(_MARGIN, bottom + 16), opacity=0.7)
    return Drawing(
        svg.picture(chart.width, bottom + 30, description, *chart.parts, note), description
    )


class _Chart:
    """Steps from top to bottom, with frames around launches, loops and branches."""

    def __init__(self, steps: Sequence[Step], is_measured: bool, least_width: float) -> None:
        every = [*walk(steps)]
        names = [
            _INDENT * depth + 1.1 * svg.width_of(_title(step))
            for step, depth in every
            if step.operators
        ]
        self._operators_at = _MARGIN + max(names, default=100) + 24
        inset = _MARGIN + _INSET * max((depth for _, depth in every), default=0) + 8
        after = inset + (len(_HEADERS) * _FIGURE + _BAR + 8) * is_measured
        longest = max((columns_of(text) for step, _ in every for text in step.operators), default=0)
        room = int((_WIDEST - after - self._operators_at) / _LETTER)
        self._letters = max(min(longest, room), 30)
        wanted = self._operators_at + self._letters * _LETTER + after
        self.width = max(wanted, least_width + 2 * _MARGIN)
        self._bar_at = self.width - inset - _BAR
        self._total = sum(step.seconds or 0 for step in steps)
        self.parts = self._figures(_HEADERS, _MARGIN + 6, opacity=0.7) if is_measured else []

    def sequence(self, steps: Sequence[Step], depth: int, top: float) -> float:
        """Returns where it ends."""
        spans = []
        for step in steps:
            spans.append((top, bottom := self._step(step, depth, top)))
            top = bottom + _GAP
        x = _MARGIN + _INDENT * depth + 34
        for (_, above), (below, _) in pairwise(spans):
            self._arrow(svg.GREY, complex(x, above), complex(x, below))
        return top - _GAP

    def _step(self, step: Step, depth: int, top: float) -> float:
        left, color = _MARGIN + _INDENT * depth, _COLORS[step.kind]
        lines = [line for text in step.operators for line in self._wrapped(text)]
        middle, place = top + _ROW / 2, len(self.parts)
        bottom = body = top + _ROW + _LINE * max(len(lines) - 1, 0)
        if step.steps:
            bottom = self.sequence(step.steps, depth + 1, body) + _INSET + 2
        if step.kind == "while":
            inner, x = left + _INDENT, left + 9
            first, last = body + 7, bottom - _INSET - 9
            self._arrow(
                color,
                *(complex(*p) for p in ((inner, last), (x, last), (x, first), (inner, first))),
            )
        elif step.kind == "if":
            self._arrow(color, complex(left + 12, body), complex(left + 12, bottom), dashes="3 3")

        width = self.width - _MARGIN - _INSET * depth - left
        box = element(
            "rect",
            x=left,
            y=top,
            width=width,
            height=bottom - top,
            rx=5,
            fill=color,
            fill_opacity=0.05 if step.steps else 0.14,
            stroke=color,
            stroke_opacity=0.7,
        )
        texts = [svg.words(_title(step), complex(left + 8, middle), font_weight=600)]
        for number, line in enumerate(lines):
            at = complex(self._operators_at, middle + _LINE * number)
            texts.append(svg.words(line, at, font_family=svg.MONOSPACE, opacity=0.85))
        texts += self._figures(_figures_of(step), middle, opacity=0.7 if step.steps else None)
        if step.seconds and not step.steps:
            length = max(1.0, _BAR * step.seconds / self._total)
            texts.append(
                element("rect", x=self._bar_at, y=middle - 4, width=length, height=8, fill=color)
            )
        tip = "\n".join([_title(step), *(visible(text, _LONGEST) for text in step.operators)])
        is_idle = step.launches == 0 and not step.steps
        shown = svg.hovered(tip, box, *texts, opacity=0.5 if is_idle else None)
        # Without a blank under it, its colour would mix with those of the frames around it.
        half = complex(width, bottom - top) / 2
        self.parts.insert(place, svg.blank(complex(left, top) + half, half, rx=5) + shown)
        return bottom

    def _wrapped(self, operator: str) -> list[str]:
        text = " ".join(visible(operator, _LONGEST).split())
        width = max(10, self._letters * len(text) // max(columns_of(text), 1))
        indent = "\N{NO-BREAK SPACE}" * 2
        return textwrap.wrap(
            text,
            width,
            subsequent_indent=indent,
            max_lines=_LINES_EACH,
            placeholder="…",
            break_on_hyphens=False,
        )

    def _figures(self, texts: Sequence[str], y: float, opacity: float | None) -> list[str]:
        first = self._bar_at - 8 - _FIGURE * (len(texts) - 1)
        return [
            svg.words(text, complex(first + _FIGURE * n, y), text_anchor="end", opacity=opacity)
            for n, text in enumerate(texts)
            if text
        ]

    def _arrow(self, color: str, *corners: complex, dashes: str | None = None) -> None:
        *rest, tip = corners
        heading = (tip - rest[-1]) / abs(tip - rest[-1])
        course = svg.points(*rest, tip - 5 * heading)
        line = element(
            "polyline",
            points=course,
            fill="none",
            stroke=color,
            stroke_width=1.4,
            stroke_dasharray=dashes,
        )
        self.parts += [line, svg.arrowhead(tip, heading, 6.5, color)]


# Profiles


def draw_profile(profile: Profile[Any]) -> Drawing:
    return draw_steps(profile.steps, _summary(profile))


def profile_text(profile: Profile[Any]) -> str:
    rows = [
        [
            TableCell("  " * depth + _title(step)),
            *(TableCell(text, is_number=True) for text in _figures_of(step)),
            TableCell(_operators(step)),
        ]
        for step, depth in walk(profile.steps)
    ]
    return Page([TextTable(["Step", *_HEADERS, "Operators"], rows), Line(_summary(profile))]).text()


def _operators(step: Step) -> str:
    if step.kind == "host":
        return visible(", ".join(" ".join(text.split()) for text in step.operators), 100)
    return ", ".join(text.split()[0] for text in step.operators)


def _summary(profile: Profile[Any]) -> str:
    answer = profile.result
    if isinstance(answer, Subgraph) and (data := subgraph_data(answer)).rows is None:
        nodes, edges = data.selection.nodes.entities, data.selection.edges.entities
        size = f"{counted(len(nodes), 'node')}, {counted(len(edges), 'edge')}"
    else:
        size = counted(len(answer.nodes if isinstance(answer, Subgraph) else answer), "row")
    seconds = sum(step.seconds or 0 for step in profile.steps)
    parts = [size, f"{duration(seconds)} on {answer.stats.device}, one kernel at a time"]
    if profile.retries:
        parts.append(f"after {counted(profile.retries, 'attempt')} in which buffers grew")
    elif not answer.stats.cache_hit:
        parts.append("a first run, which is slower")
    return " · ".join(parts)
