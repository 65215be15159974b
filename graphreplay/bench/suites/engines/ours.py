"""This engine, through its public interface."""

from __future__ import annotations

from collections.abc import Sequence

import graphreplay
from graphreplay.api.statement import Mode
from graphreplay.bench.social.network import Network
from graphreplay.bench.suites.definitions import SuiteQuery
from graphreplay.bench.suites.engines.base import Ask, Engine


class Ours(Engine):
    refusals = (graphreplay.QueryError,)
    compile_seconds = 60

    def __init__(self, network: Network, memory: int, *, device: str, mode: Mode) -> None:
        self.version = graphreplay.__version__
        self._graph = network.load(device)
        self._mode = mode

    def texts(self, query: SuiteQuery) -> Sequence[str]:
        return [query.text]

    def asker(self, text: str, settings: str, timeout: float) -> Ask:
        # So that the first call is that of a new shape. The process has a disk cache of its own.
        graphreplay.cache.clear(disk=True)
        query, mode = self._graph.query, self._mode
        return lambda params: query(text, params, timeout=timeout, mode=mode).rows()
