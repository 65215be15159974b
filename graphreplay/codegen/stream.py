"""A stream: the open end of a pipeline, where the next operator adds its code for one row."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager

from graphreplay.codegen.builder import QUERY, ProgramBuilder, Scratch
from graphreplay.codegen.pipeline import PipelineStage, schedule
from graphreplay.codegen.program import BufferRole
from graphreplay.codegen.records import U32, CType, ctype
from graphreplay.codegen.rows import Value
from graphreplay.plan.expressions import Expr, Var

CURSOR = CType("Cursor", 56)
_MOST_PREFETCHES = 3


class Stream:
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
        self.reaches: dict[tuple[int, Var], str] = {}
        """For a node that comes from a BFS's table, its row there."""
        self._depth = self._loops = 0

    def enter_scope(self, values: dict[Var, Value]) -> None:
        """Start on a row that has `values`, and name the things that belong to its scope."""
        self.values |= values
        for scope in self.builder.scope.levels():
            numbers = [self.values[key].code for key in scope.keys]
            own = f"{scope.rows}.rows[{numbers[0]}]" if numbers else "s.scope"
            self.emit(f"{scope.record.name}& {scope.name} = {own};")
            if scope.columns:
                self.values = scope.columns.read(scope.name) | self.values
        self.stage.scope_entered = len(self.stage.body)
        if self.builder.batched and self.stage.frontier:  # a set that has failed costs no more
            self.emit("if (load(&scope.fault)) return;")
        if self.builder.batched:
            query, record = self.values[QUERY].code, self.builder.parameters.name
            self.emit(f"const {record}& p = ((const {record}*){self.builder.payload})[{query}];")
            self.emit("const Faults fail{run, &scope.fault};")
        else:
            self.emit("const Parameters& p = f.parameters;", "const Faults fail{run, nullptr};")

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

    def loop(self, head: str) -> None:
        """Run the rest of the kernel once for each turn of a short loop."""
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
        if entity in stage.upcoming and len(stage.ahead) < _MOST_PREFETCHES:
            self.builder.headers["shortcuts"] = None
            if (line := f"prefetch({arguments(stage.upcoming[entity])});") not in stage.ahead:
                stage.ahead.append(line)

    def own(self, hint: str, type_: str) -> str:
        """An object from shortcuts.h that each thread keeps for the whole kernel."""
        self.builder.headers["shortcuts"] = None
        self.stage.before.append(f"{type_} {(name := self.builder.name(hint))};")
        return name

    # Ending the kernel

    def carried(self, wanted: Iterable[Var]) -> list[Var]:
        """The columns to keep for later: the scope's number, and those of `wanted` that exist
        by now and that no enclosing scope holds."""
        scope = self.builder.scope
        held = {var for level in scope.levels() if level.columns for var in level.columns.names}
        known = {*wanted, *scope.keys} & self.values.keys() - held
        return sorted(known, key=lambda var: (-ctype(var.type).size, var.number))

    def frontier(self, hint: str, purpose: str, rows_each: int) -> Scratch:
        """A frontier to which this kernel pushes up to `rows_each` rows for each of its own."""
        role = BufferRole.FRONTIER if self.stage.frontier else BufferRole.QUEUE
        frontier = self.builder.buffer(hint, purpose, role, counter=CURSOR)
        frontier.record.add("shift", U32)
        if self.stage.frontier:
            self.stage.frontier.fan_out = self.fan_out * max(rows_each, 1)
        return frontier

    def drain(self, hint: str, frontier: Scratch, wide: bool = True) -> Stream:
        """End this kernel, and go on in one that takes the work in `frontier`."""
        return self.then(PipelineStage(hint, wide, frontier=frontier, cursor=frontier.state))

    def then(self, stage: PipelineStage) -> Stream:
        self._close_loops()
        return Stream(self.builder, stage, self.stages)

    def finish(self, made: str = "") -> None:
        """End the pipeline: its rows have all gone into a sink, which may count them in `made`."""
        self.stage.made = made
        self._close_loops()
        self.builder.steps += schedule(self.builder, self.stages)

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
