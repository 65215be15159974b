"""Batches and tasks, cut into pieces for the workers and joined again.

The client reads the parameters, so that every piece is planned for the types of the whole batch.
"""

from __future__ import annotations

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import lru_cache
from itertools import accumulate, pairwise
from typing import Any

import numpy as np
import pyarrow as pa

from graphreplay.api.graph import Graph, store_of
from graphreplay.api.prepared import statement_of
from graphreplay.common import deadline
from graphreplay.common.deadline import Pause
from graphreplay.common.errors import QueryError, ResourceError
from graphreplay.common.limits import bounded_depth
from graphreplay.common.types import Type
from graphreplay.frontend.cypher.binder import parameters_of
from graphreplay.frontend.cypher.parameter_types import infer_parameter_types, key_parameters
from graphreplay.frontend.cypher.parser import parse
from graphreplay.integrations.dask.jobs import Cluster
from graphreplay.io.copying import copied
from graphreplay.io.files import is_file
from graphreplay.results import inference
from graphreplay.results.batch import Numbers, Results, SeparateResults, TaskResults, total
from graphreplay.results.result import Result
from graphreplay.runtime.parameter_sets import (
    Column,
    DeviceParameter,
    ParameterBatch,
    read_parameters,
    read_sets,
    sets_of,
    snapshot,
)
from graphreplay.runtime.text_parameters import fitted_columns
from graphreplay.storage.memory import Memory

PIECES_PER_WORKER = 8
"""Enough to even out slow sets, and to leave some for a worker that joins."""

Batch = tuple[str, ParameterBatch]


def parameter_names(text: str) -> tuple[str, ...]:
    if not isinstance(text, str):
        raise TypeError(f"a query must be a string, not {type(text).__name__}")
    return _parameter_names(text)


@lru_cache(1024)
def _parameter_names(text: str) -> tuple[str, ...]:
    with bounded_depth():
        return tuple(parameters_of(parse(text)))


def many(cluster: Cluster, text: str, params: Any, timeout: float | None) -> Results:
    names = parameter_names(text)
    if is_file(params):
        table = read_parameters(params, names)
        params = (
            fitted_columns(table, *cluster.ask(_wanted_types, text))
            if table.is_text
            else table.data
        )
    sets = read_sets(params, names, Memory())
    return _spread(cluster, [(text, sets)], timeout, as_tasks=False)[0]


def _wanted_types(graph: Graph, text: str) -> tuple[dict[str, Type], set[str]]:
    """What decides the types of a text file's columns."""
    about = statement_of(graph.prepare(text)).syntax, store_of(graph)
    return infer_parameter_types(*about), key_parameters(*about)


def run_all(cluster: Cluster, tasks: Iterable[Any], timeout: float | None) -> Results:
    """Each text is a batch. A queue would be compiled anew for each piece's own set of shapes."""
    by_text: dict[str, dict[int, Any]] = defaultdict(dict)
    for number, task in enumerate(tasks):
        try:
            text, params = task
            by_text[text][number] = snapshot(params)
        except (TypeError, ValueError):
            raise TypeError(f"task {number} must be a pair: a query and its parameters") from None
    answers: dict[str, Results] = {}
    batches: list[Batch] = []
    for text, given in by_text.items():
        try:
            batches.append((text, sets_of(list(given.values()), parameter_names(text))))
        except QueryError as error:
            answers[text] = _all_failed(len(given), error)
    found = _spread(cluster, batches, timeout, as_tasks=True)
    answers.update(zip((text for text, _ in batches), found, strict=True))
    stats = total([answer.stats for answer in found if answer.stats])
    return TaskResults([(list(given), answers[text]) for text, given in by_text.items()], stats)


def _all_failed(count: int, error: QueryError) -> Results:
    """A query that is wrong fails its own tasks, but want of time or memory stops the call."""
    if isinstance(error, ResourceError):
        raise error
    return SeparateResults({}, dict.fromkeys(range(count), str(error)))


def _spread(
    cluster: Cluster, batches: Sequence[Batch], timeout: float | None, as_tasks: bool
) -> list[Results]:
    """The batches are laid end to end, and cut into pieces of one size."""
    starts = [0, *accumulate(sets.count for _, sets in batches)]
    count = min(starts[-1], PIECES_PER_WORKER * cluster.size())
    cuts = [number * starts[-1] // count for number in range(count)]
    pieces: list[dict[int, Batch]] = [{} for _ in cuts]
    for first, end in pairwise(sorted({*cuts, *starts})):
        batch = bisect_right(starts, first) - 1
        text, sets = batches[batch]
        own = _sliced(sets, first - starts[batch], end - starts[batch])
        pieces[bisect_right(cuts, first) - 1][batch] = text, own

    jobs = [cluster.job(_run, list(piece.values()), timeout, as_tasks) for piece in pieces]
    parts: list[list[Results]] = [[] for _ in batches]
    for piece, answers in zip(pieces, cluster.ask_all(jobs), strict=True):
        for batch, answer in zip(piece, answers, strict=True):
            parts[batch].append(answer)
    return [JoinedResults(own) for own in parts]


def _sliced(sets: ParameterBatch, first: int, end: int) -> ParameterBatch:
    def part(column: Column) -> Column:
        if isinstance(column, DeviceParameter):
            return pa.array(column.array[first:end])
        # A slice of Arrow's would be pickled with all that it was cut from.
        return column[first:end] if isinstance(column, list) else copied(column[first:end])

    columns = {name: part(column) for name, column in sets.columns.items()}
    failures = {n - first: message for n, message in sets.failures.items() if first <= n < end}
    return ParameterBatch(end - first, columns, sets.types, failures)


def _run(graph: Graph, piece: list[Batch], timeout: float | None, as_tasks: bool) -> list[Results]:
    return deadline.within(timeout, _run_each, graph, piece, as_tasks)


def _run_each(graph: Graph, piece: list[Batch], as_tasks: bool) -> list[Results]:
    answers = []
    for text, sets in piece:
        with Pause():
            statement = statement_of(graph.prepare(text))
        try:
            statement.batches(sets)
        except QueryError as error:
            if not as_tasks:
                raise
            answers.append(_all_failed(sets.count, error))
            continue
        deadline.check()
        answers.append(statement.run_sets(sets, "replay"))
    return answers


class JoinedResults(Results):
    """The answers to consecutive pieces of one batch."""

    def __init__(self, parts: Sequence[Results]) -> None:
        self._parts, self._starts = parts, [0, *accumulate(map(len, parts))]
        failures = {
            start + number: message
            for part, start in zip(parts, self._starts, strict=False)
            for number, message in part.failures.items()
        }
        stats = total([part.stats for part in parts if part.stats])
        super().__init__(self._starts[-1], failures, stats)

    def _answer(self, number: int) -> Result:
        place = bisect_right(self._starts, number) - 1
        return self._parts[place][number - self._starts[place]]

    def _table(self) -> tuple[pa.Table, Numbers]:
        pairs = zip(self._parts, self._starts, strict=False)
        found = [(p.to_arrow(skip_failed=True), at) for p, at in pairs if len(p.failures) < len(p)]
        names = found[0][0].column_names[1:]
        columns = [self._column(name, [table for table, _ in found]) for name in names]
        numbers = np.concatenate([table[0].to_numpy() + start for table, start in found])
        return pa.table(columns, names), numbers

    def _column(self, name: str, tables: list[pa.Table]) -> pa.Array | pa.ChunkedArray:
        """A column of mixed types may have had one type in one piece, and another in the next."""
        own = [table.select([name]) for table in tables]
        try:
            return pa.concat_tables(own, promote_options="permissive")[name]
        except pa.ArrowException:
            values = [value for table in own for value in table[name].to_pylist()]
            return inference.column_of(name, values)
