"""How a listener, such as the query log, comes between a graph's user and the engine."""

from __future__ import annotations

import operator
from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol, TypeVar, TypeVarTuple

T = TypeVar("T")
Arguments = TypeVarTuple("Arguments")


class Listener(Protocol):
    def __call__(self, function: Callable[[*Arguments], T], /, *args: *Arguments) -> T:
        """Called in place of `function(*args)`, whose outcome it must give."""


NO_LISTENER: Listener = operator.call


@dataclass(slots=True)
class ListenerSlot:
    """Every method that runs a query goes through it. A graph's prepared queries share it."""

    call: Listener = NO_LISTENER
