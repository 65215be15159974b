"""Compiling for a GPU. This needs NVRTC, but no driver and no device."""

from __future__ import annotations

import marshal
from concurrent.futures import ThreadPoolExecutor

from cuda.bindings import nvrtc

from graphreplay.cache import kernels
from graphreplay.capture.gpus import Gpu
from graphreplay.codegen.program import Program
from graphreplay.codegen.source import cuda_source, split
from graphreplay.common.errors import ResourceError
from graphreplay.common.threads import usable_cores

_OPTIONS = (
    *("--std=c++17", "--device-as-default-execution-space", "--disable-warnings"),
    "--device-int128",
    "--fmad=false",  # fused multiply-add would round differently from Python and the CPU
)
_MOST_THREADS = 12


def version() -> tuple[int, int]:
    _, major, minor = nvrtc.nvrtcVersion()
    return major, minor


def target_for(gpu: Gpu) -> str:
    """The architecture to compile for. A GPU also runs code for earlier ones of its generation."""
    _, known = nvrtc.nvrtcGetSupportedArchs()
    own = gpu.architecture
    if fitting := [number for number in known if own - own % 10 <= number <= own]:
        return f"sm_{max(fitting)}"
    major, minor = version()
    advice = f'install a later one: pip install --upgrade "cuda-toolkit[nvrtc]=={major}.*"'
    if own < min(known):
        advice = "install graphreplay with its extra [cuda12] in place of [cuda13]"
    raise ResourceError(f"NVRTC {major}.{minor} cannot compile for {gpu}; {advice}")


def cubins(program: Program, architecture: str) -> dict[tuple[str, ...], bytes]:
    """Machine code for an architecture such as "sm_90", by the names of the kernels in each part.

    NVRTC takes a tenth of a second for a kernel, so the parts are compiled side by side.
    """
    options = _options(architecture)

    def compile_parts() -> bytes:
        parts = split(program, min(usable_cores(), _MOST_THREADS))
        pool = ThreadPoolExecutor(len(parts))
        images = pool.map(lambda part: _compile(cuda_source(program, part), options), parts)
        pool.shutdown(wait=False)  # NVRTC cannot be stopped, so Ctrl-C leaves it to finish alone
        return marshal.dumps(dict(zip(parts, images, strict=True)))

    toolchain = [*_toolchain(options), f"marshal {marshal.version}"]
    stored = kernels.fetch(cuda_source(program, program.kernels), toolchain, compile_parts)
    return dict(marshal.loads(stored))


def cubin(source: str, architecture: str) -> bytes:
    options = _options(architecture)
    return kernels.fetch(source, _toolchain(options), lambda: _compile(source, options))


def _options(architecture: str) -> list[str]:
    return [f"--gpu-architecture={architecture}", *_OPTIONS]


def _toolchain(options: list[str]) -> list[str]:
    return [f"nvrtc {version()}", *options]


def _compile(source: str, options: list[str]) -> bytes:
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
