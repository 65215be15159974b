"""Making one logged call again."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache, partial
from typing import Any, Protocol

from graphreplay.api.graph import Graph
from graphreplay.cache.shapes import SHAPES
from graphreplay.querylog import answers
from graphreplay.querylog.answers import AnswerTable
from graphreplay.querylog.probing import Prober, TieProbe
from graphreplay.results.batch import Results


@dataclass(frozen=True, slots=True)
class Replayed:
    tables: Sequence[AnswerTable]
    """One for each digest."""
    cache_hit: bool
    probes: Sequence[TieProbe] = ()
    """One for each table, if the call is Cypher on a Graph."""
    queries: int = 1
    failed: tuple[int, ...] = ()


@dataclass(frozen=True, slots=True)
class Playable:
    run: Callable[[], Any]
    """What is timed."""
    read: Callable[[Any], Replayed]


class Fallbacks(Protocol):
    """What a replay reads of transparent mode's report."""

    @property
    def fallbacks(self) -> int: ...


class GraphReplayer:
    def __init__(self, graph: Graph) -> None:
        self._graph = graph
        self._prober = cache(lambda text: Prober(graph.prepare(text)))

    def query(self, query: Any = None, params: Any = None, **options: Any) -> Playable:
        def read(result: Any) -> Replayed:
            probe = TieProbe(partial(self._prober, query), [0], lambda _: params)
            return Replayed([answers.of_result(result)], result.stats.cache_hit, [probe])

        return Playable(partial(self._graph.query, query, params, **options), read)

    def many(self, query: str, sets: Any, **options: Any) -> Playable:
        def params(number: int) -> Any:
            return sets[number] if isinstance(sets, list) else {n: sets[n][number] for n in sets}

        def read(results: Results) -> Replayed:
            texts = [query] * len(results)
            return self._of_batch(results, [answers.of_many(results)], texts, params)

        return Playable(lambda: self._graph.prepare(query).many(sets, **options), read)

    def run_all(self, tasks: list[tuple[str, Any]], **options: Any) -> Playable:
        def read(results: Results) -> Replayed:
            texts = [text for text, _ in tasks]
            tables = answers.of_tasks(results, texts)
            return self._of_batch(results, tables, texts, lambda number: tasks[number][1])

        return Playable(partial(self._graph.run_all, tasks, **options), read)

    def gfql(self, query: Any = None, **options: Any) -> Playable:
        def read(subgraph: Any) -> Replayed:
            return Replayed(answers.of_subgraph(subgraph), subgraph.stats.cache_hit)

        return Playable(partial(self._graph.gfql, query, **options), read)

    def _of_batch(
        self,
        results: Results,
        tables: list[AnswerTable],
        texts: list[str],
        params: Callable[[int], Any],
    ) -> Replayed:
        numbers: dict[str, list[int]] = {text: [] for text in texts}
        for number, text in enumerate(texts):
            if number not in results.failures:
                numbers[text].append(number)
        probes = [
            TieProbe(partial(self._prober, text), own, params) for text, own in numbers.items()
        ]
        hit = bool(results.stats and results.stats.cache_hit)
        return Replayed(tables, hit, probes, len(results), tuple(results.failures))


def pygraphistry_call(
    g: Any, method: str, arguments: dict[str, Any], report: Fallbacks
) -> Playable:
    """It is a cache hit if it is accelerated, and compiles nothing."""
    counts = [(report.fallbacks, SHAPES.misses)]

    def run() -> Any:
        answer = getattr(g, method)(**arguments)
        counts.append((report.fallbacks, SHAPES.misses))
        return answer

    return Playable(
        run, lambda answer: Replayed(answers.of_plotter(answer), counts[0] == counts[1])
    )
