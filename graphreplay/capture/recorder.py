"""Recording a user's CuPy work as a Program's nodes.

A graph with conditional nodes cannot be embedded in another. So the work is captured in straight
segments, and the loops and branches between those are added anew to each graph that calls it.
"""

from __future__ import annotations

import gc
import threading
from collections.abc import Callable, Iterator
from collections.abc import Sequence as Listed
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import Any

import cupy
from cuda.bindings import driver

from graphreplay.capture.backend import Recording
from graphreplay.capture.control import Arrays, ControlFlow
from graphreplay.capture.driver import checked
from graphreplay.codegen.program import If, Kernel, Node, Sequence, While
from graphreplay.common.errors import ProcedureError
from graphreplay.storage.memory import Array

_EMBEDDABLE = {f"CU_GRAPH_NODE_TYPE_{k}" for k in ("KERNEL", "MEMCPY", "MEMSET", "EMPTY", "GRAPH")}
_ONE_AT_A_TIME = threading.RLock()


@dataclass(frozen=True, slots=True)
class Segment(Kernel):
    """Work with no control flow, both to embed and to launch by itself."""

    captured: Any


@dataclass(frozen=True, slots=True)
class Decision(Kernel):
    """A kernel of `decisions.h`, which decides `condition`."""

    condition: int
    arguments: tuple[int, ...]


def record(function: Callable[[], None], stopped: Array) -> Recording:
    recorder = _StreamCapture(stopped)
    # Freeing an old graph or module in the middle of a capture can end it.
    with _ONE_AT_A_TIME, _no_collection(), recorder.current():
        return recorder.record(function)


class _StreamCapture(ControlFlow):
    def __init__(self, stopped: Array) -> None:
        super().__init__(cupy)
        self._stopped, self._conditions = stopped, 0
        self._stream = cupy.cuda.Stream(non_blocking=True)
        self._steps: list[Node] = []

    def record(self, function: Callable[[], None]) -> Recording:
        blocks = []

        def allocate(nbytes: int) -> Any:
            """Every replay uses these again, so the pool must not be able to give any back."""
            blocks.append(cupy.cuda.Memory(nbytes))
            return cupy.cuda.MemoryPointer(blocks[-1], 0)

        with self._stream, cupy.cuda.using_allocator(cupy.cuda.MemoryPool(allocate).malloc):
            self._stream.begin_capture()
            try:
                function()
                self._end_segment()
            finally:
                with suppress(cupy.cuda.runtime.CUDARuntimeError):  # the function has broken it
                    self._stream.end_capture()
        return Recording(Sequence(tuple(self._steps)), self._conditions, held=blocks)

    def loop(self, test: Callable[[], Array], iterate: Callable[[], None], limit: int) -> None:
        going, iterations = test(), cupy.zeros(1, "u8")
        decide = self._decision(
            "decide_loop", going, iterations.data.ptr, limit, self._stopped.data.ptr
        )
        body: list[Node] = []
        with self._writing(body):
            iterate()
            going[...] = test()
        self._steps += [decide, While(decide.condition, Sequence((*body, decide)))]

    def branch(self, flag: Array, arms: Listed[Callable[[], Arrays]]) -> Arrays:
        bodies: list[list[Node]] = [[], []]
        given = []
        for body, arm in zip(bodies, arms, strict=True):
            with self._writing(body):
                given.append(arm())
        one, other = ([(array.shape, array.dtype.name) for array in arrays] for arrays in given)
        if one != other:
            raise ValueError(f"if_true gives {one}, but if_false gives {other}")
        results = tuple(cupy.empty(*form) for form in one)
        # Two IF nodes, as drivers 12.8 and 12.9 can muddle the two bodies of one.
        for body, arrays, wanted in zip(bodies, given, (True, False), strict=True):
            with self._writing(body):
                for result, array in zip(results, arrays, strict=True):
                    result[...] = array
            if body:
                decide = self._decision("decide_branch", flag, wanted)
                self._steps += [decide, If(decide.condition, Sequence(tuple(body)))]
        return results

    def _decision(self, name: str, flag: Array, *more: int) -> Decision:
        self._conditions += 1
        return Decision(name, False, self._conditions - 1, (flag.data.ptr, *more))

    @contextmanager
    def _writing(self, steps: list[Node]) -> Iterator[None]:
        self._end_segment()
        outer, self._steps = self._steps, steps
        try:
            yield
            self._end_segment()
        finally:
            self._steps = outer

    def _end_segment(self) -> None:
        """End the segment that is being captured, and begin the next."""
        try:
            captured = self._stream.end_capture()
        except cupy.cuda.runtime.CUDARuntimeError as error:
            hint = "Another thread may have waited for the whole GPU meanwhile. If so, try again."
            raise ProcedureError(
                f"a procedure could not be recorded ({error})", hint=hint
            ) from error
        self._stream.begin_capture()
        if kinds := _kinds_of_nodes(driver.CUgraph(captured.graph)):
            if foreign := sorted(kinds - _EMBEDDABLE):
                raise ProcedureError(
                    f"a procedure's work cannot be part of a graph, as it holds {foreign[0]}",
                    hint="A library that it calls may allocate memory of its own.",
                )
            self._steps.append(Segment("segment", True, captured))


def _kinds_of_nodes(graph: Any) -> set[str]:
    *_, count = driver.cuGraphGetNodes(graph, 0)
    nodes = checked(driver.cuGraphGetNodes(graph, count)) if count else []
    return {checked(driver.cuGraphNodeGetType(node)).name for node in nodes}


@contextmanager
def _no_collection() -> Iterator[None]:
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()
