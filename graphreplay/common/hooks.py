"""Where the packages above the engine attach themselves. `graphreplay/__init__.py` fills these in.

They are functions, so that neither package is imported before something is shown or recorded.
"""

from __future__ import annotations

import os
from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import TYPE_CHECKING, Any, Protocol

if TYPE_CHECKING:
    from graphreplay.common.drawing import Drawing


class Formatters(Protocol):
    def html(self, shown: object) -> str | None: ...
    def text(self, shown: object) -> str: ...
    def draw(self, shown: object, **options: Any) -> Drawing: ...
    def explore(self, shown: object, **options: Any) -> Any: ...


formatters: Callable[[], Formatters]
recording: Callable[[Any, str | os.PathLike[str]], AbstractContextManager[None]]
"""Logs the calls of a graph to a file, for as long as its block lasts."""
graph_of_part: Callable[[Any, Any, str], Any]
"""The `Graph` of a store that was cut from another, on a device."""


class Displayable:
    """Something that a notebook or IPython shows through the formatters."""

    __slots__ = ()

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        # IPython prefers a class's own `__repr__` to an inherited `_repr_pretty_`.
        cls._repr_pretty_ = Displayable._repr_pretty_  # type: ignore[method-assign]

    def _repr_html_(self) -> str | None:
        return formatters().html(self)  # noqa: F821

    def _repr_pretty_(self, printer: Any, cycle: bool) -> None:
        printer.text(formatters().text(self))  # noqa: F821
