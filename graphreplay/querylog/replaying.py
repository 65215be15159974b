"""Running a log again: each call in turn, timed and then checked."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass
from functools import cache, partial
from itertools import starmap, zip_longest
from pathlib import Path
from time import perf_counter
from typing import Any, Protocol

from graphreplay.api.graph import Graph
from graphreplay.cache.shapes import SHAPES
from graphreplay.capture.devices import open_backend
from graphreplay.common.errors import CompilerError
from graphreplay.querylog import answers, log
from graphreplay.querylog.answers import AnswerTable
from graphreplay.querylog.checking import MATCHED, Grade, Prober, TieProbe, Verdict, check, mismatch
from graphreplay.querylog.graphs import GraphSource
from graphreplay.querylog.log import GRAPH_CALLS, Log, LogEntry, LogError, Outcome
from graphreplay.querylog.query_text import shape_of
from graphreplay.querylog.report import ReplayedCall, ReplayReport, summarise
from graphreplay.querylog.values import decode
from graphreplay.results.batch import Results

_EXHAUSTED = ("ResourceError", "CompilerError", "MemoryError")
_BURST = 0.01
"""Seconds. It also bounds the memory that unchecked answers hold."""


def replay(
    path: Path,
    graphs: Sequence[str],
    device: str,
    repeat: int,
    accelerate: Callable[..., AbstractContextManager[FallbackCount]],
) -> ReplayReport:
    """`accelerate` turns transparent mode on, for a log of PyGraphistry's calls.

    Raises a LogError or a DataError if the log or a graph cannot be read.
    """
    recorded = log.read(path)
    sources = [GraphSource(name, device) for name in graphs]
    calls = (entry.call for entry in recorded.entries.values())
    is_native = all(call in GRAPH_CALLS for call in calls)
    with nullcontext() if is_native else accelerate(device=device) as counts:
        replay = _Replay(path, recorded, sources, counts)
        runs = [run for _ in range(repeat) for run in replay.run(recorded.entries)]
    used = sources[0].graph.device if is_native else open_backend(device).name
    return summarise(str(path), used, runs, recorded.cut_at)


class _Replay:
    def __init__(
        self, path: Path, recorded: Log, sources: list[GraphSource], counts: FallbackCount | None
    ) -> None:
        self._path, self._counts = path, counts
        self._shapes: dict[int, str] = {}
        for line, entry in recorded.entries.items():
            with self._reading(line):
                self._shapes[line] = "" if entry.unlogged else shape_of(entry)
        entries = recorded.entries.values()
        self._queried = {entry.graph for entry in entries}
        roots = sorted(self._queried - {entry.gives for entry in entries}) or [0]
        if len(sources) > len(roots):
            raise LogError(f"--graph is given {len(sources)} times, and {path} needs {len(roots)}")
        self._replayer = None if counts else GraphReplayer(sources[0].graph)
        given = zip(roots, sources, strict=False) if counts else ()
        self._plotters = {number: source.plotter for number, source in given}

    def run(self, entries: dict[int, LogEntry]) -> Iterator[ReplayedCall]:
        """Calls run in bursts, as checking each at once would leave the next a cold processor."""
        unchecked: list[Callable[[], ReplayedCall]] = []
        deadline = perf_counter() + _BURST
        for line, entry in entries.items():
            unchecked.append(self._start(line, entry))
            if perf_counter() > deadline:
                yield from (finish() for finish in unchecked)
                unchecked, deadline = [], perf_counter() + _BURST
        yield from (finish() for finish in unchecked)

    def _start(self, line: int, entry: LogEntry) -> Callable[[], ReplayedCall]:
        """Make a call, and return what checks it."""
        if entry.unlogged:
            return partial(ReplayedCall, line, Verdict(Grade.SKIPPED, entry.unlogged))
        if self._counts and entry.graph not in self._plotters:
            reason = "the call was on another graph, which a further --graph can give"
            return partial(ReplayedCall, line, Verdict(Grade.SKIPPED, reason))
        with self._reading(line):
            call = self._call(entry)
        started = perf_counter()
        try:
            result = call.run()
        except CompilerError:
            raise  # it would be the same for every line
        except Exception as error:
            return partial(
                ReplayedCall, line, _after_error(entry.outcome, error), self._shapes[line]
            )
        seconds = perf_counter() - started
        if entry.gives in self._queried:
            self._plotters[entry.gives] = result

        def finish() -> ReplayedCall:
            answer = call.read(result)
            verdict, shape = _after_answer(entry.outcome, answer), self._shapes[line]
            times = seconds, entry.seconds
            return ReplayedCall(line, verdict, shape, *times, answer.queries, answer.cache_hit)

        return finish

    @contextmanager
    def _reading(self, line: int) -> Iterator[None]:
        try:
            yield
        except Exception as error:  # decoding runs the parsers of several libraries
            message = f"{self._path}, line {line}: the arguments cannot be read ({error!r})"
            raise LogError(message) from None

    def _call(self, entry: LogEntry) -> ReplayableCall:
        objects = self._counts is not None
        given = {name: decode(value, objects=objects) for name, value in entry.arguments.items()}
        if self._counts:
            method = entry.call.removeprefix("graphistry.")
            return pygraphistry_call(self._plotters[entry.graph], method, given, self._counts)
        call: ReplayableCall = getattr(self._replayer, entry.call)(**given)
        return call


def _after_error(recorded: Outcome, error: Exception) -> Verdict:
    if recorded.error in [class_.__name__ for class_ in type(error).__mro__]:
        return MATCHED
    was = f"raised {recorded.error}" if recorded.error else "had an answer"
    first_line = str(error).partition("\n")[0]
    return mismatch(f"it {was}, and now raises {type(error).__name__}: {first_line}")


def _after_answer(recorded: Outcome, answer: ReplayedAnswer) -> Verdict:
    if recorded.error in _EXHAUSTED:
        return Verdict(Grade.PARTIAL, "it ran out of time or memory, and now has an answer")
    if recorded.error:
        return mismatch(f"it raised {recorded.error}, and now has an answer")
    if changed := set(answer.failed) ^ set(recorded.failed):
        now = "fails" if min(changed) in answer.failed else "no longer fails"
        return mismatch(f"number {min(changed)} of the batch {now}")
    if len(recorded.digests) != len(answer.tables):
        return mismatch("the log has no digest for this answer")
    each = zip_longest(recorded.digests, answer.tables, answer.probes)
    return max(starmap(check, each), default=MATCHED)


# Making one logged call again


@dataclass(frozen=True, slots=True)
class ReplayedAnswer:
    tables: Sequence[AnswerTable]
    """One for each digest."""
    cache_hit: bool
    probes: Sequence[TieProbe] = ()
    """One for each table, if the call is Cypher on a Graph."""
    queries: int = 1
    failed: tuple[int, ...] = ()


@dataclass(frozen=True, slots=True)
class ReplayableCall:
    run: Callable[[], Any]
    """What is timed."""
    read: Callable[[Any], ReplayedAnswer]


class FallbackCount(Protocol):
    """What a replay reads of transparent mode's report."""

    @property
    def fallbacks(self) -> int: ...


class GraphReplayer:
    def __init__(self, graph: Graph) -> None:
        self._graph = graph
        self._prober = cache(lambda text: Prober(graph.prepare(text)))

    def query(self, query: Any = None, params: Any = None, **options: Any) -> ReplayableCall:
        def read(result: Any) -> ReplayedAnswer:
            probe = TieProbe(partial(self._prober, query), [0], lambda _: params)
            return ReplayedAnswer([answers.of_result(result)], result.stats.cache_hit, [probe])

        return ReplayableCall(partial(self._graph.query, query, params, **options), read)

    def many(self, query: str, sets: Any, **options: Any) -> ReplayableCall:
        def params(number: int) -> Any:
            return sets[number] if isinstance(sets, list) else {n: sets[n][number] for n in sets}

        def read(results: Results) -> ReplayedAnswer:
            texts = [query] * len(results)
            return self._of_batch(results, [answers.of_many(results)], texts, params)

        return ReplayableCall(lambda: self._graph.prepare(query).many(sets, **options), read)

    def run_all(self, tasks: list[tuple[str, Any]], **options: Any) -> ReplayableCall:
        def read(results: Results) -> ReplayedAnswer:
            texts = [text for text, _ in tasks]
            tables = answers.of_tasks(results, texts)
            return self._of_batch(results, tables, texts, lambda number: tasks[number][1])

        return ReplayableCall(partial(self._graph.run_all, tasks, **options), read)

    def gfql(self, query: Any = None, **options: Any) -> ReplayableCall:
        def read(subgraph: Any) -> ReplayedAnswer:
            return ReplayedAnswer(answers.of_subgraph(subgraph), subgraph.stats.cache_hit)

        return ReplayableCall(partial(self._graph.gfql, query, **options), read)

    def _of_batch(
        self,
        results: Results,
        tables: list[AnswerTable],
        texts: list[str],
        params: Callable[[int], Any],
    ) -> ReplayedAnswer:
        numbers: dict[str, list[int]] = {text: [] for text in texts}
        for number, text in enumerate(texts):
            if number not in results.failures:
                numbers[text].append(number)
        probes = [
            TieProbe(partial(self._prober, text), own, params) for text, own in numbers.items()
        ]
        hit = bool(results.stats and results.stats.cache_hit)
        return ReplayedAnswer(tables, hit, probes, len(results), tuple(results.failures))


def pygraphistry_call(
    g: Any, method: str, arguments: dict[str, Any], report: FallbackCount
) -> ReplayableCall:
    """It is a cache hit if it is accelerated, and compiles nothing."""
    counts = [(report.fallbacks, SHAPES.misses)]

    def run() -> Any:
        answer = getattr(g, method)(**arguments)
        counts.append((report.fallbacks, SHAPES.misses))
        return answer

    return ReplayableCall(
        run, lambda answer: ReplayedAnswer(answers.of_plotter(answer), counts[0] == counts[1])
    )
