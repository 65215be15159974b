"""The compile pipeline: a logical plan, from either front end, becomes something to run."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from graphreplay.capture.backend import Backend
from graphreplay.common.limits import bounded_depth
from graphreplay.optimizer import cost_based, rewrites
from graphreplay.optimizer.fragments import Fragment, PhysicalPlan, with_fragments
from graphreplay.optimizer.lifting import lift_parameters
from graphreplay.optimizer.placement import place
from graphreplay.plan.builder import LogicalPlan
from graphreplay.plan.operators import Output
from graphreplay.plan.verifier import InvalidPlanError, verify
from graphreplay.results.data import Origin
from graphreplay.runtime.compiled import CompiledQuery
from graphreplay.runtime.tuning import Tuning
from graphreplay.storage.store import Store


@dataclass(frozen=True, eq=False)
class Compiler:
    """Compiles queries for one stored graph on one device."""

    store: Store
    backend: Backend
    tuning: Tuning

    def compile(
        self,
        logical: LogicalPlan,
        parameters: Sequence[str],
        *,
        text: str | None = None,
        batched: bool = False,
    ) -> CompiledQuery:
        """Kernels are generated and captured at the first run, unless the cache has their shape.

        Args:
            logical: The query.
            parameters: The names of the values that each run will be given, in their order.
            text: What `cache.info` is to show for it.
            batched: Whether each run will be given many sets of values.
        """
        statistics = self.tuning.statistics(self.store)
        may_copy = not batched and self.tuning.memory_limit is None
        passes = cost_based.passes(self.store, statistics, batched, may_copy)

        def optimised(fragment: Fragment) -> Fragment:
            plan = self._after(passes, fragment.plan)
            plan, slots = lift_parameters(plan, self.tuning.fold)
            return replace(fragment, plan=self._verified(plan, "lift_parameters"), slots=slots)

        with bounded_depth():
            output = self._after(rewrites.PASSES, logical.output)
            placement = with_fragments(place(output), optimised)
        plan = PhysicalPlan(placement, output, logical.columns)
        origin = Origin(logical.columns, self.store, self.backend.name)
        return CompiledQuery(plan, parameters, origin, self.backend, self.tuning, text, batched)

    def _after(self, passes: Iterable[rewrites.Pass], plan: Output) -> Output:
        self._verified(plan, "binding or placement")
        for run in passes:
            result = run(plan)
            assert isinstance(result, Output)
            plan = self._verified(result, getattr(run, "__name__", repr(run)))
        return plan

    def _verified(self, plan: Output, stage: str) -> Output:
        if self.tuning.verify:
            try:
                verify(plan)
            except InvalidPlanError as error:
                error.add_note(f"after {stage}")
                raise
        return plan
