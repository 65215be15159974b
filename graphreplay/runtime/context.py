"""Lanes: a queue, scratch memory and a mailbox, used by one run at a time and by every shape."""

from __future__ import annotations

import math
import time
import weakref
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from graphreplay.cache.shapes import SHAPES, Entry
from graphreplay.capture.backend import TICKET, Backend, Ports
from graphreplay.common.errors import OutOfTimeError
from graphreplay.runtime.protocol import OUTBOX_HEADER
from graphreplay.storage.memory import Array
from graphreplay.storage.store import Store

FRAME_BYTES = 1 << 20
"""The room for a program's frame, and again for its state."""
SMALL_RESULT_BYTES = 1 << 18
LAST_STAMP = 1 << 31
"""Stamps have 32 bits, and one run may take up to 2**30."""

_FIRST_PAYLOAD_BYTES = 1 << 16


def _nobody() -> None:
    return None


class Lane:
    def __init__(self, backend: Backend) -> None:
        self.backend, self.memory = backend, backend.memory
        self.generation = 0
        """Goes up whenever memory moves, which outdates every frame that was made before."""
        self.resident: object = None
        """The owner of the frame that is in the inbox."""
        self.running = False
        """True from a launch until its status is read, or until it has been abandoned."""
        self.stamp = 1
        self.deadline = math.inf

        inbox, outbox = (
            backend.shared(FRAME_BYTES),
            backend.shared(OUTBOX_HEADER + SMALL_RESULT_BYTES),
        )
        self.inbox, self.outbox = inbox.data, outbox.data
        self.outbox_address: int = outbox.ctypes.data
        with self.memory.active():
            self._frames = self._zeros(2 * FRAME_BYTES)
            self.scratch = self.stamped = self._nothing = self._zeros(0)
        self.nbytes = 0
        """The size of those two regions."""
        self.owner: Callable[[], Entry | None] = _nobody
        """A weak reference to the shape for which they last grew."""
        frame = self.memory.address(self._frames)
        ports = Ports(frame, frame + FRAME_BYTES, inbox.ctypes.data, self.outbox, self.check_time)
        self.queue = backend.queue(ports)
        self.grow_payload(_FIRST_PAYLOAD_BYTES)
        all_lanes(backend).append(self)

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

    def allocate(self, scratch_bytes: int, stamped_bytes: int) -> None:
        """Scratch holds anything. The stamped region only ever holds hash slots, so whatever an
        earlier run left there has an old stamp, and reads as empty."""
        self.generation += 1
        self.nbytes = scratch_bytes + stamped_bytes
        with self.memory.active():
            self.scratch = self.memory.xp.empty(scratch_bytes, "uint8")
            self.stamped = self._zeros(stamped_bytes)

    def drop_scratch(self) -> None:
        """It makes no call to the device, so that a finalizer may use it."""
        self.generation += 1
        self.scratch = self.stamped = self._nothing
        self.nbytes, self.owner = 0, _nobody

    def release(self) -> None:
        self.drop_scratch()
        with self.memory.active():
            self.memory.trim()

    def restart_stamps(self) -> None:
        with self.memory.active():
            self.stamped[:] = 0
        self.outbox.cast("Q")[TICKET] = 0
        self.stamp = 1

    def abandon_run(self) -> None:
        """Stop a run that was interrupted, and stop trusting the stamps that it may have taken."""
        self.queue.cancel()
        self.release()
        self.restart_stamps()
        self.running = False

    def state(self, offset: int, nbytes: int) -> bytes:
        with self.memory.active():
            start = FRAME_BYTES + offset
            return self.memory.get(self._frames[start : start + nbytes]).tobytes()

    def copy_of(self, offset: int, nbytes: int) -> Array:
        """Part of scratch, in memory of its own on the device."""
        part = self.scratch[offset : offset + nbytes]
        with self.memory.active():
            # CuPy's `copy` would run a kernel with a thread for each byte.
            self.memory.xp.copyto(copy := self.memory.xp.empty_like(part), part)
            return copy

    def check_time(self) -> None:
        if time.perf_counter() > self.deadline:
            raise OutOfTimeError

    def _zeros(self, nbytes: int) -> Array:
        return self.memory.xp.zeros(nbytes, "uint8")


_IDLE: dict[Backend, list[Lane]] = {}
_ALL: dict[Backend, list[Lane]] = {}
_STORES: dict[Backend, set[int]] = {}


def all_lanes(backend: Backend) -> list[Lane]:
    return _ALL.setdefault(backend, [])


def idle_lanes(backend: Backend) -> list[Lane]:
    """A run pops a lane and appends it again, so there are as many as runs have overlapped."""
    return _IDLE[backend] if backend in _IDLE else _IDLE.setdefault(backend, [Lane(backend)])


@contextmanager
def idle_taken(backend: Backend) -> Iterator[list[Lane]]:
    """No run can start on these lanes until the block ends."""
    lanes, taken = idle_lanes(backend), list[Lane]()
    try:
        with suppress(IndexError):
            while True:
                taken.append(lanes.pop())
        yield taken
    finally:
        lanes += reversed(taken)


def release_idle_memory(backend: Backend) -> None:
    with idle_taken(backend) as lanes:
        for lane in lanes:
            if len(lane.payload) > _FIRST_PAYLOAD_BYTES:
                lane.grow_payload(_FIRST_PAYLOAD_BYTES)
            lane.abandon_run()


def keep_scratch_for(store: Store, backend: Backend) -> None:
    """Graphs share their device's scratch memory, and it goes with the last of them."""
    idle_lanes(backend)
    _STORES.setdefault(backend, set()).add(id(store))
    weakref.finalize(store, _forget, id(store), backend).atexit = False


def _forget(store: int, backend: Backend) -> None:
    _STORES[backend].discard(store)
    if not _STORES[backend]:
        with idle_taken(backend) as lanes:
            for lane in lanes:
                if not lane.running:
                    lane.drop_scratch()


def _release_all() -> None:
    for backend in list(_IDLE):
        release_idle_memory(backend)


SHAPES.on_clear.append(_release_all)
