"""Measuring a launch: its kernels run one by one, and the state is read between them."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from time import perf_counter
from typing import Any

from graphreplay.codegen.counts import KernelCounts, read_count
from graphreplay.codegen.generate import generate
from graphreplay.codegen.program import If, Kernel, Node, ProcedureCall, Program, Sequence, While
from graphreplay.runtime.context import ExecutionContext
from graphreplay.runtime.runner import Runner
from graphreplay.runtime.shape import Instance
from graphreplay.runtime.steps import Step, program_steps

_UNCOUNTED = KernelCounts((), "", "", ())


@dataclass(frozen=True, slots=True)
class _Position(Kernel):
    """A kernel or a call at one place in a Program. A kernel may stand in several."""

    node: Kernel | ProcedureCall
    step: Step


@dataclass
class _Counters:
    launches: int = 0
    seconds: float = 0.0
    rows_in: int | None = 0
    rows_out: int | None = 0

    def add(self, other: _Counters) -> None:
        self.launches += other.launches
        self.seconds += other.seconds
        self.rows_in = _sum(self.rows_in, other.rows_in)
        self.rows_out = _sum(self.rows_out, other.rows_out)


class MeasuredRunner(Runner):
    """It must be run stepped. An attempt that overflows is left out of the figures."""

    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        self.attempts = 0
        self._forms: dict[bool, list[Step]] = {}
        self._totals: dict[Step, _Counters] = {}
        self._attempt: dict[Step, _Counters] = {}

    def keep_attempt(self) -> None:
        for step, counters in self._attempt.items():
            self._totals.setdefault(step, _Counters()).add(counters)

    def steps(self) -> list[Step]:
        """Those of each form that ran to its end, with their figures."""
        forms = [steps for steps in self._forms.values() if steps[0] in self._totals]
        return [self._filled(step) for steps in forms or [self._form(False)] for step in steps]

    def _filled(self, step: Step) -> Step:
        if inner := [*map(self._filled, step.steps)]:
            return replace(step, steps=inner, launches=inner[0].launches, seconds=seconds_of(inner))
        counters = self._totals.get(step)
        return replace(step, **vars(counters)) if counters else replace(step, launches=0)

    def _form(self, chunked: bool) -> list[Step]:
        """Generated anew, as the cached Program has the names of whichever text came first."""
        if chunked not in self._forms:
            program = generate(self.signature.plan, self.signature.parameter_types, False, chunked)
            self._forms[chunked] = program_steps(program, self.origin.store)
        return self._forms[chunked]

    def _instantiate(self, context: ExecutionContext, stepped: bool) -> tuple[Instance, bool]:
        instance, compiled = super()._instantiate(context, stepped)
        self._instances = [{}, {}]  # so that every attempt comes here
        library, recordings = instance.library, [e.recording for e in instance.call_buffers]
        start = context.queue.launcher(library)

        def stepper(root: Sequence, launch: Callable[[Kernel], None]) -> Callable[[int], int]:
            changed = replace(library, program=replace(library.program, root=root))
            return context.queue.stepped(changed, recordings, launch).run

        def launch(place: Kernel) -> None:
            assert isinstance(place, _Position)
            if isinstance(node := place.node, ProcedureCall):
                action: Callable[[], object] = partial(stepper(Sequence((node,)), start), 0)
            else:
                action = partial(start, node)
            work = instance.program.work.get(place.name, _UNCOUNTED)
            counters = _measure(action, work, instance.program, context)
            self._attempt.setdefault(place.step, _Counters()).add(counters)

        placed = stepper(_placed(instance.program.root, self._form(instance.sizes.chunked)), launch)

        def run(epoch: int) -> int:
            self.attempts, self._attempt = self.attempts + 1, {}
            return placed(epoch)

        return replace(instance, run=run), compiled


def seconds_of(steps: list[Step]) -> float | None:
    spent = [step.seconds for step in steps if step.seconds is not None]
    return sum(spent) if spent else None


def _placed(body: Sequence, steps: list[Step]) -> Sequence:
    def nodes() -> Iterator[Node]:
        for node, step in zip(body.steps, steps, strict=True):
            if isinstance(node, While | If):
                yield replace(node, body=_placed(node.body, step.steps))
            else:
                assert isinstance(node, Kernel | ProcedureCall)
                yield _Position(node.name if isinstance(node, Kernel) else "", False, node, step)

    return Sequence(tuple(nodes()))


def _measure(
    action: Callable[[], object], work: KernelCounts, program: Program, context: ExecutionContext
) -> _Counters:
    def counts(*names: str) -> list[int | None]:
        state = b"" if work is _UNCOUNTED else context.state(0, program.state_size)
        return [read_count(name, program.state_offsets, state) for name in names]

    given, before = counts(work.given, work.made)
    started = perf_counter()
    action()
    context.queue.drain()
    seconds = perf_counter() - started
    after, *limits = counts(work.made, *work.limits)
    made = None if before is None or after is None else after - before
    return _Counters(1, seconds, None if any(limits) and work.given != "1" else given, made)


def _sum(first: int | None, second: int | None) -> int | None:
    return None if first is None or second is None else first + second
