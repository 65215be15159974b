"""Pipelines: kernels joined by frontiers, and the control flow that drains them.

In the straight form each kernel takes all of its frontier at once. In the chunked form it takes
a window, everything after it is drained, and it takes the next, so no frontier outgrows a chunk.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, field

from graphreplay.codegen.builder import QUERY, ProgramBuilder, ScratchBuffer, decide
from graphreplay.codegen.counts import KernelCounts
from graphreplay.codegen.cpp import U32, CType, Value, ctype
from graphreplay.codegen.lifetimes import keeps_heap
from graphreplay.codegen.program import BufferRole, Kernel, Node, Sequence, While
from graphreplay.plan.expressions import Expr, Var
from graphreplay.plan.operators import Plan
from graphreplay.storage.store import AdjacencyList

CURSOR, _WINDOW, _BACKTRACKING = CType("Cursor", 56), CType("Window", 24), CType("Backtracking", 16)
_MOST_PREFETCHES = 3


@dataclass(frozen=True)
class Chunks:
    """How a sink wants its rows in the chunked form: `size` items at a time, each with `steps`."""

    size: str
    steps: tuple[Node, ...]


@dataclass(eq=False)
class PipelineStage:
    """One fused kernel. It loops over `rows` rows, or else over the work in `frontier`."""

    name: str
    wide: bool
    rows: str = ""
    frontier: ScratchBuffer | None = None
    cursor: str = ""
    feeds_itself: bool = False
    pull: str = ""
    """A `Pull`, which takes each window in whichever direction is less work."""
    before: list[str] = field(default_factory=list)
    body: list[str] = field(default_factory=list)
    after: list[str] = field(default_factory=list)
    stop_conditions: list[str] = field(default_factory=list)
    """Conditions under which nothing later wants more rows."""
    prefetches: list[str] = field(default_factory=list)
    """What to run for each position a little before `body`."""
    vectorised_filter: list[str] = field(default_factory=list)
    """The body of a function that gives a bit for each of `count` positions from `at`."""
    prefetchable: dict[Expr, str] = field(default_factory=dict)
    """For the entities whose data can still be prefetched, the C++ for them in `prefetches`."""
    scope_entered: int | None = None
    """The place in `body` from which the records of a row's scopes have names."""
    top_k: str = ""
    """The `TopK` of the sort that ends it, if a threshold has asked for that already."""
    chunks: Chunks | None = None
    unused: str = ""
    """How many of `rows` stand for nothing."""
    operators: list[Plan] = field(default_factory=list)
    made: str = ""
    limits: list[str] = field(default_factory=list)
    """These three are as in `KernelCounts`."""


def _schedule(builder: ProgramBuilder, stages: list[PipelineStage]) -> list[Node]:
    """Emit the kernels of a finished pipeline, and return the steps that run them."""
    if builder.chunked and stages[0].chunks:
        stages[0].cursor = builder.counter("cursor", CURSOR)
        return _in_chunks(builder, stages)
    if builder.chunked:
        return [_kernel(builder, stages[0], windowed=False), *_in_chunks(builder, stages[1:])]
    loops = {stage: builder.condition() for stage in stages if stage.feeds_itself}
    steps: list[Node] = []
    for stage, following in zip(stages, [*stages[1:], None], strict=True):
        # The last block to finish decides on the next iteration, which saves a kernel for each.
        decision = None
        if stage in loops:
            decision = _advance(stage, "NONE", stage.pull and f"{stage.pull}.advance()")
            decision = f"if (!(more = {decision})) {decide(loops[stage], 'false')}"
        elif following in loops:
            decision = decide(loops[following], _advance(following, "NONE"))
        if decision:
            stage.after.append(f"when_all_done(run, [&] {{ {decision} }});")
        kernel = _kernel(builder, stage, windowed=stage in loops)
        body = Sequence((kernel,))
        steps.append(While(loops[stage], body, may_overrun=True) if stage in loops else kernel)
    return steps


def _in_chunks(builder: ProgramBuilder, stages: list[PipelineStage]) -> list[Node]:
    if not stages:
        return []
    stage, *rest = stages
    if not (rest or stage.feeds_itself or stage.chunks):
        return [_kernel(builder, stage, windowed=False)]
    more, stride = builder.condition(), f"{stage.frontier}.stride" if stage.frontier else "NONE"
    lines = ["if (!is_leader()) return;"]
    lines += [f"{following.frontier.state} = {{}};" for following in rest[:1] if following.frontier]
    if not stage.frontier:
        lines.append(f"{stage.cursor}.total = {stage.rows};")
    if stage.chunks:
        stride = f"least({stride}, {stage.chunks.size})"
    moving = _descend(builder, stages, stride) if stage.frontier and stage.frontier.is_stack else ""
    lines.append(decide(more, _advance(stage, stride, moving)))
    advance, kernel = builder.kernel("next_chunk", lines, wide=False), _kernel(builder, stage, True)
    after = stage.chunks.steps if stage.chunks else _in_chunks(builder, rest)
    return [advance, While(more, Sequence((kernel, *after, advance)))]


def _descend(builder: ProgramBuilder, stages: list[PipelineStage], stride: str) -> str:
    """Trails are enumerated depth first, in memory for their length and not for their number."""
    purpose, stage = "the levels of a search", stages[0]
    waiting = builder.buffer("waiting", purpose, BufferRole.ROWS, _WINDOW, _BACKTRACKING)
    is_kept = keeps_heap([operator for each in stages for operator in each.operators])
    heap = f"&{builder.heap_buffer.state}" if builder.heap_buffer and not is_kept else "nullptr"
    queue = f"{stage.frontier}, {stage.cursor}, {stride}"
    return f"descend(run, {queue}, {waiting}, {waiting.state}, {heap})"


def _advance(stage: PipelineStage, stride: str, instead: str = "") -> str:
    more = instead or f"advance(run, {stage.cursor}, {stride})"
    return more + "".join(f" && !({condition})" for condition in stage.stop_conditions)


def _kernel(builder: ProgramBuilder, stage: PipelineStage, windowed: bool) -> Kernel:
    stop = " || ".join(stage.stop_conditions)
    callbacks = f"[&] {{ return {stop}; }}" if stop else "NeverStop{}"
    callables: list[str] = []
    if stage.frontier:
        window = f"{stage.cursor}.window" if windowed else f"everything({stage.cursor}.total)"
        head = [f"const Window window = {window};"]
        row = f"{stage.frontier.row.name}& from, u32 at"
        for name, arguments, code in (
            ("prefetcher", row, stage.prefetches),
            ("mask", f"{row}, u32 count", stage.vectorised_filter),
        ):
            if code:
                callables += [
                    f"const auto {name} = [&]({arguments}) {{",
                    *(f"  {x}" for x in code),
                    "};",
                ]
                callbacks += f", {name}"
        each = "each_filtered_position" if stage.vectorised_filter else "each_position"
        loop = f"{each}(run, {stage.frontier}, window, {callbacks}, [&]({row}) {{"
        if stage.pull:
            loop = f"{stage.pull}.take(window, {callbacks}, [&]({row}) INLINED {{"
    elif windowed:
        head = [f"const Window window = {stage.cursor}.window;"]
        loop = f"each_row(run, window.end - window.begin, {callbacks}, [&](u64 at) {{"
        loop += " at += window.begin;"
    else:
        head, loop = [], f"each_row(run, {stage.rows}, {callbacks}, [&](u64 at) {{"
    lines = [
        *head,
        *stage.before,
        *callables,
        loop,
        *(f"  {line}" for line in stage.body),
        "});",
        *stage.after,
    ]
    if stage.feeds_itself and not builder.chunked:
        levels = f"take_levels(run, {stage.cursor}.window, [&](Run run, bool& more) {{"
        lines = [levels, *(f"  {line}" for line in lines), "});"]
    kernel = builder.kernel(stage.name, lines, stage.wide)
    given = " - ".join(filter(None, (stage.rows, stage.unused)))
    if stage.frontier or windowed:
        given = f"{stage.cursor}.{'window' if windowed else 'total'}"
    builder.work[kernel.name] = KernelCounts(
        (*stage.operators,), given, stage.made, (*stage.limits,)
    )
    return kernel


class Stream:
    """The open end of a pipeline, where the next operator adds its code for one row."""

    def __init__(
        self, builder: ProgramBuilder, stage: PipelineStage, upstream: Iterable[PipelineStage] = ()
    ) -> None:
        self.builder, self.stage = builder, stage
        self.stages = [*upstream, stage]
        self.values: dict[Var, Value] = {}
        self.fan_out = 1
        """How many rows can get here for one item of the kernel's loop, barring parallel edges."""
        self.dense: Var | None = None
        """An ordinal that runs from zero with no gaps, so that rows can be placed by it."""
        self.bfs_rows: dict[tuple[int, Var], str] = {}
        """For a node that comes from a BFS's table, its row there."""
        self.listed: dict[Expr, tuple[AdjacencyList, ...]] = {}
        """For a relationship at position `at` of the list `from.adj_list`, all of the lists."""
        self._depth = self._loops = 0

    def enter_scope(self, values: dict[Var, Value]) -> None:
        """Start on a row that has `values`, and name the things that belong to its scope."""
        self.values |= values
        if self.builder.scope is self.builder.whole_batch:
            self.emit("const Faults fail{run, nullptr};")
            return
        for scope in self.builder.scope.levels():
            numbers = [self.values[key].code for key in scope.keys]
            own = f"{scope.rows}.rows[{numbers[0]}]" if numbers else "state.scope"
            self.emit(f"{scope.record.name}& {scope.name} = {own};")
            if scope.columns:
                self.values = scope.columns.read(scope.name) | self.values
        self.stage.scope_entered = len(self.stage.body)
        if self.builder.batched and self.stage.frontier:  # a set that has failed costs no more
            self.emit("if (load(&scope.fault)) return;")
        if self.builder.batched:
            query, record = self.values[QUERY].code, self.builder.parameters.name
            sets = f"((const {record}*){self.builder.payload})"
            self.emit(f"const {record}& params = {sets}[{query}];")
            self.emit("const Faults fail{run, &scope.fault};")
        else:
            self.emit("const Parameters& params = args.parameters;")
            self.emit("const Faults fail{run, nullptr};")

    # Code

    def emit(self, *lines: str) -> None:
        self.stage.body += ["  " * self._depth + line for line in lines]

    def define(self, hint: str, type_: CType | str, code: str, constant: bool = True) -> str:
        name = self.builder.name(hint)
        self.emit(f"{'const ' * constant}{type_} {name} = {code};")
        return name

    def bind(self, var: Var, code: str) -> None:
        self.values[var] = Value(self.define(var.name, ctype(var.type), code))

    @contextmanager
    def block(self, head: str, tail: str = "}") -> Iterator[None]:
        self.emit(f"{head} {{".lstrip())
        self._depth += 1
        yield
        self._depth -= 1
        self.emit(tail)

    @contextmanager
    def function(self, name: str, parameters: str, values: dict[Var, Value]) -> Iterator[None]:
        """A lambda that gives a boolean. Only its body has `values`."""
        outside, self.values = self.values, self.values | values
        with self.block(f"const auto {name} = [&]({parameters}) -> bool", "};"):
            yield
        self.values, self.listed = outside, {}

    def loop(self, head: str) -> None:
        """Run the rest of the kernel once for each iteration of a short loop."""
        self.emit(f"ROLLED for ({head}) {{")
        self._depth += 1
        self._loops += 1
        self.dense = None

    def drop_if(self, condition: str) -> None:
        if condition != "false":
            self.emit(f"if ({condition}) {'continue' if self._loops else 'return'};")
            self.dense = None

    def prefetch(self, entity: Expr, arguments: Callable[[str], str]) -> None:
        """Say that something of `entity` is read. The first reads are the likeliest to happen."""
        stage = self.stage
        count = sum(line.startswith("prefetch(") for line in stage.prefetches)
        if entity in stage.prefetchable and count < _MOST_PREFETCHES:
            line = f"prefetch({arguments(stage.prefetchable[entity])});"
            if line not in stage.prefetches:
                stage.prefetches.append(line)

    def runtime_filter(self, hint: str, type_: str) -> str:
        """An object from runtime_filters.h that each thread keeps for the whole kernel."""
        self.builder.headers["runtime_filters"] = None
        self.stage.before.append(f"{type_} {(name := self.builder.name(hint))};")
        return name

    def appending(self, rows: ScratchBuffer, count: str) -> AbstractContextManager[None]:
        """A block in which `row` points to a new row of `rows`, which may yet move."""
        return self._staged("Appender", "append", rows, count)

    def pushing(
        self, frontier: ScratchBuffer, begin: str, end: str
    ) -> AbstractContextManager[None]:
        """The same for a frontier, whose row stands for the positions from `begin` up to `end`."""
        return self._staged("Pusher", "push", frontier, frontier.state, begin, end)

    def _staged(
        self, stager: str, function: str, rows: ScratchBuffer, count: str, *more: str
    ) -> AbstractContextManager[None]:
        target = f"run, {rows}, {count}"
        if self.stage.wide:
            name = self.builder.name(stager)
            self.stage.before.append(f"{stager}<{rows.row.name}> {name};")
            self.stage.after.append(f"{name}.flush({target});")
            function = f"{name}.next"
        return self.block(f"if (auto* row = {function}({', '.join([target, *more])}))")

    # Ending the kernel

    def carried(self, wanted: Iterable[Var]) -> list[Var]:
        """The columns to keep for later: the scope's number, and those of `wanted` that exist
        by now and that no enclosing scope holds."""
        scope = self.builder.scope
        held = {var for level in scope.levels() if level.columns for var in level.columns.names}
        known = {*wanted, *scope.keys} & self.values.keys() - held
        return sorted(known, key=lambda var: (-ctype(var.type).size, var.number))

    def frontier(self, hint: str, purpose: str, rows_each: int) -> ScratchBuffer:
        """A frontier to which this kernel pushes up to `rows_each` rows for each of its own."""
        role = BufferRole.FRONTIER if self.stage.frontier else BufferRole.QUEUE
        frontier = self.builder.buffer(hint, purpose, role, counter=CURSOR)
        frontier.record.add("shift", U32)
        if self.stage.frontier:
            self.stage.frontier.fan_out = self.fan_out * max(rows_each, 1)
        return frontier

    def drain(self, hint: str, frontier: ScratchBuffer, wide: bool = True) -> Stream:
        """End this kernel, and go on in one that takes the work in `frontier`."""
        return self.then(PipelineStage(hint, wide, frontier=frontier, cursor=frontier.state))

    def then(self, stage: PipelineStage) -> Stream:
        self._close_loops()
        return Stream(self.builder, stage, self.stages)

    def finish(self, made: str = "") -> None:
        """End the pipeline: its rows have all gone into a sink, which may count them in `made`."""
        self.stage.made = made
        self._close_loops()
        self.builder.steps += _schedule(self.builder, self.stages)

    def _close_loops(self) -> None:
        while self._loops:
            self._depth, self._loops = self._depth - 1, self._loops - 1
            self.emit("}")


def over_scopes(builder: ProgramBuilder, hint: str) -> Stream:
    """A new pipeline with one row for each scope."""
    scope = builder.scope
    stream = Stream(builder, PipelineStage(hint, wide=bool(scope.keys), rows=scope.count))
    stream.enter_scope({key: Value("(i64)at") for key in scope.keys})
    stream.dense = QUERY if scope.keys == (QUERY,) else None
    return stream
