"""Hash joins. The rows of one side are counted by key and then laid out key by key, so that a row
of the other side finds its matches as one range, which a frontier shares out like any other."""

from __future__ import annotations

from dataclasses import dataclass

from graphreplay.codegen import hash_tables
from graphreplay.codegen.builder import HashTable, ProgramBuilder, ScratchBuffer
from graphreplay.codegen.cpp import U32, U64, BufferColumns, Value, either
from graphreplay.codegen.expressions import evaluate
from graphreplay.codegen.pipeline import PipelineStage, Stream
from graphreplay.codegen.program import BufferRole
from graphreplay.codegen.subqueries import Produce
from graphreplay.plan import physical, tree
from graphreplay.plan.expressions import Expr, Var, in_order

_PURPOSE = "one side of a join"


@dataclass(frozen=True)
class _Rows:
    buffer: ScratchBuffer
    columns: BufferColumns


def join(
    builder: ProgramBuilder, op: physical.HashJoin, wanted: frozenset[Var], produce: Produce
) -> Stream:
    own, others = wanted - tree.binds(op), wanted.intersection(op.columns)
    other_scope = builder.whole_batch if op.is_shared else builder.root

    def from_input() -> tuple[Stream, hash_tables.Keys, list[Var]]:
        stream = produce(builder, op.input, tree.needs(op, wanted))
        return stream, _keys(stream, op, op.keys, other_scope.keys), stream.carried(own)

    def from_other() -> tuple[Stream, hash_tables.Keys, list[Var]]:
        with builder.within(other_scope):
            stream = produce(builder, *tree.subplans(op, wanted)[0])
            keys = _keys(stream, op, op.other_keys, other_scope.keys)
        for stage in stream.stages:
            stage.scope_entered = None  # its rows belong to no scope that a LIMIT could fill
        return stream, keys, [*in_order(others)]

    build, probe = (from_input, from_other) if op.builds_input else (from_other, from_input)
    table, rows = _build(*build(), op)
    stream, keys, carried = probe()
    group = hash_tables.find(stream, table, keys)
    stream.drop_if(f"!{group}")
    if op.matches:
        stream.bind(op.matches, f"(i64){group}->size")
    if rows:
        stream = _each_match(stream, group, carried, rows)
    stream.stage.operators.append(op)
    return stream


def _keys(
    stream: Stream, op: physical.HashJoin, exprs: tuple[Expr, ...], scope_keys: tuple[Var, ...]
) -> hash_tables.Keys:
    values = [evaluate(stream, expr) for expr in exprs]
    stream.drop_if(either(*(value.null for value in values)))
    columns = (Var(number, key.type, name="key") for number, key in enumerate(op.keys))
    keys = {column: Value(value.code) for column, value in zip(columns, values, strict=True)}
    return {key: stream.values[key] for key in scope_keys} | keys


def _build(
    stream: Stream, keys: hash_tables.Keys, carried: list[Var], op: physical.HashJoin
) -> tuple[HashTable, _Rows | None]:
    builder = stream.builder
    table = hash_tables.new_table(builder, "keys", _PURPOSE, keys)
    table.rows.record.add("size", U64)
    table.rows.record.add("first", U32)
    found = hash_tables.find_or_add(stream, table, keys)
    stream.drop_if(f"!{found}.row")
    place = stream.define("place", U32, f"fetch_add(&{found}.row->size, 1)")
    if op.matches:
        stream.finish()
        return table, None

    given = builder.buffer("given", _PURPOSE, BufferRole.ROWS)
    columns = BufferColumns(given.record, carried)
    given.record.add("group", U32)
    given.record.add("place", U32)
    with stream.appending(given, given.state):
        stream.emit(f"row->group = {found}.row - {table.rows}.rows, row->place = {place};")
        stream.emit(*columns.write("(*row)", stream.values))
    stream.finish(given.state)

    laid_out = builder.buffer("by_key", _PURPOSE, BufferRole.ROWS, given.record, U64)
    laid_out.like = (given,)

    def for_each_row(hint: str, *lines: str) -> None:
        row = f"const auto& from = {given}.rows[at];"
        group = f"auto& group = {table.rows}.rows[from.group];"
        Stream(builder, PipelineStage(hint, True, given.state, body=[row, group, *lines])).finish()

    for_each_row(
        "ranges", f"if (!from.place) group.first = reserve(&{laid_out.state}, 0, group.size);"
    )
    for_each_row("lay out", f"{laid_out}.rows[group.first + from.place] = from;")
    return table, _Rows(laid_out, columns)


def _each_match(stream: Stream, group: str, carried: list[Var], rows: _Rows) -> Stream:
    frontier = stream.frontier("join", "the rows that a join extends", 1)
    columns = BufferColumns(frontier.record, carried)
    with stream.pushing(frontier, f"{group}->first", f"{group}->first + {group}->size"):
        stream.emit(*columns.write("(*row)", stream.values))
    stream = stream.drain("join", frontier)
    stream.emit(f"const auto& joined = {rows.buffer}.rows[at];")
    stream.enter_scope(columns.read("from") | rows.columns.read("joined"))
    return stream
