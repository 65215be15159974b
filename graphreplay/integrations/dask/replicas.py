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
class Loaded:
    graph: Graph
    digest: str
    warnings: list[str]


class Replica(WorkerPlugin):
    """As a plugin it reaches every worker, also one that joins or restarts.

    Dask's own memory would not do: it spills results, and drops their spare copies.
    """

    def __init__(self, recipe: LoadSpec) -> None:
        self._state: LoadSpec | Loaded = recipe

    def setup(self, worker: Any) -> None:
        self._fetching, self._loading = threading.Lock(), threading.Lock()

    async def teardown(self, worker: Any) -> None:
        if isinstance(state := self._state, Loaded):
            await asyncio.to_thread(state.graph.close)

    def loaded(self) -> Loaded:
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
                self._state = Loaded(graph, digest_of(store_of(graph)), warnings)
            return self._state


@dataclass(frozen=True)
class Ticket:
    """What a task shows for its worker's replica."""

    name: str
    digest: str | None = None
    """That of the first replicas, once they are loaded."""

    def redeem(self) -> Loaded:
        if not isinstance(replica := get_worker().plugins.get(self.name), Replica):
            raise ResourceError(_CLOSED)
        loaded = replica.loaded()
        if self.digest not in (None, loaded.digest):
            raise other_rows(get_worker().address)
        return loaded


def other_rows(worker: str) -> DataError:
    return DataError(
        f"The worker {worker} read other rows than the graph was built from. Its files must be "
        "the same everywhere and stay so, and its Dask frames must give the same rows each time."
    )


class _Janitor(SchedulerPlugin):
    """Removes the replicas of a client that has gone without closing its graphs."""

    name, idempotent = "graphreplay-janitor", True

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

    def __init__(self, recipe: LoadSpec, client: Client) -> None:
        self._client, self._ticket = client, Ticket(_prefix(client.id) + uuid.uuid4().hex)
        # It also holds the recipe, without which the cluster would forget the frames.
        self._release = weakref.finalize(self, _soon, client, self._ticket.name, recipe)
        self._release.atexit = False
        client.register_plugin(_Janitor())
        client.register_plugin(Replica(recipe), name=self._ticket.name)

    @property
    def is_open(self) -> bool:
        return self._release.alive

    @property
    def ticket(self) -> Ticket:
        if not self.is_open:
            raise ResourceError(_CLOSED)
        return self._ticket

    def hold_to(self, digest: str) -> None:
        self._ticket = Ticket(self._ticket.name, digest)

    def share_with(self, owner: object) -> None:
        """Keep the replicas for as long as `owner` lives, unless they are freed on purpose."""
        weakref.finalize(owner, id, self)  # a finalizer holds its arguments until it is called

    def end(self) -> None:
        client = self._client
        if self._release.detach() and client.status == "running":
            client.sync(_unregister, client.unregister_worker_plugin, self._ticket.name)


def _soon(client: Client, name: str, recipe: LoadSpec) -> None:
    """The garbage collector may call this on any thread, so it must not wait for the client's."""
    if client.status == "running" and client.loop:
        client.loop.add_callback(_unregister, client.unregister_worker_plugin, name)
