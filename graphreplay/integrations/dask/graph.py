"""The client's handle on a replicated graph."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any, NamedTuple, Self, overload

from distributed import Client, get_client, get_worker

from graphreplay.api.graph import Dangling, store_of, table_list
from graphreplay.api.statement import Params
from graphreplay.common.errors import warn
from graphreplay.integrations.dask import aggregates, batches, load_spec
from graphreplay.integrations.dask.jobs import Cluster
from graphreplay.integrations.dask.replicas import Lease, ReplicaHandle, different_rows_error
from graphreplay.io.tables import Edges, Nodes
from graphreplay.results.batch import Results
from graphreplay.results.result import Result
from graphreplay.runtime.parameter_sets import snapshot

if TYPE_CHECKING:
    import dask.dataframe as dd


class Graph:
    """A graph with a whole replica on each worker of a Dask cluster. Threads may share one.

    It returns once the present workers have loaded theirs. One that joins later loads on first use.

    Args:
        nodes: As in `graphreplay.Graph`. A table may also be a Dask dataframe, and a path must
            lead to the same file on every worker.
        edges: Likewise.
        client: By default, the current one.
        device: As in `graphreplay.Graph`, on each worker.
        dangling: As in `graphreplay.Graph`.
        memory_limit: As in `graphreplay.Graph`, on each worker.

    Raises:
        DataError: As in `graphreplay.Graph`, or two workers read different rows.
        ResourceError: As in `graphreplay.Graph`.
    """

    def __init__(
        self,
        nodes: Iterable[Nodes] = (),
        edges: Iterable[Edges] = (),
        *,
        client: Client | None = None,
        device: str = "auto",
        dangling: Dangling = "error",
        memory_limit: int | str | None = None,
    ) -> None:
        client = _chosen(client)
        options = {"device": device, "dangling": dangling, "memory_limit": memory_limit}
        self._open(
            load_spec.of_tables(table_list(nodes), table_list(edges), options, client), client
        )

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
        client: Client | None = None,
        device: str = "auto",
        dangling: Dangling = "error",
        memory_limit: int | str | None = None,
    ) -> Self:
        """Build a graph from one table of nodes and one of edges.

        The arguments are those of `graphreplay.Graph.from_frames`, and `client`.
        """
        options = {
            "node": node,
            "source": source,
            "target": target,
            "label_column": label_column,
            "type_column": type_column,
            "device": device,
            "dangling": dangling,
            "memory_limit": memory_limit,
        }
        graph, client = object.__new__(cls), _chosen(client)
        graph._open(load_spec.of_frames(nodes, edges, options, client), client)
        return graph

    def _open(self, spec: load_spec.LoadSpec, client: Client) -> None:
        self._cluster = Cluster(client, Lease(spec, client))
        lease = self._cluster.lease
        handle = lease.handle
        try:
            loads = [
                client.submit(_load, handle, workers=worker, allow_other_workers=True, pure=False)
                for worker in client.nthreads()
            ]
            first, *others = client.gather(loads or [client.submit(_load, handle, pure=False)])
            for other in others:
                if other.digest != first.digest:
                    raise different_rows_error(other.worker)
            lease.pin_digest(first.digest)
            self._size = first.size
            for message in first.warnings:
                warn(message)
        except BaseException:
            self.close()
            raise

    def __repr__(self) -> str:
        return f"<Graph on Dask{'' if self._cluster.lease.is_open else ', closed'}: {self._size}>"

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        """Free the replicas. So does dropping the graph and its lazy answers, or its client."""
        self._cluster.lease.end()

    def query(
        self,
        text: str,
        params: Params | None = None,
        *,
        timeout: float | None = None,
        strict: bool = False,
        split: bool = True,
    ) -> Result:
        """Run a Cypher query on one worker, or on all if it is an aggregate that can be split.

        Args:
            text: The query.
            params: The values of its `$parameters`.
            timeout: Seconds for the query, or for each of its parts.
            strict: As in `graphreplay.Graph.query`.
            split: False keeps it on one worker, which is quicker for a short query.

        Raises:
            QueryError: As in `graphreplay.Graph.query`.
        """
        return aggregates.query(self._cluster, text, params, timeout, strict, split)

    def explain(self, text: str, params: Params | None = None) -> str:
        """Say whether `query` would split it or why not, and then give its plan as a whole."""
        cluster = self._cluster
        return str(cluster.ask(aggregates.explain, text, snapshot(params), cluster.size()))

    @overload
    def many(  # type: ignore[overload-overlap]
        self,
        text: str,
        params: dd.DataFrame,
        *,
        timeout: float | None = ...,
        error_column: str | None = ...,
    ) -> dd.DataFrame: ...
    @overload
    def many(self, text: str, params: object, *, timeout: float | None = ...) -> Results: ...
    def many(
        self,
        text: str,
        params: Any,
        *,
        timeout: float | None = None,
        error_column: str | None = None,
    ) -> Results | dd.DataFrame:
        """Run a query for many sets of parameters, shared out among the workers.

        Args:
            text: The query.
            params: As in `Prepared.many`, or a Dask dataframe with a column for each parameter.
            timeout: Seconds for each piece of the batch, or each partition.
            error_column: For a Dask dataframe: give each set that fails one row, with its
                message in this column, instead of raising its error.

        Returns:
            The Results; or for a Dask dataframe a lazy one, like `Results.to_pandas()`.
        """
        if load_spec.is_dask_frame(params):
            from graphreplay.integrations.dask import frames

            return frames.many(self._cluster, text, params, timeout, error_column)
        if error_column is not None:
            raise ValueError("error_column is for a Dask dataframe; Results has `failures`")
        return batches.many(self._cluster, text, params, timeout)

    def run_all(
        self, tasks: Iterable[tuple[str, Params | None]], *, timeout: float | None = None
    ) -> Results:
        """Run different queries, shared out among the workers.

        Args:
            tasks: Pairs of a query's text and its parameters.
            timeout: Seconds for each piece of them.
        """
        return batches.run_all(self._cluster, tasks, timeout)


def _chosen(client: Client | None) -> Client:
    client = client or get_client()
    if client.asynchronous:
        raise ValueError("the client must not be asynchronous")
    return client


class _ReplicaStatus(NamedTuple):
    worker: str
    digest: str
    size: str
    warnings: list[str]


def _load(handle: ReplicaHandle) -> _ReplicaStatus:
    loaded = handle.resolve()
    store = store_of(loaded.graph)
    size = f"{store.node_count:,} nodes, {store.edge_count:,} edges"
    return _ReplicaStatus(get_worker().address, loaded.digest, size, loaded.warnings)
