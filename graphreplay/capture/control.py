"""Loops and branches for users' procedures: recorded on a GPU, and plain Python elsewhere."""

from __future__ import annotations

import operator
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

import numpy as np

from graphreplay.common.errors import QueryError
from graphreplay.common.status import Fault
from graphreplay.storage.memory import Array

Arrays = tuple[Array, ...]


class LoopLimitError(QueryError):
    """A `while_loop` would have taken more iterations than it may."""


class ControlFlow:
    """Runs loops and branches at once. `check` may raise to stop a loop."""

    def __init__(self, xp: Any, check: Callable[[], None] = lambda: None) -> None:
        self.xp, self._check = xp, check

    def loop(self, test: Callable[[], Array], iterate: Callable[[], None], limit: int) -> None:
        while test():
            if (limit := limit - 1) < 0:
                raise LoopLimitError(Fault.LOOP_LIMIT.message)
            self._check()
            iterate()

    def branch(self, flag: Array, arms: Sequence[Callable[[], Arrays]]) -> Arrays:
        """The first arm is for a flag that is set."""
        return tuple(array.copy() for array in arms[0 if flag else 1]())

    def array(self, value: Any) -> Array:
        if isinstance(value, self.xp.ndarray):
            return value
        if isinstance(value, bool | int | float | np.generic):
            return self.xp.full((), value)
        raise TypeError(f"expected a {self.xp.__name__} array or a number, not {type(value)}")

    def arrays(self, values: Any) -> Arrays:
        return tuple(map(self.array, values if isinstance(values, tuple) else (values,)))

    def flag(self, value: Any) -> Array:
        if (array := self.array(value)).size != 1:
            raise ValueError(f"a condition must be one value, not an array of shape {array.shape}")
        return array.reshape(()).astype(bool)

    @contextmanager
    def current(self) -> Iterator[None]:
        token = _FLOW.set(self)
        try:
            yield
        finally:
            _FLOW.reset(token)


_FLOW: ContextVar[ControlFlow] = ContextVar("flow")


def while_loop(
    condition: Callable[..., Any], body: Callable[..., Any], state: Any, *, limit: int = 100_000
) -> Any:
    """Replace `state` by `body(*state)` for as long as `condition(*state)` holds, and return it.

    On a GPU the loop runs on the device. Its functions are called only to be recorded, so all
    that changes between iterations must be in the state.

    Args:
        condition: Gives a single boolean.
        body: Gives the next state, in which each array keeps its shape and fits its dtype.
        state: An array or a number, or a tuple of them. It is left as it is.
        limit: The most iterations. A loop that needs more fails its query.
    """
    if operator.index(limit) < 0:
        raise ValueError("limit cannot be negative")
    flow = _flow_for(state if isinstance(state, tuple) else (state,))
    held = tuple(array.copy() for array in flow.arrays(state))

    def iterate() -> None:
        given = flow.arrays(body(*held))
        shapes = [[array.shape for array in arrays] for arrays in (held, given)]
        if shapes[0] != shapes[1]:
            raise ValueError(
                f"the state has the shapes {shapes[0]}, but the body gives {shapes[1]}"
            )
        # An array that is part of the old state must be read before any of that is replaced.
        given = tuple(
            new.copy() if new is not old and _overlaps(flow.xp, new, held) else new
            for old, new in zip(held, given, strict=True)
        )
        for old, new in zip(held, given, strict=True):
            if not np.can_cast(new.dtype, old.dtype, "same_kind"):
                raise TypeError(f"the state has {old.dtype} where the body gives {new.dtype}")
            if new is not old:
                old[...] = new

    flow.loop(lambda: flow.flag(condition(*held)), iterate, min(limit, sys.maxsize))
    return held if isinstance(state, tuple) else held[0]


def cond(condition: Any, if_true: Callable[[], Any], if_false: Callable[[], Any]) -> Any:
    """The result of one of two functions, chosen on the device where there is one.

    Args:
        condition: A single boolean.
        if_true: Gives an array or a number, or a tuple of them.
        if_false: Gives the same, with the same shapes and dtypes.
    """
    flow, several = _flow_for((condition,)), []

    def arm(function: Callable[[], Any]) -> Callable[[], Arrays]:
        def run() -> Arrays:
            several.append(isinstance(result := function(), tuple))
            return flow.arrays(result)

        return run

    results = flow.branch(flow.flag(condition), [arm(if_true), arm(if_false)])
    return results if several[0] else results[0]


def _overlaps(xp: Any, array: Array, others: Arrays) -> bool:
    return any(xp.may_share_memory(array, other) for other in others)


def _flow_for(values: Sequence[Any]) -> ControlFlow:
    """Outside a query a function runs at once, in whichever library its arrays are from."""
    on_gpu = any(type(value).__module__ == "cupy" for value in values)
    return _FLOW.get(None) or ControlFlow(sys.modules["cupy"] if on_gpu else np)
