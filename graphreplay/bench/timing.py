"""Timing a call over changing arguments, and checking each answer that it gives."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import cycle, islice
from statistics import median
from time import perf_counter
from typing import Any

from graphreplay.bench.reference import Rows

_ROUND = 32
"""Calls between looks at the budget. A pool no larger than this is always timed in whole passes."""


class BenchError(Exception):
    """A measurement failed, or its answer was wrong, so there is no figure to report."""


@dataclass(frozen=True, slots=True)
class Case:
    """An argument for the timed call, and the rows that it must give in some order."""

    title: str
    argument: Any
    expected: Rows


@dataclass(frozen=True, slots=True)
class Budget:
    """Timing ends with the round that reaches either `calls` or `seconds`."""

    calls: int
    seconds: float
    warm_up_seconds: float


@dataclass(frozen=True, slots=True)
class Timing:
    median_us: float
    calls: int


def measure(
    who: str,
    call: Callable[[Any], Any],
    cases: Sequence[Case],
    budget: Budget,
    rows_of: Callable[[Any], Any] = list,
) -> Timing:
    """Warm `call` up, then time it on each case in turn. `rows_of` reads an answer, untimed."""
    size = min(len(cases), _ROUND)
    _warm_up(call, cases[-size:], budget.warm_up_seconds)
    upcoming, deadline = cycle(cases), perf_counter() + budget.seconds
    seconds, answers = [], []
    while True:
        for case in islice(upcoming, size):
            argument = case.argument
            started = perf_counter()
            answer = call(argument)
            seconds.append(perf_counter() - started)
            answers.append(answer)
        if len(seconds) >= budget.calls or perf_counter() >= deadline:
            break
    for case, answer in zip(cycle(cases), answers):
        check(who, case, rows_of(answer))
    return Timing(median(seconds) * 1e6, len(seconds))


def check(who: str, case: Case, rows: Sequence[Sequence[Any]]) -> None:
    """Raise a BenchError unless `rows` are the expected ones, repeats included."""
    given, expected = Counter(map(tuple, rows)), Counter(case.expected)
    if given != expected:
        raise BenchError(
            f"{who} gave a wrong answer for {case.title}\n"
            f"  missing rows:    {_some(expected - given)}\n"
            f"  unexpected rows: {_some(given - expected)}"
        )


def _warm_up(call: Callable[[Any], Any], cases: Sequence[Case], seconds: float) -> None:
    """Compile, grow the buffers and let clocks rise."""
    call(cases[0].argument)
    deadline = perf_counter() + seconds
    for case in cycle(cases):
        if perf_counter() >= deadline:
            break
        call(case.argument)


def _some(rows: Counter[tuple[Any, ...]], most: int = 5) -> str:
    shown = ", ".join(str(list(row)) for row in islice(rows.elements(), most)) or "none"
    return shown if rows.total() <= most else f"{shown} and {rows.total() - most:,} more"
