"""The CUDA driver's objects, each released with its last reference.

This uses cuda.bindings alone: RAPIDS pins cuda.core to versions that cannot build such graphs.
"""

from __future__ import annotations

import ctypes
import weakref
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from cuda.bindings import driver

from graphreplay.codegen.program import THREADS
from graphreplay.common.errors import ResourceError


def checked(returned: tuple[Any, ...]) -> Any:
    """The first value that a call gave, if it did not fail."""
    error, *values = returned
    if error:
        raise ResourceError(f"the CUDA driver reported {error.name}")
    return values[0] if values else None


class Owned:
    """A handle, which keeps alive whatever it `needs`."""

    def __init__(self, handle: Any, release: Callable[[Any], object], needs: object = None) -> None:
        self.handle, self._needs = handle, needs
        weakref.finalize(self, release, handle).atexit = False


def load_functions(cubin: bytes, names: tuple[str, ...]) -> dict[str, KernelFunction]:
    """Load machine code into the current context."""
    handle = checked(driver.cuLibraryLoadData(cubin, [], [], 0, [], [], 0))
    library = Owned(handle, driver.cuLibraryUnload)
    kernels = {name: checked(driver.cuLibraryGetKernel(handle, name.encode())) for name in names}
    return {
        n: KernelFunction(checked(driver.cuKernelGetFunction(k)), library)
        for n, k in kernels.items()
    }


@dataclass(frozen=True, slots=True)
class KernelFunction:
    handle: Any
    library: Owned


@dataclass(frozen=True, slots=True)
class KernelLaunch:
    function: KernelFunction
    blocks: int
    arguments: tuple[int, ...]
    """Each has 64 bits."""

    def start(self, stream: Any) -> None:
        shape = self.blocks, 1, 1, THREADS, 1, 1
        checked(driver.cuLaunchKernel(self.function.handle, *shape, 0, stream, self._packed(), 0))

    def add_to(self, graph: Any, after: list[Any]) -> Any:
        node = driver.CUDA_KERNEL_NODE_PARAMS()
        node.func, node.kernelParams = self.function.handle, self._packed()
        node.gridDimX, node.gridDimY, node.gridDimZ = self.blocks, 1, 1
        node.blockDimX, node.blockDimY, node.blockDimZ = THREADS, 1, 1
        return checked(driver.cuGraphAddKernelNode(graph, after, len(after), node))

    def _packed(self) -> tuple[tuple[int, ...], tuple[type, ...]]:
        words = tuple(argument % 2**64 for argument in self.arguments)
        return words, (ctypes.c_uint64,) * len(words)
