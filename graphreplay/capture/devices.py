"""Choosing a backend by the name of a device."""

from __future__ import annotations

import ctypes
import re
from functools import cache

from graphreplay.capture.backend import Backend
from graphreplay.capture.cpu import CpuBackend
from graphreplay.errors import ResourceError

_CPU = CpuBackend()
_INSTALL = "Install graphreplay with its extra for your driver: [cuda13] or [cuda12]."


def open_backend(device: str) -> Backend:
    if device == "cpu":
        return _CPU
    match = re.fullmatch(r"auto|cuda(?::(\d+))?", str(device))
    if not match:
        raise ValueError(f"device must be 'auto', 'cpu', 'cuda' or 'cuda:N', not {device!r}")
    gpu = _open_gpu(int(match[1] or 0))
    if isinstance(gpu, Backend):
        return gpu
    if device == "auto":
        return _CPU
    raise ResourceError(f"cannot use device={device!r}: {gpu}", hint="device='cpu' needs no GPU.")


@cache
def _open_gpu(index: int) -> Backend | str:
    """The backend for a GPU, or what is missing."""
    try:
        ctypes.CDLL("libcuda.so.1")
    except OSError:
        return "there is no NVIDIA driver on this machine (libcuda.so.1 was not found)"
    try:
        from graphreplay.capture.cuda import CudaBackend

        return CudaBackend(index)
    except ImportError as error:
        return f"{error}. {_INSTALL}"
    except ResourceError as error:
        return str(error)
    except Exception as error:  # CuPy, NVRTC and the driver each raise their own kinds
        return f"CUDA does not work here ({type(error).__name__}: {error}). {_INSTALL}"
