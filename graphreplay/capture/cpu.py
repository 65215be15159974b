"""The CPU backend: a C++ compiler makes one function of the whole Program."""

from __future__ import annotations

import _ctypes
import ctypes
import tempfile
import weakref
from collections.abc import Callable
from collections.abc import Sequence as Listed
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from graphreplay.capture import compiler
from graphreplay.capture.backend import Backend, CommandQueue, Executable, Library, Ports, Recording
from graphreplay.capture.control import ControlFlow, LoopLimitError
from graphreplay.codegen.program import Kernel, Program, Sequence
from graphreplay.common.errors import CompilerError
from graphreplay.common.threads import thread_count
from graphreplay.storage.memory import Array, Memory

_PYTHON_CALLS = ("PyEval_SaveThread", "PyEval_RestoreThread", "PyObject_CallNoArgs", "Py_DecRef")


class CpuBackend(Backend):
    name = "cpu"
    memory = Memory()

    def load(self, program: Program) -> Library:
        try:
            image = compiler.library(program)
            with tempfile.NamedTemporaryFile(prefix="graphreplay-", suffix=".so") as file:
                file.write(image)
                file.flush()
                # PyDLL keeps the GIL and raises what a signal handler left; see `Interpreter`.
                code = ctypes.PyDLL(file.name)
        except OSError as error:
            hint = "Set TMPDIR to a directory that has room, and from which programs may run."
            raise CompilerError(f"cannot build or load kernels: {error}", hint=hint) from error
        code.run.restype = code.step.restype = None
        library = Library(program, code, len(image))
        weakref.finalize(library, _ctypes.dlclose, code._handle).atexit = False
        return library

    def shared(self, nbytes: int) -> NDArray[np.uint8]:
        return np.zeros(nbytes, np.uint8)

    def queue(self, ports: Ports) -> CommandQueue:
        return _CpuQueue(ports)


@dataclass(frozen=True, slots=True)
class _Python(Kernel):
    function: Callable[[], None]


class _CpuQueue(CommandQueue):
    def __init__(self, ports: Ports) -> None:
        super().__init__(ports)
        calls = [ctypes.cast(ctypes.pythonapi[name], ctypes.c_void_p) for name in _PYTHON_CALLS]
        self._interpreter = (ctypes.c_void_p * 6)(*calls, id(ports.check), thread_count())
        self.interpreter = ctypes.addressof(self._interpreter)
        self._arguments = tuple(
            map(ctypes.c_void_p, (ports.arg_block, ports.state, ports.arg_buffer))
        )

    def record(self, function: Callable[[], None], stopped: Array) -> Recording:
        """Nothing is recorded here: each run calls the function."""
        flow = ControlFlow(np, self.ports.check)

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
        arg_block, state, arg_buffer = self._arguments

        def run(epoch: int) -> int:
            library.code.run(arg_block, state, arg_buffer)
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
