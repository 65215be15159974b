"""Running batches: in a plain launch, or from a task queue that a loop on the device drains."""

from __future__ import annotations

import math
from collections.abc import Sequence
from itertools import accumulate

import numpy as np

from graphreplay.codegen.program import ResultLayout
from graphreplay.common.caching import cached_property
from graphreplay.common.status import Fault
from graphreplay.plan import operators as ops
from graphreplay.plan import tree
from graphreplay.results.batch import BatchRows, BatchSlice, Results
from graphreplay.results.data import PackedRows
from graphreplay.results.result import Result, data_of
from graphreplay.runtime.batching import write_batch, write_queue
from graphreplay.runtime.context import ExecutionContext
from graphreplay.runtime.parameter_sets import ParameterBatch
from graphreplay.runtime.runner import Launcher, Runner
from graphreplay.runtime.shape import BatchTooLargeError, Instance
from graphreplay.runtime.signature import QueueSignature

Tasks = tuple[Runner, ParameterBatch]
"""Parameter sets for one query text."""


class BatchRunner:
    """Runs one text for many sets. If they are too many at once, it queues them."""

    def __init__(self, runner: Runner) -> None:
        self.runner = runner
        # An algorithm has one value for each node, so it serves one set at a time.
        self._to_queue = math.inf if _computes(runner.signature.plan) else 0
        """How many more batches are queued without first trying them whole."""
        self._misses = 0

    @cached_property
    def _queue(self) -> TaskQueue:
        return TaskQueue([self.runner])

    def run(self, sets: ParameterBatch, stepped: bool, planning: float) -> Results:
        runner, faults = self.runner, dict[int, Fault]()

        def collect(
            instance: Instance, context: ExecutionContext, whole: Result, faulted: bool
        ) -> None:
            if faulted:
                faults.update(_faults(instance, context, instance.program.result, sets.count))

        if self._to_queue <= 0:
            try:
                part = runner.packer, sets
                whole = runner.run(write_batch, part, stepped, planning, collect)
                self._misses = 0
                return _parts([(runner, sets)], whole, faults)[0]
            except BatchTooLargeError:
                self._to_queue, self._misses = 2**self._misses, self._misses + 1
        self._to_queue -= 1
        return self._queue.drain([[(runner, sets)]], stepped, planning)[0][0]


class TaskQueue(Launcher):
    """One graph for the tasks of several shapes, each given by a runner of it."""

    def __init__(self, runners: Sequence[Runner]) -> None:
        first, shapes = runners[0], tuple(runner.signature for runner in runners)
        super().__init__(
            QueueSignature(shapes, first.signature.tuning), first.origin, first.backend
        )

    def drain(
        self,
        shapes: Sequence[Sequence[Tasks]],
        stepped: bool,
        planning: float,
    ) -> list[list[Results]]:
        """For each shape, the answers to each of its groups of tasks."""
        answers = []

        def collect(
            instance: Instance, context: ExecutionContext, counters: Result, faulted: bool
        ) -> None:
            each = zip(shapes, instance.parts, counters.rows(), strict=True)
            for tasks, reader, (done, count, heap_words, nulls) in each:
                layout, places = reader.layout, instance.places
                rows = context.copy_of(places[layout.rows].rows, count * layout.row_size)
                result_heap = (
                    context.copy_of(places[layout.result_heap].rows, 8 * heap_words)
                    if heap_words
                    else b""
                )
                whole = Result(
                    PackedRows(
                        self.origin,
                        reader,
                        count,
                        rows,
                        result_heap,
                        nulls,
                        data_of(counters).trace,
                    )
                )
                faults = _faults(instance, context, layout, done) if faulted else {}
                answers.append(_parts(tasks, whole, faults))

        parts = [[(runner.packer, sets) for runner, sets in tasks] for tasks in shapes]
        self.run(write_queue, parts, stepped, planning, collect)
        return answers


def _computes(plan: ops.Plan) -> bool:
    inner = (sub for step in tree.chain(plan) for sub, _ in tree.subplans(step, frozenset()))
    return any(isinstance(step, ops.RunProcedure) for step in tree.chain(plan)) or any(
        map(_computes, inner)
    )


def _parts(tasks: Sequence[Tasks], whole: Result, faults: dict[int, Fault]) -> list[Results]:
    ordered, parts = BatchRows(whole), list[Results]()
    firsts = accumulate((sets.count for _, sets in tasks), initial=0)
    for (runner, sets), first in zip(tasks, firsts, strict=False):
        own = {n - first: fault for n, fault in faults.items() if 0 <= n - first < sets.count}
        failures = {
            n: runner.packer.message(fault, sets.row(n) if fault is Fault.BAD_ARGUMENT else ())
            for n, fault in own.items()
        }
        parts.append(
            BatchSlice(ordered, runner.origin, first, sets.count, failures | sets.failures)
        )
    return parts


def _faults(
    instance: Instance, context: ExecutionContext, layout: ResultLayout, sets: int
) -> dict[int, Fault]:
    assert layout.scopes is not None
    size = instance.program.buffers[layout.scopes].row_size
    with context.memory.active():
        scopes = context.memory.get(
            context.copy_of(instance.places[layout.scopes].rows, sets * size)
        )
    codes = scopes.view(np.uint32)[:: size // 4]
    return {int(query): Fault(codes[query]) for query in np.flatnonzero(codes)}
