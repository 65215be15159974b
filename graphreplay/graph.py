"""The graph: tables loaded on a device, and the queries that are asked of them."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from functools import lru_cache, partial
from typing import TYPE_CHECKING, Any, Literal, TypeVar, overload

from graphreplay.capture.devices import open_backend
from graphreplay.cypher.parser import load_parser
from graphreplay.explain import Explanation
from graphreplay.gfql.running import Gfql
from graphreplay.gfql.subgraph import Subgraph
from graphreplay.prepared import Mode, Params, Prepared, bounded_depth, is_stepped
from graphreplay.procedures.registry import Procedures
from graphreplay.replay.batch import Results
from graphreplay.replay.lane import idle_lanes
from graphreplay.replay.result import Result
from graphreplay.storage.frames import split_frames
from graphreplay.storage.loading import load
from graphreplay.storage.tables import Edges, Nodes
from graphreplay.tasks import Tasks
from graphreplay.tuning import current_tuning
from graphreplay.workloads.tap import Tap

if TYPE_CHECKING:
    from graphreplay.profiling.profile import Profile

Dangling = Literal["error", "drop"]
Per = Literal["node", "edge"]
F = TypeVar("F", bound=Callable[..., Any])

_REMEMBERED_TEXTS = 1024


class Graph:
    """A read-only snapshot of node and edge tables. Threads may share one.

    Args:
        nodes: The node tables.
        edges: The edge tables.
        device: "cpu", "cuda", "cuda:N", or "auto" for a GPU if one works and else the CPU.
        dangling: What to do with an edge whose source or target is no node: raise a
            DataError, or "drop" it and warn of how many were dropped.

    Raises:
        DataError: A table lacks a column, has a duplicate or null key, or a dangling edge.
        ResourceError: A GPU was asked for and cannot be used.
    """

    def __init__(
        self,
        nodes: Iterable[Nodes] = (),
        edges: Iterable[Edges] = (),
        *,
        device: str = "auto",
        dangling: Dangling = "error",
    ) -> None:
        if dangling not in ("error", "drop"):
            raise ValueError(f"dangling must be 'error' or 'drop', not {dangling!r}")
        self._backend = backend = open_backend(device)
        self._store = load(_listed(nodes), _listed(edges), backend.memory, dangling == "drop")
        self._procedures, self._tap = Procedures(), Tap()
        prepare = partial(
            Prepared,
            store=self._store,
            backend=backend,
            tuning=current_tuning(),
            procedures=self._procedures,
            tap=self._tap,
        )
        self._prepare = lru_cache(_REMEMBERED_TEXTS)(prepare)
        self._tasks = Tasks(self._store, self._prepare, backend.can_switch)
        self._procedures.inform(self._tasks)
        self._gfql = Gfql(self._store, backend, current_tuning())
        # Every query needs these, so they count as loading and not as the first query.
        load_parser()
        idle_lanes(backend)

    @classmethod
    def from_frames(
        cls,
        nodes: Any,
        edges: Any,
        *,
        node: str = "id",
        source: str = "src",
        target: str = "dst",
        label_column: str | None = None,
        type_column: str | None = None,
        device: str = "auto",
        dangling: Dangling = "error",
    ) -> Graph:
        """Build a graph from one table of nodes and one of edges.

        Args:
            nodes: The node table, or None for a node for each key that the edges name.
            edges: The edge table.
            node: The column of node keys.
            source: The column with the key of the node that each edge leaves.
            target: The column with the key of the node that each edge enters.
            label_column: A column with each node's label, or list of labels.
            type_column: A column with each edge's type. Without one, the type is "EDGE".
            device: As in `Graph`.
            dangling: As in `Graph`.
        """
        node_tables, edge_tables = split_frames(
            nodes,
            edges,
            node=node,
            source=source,
            target=target,
            label_column=label_column,
            type_column=type_column,
        )
        return cls(node_tables, edge_tables, device=device, dangling=dangling)

    @property
    def device(self) -> str:
        """Where queries run: "cpu", or a GPU such as "cuda:0"."""
        return self._backend.name

    def __repr__(self) -> str:
        edges = sum(table.size for table in self._store.edges)
        return f"<Graph on {self.device}: {self._store.node_count:,} nodes, {edges:,} edges>"

    def _repr_html_(self) -> str:
        from graphreplay.display.schema import graph_page

        return graph_page(self).html()

    def _repr_pretty_(self, printer: Any, cycle: bool) -> None:
        from graphreplay.display.schema import graph_page

        printer.text(graph_page(self).text())

    def query(
        self,
        text: str,
        params: Params | None = None,
        *,
        timeout: float | None = None,
        strict: bool = False,
        mode: Mode = "replay",
    ) -> Result:
        """Run a Cypher query. Its shape is compiled the first time and replayed after that.

        Args:
            text: The query.
            params: The values of its `$parameters`.
            timeout: Seconds after which to stop it with a ResourceError, not counting compiling.
            strict: Refuse a query that would run an operator in Python.
            mode: "stepped" launches each kernel from Python, for profilers and as a baseline.

        Raises:
            QueryError: The query or a parameter is wrong. Its subclass UnsupportedError is for
                a feature that is missing, and ResourceError for want of memory or time.
        """
        if self._tap and self._tap.is_listening():
            from graphreplay.workloads import calls

            return calls.text(self, text, params, timeout=timeout, strict=strict, mode=mode)
        return self._prepare(text)(params, timeout=timeout, strict=strict, mode=mode)

    def prepare(self, text: str) -> Prepared:
        """Parse a query, to call it with parameters or to run it for `many` sets of them."""
        return self._prepare(text)

    def run_all(
        self,
        tasks: Iterable[tuple[Prepared | str, Params | None]],
        *,
        timeout: float | None = None,
        mode: Mode = "replay",
    ) -> Results:
        """Run tasks of different shapes in one launch. Each set of shapes is compiled once.

        Args:
            tasks: Pairs of a query, prepared or as text, and its parameters.
            timeout: Seconds for them all.
            mode: As in `query`.
        """
        if self._tap and self._tap.is_listening():
            from graphreplay.workloads import calls

            return calls.run_all(self, tasks, timeout, mode)
        return self._tasks.run(tasks, timeout, mode)

    @overload
    def procedure(
        self, function: F, /, *, yields: Mapping[str, type], name: str | None = ..., per: Per = ...
    ) -> F: ...
    @overload
    def procedure(
        self, /, *, yields: Mapping[str, type], name: str | None = ..., per: Per = ...
    ) -> Callable[[F], F]: ...
    def procedure(
        self,
        function: Any = None,
        /,
        *,
        yields: Mapping[str, type],
        name: str | None = None,
        per: Per = "node",
    ) -> Any:
        """Register a function over arrays, for queries to CALL. It also serves as a decorator.

        On a GPU its CuPy work is recorded and replayed inside each query's graph. On the CPU it
        runs with NumPy. A later procedure of the same name replaces it.

        Args:
            function: Takes a `GraphArrays`, and then its options by name. It returns an array
                for each column, in a dict or a tuple if there are several.
            yields: The name of each column, and its type: float, int or bool.
            name: What queries call it, if not the function's own name.
            per: Whether the columns have a value for each "node" or for each "edge".
        """
        if function is None:
            return partial(self.procedure, yields=yields, name=name, per=per)
        self._procedures.register(function, name, yields, per)
        return function

    def gfql(
        self,
        query: Any,
        *,
        where: Any = None,
        output: str | None = None,
        timeout: float | None = None,
        mode: Mode = "replay",
    ) -> Subgraph:
        """Run a GFQL query. Filter values, lists and numbers of hops can change at no cost.

        Args:
            query: A chain or a let, as PyGraphistry's objects or in the JSON wire format.
            where: Comparisons between named steps, which must hold along one path.
            output: The binding of a let to return, instead of the last.
            timeout: As in `query`.
            mode: As in `query`.

        Raises:
            QueryError: As in `query`.
        """
        if self._tap and self._tap.is_listening():
            from graphreplay.workloads import calls

            return calls.gfql(self, query, where=where, output=output, timeout=timeout, mode=mode)
        with bounded_depth():
            return self._gfql.run(query, where, output, timeout, is_stepped(mode))

    @contextmanager
    def record(self, path: str | os.PathLike[str]) -> Iterator[None]:
        """Log every query of this graph, from all threads, for `graphreplay replay`.

        Each line has a query, its parameters, its time and a digest of its answer. Leaving the
        block waits for the queries that began or were submitted in it.

        Raises:
            FileExistsError: There is a file at `path` already.
        """
        with self._tap.recording(path, self.device):
            yield

    def explain(
        self, text: Any, params: Params | None = None, *, source: bool = False
    ) -> Explanation:
        """Describe a query's plan and Program without running it.

        It is a `str`, which a notebook shows as a picture of the captured graph.

        Args:
            text: The query: Cypher, or a chain as `gfql` takes it.
            params: Values of the right types, as the plan depends on those. The types of
                any that are left out are guessed.
            source: Add the C++ of the generated kernels.
        """
        if not isinstance(text, str):
            return self._gfql.explain(text, source)
        return self._prepare(text)._explain(params, source)

    @overload
    def profile(  # type: ignore[overload-overlap]
        self, text: str, params: Params | None = ..., *, timeout: float | None = ...
    ) -> Profile[Result]: ...
    @overload
    def profile(self, text: object, *, timeout: float | None = ...) -> Profile[Subgraph]: ...
    def profile(
        self, text: Any, params: Params | None = None, *, timeout: float | None = None
    ) -> Profile[Result] | Profile[Subgraph]:
        """Run a query one kernel at a time, and count the rows and the time of each step.

        Args:
            text: The query: Cypher, or GFQL as `gfql` takes it.
            params: The values of its `$parameters`.
            timeout: As in `query`.

        Raises:
            QueryError: As in `query`.
        """
        if isinstance(text, str):
            return self._prepare(text)._profile(params, timeout)
        with bounded_depth():
            return self._gfql.profile(text, params, timeout)


def _listed(tables: Any) -> list[Any]:
    """One table where a list is expected is that table alone."""
    if tables is None:
        return []
    return [tables] if isinstance(tables, Nodes | Edges) or hasattr(tables, "shape") else [*tables]
