"""Who takes part in a run."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from enum import StrEnum
from functools import partial

from graphreplay.api.statement import Mode
from graphreplay.bench.social.network import Network
from graphreplay.bench.suites.engines.base import Engine
from graphreplay.bench.suites.engines.duckdb import DuckDB
from graphreplay.bench.suites.engines.grafeo import Grafeo
from graphreplay.bench.suites.engines.graphistry import Graphistry
from graphreplay.bench.suites.engines.ladybug import Ladybug
from graphreplay.bench.suites.engines.ours import Ours

OURS = "graphreplay"

Load = Callable[[Network, int], Engine]
"""Makes an engine, given the network and the bytes of memory that it may use."""


class PeerName(StrEnum):
    LADYBUG = "ladybug"
    GRAFEO = "grafeo"
    DUCKDB = "duckdb"
    GRAPHISTRY = "graphistry"
    CUDF = "cudf"


@dataclass(frozen=True, slots=True)
class Contender:
    """One column of the results, which holds the best of its setups for each query."""

    name: str
    family: str
    """Contenders of one family share code, so they do not confirm each other's answers."""
    setups: dict[str, Load]
    needs: tuple[str, ...] = ()
    """The modules that must be installed."""
    on_gpu: bool = False
    dialect: str | None = None
    """If it has no Cypher, it is asked only the queries that have a text in this."""


_PEERS = (
    Contender(
        "ladybug",
        "ladybug",
        {
            "one message table": partial(Ladybug, merged=True),
            "two message tables": partial(Ladybug, merged=False),
        },
        needs=("ladybug",),
    ),
    Contender("grafeo", "grafeo", {"in memory": Grafeo}, needs=("grafeo",)),
    Contender("duckdb", "duckdb", {"in memory": DuckDB}, needs=("duckdb",), dialect="duckdb"),
    Contender(
        "graphistry",
        "graphistry",
        {
            "Polars": partial(Graphistry, frames="polars"),
            "pandas": partial(Graphistry, frames="pandas"),
        },
        needs=("graphistry",),
    ),
    Contender(
        "cudf",
        "graphistry",
        {"cuDF": partial(Graphistry, frames="cudf")},
        needs=("graphistry", "cudf"),
        on_gpu=True,
    ),
)


def contenders(device: str, peers: Iterable[PeerName] | None) -> list[Contender]:
    """Ours first, and then these peers, or with None all that suit the device."""
    on_gpu = device != "cpu"
    ours = [_ours("gpu", device, "replay")] if on_gpu else []
    ours += [_ours("cpu", "cpu", "replay"), _ours("stepped", device, "stepped")]
    if peers is None:
        return ours + [peer for peer in _PEERS if on_gpu or not peer.on_gpu]
    chosen = set(peers)
    return ours + [peer for peer in _PEERS if peer.name in chosen]


def _ours(name: str, device: str, mode: Mode) -> Contender:
    setups: dict[str, Load] = {f"{mode} on {device}": partial(Ours, device=device, mode=mode)}
    return Contender(name, OURS, setups, on_gpu=device != "cpu")
