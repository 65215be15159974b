"""CALL: the whole-graph algorithms of `algorithms.h`, and users' procedures.

Kernels hand a user's procedure its arguments in a call buffer, where later ones read its results.
"""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import nullcontext
from dataclasses import dataclass

from graphreplay.codegen.builder import ProgramBuilder, ScratchBuffer, decide
from graphreplay.codegen.cpp import U64, CType
from graphreplay.codegen.expressions import evaluate
from graphreplay.codegen.matching import neighbour_tables
from graphreplay.codegen.pipeline import CURSOR, Stream, over_scopes
from graphreplay.codegen.program import (
    BufferRole,
    If,
    Node,
    ProcedureCall,
    ProcedureUse,
    Sequence,
    While,
)
from graphreplay.codegen.subqueries import Produce
from graphreplay.common.types import BOOLEAN, FLOAT, INTEGER, Entity, Kind, Type
from graphreplay.plan import operators as ops
from graphreplay.plan import tree
from graphreplay.plan.expressions import Var
from graphreplay.plan.operators import Algorithm
from graphreplay.plan.patterns import tables_of
from graphreplay.plan.procedures import Procedure
from graphreplay.storage.descriptors import Extents, PropertyColumns

_NODE_STATE = CType("algorithms::NodeState", 32)
_FRONTIER_ROW = CType("algorithms::FrontierRow", 16)
_GLOBALS = CType("algorithms::Globals", 96)
_READ: dict[Type, str] = {BOOLEAN: "(bool){}", INTEGER: "(i64){}", FLOAT: "float_of({})"}

Steps = tuple["str | Steps", ...]
"""Methods of an algorithm's struct. A nested tuple is a loop, which the methods before it and at
its end decide."""


@dataclass(frozen=True)
class _Schedule:
    struct: str
    steps: Steps
    result: str = "(i64){}"
    """How to read the `value` of a node's state."""
    missing: str = "false"


_ALL, _ACTIVE = "g.enqueue_all", "g.enqueue_active"
_SCHEDULES = {
    Algorithm.DEGREE: _Schedule("Degrees", (_ALL, "count")),
    Algorithm.PAGERANK: _Schedule(
        "PageRank<{seeded}>",
        ("g.enqueue_spans", "weigh", "score", ("gather", "score")),
        "float_of({})",
    ),
    Algorithm.COMPONENTS: _Schedule("Components", (_ALL, "unite", "label")),
    Algorithm.DISTANCES: _Schedule(
        "Distances", ("start", (_ACTIVE, "relax")), "float_of(~{})", "!{}"
    ),
    Algorithm.CORES: _Schedule(
        "Cores", (_ALL, "count", "next_level", ("start", (_ACTIVE, "peel"), "next_level"))
    ),
    Algorithm.TRIANGLES: _Schedule("Triangles", (_ALL, "count")),
}


def run_algorithm(
    builder: ProgramBuilder, op: ops.RunProcedure, algorithm: Algorithm, produce: Produce
) -> None:
    """Add the steps that compute a state for each node. They serve one set of parameters."""
    builder.headers["algorithms"] = None
    states = builder.buffer(
        "states", "a value for each node", BufferRole.PER_NODE, _NODE_STATE, _GLOBALS
    )
    builder.computed[op.number] = states, algorithm
    with builder.within(builder.root):
        stream = produce(builder, ops.Start(), frozenset())
        if settings := [evaluate(stream, setting).code for setting in op.settings]:
            stream.emit(f"algorithms::configure({states.state}, fail, {', '.join(settings)});")
        stream.stage.operators.append(op)
        stream.finish()

    kernels = _Kernels(builder, _declaration(builder, op, _SCHEDULES[algorithm], states))
    builder.steps += kernels.nodes(("g.clear",), None)
    for stream, node in each_seed(builder, op, produce):
        stream.emit(f"algorithms::seed({_state_of(stream, states, node)}, {states.state});")
    builder.steps += kernels.nodes(_SCHEDULES[algorithm].steps, None)


def each_seed(
    builder: ProgramBuilder, op: ops.RunProcedure, produce: Produce
) -> Iterator[tuple[Stream, Var]]:
    """The pipeline of the seeds, if there is one. It ends with what the caller adds."""
    if op.seeds and op.seed:
        from_a_row = tree.free(op.seeds, frozenset([op.seed]))
        with nullcontext() if from_a_row else builder.within(builder.root):
            stream = produce(builder, op.seeds, frozenset([op.seed]))
            yield stream, op.seed
            stream.finish()


def _declaration(
    builder: ProgramBuilder, op: ops.RunProcedure, schedule: _Schedule, states: ScratchBuffer
) -> list[str]:
    scratch = builder.buffer("scratch", "a value for each node", BufferRole.PER_NODE, U64)
    frontier = builder.buffer(
        "frontier", "the nodes of an algorithm", BufferRole.QUEUE, _FRONTIER_ROW, CURSOR
    )
    frontier.like = (states,)
    weights = "nullptr"
    if op.weight is not None:
        edges = Entity(
            Kind.RELATIONSHIP, tuple(sorted({adj_list.edge_table for adj_list in op.adj_lists}))
        )
        columns = builder.describe(
            PropertyColumns(edges, op.weight, FLOAT), "weights", "Column", FLOAT
        )
        weights = f"{columns} - {min(edges.tables, default=0)}"
    reached = {*op.tables, *neighbour_tables(op.adj_lists)}
    members = [
        "run, cancel_check, fail",
        builder.extents(op.tables),
        f"{builder.describe(Extents(op.tables), 'tables', 'Extent')}, {len(op.tables)}",
        f"{builder.adj_lists(op.adj_lists)}, {len(op.adj_lists)}",
        str(len(reached) > len(op.tables)).lower(),
        f"{weights}, {frontier}, {frontier.state}, {states}.rows, {scratch}.rows, {states.state}",
    ]
    own = f"&{builder.root.rows}.rows->fault" if builder.batched else "nullptr"
    struct = schedule.struct.format(seeded=str(bool(op.seeds)).lower())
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
                handle = "" if decided is None else f"args.conditions[{decided}]"
                call = f"algorithm.{step}({handle});"
                yield self.builder.kernel(step.removeprefix("g."), [*self.declaration, call], True)
            else:
                assert loop is not None
                yield While(loop, Sequence(tuple(self.nodes(step, loop))))


def computed(stream: Stream, op: ops.AlgorithmResult, wanted: frozenset[Var]) -> Stream:
    states, algorithm = stream.builder.computed[op.number]
    value = stream.define("value", U64, f"{_state_of(stream, states, op.node)}.value")
    stream.drop_if(_SCHEDULES[algorithm].missing.format(value))
    stream.bind(op.result, _SCHEDULES[algorithm].result.format(value))
    return stream


def _state_of(stream: Stream, states: ScratchBuffer, node: Var) -> str:
    extents = stream.builder.extents(tables_of(node))
    return f"{states}.rows[ordinal_of({extents}, {stream.values[node].code})]"


def call_procedure(
    builder: ProgramBuilder, op: ops.RunProcedure, procedure: Procedure, produce: Produce
) -> None:
    """Add the steps that leave a procedure's results in its call buffer, for one parameter set."""
    builder.headers["calls"] = None
    number = builder.use(ProcedureUse(procedure, op.tables, op.edge_tables, len(builder.called)))
    builder.called[op.number] = call_buffer = f"args.call_buffers[{number}]"
    with builder.within(builder.root):
        stream = produce(builder, ops.Start(), frozenset())
        stream.emit(f"*{call_buffer}.stopped = 0;")
        for option, setting in enumerate(op.settings):
            value = evaluate(stream, setting)
            if value.null != "false":
                stream.emit(f"if ({value.null}) fail(NULL_OPTION);")
            stream.emit(f"{call_buffer}.set({option}, {value.code});")
        stream.stage.operators.append(op)
        stream.finish()

    if procedure.seeded:
        clear = f"[&](u64 at) {{ {call_buffer}.seeds[at] = false; }}"
        lines = [f"each_row(run, {call_buffer}.seed_count, NeverStop{{}}, {clear});"]
        builder.steps.append(builder.kernel("no seeds", lines, wide=True))
    for stream, node in each_seed(builder, op, produce):
        stream.emit(f"{call_buffer}.seed({stream.values[node].code});")

    ready = builder.condition()
    fault = f" && !{builder.root.rows}.rows->fault" if builder.batched else ""
    lines = [f"if (is_leader()) {decide(ready, f'!state.control.status.halt{fault}')}"]
    body = Sequence((ProcedureCall(number, procedure.name),))
    builder.steps += [builder.kernel("ready", lines, wide=False), If(ready, body)]
    with builder.within(builder.root):
        stream = over_scopes(builder, "returned")
        stream.emit(f"if (*{call_buffer}.stopped) fail(LOOP_LIMIT);")
        stream.finish()


def yielded(stream: Stream, op: ops.ProcedureResult, wanted: frozenset[Var]) -> Stream:
    call_buffer, entity = stream.builder.called[op.number], stream.values[op.entity].code
    for column, result in enumerate(op.results):
        if result in wanted:
            stream.bind(
                result, _READ[result.type].format(f"{call_buffer}.result({column}, {entity})")
            )
    return stream
