"""A physical plan, ready to run with any values of its parameters."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from graphreplay.capture.backend import Backend
from graphreplay.common.caching import cached_property
from graphreplay.optimizer.fragments import PhysicalPlan
from graphreplay.plan.analysis import with_values
from graphreplay.results.data import Origin
from graphreplay.results.result import Result
from graphreplay.runtime.hybrid import HybridExecutor
from graphreplay.runtime.packing import Values
from graphreplay.runtime.queue import BatchRunner
from graphreplay.runtime.runner import Runner
from graphreplay.runtime.tuning import Tuning

Execute = Callable[[Values, bool, float], Result]
"""Takes the parameters' values, whether to run stepped, and the seconds spent on planning."""


class CompiledQuery:
    def __init__(
        self,
        plan: PhysicalPlan,
        parameters: Sequence[str],
        origin: Origin,
        backend: Backend,
        tuning: Tuning,
        text: str | None,
        batched: bool,
    ) -> None:
        self.plan, self.parameters, self.origin = plan, tuple(parameters), origin
        self.backend, self.tuning, self.text = backend, tuning, text
        runner = partial(Runner, origin=origin, backend=backend, tuning=tuning, text=text)
        self.runner = None
        """None unless one launch answers the query."""
        self.execute: Execute
        if plan.fragment:
            self.runner = runner(plan.fragment, parameters, batched=batched)
            self.execute = partial(self.runner.run, self.runner.packer.write_one)
        else:
            self.execute = HybridExecutor(plan, parameters, origin, runner).run

    def with_constants(self, values: Sequence[Any], text: str) -> CompiledQuery:
        """The same launch with other values of its traced constants. `plan` keeps the old."""
        assert self.runner
        slots = [with_values(slot, values) for slot in self.runner.packer.slots]
        other = object.__new__(CompiledQuery)
        other.plan, other.parameters, other.origin = self.plan, self.parameters, self.origin
        other.backend, other.tuning, other.text = self.backend, self.tuning, text
        other.runner = runner = self.runner.with_slots(slots, text)
        other.execute = partial(runner.run, runner.packer.write_one)
        return other

    def for_numbers(self) -> Execute:
        """As `execute`, and quicker if all the values are numbers. None may be null."""
        if self.runner and (write := self.runner.packer.numbers_only()):
            return partial(self.runner.run, write)
        return self.execute

    @cached_property
    def batches(self) -> BatchRunner | None:
        """What runs many sets of values in one launch, if it was compiled for that."""
        return BatchRunner(self.runner) if self.runner else None
