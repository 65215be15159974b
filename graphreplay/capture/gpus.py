"""What the driver says of itself and its GPUs. The packages that wrap it may be missing."""

from __future__ import annotations

import ctypes
from dataclasses import dataclass

Version = tuple[int, int]

# Values of CUdevice_attribute.
_MULTIPROCESSORS, _WATCHDOG, _MAJOR, _MINOR = 16, 17, 75, 76
_NO_DEVICE = 100  # a CUresult
_OLDEST_FOR_CUDA_13 = 75


@dataclass(frozen=True)
class Gpu:
    name: str
    architecture: int
    """Its compute capability, as 90 for 9.0."""
    multiprocessors: int
    has_watchdog: bool
    """Whether it drives a display, so that the system ends work that takes a few seconds."""

    def __str__(self) -> str:
        return f"{self.name} (compute capability {self.architecture / 10})"


@dataclass(frozen=True)
class Driver:
    version: Version
    """That of the newest CUDA that it runs."""
    gpus: tuple[Gpu, ...]
    is_broken: bool = False
    """Whether it fails to start for another reason than having no GPU."""

    def extra_for(self, gpu: Gpu | None) -> str:
        """The extra to install. CuPy's two builds overwrite each other, so one in place decides."""
        from importlib.metadata import distributions  # slow to import, and seldom needed

        is_old = self.version < (13, 0) or (gpu and gpu.architecture < _OLDEST_FOR_CUDA_13)
        return "cuda12" if is_old or any(distributions(name="cupy-cuda12x")) else "cuda13"


def find_driver() -> Driver | None:
    try:
        cuda = ctypes.CDLL("libcuda.so.1")
    except OSError:
        return None
    if not (version := _asked(cuda, "cuDriverGetVersion")):
        return None
    error = cuda.cuInit(0)
    gpus = tuple(_described(cuda, index) for index in range(_asked(cuda, "cuDeviceGetCount")))
    return Driver((version // 1000, version % 1000 // 10), gpus, error not in (0, _NO_DEVICE))


def _described(cuda: ctypes.CDLL, index: int) -> Gpu:
    device, name = _asked(cuda, "cuDeviceGet", index), ctypes.create_string_buffer(256)
    cuda.cuDeviceGetName(name, len(name), device)
    major, minor, multiprocessors, watchdog = (
        _asked(cuda, "cuDeviceGetAttribute", attribute, device)
        for attribute in (_MAJOR, _MINOR, _MULTIPROCESSORS, _WATCHDOG)
    )
    return Gpu(name.value.decode(), 10 * major + minor, multiprocessors, bool(watchdog))


def _asked(cuda: ctypes.CDLL, function: str, *arguments: int) -> int:
    """The integer that a call gives, or zero if it fails."""
    getattr(cuda, function)(ctypes.byref(answer := ctypes.c_int()), *arguments)
    return answer.value
