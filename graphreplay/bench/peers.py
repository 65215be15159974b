"""Other engines, each given its best chance at the same questions."""

from __future__ import annotations

import warnings
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, Protocol

from graphreplay.bench.generators import EdgeList
from graphreplay.bench.hardware import cores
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


class Ladybug:
    def __init__(self, edges: EdgeList) -> None:
        import ladybug

        self.version: str = ladybug.__version__
        self._database = ladybug.Database(":memory:")
        self._connections = {
            threads: ladybug.Connection(self._database, num_threads=threads)
            for threads in sorted({1, min(2, cores()), min(4, cores()), cores()})
        }
        loader = self._connections[cores()]
        loader.execute("CREATE NODE TABLE N(id INT64 PRIMARY KEY)")
        loader.execute("CREATE REL TABLE E(FROM N TO N)")
        for name, table in zip("NE", edges.tables(), strict=True):
            loader.execute(f"COPY {name} FROM $rows", {"rows": table})

    def ways(self, texts: Sequence[str]) -> Iterator[Way]:
        for text in texts:
            for threads, connection in self._connections.items():
                # Since 0.22 at least, `execute` keeps a prepared statement for each text and
                # `prepare` is deprecated. Either can be the faster.
                with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
                    statements = {"prepare()": connection.prepare(text), "statement cache": text}
                for how, statement in statements.items():
                    call = partial(self._rows, connection, statement)
                    yield Way(text, f"threads={threads}, {how}", call)

    def close(self) -> None:
        for connection in self._connections.values():
            connection.close()
        self._database.close()

    @staticmethod
    def _rows(connection: Any, statement: Any, params: dict[str, int]) -> Any:
        # For answers of this size, going through Arrow is many times slower.
        return connection.execute(statement, params).get_all()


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
