"""The engines that are timed, by the names of their columns in the results."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from graphreplay.bench.engines.arrays import ArrayAdapter
from graphreplay.bench.engines.base import EngineAdapter
from graphreplay.bench.engines.duckdb import DuckDBAdapter
from graphreplay.bench.engines.grafeo import GrafeoAdapter
from graphreplay.bench.engines.graphistry import GraphistryAdapter, TransparentAdapter
from graphreplay.bench.engines.igraph import IgraphAdapter
from graphreplay.bench.engines.ladybug import LadybugAdapter
from graphreplay.bench.engines.ours import GraphreplayAdapter, LoopAdapter
from graphreplay.bench.workloads import SOCIAL, Workload

OURS = "graphreplay"
PEERS = ("ladybug", "grafeo", "duckdb", "graphistry", "cudf", "igraph")
"""Those that `--peer` chooses among."""
ON_GPU = frozenset({"gpu", "gpu-disk", "gpu-loop", "cupy", "cudf"})


@dataclass(frozen=True, slots=True)
class EngineSetup:
    """One way to load an engine. Its column holds the best of all that have its name."""

    name: str
    make: Callable[[], EngineAdapter]
    needs: tuple[str, ...] = ()
    """The modules that must be installed."""
    variant: str = ""

    @property
    def title(self) -> str:
        return f"{self.name} ({self.variant})" if self.variant else self.name


def family(engine: str) -> str:
    """Engines of one family share code, so they do not confirm each other's answers."""
    if engine.startswith(("gpu", "cpu", "stepped")):
        return OURS
    return {"cupy": "numpy", "pandas": "graphistry", "cudf": "graphistry"}.get(engine, engine)


def setups(workload: Workload, device: str) -> list[EngineSetup]:
    """All that could be asked a workload of this kind on this device, ours first."""
    every = _for_gfql(device) if workload.call == "gfql" else _for_cypher(workload, device)
    return [setup for setup in every if device != "cpu" or setup.name not in ON_GPU]


def _for_gfql(device: str) -> list[EngineSetup]:
    needs = ("graphistry", "pandas")
    return [
        EngineSetup("gpu", partial(TransparentAdapter, device), needs),
        EngineSetup("cpu", partial(TransparentAdapter, "cpu"), needs),
        EngineSetup("pandas", partial(GraphistryAdapter, "pandas", ["not indexed"]), needs),
        _graphistry("polars"),
        EngineSetup(
            "graphistry", partial(GraphistryAdapter, "pandas", ["indexed"]), needs, "pandas"
        ),
    ]


def _for_cypher(workload: Workload, device: str) -> list[EngineSetup]:
    schemas = {"one message table": True, "two message tables": False}
    return [
        EngineSetup("gpu", partial(GraphreplayAdapter, device)),
        EngineSetup("cpu", partial(GraphreplayAdapter, "cpu")),
        EngineSetup("stepped", partial(GraphreplayAdapter, device, "stepped")),
        # A second process finds the kernels of the first on disk.
        EngineSetup("gpu-disk", partial(GraphreplayAdapter, device)),
        EngineSetup("cpu-disk", partial(GraphreplayAdapter, "cpu")),
        EngineSetup("gpu-loop", partial(LoopAdapter, device)),
        EngineSetup("cpu-loop", partial(LoopAdapter, "cpu")),
        EngineSetup("cupy", partial(ArrayAdapter, "cupy")),
        EngineSetup("numpy", partial(ArrayAdapter, "numpy")),
        EngineSetup("duckdb", DuckDBAdapter, ("duckdb",)),
        EngineSetup("igraph", IgraphAdapter, ("igraph",)),
        *(
            EngineSetup("ladybug", partial(LadybugAdapter, merged), ("ladybug",), schema)
            for schema, merged in (schemas if workload.graph == SOCIAL else {"": False}).items()
        ),
        EngineSetup("grafeo", GrafeoAdapter, ("grafeo",)),
        _graphistry("polars"),
        _graphistry("pandas"),
        _graphistry("cudf", name="cudf"),
    ]


def _graphistry(frames: str, name: str = "graphistry") -> EngineSetup:
    make = partial(GraphistryAdapter, frames, ["indexed", "not indexed"])
    return EngineSetup(name, make, ("graphistry", "pandas", frames), frames)
