"""DISTINCT and aggregation, on hash tables that are keyed by scope as well."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

from graphreplay.codegen import hash_tables
from graphreplay.codegen.accumulators import Accumulators, Reader, is_mergeable
from graphreplay.codegen.builder import HashTable, ProgramBuilder
from graphreplay.codegen.cpp import Value, ctype
from graphreplay.codegen.pipeline import PipelineStage, Stream, over_scopes
from graphreplay.common import types
from graphreplay.plan import operators as ops
from graphreplay.plan.expressions import Var
from graphreplay.plan.operators import Reducer

_SEQUENCE = Var(-3, types.INTEGER, name="sequence")


def distinct(stream: Stream, op: ops.Distinct, wanted: frozenset[Var]) -> Stream:
    builder, purpose = stream.builder, "the rows that DISTINCT has seen"
    keys = {key: stream.values[key] for key in (*builder.scope.keys, *op.keys)}
    table = hash_tables.new_table(builder, "distinct", purpose, keys, op.in_array)
    stream.drop_if(f"!{hash_tables.find_or_add(stream, table, keys)}.inserted")
    return stream


@dataclass(frozen=True)
class Groups:
    """Without keys an aggregate has no table: each scope has its accumulators."""

    builder: ProgramBuilder
    table: HashTable | None
    unused: str
    readers: dict[Var, Reader]

    def each(self, hint: str) -> tuple[Stream, str]:
        """A new pipeline with a row for each group, and the C++ for its accumulators."""
        if not self.table:
            return over_scopes(self.builder, hint), self.builder.scope.name
        rows = self.table.rows
        stream = Stream(self.builder, PipelineStage(hint, True, rows.state, unused=self.unused))
        stream.emit(f"{rows.record.name}& from = {rows}.rows[at];")
        stream.drop_if("STAGED_BYTES && from.is_unused")
        stream.enter_scope(self.table.keys.read("from"))
        return stream, "from"

    def read(self, stream: Stream, row: str) -> None:
        for result, read in self.readers.items():
            value = read(row)
            name = stream.define(result.name, ctype(result.type), value.code)
            stream.values[result] = Value(name, value.null if result.nullable else "false")


def accumulate(stream: Stream, op: ops.Aggregate, in_array: bool = False) -> Groups:
    """End a pipeline in an aggregate."""
    builder, table, unused = stream.builder, None, ""
    accumulators = Accumulators(stream, builder.scope.record, builder.scope.name)
    if op.keys:
        keys = {key: stream.values[key] for key in (*builder.scope.keys, *op.keys)}
        purpose, unused = "the groups of an aggregate", builder.counter("unused")
        table = hash_tables.new_table(builder, "groups", purpose, keys, in_array)
        if is_partial := all(map(is_mergeable, op.reductions)):
            group = hash_tables.find_partial(stream, table, keys, unused)
        else:
            group = f"{hash_tables.find_or_add(stream, table, keys, unused)}.row"
        stream.drop_if(f"!{group}")
        accumulators = Accumulators(stream, table.rows.record, f"(*{group})", is_partial)
    readers = map(accumulators.reduce, _lined_up(stream, op.reductions))
    groups = Groups(builder, table, unused, dict(zip(op.results, readers, strict=True)))
    if table and accumulators.is_partial:
        hash_tables.declare_merging(builder, table, accumulators.names)
    stream.stage.operators.append(op)
    stream.finish(f"{table.rows.state} - {unused}" if table else "")
    for collection in accumulators.collections:
        collection.finish(builder)
    for selection in accumulators.selections:
        selection.finish(builder, groups.each)
    return groups


def _lined_up(stream: Stream, reductions: Sequence[ops.Reduction]) -> list[ops.Reduction]:
    """Users zip the lists of one aggregate, so all must take rows in one order, whichever it is."""
    lists = [r for r in reductions if r.reducer is Reducer.COLLECT and not r.distinct]
    if len(lists) < 2:
        return list(reductions)
    stream.bind(_SEQUENCE, f"reserve(&{stream.builder.counter('sequence')}, 1)")
    return [replace(r, order=(*r.order, _SEQUENCE)) if r in lists else r for r in reductions]


def aggregate(stream: Stream, op: ops.Aggregate, wanted: frozenset[Var]) -> Stream:
    groups = accumulate(stream, op, op.in_array)
    stream, row = groups.each("each group" if groups.table else "aggregates")
    groups.read(stream, row)
    return stream
