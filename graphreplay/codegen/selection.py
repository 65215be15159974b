"""Percentiles of values that take one word. `selection.h` holds the algorithm."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

from graphreplay.codegen.builder import ProgramBuilder, ScratchBuffer, decide
from graphreplay.codegen.cpp import CType, Value
from graphreplay.codegen.pipeline import PipelineStage, Stream
from graphreplay.codegen.program import BufferRole, Sequence, While

SELECTION, _CANDIDATE = CType("Selection", 200), CType("Candidate", 16)


def add_candidate(stream: Stream, selection: str, value: Value) -> ScratchBuffer:
    """This is the first pass too."""
    stream.builder.headers["selection"] = None
    rows = stream.builder.buffer(
        "values", "the values of a percentile", BufferRole.ROWS, _CANDIDATE
    )
    with stream.appending(rows, rows.state):
        stream.emit(f"*row = {{&{selection}, rank_of({value.code})}};")
    _observe(stream, selection, f"rank_of({value.code})")
    return rows


def _observe(stream: Stream, selection: str, rank: str) -> None:
    counter = stream.builder.name("parts")
    stream.stage.before.append(f"PartialAggregate<Count> {counter};")
    stream.emit(f"{selection}.observe({rank}, {counter});")
    stream.stage.after.append(f"{counter}.finish();")


@dataclass(frozen=True)
class Selection:
    candidates: ScratchBuffer
    field: str
    fraction: Callable[[str], Value]
    interpolates: bool

    def finish(
        self, builder: ProgramBuilder, each_group: Callable[[str], tuple[Stream, str]]
    ) -> None:
        """Add the other passes. They run once all values are in."""
        more, wanted, rows = builder.condition(), builder.counter("wanted"), self.candidates
        stream, group = each_group("narrow")
        arguments = f"{self.fraction(group).code}, {int(self.interpolates)}"
        stream.emit(
            f"if ({group}.{self.field}.narrow({arguments})) atomic_max_if_greater(&{wanted}, 1);"
        )
        decision = decide(more, f"load(&{wanted}) && !load(&run.control.status.halt)")
        ending = f"{decision} {wanted} = 0; count_iteration(run);"
        stream.stage.after.append(f"when_all_done(run, [&] {{ {ending} }});")
        stream.finish()

        with builder.apart() as counting:
            stream = Stream(builder, PipelineStage("count parts", wide=True, rows=rows.state))
            _observe(stream, f"(*{rows}.rows[at].selection)", f"{rows}.rows[at].rank")
            stream.finish()
        builder.steps.append(While(more, Sequence((*counting, builder.steps[-1]))))
