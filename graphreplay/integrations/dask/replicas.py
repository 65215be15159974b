"""A graph's replica on each worker: loading it on first use, and letting it go."""

from __future__ import annotations

import asyncio
import threading
import uuid
import weakref
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from distributed import Client, Scheduler, SchedulerPlugin, WorkerPlugin, get_worker, worker_client

from graphreplay.api.graph import Graph, store_of
from graphreplay.common.errors import DataError, ResourceError, held_warnings
from graphreplay.integrations.dask.digests import digest_of
from graphreplay.integrations.dask.load_spec import LoadSpec

_CLOSED = "the graph is closed"


@dataclass(frozen=True)
class Replica:
    graph: Graph
    digest: str
    warnings: list[str]


class ReplicaPlugin(WorkerPlugin):
    """As a plugin it reaches every worker, also one that joins or restarts.

    Dask's own memory would not do: it spills results, and drops their spare copies.
    """

    def __init__(self, spec: LoadSpec) -> None:
        self._state: LoadSpec | Replica = spec

    def setup(self, worker: Any) -> None:
        self._fetching, self._loading = threading.Lock(), threading.Lock()

    async def teardown(self, worker: Any) -> None:
        if isinstance(state := self._state, Replica):
            await asyncio.to_thread(state.graph.close)

    def loaded(self) -> Replica:
        if isinstance(state := self._state, LoadSpec) and state.needs_cluster:
            # A frame may have to be computed again, perhaps here. So all who wait for it give
            # up their threads, which `worker_client` does.
            with worker_client() as client, self._fetching:
                if isinstance(state := self._state, LoadSpec) and state.needs_cluster:
                    self._state = state.fetched(client)
        with self._loading:
            if isinstance(self._state, LoadSpec):
                with held_warnings() as warnings:
                    graph = self._state.load()
                self._state = Replica(graph, digest_of(store_of(graph)), warnings)
            return self._state


@dataclass(frozen=True)
class ReplicaHandle:
    """How a task finds its worker's replica."""

    name: str
    digest: str | None = None
    """That of the first replicas, once they are loaded."""

    def resolve(self) -> Replica:
        if not isinstance(plugin := get_worker().plugins.get(self.name), ReplicaPlugin):
            raise ResourceError(_CLOSED)
        loaded = plugin.loaded()
        if self.digest not in (None, loaded.digest):
            raise different_rows_error(get_worker().address)
        return loaded


def different_rows_error(worker: str) -> DataError:
    return DataError(
        f"The worker {worker} read other rows than the graph was built from. Its files must be "
        "the same everywhere and stay so, and its Dask frames must give the same rows each time."
    )


class _CleanupPlugin(SchedulerPlugin):
    """Removes the replicas of a client that has gone without closing its graphs."""

    name, idempotent = "graphreplay-cleanup", True

    def remove_client(self, scheduler: Scheduler, client: str) -> None:
        for name in [name for name in scheduler.worker_plugins if name.startswith(_prefix(client))]:
            scheduler.loop.add_callback(_unregister, scheduler.unregister_worker_plugin, None, name)


def _prefix(client: str) -> str:
    return f"graphreplay-{client}-"


async def _unregister(call: Any, *arguments: Any) -> None:
    with suppress(OSError, ValueError, KeyError):  # a worker, or the plugin, has gone already
        await call(*arguments)


class Lease:
    """The client's hold on the replicas of one graph, which last no longer than it does."""

    def __init__(self, spec: LoadSpec, client: Client) -> None:
        self._client, self._handle = client, ReplicaHandle(_prefix(client.id) + uuid.uuid4().hex)
        # It also holds the load spec, without which the cluster would forget the frames.
        self._release = weakref.finalize(self, _unregister_later, client, self._handle.name, spec)
        self._release.atexit = False
        client.register_plugin(_CleanupPlugin())
        client.register_plugin(ReplicaPlugin(spec), name=self._handle.name)

    @property
    def is_open(self) -> bool:
        return self._release.alive

    @property
    def handle(self) -> ReplicaHandle:
        if not self.is_open:
            raise ResourceError(_CLOSED)
        return self._handle

    def pin_digest(self, digest: str) -> None:
        self._handle = ReplicaHandle(self._handle.name, digest)

    def share_with(self, owner: object) -> None:
        """Keep the replicas for as long as `owner` lives, unless they are freed on purpose."""
        weakref.finalize(owner, id, self)  # a finalizer holds its arguments until it is called

    def end(self) -> None:
        client = self._client
        if self._release.detach() and client.status == "running":
            client.sync(_unregister, client.unregister_worker_plugin, self._handle.name)


def _unregister_later(client: Client, name: str, spec: LoadSpec) -> None:
    """The garbage collector may call this on any thread, so it must not wait for the client's."""
    if client.status == "running" and client.loop:
        client.loop.add_callback(_unregister, client.unregister_worker_plugin, name)
