"""A Program under construction: its records, buffers, kernels and control flow."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import count
from textwrap import indent
from typing import NamedTuple

from graphreplay.codegen import program
from graphreplay.codegen.counts import KernelCounts
from graphreplay.codegen.cpp import (
    U32,
    U64,
    BufferColumns,
    CType,
    Struct,
    argument_ctype,
    ctype,
    identifier,
)
from graphreplay.codegen.program import (
    BufferRole,
    Kernel,
    Node,
    ProcedureUse,
    Program,
    ResultLayout,
    Sequence,
)
from graphreplay.common import types
from graphreplay.common.types import Type
from graphreplay.plan.expressions import Expr, Var
from graphreplay.storage.descriptors import AdjacencyLists, Descriptor, Extents
from graphreplay.storage.store import AdjacencyList

LAUNCH, CONTROL, BUFFER_SIZE = CType("Launch", 80), CType("Control", 72), 40
_CALL_BUFFER = CType("CallBuffer", 72)

QUERY = Var(-1, types.INTEGER, name="query")
"""In a batch, the number of the parameter set that a row works for: its outermost scope."""

_KERNEL_HEAD = [
    "await_previous(state_block);",
    "const ArgumentBlock& args = *arg_block;",
    "State& state = *state_block;",
    "const Run run{args.launch, state.control};",
    "if (!passes_guard(run, guard)) return;",
    "CancelCheck cancel_check{run};",
    "[[maybe_unused]] Arena arena, result_arena;",
]


@dataclass(eq=False)
class ScratchBuffer:
    """A buffer, which kernels know as `args.<name>`, with its counters in `state.<name>`."""

    number: int
    name: str
    purpose: str
    role: BufferRole
    row: Struct | CType
    fan_out: int = 0
    sources: ScratchBuffer | None = None
    like: tuple[ScratchBuffer, ...] = ()
    sets: ScratchBuffer | None = None
    is_top_k: bool = False
    is_stack: bool = False

    def __str__(self) -> str:
        return f"args.{self.name}"

    @property
    def record(self) -> Struct:
        """The struct of its rows, unless those are of a type from the prelude."""
        assert isinstance(self.row, Struct)
        return self.row

    @property
    def state(self) -> str:
        return f"state.{self.name}"

    def finished(self) -> program.Buffer:
        sources, sets = (other.number if other else None for other in (self.sources, self.sets))
        like = tuple(other.number for other in self.like)
        rows = self.purpose, self.role, self.row.size, self.fan_out
        return program.Buffer(*rows, sources, like, sets, self.is_top_k, self.is_stack)


class HashTable(NamedTuple):
    rows: ScratchBuffer
    keys: BufferColumns


class BfsBuffers(NamedTuple):
    nodes: ScratchBuffer
    queue: ScratchBuffer
    arcs: ScratchBuffer


@dataclass(frozen=True, eq=False)
class Scope:
    """A level of scopes: the parameter sets, or the outer rows of a subquery.

    Each scope has a `record` of its own, for its counters and its ungrouped accumulators.
    """

    name: str
    """What kernels call the record of the current row's scope."""
    record: Struct
    count: str = "1"
    rows: ScratchBuffer | None = None
    keys: tuple[Var, ...] = ()
    """The column with a row's scope number, unless there is only one scope."""
    columns: BufferColumns | None = None
    """The outer row, which the record holds so that inner rows need not."""
    outer: Scope | None = None

    def levels(self) -> list[Scope]:
        return [self, *(self.outer.levels() if self.outer else [])]


@dataclass(eq=False)
class ProgramBuilder:
    batched: bool
    chunked: bool
    queued: bool = False
    """It takes several plans, and runs each for a batch of parameter sets at a time."""
    steps: list[Node] = field(default_factory=list)

    def __post_init__(self) -> None:
        self._numbers = count()
        self._declarations: list[Struct | str] = []
        fetch = "" if self.batched else " fetch_payload(arg_block->launch);"
        begin = f"enter(arg_block, state_block, arg_buffer);{fetch}"
        self._kernels = {"begin": f"KERNEL(begin, ArgumentBlock) {{ {begin} }}"}
        self._opening = [program.BEGIN]
        if self.batched:
            self._opening.append(self.kernel("fetch", ["fetch_large_payload(run);"], wide=True))
        self.buffers: list[ScratchBuffer] = []
        self._counters: list[tuple[str, CType]] = []
        self._descriptors: dict[Descriptor, tuple[str, str]] = {}
        self._conditions = 0
        self._uses: dict[ProcedureUse, int] = {}
        self.heap_buffer: ScratchBuffer | None = None

        self.headers: dict[str, None] = {}
        self.work: dict[str, KernelCounts] = {}
        self.bfs_buffers: dict[int, BfsBuffers] = {}
        self.hash_sets: dict[CType, HashTable] = {}
        """One table holds the items of all sets of a type."""
        self.filtered: dict[Var, str] = {}
        """For a relationship with an `edge_filter`, the copies of its adjacency lists."""
        self.persistent: list[tuple[str, CType, int | None]] = []
        """The fields of the state that come before the counters, which each batch resets."""
        self.epoch = "state.batch.epoch" if self.queued else "args.launch.epoch"
        self.payload = "state.batch.parameters" if self.queued else "args.launch.payload"

    def open_plan(self, parameter_types: tuple[Type, ...], checks: tuple[Expr, ...]) -> None:
        suffix = next(self._numbers) if self.queued else ""
        self.parameters, self.checks = self.record(f"Parameters{suffix}"), checks
        for slot, type_ in enumerate(parameter_types):
            self.parameters.add(f"p{slot}", argument_ctype(type_))
        record = self.record(f"Scope{suffix}")
        record.add("fault", U32)
        self.root = Scope("scope", record)
        if self.batched:
            rows = self.buffer("scopes", "the parameter sets", BufferRole.ROWS, record)
            sets = "state.batch.count" if self.queued else "args.launch.sets"
            self.root = Scope("scope", record, sets, rows, (QUERY,))
        self.scope = self.root
        self.whole_batch = Scope("batch", record)
        """For work that all the parameter sets share. It reads no parameter, and cannot fail."""
        self.passing_codes: dict[Expr, ScratchBuffer] = {}
        """For each test of a coded string, a flag for each entry of its dictionaries."""
        self.computed: dict[int, tuple[str, list[str]]] = {}
        """For each RunProcedure of an algorithm, the name of its object and its declaration."""
        self.called: dict[int, str] = {}
        """The call buffer of each RunProcedure that calls a user's procedure."""
        self.started = False
        """Whether the first kernel, which opens the root scopes, has been written."""

    def nested_scope(self, rows: ScratchBuffer, columns: BufferColumns) -> Scope:
        key = Var(-100 - rows.number, types.INTEGER, name="scope")
        name = self.name("scope")
        return Scope(name, rows.record, rows.state, rows, (key,), columns, self.scope)

    @contextmanager
    def within(self, scope: Scope) -> Iterator[Scope]:
        before, self.scope = self.scope, scope
        yield scope
        self.scope = before

    def name(self, hint: str) -> str:
        return identifier(hint, next(self._numbers))

    def record(self, name: str) -> Struct:
        self._declarations.append(record := Struct(name))
        return record

    def declare(self, code: str) -> None:
        """Add a function that kernels call. It may use every record declared so far."""
        self._declarations.append(code)

    def buffer(
        self,
        hint: str,
        purpose: str,
        role: BufferRole,
        row: Struct | CType | None = None,
        counter: CType = U64,
    ) -> ScratchBuffer:
        name = self.name(hint)
        row = row or self.record(name.title().replace("_", ""))
        self.buffers.append(ScratchBuffer(len(self.buffers), name, purpose, role, row))
        self._counters.append((name, counter))
        return self.buffers[-1]

    def counter(self, hint: str, type_: CType = U64) -> str:
        self._counters.append((name := self.name(hint), type_))
        return f"state.{name}"

    def heap(self) -> str:
        words = self.heap_buffer or self.buffer("heap", "computed values", BufferRole.ROWS, U64)
        self.heap_buffer = words
        return f"Heap{{cancel_check, {words}, {words.state}, arena}}"

    def describe(
        self, descriptor: Descriptor, hint: str, record: str, of: Type | None = None
    ) -> str:
        """The array of `record`s in which kernels find stored data."""
        if descriptor not in self._descriptors:
            declared = f"{record}<{ctype(of)}>" if of else record
            self._descriptors[descriptor] = self.name(hint), declared
        return f"args.{self._descriptors[descriptor][0]}"

    def adj_lists(self, adj_lists: tuple[AdjacencyList, ...]) -> str:
        return self.describe(AdjacencyLists(adj_lists), "adj_lists", "AdjacencyList")

    def extents(self, tables: Iterable[int]) -> str:
        """Those of all tables up to the last of `tables`, as a table's number is its index."""
        return self.describe(Extents(tuple(range(max(tables, default=-1) + 1))), "tables", "Extent")

    def condition(self) -> int:
        self._conditions += 1
        return self._conditions - 1

    def use(self, use: ProcedureUse) -> int:
        return self._uses.setdefault(use, len(self._uses))

    def kernel(self, hint: str, lines: list[str], wide: bool) -> Kernel:
        name = self.name(hint)
        body = indent("\n".join([*_KERNEL_HEAD, *lines]), "  ")
        self._kernels[name] = f"KERNEL({name}, const ArgumentBlock) {{\n{body}\n}}"
        return Kernel(name, wide)

    @contextmanager
    def apart(self) -> Iterator[list[Node]]:
        """Gathers the steps that are added in the block, for the body of a loop or a branch."""
        outer, self.steps = self.steps, []
        yield self.steps
        self.steps = outer

    def finish(self, result: ResultLayout) -> Program:
        arg_block, state = self._arg_block(), self._state()
        return Program(
            headers=tuple(self.headers),
            declarations="\n\n".join(map(str, [*self._declarations, arg_block, state])),
            kernels=self._kernels,
            root=Sequence((*self._opening, *self.steps)),
            conditions=self._conditions,
            uses=tuple(self._uses),
            parameters_size=self.parameters.size,
            buffers=tuple(buffer.finished() for buffer in self.buffers),
            descriptors=tuple(self._descriptors),
            arg_block_size=arg_block.size,
            state_size=state.size,
            state_offsets=state.offsets,
            work=self.work,
            result=result,
        )

    def _arg_block(self) -> Struct:
        arg_block = Struct("ArgumentBlock")
        arg_block.add("launch", LAUNCH)
        arg_block.add("parameters", self.parameters.ctype)
        if self._conditions:
            arg_block.add("conditions", U64, self._conditions)
        if self._uses:
            arg_block.add("call_buffers", _CALL_BUFFER, len(self._uses))
        for buffer in self.buffers:
            arg_block.add(buffer.name, CType(f"Buffer<{buffer.row.name}>", BUFFER_SIZE))
        for descriptor, (name, declared) in self._descriptors.items():
            arg_block.add(name, CType(declared, 8 * descriptor.record_words), len(descriptor))
        return arg_block

    def _state(self) -> Struct:
        state = Struct("State")
        state.add("control", CONTROL)
        state.add("needed", U64, len(self.buffers))
        for persistent in self.persistent:
            state.add(*persistent)
        if not self.batched:
            state.add("scope", self.root.record.ctype)
        for name, counter in self._counters:
            state.add(name, counter)
        return state


def decide(condition: int, value: str) -> str:
    return f"decide(run, guard, args.conditions[{condition}], {value});"
