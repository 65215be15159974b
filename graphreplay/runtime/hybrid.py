"""Running a query that has host operators: launches, with Python between them."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from operator import itemgetter
from time import perf_counter
from typing import Any

from graphreplay.common.deadline import Deadline, deadline_on
from graphreplay.common.pacing import in_order, paced, under
from graphreplay.common.types import DYNAMIC
from graphreplay.host import operators as host
from graphreplay.host.expressions import Evaluator, Row
from graphreplay.optimizer.fragments import (
    ROWS,
    Fragment,
    HostOperator,
    PhysicalPlan,
    Placement,
    host_reasons,
    outer_name,
)
from graphreplay.plan import operators as ops
from graphreplay.plan.expressions import Expr
from graphreplay.results.result import HostResult, Origin, Result
from graphreplay.runtime.packing import Values
from graphreplay.runtime.runner import Runner


class HybridExecutor:
    def __init__(
        self,
        query: PhysicalPlan,
        names: Sequence[str],
        origin: Origin,
        runner: Callable[..., Runner],
    ) -> None:
        self.query, self.names, self.origin = query, names, origin
        self.reasons = host_reasons(query.route)
        self._new_runner = runner
        self._runners: dict[tuple[int, tuple[str, ...]], Runner] = {}

    def runner(self, launch: Fragment, names: tuple[str, ...]) -> Runner:
        if (key := (id(launch), names)) not in self._runners:
            self._runners[key] = self._new_runner(launch, names)
        return self._runners[key]

    def trip(self, deadline: Deadline, stepped: bool) -> HybridRun:
        return HybridRun(self, deadline, stepped)

    def run(
        self, values: Values, timeout: float | None, stepped: bool, planning: float = 0.0
    ) -> Result:
        started, output = perf_counter(), self.query.output
        trip = self.trip(deadline_on(self.origin.store, timeout), stepped)
        parameters = dict(zip(self.names, values, strict=True))
        for check in output.checks:
            Evaluator(self.origin.store, parameters).value(check, {})
        rows = trip.follow(self.query.route, parameters)
        columns = under(trip.deadline.remaining, self._columns, rows)
        trace = (
            trip.hit,
            trip.launches,
            planning + trip.preparing,
            planning + perf_counter() - started,
        )
        types = [column.type for column in output.columns]
        return HostResult(self.origin, types, columns, trace, len(self.reasons))

    def _columns(self, rows: list[Row]) -> list[list[Any]]:
        output = self.query.output
        if output.order:
            rows = in_order(rows, itemgetter(*(ordinal.number for ordinal in output.order)))
        return [[row[column.number] for row in paced(rows)] for column in output.columns]


class _TimedEvaluator(Evaluator):
    """An aggregate evaluates for all its rows before it gives one."""

    def value(self, expr: Expr, row: Row) -> Any:
        self.check()
        return super().value(expr, row)


@dataclass
class HybridRun:
    """One run of a Relay."""

    relay: HybridExecutor
    deadline: Deadline
    stepped: bool
    hit: bool = True
    launches: int = 0
    preparing: float = 0.0
    parked: list[Any] = field(default_factory=list)
    """Values that kernels cannot hold, and so pass along by their places here."""

    def follow(self, route: Placement, parameters: dict[str, Any]) -> list[Row]:
        rows: Iterable[Row] = [{}]
        for step in route:
            rows = self.take(step, rows, parameters)
        return list(rows)

    def take(
        self, step: Fragment | HostOperator, rows: Iterable[Row], parameters: dict[str, Any]
    ) -> Iterable[Row]:
        if isinstance(step, Fragment):
            return self._launch(step, rows, parameters)
        if isinstance(step.operator, ops.Relational):
            store = self.relay.origin.store
            if not self.deadline.has_limit:
                return host.apply(step.operator, rows, Evaluator(store, parameters))
            evaluator = _TimedEvaluator(store, parameters, self.deadline.remaining)
            return self._in_time(host.apply(step.operator, self._in_time(rows), evaluator))
        return self._subqueries(step, rows, parameters)

    def answer(self, runner: Runner, values: Values) -> Result:
        timeout = self.deadline.remaining()
        return runner.run(runner.packer.write_one, values, timeout, self.stepped)

    def _in_time(self, rows: Iterable[Row]) -> Iterator[Row]:
        for row in rows:
            self.deadline.remaining()
            yield row

    def _launch(
        self, launch: Fragment, rows: Iterable[Row], parameters: dict[str, Any]
    ) -> list[Row]:
        if launch.takes is not None:
            records = [
                [*(self._sent(v.type, row[v.number]) for v in launch.takes), None] for row in rows
            ]
            parameters = parameters | {ROWS: records}
        runner = self.relay.runner(launch, tuple(parameters))
        result = self.answer(runner, tuple(parameters.values()))
        stats = result.stats
        self.hit &= stats.cache_hit
        self.launches += stats.launches
        self.preparing += stats.timings["prepare"]
        return under(self.deadline.remaining, self._rows, launch, result)

    def _rows(self, launch: Fragment, result: Result) -> list[Row]:
        taken: list[Row] = [{} for _ in paced(range(len(result)))]
        for var, column in zip(launch.plan.columns, result._host_values(), strict=True):
            for row, value in zip(taken, paced(column), strict=True):
                parked = var.type is DYNAMIC and value is not None
                row[var.number] = self.parked[value] if parked else value
        return taken

    def _sent(self, type_: object, value: Any) -> Any:
        if type_ is not DYNAMIC or value is None:
            return value
        self.parked.append(value)
        return len(self.parked) - 1

    def _subqueries(
        self, step: HostOperator, rows: Iterable[Row], parameters: dict[str, Any]
    ) -> Iterator[Row]:
        op = step.operator
        assert isinstance(op, ops.Apply | ops.Union)
        given = [op.values] if isinstance(op, ops.Apply) else op.values
        outer = ops.needs(op, frozenset(op.results))
        for row in rows:
            known = parameters | {outer_name(var): row[var.number] for var in outer}
            found = [
                {r.number: inner[v.number] for r, v in zip(op.results, values, strict=True)}
                for route, values in zip(step.inner, given, strict=True)
                for inner in self._in_time(self.follow(route, known))
            ]
            if not found and isinstance(op, ops.Apply) and op.optional:
                found = [dict.fromkeys(result.number for result in op.results)]
            yield from (row | inner for inner in self._in_time(found))
