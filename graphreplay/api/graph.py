"""The graph: tables loaded on a device, and the queries that are asked of them."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import lru_cache, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, Self, TypeVar, overload
from weakref import WeakKeyDictionary

from graphreplay.api.closing import drop_attributes, until_closed
from graphreplay.api.explain import Explanation
from graphreplay.api.gfql import GfqlExecutor
from graphreplay.api.listening import ListenerSlot
from graphreplay.api.pipeline import Compiler
from graphreplay.api.prepared import Prepared, statement_of
from graphreplay.api.schema import Schema, schema_of
from graphreplay.api.statement import Mode, Params, PreparedStatement, is_stepped
from graphreplay.api.tasks import Tasks
from graphreplay.api.templates import Templates
from graphreplay.api.updates import Updater
from graphreplay.cache.shapes import SHAPES
from graphreplay.capture.backend import Backend
from graphreplay.capture.devices import open_backend
from graphreplay.common import hooks
from graphreplay.common.hooks import Displayable
from graphreplay.common.limits import bounded_depth
from graphreplay.common.progress import progress
from graphreplay.frontend.cypher.parser import load_parser, parse_update
from graphreplay.io import other_graphs, saved
from graphreplay.io.composite_keys import Column, KeyColumns
from graphreplay.io.files import is_file
from graphreplay.io.frames import FrameSpec
from graphreplay.io.graph_files import GraphFile
from graphreplay.io.loading import load
from graphreplay.io.manifest import Manifest
from graphreplay.io.snapshots import updated
from graphreplay.io.sources import Source, source_at
from graphreplay.io.tables import Edges, Nodes
from graphreplay.results.batch import Results
from graphreplay.results.other_graphs import as_graphistry, as_networkx
from graphreplay.results.result import Result
from graphreplay.results.subgraph import Subgraph
from graphreplay.runtime.budget import bytes_in
from graphreplay.runtime.context import keep_scratch_for, release_idle_memory
from graphreplay.runtime.procedures.registry import Procedures
from graphreplay.runtime.tuning import Tuning, current_tuning
from graphreplay.storage.assembly import assembled, taken_apart
from graphreplay.storage.store import Store

if TYPE_CHECKING:
    from graphreplay.runtime.profiling.profile import Profile

Dangling = Literal["error", "drop"]
Per = Literal["node", "edge"]
F = TypeVar("F", bound=Callable[..., Any])

_REMEMBERED_TEXTS = 1024


@dataclass(frozen=True)
class _Inherited:
    """What a snapshot passes on to the next."""

    backend: Backend
    tuning: Tuning
    dangling: Dangling
    frames: FrameSpec | None = None


_SETTINGS = WeakKeyDictionary[Store, _Inherited]()
"""A result knows only its store, and passes these on to `to_graph`."""


class Graph(Displayable):
    """An immutable snapshot of node and edge tables. Threads may share one.

    Args:
        nodes: The node tables.
        edges: The edge tables.
        device: "cpu", "cuda", "cuda:N", or "auto" for a GPU if one works and else the CPU.
        dangling: What to do with an edge whose source or target is no node: raise a
            DataError, or "drop" it and warn of how many were dropped.
        memory_limit: The most for scratch memory and compiled queries, in bytes or as in "2GB".
            Without one, scratch may take half of what is free, or four fifths on a GPU.

    Raises:
        DataError: A table lacks a column, has a duplicate or null key, or a dangling edge.
        ResourceError: A GPU was asked for and cannot be used.
    """

    _store: Store = until_closed()
    _prepare: Callable[[str], Prepared] = until_closed()
    _tasks: Tasks = until_closed()
    _gfql: GfqlExecutor = until_closed()
    _updater: Callable[[str], Updater] = until_closed()

    def __init__(
        self,
        nodes: Iterable[Nodes] = (),
        edges: Iterable[Edges] = (),
        *,
        device: str = "auto",
        dangling: Dangling = "error",
        memory_limit: int | str | None = None,
    ) -> None:
        backend, drop = open_backend(device), _drops(dangling)
        tuning = current_tuning().within(bytes_in(memory_limit))
        store = load(table_list(nodes), table_list(edges), backend.memory, drop)
        self._open(store, _Inherited(backend, tuning, dangling), Procedures())

    def _open(self, store: Store, settings: _Inherited, procedures: Procedures) -> None:
        self._store, self._settings, self._backend = store, settings, settings.backend
        self._procedures, self._slot = procedures, (slot := ListenerSlot())
        compiler = Compiler(store, backend := settings.backend, settings.tuning)
        procedures.inform(templates := Templates())

        @lru_cache(_REMEMBERED_TEXTS)
        def prepare(text: str) -> Prepared:
            statement = PreparedStatement(text, compiler, procedures, templates.match(text))
            return Prepared(statement, slot)

        @lru_cache(_REMEMBERED_TEXTS)
        def updater(text: str) -> Updater:
            with bounded_depth():
                reading = partial(PreparedStatement, text, compiler, procedures, None)
                return Updater(parse_update(text), reading, store)

        self._updater, _SETTINGS[store] = updater, settings
        self._prepare, self._gfql = prepare, GfqlExecutor(compiler)
        self._tasks = Tasks(store, prepare, backend.can_switch)
        procedures.inform(self._tasks)
        # Every query needs these, so they count as loading and not as the first query.
        load_parser()
        keep_scratch_for(store, backend)

    @classmethod
    def from_frames(
        cls,
        nodes: Any,
        edges: Any,
        *,
        node: KeyColumns = "id",
        source: KeyColumns = "src",
        target: KeyColumns = "dst",
        label_column: Column | None = None,
        type_column: Column | None = None,
        device: str = "auto",
        dangling: Dangling = "error",
        memory_limit: int | str | None = None,
    ) -> Graph:
        """Build a graph from one table of nodes and one of edges.

        Args:
            nodes: The node table, or None for a node for each key that the edges name.
            edges: The edge table, or None for no edges.
            node: The column of node keys, or a list of columns that are the key together.
            source: The column or columns with the key of the node that each edge leaves.
            target: The column or columns with the key of the node that each edge enters.
            label_column: A column with each node's label, or list of labels.
            type_column: A column with each edge's type. Without one, the type is "EDGE".
            device: As in `Graph`.
            dangling: As in `Graph`.
            memory_limit: As in `Graph`.
        """
        frames = FrameSpec.of(node, source, target, label_column, type_column, nodes is None)
        with progress("Reading tables"):
            tables = frames.split(nodes, edges, open_backend(device).memory)
            return cls._from_tables(frames, *tables, device, dangling, memory_limit)

    @classmethod
    def from_networkx(
        cls,
        graph: Any,
        *,
        node: str = "id",
        label_column: str | None = None,
        type_column: str | None = None,
        device: str = "auto",
        memory_limit: int | str | None = None,
    ) -> Graph:
        """Build a graph from one of NetworkX's. Attributes become properties.

        An undirected edge becomes one relationship, which `(a)--(b)` and algorithms follow
        either way.

        Args:
            graph: A graph of any of NetworkX's classes.
            node: The property that holds the nodes themselves.
            label_column: An attribute with each node's label, or list of labels.
            type_column: An attribute with each edge's type.
            device: As in `Graph`.
            memory_limit: As in `Graph`.
        """
        memory = open_backend(device).memory
        tables = other_graphs.of_networkx(graph, node, label_column, type_column, memory)
        return cls._from_tables(*tables, device, "error", memory_limit)

    @classmethod
    def from_graphistry(
        cls,
        graph: Any,
        *,
        label_column: str | None = None,
        type_column: str | None = None,
        device: str = "auto",
        dangling: Dangling = "error",
        memory_limit: int | str | None = None,
    ) -> Graph:
        """Build a graph from the frames and bindings of one of PyGraphistry's.

        Args:
            graph: A graph whose edges, and nodes if it has any, are bound.
            label_column: By default, labels are read from `label__X` and `labels` or `type`.
            type_column: By default `type`, if every edge has a string there.
            device: As in `Graph`.
            dangling: As in `Graph`.
            memory_limit: As in `Graph`.
        """
        memory = open_backend(device).memory
        tables = other_graphs.of_graphistry(graph, label_column, type_column, memory)
        return cls._from_tables(*tables, device, dangling, memory_limit)

    @classmethod
    def _from_tables(
        cls,
        frames: FrameSpec | None,
        nodes: list[Nodes],
        edges: list[Edges],
        device: str,
        dangling: Dangling,
        memory_limit: int | str | None,
    ) -> Graph:
        graph = cls(nodes, edges, device=device, dangling=dangling, memory_limit=memory_limit)
        graph._settings = replace(graph._settings, frames=frames)
        return graph

    def with_tables(
        self,
        nodes: Nodes | Sequence[Nodes] | Any = None,
        edges: Edges | Sequence[Edges] | Any = None,
        *,
        append: bool = False,
        dangling: Dangling | None = None,
    ) -> Graph:
        """A new snapshot with some tables replaced or appended to. This one stays as it is.

        The two share all other tables, and their compiled queries while the schema is the same.

        Args:
            nodes: Tables, each for the one with the same labels, or else a further one. A graph
                from `from_frames` also takes a bare frame, which stands for all its nodes.
            edges: Likewise, for the table with the same type.
            append: Add the rows to those that are there, instead of replacing them.
            dangling: As in `Graph`. By default, what this graph was built with.

        Raises:
            DataError: As in `Graph`, or an appended key or column clashes with what is there.
        """
        settings = replace(self._settings, dangling=dangling or self._settings.dangling)
        nodes, edges = (table_list(x) if _is_described(x) else x for x in (nodes, edges))
        if settings.frames and not (isinstance(nodes, list) and not nodes):
            settings = replace(settings, frames=replace(settings.frames, implies_nodes=False))
        drop = _drops(settings.dangling)
        with progress("Loading"):
            store = updated(self._store, settings.frames, nodes, edges, append, drop)
        return self._of_store(store, settings, self._procedures.copy())

    def update(
        self, text: str, params: Params | None = None, *, timeout: float | None = None
    ) -> Graph:
        """A new snapshot with the changes that a query ends in. This one stays as it is.

        Args:
            text: A read query, and then SET or REMOVE of properties or labels, CREATE or MERGE
                of relationships between matched nodes, or DELETE.
            params: As in `query`.
            timeout: Seconds for the read query.

        Raises:
            QueryError: As in `query`, or a property would get two values.
            DataError: No one type holds a property's new values and its other ones.
        """
        store = self._updater(text).run(params, timeout)
        return self._of_store(store, self._settings, self._procedures.copy())

    @classmethod
    def _of_store(cls, store: Store, settings: _Inherited, procedures: Procedures) -> Graph:
        graph = object.__new__(cls)
        graph._open(store, settings, procedures)
        return graph

    def save(self, folder: str | os.PathLike[str]) -> None:
        """Write it to a folder, for `Graph.open`. An earlier save there is replaced at the end.

        Raises:
            DataError: The folder holds something else, or a column holds Python objects.
        """
        with progress("Saving"):
            graph = saved.Saved(self._store, self._settings.dangling, self._settings.frames)
            saved.save(graph, Path(folder).expanduser())

    @classmethod
    def open(
        cls,
        path: str | os.PathLike[str],
        *,
        device: str = "auto",
        memory_limit: int | str | None = None,
    ) -> Graph:
        """Open a saved graph, or load a file with a whole graph or the files of a manifest.

        Args:
            path: The folder of a save; a file in GraphML, GEXF, GML, node-link JSON or Matrix
                Market; or a manifest or its folder.
            device: As in `Graph`.
            memory_limit: As in `Graph`.

        Raises:
            DataError: It is none of these, or is damaged, or is from a newer release.
        """
        return open_source(source_at(Path(path).expanduser()), device, memory_limit, cls)

    def __reduce__(self) -> tuple[Any, ...]:
        """Its tables and settings. Procedures are left behind, and a GPU becomes "auto"."""
        settings, device = self._settings, "cpu" if self.device == "cpu" else "auto"
        kept = settings.tuning.memory_limit, settings.dangling, settings.frames
        return _unpickled, (*taken_apart(self._store), device, *kept)

    @property
    def schema(self) -> Schema:
        """Its labels and types, each with a count and with its properties and their types."""
        return schema_of(self._store)

    def to_networkx(self) -> Any:
        """A `MultiDiGraph` of the keys, or a `MultiGraph` if all edges are undirected.

        Properties become attributes, beside `labels` and `type`.
        """
        return as_networkx(self._store)

    def to_graphistry(self) -> Any:
        """A PyGraphistry graph of pandas frames, with the columns `label__X` and `type`."""
        return as_graphistry(self._store)

    @property
    def device(self) -> str:
        """Where queries run: "cpu", or a GPU such as "cuda:0"."""
        return self._backend.name

    def close(self) -> None:
        """Release its tables, the compiled queries that no other graph uses, and scratch memory.

        Queries that are running finish, and later ones raise a ResourceError. Results stay
        readable, and keep the tables for as long as they live.
        """
        if (store := vars(self).get("_store")) is None:
            return
        drop_attributes(self)
        for planner in self._procedures.planners():
            drop_attributes(planner)
            planner.forget_plans()
        self._procedures.close()
        SHAPES.release_used_only_by(store)
        del store
        release_idle_memory(self._backend)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __repr__(self) -> str:
        if is_closed(self):
            return f"<Graph on {self.device}: closed>"
        edges = self._store.edge_count
        return f"<Graph on {self.device}: {self._store.node_count:,} nodes, {edges:,} edges>"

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
        return self._slot.call(run_text, self, text, params, timeout, strict, mode)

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
        return self._slot.call(run_tasks, self, tasks, timeout, mode)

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
        return self._slot.call(run_gfql, self, query, where, output, timeout, mode)

    @contextmanager
    def record(self, path: str | os.PathLike[str]) -> Iterator[None]:
        """Log every query of this graph, from all threads, for `graphreplay replay`.

        Each line has a query, its parameters, its time and a digest of its answer. Leaving the
        block waits for the queries that began or were submitted in it.

        Raises:
            FileExistsError: There is a file at `path` already.
        """
        with hooks.recording(self, path):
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
        with bounded_depth():
            if not isinstance(text, str):
                return self._gfql.explain(text, source)
            return statement_of(self._prepare(text)).explain(params, source)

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
            return statement_of(self._prepare(text)).profile(params, timeout)
        with bounded_depth():
            return self._gfql.profile(text, params, timeout)


def open_source(
    source: Source, device: str, memory_limit: int | str | None = None, class_: type[Graph] = Graph
) -> Graph:
    if isinstance(source, Manifest):
        return class_._from_tables(None, *source.read(), device, source.dangling, memory_limit)
    backend = open_backend(device)
    if isinstance(source, GraphFile):
        return class_._from_tables(*source.read(backend.memory), device, "error", memory_limit)
    tuning = current_tuning().within(bytes_in(memory_limit))
    graph = saved.open_saved(source.folder, backend.memory)
    settings = _Inherited(backend, tuning, graph.dangling, graph.frames)
    return class_._of_store(graph.store, settings, Procedures())


def _unpickled(
    nodes: Any, edges: Any, device: str, limit: int | None, dangling: Dangling, frames: Any
) -> Graph:
    settings = _Inherited(open_backend(device), current_tuning().within(limit), dangling, frames)
    return Graph._of_store(assembled(nodes, edges, settings.backend.memory), settings, Procedures())


def graph_of_part(part: Store, whole: Store, device: str) -> Graph:
    device = device if part.memory.is_gpu else "cpu"  # a pickled answer has left its GPU
    settings = _SETTINGS.get(whole) or _Inherited(open_backend(device), current_tuning(), "error")
    return Graph._of_store(part, settings, Procedures())


def run_text(
    graph: Graph, text: str, params: Params | None, timeout: float | None, strict: bool, mode: Mode
) -> Result:
    return statement_of(graph._prepare(text)).run(params, timeout, strict, mode)


def run_tasks(graph: Graph, tasks: Iterable[Any], timeout: float | None, mode: Mode) -> Results:
    return graph._tasks.run(tasks, timeout, mode)


def run_gfql(
    graph: Graph, query: Any, where: Any, output: str | None, timeout: float | None, mode: Mode
) -> Subgraph:
    with bounded_depth():
        return graph._gfql.run(query, where, output, timeout, is_stepped(mode))


def store_of(graph: Graph) -> Store:
    """For the rest of the package, as a `Graph` shows only what is meant for users."""
    return graph._store


def listener_slot(graph: Graph) -> ListenerSlot:
    return graph._slot


def is_closed(graph: Graph) -> bool:
    return "_store" not in vars(graph)


def _drops(dangling: Dangling) -> bool:
    if dangling not in ("error", "drop"):
        raise ValueError(f"dangling must be 'error' or 'drop', not {dangling!r}")
    return dangling == "drop"


def _is_described(tables: Any) -> bool:
    return tables is None or isinstance(tables, Nodes | Edges | list | tuple | Iterator)


def table_list(tables: Any) -> list[Any]:
    """One table where a list is expected is that table alone."""
    if tables is None:
        return []
    is_one = isinstance(tables, Nodes | Edges) or hasattr(tables, "shape") or is_file(tables)
    return [tables] if is_one else [*tables]
