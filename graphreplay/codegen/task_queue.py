"""Several shapes in one Program: a WHILE takes batches of tasks, and a SWITCH runs their shape."""

from __future__ import annotations

from collections.abc import Sequence as Listed
from dataclasses import replace

from graphreplay.codegen.builder import ProgramBuilder, decide
from graphreplay.codegen.cpp import U64, CType
from graphreplay.codegen.generate import add_plan
from graphreplay.codegen.pipeline import over_scopes
from graphreplay.codegen.program import (
    BufferRole,
    Node,
    Program,
    ResultCell,
    ResultLayout,
    Sequence,
    Switch,
    While,
)
from graphreplay.common.types import INTEGER, Type
from graphreplay.plan.operators import Output

_BATCH, _PROGRESS = CType("task_queue::Batch", 40), CType("task_queue::ShapeProgress", 32)
_PROGRESS_LAYOUT = ResultLayout(
    0, 0, None, 32, tuple(ResultCell(INTEGER, 8 * n, None) for n in range(4)), ()
)


def generate_queue(shapes: Listed[tuple[Output, tuple[Type, ...]]], chunked: bool) -> Program:
    """Its own result is the progress of each shape, whose rows stay where `Program.parts` says."""
    builder = ProgramBuilder(batched=True, chunked=chunked, queued=True)
    builder.headers["task_queue"] = None
    builder.persistent += [("batch", _BATCH, None), ("progress", _PROGRESS, len(shapes))]
    arms, parts, strides = [], [], []
    for plan, parameter_types in shapes:
        builder.steps, first = [], len(builder.buffers)
        result = add_plan(builder, plan, parameter_types)
        for buffer in builder.buffers[first:]:
            if buffer.number not in (result.rows, result.result_heap):
                buffer.sets = builder.root.rows
        parts.append(replace(result, scopes=_keep_faults(builder)))
        arms.append(Sequence(tuple(builder.steps)))
        one_by_one = builder.computed or builder.called
        strides.append("1" if one_by_one else f"{builder.root.rows}.stride")

    more = builder.condition()
    lines = [
        "u64* const counters = (u64*)(&state.progress + 1);",
        "zero_words(counters, (u64*)(state_block + 1) - counters);",
        "if (!is_leader()) return;",
        f"const u64 most[] = {{{', '.join(strides)}}};",
        decide(more, "task_queue::next(run, state.batch, state.progress, most)"),
    ]
    next_batch = builder.kernel("next batch", lines, wide=False)
    progress = "Buffer<task_queue::ShapeProgress>{state.progress, nullptr, 0, 0, nullptr}"
    publish = builder.kernel("publish", [f"publish(run, {progress}, Buffer<u64>{{}});"], wide=False)
    builder.steps = [
        next_batch,
        While(more, Sequence((*_one_of(builder, arms), next_batch))),
        publish,
    ]
    return replace(builder.finish(_PROGRESS_LAYOUT), parts=tuple(parts))


def _keep_faults(builder: ProgramBuilder) -> int:
    """A batch's scopes last only as long as it does."""
    faults = builder.buffer("faults", "the parameter sets", BufferRole.ROWS, U64)
    stream = over_scopes(builder, "keep faults")
    stream.stage.before.append(
        f"if (!has_room(run, {faults}, state.batch.first + state.batch.count)) return;"
    )
    stream.emit(f"{faults}.rows[state.batch.first + at] = scope.fault;")
    stream.finish()
    return faults.number


def _one_of(builder: ProgramBuilder, arms: list[Sequence]) -> tuple[Node, ...]:
    if len(arms) == 1:
        return arms[0].steps
    which = builder.condition()
    choose = builder.kernel(
        "choose", [f"if (is_leader()) {decide(which, 'state.batch.shape')}"], False
    )
    return choose, Switch(which, tuple(arms))
