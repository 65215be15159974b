"""How a listener, such as the query log, comes between a graph's user and the engine."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import wraps
from typing import Any, Protocol, TypeVar, cast

F = TypeVar("F", bound=Callable[..., Any])


class Listener(Protocol):
    def around(self, method: Callable[..., Any], target: Any, /, *args: Any, **kwargs: Any) -> Any:
        """Called in place of `method(target, *args, **kwargs)`, whose outcome it must give."""


@dataclass(slots=True)
class ListenerSlot:
    """A graph shares it with its prepared queries."""

    listener: Listener | None = None


def observed(method: F) -> F:
    """For the methods that run queries, of a class that has a `_slot`."""

    @wraps(method)
    def call(self: Any, *args: Any, **kwargs: Any) -> Any:
        if (listener := self._slot.listener) is None:
            return method(self, *args, **kwargs)
        return listener.around(method, self, *args, **kwargs)

    return cast(F, call)
