"""Timing one form of one query on a loaded engine."""

from __future__ import annotations

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import cycle
from statistics import median
from time import perf_counter
from typing import Any

from graphreplay.bench.social.answers import Answer, difference
from graphreplay.bench.social.queries import Params
from graphreplay.bench.social.rounds import Call, rounds, timed, timing
from graphreplay.bench.suites.definitions import SuiteQuery
from graphreplay.bench.suites.engines.base import Ask, Engine
from graphreplay.bench.suites.isolation import Clock, Overtime
from graphreplay.bench.suites.report import Outcome
from graphreplay.bench.timing import Budget
from graphreplay.bench.verdicts import Verdict

_SLOW_SECONDS = 0.5
"""Calls that take this long gain nothing from more warming up, so their first round counts."""
_OUT_OF_MEMORY = re.compile(r"out of memory|bad_alloc|unable to allocate", re.IGNORECASE)


@dataclass(frozen=True, slots=True)
class Job:
    query: SuiteQuery
    sets: Sequence[Params]
    text: str
    settings: str
    budget: Budget
    timeout: float
    """For each call."""
    first_call_to_beat: float = math.inf
    """If the first call takes more seconds than this, another way is quicker and this one ends."""

    def failed(self, verdict: Verdict, detail: str) -> Attempt:
        if verdict is Verdict.TIMED_OUT:
            detail = f"a call passed {self.timeout:.3g} s"
        return Attempt(Outcome(verdict, detail, self.text, self.settings))


@dataclass(frozen=True, slots=True)
class Attempt:
    """An outcome whose answers have yet to be compared with those of other engines."""

    outcome: Outcome
    answers: Sequence[Answer] = ()
    """For the first few parameter sets, or for all."""
    slowest_seconds: float = 0


def attempt(engine: Engine, job: Job, clock: Clock) -> Attempt:
    caller = _Caller(engine, job, clock)
    try:
        return _measure(caller, job)
    except BaseException as error:  # such as Overtime, or a panic in Rust
        return job.failed(caller.verdict(error), f"{type(error).__name__}: {error}")


class _Caller:
    def __init__(self, engine: Engine, job: Job, clock: Clock) -> None:
        self._engine, self._job, self._clock = engine, job, clock
        self._ask: Ask | None = None
        self._started = perf_counter()

    def __call__(self, params: Params) -> Call[Any]:
        job, self._started = self._job, perf_counter()
        with self._clock.limit(job.timeout + self._engine.compile_seconds):
            self._ask = self._ask or self._engine.asker(job.text, job.settings, job.timeout)
            return timed(self._ask, params)

    def answer(self, call: Call[Any]) -> Answer:
        columns = self._job.query.columns
        return Answer(columns, self._engine.rows(call.value, columns))

    def verdict(self, error: BaseException) -> Verdict:
        if isinstance(error, MemoryError) or _OUT_OF_MEMORY.search(str(error)):
            return Verdict.OUT_OF_MEMORY
        # Each engine has its own error for having been stopped.
        if isinstance(error, Overtime) or perf_counter() - self._started >= self._job.timeout:
            return Verdict.TIMED_OUT
        return Verdict.REFUSED if isinstance(error, self._engine.refusals) else Verdict.CRASHED


def _measure(call: _Caller, job: Job) -> Attempt:
    first = call(job.sets[0])
    if first.seconds > job.first_call_to_beat:
        return job.failed(Verdict.LEFT_OUT, "another way was quicker")
    warm_up: list[Call[Any]] = []
    for params in job.sets:
        warm_up.append(call(params))
        if sum(one.seconds for one in warm_up) > job.budget.warm_up_seconds:
            break
    sets = job.sets[: len(warm_up)]
    is_slow = median(one.seconds for one in warm_up) > _SLOW_SECONDS
    calls = warm_up if is_slow else rounds(call, sets, job.budget)

    answers = [call.answer(one) for one in warm_up]
    repeats = [(0, first), *zip(cycle(range(len(sets))), calls)]
    for number, repeat in repeats:
        params, expected, given = sets[number], answers[number], call.answer(repeat)
        if given != expected and (found := difference(job.query, params, given, expected)):
            return job.failed(Verdict.DIFFERENT, f"between two calls with {params}: {found}")
    outcome = Outcome(
        Verdict.OK,
        text=job.text,
        settings=job.settings,
        timing=timing(calls),
        sets=len(sets),
        first_us=first.seconds * 1e6,
    )
    return Attempt(outcome, answers, max(one.seconds for one in (first, *warm_up)))
