"""Where arrays live: in NumPy for the CPU, in CuPy for a GPU."""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import DTypeLike, NDArray

from graphreplay.common.threads import in_parallel, in_spans, morsels
from graphreplay.storage import host_memory, sorting

Array = Any
"""A NumPy or a CuPy array, according to the Memory that made it."""

_MANY_BYTES, _BYTES_FOR_A_THREAD, _RUNS_FOR_A_THREAD = 1 << 16, 1 << 21, 1 << 16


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

    def copy(self, array: Array) -> Array:
        """In one piece, although `array` may be a view of every so many items."""
        if array.nbytes < _MANY_BYTES:
            return array.copy()
        target = _pooled(array.size, array.dtype).reshape(array.shape)
        least = _BYTES_FOR_A_THREAD // array.strides[0] or 1
        in_spans(lambda rows: np.copyto(target[rows], array[rows]), len(array), least)
        return target

    def download(self, array: Array) -> NDArray[Any]:
        """As `get`, for a result: as quickly as can be, into memory that a later one may reuse."""
        return self.get(array)

    def gather_runs(self, data: Array, starts: Array, offsets: Array) -> Array:
        """Runs of `data` end to end: run `r` is from `starts[r]`, and goes to `offsets[r]`."""
        gathered = _pooled(int(offsets[-1]), data.dtype)

        def gather(runs: slice) -> None:
            # Arrow's `take` gathers strings. Here every second string is a run, and it does not
            # read the others, which may end before they begin.
            places = offsets[runs.start : runs.stop + 1]
            bounds = np.zeros(2 * len(places) - 1, np.int64)
            bounds[1::2], bounds[2::2] = starts[runs], starts[runs] + np.diff(places)
            buffers = [None, pa.py_buffer(bounds * data.itemsize), pa.py_buffer(data)]
            strings = pa.Array.from_buffers(pa.large_binary(), len(bounds) - 1, buffers)
            taken = strings.take(np.arange(1, len(bounds), 2)).buffers()[2]
            target = gathered[places[0] : places[-1]]
            target[:] = np.frombuffer(taken or b"", data.dtype, len(target))

        in_spans(gather, len(starts), _RUNS_FOR_A_THREAD)
        return gathered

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

    def map_morsels(self, function: Callable[..., Any], *columns: Any) -> list[Any]:
        """What `function` gives for each morsel of the columns. A GPU takes all rows as one."""
        spans = morsels(len(columns[0]))
        return in_parallel(lambda span: function(*(column[span] for column in columns)), spans)

    def map_rows(self, function: Callable[..., Array], dtype: DTypeLike, *columns: Any) -> Array:
        """`function(*columns)`, which gives a `dtype` for each row from that row alone."""
        if len(morsels(len(columns[0]))) == 1:
            return function(*columns)
        result = np.empty(len(columns[0]), dtype)
        self.map_morsels(lambda into, *parts: np.copyto(into, function(*parts)), result, *columns)
        return result

    def argsort(self, keys: Array) -> Array:
        """The stable order of integers that are not negative."""
        return sorting.stable_order(keys)

    def sort_pairs(self, firsts: Array, seconds: Array, limit: int) -> tuple[Array, ...]:
        """Both in stable order, and the row that each pair came from. All are below `limit`."""
        return sorting.sort_pairs(firsts, seconds, limit)

    def run_starts(self, ordered: Array, low: int, size: int) -> Array:
        """Where each of `size` numbers from `low` starts in `ordered`, and where the last ends."""
        numbers = np.arange(low, low + size + 1, dtype=ordered.dtype)
        return self.map_rows(
            lambda n: ordered.searchsorted(n).astype(np.uint32), np.uint32, numbers
        )

    def trim(self) -> None:
        """Give back what freed arrays left in a pool."""

    def spare_bytes(self) -> int:
        """The most that scratch memory may take. A result is copied out of it, so not all."""
        return host_memory.free_bytes() // 2


def _pooled(size: int, dtype: np.dtype[Any]) -> NDArray[Any]:
    """Arrow's pool keeps its pages, which NumPy would fault in again for each array."""
    return np.frombuffer(pa.allocate_buffer(size * dtype.itemsize), dtype)


HOST = Memory()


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

    def copy(self, array: Array) -> Array:
        # CuPy's `copy` would run a kernel with a thread for each byte.
        self.xp.copyto(copy := self.xp.empty(array.shape, array.dtype), array)
        return copy

    def download(self, array: Array) -> NDArray[Any]:
        if array.nbytes < _MANY_BYTES:
            return self.get(array)
        pinned = self.xp.cuda.alloc_pinned_memory(array.nbytes)
        target = np.frombuffer(pinned, array.dtype, array.size).reshape(array.shape)
        return np.asarray(array.get(out=target))

    def gather_runs(self, data: Array, starts: Array, offsets: Array) -> Array:
        gathered = self.xp.empty(int(offsets[-1]), data.dtype)
        if len(gathered):
            _gather_kernel()(
                data, self.xp.ascontiguousarray(starts), offsets, len(starts), gathered
            )
        return gathered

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

    def map_morsels(self, function: Callable[..., Any], *columns: Any) -> list[Any]:
        return [function(*columns)]

    def map_rows(self, function: Callable[..., Array], dtype: DTypeLike, *columns: Any) -> Array:
        return function(*columns)

    def argsort(self, keys: Array) -> Array:
        return self.xp.argsort(keys)

    def sort_pairs(self, firsts: Array, seconds: Array, limit: int) -> tuple[Array, ...]:
        order = self.xp.argsort(firsts.astype(np.int64) << 32 | seconds)
        return firsts[order], seconds[order], order.astype(np.uint32)

    def run_starts(self, ordered: Array, low: int, size: int) -> Array:
        starts = self.xp.zeros(size + 1, np.uint32)
        if len(ordered):
            starts[1:] = self.xp.cumsum(self.counts(ordered - low, size))
        return starts

    def trim(self) -> None:
        self.xp.get_default_memory_pool().free_all_blocks()
        self.xp.get_default_pinned_memory_pool().free_all_blocks()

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


@cache
def _gather_kernel() -> Any:
    """A thread for each item, so that one long run takes no longer than many short ones."""
    import cupy

    body = """
        long long run = 0;
        for (long long end = runs; end - run > 1;) {
          const long long middle = (run + end) / 2;
          if (offsets[middle] <= i) run = middle;
          else end = middle;
        }
        item = data[starts[run] + i - offsets[run]];
    """
    given = "raw T data, raw int64 starts, raw int64 offsets, int64 runs"
    return cupy.ElementwiseKernel(given, "T item", body, "graphreplay_gather_runs")
