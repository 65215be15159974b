"""Making one logged call again."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache, partial
from typing import Any

from graphreplay.cache.shapes import SHAPES
from graphreplay.graph import Graph
from graphreplay.integrations.pygraphistry.switch import Report
from graphreplay.plan.values import plain
from graphreplay.replay.batch import Results
from graphreplay.workloads import answers
from graphreplay.workloads.answers import Rows
from graphreplay.workloads.checking import Widen, Wider
from graphreplay.workloads.widening import Widener


@dataclass(frozen=True, slots=True)
class Answer:
    tables: Sequence[Rows]
    """One for each digest."""
    cache_hit: bool
    widen: Widen | None = None
    queries: int = 1
    failed: tuple[int, ...] = ()


@dataclass(frozen=True, slots=True)
class Playable:
    run: Callable[[], Any]
    """What is timed."""
    read: Callable[[Any], Answer]


class GraphPlayer:
    def __init__(self, graph: Graph) -> None:
        self._graph = graph
        self._widener = cache(lambda text: Widener(graph.prepare(text)))

    def query(self, query: Any = None, params: Any = None, **options: Any) -> Playable:
        def read(result: Any) -> Answer:
            rows = answers.of_result(result)
            return Answer([rows], result.stats.cache_hit, lambda _: self._widen(query, params))

        return Playable(partial(self._graph.query, query, params, **options), read)

    def many(self, query: str, sets: Any, **options: Any) -> Playable:
        def widen(number: int) -> Wider | None:
            if isinstance(sets, list):
                return self._widen(query, sets[number])
            return self._widen(query, {name: plain(sets[name][number]) for name in sets})

        def read(results: Results) -> Answer:
            return _of_batch(results, [answers.of_many(results)], widen)

        return Playable(lambda: self._graph.prepare(query).many(sets, **options), read)

    def run_all(self, tasks: list[tuple[str, Any]], **options: Any) -> Playable:
        def read(results: Results) -> Answer:
            tables = answers.of_tasks(results, [text for text, _ in tasks])
            return _of_batch(results, tables, lambda number: self._widen(*tasks[number]))

        return Playable(partial(self._graph.run_all, tasks, **options), read)

    def gfql(self, query: Any = None, **options: Any) -> Playable:
        def read(subgraph: Any) -> Answer:
            return Answer(answers.of_subgraph(subgraph), subgraph.stats.cache_hit)

        return Playable(partial(self._graph.gfql, query, **options), read)

    def _widen(self, text: str, params: Any) -> Wider | None:
        return self._widener(text).widen(params)


def _of_batch(results: Results, tables: list[Rows], widen: Widen) -> Answer:
    hit = bool(results.stats and results.stats.cache_hit)
    return Answer(tables, hit, widen, len(results), tuple(results.failures))


def pygraphistry_call(g: Any, method: str, arguments: dict[str, Any], report: Report) -> Playable:
    """It is a cache hit if it is accelerated, and compiles nothing."""
    counts = [(report.fallbacks, SHAPES.misses)]

    def run() -> Any:
        answer = getattr(g, method)(**arguments)
        counts.append((report.fallbacks, SHAPES.misses))
        return answer

    return Playable(run, lambda answer: Answer(answers.of_plotter(answer), counts[0] == counts[1]))
