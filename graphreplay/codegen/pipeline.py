"""Pipelines: kernels joined by frontiers, and the control flow that drains them.

In the straight form each kernel takes all of its frontier at once. In the chunked form it takes
a window, everything after it is drained, and it takes the next, so no frontier outgrows a chunk.
"""

from __future__ import annotations

from dataclasses import dataclass, field

from graphreplay.codegen.builder import ProgramBuilder, Scratch, decide
from graphreplay.codegen.counts import Work
from graphreplay.codegen.program import Kernel, Node, Sequence, While
from graphreplay.plan.expressions import Expr
from graphreplay.plan.operators import Plan


@dataclass(eq=False)
class PipelineStage:
    """One fused kernel. It loops over `rows` rows, or else over the work in `frontier`."""

    name: str
    wide: bool
    rows: str = ""
    frontier: Scratch | None = None
    cursor: str = ""
    feeds_itself: bool = False
    pull: str = ""
    """A `Pull`, which takes each window in whichever way is less work."""
    before: list[str] = field(default_factory=list)
    body: list[str] = field(default_factory=list)
    after: list[str] = field(default_factory=list)
    enough: list[str] = field(default_factory=list)
    """Conditions under which nothing later wants more rows."""
    ahead: list[str] = field(default_factory=list)
    """What to run for each position a little before `body`."""
    vectorised_filter: list[str] = field(default_factory=list)
    """The body of a function that gives a bit for each of the 64 positions from `at`."""
    upcoming: dict[Expr, str] = field(default_factory=dict)
    """For the entities whose data `ahead` may still prefetch, the C++ for them there."""
    scope_entered: int | None = None
    """The place in `body` from which the records of a row's scopes have names."""
    operators: list[Plan] = field(default_factory=list)
    made: str = ""
    limits: list[str] = field(default_factory=list)
    """These three are as in `Work`, and change no code."""


def schedule(builder: ProgramBuilder, stages: list[PipelineStage]) -> list[Node]:
    """Emit the kernels of a finished pipeline, and return the steps that run them."""
    if builder.chunked:
        return [_kernel(builder, stages[0], windowed=False), *_in_chunks(builder, stages[1:])]
    loops = {stage: builder.condition() for stage in stages if stage.feeds_itself}
    steps: list[Node] = []
    for stage, following in zip(stages, [*stages[1:], None], strict=True):
        # The last block to finish decides on the next turn, which saves a kernel for each.
        turn = None
        if stage in loops:
            turn = _advance(stage, "NONE", stage.pull)
            turn = f"if (!(more = {turn})) {decide(loops[stage], 'false')}"
        elif following in loops:
            turn = decide(loops[following], _advance(following, "NONE"))
        if turn:
            stage.after.append(f"when_all_done(run, [&] {{ {turn} }});")
        kernel = _kernel(builder, stage, windowed=stage in loops)
        body = Sequence((kernel,))
        steps.append(While(loops[stage], body, may_overrun=True) if stage in loops else kernel)
    return steps


def _in_chunks(builder: ProgramBuilder, stages: list[PipelineStage]) -> list[Node]:
    if not stages:
        return []
    stage, *rest = stages
    if not rest and not stage.feeds_itself:
        return [_kernel(builder, stage, windowed=False)]
    more = builder.condition()
    lines = ["if (!is_leader()) return;"]
    lines += [f"{following.frontier.state} = {{}};" for following in rest[:1] if following.frontier]
    lines.append(decide(more, _advance(stage, f"{stage.frontier}.stride")))
    advance = builder.kernel("next_chunk", lines, wide=False)
    body = (_kernel(builder, stage, windowed=True), *_in_chunks(builder, rest), advance)
    return [advance, While(more, Sequence(body))]


def _advance(stage: PipelineStage, stride: str, pull: str = "") -> str:
    more = f"{pull}.advance()" if pull else f"advance(run, {stage.cursor}, {stride})"
    return more + "".join(f" && !({condition})" for condition in stage.enough)


def _kernel(builder: ProgramBuilder, stage: PipelineStage, windowed: bool) -> Kernel:
    enough = f"[&] {{ return {' || '.join(stage.enough)}; }}" if stage.enough else "Endless{}"
    if stage.frontier:
        window = f"{stage.cursor}.window" if windowed else f"everything({stage.cursor}.total)"
        head = [f"const Window window = {window};"]
        row = f"{stage.frontier.row.name}& from, u32 at"
        for name, code in {
            "ahead": stage.ahead,
            "vectorised_filter": stage.vectorised_filter,
        }.items():
            if code:
                head += [f"const auto {name} = [&]({row}) {{", *(f"  {x}" for x in code), "};"]
                enough += f", {name}"
        each = "each_screened" if stage.vectorised_filter else "each_position"
        loop = f"{each}(run, {stage.frontier}, window, {enough}, [&]({row}) {{"
        if stage.pull:
            loop = f"{stage.pull}.take(window, {enough}, [&]({row}) INLINED {{"
    else:
        head, loop = [], f"each_row(run, {stage.rows}, {enough}, [&](u64 at) {{"
    lines = [*head, *stage.before, loop, *(f"  {line}" for line in stage.body), "});", *stage.after]
    if stage.feeds_itself and not builder.chunked:
        levels = f"take_levels(run, {stage.cursor}.window, [&](Run run, bool& more) {{"
        lines = [levels, *(f"  {line}" for line in lines), "});"]
    kernel = builder.kernel(stage.name, lines, stage.wide)
    given = f"{stage.cursor}.{'window' if windowed else 'total'}" if stage.frontier else stage.rows
    builder.work[kernel.name] = Work((*stage.operators,), given, stage.made, (*stage.limits,))
    return kernel
