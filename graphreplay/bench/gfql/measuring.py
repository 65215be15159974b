"""Timing the user's unchanged `g.gfql(chain)`, with transparent mode on and off."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import cycle
from statistics import median, median_low
from time import perf_counter
from typing import Any

import graphistry

from graphreplay import accelerate
from graphreplay.bench.gfql.checks import same_frames, same_rows
from graphreplay.bench.gfql.graphs import PLAIN, Graphs, Plotter
from graphreplay.bench.reference import Reference
from graphreplay.bench.report import FallbackFigures, GfqlFigures
from graphreplay.bench.timing import BenchError, Timing
from graphreplay.bench.workloads import Chain, Fallback, Gfql

_WARM_UP_SECONDS = 0.25
_WARM_UP_STARTS = 8
_QUICK_STARTS = 4

_TURN = 8
"""How many calls one side of a fallback times before the other takes over."""


@dataclass(slots=True)
class _Side:
    """One way to make a call, and what its timed calls gave."""

    g: Plotter
    chain: Chain
    seconds: list[float] = field(default_factory=list)
    answers: dict[int, Plotter] = field(default_factory=dict)

    def warm_up(self, starts: Sequence[int], seconds: float) -> None:
        deadline = perf_counter() + seconds
        for start in cycle(starts):
            self.g.gfql(steps(self.chain, start))
            if perf_counter() >= deadline:
                break

    def time(self, starts: Sequence[int]) -> None:
        for start in starts:
            query = steps(self.chain, start)
            started = perf_counter()
            answer = self.g.gfql(query)
            self.seconds.append(perf_counter() - started)
            self.answers[start] = answer

    def timing(self) -> Timing:
        return Timing(median(self.seconds) * 1e6, len(self.seconds))


def steps(chain: Chain, start: int) -> list[Any]:
    score = {} if chain.score_below is None else {"score": graphistry.lt(chain.score_below)}
    made = [graphistry.n({"id": start, **score})]
    for hops in chain.hops:
        made += [graphistry.e_forward(hops=hops), graphistry.n()]
    return made


def measure_gfql(
    workload: Gfql, graphs: Graphs, reference: Reference, device: str, quick: bool
) -> GfqlFigures:
    """All sides get the same start nodes, so their medians are of the same work."""
    spare, starts = _starts(reference, _QUICK_STARTS if quick else workload.starts)
    warm_up_seconds = 0 if quick else _WARM_UP_SECONDS

    ours = _Side(graphs.plain, workload.chain)
    with accelerate(device=device) as counts:
        ours.warm_up(spare, 0)  # loading and compiling would use up the time for warming up
        ours.warm_up(spare, warm_up_seconds)
        untimed = counts.accelerated
        ours.time(starts)
    if counts.accelerated - untimed != len(starts):
        raise BenchError(f"{workload.name} was not accelerated at every call: {counts}")

    theirs = {name: _Side(g, workload.chain) for name, g in graphs.settings.items()}
    for side in theirs.values():
        side.warm_up(spare, warm_up_seconds)
        side.time(starts)
    timings = {name: side.timing() for name, side in theirs.items()}

    expected = theirs.pop(PLAIN).answers
    same_frames(f"{workload.name} (accelerated)", ours.answers, expected)
    for name, side in theirs.items():
        same_rows(f"{workload.name} ({name})", side.answers, expected)

    # A target is against PyGraphistry's best, which is unknown while Polars is untried.
    has_target = not quick and graphs.with_polars and (workload.target_on_cpu or device != "cpu")
    return GfqlFigures(
        name=workload.name,
        query=workload.chain.text,
        version=graphistry.__version__,
        median_answer_edges=median_low(len(answer._edges) for answer in expected.values()),
        accelerated=ours.timing(),
        settings=timings,
        best=min(timings, key=lambda name: timings[name].median_us),
        target_speedup=workload.target_speedup if has_target else None,
    )


def measure_fallback(
    workload: Fallback, graphs: Graphs, reference: Reference, device: str, quick: bool
) -> FallbackFigures:
    """The sides take short turns, since a machine drifts by more than the difference sought."""
    spare, starts = _starts(reference, 2 * _TURN if quick else workload.starts)
    g = graphs.indexed if workload.indexed else graphs.plain
    plain, patched = _Side(g, workload.chain), _Side(g, workload.chain)
    reasons: set[str] = set()

    def time_plain(turn: Sequence[int]) -> None:
        plain.warm_up(spare, 0)  # patching a class, or restoring it, slows the next call
        plain.time(turn)

    def time_patched(turn: Sequence[int]) -> None:
        with accelerate(device=device) as counts:
            patched.warm_up(spare, 0)
            untimed = counts.fallbacks
            patched.time(turn)
        if counts.fallbacks - untimed != len(turn):
            raise BenchError(f"{workload.name} did not fall back at every call: {counts}")
        reasons.update(counts.reasons)

    plain.warm_up(spare, 0 if quick else _WARM_UP_SECONDS)
    order = [time_plain, time_patched]
    for first in range(0, len(starts), _TURN):
        for time in order:
            time(starts[first : first + _TURN])
        order.reverse()  # whichever goes second finds the rows in the processor's cache

    same_frames(f"{workload.name} (fallen back)", patched.answers, plain.answers)
    return FallbackFigures(
        name=workload.name,
        query=workload.chain.text,
        reasons=sorted(reasons),
        plain=plain.timing(),
        patched=patched.timing(),
        target_overhead=None if quick else workload.target_overhead,
    )


def _starts(reference: Reference, count: int) -> tuple[list[int], list[int]]:
    """Start nodes for warming up, and `count` others, so that no timed call repeats a call."""
    drawn = reference.starts(count + _WARM_UP_STARTS)
    return drawn[count:], drawn[:count]
