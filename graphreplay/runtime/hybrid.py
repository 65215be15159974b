"""Running a query that has host operators: launches, with Python between them."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from operator import itemgetter
from time import perf_counter
from typing import Any

from graphreplay.common import deadline
from graphreplay.common.deadline import checked
from graphreplay.common.errors import warn
from graphreplay.common.limits import MANY_HOST_ROWS
from graphreplay.common.types import DYNAMIC
from graphreplay.host import operators as host
from graphreplay.host.expressions import Evaluator, Row
from graphreplay.optimizer.fragments import (
    ROWS,
    Fragment,
    HostCause,
    HostOperator,
    PhysicalPlan,
    Placement,
    host_reasons,
    outer_name,
)
from graphreplay.plan import operators as ops
from graphreplay.plan import tree
from graphreplay.results.data import HostRows, Origin
from graphreplay.results.result import Result, data_of
from graphreplay.runtime.host_warning import many_rows_message
from graphreplay.runtime.packing import Values
from graphreplay.runtime.runner import Runner


class HybridExecutor:
    """Runs a plan's fragments in kernels, and its host operators in Python."""

    def __init__(
        self,
        query: PhysicalPlan,
        names: Sequence[str],
        origin: Origin,
        runner: Callable[..., Runner],
    ) -> None:
        self.query, self.names, self.origin = query, names, origin
        self.reasons = host_reasons(query.placement)
        self.has_warned = False
        self._new_runner = runner
        self._runners: dict[tuple[int, tuple[str, ...]], Runner] = {}

    def runner(self, fragment: Fragment, names: tuple[str, ...]) -> Runner:
        if (key := (id(fragment), names)) not in self._runners:
            self._runners[key] = self._new_runner(fragment, names)
        return self._runners[key]

    def start(self, stepped: bool) -> HybridRun:
        return HybridRun(self, stepped)

    def run(self, values: Values, stepped: bool, planning: float = 0.0) -> Result:
        started, output, run = perf_counter(), self.query.output, self.start(stepped)
        self.origin.store.warm_up()
        parameters = dict(zip(self.names, values, strict=True))
        for check in output.checks:
            Evaluator(self.origin.store, parameters).value(check, {})
        rows = run.rows_of(self.query.placement, parameters)
        columns = self._columns(rows)
        trace = (
            run.hit,
            run.launches,
            planning + run.preparing,
            planning + perf_counter() - started,
        )
        types = [column.type for column in output.columns]
        return Result(HostRows(self.origin, types, columns, trace, len(self.reasons)))

    def _columns(self, rows: list[Row]) -> list[list[Any]]:
        output = self.query.output
        if output.order:
            rows = sorted(rows, key=itemgetter(*(ordinal.number for ordinal in output.order)))
        return [[row[column.number] for row in checked(rows)] for column in output.columns]


@dataclass
class HybridRun:
    """One run of a HybridExecutor."""

    executor: HybridExecutor
    stepped: bool
    hit: bool = True
    launches: int = 0
    preparing: float = 0.0
    opaque: list[Any] = field(default_factory=list)
    """Values that kernels cannot hold, and so pass along by their places here."""
    rows_in: Counter[int] = field(default_factory=Counter)
    """By the `id` of a host operator. One in a subquery is run many times."""

    def rows_of(self, placement: Placement, parameters: dict[str, Any]) -> list[Row]:
        rows: Iterable[Row] = [{}]
        for step in placement:
            rows = self.take(step, rows, parameters)
        return list(rows)

    def take(
        self, step: Fragment | HostOperator, rows: Iterable[Row], parameters: dict[str, Any]
    ) -> Iterable[Row]:
        if isinstance(step, Fragment):
            return self._launch(step, rows, parameters)
        if step.cause and not self.executor.has_warned:
            rows = self._warning_of_many(id(step), step.cause, rows)
        if isinstance(step.operator, ops.Relational):
            evaluator = Evaluator(self.executor.origin.store, parameters)
            return checked(host.apply(step.operator, checked(rows), evaluator))
        return self._subqueries(step, rows, parameters)

    def answer(self, runner: Runner, values: Values) -> Result:
        deadline.check()
        return runner.run(runner.packer.write_one, values, self.stepped)

    def _warning_of_many(self, key: int, cause: HostCause, rows: Iterable[Row]) -> Iterator[Row]:
        executor, counts = self.executor, self.rows_in
        for row in rows:
            counts[key] += 1
            if counts[key] > MANY_HOST_ROWS and not executor.has_warned:
                executor.has_warned = True
                warn(many_rows_message(*cause, executor.origin.store))
            yield row

    def _launch(
        self, fragment: Fragment, rows: Iterable[Row], parameters: dict[str, Any]
    ) -> list[Row]:
        if fragment.input_columns is not None:
            records = [
                [*(self._sent(v.type, row[v.number]) for v in fragment.input_columns), None]
                for row in rows
            ]
            parameters = parameters | {ROWS: records}
        runner = self.executor.runner(fragment, tuple(parameters))
        result = self.answer(runner, tuple(parameters.values()))
        stats = result.stats
        self.hit &= stats.cache_hit
        self.launches += stats.launches
        self.preparing += stats.timings["prepare"]
        return self._rows(fragment, result)

    def _rows(self, fragment: Fragment, result: Result) -> list[Row]:
        taken: list[Row] = [{} for _ in range(len(result))]
        for var, column in zip(fragment.plan.columns, data_of(result).host_values(), strict=True):
            for row, value in zip(taken, checked(column), strict=True):
                is_opaque = var.type is DYNAMIC and value is not None
                row[var.number] = self.opaque[value] if is_opaque else value
        return taken

    def _sent(self, type_: object, value: Any) -> Any:
        if type_ is not DYNAMIC or value is None:
            return value
        self.opaque.append(value)
        return len(self.opaque) - 1

    def _subqueries(
        self, step: HostOperator, rows: Iterable[Row], parameters: dict[str, Any]
    ) -> Iterator[Row]:
        op = step.operator
        assert isinstance(op, ops.Apply | ops.Union)
        given = [op.values] if isinstance(op, ops.Apply) else op.values
        outer = tree.needs(op, frozenset(op.results))
        for row in rows:
            known = parameters | {outer_name(var): row[var.number] for var in outer}
            found = [
                {r.number: inner[v.number] for r, v in zip(op.results, values, strict=True)}
                for placement, values in zip(step.inner, given, strict=True)
                for inner in checked(self.rows_of(placement, known))
            ]
            if not found and isinstance(op, ops.Apply) and op.optional:
                found = [dict.fromkeys(result.number for result in op.results)]
            yield from (row | inner for inner in checked(found))
