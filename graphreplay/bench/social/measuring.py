"""Timing one query on the CPU, and on a GPU if there is one, and comparing the answers."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from typing import Any

from graphreplay import Graph, QueryError, ResourceError
from graphreplay.bench.social.answers import Answer, difference
from graphreplay.bench.social.queries import Params, Query
from graphreplay.bench.social.report import BackendFigures, QueryFigures
from graphreplay.bench.social.rounds import Call, rounds, timed, timing
from graphreplay.bench.timing import Budget
from graphreplay.bench.verdicts import Verdict
from graphreplay.common.errors import OutOfTimeError
from graphreplay.results.result import Result, Stats


@dataclass(frozen=True, slots=True)
class _Reply:
    answer: Answer
    stats: Stats


@dataclass(slots=True)
class _Trial:
    """One query on one graph. After an error it makes no more calls."""

    graph: Graph
    query: Query
    timeout: float
    first: list[Call[_Reply]] = field(default_factory=list)
    """The first call with each parameter set."""
    last: list[Call[_Reply]] = field(default_factory=list)
    error: Exception | None = None

    def warm_up(self, params: Params) -> None:
        self.first += self._unless_failed(lambda: [self._call(params)])

    @property
    def warm_up_seconds(self) -> float:
        return sum(call.value.stats.timings["run"] for call in self.first)

    def time(self, sets: Sequence[Params], budget: Budget) -> BackendFigures | None:
        calls = self._unless_failed(lambda: rounds(self._call, sets, budget))
        if not calls:
            return None
        self.last = calls[-len(sets) :]
        return BackendFigures(
            timing(calls),
            launches=max(call.value.stats.launches for call in calls),
            host_operators=max(call.value.stats.host_operators for call in calls),
        )

    def _unless_failed(self, calls: Callable[[], list[Call[_Reply]]]) -> list[Call[_Reply]]:
        try:
            return [] if self.error else calls()
        except Exception as error:  # even a crash must not cost the other queries their figures
            self.error = error
            return []

    def _call(self, params: Params) -> Call[_Reply]:
        call = timed(self._ask, params)
        result, rows = call.value
        return Call(_Reply(Answer(result.columns, rows), result.stats), call.seconds)

    def _ask(self, params: Params) -> tuple[Result, Sequence[Sequence[Any]]]:
        result = self.graph.query(self.query.text, params, timeout=self.timeout)
        return result, result.rows()


def measure(
    query: Query,
    sets: Sequence[Params],
    cpu: Graph,
    gpu: Graph | None,
    budget: Budget,
    timeout: float,
) -> QueryFigures:
    """Run a query with the first of `sets`, and with as many more as the warm-up has time for."""
    trials = [_Trial(graph, query, timeout) for graph in (cpu, gpu) if graph is not None]
    # The first calls are mostly compiling and are not timed, so they may overlap.
    with ThreadPoolExecutor() as pool:
        for trial in trials[:-1]:
            pool.submit(trial.warm_up, sets[0])
        trials[-1].warm_up(sets[0])
    used = [sets[0]]
    for params in sets[1:]:
        if sum(trial.warm_up_seconds for trial in trials) > budget.warm_up_seconds:
            break
        used.append(params)
        for trial in trials:
            trial.warm_up(params)
    on_cpu, on_gpu, *_ = *(trial.time(used, budget) for trial in trials), None
    answers = [call.value.answer for call in max((trial.first for trial in trials), key=len)]
    verdict, detail = next(_faults(trials, used), (Verdict.OK, ""))
    empty = sum(answer.is_empty for answer in answers)
    return QueryFigures(query.name, verdict, detail, used, len(answers), empty, on_cpu, on_gpu)


def _faults(trials: Sequence[_Trial], sets: Sequence[Params]) -> Iterator[tuple[Verdict, str]]:
    """What went wrong, the worst first."""
    failed = [trial for trial in trials if trial.error]
    for trial in failed:
        if not isinstance(trial.error, QueryError):
            yield Verdict.CRASHED, f"on {trial.graph.device}: {trial.error!r}"
    for detail in _differences(trials, sets):
        yield Verdict.DIFFERENT, detail
    for trial in failed:
        detail = f"on {trial.graph.device}: {trial.error}"
        if isinstance(trial.error, OutOfTimeError):
            yield Verdict.TIMED_OUT, detail
        elif isinstance(trial.error, ResourceError):
            yield Verdict.REFUSED, detail
        else:
            yield Verdict.REFUSED if len(failed) == len(trials) else Verdict.DIFFERENT, detail


def _differences(trials: Sequence[_Trial], sets: Sequence[Params]) -> Iterator[str]:
    """Between the backends, and on each between first and last calls, as stale state would give."""
    pairs = [(f"first and last calls on {t.graph.device}", t.first, t.last) for t in trials]
    for trial in trials[1:]:
        pairs.append((f"cpu and {trial.graph.device}", trials[0].first, trial.first))
    for between, these, those in pairs:
        for params, one, other in zip(sets, these, those, strict=False):
            if found := difference(trials[0].query, params, one.value.answer, other.value.answer):
                yield f"between {between} for {params}: {found}"
