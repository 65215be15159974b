"""The GPU backend: it loads a Program's kernels, and launches them as one CUDA Graph."""

from __future__ import annotations

import ctypes
import threading
import time
import weakref
from collections.abc import Callable, Iterator
from collections.abc import Sequence as Listed
from contextlib import contextmanager
from functools import partial
from typing import Any

import numpy as np
from cuda.bindings import driver
from numpy.typing import NDArray

from graphreplay.capture import nvrtc, recorder
from graphreplay.capture.backend import (
    CANCEL,
    FENCE,
    Backend,
    CommandQueue,
    Executable,
    Library,
    Ports,
    Recording,
)
from graphreplay.capture.driver import KernelFunction, KernelLaunch, Owned, checked, load_functions
from graphreplay.capture.gpus import Gpu
from graphreplay.capture.graphs import GraphBuilder
from graphreplay.codegen.program import BLOCKS_PER_SM, Kernel, Program
from graphreplay.codegen.source import decisions_source
from graphreplay.common.caching import cached_property
from graphreplay.storage.memory import Array, CudaMemory

_FIRST_TO_OVERLAP = 90, 13000  # the architecture that can, and the CUDA whose calls we make for it
_GRAPH_BYTES_PER_NODE = 22 << 10  # the driver does not say; measured on a 12-kernel graph

_NON_BLOCKING = driver.CUstream_flags.CU_STREAM_NON_BLOCKING
_SPINS = range(4000)  # about 100 µs of polling with the GIL held
_BUSY_SECONDS, _SLEEP_SECONDS = 0.02, 0.0002

_INSTANTIATING = threading.Lock()
"""Once a profiler has used CUPTI, two threads that instantiate at once can deadlock in it."""


class CudaBackend(Backend):
    def __init__(self, index: int, gpu: Gpu, target: str, can_switch: bool) -> None:
        self.name, self.can_switch, self._target = f"cuda:{index}", can_switch, target
        self.memory = CudaMemory(index)
        self.context = checked(driver.cuDevicePrimaryCtxRetain(checked(driver.cuDeviceGet(index))))
        architecture, cuda = _FIRST_TO_OVERLAP
        is_recent = min(checked(driver.cuDriverGetVersion()), driver.CUDA_VERSION) >= cuda
        self.overlaps = is_recent and gpu.architecture >= architecture
        self.grid = BLOCKS_PER_SM * gpu.multiprocessors
        with self.memory.active():
            self.memory.xp.zeros(1).sum()  # fails if CuPy cannot build its own kernels

    @contextmanager
    def current(self) -> Iterator[None]:
        """For calls to the driver. A thread that has not used the GPU yet has no context."""
        with self.memory.active():
            checked(driver.cuCtxSetCurrent(self.context))
            yield

    def load(self, program: Program) -> Library:
        images = nvrtc.cubins(program, self._target)
        functions: dict[str, KernelFunction] = {}
        with self.current():
            for names, image in images.items():
                functions |= load_functions(image, names)
        return Library(program, functions, sum(map(len, images.values())))

    @cached_property
    def decisions(self) -> dict[str, KernelFunction]:
        """The kernels of `decisions.h`, by name."""
        image = nvrtc.cubin(decisions_source(), self._target)
        with self.current():
            return load_functions(image, ("decide_loop", "decide_branch"))

    def shared(self, nbytes: int) -> NDArray[np.uint8]:
        flags = driver.CU_MEMHOSTALLOC_DEVICEMAP | driver.CU_MEMHOSTALLOC_PORTABLE
        with self.current():
            address = int(checked(driver.cuMemHostAlloc(nbytes, flags)))
        ctypes.memset(address, 0, nbytes)
        owner = (ctypes.c_uint8 * nbytes).from_address(address)
        weakref.finalize(owner, driver.cuMemFreeHost, address).atexit = False
        return np.frombuffer(memoryview(owner), np.uint8)

    def queue(self, ports: Ports) -> CommandQueue:
        return _CudaQueue(self, ports)


class _CudaQueue(CommandQueue):
    def __init__(self, backend: CudaBackend, ports: Ports) -> None:
        super().__init__(ports)
        self._backend = backend
        with backend.current():
            self._handle = checked(driver.cuStreamCreate(_NON_BLOCKING))
        self._stream = Owned(self._handle, driver.cuStreamDestroy)
        self._words = ports.status_buffer.cast("Q")
        self._arguments = ports.arg_block, ports.state, ports.arg_buffer

    def record(self, function: Callable[[], None], stopped: Array) -> Recording:
        with self._backend.current():
            self._backend.memory.trim()  # a recording cannot use what CuPy's own pool has free
            return recorder.record(function, stopped)

    def capture(self, library: Library, recordings: Listed[Recording]) -> Executable:
        program, backend, stream, words = library.program, self._backend, self._handle, self._words
        with backend.current():
            launch_of = partial(self._launch_of, library)
            builder = GraphBuilder(backend.context, launch_of, recordings, backend.overlaps)
            definition, conditions = builder.definition, builder.conditions(program.conditions)
            builder.build(program.root, conditions)
            with _INSTANTIATING:
                handle = checked(driver.cuGraphInstantiate(definition.handle, 0))
            graph = Owned(handle, driver.cuGraphExecDestroy, (definition, library, recordings))
            checked(driver.cuGraphUpload(handle, stream))

        def run(epoch: int) -> int:
            if driver.cuGraphLaunch(graph.handle, stream)[0]:
                with backend.current():
                    checked(driver.cuGraphLaunch(graph.handle, stream))
            for _ in _SPINS:
                if words[FENCE] == epoch:
                    return 1
            self._wait(lambda: words[FENCE] == epoch)
            return 1

        handles = tuple(map(int, conditions))
        return Executable(run, handles, builder.nodes * _GRAPH_BYTES_PER_NODE, definition)

    def _launch_of(
        self, library: Library, kernel: Kernel, conditions: list[Any], guard: int
    ) -> KernelLaunch:
        """A stepped run has no conditions."""
        blocks = self._backend.grid if kernel.wide else 1
        if not isinstance(kernel, recorder.Decision):
            return KernelLaunch(library.code[kernel.name], blocks, (*self._arguments, guard))
        handle = int(conditions[kernel.condition]) if conditions else 0
        arguments = *self._arguments[:2], handle, *kernel.arguments
        return KernelLaunch(self._backend.decisions[kernel.name], blocks, arguments)

    def launcher(self, library: Library) -> Callable[[Kernel], None]:
        started: set[int] = set()

        def start(kernel: Kernel) -> None:
            # A first launch may load code or enlarge local memory. For either the driver waits
            # until running kernels end, and nothing can interrupt that wait.
            if id(kernel) not in started:
                self.drain()
                started.add(id(kernel))
            if isinstance(kernel, recorder.Segment):
                checked(driver.cuGraphLaunch(kernel.captured.graphExec, self._handle))
            else:
                self._launch_of(library, kernel, [], 0).start(self._handle)

        return start

    def drain(self) -> None:
        self._wait(lambda: False)

    def cancel(self) -> None:
        self.flags[CANCEL] = 1
        driver.cuStreamSynchronize(self._handle)
        self.flags[CANCEL] = 0

    def _wait(self, done: Callable[[], bool]) -> None:
        """Wait without the GIL, yet in Python, so that Ctrl-C and time limits are noticed."""
        sleep_after = time.monotonic() + _BUSY_SECONDS
        while not done():
            returned = driver.cuStreamQuery(self._handle)
            if returned[0] != driver.CUresult.CUDA_ERROR_NOT_READY:
                checked(returned)
                return
            self.ports.check()
            if time.monotonic() > sleep_after:
                time.sleep(_SLEEP_SECONDS)
