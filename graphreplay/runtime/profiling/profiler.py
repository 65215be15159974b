"""Measuring a whole query: its launches, and the host operators between them."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from time import perf_counter
from typing import Any

from graphreplay.common import deadline
from graphreplay.host.expressions import Row
from graphreplay.optimizer.fragments import Fragment, HostOperator, Placement
from graphreplay.results.result import Result
from graphreplay.runtime.compiled import CompiledQuery
from graphreplay.runtime.hybrid import HybridExecutor, HybridRun
from graphreplay.runtime.packing import Values
from graphreplay.runtime.profiling.kernels import MeasuredRunner, seconds_of
from graphreplay.runtime.runner import Runner
from graphreplay.runtime.steps import Step, host_step, launch_step


class Profiler:
    """Runs planned queries, and keeps the steps of them all."""

    def __init__(self) -> None:
        self.steps: list[Step] = []
        self.retries = 0

    def run(self, query: CompiledQuery, values: Values) -> Result:
        executor = _MeasuredExecutor(query)
        if fragment := query.plan.fragment:
            result = executor.launch(executor.runner(fragment, query.parameters), values)
            executor.rows_out[id(fragment)], executor.runs[id(fragment)] = len(result), 1
        else:
            result = executor.run(values, stepped=True)
        self.steps += executor.steps(query.plan.placement)
        self.retries += executor.retries
        return result


class _Clock:
    """Charges each moment to one step. Host operators are lazy, so each runs inside the next."""

    def __init__(self) -> None:
        self.seconds: dict[int | None, float] = defaultdict(float)
        self._current: int | None = None
        self._since = perf_counter()

    def switch(self, step: int | None) -> int | None:
        """Returns the step that was being charged."""
        now, before = perf_counter(), self._current
        self.seconds[before] += now - self._since
        self._current, self._since = step, now
        return before

    @contextmanager
    def charging(self, step: int | None) -> Iterator[None]:
        before = self.switch(step)
        yield
        self.switch(before)


class _MeasuredExecutor(HybridExecutor):
    """Steps are known by their `id`, as equal ones may stand in several places."""

    def __init__(self, query: CompiledQuery) -> None:
        def runner(fragment: Fragment, names: tuple[str, ...]) -> MeasuredRunner:
            about = query.origin, query.backend, query.tuning
            made = MeasuredRunner(fragment, names, *about, text=query.text)
            return self._measured.setdefault(id(fragment), made)

        super().__init__(query.plan, query.parameters, query.origin, runner)
        self._measured: dict[int, MeasuredRunner] = {}
        self.clock, self.retries = _Clock(), 0
        self.runs, self.rows_in, self.rows_out = Counter[int](), Counter[int](), Counter[int]()

    def start(self, stepped: bool) -> HybridRun:
        return _MeasuredRun(self, stepped)

    def launch(self, runner: Runner, values: Values) -> Result:
        assert isinstance(runner, MeasuredRunner)
        before = runner.attempts
        with self.clock.charging(None):
            result = runner.run(runner.packer.write_one, values, stepped=True)
            runner.keep_attempt()
        self.retries += runner.attempts - before - 1
        return result

    def steps(self, placement: Placement) -> list[Step]:
        return [self._step(step) for step in placement]

    def _step(self, step: Fragment | HostOperator) -> Step:
        key = id(step)
        seconds = self.clock.seconds.get(key)
        if isinstance(step, HostOperator):
            inner = [made for placement in step.inner for made in self.steps(placement)]
            made = host_step(step, self.origin.store, inner)
            if not self.runs[key]:
                return made
            made.rows_in, made.rows_out = self.rows_in[key], self.rows_out[key]
            return replace(made, seconds=(seconds or 0.0) + (seconds_of(inner) or 0.0))
        if not self.runs[key]:
            return replace(launch_step(self.origin.device, []), launches=0)
        inner = self._measured[key].steps()
        if seconds is not None:
            inner.append(Step("host", "Rows for Python", seconds=seconds))
        made = launch_step(self.origin.device, inner)
        made.launches, made.rows_out = self.runs[key], self.rows_out[key]
        return replace(made, seconds=seconds_of(inner))


class _MeasuredRun(HybridRun):
    executor: _MeasuredExecutor

    def take(
        self, step: Fragment | HostOperator, rows: Iterable[Row], parameters: dict[str, Any]
    ) -> Iterable[Row]:
        executor, key = self.executor, id(step)
        executor.runs[key] += 1
        with executor.clock.charging(key):
            made = super().take(step, _counted(rows, executor.rows_in, key), parameters)
        if isinstance(made, list):
            executor.rows_out[key] += len(made)
            return made
        return _counted(self._timed(iter(made), key), executor.rows_out, key)

    def answer(self, runner: Runner, values: Values) -> Result:
        deadline.check()
        return self.executor.launch(runner, values)

    def _timed(self, rows: Iterator[Row], key: int) -> Iterator[Row]:
        switch = self.executor.clock.switch
        while True:
            before = switch(key)
            row = next(rows, None)
            switch(before)
            if row is None:
                return
            yield row


def _counted(rows: Iterable[Row], counts: Counter[int], key: int) -> Iterator[Row]:
    for row in rows:
        counts[key] += 1
        yield row
