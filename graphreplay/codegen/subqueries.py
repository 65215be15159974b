"""Subqueries and unions. Each outer row becomes a scope, and all scopes run at once."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence

from graphreplay.codegen.builder import ProgramBuilder
from graphreplay.codegen.cpp import U32, BufferColumns, Value, ctype
from graphreplay.codegen.pipeline import PipelineStage, Stream, over_scopes
from graphreplay.codegen.program import BufferRole
from graphreplay.plan import operators as ops
from graphreplay.plan import tree
from graphreplay.plan.expressions import Var

Produce = Callable[[ProgramBuilder, ops.Plan, frozenset[Var]], Stream]


def apply(
    builder: ProgramBuilder, op: ops.Apply, wanted: frozenset[Var], produce: Produce
) -> Stream:
    outer = tree.needs(op, wanted)
    stream = produce(builder, op.input, outer)
    rows = builder.buffer("outer", "the rows for which a subquery runs", BufferRole.ROWS)
    columns = BufferColumns(rows.record, stream.carried(outer))
    with stream.appending(rows, rows.state):
        stream.emit("*row = {};", *columns.write("(*row)", stream.values))
    stream.stage.operators.append(op)
    stream.finish(rows.state)

    with builder.within(builder.nested_scope(rows, columns)) as scope:
        stream = produce(builder, op.inner, frozenset(op.values))
        given = [stream.values[value] for value in op.values]
        if not op.optional:
            stream.values.update(zip(op.results, given, strict=True))
            return stream

        matched = f"{scope.name}.{scope.record.add('matched', U32)}"
        stream.emit(f"if (!load(&{matched})) atomic_or(&{matched}, 1);")
        gathered = _UnionBuffer(builder, op.results, "the rows of an OPTIONAL MATCH")
        gathered.take(stream, given)
        stream = over_scopes(builder, "unmatched")
        stream.drop_if(matched)
        gathered.take(stream, [Value(f"{ctype(var.type)}{{}}", "true") for var in op.results])
        return gathered.stream()


def union(
    builder: ProgramBuilder, op: ops.Union, wanted: frozenset[Var], produce: Produce
) -> Stream:
    gathered = _UnionBuffer(builder, op.results, "the rows of a UNION")
    for stream, values in branches(builder, op, produce):
        gathered.take(stream, values)
    stream = gathered.stream()
    stream.stage.operators.append(op)
    return stream


def branches(
    builder: ProgramBuilder, op: ops.Union, produce: Produce
) -> Iterator[tuple[Stream, list[Value]]]:
    """The open pipeline of each branch. It must be finished before the next is asked for."""
    if isinstance(op.input, ops.MultiSourceBfs):
        produce(builder, op.input, frozenset())
    for branch, values in zip(op.branches, op.values, strict=True):
        stream = produce(builder, branch, frozenset(values))
        yield stream, [stream.values[value] for value in values]


class _UnionBuffer:
    """A buffer in which several pipelines end, and from which one goes on."""

    def __init__(self, builder: ProgramBuilder, results: Sequence[Var], purpose: str) -> None:
        self.builder, self.results = builder, results
        self.rows = builder.buffer("gathered", purpose, BufferRole.ROWS)
        self.columns = BufferColumns(self.rows.record, [*results, *builder.scope.keys])

    def take(self, stream: Stream, values: Sequence[Value]) -> None:
        row = stream.values | dict(zip(self.results, values, strict=True))
        with stream.appending(self.rows, self.rows.state):
            stream.emit(*self.columns.write("(*row)", row))
        stream.finish(self.rows.state)

    def stream(self) -> Stream:
        stream = Stream(self.builder, PipelineStage("gathered", wide=True, rows=self.rows.state))
        stream.emit(f"const {self.rows.record.name}& from = {self.rows}.rows[at];")
        stream.enter_scope(self.columns.read("from"))
        return stream
