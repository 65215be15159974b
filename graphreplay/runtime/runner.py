"""Running a planned query. When warm, that is a lookup, a pack, a launch and a poll."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from time import perf_counter
from typing import Any

from graphreplay.cache.shapes import SHAPES, Key, Signature
from graphreplay.capture.backend import Backend
from graphreplay.common.deadline import Pause, seconds
from graphreplay.common.errors import QueryError, ResourceError
from graphreplay.common.status import Fault, Halt
from graphreplay.optimizer.fragments import Launch
from graphreplay.results.result import Origin, Result
from graphreplay.runtime.context import LAST_STAMP, SMALL_RESULT_BYTES, Lane, idle_lanes
from graphreplay.runtime.packing import Packer, Write
from graphreplay.runtime.protocol import OUTBOX_HEADER, STATUS
from graphreplay.runtime.shape import Instance, Instances, Shape
from graphreplay.runtime.tuning import Tuning

_read_status = STATUS.unpack_from
_TOO_SMALL = Halt.OVERFLOWED | Halt.CROWDED


Collect = Callable[[Instance, Lane, Result, bool], None]
"""Reads more from scratch before the lane is given back. It is told whether any set had a fault."""


class Launcher:
    """Launches one shape on one graph, as often as it takes for its buffers to be large enough."""

    def __init__(self, key: Key, origin: Origin, backend: Backend, text: str | None = None) -> None:
        self._key, self.origin, self.backend, self._text = key, origin, backend, text
        self._lanes = idle_lanes(backend)
        self._instances: tuple[Instances, Instances] = ({}, {})

    def run(
        self,
        write: Write,
        arguments: Any,
        timeout: float | None,
        stepped: bool,
        planning: float = 0.0,
        collect: Collect | None = None,
    ) -> Result:
        """`planning` is the time spent on this call already."""
        started = perf_counter()
        preparing, launches, hit = 0.0, 0, True
        try:
            lane = self._lanes.pop()
        except IndexError:
            lane = Lane(self.backend)
        try:
            if lane.running:  # a second interrupt cut the clean-up after a first one short
                lane.abandon_run()
            while True:
                instance = self._instances[stepped].get(lane)
                if instance is None or instance.generation != lane.generation:
                    before = perf_counter()
                    with Pause():
                        instance, compiled = self._instantiate(lane, stepped)
                    preparing += perf_counter() - before
                    hit &= not compiled
                if lane.resident is not instance.frame:
                    lane.inbox[: len(instance.frame)] = lane.resident = instance.frame
                if lane.stamp >= LAST_STAMP:
                    lane.restart_stamps()
                lane.deadline = (
                    math.inf if timeout is None else started + preparing + seconds(timeout)
                )
                if not write(lane, arguments):
                    continue
                try:
                    lane.running = True
                    launches += instance.run(lane.stamp)
                    halt, fault, stamps, nulls, count, spilt = _read_status(lane.outbox)
                    lane.stamp += stamps + 1
                    lane.running = False
                except BaseException:
                    lane.abandon_run()
                    instance.shape.start_over(lane)
                    raise
                if not halt:
                    break
                # An overflow comes first: rows that it cut short can cause faults of their own.
                if halt & Halt.FAULTED and not halt & _TOO_SMALL:
                    instance.shape.settle(lane)
                    raise QueryError(self._message(Fault(fault), arguments))
                _recover(instance, lane, halt)

            reader = instance.reader
            layout = reader.layout
            size = count * layout.row_size
            if size + 8 * spilt <= SMALL_RESULT_BYTES:
                end = OUTBOX_HEADER + size
                rows = lane.outbox[OUTBOX_HEADER:end].tobytes()
                spill = lane.outbox[end : end + 8 * spilt].tobytes() if spilt else b""
            else:
                rows = lane.copy_of(instance.places[layout.rows].rows, size)
                spill = lane.copy_of(instance.places[layout.spill].rows, 8 * spilt)
            shape = instance.shape
            shape.hits += hit
            shape.proven = instance.sizes
            shape.last_used = ended = perf_counter()
            trace = hit, launches, planning + preparing, planning + ended - started
            result = Result(self.origin, reader, count, rows, spill, nulls, trace)
            if collect:
                collect(instance, lane, result, fault)
            if preparing:
                shape.settle(lane)
            return result
        except MemoryError as error:
            raise ResourceError(f"{self.backend.name} ran out of memory") from error
        finally:
            self._lanes.append(lane)

    def _message(self, fault: Fault, arguments: Any) -> str:
        return fault.message

    def _instantiate(self, lane: Lane, stepped: bool) -> tuple[Instance, bool]:
        shape, store = SHAPES.get(self._key, Shape), self.origin.store
        shape.text = shape.text or self._text
        self._instances = shape.instances(store)
        instance = self._instances[stepped].get(lane)  # another text may have the same shape
        if instance is not None and instance.generation == lane.generation:
            return instance, False
        return shape.instantiate(store, lane, stepped)


class Runner(Launcher):
    """One launch of a query text on one graph, for one choice of parameter types."""

    def __init__(
        self,
        launch: Launch,
        names: Sequence[str],
        origin: Origin,
        backend: Backend,
        tuning: Tuning,
        batched: bool = False,
        text: str | None = None,
    ) -> None:
        types = launch.parameter_types
        self.signature = Signature(backend.name, launch.plan, types, batched, tuning)
        self.packer = Packer(launch.slots, names, origin.store)
        super().__init__(self.signature, origin, backend, text)

    def _message(self, fault: Fault, arguments: Any) -> str:
        return self.packer.message(fault, arguments)


def _recover(instance: Instance, lane: Lane, halt: int) -> None:
    """Prepare another try at a run that halted, or raise why there is no use in one."""
    if not halt & _TOO_SMALL:
        raise ResourceError("the query reached the bound on one of its loops and was stopped")
    instance.shape.learn(instance, lane, halt)
    lane.check_time()
