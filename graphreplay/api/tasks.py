"""`Graph.run_all`: tasks are grouped by shape, and the groups drained from one queue."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterable
from contextlib import suppress
from itertools import count
from time import perf_counter
from typing import Any
from weakref import WeakKeyDictionary

from graphreplay.api.prepared import Prepared, statement_of
from graphreplay.api.statement import Mode, PreparedStatement
from graphreplay.common import deadline
from graphreplay.common.errors import ProcedureError, QueryError, ResourceError
from graphreplay.functions.regex import NeedsHost
from graphreplay.results.batch import Results, SeparateResults, TaskResults, total
from graphreplay.results.result import Stats
from graphreplay.runtime.parameter_sets import ParameterBatch, sets_of, snapshot
from graphreplay.runtime.queue import TaskQueue
from graphreplay.runtime.runner import Runner
from graphreplay.runtime.signature import Signature
from graphreplay.storage.store import Store

MOST_SHAPES = 32
"""In one launch. A queue is compiled as a whole, so its cost must have a bound."""
_REMEMBERED_QUEUES = 64


class _Group:
    """The tasks of one query."""

    query: PreparedStatement
    sets: ParameterBatch
    runner: Runner | None = None
    """None if they cannot go in a queue."""

    def __init__(self, numbers: list[int]) -> None:
        self.numbers = numbers
        self.answers: Results | None = None


class Tasks:
    def __init__(self, store: Store, prepare: Callable[[str], Prepared], can_switch: bool) -> None:
        self._store, self._prepare, self._can_switch = store, prepare, can_switch
        self._queues: dict[tuple[int, ...], TaskQueue] = {}
        # Shapes go by number, because comparing two plans takes longer than running one.
        self._numbers: dict[Signature, int] = defaultdict(count().__next__)
        self._shape_of: WeakKeyDictionary[Runner, int] = WeakKeyDictionary()

    def forget_plans(self) -> None:
        self._queues.clear()
        self._numbers.clear()  # no number is given twice, so a run in progress is unharmed

    def run(self, tasks: Iterable[Any], timeout: float | None, mode: Mode) -> Results:
        started, groups = perf_counter(), self._groups(tasks)
        return deadline.within(timeout, self._run_groups, groups, mode, started)

    def _run_groups(self, groups: list[_Group], mode: Mode, started: float) -> Results:
        spent: list[Stats] = []
        by_shape: dict[int, list[tuple[Runner, _Group]]] = defaultdict(list)
        for group in groups:
            if runner := group.runner:
                if runner not in self._shape_of:
                    self._shape_of[runner] = self._numbers[runner.signature]
                by_shape[self._shape_of[runner]].append((runner, group))
        shapes, planning = sorted(by_shape), perf_counter() - started
        at_once = MOST_SHAPES if self._can_switch else 1
        for first in range(0, len(shapes), at_once):
            if first:
                deadline.check()
            chosen = {shape: by_shape[shape] for shape in shapes[first : first + at_once]}
            with suppress(NeedsHost, ProcedureError):
                spent.append(self._drain(chosen, mode, 0.0 if spent else planning))
        for group in groups:
            if group.answers is None:
                deadline.check()
                group.answers = group.query.run_sets(group.sets, mode)
                spent += filter(None, [group.answers.stats])
        return TaskResults([(g.numbers, g.answers) for g in groups if g.answers], total(spent))

    def _groups(self, tasks: Iterable[Any]) -> list[_Group]:
        by_query: dict[Any, tuple[list[int], list[Any]]] = defaultdict(lambda: ([], []))
        is_held = isinstance(tasks, list | tuple)
        for number, task in enumerate(tasks):
            try:
                query, params = task
                numbers, dicts = by_query[query]
            except (TypeError, ValueError):
                raise TypeError(
                    f"task {number} must be a pair: a query and its parameters"
                ) from None
            numbers.append(number)
            dicts.append(params if is_held else snapshot(params))
        return [self._group(query, *listed) for query, listed in by_query.items()]

    def _group(self, query: Prepared | str, numbers: list[int], dicts: list[Any]) -> _Group:
        """A query that is wrong fails its own tasks."""
        group = _Group(numbers)
        try:
            group.query = statement_of(
                query if isinstance(query, Prepared) else self._prepare(query)
            )
            if group.query.store is not self._store:
                raise ValueError(f"task {numbers[0]} was prepared on another graph")
            group.sets = sets_of(dicts, group.query.names)
            if batches := group.query.batches(group.sets):
                group.runner = batches.runner
        except ResourceError:
            raise
        except QueryError as error:
            group.answers = SeparateResults({}, dict.fromkeys(range(len(numbers)), str(error)))
        return group

    def _drain(
        self,
        shapes: dict[int, list[tuple[Runner, _Group]]],
        mode: Mode,
        planning: float,
    ) -> Stats:
        if (queue := self._queues.get(key := tuple(shapes))) is None:
            if len(self._queues) >= _REMEMBERED_QUEUES:
                self._queues.clear()
            queue = self._queues[key] = TaskQueue([members[0][0] for members in shapes.values()])
        tasks = [[(runner, group.sets) for runner, group in shape] for shape in shapes.values()]
        groups = [group for shape in shapes.values() for _, group in shape]
        answers = queue.drain(tasks, groups[0].query.is_stepped(mode), planning)
        for group, part in zip(groups, (part for shape in answers for part in shape), strict=True):
            group.answers = part
        stats = answers[0][0].stats
        assert stats
        return stats
