"""Recording what planning does with a query's literals, so that its plan can serve for others.

Reading a traced constant *pins* the literals that it comes from: the plan is then only for their
present values. So a pass needs no knowledge of tracing to be right. To leave a literal free, it
uses `derived` or `satisfies`, which are recorded and repeated for each new set of literals.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from graphreplay.common.errors import QueryError
from graphreplay.common.types import Type
from graphreplay.plan.expressions import Const


@dataclass(frozen=True, slots=True)
class _Step:
    function: Callable[..., Any]
    inputs: tuple[int, ...]
    is_guard: bool
    """Whether planning saw the outcome, which must then be the same for other literals."""


class Trace:
    """Values are numbered: first the literals, and then the outcome of each step."""

    def __init__(self, literals: Sequence[Any]) -> None:
        self.values = list(literals)
        self.pinned: set[int] = set()
        self._sources = [{number} for number in range(len(literals))]
        self._steps: dict[int, _Step] = {}

    def pin(self, number: int) -> None:
        self.pinned |= self._sources[number]

    def apply(self, function: Callable[..., Any], *inputs: int, is_guard: bool = False) -> int:
        """Record a call of a pure function, and give the number of its outcome."""
        number = len(self.values)
        self.values.append(function(*[self.values[n] for n in inputs]))
        self._sources.append(set().union(*[self._sources[n] for n in inputs]))
        self._steps[number] = _Step(function, inputs, is_guard)
        return number

    def replay(self, literals: Sequence[Any]) -> list[Any] | None:
        """The values for other literals, or None if planning would have gone another way."""
        values = list(literals)
        for number, step in self._steps.items():
            try:
                value = step.function(*[values[n] for n in step.inputs])
            except QueryError:
                return None
            traced = self.values[number]
            if value != traced if step.is_guard else (value is None) != (traced is None):
                return None
            values.append(value)
        return values


class TracedConst(Const):
    """A constant that is one of the values of a trace."""

    trace: Trace
    number: int
    _written: Any

    def __init__(self, trace: Trace, number: int, type_: Type, written: Any = None) -> None:
        object.__setattr__(self, "type", type_)
        vars(self).update(trace=trace, number=number, _written=written)

    @property
    def value(self) -> Any:
        self.trace.pin(self.number)
        return self.trace.values[self.number]

    @property
    def written(self) -> Any:
        if self._written is not None:
            self.trace.pin(self.number)
        return self._written


def derived(function: Callable[..., Any], type_: Type, *inputs: Const) -> Const | None:
    """What a pure function makes of traced constants. None unless it gives them a value."""
    traced = [each for each in inputs if isinstance(each, TracedConst)]
    if not traced or len(traced) < len(inputs):
        return None
    trace = traced[0].trace
    try:
        number = trace.apply(function, *[each.number for each in traced])
    except QueryError:
        return None
    return None if trace.values[number] is None else TracedConst(trace, number, type_)


def converted(constant: Const, function: Callable[[Any], Any], type_: Type) -> Const:
    return derived(function, type_, constant) or Const(function(constant.value), type_)


def peek(constant: Const) -> Any:
    """Its value, unpinned. Only for choosing among plans that are right for every value."""
    if isinstance(constant, TracedConst):
        return constant.trace.values[constant.number]
    return constant.value


def satisfies(constant: Const, test: Callable[[Any], bool]) -> bool:
    if not isinstance(constant, TracedConst):
        return test(constant.value)
    trace = constant.trace
    return bool(trace.values[trace.apply(test, constant.number, is_guard=True)])
