"""Several shapes in one Program: a WHILE takes turns, and a SWITCH runs the shape of each."""

from __future__ import annotations

from collections.abc import Sequence as Listed
from dataclasses import replace

from graphreplay.codegen.builder import ProgramBuilder, decide
from graphreplay.codegen.generate import add_plan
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
from graphreplay.codegen.records import U64, CType
from graphreplay.codegen.stream import over_scopes
from graphreplay.common.types import INTEGER, Type
from graphreplay.plan.operators import Output

_TURN, _TALLY = CType("turns::Turn", 40), CType("turns::Tally", 32)
_TALLIES = ResultLayout(
    0, 0, None, 32, tuple(ResultCell(INTEGER, 8 * n, None) for n in range(4)), ()
)


def generate_queue(shapes: Listed[tuple[Output, tuple[Type, ...]]], chunked: bool) -> Program:
    """Its own result is a tally for each shape, whose rows stay where `Program.parts` says."""
    builder = ProgramBuilder(batched=True, chunked=chunked, queued=True)
    builder.headers["turns"] = None
    builder.lasting += [("turn", _TURN, None), ("tallies", _TALLY, len(shapes))]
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
        "u64* const counters = (u64*)(s.tallies + sizeof(s.tallies) / sizeof(turns::Tally));",
        "zero_words(counters, (u64*)(state + 1) - counters);",
        "if (!is_leader()) return;",
        f"const u64 most[] = {{{', '.join(strides)}}};",
        decide(more, "turns::next(run, s.turn, s.tallies, most)"),
    ]
    next_turn = builder.kernel("next turn", lines, wide=False)
    tallies = "Buffer<turns::Tally>{s.tallies, nullptr, 0, 0, nullptr}"
    publish = builder.kernel("publish", [f"publish(run, {tallies}, Buffer<u64>{{}});"], wide=False)
    builder.steps = [
        next_turn,
        While(more, Sequence((*_one_of(builder, arms), next_turn))),
        publish,
    ]
    return replace(builder.finish(_TALLIES), parts=tuple(parts))


def _keep_faults(builder: ProgramBuilder) -> int:
    """A turn's scopes last only as long as it does."""
    faults = builder.buffer("faults", "the parameter sets", BufferRole.ROWS, U64)
    stream = over_scopes(builder, "keep faults")
    stream.stage.before.append(
        f"if (!has_room(run, {faults}, s.turn.first + s.turn.count)) return;"
    )
    stream.emit(f"{faults}.rows[s.turn.first + at] = scope.fault;")
    stream.finish()
    return faults.number


def _one_of(builder: ProgramBuilder, arms: list[Sequence]) -> tuple[Node, ...]:
    if len(arms) == 1:
        return arms[0].steps
    which = builder.condition()
    choose = builder.kernel("choose", [f"if (is_leader()) {decide(which, 's.turn.shape')}"], False)
    return choose, Switch(which, tuple(arms))
