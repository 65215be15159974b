"""Execution contexts: a command queue with its memory, for any shape and one run at a time."""

from __future__ import annotations

import weakref
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from graphreplay.cache.shapes import SHAPES, CacheEntry
from graphreplay.capture.backend import FENCE, Backend, Ports
from graphreplay.common import deadline
from graphreplay.runtime.protocol import STATUS_BUFFER_HEADER
from graphreplay.storage.memory import Array
from graphreplay.storage.store import Store

ARG_BLOCK_BYTES = 1 << 20
"""The room for a program's argument block, and again for its state."""
SMALL_RESULT_BYTES = 1 << 18
LAST_EPOCH = 1 << 31
"""Epochs have 32 bits, and one run may take up to 2**30."""

_FIRST_PAYLOAD_BYTES = 1 << 16


def _nobody() -> None:
    return None


class ExecutionContext:
    def __init__(self, backend: Backend) -> None:
        self.backend, self.memory = backend, backend.memory
        self.generation = 0
        """Goes up whenever memory moves, which outdates the argument blocks made before."""
        self.resident: object = None
        """The owner of the argument block that is in the argument buffer."""
        self.running = False
        """True from a launch until its status is read, or until it has been abandoned."""
        self.epoch = 1

        arg_buffer, status_buffer = (
            backend.shared(ARG_BLOCK_BYTES),
            backend.shared(STATUS_BUFFER_HEADER + SMALL_RESULT_BYTES),
        )
        self.arg_buffer, self.status_buffer = arg_buffer.data, status_buffer.data
        self.status_buffer_address: int = status_buffer.ctypes.data
        with self.memory.active():
            self._arg_blocks = self._zeros(2 * ARG_BLOCK_BYTES)
            self.scratch = self.epoch_tagged = self._nothing = self._zeros(0)
        self.nbytes = 0
        """The size of those two regions."""
        self.owner: Callable[[], CacheEntry | None] = _nobody
        """A weak reference to the shape for which they last grew."""
        arg_block = self.memory.address(self._arg_blocks)
        ports = Ports(
            arg_block,
            arg_block + ARG_BLOCK_BYTES,
            arg_buffer.ctypes.data,
            self.status_buffer,
            deadline.check,
        )
        self.queue = backend.queue(ports)
        self.grow_payload(_FIRST_PAYLOAD_BYTES)
        all_contexts(backend).append(self)

    def grow_payload(self, nbytes: int) -> None:
        self.generation += 1
        self.payload = memoryview(b"")  # so that, if this is interrupted, it is done again
        source = self.backend.shared(nbytes)
        with self.memory.active():
            self.device_payload = self._zeros(nbytes)
        self.payload_source, self.payload_address = (
            source.ctypes.data,
            self.memory.address(self.device_payload),
        )
        self.payload = source.data

    def allocate(self, scratch_bytes: int, epoch_tagged_bytes: int) -> None:
        """Scratch holds anything. The epoch-tagged region only ever holds hash slots, so whatever
        an earlier run left there has an old epoch, and reads as empty."""
        self.generation += 1
        self.nbytes = scratch_bytes + epoch_tagged_bytes
        with self.memory.active():
            self.scratch = self.memory.xp.empty(scratch_bytes, "uint8")
            self.epoch_tagged = self._zeros(epoch_tagged_bytes)

    def drop_scratch(self) -> None:
        """It makes no call to the device, so that a finalizer may use it."""
        self.generation += 1
        self.scratch = self.epoch_tagged = self._nothing
        self.nbytes, self.owner = 0, _nobody

    def release(self) -> None:
        self.drop_scratch()
        with self.memory.active():
            self.memory.trim()

    def restart_epochs(self) -> None:
        with self.memory.active():
            self.epoch_tagged[:] = 0
        self.status_buffer.cast("Q")[FENCE] = 0
        self.epoch = 1

    def abandon_run(self) -> None:
        """Stop a run that was interrupted, and stop trusting the epochs that it may have taken."""
        self.queue.cancel()
        self.release()
        self.restart_epochs()
        self.running = False

    def state(self, offset: int, nbytes: int) -> bytes:
        with self.memory.active():
            start = ARG_BLOCK_BYTES + offset
            return self.memory.get(self._arg_blocks[start : start + nbytes]).tobytes()

    def copy_of(self, offset: int, nbytes: int) -> Array:
        """Part of scratch, in memory of its own on the device."""
        part = self.scratch[offset : offset + nbytes]
        with self.memory.active():
            return self.memory.copy(part)

    def _zeros(self, nbytes: int) -> Array:
        return self.memory.xp.zeros(nbytes, "uint8")


_IDLE: dict[Backend, list[ExecutionContext]] = {}
_ALL: dict[Backend, list[ExecutionContext]] = {}
_STORES: dict[Backend, set[int]] = {}


def all_contexts(backend: Backend) -> list[ExecutionContext]:
    return _ALL.setdefault(backend, [])


def idle_contexts(backend: Backend) -> list[ExecutionContext]:
    """A run pops a context and appends it again, so there are as many as runs have overlapped."""
    return (
        _IDLE[backend]
        if backend in _IDLE
        else _IDLE.setdefault(backend, [ExecutionContext(backend)])
    )


@contextmanager
def idle_taken(backend: Backend) -> Iterator[list[ExecutionContext]]:
    """No run can start on these contexts until the block ends."""
    contexts, taken = idle_contexts(backend), list[ExecutionContext]()
    try:
        with suppress(IndexError):
            while True:
                taken.append(contexts.pop())
        yield taken
    finally:
        contexts += reversed(taken)


def release_idle_memory(backend: Backend) -> None:
    with idle_taken(backend) as contexts:
        for context in contexts:
            if len(context.payload) > _FIRST_PAYLOAD_BYTES:
                context.grow_payload(_FIRST_PAYLOAD_BYTES)
            context.abandon_run()


def keep_scratch_for(store: Store, backend: Backend) -> None:
    """Graphs share their device's scratch memory, and it goes with the last of them."""
    idle_contexts(backend)
    _STORES.setdefault(backend, set()).add(id(store))
    weakref.finalize(store, _forget, id(store), backend).atexit = False


def _forget(store: int, backend: Backend) -> None:
    _STORES[backend].discard(store)
    if not _STORES[backend]:
        with idle_taken(backend) as contexts:
            for context in contexts:
                if not context.running:
                    context.drop_scratch()


def _release_all() -> None:
    for backend in list(_IDLE):
        release_idle_memory(backend)


SHAPES.on_clear.append(_release_all)
