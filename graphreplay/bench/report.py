"""The figures of one run. `--json` writes these records field for field."""

from __future__ import annotations

import json
from dataclasses import asdict, dataclass, field

from graphreplay.bench.timing import Timing


@dataclass(frozen=True, slots=True)
class GraphFigures:
    name: str
    nodes: int
    edges: int
    load_seconds: float


@dataclass(frozen=True, slots=True)
class PeerFigures:
    """A peer at its best, and how it was asked."""

    peer: str
    version: str
    query: str
    settings: str
    timing: Timing
    target_speedup: float | None


@dataclass(frozen=True, slots=True)
class ArrayFigures:
    """The same question, answered one array operation at a time."""

    library: str
    timing: Timing


@dataclass(frozen=True, slots=True)
class WarmFigures:
    name: str
    query: str
    batch: int | None
    median_answer_size: int
    replay: Timing
    stepped: Timing
    target_us: float | None
    peers: list[PeerFigures]
    arrays: ArrayFigures | None = None


@dataclass(frozen=True, slots=True)
class ColdFigures:
    name: str
    query: str
    compiled_us: float
    from_disk_us: float
    compiled_target_us: float | None
    from_disk_target_us: float | None


@dataclass(frozen=True, slots=True)
class GfqlFigures:
    name: str
    query: str
    version: str
    """PyGraphistry's."""
    median_answer_edges: int
    accelerated: Timing
    settings: dict[str, Timing]
    """PyGraphistry alone, in each setting. "pandas" is the graph that was accelerated."""
    best: str
    target_speedup: float | None


@dataclass(frozen=True, slots=True)
class FallbackFigures:
    name: str
    query: str
    reasons: list[str]
    plain: Timing
    patched: Timing
    target_overhead: float | None
    """A fraction of the plain time."""


@dataclass(frozen=True, slots=True)
class ThroughputFigures:
    name: str
    median_us: float
    baseline: str | None
    baseline_us: float | None
    target_us: float | None
    target_speedup: float | None


@dataclass(frozen=True, slots=True)
class GrowthFigures:
    name: str
    edges: int
    """Of the smaller graph."""
    copies: int
    small: Timing
    large: Timing
    target_ratio: float | None


@dataclass(frozen=True, slots=True)
class LoadingFigures:
    name: str
    edges: int
    seconds: float
    bytes_per_edge: float
    target_seconds: float | None
    target_bytes: float | None


@dataclass(slots=True)
class Report:
    """A target is None where it does not apply: on quick graphs, or a GPU's on the CPU."""

    version: str
    device: str
    hardware: str
    quick: bool
    graphs: list[GraphFigures] = field(default_factory=list)
    warm: list[WarmFigures] = field(default_factory=list)
    cold: list[ColdFigures] = field(default_factory=list)
    skipped: list[str] = field(default_factory=list)
    gfql: list[GfqlFigures] = field(default_factory=list)
    fallbacks: list[FallbackFigures] = field(default_factory=list)
    throughput: list[ThroughputFigures] = field(default_factory=list)
    growth: list[GrowthFigures] = field(default_factory=list)
    loading: list[LoadingFigures] = field(default_factory=list)

    def to_json(self) -> str:
        return json.dumps(asdict(self), indent=2) + "\n"
