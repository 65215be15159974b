"""The stages of an accelerated call, and the fallbacks that can end it."""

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


class CacheableFallback(Fallback):
    """It follows from the call's signature, and once the call is parsed also from the cached graph.

    It is cached, so what depends on a result, on a frame's index or on a value that signatures
    leave out must be a plain `Fallback`.
    """


class DataDependentFallback(CacheableFallback):
    """It may also depend on cells of the columns that the call reads, so an edit can undo it."""


class ColumnNames(NamedTuple):
    """Names in each frame. One that the frame does not have counts for nothing."""

    nodes: Collection[Any] = ()
    edges: Collection[Any] = ()


def first_line(error: Exception) -> str:
    """Without its place in a text, so that the report counts like errors together."""
    return str(error).partition("\n")[0].partition(" (line")[0][:200]


def fault(error: Exception) -> str:
    """The reason for a fallback that is our own failure."""
    return f"fault: {type(error).__name__}: {first_line(error)}"


class Request(ABC):
    """A parsed call. Parsing loads and plans nothing, and any stage may raise `Fallback`."""

    key: Hashable
    """Equal for calls that run the same kernels on the same frames."""
    node_columns: Collection[str] = ()
    edge_columns: Collection[str] = ()
    """The columns that its kernels read, which are loaded before `fetch`."""
    reads_edges: bool = True
    is_exact: bool = True
    """False for a row table whose order, index and empty `_edges` need not be PyGraphistry's."""
    in_polars: bool = False
    """Whether the answer is to have Polars frames. `read_call` sets it after parsing."""
    is_indexed: bool = False
    """Whether PyGraphistry would have indexes for it. `read_call` sets this too."""

    @property
    def shape(self) -> Hashable:
        """Equal for calls that PyGraphistry answers alike, too."""
        return self.key, type(self), self.in_polars, self.is_indexed

    def reads(self, cached_graph: CachedGraph) -> ColumnNames:
        """All columns whose cells it may load or check, other than ids and endpoints."""
        return ColumnNames(self.node_columns, self.edge_columns)

    def check_support(self, g: Plotter, cached_graph: CachedGraph) -> None:
        """Fall back for anything about the frames that the key does not cover, such as an index."""
        if cached_graph.has_null_ids:
            raise DataDependentFallback("null node ids")

    @abstractmethod
    def fetch(self, cached_graph: CachedGraph, timeout: float | None) -> Any:
        """Run the kernels. This may happen on another thread, in a trial."""

    @abstractmethod
    def present(self, g: Plotter, cached_graph: CachedGraph, fetched: Any) -> Plotter:
        """The graph that PyGraphistry would have returned, from the frames that `g` has now."""
