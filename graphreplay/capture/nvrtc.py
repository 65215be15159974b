"""Compiling for a GPU. This needs NVRTC, but no driver and no device."""

from __future__ import annotations

from cuda.bindings import nvrtc

from graphreplay.cache import kernels
from graphreplay.errors import ResourceError

_OPTIONS = (
    *("--std=c++17", "--device-as-default-execution-space", "--disable-warnings"),
    "--fmad=false",  # fused multiply-add would round differently from Python and the CPU
)


def version() -> tuple[int, int]:
    _, major, minor = nvrtc.nvrtcVersion()
    return major, minor


def cubin(source: str, architecture: str) -> bytes:
    """Machine code for an architecture such as "sm_90", from the disk cache if it is there."""
    options = [f"--gpu-architecture={architecture}", *_OPTIONS]
    return kernels.fetch(
        source, [f"nvrtc {version()}", *options], lambda: _compile(source, options)
    )


def _compile(source: str, options: list[str]) -> bytes:
    # Not cuda.core's Program: that asks the driver for its version, and there may be no driver.
    _, program = nvrtc.nvrtcCreateProgram(source.encode(), b"query.cu", 0, [], [])
    try:
        (failed,) = nvrtc.nvrtcCompileProgram(program, len(options), [*map(str.encode, options)])
        if failed:
            log = bytearray(nvrtc.nvrtcGetProgramLogSize(program)[1])
            nvrtc.nvrtcGetProgramLog(program, log)
            text = log.decode(errors="replace").strip("\0")
            raise ResourceError(f"NVRTC could not compile the query:\n{text[:4000]}")
        image = bytearray(nvrtc.nvrtcGetCUBINSize(program)[1])
        nvrtc.nvrtcGetCUBIN(program, image)
        return bytes(image)
    finally:
        nvrtc.nvrtcDestroyProgram(program)
