"""What is measured, as data: graphs, questions, and the targets for each pair of them."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from enum import Enum, auto
from functools import partial

from graphreplay.bench.arrays import ArrayGraph
from graphreplay.bench.generators import EdgeList, grid, rmat, uniform
from graphreplay.bench.reference import Reference, Rows


@dataclass(frozen=True, slots=True)
class Dataset:
    name: str
    full: Callable[[], EdgeList]
    small: Callable[[], EdgeList]

    def generate(self, quick: bool) -> EdgeList:
        return self.small() if quick else self.full()


@dataclass(frozen=True, slots=True)
class Question:
    """A query about the start node `$id`."""

    text: str
    answer: Callable[[Reference, int], Rows]
    by_arrays: Callable[[ArrayGraph, int], Rows]
    size: Callable[[Rows], int]
    """How many nodes an answer lists or counts."""


@dataclass(frozen=True, slots=True)
class Rival:
    """A peer to time beside the CPU backend."""

    peer: str
    texts: tuple[str, ...]
    """Ways to ask the question in its dialect. They all give the same answer."""
    target_speedup: float


@dataclass(frozen=True, slots=True)
class Warm:
    """One question, asked again and again of a shape that is compiled already."""

    name: str
    dataset: Dataset
    question: Question
    starts: int
    """How many start nodes to cycle through. Few where the reference is costly."""
    gpu_target_us: float | None = None
    rivals: tuple[Rival, ...] = ()
    batch: int | None = None
    """How many start nodes each call gives to `many`; None for one to `query`."""


@dataclass(frozen=True, slots=True)
class Cold:
    """The first run of a question in a process, with an empty disk cache and with a filled one."""

    name: str
    dataset: Dataset
    question: Question
    compiled_target_us: float = 1_500_000
    from_disk_target_us: float = 50_000


@dataclass(frozen=True, slots=True)
class Chain:
    """A GFQL chain that goes forward from the start node `seed`."""

    hops: tuple[int, ...]
    """The depth of each edge step."""
    score_below: float | None = None
    """A further condition on the start node."""

    @property
    def text(self) -> str:
        score = "" if self.score_below is None else f", 'score': lt({self.score_below})"
        depths = ("" if hops == 1 else f"hops={hops}" for hops in self.hops)
        steps = "".join(f", e_forward({depth}), n()" for depth in depths)
        return f"g.gfql([n({{'id': seed{score}}}){steps}])"


@dataclass(frozen=True, slots=True)
class Gfql:
    """A PyGraphistry call in transparent mode, against PyGraphistry's best CPU setting."""

    name: str
    dataset: Dataset
    chain: Chain
    starts: int
    """How many calls each side makes, each from another start node."""
    target_speedup: float
    target_on_cpu: bool = True


@dataclass(frozen=True, slots=True)
class Fallback:
    """A call that transparent mode leaves to PyGraphistry, against the same call without it."""

    name: str
    dataset: Dataset
    chain: Chain
    indexed: bool = False
    starts: int = 1024
    target_overhead: float = 0.05


class Job(Enum):
    TWO_HOPS = auto()
    MIXED = auto()
    DISTANCES = auto()
    PAGERANK = auto()
    PAGERANK_ITERATION = auto()


@dataclass(frozen=True, slots=True)
class Throughput:
    """Much work in one launch."""

    name: str
    dataset: Dataset
    job: Job
    gpu_target_us: float | None = None
    gpu_target_speedup: float | None = None


@dataclass(frozen=True, slots=True)
class Growth:
    """The same seeded work on a graph, and on one that is `copies` times as large."""

    name: str
    dataset: Dataset
    question: Question
    starts: int = 1024
    copies: int = 10
    target_ratio: float = 1.3


@dataclass(frozen=True, slots=True)
class Loading:
    """Loading a uniform graph from Arrow, indexes included."""

    name: str
    gpu_edges: int = 100_000_000
    cpu_edges: int = 10_000_000
    quick_edges: int = 100_000
    gpu_target_seconds: float = 3
    gpu_target_bytes: float = 24
    """For each edge, besides properties."""


Workload = Warm | Cold | Gfql | Fallback | Throughput | Growth | Loading


def _count(rows: Rows) -> int:
    return rows[0][0]


UNIFORM = Dataset("uniform", partial(uniform, 50_000, 200_000), partial(uniform, 2_000, 8_000))
RMAT = Dataset("rmat", partial(rmat, 20), partial(rmat, 10))
WIDE = Dataset("wide", partial(uniform, 10**6, 16 * 10**6), partial(uniform, 500, 8_000))
RMAT_22 = Dataset("rmat22", partial(rmat, 22), partial(rmat, 10))
GRID = Dataset("grid", partial(grid, 512), partial(grid, 16))

NEIGHBOURS = Question(
    "MATCH (a {id: $id})-->(b) RETURN b.id", Reference.neighbours, ArrayGraph.neighbours, len
)
HOPS = Question(
    "MATCH (a {id: $id})-[*1..3]->(b) RETURN count(DISTINCT b)",
    partial(Reference.reach, hops=3),
    partial(ArrayGraph.reach, hops=3),
    _count,
)
REACH = Question(
    "MATCH (a {id: $id})-[*]->(b) RETURN count(DISTINCT b)",
    Reference.reach,
    ArrayGraph.reach,
    _count,
)

_LADYBUG_NEIGHBOURS = Rival(
    "ladybug",
    (
        "MATCH (a:N {id: $id})-[:E]->(b:N) RETURN b.id",
        "MATCH (a:N {id: $id}) WITH a MATCH (a)-[:E]->(b:N) RETURN b.id",
        "MATCH (a:N {id: $id})-[:E*1..1]->(b:N) RETURN b.id",
    ),
    target_speedup=5,
)
# Its `* SHORTEST 1..3` answers another question: it misses a start node that a cycle returns to.
_LADYBUG_HOPS = Rival(
    "ladybug",
    (
        "MATCH (a:N {id: $id})-[:E*1..3]->(b:N) RETURN count(DISTINCT b)",
        "MATCH (a:N {id: $id})-[:E*1..3]->(b:N) RETURN count(DISTINCT b.id)",
        "MATCH (a:N {id: $id})-[:E*1..3]->(b:N) WITH DISTINCT id(b) AS reached RETURN count(*)",
    ),
    target_speedup=10,
)

WORKLOADS: tuple[Workload, ...] = (
    Warm("neighbours-uniform", UNIFORM, NEIGHBOURS, 1024, 40, (_LADYBUG_NEIGHBOURS,)),
    Warm("neighbours-rmat", RMAT, NEIGHBOURS, 1024, 40, (_LADYBUG_NEIGHBOURS,)),
    Warm("hops-uniform", UNIFORM, HOPS, 1024, 75, (_LADYBUG_HOPS,)),
    Warm("hops-rmat", RMAT, HOPS, 32, 250),
    Warm("reach-rmat", RMAT, REACH, 8, 300),
    Warm("reach-grid", GRID, REACH, 16, 9_000),
    Warm("batch-uniform", UNIFORM, HOPS, 4_000, batch=1_000),
    Cold("cold-neighbours", UNIFORM, NEIGHBOURS),
    Cold("cold-hops", UNIFORM, HOPS),
    Gfql("gfql-1step-uniform", UNIFORM, Chain((1,)), 256, 2),
    Gfql("gfql-2step-uniform", UNIFORM, Chain((1, 1)), 32, 25),
    Gfql("gfql-2hops-uniform", UNIFORM, Chain((2,)), 32, 25),
    Gfql("gfql-3hops-uniform", UNIFORM, Chain((3,)), 32, 25),
    Gfql("gfql-2step-rmat", RMAT, Chain((1, 1)), 7, 100, target_on_cpu=False),
    # Finding one node is PyGraphistry's quickest call, so an overhead shows most there. An indexed
    # graph is declined at once, and an infinite bound only when all is ready to run the query.
    Fallback("gfql-fallback-early", UNIFORM, Chain(()), indexed=True),
    Fallback("gfql-fallback-late", UNIFORM, Chain((), score_below=math.inf)),
    Throughput("many-counts", WIDE, Job.TWO_HOPS, gpu_target_us=400),
    Throughput("many-distances", UNIFORM, Job.DISTANCES, gpu_target_speedup=10),
    Throughput("mixed-tasks", UNIFORM, Job.MIXED, gpu_target_speedup=20),
    Throughput("pagerank-whole", UNIFORM, Job.PAGERANK, gpu_target_speedup=5),
    Throughput("pagerank-iteration", RMAT_22, Job.PAGERANK_ITERATION, gpu_target_speedup=1),
    Growth("growth-neighbours", UNIFORM, NEIGHBOURS),
    Growth("growth-hops", UNIFORM, HOPS),
    Loading("loading"),
)


def select(names: Sequence[str]) -> list[Workload]:
    """The workloads with any of these names, or words in their names; all if none is given."""
    for name in names:
        if not any(_is_called(workload, name) for workload in WORKLOADS):
            known = ", ".join(workload.name for workload in WORKLOADS)
            raise ValueError(f"no workload is called {name!r}. Choose from: {known}")
    return [w for w in WORKLOADS if not names or any(_is_called(w, name) for name in names)]


def _is_called(workload: Workload, name: str) -> bool:
    return name == workload.name or name in workload.name.split("-")
