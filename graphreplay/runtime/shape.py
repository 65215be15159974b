"""A shape: one compiled plan, and its instances for each execution context and stored graph."""

from __future__ import annotations

import math
import struct
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any
from weakref import WeakKeyDictionary

from graphreplay.cache.shapes import SHAPES, CacheEntry, Description
from graphreplay.capture.backend import Executable, Library
from graphreplay.codegen.builder import CONTROL
from graphreplay.codegen.generate import generate
from graphreplay.codegen.program import Program
from graphreplay.codegen.task_queue import generate_queue
from graphreplay.common.errors import ResourceError
from graphreplay.common.progress import progress
from graphreplay.common.status import Halt
from graphreplay.common.text import size
from graphreplay.results.reading import Reader
from graphreplay.runtime import budget, protocol
from graphreplay.runtime.context import ARG_BLOCK_BYTES, SMALL_RESULT_BYTES, ExecutionContext
from graphreplay.runtime.procedures.call_buffer import CallBuffer, call_buffer_for
from graphreplay.runtime.signature import Key, QueueSignature, Signature, describe
from graphreplay.runtime.sizes import Place, Sizes
from graphreplay.storage.descriptors import words
from graphreplay.storage.store import Store


class BatchTooLargeError(Exception):
    """A batch is too large to be run all at once."""


@dataclass(frozen=True, slots=True, eq=False)
class Instance:
    """All that a warm run needs. It is good while its context's generation is the same."""

    shape: Shape
    library: Library
    program: Program
    reader: Reader
    run: Callable[[int], int]
    arg_block: bytes
    generation: int
    sizes: Sizes
    places: tuple[Place, ...]
    parts: tuple[Reader, ...]
    call_buffers: list[CallBuffer]


Instances = dict[ExecutionContext, Instance]


@dataclass(frozen=True, eq=False)
class _CompiledForm:
    """The straight or the chunked form of a shape. A captured graph serves only one context."""

    library: Library
    readers: list[Reader]
    executables: dict[tuple[ExecutionContext, bool], Executable]
    call_buffers: dict[ExecutionContext, list[CallBuffer]]


class Shape(CacheEntry):
    def __init__(self, signature: Key) -> None:
        self.signature = signature
        self.sizes = self.proven = Sizes(signature.tuning)
        """`proven` are the sizes of the last run that succeeded."""
        self.last_used = time.perf_counter()
        self._last_settled = -math.inf
        self.forms: dict[bool, _CompiledForm] = {}
        self._instances: WeakKeyDictionary[Store, tuple[Instances, Instances]] = WeakKeyDictionary()
        self.renew_lock()

    def describe(self) -> Description:
        return describe(self.signature)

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

    def instantiate(
        self, store: Store, context: ExecutionContext, stepped: bool
    ) -> tuple[Instance, bool]:
        """Make a context ready to run this shape. Also says whether anything was compiled."""
        with self._lock:
            sizes = self.sizes
            compiled = (form := self.forms.get(sizes.chunked)) is None
            form = form or self._compile(context, sizes.chunked)
            program = form.library.program
            if context not in form.call_buffers:
                form.call_buffers[context] = [
                    call_buffer_for(u, store, context.queue) for u in program.uses
                ]
            call_buffers = form.call_buffers[context]
            if (context, stepped) not in form.executables:
                build = context.queue.stepped if stepped else context.queue.capture
                form.executables[context, stepped] = build(
                    form.library, [buffer.recording for buffer in call_buffers]
                )
                self.nbytes += form.executables[context, stepped].nbytes
        if compiled:
            self.last_used = time.perf_counter()
            SHAPES.note_miss(self)

        executable = form.executables[context, stepped]
        stored = [word for descriptor in program.descriptors for word in words(descriptor, store)]
        places = self._reserve(context, sizes, program, store.node_count)
        if places is None:
            return self.instantiate(store, context, stepped)[0], compiled
        fixed = [
            *(context.status_buffer_address, SMALL_RESULT_BYTES // 8),
            *(context.payload_source, context.payload_address),
            *(self.signature.tuning.shuffle, stepped, context.queue.interpreter),
        ]
        for_calls = [word for call_buffer in call_buffers for word in call_buffer.words]
        rest = [*executable.conditions, *for_calls, *_buffer_words(context, places), *stored]
        gap = protocol.PARAMETERS_OFFSET - protocol.RUN_OFFSET + program.parameters_size
        arg_block = struct.pack(f"<{protocol.CONTEXT_WORDS}Q{gap}x{len(rest)}Q", *fixed, *rest)
        assert len(arg_block) == program.arg_block_size
        reader, *parts = form.readers
        instance = Instance(
            self,
            form.library,
            program,
            reader,
            executable.run,
            arg_block,
            context.generation,
            sizes,
            places,
            (*parts,),
            call_buffers,
        )
        self.instances(store)[stepped][context] = instance
        return instance, compiled

    def _compile(self, context: ExecutionContext, chunked: bool) -> _CompiledForm:
        signature = self.signature
        if isinstance(signature, QueueSignature):
            shapes = [(shape.plan, shape.parameter_types) for shape in signature.shapes]
            program = generate_queue(shapes, chunked)
        else:
            types = signature.parameter_types
            program = generate(signature.plan, types, signature.batched, chunked)
        if max(program.arg_block_size, program.state_size) > ARG_BLOCK_BYTES:
            raise ResourceError("the query has too many literals, parameters and properties")
        with progress(f"Compiling {len(program.kernels)} kernels for {context.backend.name}"):
            library = context.backend.load(program)
        self.nbytes += library.nbytes
        self.owners = [use.procedure.owner for use in program.uses]
        readers = [Reader(layout) for layout in (program.result, *program.parts)]
        return self.forms.setdefault(chunked, _CompiledForm(library, readers, {}, {}))

    def _reserve(
        self, context: ExecutionContext, sizes: Sizes, program: Program, nodes: int
    ) -> tuple[Place, ...] | None:
        """None if the sizes are an earlier query's and fit no longer. This one may need less."""
        tuning, arrangement = self.signature.tuning, sizes.arrange(program.buffers, nodes)
        regions = arrangement.scratch_bytes, arrangement.epoch_tagged_bytes
        try:
            budget.reserve(context, self, *regions, tuning.memory_limit)
        except MemoryError as error:
            if is_inherited := sizes is self.proven and sizes != Sizes(tuning):
                self.proven = Sizes(tuning)
            self.start_over(context)
            if is_inherited:
                return None
            is_ours = isinstance(error, budget.ShortageError)
            need = error if is_ours else f"{size(sum(regions))}, which it could not get"
            largest = program.buffers[arrangement.largest].purpose
            raise ResourceError(f"the query needs {need}. Most is for {largest}") from None
        return arrangement.places

    def settle(self, context: ExecutionContext) -> None:
        """After a run that the context was made ready for: one large query keeps no memory."""
        before, self._last_settled = self._last_settled, time.perf_counter()
        is_large = context.owner() is self and context.nbytes > budget.LARGE_BYTES
        if is_large and self._last_settled - before > budget.PATIENCE:
            context.release()

    def learn(self, instance: Instance, context: ExecutionContext, halt: int) -> None:
        """Change the sizes after a run that they were too small for."""
        buffers = instance.program.buffers
        needed = struct.unpack(f"<{len(buffers)}Q", context.state(CONTROL.size, 8 * len(buffers)))
        signature, result = self.signature, instance.program.result
        is_batch = isinstance(signature, Signature) and signature.batched
        held = (size for n, size in enumerate(needed) if n not in (result.rows, result.result_heap))
        try:
            if is_batch and max(held) > signature.tuning.batch_rows:
                raise BatchTooLargeError
            if halt & Halt.CROWDED:
                self.sizes = instance.sizes.after_crowding()
            else:
                self.sizes = instance.sizes.after_overflow(buffers, needed, context.memory.is_gpu)
        except (ResourceError, BatchTooLargeError):
            self.start_over(context)
            raise
        self._forget_instances()

    def start_over(self, context: ExecutionContext) -> None:
        """Forget what a query that failed has taught, so that smaller ones do not pay for it."""
        self.sizes = self.proven
        self._forget_instances()
        context.release()


def _buffer_words(context: ExecutionContext, places: tuple[Place, ...]) -> list[int]:
    scratch, epoch_tagged = (
        context.memory.address(context.scratch),
        context.memory.address(context.epoch_tagged),
    )
    needed = context.queue.ports.state + CONTROL.size
    described = []
    for number, place in enumerate(places):
        index = (epoch_tagged if place.epoch_tagged else scratch) + place.index
        described += [
            scratch + place.rows,
            index,
            place.capacity,
            place.stride,
            needed + 8 * number,
        ]
    return described
