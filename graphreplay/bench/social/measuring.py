"""Timing one query on the CPU, and on a GPU if there is one, and comparing the answers."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from statistics import median
from time import perf_counter

from graphreplay import Graph, QueryError, ResourceError
from graphreplay.bench.social.answers import Answer, difference
from graphreplay.bench.social.queries import Params, Query
from graphreplay.bench.social.report import BackendFigures, QueryFigures, Verdict
from graphreplay.bench.timing import Budget, Timing
from graphreplay.replay.result import Stats


@dataclass(frozen=True, slots=True)
class _Call:
    answer: Answer
    seconds: float
    stats: Stats


@dataclass(slots=True)
class _Trial:
    """One query on one graph. After an error it makes no more calls."""

    graph: Graph
    query: Query
    timeout: float
    first: list[_Call] = field(default_factory=list)
    """The first call with each parameter set."""
    last: list[_Call] = field(default_factory=list)
    error: Exception | None = None

    def warm_up(self, params: Params) -> None:
        self.first += self._calls([params])

    @property
    def warm_up_seconds(self) -> float:
        return sum(call.stats.timings["run"] for call in self.first)

    def time(self, sets: Sequence[Params], budget: Budget) -> BackendFigures | None:
        """Take the sets in turn, in whole rounds so that each weighs the same on both backends."""
        seconds, stats, deadline = [], [], perf_counter() + budget.seconds
        while True:
            self.last = self._calls(sets)
            if self.error:
                return None
            seconds += [call.seconds for call in self.last]
            stats += [call.stats for call in self.last]
            if len(seconds) >= budget.calls or perf_counter() >= deadline:
                break
        return BackendFigures(
            Timing(median(seconds) * 1e6, len(seconds)),
            launches=max(one.launches for one in stats),
            host_operators=max(one.host_operators for one in stats),
        )

    def _calls(self, sets: Sequence[Params]) -> list[_Call]:
        try:
            return [] if self.error else [self._call(params) for params in sets]
        except Exception as error:  # even a crash must not cost the other queries their figures
            self.error = error
            return []

    def _call(self, params: Params) -> _Call:
        started = perf_counter()
        result = self.graph.query(self.query.text, params, timeout=self.timeout)
        rows = result.rows()
        seconds = perf_counter() - started
        return _Call(Answer(result.columns, rows), seconds, result.stats)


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
    answers = [call.answer for call in max((trial.first for trial in trials), key=len)]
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
        if isinstance(trial.error, ResourceError):
            yield Verdict.TIMED_OUT if "timeout" in detail else Verdict.REFUSED, detail
        else:
            yield Verdict.REFUSED if len(failed) == len(trials) else Verdict.DIFFERENT, detail


def _differences(trials: Sequence[_Trial], sets: Sequence[Params]) -> Iterator[str]:
    """Between the backends, and on each between first and last calls, as stale state would give."""
    pairs = [(f"first and last calls on {t.graph.device}", t.first, t.last) for t in trials]
    for trial in trials[1:]:
        pairs.append((f"cpu and {trial.graph.device}", trials[0].first, trial.first))
    for between, these, those in pairs:
        for params, one, other in zip(sets, these, those, strict=False):
            if found := difference(trials[0].query, params, one.answer, other.answer):
                yield f"between {between} for {params}: {found}"
