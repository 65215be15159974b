"""What every backend offers. Nothing here, or in a backend, knows about queries."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable
from collections.abc import Sequence as Listed
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from graphreplay.codegen.program import (
    If,
    Kernel,
    Node,
    ProcedureCall,
    Program,
    Sequence,
    Switch,
    While,
)
from graphreplay.storage.memory import Array, Memory

# Places in `StatusBuffer` of base.h: the first in 64-bit words, the others in 32-bit words.
FENCE, CANCEL, DECISION = 0, 2, 3


@dataclass(frozen=True, eq=False)
class Ports:
    """The addresses that kernels are launched with, and the host's view of the status buffer."""

    arg_block: int
    state: int
    arg_buffer: int
    status_buffer: memoryview
    check: Callable[[], None]
    """Called now and then during a long run. If it raises, the run is cancelled."""


@dataclass(frozen=True, eq=False)
class Library:
    """A Program, compiled and loaded."""

    program: Program
    code: Any
    nbytes: int


@dataclass(frozen=True, eq=False)
class Recording:
    """A user's work, as the nodes that replace a ProcedureCall. It has its own conditions."""

    root: Sequence
    conditions: int = 0
    address: int = 0
    """That of a Python function, where kernels call back instead."""
    held: Any = None


@dataclass(frozen=True, eq=False)
class Executable:
    run: Callable[[int], int]
    """Runs what the argument buffer holds, given its epoch. Returns the number of launches."""
    conditions: tuple[int, ...]
    """The handles that the argument block must hold."""
    nbytes: int = 0
    graph: Any = None
    """The definition of the CUDA Graph, if it is one."""


class CommandQueue(ABC):
    """Runs one Program at a time on one set of ports."""

    interpreter = 0
    """The address of an `Interpreter`, where kernels need one."""

    def __init__(self, ports: Ports) -> None:
        self.ports = ports
        self.flags = ports.status_buffer.cast("I")

    @abstractmethod
    def record(self, function: Callable[[], None], stopped: Array) -> Recording:
        """A loop of `function` that passes its limit will set the word in `stopped`."""

    @abstractmethod
    def capture(self, library: Library, recordings: Listed[Recording]) -> Executable:
        """The whole Program behind one launch. There is a recording for each of its uses."""

    @abstractmethod
    def launcher(self, library: Library) -> Callable[[Kernel], None]:
        """A function that starts one kernel."""

    def drain(self) -> None:  # noqa: B027 - on the CPU a launch returns when it is done
        """Wait for everything launched so far."""

    def cancel(self) -> None:  # noqa: B027
        """Stop what is running, and wait until it has."""

    def stepped(
        self,
        library: Library,
        recordings: Listed[Recording],
        launcher: Callable[[Kernel], None] | None = None,
    ) -> Executable:
        """The same Program with its control flow in Python: the baseline, and for profilers."""
        launch = launcher or self.launcher(library)

        def decided() -> int:
            self.drain()
            self.ports.check()
            return self.flags[DECISION]

        def step(node: Node) -> int:
            launches = 0
            match node:
                case Kernel():
                    launch(node)
                    return 1
                case Sequence():
                    return sum(map(step, node.steps))
                case ProcedureCall():
                    return step(recordings[node.number].root)
                case If() if decided():
                    return step(node.body)
                case Switch():
                    return step(node.arms[decided()])
                case While():
                    while decided():
                        launches += step(node.body)
            return launches

        def run(epoch: int) -> int:
            launches = step(library.program.root)
            self.drain()
            return launches

        return Executable(run, (0,) * library.program.conditions)


class Backend(ABC):
    name: str
    memory: Memory
    can_switch = True
    """Whether its Programs may have a Switch."""

    @abstractmethod
    def load(self, program: Program) -> Library:
        """Compile a Program, or fetch it from the disk cache."""

    @abstractmethod
    def shared(self, nbytes: int) -> NDArray[np.uint8]:
        """Zeroed memory that the host and kernels both use, at the same address."""

    @abstractmethod
    def queue(self, ports: Ports) -> CommandQueue: ...
