"""Whole-graph algorithms, as kernels and loops. `algorithms.h` holds what each kernel does."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import nullcontext
from dataclasses import dataclass

from graphreplay.codegen.builder import ProgramBuilder, Scratch
from graphreplay.codegen.expressions import evaluate
from graphreplay.codegen.matching import describe_adj_lists
from graphreplay.codegen.program import BufferRole, Node, Sequence, While
from graphreplay.codegen.records import U64, CType
from graphreplay.codegen.scopes import Produce
from graphreplay.codegen.stream import CURSOR, Stream
from graphreplay.common.types import FLOAT, Entity, Kind
from graphreplay.plan import operators as ops
from graphreplay.plan.expressions import Var
from graphreplay.plan.operators import Algorithm
from graphreplay.plan.patterns import tables_of
from graphreplay.storage.descriptors import Extents, PropertyColumns

_NOTE, _WAYS = CType("algorithms::Note", 32), CType("algorithms::Ways", 16)
_TOTALS = CType("algorithms::Totals", 96)

Steps = tuple["str | Steps", ...]
"""Methods of an algorithm's struct. A nested tuple is a loop, which the methods before it and at
its end decide."""


@dataclass(frozen=True)
class _Schedule:
    struct: str
    steps: Steps
    result: str = "(i64){}"
    """How to read a note's value."""
    missing: str = "false"


_ALL, _LISTED = "g.enqueue_all", "g.enqueue_listed"
_SCHEDULES = {
    Algorithm.DEGREE: _Schedule("Degrees", (_ALL, "count")),
    Algorithm.PAGERANK: _Schedule(
        "PageRank<{seeded}>",
        ("g.enqueue_spans", "weigh", "score", ("gather", "score")),
        "float_of({})",
    ),
    Algorithm.COMPONENTS: _Schedule("Components", (_ALL, "unite", "label")),
    Algorithm.DISTANCES: _Schedule(
        "Distances", ("start", (_LISTED, "relax")), "float_of(~{})", "!{}"
    ),
    Algorithm.CORES: _Schedule(
        "Cores", (_ALL, "count", "next_level", ("start", (_LISTED, "peel"), "next_level"))
    ),
    Algorithm.TRIANGLES: _Schedule("Triangles", (_ALL, "count")),
}


def compute(
    builder: ProgramBuilder, op: ops.Compute, algorithm: Algorithm, produce: Produce
) -> None:
    """Add the steps that leave a note for each node. They serve one set of parameters."""
    builder.headers["algorithms"] = None
    notes = builder.buffer("notes", "a value for each node", BufferRole.PER_NODE, _NOTE, _TOTALS)
    builder.computed[op.number] = notes, algorithm
    with builder.within(builder.root):
        stream = produce(builder, ops.Start(), frozenset())
        if settings := [evaluate(stream, setting).code for setting in op.settings]:
            stream.emit(f"algorithms::configure({notes.state}, fail, {', '.join(settings)});")
        stream.stage.operators.append(op)
        stream.finish()

    kernels = _Kernels(builder, _declaration(builder, op, _SCHEDULES[algorithm], notes))
    builder.steps += kernels.nodes(("g.clear",), None)
    for stream, node in each_seed(builder, op, produce):
        stream.emit(f"algorithms::seed({_note(stream, notes, node)}, {notes.state});")
    builder.steps += kernels.nodes(_SCHEDULES[algorithm].steps, None)


def each_seed(
    builder: ProgramBuilder, op: ops.Compute, produce: Produce
) -> Iterator[tuple[Stream, Var]]:
    """The pipeline of the seeds, if there is one. It ends with what the caller adds."""
    if op.seeds and op.seed:
        from_a_row = ops.free(op.seeds, frozenset([op.seed]))
        with nullcontext() if from_a_row else builder.within(builder.root):
            stream = produce(builder, op.seeds, frozenset([op.seed]))
            yield stream, op.seed
            stream.finish()


def _declaration(
    builder: ProgramBuilder, op: ops.Compute, recipe: _Schedule, notes: Scratch
) -> list[str]:
    spare = builder.buffer("spare", "a value for each node", BufferRole.PER_NODE, U64)
    ways = builder.buffer("ways", "the nodes of an algorithm", BufferRole.QUEUE, _WAYS, CURSOR)
    ways.like = (notes,)
    weights = "nullptr"
    if op.weight is not None:
        edges = Entity(
            Kind.RELATIONSHIP, tuple(sorted({adj_list.edge_table for adj_list in op.adj_lists}))
        )
        columns = builder.describe(
            PropertyColumns(edges, op.weight, FLOAT), "weights", "Column", FLOAT
        )
        weights = f"{columns} - {min(edges.tables, default=0)}"
    reached = {
        *op.tables,
        *(table for adj_list in op.adj_lists for table in adj_list.neighbour_tables),
    }
    members = [
        "run, cancel_check, fail",
        _extents(builder, op.tables),
        f"{builder.describe(Extents(op.tables), 'tables', 'Extent')}, {len(op.tables)}",
        f"{describe_adj_lists(builder, op.adj_lists)}, {len(op.adj_lists)}",
        str(len(reached) > len(op.tables)).lower(),
        f"{weights}, {ways}, {ways.state}, {notes}.rows, {spare}.rows, {notes.state}",
    ]
    own = f"&{builder.root.rows}.rows->fault" if builder.batched else "nullptr"
    struct = recipe.struct.format(seeded=str(bool(op.seeds)).lower())
    return [
        f"const Faults fail{{run, {own}}};",
        f"const algorithms::{struct} algorithm{{{{{', '.join(members)}}}}};",
    ]


@dataclass(frozen=True)
class _Kernels:
    builder: ProgramBuilder
    declaration: list[str]

    def nodes(self, steps: Steps, own_loop: int | None) -> Iterator[Node]:
        loops = [None if isinstance(step, str) else self.builder.condition() for step in steps]
        for step, loop, decided in zip(steps, loops, [*loops[1:], own_loop], strict=True):
            if isinstance(step, str):
                call = f"algorithm.{step}({'' if decided is None else f'f.conditions[{decided}]'});"
                yield self.builder.kernel(step.removeprefix("g."), [*self.declaration, call], True)
            else:
                assert loop is not None
                yield While(loop, Sequence(tuple(self.nodes(step, loop))))


def read(stream: Stream, op: ops.Computed, wanted: frozenset[Var]) -> Stream:
    notes, algorithm = stream.builder.computed[op.number]
    value = stream.define("value", U64, f"{_note(stream, notes, op.node)}.value")
    stream.drop_if(_SCHEDULES[algorithm].missing.format(value))
    stream.bind(op.result, _SCHEDULES[algorithm].result.format(value))
    return stream


def _note(stream: Stream, notes: Scratch, node: Var) -> str:
    extents = _extents(stream.builder, tables_of(node))
    return f"{notes}.rows[ordinal_of({extents}, {stream.values[node].code})]"


def _extents(builder: ProgramBuilder, tables: tuple[int, ...]) -> str:
    """Those of all tables up to the last of `tables`, as a table's number is its place."""
    return builder.describe(Extents(tuple(range(max(tables, default=-1) + 1))), "tables", "Extent")
