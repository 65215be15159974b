"""CALL of a user's procedure. Its arguments and its results pass through a call buffer."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import nullcontext

from graphreplay.codegen.builder import ProgramBuilder, decide
from graphreplay.codegen.expressions import evaluate
from graphreplay.codegen.pipeline import Stream, over_scopes
from graphreplay.codegen.program import (
    If,
    ProcedureCall,
    ProcedureUse,
    Sequence,
)
from graphreplay.codegen.subqueries import Produce
from graphreplay.common.types import BOOLEAN, FLOAT, INTEGER, Type
from graphreplay.plan import operators as ops
from graphreplay.plan import tree
from graphreplay.plan.expressions import Var
from graphreplay.plan.procedures import Procedure

_READ: dict[Type, str] = {BOOLEAN: "(bool){}", INTEGER: "(i64){}", FLOAT: "float_of({})"}


def each_selection(
    builder: ProgramBuilder, op: ops.RunProcedure, produce: Produce
) -> Iterator[tuple[str, Stream, Var]]:
    """For each role, the pipeline of the entities that have it. The caller adds its end."""
    for role, plan, entity in zip(op.roles, op.selections, op.selected, strict=True):
        from_a_row = tree.free(plan, frozenset([entity]))
        with nullcontext() if from_a_row else builder.within(builder.root):
            stream = produce(builder, plan, frozenset([entity]))
            yield role, stream, entity
            stream.finish()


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
    for _, stream, node in each_selection(builder, op, produce):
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
