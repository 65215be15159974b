"""Putting one contender through the queries, in every way that may be its best."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from time import perf_counter

from graphreplay.bench.social.queries import Params
from graphreplay.bench.suites.attempts import Attempt, Job
from graphreplay.bench.suites.definitions import SuiteQuery
from graphreplay.bench.suites.isolation import Child, LostError
from graphreplay.bench.suites.report import EngineFigures, Limits, Outcome, SetupFigures
from graphreplay.bench.suites.roster import Contender, Load
from graphreplay.bench.suites.worker import Worker
from graphreplay.bench.timing import Budget
from graphreplay.bench.verdicts import Verdict

_GRACE_SECONDS = 5.0
"""How long an engine has to notice its time limit. Killing it means loading it again."""
_OUTPACED = 2
"""A way is stopped once a call takes this many times the slowest call of a way that worked."""
_NOTICEABLE_SECONDS = 0.25
"""A call that is quicker than this is never a reason to give up."""
_TUNING_SECONDS = 3.0
"""After this long on a query's other settings, no more of them are begun."""

Attempts = dict[str, list[Attempt]]
"""By the name of their query."""


@dataclass(frozen=True, slots=True)
class Contest:
    folder: Path
    """Where the network has been saved."""
    queries: Sequence[SuiteQuery]
    sets: Mapping[str, Sequence[Params]]
    budget: Budget
    limits: Limits
    progress: Callable[[str], None]

    def run(self, contender: Contender) -> tuple[EngineFigures, Attempts]:
        figures = EngineFigures(contender.name, contender.family, contender.on_gpu)
        if missing := [name for name in contender.needs if not find_spec(name)]:
            figures.absent = f"{missing[0]} is not installed"
            return figures, {}
        asked = [q for q in self.queries if contender.dialect in (None, *q.dialects)]
        attempts: Attempts = {query.name: [] for query in asked}
        for name, load in contender.setups.items() if asked else ():
            figures.setups.append(SetupFigures(name))
            with closing(_Setup(self, load, figures.setups[-1])) as setup:
                for query in asked:
                    self.progress(f"{contender.name} ({name}): {query.name}")
                    setup.try_all(query, attempts[query.name])
        return figures, attempts


class _Setup:
    """One way to load an engine. If its process is lost, it is loaded again while time remains."""

    def __init__(self, contest: Contest, load: Load, figures: SetupFigures) -> None:
        self._contest, self._load, self._figures = contest, load, figures
        self._loading_left = contest.limits.load_seconds
        self._child: Child | None = None

    def try_all(self, query: SuiteQuery, attempts: list[Attempt]) -> None:
        """Add an attempt for each text, and then for each other setting with the quickest text."""
        if not (child := self._loaded()):
            attempts.append(self._left_out())
            return
        texts, (usual, *others) = child.call("choices", query)
        for text in texts:
            attempts.append(self._try(query, text, usual, attempts))
        tried = [one.outcome for one in attempts[-len(texts) :]]
        if times := {one.text: one.timing.median_us for one in tried if one.timing}:
            deadline = perf_counter() + _TUNING_SECONDS
            for settings in others:
                if perf_counter() < deadline:
                    quickest = min(times, key=times.__getitem__)
                    attempts.append(self._try(query, quickest, settings, attempts))

    def close(self) -> None:
        if self._child:
            self._child.close()
            self._child = None

    def _try(
        self, query: SuiteQuery, text: str, settings: str, earlier: Sequence[Attempt]
    ) -> Attempt:
        if not (child := self._loaded()):
            return self._left_out()
        contest, worked = self._contest, [one for one in earlier if one.answers]
        timeout = min(
            contest.limits.call_seconds, _patience(_OUTPACED * a.slowest_seconds for a in worked)
        )
        first = _patience((one.outcome.first_us or 0) / 1e6 for one in worked)
        job = Job(query, contest.sets[query.name], text, settings, contest.budget, timeout, first)
        try:
            done: Attempt = child.call("attempt", job)
        except LostError as error:
            done = job.failed(error.verdict, str(error))
            self.close()
        described = replace(done.outcome, settings=f"{self._figures.name}, {settings}")
        return replace(done, outcome=described)

    def _loaded(self) -> Child | None:
        figures, limits = self._figures, self._contest.limits
        if self._child or figures.left_out:
            return self._child
        if self._loading_left <= figures.load_seconds:
            figures.left_out = f"loading again would pass {limits.load_seconds:g} s in all"
            return None
        make = partial(Worker, self._contest.folder, limits.memory)
        self._child = Child(make, limits.memory, _GRACE_SECONDS)
        try:
            figures.version, figures.load_seconds = self._child.call(
                "load", self._load, self._loading_left
            )
        except LostError as error:
            self.close()
            is_late = error.verdict is Verdict.TIMED_OUT
            why = f"passed {limits.load_seconds:g} s" if is_late else f"failed: {error}"
            figures.left_out = f"loading {why}"
        else:
            figures.loads += 1
            self._loading_left -= figures.load_seconds
        return self._child

    def _left_out(self) -> Attempt:
        return Attempt(Outcome(Verdict.LEFT_OUT, self._figures.left_out))


def _patience(seconds: Iterable[float]) -> float:
    return max(_NOTICEABLE_SECONDS, min(seconds, default=math.inf))
