"""What every accelerated call comes down to, and how one is turned away."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Collection, Hashable
from typing import TYPE_CHECKING, Any, NamedTuple

if TYPE_CHECKING:
    from graphreplay.integrations.pygraphistry.cached_graph import CachedGraph

Plotter = Any
"""One of PyGraphistry's graphs."""


class Fallback(Exception):  # noqa: N818 - it is no error, and no user sees it
    """PyGraphistry is to answer. The message is the reason under which the report counts it."""


class Settled(Fallback):
    """The call's outline decides it, alone while it is read and later together with the cached graph.

    It is remembered, so what rests on a result, on a frame's index or on a value that outlines
    leave out must only be `Fallback`.
    """


class SettledByCells(Settled):
    """It may also rest on cells of the columns that the call reads, so an edit can undo it."""


class ColumnNames(NamedTuple):
    """Names in each frame. One that the frame does not have counts for nothing."""

    nodes: Collection[object] = ()
    edges: Collection[object] = ()


def fault(error: Exception) -> str:
    """The reason for a fallback that is our own failure."""
    first_line = str(error).partition("\n")[0]
    return f"fault: {type(error).__name__}: {first_line[:200]}"


class Request(ABC):
    """A call that has been read. Reading loads and plans nothing, and any stage may decline."""

    key: Hashable
    """Equal for calls that run the same kernels on the same frames."""
    node_columns: Collection[str] = ()
    edge_columns: Collection[str] = ()
    """The columns that its kernels read, which `fetch` finds among the cached graph's properties."""

    def reads(self, cached_graph: CachedGraph) -> ColumnNames:
        """All columns whose cells it may load or judge, other than ids and endpoints."""
        return ColumnNames(self.node_columns, self.edge_columns)

    def admit(self, g: Plotter, cached_graph: CachedGraph) -> None:
        """Decline for anything about the frames that the key does not settle, such as an index."""
        if cached_graph.has_null_ids:
            raise SettledByCells("null node ids")

    @abstractmethod
    def fetch(self, cached_graph: CachedGraph, timeout: float | None) -> Any:
        """Run the kernels. This may happen on another thread, only to have them compiled."""

    @abstractmethod
    def present(self, g: Plotter, cached_graph: CachedGraph, fetched: Any) -> Plotter:
        """The graph that PyGraphistry would have returned, from the frames that `g` has now."""
