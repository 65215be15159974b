"""Programs: what code generation hands to a backend, and what the runtime needs to feed one."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from enum import Enum, auto

from graphreplay.codegen.counts import KernelCounts
from graphreplay.common.types import Type
from graphreplay.plan.procedures import Procedure
from graphreplay.storage.descriptors import Descriptor

THREADS = 512
"""The size of a block on a GPU."""
BLOCKS_PER_SM = 2
"""The compiler is told, or it would give some kernels too many registers for two blocks to fit,
and others so few that blocks which start early crowd onto some of the multiprocessors."""


@dataclass(frozen=True, slots=True)
class Kernel:
    name: str
    wide: bool
    """Whether it takes the whole device, or a single block."""


BEGIN = Kernel("begin", wide=False)
"""The first of every Program, and the only one that writes the argument block."""


@dataclass(frozen=True, slots=True)
class Sequence:
    steps: tuple[Node, ...]


@dataclass(frozen=True, slots=True)
class While:
    """The kernel before it decides `condition`, and the last kernel of its body may change it."""

    condition: int
    body: Sequence
    may_overrun: bool = False
    """Whether its body can be run when the condition is false, and then changes no answer."""


@dataclass(frozen=True, slots=True)
class If:
    """The kernel before it decides `condition`."""

    condition: int
    body: Sequence
    is_rare: bool = False
    """Whether only a run with much work takes it."""


@dataclass(frozen=True, slots=True)
class Switch:
    """The kernel before it decides `condition`, which is the number of an arm."""

    condition: int
    arms: tuple[Sequence, ...]


@dataclass(frozen=True, slots=True)
class ProcedureCall:
    """A user's own work, by the number of its use."""

    number: int
    name: str


Node = Kernel | Sequence | While | If | Switch | ProcedureCall


@dataclass(frozen=True, slots=True)
class ProcedureUse:
    """A procedure on part of a graph. Each call in one plan has a `place`, and its own results."""

    procedure: Procedure
    tables: tuple[int, ...]
    edge_tables: tuple[int, ...]
    place: int


def kernels_of(node: Node) -> Iterator[Kernel]:
    if isinstance(node, Kernel):
        yield node
    elif isinstance(node, Switch):
        for arm in node.arms:
            yield from kernels_of(arm)
    elif not isinstance(node, ProcedureCall):
        for step in (node if isinstance(node, Sequence) else node.body).steps:
            yield from kernels_of(step)


def describe_steps(node: Node, depth: int = 0) -> Iterator[str]:
    """The control flow as indented lines."""
    indent = "  " * depth
    match node:
        case Kernel():
            yield f"{indent}{node.name}{'' if node.wide else '  (one block)'}"
        case ProcedureCall():
            yield f"{indent}CALL {node.name}"
        case Sequence():
            for step in node.steps:
                yield from describe_steps(step, depth)
        case While() | If():
            yield f"{indent}{type(node).__name__.upper()}"
            yield from describe_steps(node.body, depth + 1)
        case Switch():
            for number, arm in enumerate(node.arms):
                yield f"{indent}CASE {number}"
                yield from describe_steps(arm, depth + 1)


class BufferRole(Enum):
    """What a buffer is for, which decides its index and how it grows."""

    ROWS = auto()
    """Rows or words that must be held whole."""
    FRONTIER = auto()
    """Rows on their way to an expansion, which chunks can keep few."""
    QUEUE = auto()
    """A frontier that must be held whole."""
    TABLE = auto()
    VISITED = auto()
    """A table that can also serve as an array over all nodes."""
    SORT = auto()
    ARRAYS = auto()
    """An algorithm's memory, whose size is known before it starts."""
    LINKED = auto()
    """Rows that may each stand in two lists of row numbers."""


@dataclass(frozen=True, slots=True)
class Buffer:
    purpose: str
    """What it holds, in the user's terms."""
    role: BufferRole
    row_size: int
    fan_out: int = 0
    """For a frontier that is taken in chunks: how many rows one unit of its work can push."""
    sources: int | None = None
    """For the buffers of a search: the number of the frontier that holds its sources."""
    like: tuple[int, ...] = ()
    """Earlier buffers that it grows with, which spares a run for each of its own overflows."""
    sets: int | None = None
    """In a queue: the buffer of a batch's parameter sets, if fewer would make this one smaller."""
    is_top_k: bool = False
    """Whether the chunked form cuts it back after every `stride` of its input."""
    is_stack: bool = False
    """Whether the chunked form takes this queue depth first, and so holds little of it."""


@dataclass(frozen=True, slots=True)
class ResultCell:
    """Where a row of the result holds a value, and its null flag if it has one."""

    type: Type
    offset: int
    null_offset: int | None


@dataclass(frozen=True, slots=True)
class ResultLayout:
    rows: int
    result_heap: int
    scopes: int | None
    """Buffer numbers. In a batch, each scope's row starts with its fault."""
    row_size: int
    cells: tuple[ResultCell, ...]
    order_offsets: tuple[int, ...]
    """Integers by which the host must still sort: the query number in a batch, then ordinals.

    A batch with none has one row for each set, in order.
    """


@dataclass(frozen=True, slots=True)
class Program:
    """Its argument block: a Launch, parameters, `conditions`, `uses`, `buffers`, `descriptors`."""

    headers: tuple[str, ...]
    """The optional headers that it needs."""
    declarations: str
    """C++ that follows a prelude, and that all kernels need."""
    kernels: dict[str, str]
    """The C++ of each kernel, by name."""
    root: Sequence
    conditions: int
    uses: tuple[ProcedureUse, ...]
    parameters_size: int
    buffers: tuple[Buffer, ...]
    descriptors: tuple[Descriptor, ...]
    arg_block_size: int
    state_size: int
    state_offsets: dict[str, int]
    work: dict[str, KernelCounts]
    """What each fused kernel does, by its name."""
    result: ResultLayout
    parts: tuple[ResultLayout, ...] = ()
    """In a queue, the result of each shape."""

    @property
    def source(self) -> str:
        return "\n\n".join([self.declarations, *self.kernels.values()]) + "\n"
