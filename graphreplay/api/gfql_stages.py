"""One stage of a query, planned for one stored graph and ready to run with any values."""

from __future__ import annotations

from functools import partial
from time import perf_counter
from typing import TYPE_CHECKING, Any

from graphreplay.capture.backend import Backend
from graphreplay.common.deadline import Pause
from graphreplay.frontend.gfql import syntax as s
from graphreplay.frontend.gfql.chains import lower_hop
from graphreplay.frontend.gfql.joined import JoinSizes, PathRows, lower_join_sizes, lower_path_rows
from graphreplay.frontend.gfql.lowering import Lowering
from graphreplay.frontend.gfql.rows import Pipeline
from graphreplay.frontend.gfql.tables import lower_table, lower_tagged_ids
from graphreplay.optimizer.placement import place
from graphreplay.optimizer.rewrites import simplify
from graphreplay.plan import operators as ops
from graphreplay.plan.expressions import Var
from graphreplay.results.result import Origin, Result
from graphreplay.runtime.hybrid import HybridExecutor
from graphreplay.runtime.runner import Runner
from graphreplay.runtime.tuning import Tuning
from graphreplay.storage.store import Store

if TYPE_CHECKING:
    from graphreplay.runtime.profiling.profiler import Profiler

Plannable = s.Stage | s.HopCall | PathRows | JoinSizes


class Planned:
    """A hop gives facts, as does a stage with no row steps. The rest give tables."""

    def __init__(self, stage: Plannable, store: Store, backend: Backend, tuning: Tuning) -> None:
        started, lowering = perf_counter(), Lowering(store, tuning.fold)
        named = _lower(lowering, stage)
        level = lowering.level
        output = ops.Output(level.plan, tuple(named.values()), level.order, tuple(lowering.checks))
        self.query = query = place(simplify(output), tuple(named), tuning.fold)

        names, self._converters = tuple(lowering.converters), tuple(lowering.converters.values())
        origin = Origin(query.columns, store, backend.name)
        runner = partial(Runner, origin=origin, backend=backend, tuning=tuning)
        if query.launch:
            only = runner(query.launch, names)
            self._run = partial(only.run, only.packer.numbers_only() or only.packer.write_one)
        else:
            self._run = partial(HybridExecutor(query, names, origin, runner).run)
        self._names, self._engine = names, (origin, backend, tuning)
        self._stepped, self._planning = tuning.stepped, perf_counter() - started

    def run(self, values: s.Values, timeout: float | None, stepped: bool = False) -> Result:
        arguments = self._arguments(values)
        planning, self._planning = self._planning, 0.0
        return self._run(arguments, timeout, stepped or self._stepped, planning)

    def profile(self, values: s.Values, timeout: float | None, profiler: Profiler) -> Result:
        arguments = self._arguments(values)
        return profiler.run(self.query, self._names, arguments, *self._engine, timeout)

    def _arguments(self, values: s.Values) -> tuple[Any, ...]:
        with Pause():
            return tuple([convert(values) for convert in self._converters])


def _lower(lowering: Lowering, stage: Plannable) -> dict[str, Var]:
    if isinstance(stage, PathRows):
        return lower_path_rows(lowering, stage)
    if isinstance(stage, JoinSizes):
        return lower_join_sizes(lowering, stage)
    if isinstance(stage, s.HopCall):
        return _fact_columns(*lower_hop(lowering, stage), (stage.step,))
    if stage.chain and not stage.rows:
        return _fact_columns(*lower_tagged_ids(lowering, stage.chain), stage.chain.edges)
    rows = stage.rows[0] if isinstance(stage.rows[0], s.RowSource) else None
    table = lower_table(lowering, stage.chain, rows)
    pipeline = Pipeline(lowering, table, rows.source if rows else None)
    for step in stage.rows[bool(rows) :]:
        pipeline.add(step)
    held = lowering.as_columns((value, name) for name, value in pipeline.columns.items())
    return dict(zip(pipeline.columns, held, strict=True))


def _fact_columns(fact: Var, hop: Var, steps: tuple[s.EdgeStep, ...]) -> dict[str, Var]:
    return {"fact": fact, "hop": hop} if any(step.labels for step in steps) else {"fact": fact}
