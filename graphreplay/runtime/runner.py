"""Running a planned query. When warm, that is a lookup, a pack, a launch and a poll."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from time import perf_counter
from typing import Any

from graphreplay.cache.shapes import SHAPES
from graphreplay.capture.backend import Backend
from graphreplay.common import deadline
from graphreplay.common.deadline import Pause
from graphreplay.common.errors import QueryError, ResourceError
from graphreplay.common.status import Fault, Halt
from graphreplay.optimizer.fragments import Fragment
from graphreplay.plan.expressions import Expr
from graphreplay.results.data import Origin, PackedRows
from graphreplay.results.result import Result
from graphreplay.runtime.context import (
    LAST_EPOCH,
    SMALL_RESULT_BYTES,
    ExecutionContext,
    idle_contexts,
)
from graphreplay.runtime.packing import Packer, Write
from graphreplay.runtime.protocol import STATUS, STATUS_BUFFER_HEADER
from graphreplay.runtime.shape import Instance, Instances, Shape
from graphreplay.runtime.signature import Key, Signature
from graphreplay.runtime.tuning import Tuning

_read_status = STATUS.unpack_from
_TOO_SMALL = Halt.OVERFLOWED | Halt.CROWDED


Collect = Callable[[Instance, ExecutionContext, Result, bool], None]
"""Reads more from scratch before the context is given back. It is told if any set had a fault."""


class Launcher:
    """Launches one shape on one graph, as often as it takes for its buffers to be large enough."""

    def __init__(self, key: Key, origin: Origin, backend: Backend, text: str | None = None) -> None:
        self._key, self.origin, self.backend, self._text = key, origin, backend, text
        self._contexts = idle_contexts(backend)
        self._instances: list[Instances] = [{}, {}]
        """Replayed and stepped. It is changed in place, as copies of a runner share it."""

    def run(
        self,
        write: Write,
        arguments: Any,
        stepped: bool,
        planning: float = 0.0,
        collect: Collect | None = None,
    ) -> Result:
        """`planning` is the time spent on this call already."""
        started = perf_counter()
        preparing, launches, hit = 0.0, 0, True
        try:
            context = self._contexts.pop()
        except IndexError:
            context = ExecutionContext(self.backend)
        try:
            if context.running:  # a second interrupt cut the clean-up after a first one short
                context.abandon_run()
            while True:
                instance = self._instances[stepped].get(context)
                if instance is None or instance.generation != context.generation:
                    before = perf_counter()
                    with Pause():
                        instance, compiled = self._instantiate(context, stepped)
                    preparing += perf_counter() - before
                    hit &= not compiled
                if context.resident is not instance.arg_block:
                    context.arg_buffer[: len(instance.arg_block)] = context.resident = (
                        instance.arg_block
                    )
                if context.epoch >= LAST_EPOCH:
                    context.restart_epochs()
                if not write(context, arguments):
                    continue
                try:
                    context.running = True
                    launches += instance.run(context.epoch)
                    halt, fault, epochs, nulls, count, heap_words = _read_status(
                        context.status_buffer
                    )
                    context.epoch += epochs + 1
                    context.running = False
                except BaseException:
                    context.abandon_run()
                    instance.shape.start_over(context)
                    raise
                if not halt:
                    break
                # An overflow comes first: rows that it cut short can cause faults of their own.
                if halt & Halt.FAULTED and not halt & _TOO_SMALL:
                    instance.shape.settle(context)
                    raise QueryError(self._message(Fault(fault), arguments))
                _recover(instance, context, halt)

            reader = instance.reader
            layout = reader.layout
            size = count * layout.row_size
            if size + 8 * heap_words <= SMALL_RESULT_BYTES:
                end = STATUS_BUFFER_HEADER + size
                rows = context.status_buffer[STATUS_BUFFER_HEADER:end].tobytes()
                result_heap = (
                    context.status_buffer[end : end + 8 * heap_words].tobytes()
                    if heap_words
                    else b""
                )
            else:
                rows = context.copy_of(instance.places[layout.rows].rows, size)
                result_heap = context.copy_of(
                    instance.places[layout.result_heap].rows, 8 * heap_words
                )
            shape = instance.shape
            shape.hits += hit
            shape.proven = instance.sizes
            shape.last_used = ended = perf_counter()
            trace = hit, launches, planning + preparing, planning + ended - started
            result = Result(PackedRows(self.origin, reader, count, rows, result_heap, nulls, trace))
            if collect:
                collect(instance, context, result, fault)
            if preparing:
                shape.settle(context)
            return result
        except MemoryError as error:
            raise ResourceError(f"{self.backend.name} ran out of memory") from error
        finally:
            self._contexts.append(context)

    def _message(self, fault: Fault, arguments: Any) -> str:
        return fault.message

    def _instantiate(self, context: ExecutionContext, stepped: bool) -> tuple[Instance, bool]:
        shape, store = SHAPES.get(self._key, Shape), self.origin.store
        shape.text = shape.text or self._text
        self._instances[:] = shape.instances(store)
        instance = self._instances[stepped].get(context)  # another text may have the same shape
        if instance is not None and instance.generation == context.generation:
            return instance, False
        return shape.instantiate(store, context, stepped)


class Runner(Launcher):
    """One launch of a query text on one graph, for one choice of parameter types."""

    def __init__(
        self,
        fragment: Fragment,
        names: Sequence[str],
        origin: Origin,
        backend: Backend,
        tuning: Tuning,
        batched: bool = False,
        text: str | None = None,
    ) -> None:
        types = fragment.parameter_types
        self.signature = Signature(backend.name, fragment.plan, types, batched, tuning)
        self.packer = Packer(fragment.slots, names, origin.store)
        super().__init__(self.signature, origin, backend, text)

    def with_slots(self, slots: Sequence[Expr], text: str) -> Runner:
        """For another text, whose slots differ only in the values of constants."""
        other = object.__new__(Runner)
        other.signature, other.packer = self.signature, self.packer.with_slots(slots)
        other._key, other.origin, other.backend = self._key, self.origin, self.backend
        other._text, other._contexts, other._instances = text, self._contexts, self._instances
        return other

    def _message(self, fault: Fault, arguments: Any) -> str:
        return self.packer.message(fault, arguments)


def _recover(instance: Instance, context: ExecutionContext, halt: int) -> None:
    """Prepare another try at a run that halted, or raise why there is no use in one."""
    if not halt & _TOO_SMALL:
        raise ResourceError("the query reached the bound on one of its loops and was stopped")
    instance.shape.learn(instance, context, halt)
    deadline.check()
