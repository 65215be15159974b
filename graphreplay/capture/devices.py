"""Choosing a backend by the name of a device."""

from __future__ import annotations

import re
from functools import cache

from graphreplay.capture import gpus
from graphreplay.capture.backend import Backend
from graphreplay.capture.cpu import CpuBackend
from graphreplay.common.errors import ResourceError, warn

OLDEST_DRIVER = 12, 4  # the first whose conditional nodes are sound
FIRST_WITH_SWITCH = 12, 8
_OLDEST_ARCHITECTURE = 70  # hash tables rely on the threads of a warp making progress apart

_CPU = CpuBackend()


def open_backend(device: str) -> Backend:
    if device == "cpu":
        return _CPU
    if device == "auto":
        return _first_gpu() or _CPU
    if not (match := re.fullmatch(r"cuda(?::(\d+))?", str(device))):
        raise ValueError(f"device must be 'auto', 'cpu', 'cuda' or 'cuda:N', not {device!r}")
    if isinstance(gpu := _open_gpu(int(match[1] or 0)), Backend):
        return gpu
    raise ResourceError(f"cannot use device={device!r}: {gpu}", hint="device='cpu' needs no GPU.")


@cache
def _first_gpu() -> Backend | None:
    if isinstance(gpu := _open_gpu(0), Backend):
        return gpu
    if (driver := gpus.find_driver()) and (driver.gpus or driver.is_broken):
        warn(f"Queries run on the CPU, as {gpu}. Pass device='cpu' to silence this.")
    return None


@cache
def _open_gpu(index: int) -> Backend | str:
    """The backend for a GPU, or what is missing."""
    if (driver := gpus.find_driver()) is None:
        return "there is no NVIDIA driver on this machine (libcuda.so.1 was not found)"
    if driver.is_broken:
        return "the NVIDIA driver does not start; nvidia-smi may say why"
    if driver.version < OLDEST_DRIVER:
        return "the driver is for CUDA {}.{}, and 12.4 or later is needed".format(*driver.version)
    if index >= len(driver.gpus):
        return f"there is no GPU {index}: this machine has {len(driver.gpus)}"
    if (gpu := driver.gpus[index]).architecture < _OLDEST_ARCHITECTURE:
        return f"{gpu} is too old: 7.0 or later is needed"
    try:
        from graphreplay.capture import nvrtc

        target = nvrtc.target_for(gpu)

        from graphreplay.capture.cuda import CudaBackend

        return CudaBackend(index, gpu, target, driver.version >= FIRST_WITH_SWITCH)
    except ResourceError as error:
        return str(error)
    except Exception as error:  # CuPy, NVRTC and the driver each raise their own kinds
        advice = f"install graphreplay with its extra [{driver.extra_for(gpu)}]"
        return f"CUDA's packages do not work here ({type(error).__name__}: {error}); {advice}"
