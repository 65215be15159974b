"""Timing a query over its parameter sets."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from statistics import median
from time import perf_counter
from typing import Any, Generic, TypeVar

from graphreplay.bench.social.queries import Params
from graphreplay.bench.timing import Budget, Timing

T = TypeVar("T")


@dataclass(frozen=True, slots=True)
class Call(Generic[T]):
    value: T
    seconds: float


def timed(ask: Callable[[Params], T], params: Params) -> Call[T]:
    started = perf_counter()
    value = ask(params)
    return Call(value, perf_counter() - started)


def rounds(
    call: Callable[[Params], Call[T]], sets: Sequence[Params], budget: Budget
) -> list[Call[T]]:
    """Take the sets in turn, in whole rounds so that each weighs the same for every engine."""
    calls: list[Call[T]] = []
    deadline = perf_counter() + budget.seconds
    while True:
        calls += [call(params) for params in sets]
        if len(calls) >= budget.calls or perf_counter() >= deadline:
            return calls


def timing(calls: Sequence[Call[Any]]) -> Timing:
    return Timing(median(call.seconds for call in calls) * 1e6, len(calls))
