"""The CPU backend: the system's C++ compiler makes one function of the whole Program."""

from __future__ import annotations

import _ctypes
import ctypes
import os
import platform
import shlex
import shutil
import subprocess
import tempfile
import weakref
from collections.abc import Callable
from collections.abc import Sequence as Listed
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from graphreplay.cache import kernels
from graphreplay.capture.backend import Backend, Executable, Library, Ports, Queue, Recording
from graphreplay.capture.control import Flow, LoopLimitError
from graphreplay.codegen.program import Kernel, Program, Sequence
from graphreplay.codegen.source import cpu_source
from graphreplay.errors import CompilerError
from graphreplay.storage.memory import Array, Memory

_OPTIONS = (
    *("-std=c++17", "-O2", "-w", "-shared", "-fPIC", "-pipe"),
    *("-fno-exceptions", "-fno-rtti", "-fno-strict-aliasing"),
    "-ffp-contract=off",  # fused multiply-add would round differently from Python and the GPU
)
_PYTHON_CALLS = ("PyEval_SaveThread", "PyEval_RestoreThread", "PyObject_CallNoArgs", "Py_DecRef")


class CpuBackend(Backend):
    name = "cpu"
    memory = Memory()

    def load(self, program: Program) -> Library:
        command, source = [*_compiler(), *_OPTIONS], cpu_source(program)
        # The file's size and age tell versions apart without starting the compiler to ask.
        binary = Path(command[0]).stat()
        toolchain = [*command, f"{binary.st_size} {binary.st_mtime_ns}", platform.machine()]
        image = kernels.fetch(source, toolchain, lambda: _compile(command, source))
        with tempfile.NamedTemporaryFile(prefix="graphreplay-", suffix=".so") as file:
            file.write(image)
            file.flush()
            try:
                # PyDLL keeps the GIL and raises what a signal handler left; see `Interpreter`.
                code = ctypes.PyDLL(file.name)
            except OSError as error:
                hint = "Set TMPDIR to a directory from which programs may run."
                raise CompilerError(f"cannot load compiled kernels: {error}", hint=hint) from error
        code.run.restype = code.step.restype = None
        library = Library(program, code, len(image))
        weakref.finalize(library, _ctypes.dlclose, code._handle).atexit = False
        return library

    def shared(self, nbytes: int) -> NDArray[np.uint8]:
        return np.zeros(nbytes, np.uint8)

    def queue(self, ports: Ports) -> Queue:
        return _CpuQueue(ports)


@dataclass(frozen=True, slots=True)
class _Python(Kernel):
    function: Callable[[], None]


class _CpuQueue(Queue):
    def __init__(self, ports: Ports) -> None:
        super().__init__(ports)
        calls = [ctypes.cast(ctypes.pythonapi[name], ctypes.c_void_p) for name in _PYTHON_CALLS]
        self._interpreter = (ctypes.c_void_p * 5)(*calls, id(ports.check))
        self.interpreter = ctypes.addressof(self._interpreter)
        self._arguments = tuple(map(ctypes.c_void_p, (ports.frame, ports.state, ports.inbox)))

    def record(self, function: Callable[[], None], stopped: Array) -> Recording:
        """Nothing is recorded here: each run calls the function."""
        flow = Flow(np, self.ports.check)

        def call() -> None:
            self.ports.check()  # kernels cannot tell how long the earlier calls of a batch took
            try:
                with flow.current():
                    function()
            except LoopLimitError:
                stopped[0] = 1

        return Recording(Sequence((_Python("python", False, call),)), address=id(call))

    # The functions below name `library` so that it stays loaded for as long as they live.

    def capture(self, library: Library, recordings: Listed[Recording]) -> Executable:
        frame, state, inbox = self._arguments

        def run(stamp: int) -> int:
            library.code.run(frame, state, inbox)
            return 1

        return Executable(run, (0,) * library.program.conditions)

    def launcher(self, library: Library) -> Callable[[Kernel], None]:
        numbers = {name: ctypes.c_uint64(n) for n, name in enumerate(library.program.kernels)}

        def start(kernel: Kernel) -> None:
            if isinstance(kernel, _Python):
                kernel.function()
            else:
                library.code.step(*self._arguments, numbers[kernel.name])

        return start


def _compiler() -> list[str]:
    chosen = shlex.split(os.environ.get("CXX", ""))
    for name, *options in [chosen] if chosen else [["c++"], ["g++"], ["clang++"]]:
        if path := shutil.which(name):
            return [path, *options]
    raise CompilerError(
        f"running on the CPU needs a C++ compiler, and {(chosen or ['c++'])[0]} is not on the PATH",
        hint="Install g++ or clang++, or name one in the CXX environment variable.",
    )


def _compile(command: list[str], source: str) -> bytes:
    with tempfile.TemporaryDirectory(prefix="graphreplay-") as folder:
        output = Path(folder, "kernels.so")
        done = subprocess.run(
            [*command, "-x", "c++", "-", "-o", str(output)],
            input=source,
            capture_output=True,
            text=True,
            errors="replace",
            check=False,
            start_new_session=True,  # Ctrl-C is not meant for a compiler in the background
        )
        if done.returncode:
            raise CompilerError(f"{command[0]} could not compile the query:\n{done.stderr[:4000]}")
        return output.read_bytes()
