"""Where arrays live: in NumPy for the CPU, in CuPy for a GPU."""

from __future__ import annotations

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from numpy.typing import NDArray

from graphreplay.storage import host_memory

Array = Any
"""A NumPy or a CuPy array, according to the Memory that made it."""


class Memory:
    """The host's memory. Code written against `xp` runs on either kind."""

    xp: Any = np
    is_gpu = False

    @contextmanager
    def active(self) -> Iterator[None]:
        """Direct `xp` at this memory. Work begun in the block has finished when it ends."""
        yield

    @contextmanager
    def apart(self) -> Iterator[None]:
        """Like `active`, but its work and its arrays are no part of a capture in progress."""
        yield

    def put(self, array: NDArray[Any]) -> Array:
        return np.ascontiguousarray(array)

    def get(self, array: Array) -> NDArray[Any]:
        return np.asarray(array)

    def holds(self, array: Any) -> bool:
        """Whether it is an array of this memory's that NumPy cannot read."""
        return False

    def to_device(self, array: Array) -> Array:
        """An array of either kind, in this memory."""
        return array if self.holds(array) else self.put(array)

    def to_host(self, array: Array) -> NDArray[Any]:
        """An array of either kind, in the host's memory."""
        return self.get(array) if self.holds(array) else np.asarray(array)

    def is_current_gpu(self) -> bool:
        """Whether this is where cuDF keeps the calling thread's frames."""
        return False

    def borrow(self, address: int, nbytes: int, owner: object) -> Array:
        """Another library's bytes, once what it queued on the default streams has run."""
        raise NotImplementedError("only a GPU's memory is borrowed")

    def address(self, array: Array) -> int:
        return int(array.ctypes.data)

    def adopt(self, values: Any) -> Any:
        """A user's array as one that this memory or Arrow can read. A GPU's stays on its GPU."""
        return values.get() if type(values).__module__.startswith("cupy") else values

    def counts(self, groups: Array, size: int) -> Array:
        """How often each number below `size` occurs."""
        return self.xp.bincount(groups, minlength=size)

    def trim(self) -> None:
        """Give back what freed arrays left in a pool."""

    def spare_bytes(self) -> int:
        """The most that scratch memory may take. A result is copied out of it, so not all."""
        return host_memory.free_bytes() // 2


class CudaMemory(Memory):
    """The memory of one GPU."""

    is_gpu = True

    def __init__(self, index: int) -> None:
        import cupy

        self.xp = cupy
        self._index = index

    @contextmanager
    def active(self) -> Iterator[None]:
        with self.xp.cuda.Device(self._index):
            yield
            # Execution contexts launch on streams of their own, which wait for no other.
            self.xp.cuda.get_current_stream().synchronize()

    @contextmanager
    def apart(self) -> Iterator[None]:
        cuda, pool = self.xp.cuda, self.xp.get_default_memory_pool()
        with cuda.Device(self._index), cuda.Stream.null, cuda.using_allocator(pool.malloc):
            yield
            cuda.Stream.null.synchronize()

    def put(self, array: NDArray[Any]) -> Array:
        return self.xp.asarray(np.ascontiguousarray(array))

    def get(self, array: Array) -> NDArray[Any]:
        return np.asarray(array.get())

    def holds(self, array: Any) -> bool:
        return isinstance(array, self.xp.ndarray)

    def is_current_gpu(self) -> bool:
        return bool(self.xp.cuda.Device().id == self._index)

    def borrow(self, address: int, nbytes: int, owner: object) -> Array:
        cuda = self.xp.cuda
        cuda.Stream.null.synchronize()
        cuda.Stream.ptds.synchronize()
        memory = cuda.UnownedMemory(address, nbytes, owner, self._index)
        return self.xp.ndarray(nbytes, np.uint8, cuda.MemoryPointer(memory, 0))

    def address(self, array: Array) -> int:
        return int(array.data.ptr)

    def adopt(self, values: Any) -> Any:
        if not isinstance(values, self.xp.ndarray):
            return values
        is_plain = values.ndim == 1 and values.dtype.kind in "iufb" and values.dtype != np.uint64
        return values if is_plain and values.device.id == self._index else values.get()

    def counts(self, groups: Array, size: int) -> Array:
        # One kernel for any length, so that a GFQL ref compiles none within its timeout. CuPy has
        # several for `bincount`, and two for scattering a scalar.
        counts, ones = self.xp.zeros(size, np.uint32), self.xp.ones(len(groups), np.uint32)
        self.xp.add.at(counts, groups, ones)
        return counts

    def trim(self) -> None:
        self.xp.get_default_memory_pool().free_all_blocks()

    def spare_bytes(self) -> int:
        free, total = self.xp.cuda.runtime.memGetInfo()
        pooled = self.xp.get_default_memory_pool().free_bytes() + self._rmm_pool_bytes()
        return int(min(free + pooled, total)) * 4 // 5

    def _rmm_pool_bytes(self) -> int:
        """Importing cuDF makes RMM the allocator of CuPy, and its pool may hold most of the GPU.

        A pool does not tell how much of it is free, so all counts, and the allocation may fail.
        """
        if getattr(self.xp.cuda.get_allocator(), "__name__", "") != "rmm_cupy_allocator":
            return 0
        mr = sys.modules["rmm"].mr
        chain = [mr.get_current_device_resource()]
        while hasattr(chain[-1], "get_upstream"):
            chain.append(chain[-1].get_upstream())
        if isinstance(chain[-1], mr.ManagedMemoryResource):
            return 0  # the driver counts such a pool's untouched pages as free
        return sum(link.pool_size() for link in chain if isinstance(link, mr.PoolMemoryResource))
