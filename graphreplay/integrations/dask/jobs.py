"""Work for whichever worker Dask picks.

A job changes nothing but caches, and every replica answers it alike. So Dask may run it again
after a worker has died, and the client takes one answer for each job.
"""

from __future__ import annotations

import pickle
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from distributed import Client, Future, as_completed

from graphreplay.common.errors import held_warnings, warn
from graphreplay.integrations.dask.replicas import Lease, ReplicaHandle


class Job:
    """Calls `work` with a replica, `arguments`, and the results of any tasks that it follows.

    It is no tuple or dataclass, in which Dask would take users' values for keys and for tasks.
    """

    def __init__(self, handle: ReplicaHandle, work: Callable[..., Any], *arguments: Any) -> None:
        self._handle, self._work, self._arguments = handle, work, arguments

    def __call__(self, *inputs: Any) -> Any:
        return self._work(self._handle.resolve().graph, *self._arguments, *inputs)

    def reply(self, *inputs: Any) -> Reply:
        """The same, in a form for the client."""
        with held_warnings() as warnings:
            value = self(*inputs)
        return Reply(pickle.dumps(value), warnings)


@dataclass(frozen=True)
class Reply:
    result: bytes
    """Pickled by the job, so that a worker holds no answer on its GPU."""
    warnings: list[str]


@dataclass(frozen=True)
class Cluster:
    """The workers, as one graph sees them."""

    client: Client
    lease: Lease

    def job(self, work: Callable[..., Any], *arguments: Any) -> Job:
        return Job(self.lease.handle, work, *arguments)

    def size(self) -> int:
        return max(1, len(self.client.nthreads()))

    def start(self, jobs: Sequence[Job]) -> list[Future[Any]]:
        """Their results stay on the workers, as `inputs` for another job."""
        return list(self.client.map(Job.__call__, jobs, key="graphreplay-part", pure=False))

    def ask(
        self, work: Callable[..., Any], *arguments: Any, inputs: Sequence[Future[Any]] = ()
    ) -> Any:
        job = self.job(work, *arguments)
        return self._answers([self.client.submit(Job.reply, job, *inputs, pure=False)])[0]

    def ask_all(self, jobs: Sequence[Job]) -> list[Any]:
        return self._answers(self.client.map(Job.reply, jobs, key="graphreplay-piece", pure=False))

    def _answers(self, futures: list[Future[Any]]) -> list[Any]:
        try:
            # An interrupted `gather` would log a traceback for each future that is released.
            for future in as_completed(futures, loop=self.client.loop):
                if future.status == "error":
                    future.result()
            replies: list[Reply] = self.client.gather(futures)
        finally:
            for future in futures:  # a traceback would keep them, and the rest would run on
                future.release()
        for message in dict.fromkeys(message for reply in replies for message in reply.warnings):
            warn(message)
        return [pickle.loads(reply.result) for reply in replies]
