"""A shape: one compiled plan, and the instances that tie it to a lane and to a graph's data."""

from __future__ import annotations

import math
import struct
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any
from weakref import WeakKeyDictionary

from graphreplay.cache.shapes import SHAPES, Entry, Key, QueueSignature, Signature
from graphreplay.capture.backend import Executable, Library
from graphreplay.codegen.builder import CONTROL
from graphreplay.codegen.generate import generate
from graphreplay.codegen.program import Program
from graphreplay.codegen.queue import generate_queue
from graphreplay.common.errors import ResourceError
from graphreplay.common.progress import progress
from graphreplay.common.status import Halt
from graphreplay.common.text import size
from graphreplay.results.reading import Reader
from graphreplay.runtime import budget, protocol
from graphreplay.runtime.context import FRAME_BYTES, SMALL_RESULT_BYTES, Lane
from graphreplay.runtime.procedures.exchange import Exchange, exchange_for
from graphreplay.runtime.sizes import Place, Sizes
from graphreplay.storage.descriptors import words
from graphreplay.storage.store import Store


class Outgrown(Exception):  # noqa: N818 - it asks for another form, and no user sees it
    """A batch is too large to be run all at once."""


@dataclass(frozen=True, slots=True, eq=False)
class Instance:
    """All that a warm run needs. It is good while its lane's generation is the same."""

    shape: Shape
    library: Library
    program: Program
    reader: Reader
    run: Callable[[int], int]
    frame: bytes
    generation: int
    sizes: Sizes
    places: tuple[Place, ...]
    parts: tuple[Reader, ...]
    exchanges: list[Exchange]


Instances = dict[Lane, Instance]


@dataclass(frozen=True, eq=False)
class _Form:
    """The straight or the chunked form of a shape. A captured graph serves only one lane."""

    library: Library
    readers: list[Reader]
    executables: dict[tuple[Lane, bool], Executable]
    exchanges: dict[Lane, list[Exchange]]


class Shape(Entry):
    def __init__(self, signature: Key) -> None:
        self.signature = signature
        self.sizes = self.proven = Sizes(signature.tuning)
        """`proven` are the sizes of the last run that succeeded."""
        self.last_used = time.perf_counter()
        self._last_settled = -math.inf
        self.forms: dict[bool, _Form] = {}
        self._instances: WeakKeyDictionary[Store, tuple[Instances, Instances]] = WeakKeyDictionary()
        self.renew_lock()

    def renew_lock(self) -> None:
        self._lock = threading.RLock()

    def instances(self, store: Store) -> tuple[Instances, Instances]:
        """Those for replays and those for stepped runs. They are emptied when they go stale."""
        return self._instances.setdefault(store, ({}, {}))

    def close(self) -> None:
        self._forget_instances()
        self.forms = {}

    def users(self) -> list[Any]:
        return list(filter(None, [reference() for reference in self._instances.keyrefs()]))

    def _forget_instances(self) -> None:
        for store in self.users():
            for instances in self.instances(store):
                instances.clear()

    def instantiate(self, store: Store, lane: Lane, stepped: bool) -> tuple[Instance, bool]:
        """Make a lane ready to run this shape. Also says whether anything had to be compiled."""
        with self._lock:
            sizes = self.sizes
            compiled = (form := self.forms.get(sizes.chunked)) is None
            form = form or self._compile(lane, sizes.chunked)
            program = form.library.program
            if lane not in form.exchanges:
                form.exchanges[lane] = [exchange_for(u, store, lane.queue) for u in program.uses]
            exchanges = form.exchanges[lane]
            if (lane, stepped) not in form.executables:
                build = lane.queue.stepped if stepped else lane.queue.capture
                form.executables[lane, stepped] = build(
                    form.library, [e.recording for e in exchanges]
                )
                self.nbytes += form.executables[lane, stepped].nbytes
        if compiled:
            self.last_used = time.perf_counter()
            SHAPES.note_miss(self)

        executable = form.executables[lane, stepped]
        stored = [word for descriptor in program.descriptors for word in words(descriptor, store)]
        places = self._reserve(lane, sizes, program, store.node_count)
        if places is None:
            return self.instantiate(store, lane, stepped)[0], compiled
        fixed = [
            *(lane.outbox_address, SMALL_RESULT_BYTES // 8),
            *(lane.payload_source, lane.payload_address),
            *(self.signature.tuning.shuffle, stepped, lane.queue.interpreter),
        ]
        exchanged = [word for exchange in exchanges for word in exchange.words]
        rest = [*executable.conditions, *exchanged, *_buffer_words(lane, places), *stored]
        gap = protocol.PARAMETERS_OFFSET - protocol.RUN_OFFSET + program.parameters_size
        frame = struct.pack(f"<{protocol.LANE_WORDS}Q{gap}x{len(rest)}Q", *fixed, *rest)
        assert len(frame) == program.frame_size
        reader, *parts = form.readers
        instance = Instance(
            self,
            form.library,
            program,
            reader,
            executable.run,
            frame,
            lane.generation,
            sizes,
            places,
            (*parts,),
            exchanges,
        )
        self.instances(store)[stepped][lane] = instance
        return instance, compiled

    def _compile(self, lane: Lane, chunked: bool) -> _Form:
        signature = self.signature
        if isinstance(signature, QueueSignature):
            shapes = [(shape.plan, shape.parameter_types) for shape in signature.shapes]
            program = generate_queue(shapes, chunked)
        else:
            types = signature.parameter_types
            program = generate(signature.plan, types, signature.batched, chunked)
        if max(program.frame_size, program.state_size) > FRAME_BYTES:
            raise ResourceError("the query has too many literals, parameters and properties")
        with progress(f"Compiling {len(program.kernels)} kernels for {lane.backend.name}"):
            library = lane.backend.load(program)
        self.nbytes += library.nbytes
        self.owners = [use.procedure.owner for use in program.uses]
        readers = [Reader(layout) for layout in (program.result, *program.parts)]
        return self.forms.setdefault(chunked, _Form(library, readers, {}, {}))

    def _reserve(
        self, lane: Lane, sizes: Sizes, program: Program, nodes: int
    ) -> tuple[Place, ...] | None:
        """None if the sizes are an earlier query's and fit no longer. This one may need less."""
        tuning, arrangement = self.signature.tuning, sizes.arrange(program.buffers, nodes)
        regions = arrangement.scratch_bytes, arrangement.stamped_bytes
        try:
            budget.reserve(lane, self, *regions, tuning.memory_limit)
        except MemoryError as error:
            if is_inherited := sizes is self.proven and sizes != Sizes(tuning):
                self.proven = Sizes(tuning)
            self.start_over(lane)
            if is_inherited:
                return None
            is_ours = isinstance(error, budget.ShortageError)
            need = error if is_ours else f"{size(sum(regions))}, which it could not get"
            largest = program.buffers[arrangement.largest].purpose
            raise ResourceError(f"the query needs {need}. Most is for {largest}") from None
        return arrangement.places

    def settle(self, lane: Lane) -> None:
        """After a run that the lane was made ready for: one large query keeps no memory."""
        before, self._last_settled = self._last_settled, time.perf_counter()
        is_large = lane.owner() is self and lane.nbytes > budget.LARGE_BYTES
        if is_large and self._last_settled - before > budget.PATIENCE:
            lane.release()

    def learn(self, instance: Instance, lane: Lane, halt: int) -> None:
        """Change the sizes after a run that they were too small for."""
        buffers = instance.program.buffers
        needed = struct.unpack(f"<{len(buffers)}Q", lane.state(CONTROL.size, 8 * len(buffers)))
        signature, result = self.signature, instance.program.result
        is_batch = isinstance(signature, Signature) and signature.batched
        held = (size for n, size in enumerate(needed) if n not in (result.rows, result.spill))
        try:
            if is_batch and max(held) > signature.tuning.batch_rows:
                raise Outgrown
            if halt & Halt.CROWDED:
                self.sizes = instance.sizes.after_crowding()
            else:
                self.sizes = instance.sizes.after_overflow(buffers, needed)
        except (ResourceError, Outgrown):
            self.start_over(lane)
            raise
        self._forget_instances()

    def start_over(self, lane: Lane) -> None:
        """Forget what a query that failed has taught, so that smaller ones do not pay for it."""
        self.sizes = self.proven
        self._forget_instances()
        lane.release()


def _buffer_words(lane: Lane, places: tuple[Place, ...]) -> list[int]:
    scratch, stamped = lane.memory.address(lane.scratch), lane.memory.address(lane.stamped)
    needed = lane.queue.ports.state + CONTROL.size
    described = []
    for number, place in enumerate(places):
        index = (stamped if place.stamped else scratch) + place.index
        described += [
            scratch + place.rows,
            index,
            place.capacity,
            place.stride,
            needed + 8 * number,
        ]
    return described
