"""Subqueries and unions. Each outer row becomes a scope, and all scopes run at once."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence

from graphreplay.codegen.builder import Builder
from graphreplay.codegen.pipeline import Stage
from graphreplay.codegen.program import Role
from graphreplay.codegen.records import U32, ctype
from graphreplay.codegen.rows import Columns, Value
from graphreplay.codegen.stream import Stream, over_scopes
from graphreplay.plan import operators as ops
from graphreplay.plan.expressions import Var

Produce = Callable[[Builder, ops.Plan, frozenset[Var]], Stream]


def apply(builder: Builder, op: ops.Apply, wanted: frozenset[Var], produce: Produce) -> Stream:
    outer = ops.needs(op, wanted)
    stream = produce(builder, op.input, outer)
    rows = builder.buffer("outer", "the rows for which a subquery runs", Role.ROWS)
    columns = Columns(rows.record, stream.carried(outer))
    with stream.block(f"if (auto* row = append(run, {rows}, {rows.state}))"):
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
        stream.emit(f"if (!load(&{matched})) set_bits(&{matched}, 1);")
        gathered = _Gathering(builder, op.results, "the rows of an OPTIONAL MATCH")
        gathered.take(stream, given)
        stream = over_scopes(builder, "unmatched")
        stream.drop_if(matched)
        gathered.take(stream, [Value(f"{ctype(var.type)}{{}}", "true") for var in op.results])
        return gathered.stream()


def union(builder: Builder, op: ops.Union, wanted: frozenset[Var], produce: Produce) -> Stream:
    gathered = _Gathering(builder, op.results, "the rows of a UNION")
    for stream, values in branches(builder, op, produce):
        gathered.take(stream, values)
    stream = gathered.stream()
    stream.stage.operators.append(op)
    return stream


def branches(
    builder: Builder, op: ops.Union, produce: Produce
) -> Iterator[tuple[Stream, list[Value]]]:
    """The open pipeline of each branch. It must be finished before the next is asked for."""
    if isinstance(op.input, ops.Wave):
        produce(builder, op.input, frozenset())
    for branch, values in zip(op.branches, op.values, strict=True):
        stream = produce(builder, branch, frozenset(values))
        yield stream, [stream.values[value] for value in values]


class _Gathering:
    """A buffer in which several pipelines end, and from which one goes on."""

    def __init__(self, builder: Builder, results: Sequence[Var], purpose: str) -> None:
        self.builder, self.results = builder, results
        self.rows = builder.buffer("gathered", purpose, Role.ROWS)
        self.columns = Columns(self.rows.record, [*results, *builder.scope.keys])

    def take(self, stream: Stream, values: Sequence[Value]) -> None:
        row = stream.values | dict(zip(self.results, values, strict=True))
        with stream.block(f"if (auto* row = append(run, {self.rows}, {self.rows.state}))"):
            stream.emit(*self.columns.write("(*row)", row))
        stream.finish(self.rows.state)

    def stream(self) -> Stream:
        stream = Stream(self.builder, Stage("gathered", wide=True, rows=self.rows.state))
        stream.emit(f"const {self.rows.record.name}& from = {self.rows}.rows[at];")
        stream.enter_scope(self.columns.read("from"))
        return stream
