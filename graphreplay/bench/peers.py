"""Other engines, each given its best chance at the same questions."""

from __future__ import annotations

import math
import warnings
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import product
from typing import Any, Protocol

from graphreplay.bench.generators import EdgeList
from graphreplay.bench.hardware import thread_counts
from graphreplay.bench.timing import Budget, Case, Timing, measure


@dataclass(frozen=True, slots=True)
class Way:
    """One way to ask a peer a question."""

    query: str
    settings: str
    call: Callable[[Any], Any]
    """From parameters to all rows, as Python values."""


class Peer(Protocol):
    """An engine with a graph loaded. Making one raises ImportError if it is not installed."""

    version: str

    def ways(self, texts: Sequence[str]) -> Iterator[Way]: ...
    def close(self) -> None: ...


class LadybugDatabase:
    """An empty database in memory, and the settings with which it can be asked."""

    def __init__(self, buffer_pool_size: int = 0) -> None:
        import ladybug

        self.version: str = ladybug.__version__
        self._database = ladybug.Database(":memory:", buffer_pool_size=buffer_pool_size)
        self._connections = [
            ladybug.Connection(self._database, num_threads=threads) for threads in thread_counts()
        ]
        # Since 0.22 at least, `execute` keeps a prepared statement for each text and `prepare` is
        # deprecated. Either can be the faster.
        self._settings = {
            f"threads={threads}, {how}": (connection, prepares)
            for how, prepares in (("statement cache", False), ("prepare()", True))
            for threads, connection in zip(thread_counts(), self._connections, strict=True)
        }
        self.settings = list(self._settings)

    def execute(self, statement: str, **params: Any) -> None:
        self._connections[0].execute(statement, params)

    def asker(self, text: str, settings: str, timeout: float = 0) -> Callable[[Any], Any]:
        """A function from parameters to rows. A timeout of 0 is none."""
        connection, prepares = self._settings[settings]
        connection.set_query_timeout(math.ceil(timeout * 1000))
        with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
            statement = connection.prepare(text) if prepares else text
        # For answers of this size, going through Arrow is many times slower.
        return lambda params: connection.execute(statement, params).get_all()

    def close(self) -> None:
        for connection in self._connections:
            connection.close()
        self._database.close()


class Ladybug(LadybugDatabase):
    def __init__(self, edges: EdgeList) -> None:
        super().__init__()
        self.execute("CREATE NODE TABLE N(id INT64 PRIMARY KEY)")
        self.execute("CREATE REL TABLE E(FROM N TO N)")
        for name, table in zip("NE", edges.tables(), strict=True):
            self.execute(f"COPY {name} FROM $rows", rows=table)

    def ways(self, texts: Sequence[str]) -> Iterator[Way]:
        for text, settings in product(texts, self.settings):
            yield Way(text, settings, self.asker(text, settings))


PEERS: dict[str, Callable[[EdgeList], Peer]] = {"ladybug": Ladybug}

_FINALISTS = 3


def best_of(
    who: str, ways: Sequence[Way], cases: Sequence[Case], budget: Budget
) -> tuple[Way, Timing]:
    """Try each way briefly, then time the most promising in full and keep the fastest."""

    def timed(way: Way, limit: Budget) -> Timing:
        return measure(f"{who} ({way.query}; {way.settings})", way.call, cases, limit)

    brief = Budget(budget.calls // 8, budget.seconds / 20, budget.warm_up_seconds / 20)
    finalists = sorted(ways, key=lambda way: timed(way, brief).median_us)[:_FINALISTS]
    return min(((way, timed(way, budget)) for way in finalists), key=lambda run: run[1].median_us)
