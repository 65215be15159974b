"""The GPU backend: it loads a Program's kernels, and launches them as one CUDA Graph."""

from __future__ import annotations

import ctypes
import threading
import time
import weakref
from collections.abc import Callable
from collections.abc import Sequence as Listed
from functools import partial
from typing import Any

import numpy as np
from cuda.bindings import driver
from cuda.core import Device, LaunchConfig, ObjectCode, launch
from numpy.typing import NDArray

from graphreplay.caching import cached_property
from graphreplay.capture import nvrtc, recorder
from graphreplay.capture.backend import (
    CANCEL,
    TICKET,
    Backend,
    Executable,
    Library,
    Ports,
    Queue,
    Recording,
)
from graphreplay.capture.driver import checked
from graphreplay.capture.graphs import Definer
from graphreplay.codegen.program import BLOCKS_PER_SM, THREADS, Kernel, Program
from graphreplay.codegen.source import decisions_source
from graphreplay.errors import ResourceError
from graphreplay.storage.memory import Array, CudaMemory

_OLDEST_DRIVER = 12040  # the first whose conditional nodes are sound
_FIRST_WITH_SWITCH = 12080
_OLDEST_ARCHITECTURE = 70  # hash tables rely on the threads of a warp making progress apart
_FIRST_TO_OVERLAP = 90, 13000  # the architecture that can, and the CUDA whose calls we make for it
_GRAPH_BYTES_PER_NODE = 22 << 10  # the driver does not say; measured on a 12-kernel graph

_SPINS = range(4000)  # about 100 µs of polling with the GIL held
_BUSY_SECONDS, _NAP_SECONDS = 0.02, 0.0002

_INSTANTIATING = threading.Lock()
"""Once a profiler has used CUPTI, two threads that instantiate at once can deadlock in it."""


class CudaBackend(Backend):
    def __init__(self, index: int) -> None:
        checked(driver.cuInit(0))
        if (found := checked(driver.cuDriverGetVersion())) < _OLDEST_DRIVER:
            version = f"{found // 1000}.{found % 1000 // 10}"
            raise ResourceError(f"the driver is for CUDA {version}, and 12.4 or later is needed")
        if index >= (count := checked(driver.cuDeviceGetCount())):
            raise ResourceError(f"there is no GPU {index}: this machine has {count}")
        self.name, self.can_switch = f"cuda:{index}", found >= _FIRST_WITH_SWITCH
        self.memory = CudaMemory(index)
        self.device = Device(index)
        if int(self.device.arch) < _OLDEST_ARCHITECTURE:
            raise ResourceError(f"{self.device.name} is older than compute capability 7.0")
        nvrtc.version()  # fails if the library is missing
        architecture, cuda = _FIRST_TO_OVERLAP
        is_recent = min(found, driver.CUDA_VERSION) >= cuda
        self.overlaps = is_recent and int(self.device.arch) >= architecture
        self.grid = BLOCKS_PER_SM * self.device.properties.multiprocessor_count
        with self.memory.active():
            self.memory.xp.zeros(1).sum()  # fails if CuPy cannot build its own kernels

    def load(self, program: Program) -> Library:
        images = nvrtc.cubins(program, f"sm_{self.device.arch}")
        functions: dict[str, Any] = {}
        with self.memory.active():
            self.device.set_current()
            for names, image in images.items():
                module = ObjectCode.from_cubin(image)
                functions |= {name: module.get_kernel(name) for name in names}
        return Library(program, functions, sum(map(len, images.values())))

    @cached_property
    def decisions(self) -> dict[str, Any]:
        """The kernels of `decisions.h`, by name."""
        module = ObjectCode.from_cubin(nvrtc.cubin(decisions_source(), f"sm_{self.device.arch}"))
        return {name: module.get_kernel(name) for name in ("decide_loop", "decide_branch")}

    def shared(self, nbytes: int) -> NDArray[np.uint8]:
        flags = driver.CU_MEMHOSTALLOC_DEVICEMAP | driver.CU_MEMHOSTALLOC_PORTABLE
        with self.memory.active():
            self.device.set_current()
            address = int(checked(driver.cuMemHostAlloc(nbytes, flags)))
        ctypes.memset(address, 0, nbytes)
        owner = (ctypes.c_uint8 * nbytes).from_address(address)
        weakref.finalize(owner, driver.cuMemFreeHost, address).atexit = False
        return np.frombuffer(memoryview(owner), np.uint8)

    def queue(self, ports: Ports) -> Queue:
        return _CudaQueue(self, ports)


class _CudaQueue(Queue):
    def __init__(self, backend: CudaBackend, ports: Ports) -> None:
        super().__init__(ports)
        self._backend = backend
        with backend.memory.active():
            backend.device.set_current()
            self._stream = backend.device.create_stream()
        self._handle = self._stream.handle
        self._words = ports.outbox.cast("Q")
        self._arguments = tuple(map(np.uint64, (ports.frame, ports.state, ports.inbox)))
        self._configs = {
            wide: LaunchConfig(grid=backend.grid if wide else 1, block=THREADS)
            for wide in (False, True)
        }

    def record(self, function: Callable[[], None], stopped: Array) -> Recording:
        with self._backend.memory.active():
            self._backend.device.set_current()
            self._backend.memory.trim()  # a recording cannot use what CuPy's own pool has free
            return recorder.record(function, stopped)

    def capture(self, library: Library, recordings: Listed[Recording]) -> Executable:
        program = library.program
        with self._backend.memory.active():
            self._backend.device.set_current()
            definer = Definer(partial(self._launch_of, library), recordings, self._backend.overlaps)
            definition, conditions = definer.definition, definer.conditions(program.conditions)
            definer.define(program.root, conditions)
            with _INSTANTIATING:
                graph = definition.instantiate()
            graph.upload(self._stream)
        handle, stream, words = graph.handle, self._handle, self._words

        def run(stamp: int) -> int:
            if driver.cuGraphLaunch(handle, stream)[0]:
                self._backend.device.set_current()  # this thread may never have used the device
                graph.launch(self._stream)
            for _ in _SPINS:
                if words[TICKET] == stamp:
                    return 1
            self._wait(lambda: words[TICKET] == stamp)
            return 1

        handles = tuple(int(condition.handle) for condition in conditions)
        return Executable(run, handles, definer.nodes * _GRAPH_BYTES_PER_NODE, definition)

    def _launch_of(
        self, library: Library, kernel: Kernel, conditions: list[Any], gate: int
    ) -> list[Any]:
        """The configuration, the function and its arguments. A stepped run has no conditions."""
        config = self._configs[kernel.wide]
        if not isinstance(kernel, recorder.Decision):
            return [config, library.code[kernel.name], *self._arguments, np.int64(gate)]
        handle = np.uint64(int(conditions[kernel.condition].handle) if conditions else 0)
        function = self._backend.decisions[kernel.name]
        return [config, function, *self._arguments[:2], handle, *kernel.arguments]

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
                launch(self._stream, *self._launch_of(library, kernel, [], 0))

        return start

    def drain(self) -> None:
        self._wait(lambda: False)

    def cancel(self) -> None:
        self.flags[CANCEL] = 1
        driver.cuStreamSynchronize(self._handle)
        self.flags[CANCEL] = 0

    def _wait(self, done: Callable[[], bool]) -> None:
        """Wait without the GIL, yet in Python, so that Ctrl-C and time limits are noticed."""
        nap_after = time.monotonic() + _BUSY_SECONDS
        while not done():
            returned = driver.cuStreamQuery(self._handle)
            if returned[0] != driver.CUresult.CUDA_ERROR_NOT_READY:
                checked(returned)
                return
            self.ports.check()
            if time.monotonic() > nap_after:
                time.sleep(_NAP_SECONDS)
