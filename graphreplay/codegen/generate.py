"""A plan, operator by operator, from the kernel that starts it to the one that hands it over."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from itertools import chain
from typing import Any

from graphreplay.codegen import (
    aggregation,
    algorithms,
    filtered_adjacency,
    hash_join,
    matching,
    multi_source_bfs,
    ordering,
    path_search,
    procedures,
    scans,
    subqueries,
    var_length_expand,
)
from graphreplay.codegen.builder import QUERY, ProgramBuilder
from graphreplay.codegen.cpp import BOOL, I64, U64, Value, ctype, either, identifier, untrue
from graphreplay.codegen.expressions import evaluate
from graphreplay.codegen.pipeline import Stream, over_scopes
from graphreplay.codegen.program import BufferRole, Program, ResultCell, ResultLayout
from graphreplay.common import limits
from graphreplay.common.types import Type
from graphreplay.plan import operators as ops
from graphreplay.plan import physical, tree
from graphreplay.plan.expressions import Var
from graphreplay.plan.procedures import Algorithm


def generate(
    plan: ops.Output, parameter_types: tuple[Type, ...], batched: bool, chunked: bool
) -> Program:
    """`batched` code serves many parameter sets at once; `chunked` code bounds its frontiers."""
    builder = ProgramBuilder(batched, chunked)
    result = add_plan(builder, plan, parameter_types)
    rows, result_heap = builder.buffers[result.rows], builder.buffers[result.result_heap]
    builder.steps.append(
        builder.kernel("publish", [f"publish(run, {rows}, {result_heap});"], wide=False)
    )
    return _within_limits(builder.finish(result))


def _within_limits(program: Program) -> Program:
    """A compiler's time grows with the number of kernels, and with the square of their lengths."""
    lines = [kernel.count("\n") for kernel in program.kernels.values()]
    limits.KERNELS.check(len(lines))
    limits.KERNEL_LINES.check(max(lines))
    limits.LINES.check(sum(lines))
    return program


def add_plan(
    builder: ProgramBuilder, plan: ops.Output, parameter_types: tuple[Type, ...]
) -> ResultLayout:
    """Add the steps that leave a plan's result in its buffers."""
    builder.open_plan(parameter_types, plan.checks)
    return _output(builder, _results(builder, plan), plan)


def _results(builder: ProgramBuilder, plan: ops.Output) -> Iterator[Stream]:
    """The pipelines that end in the result. A UNION over a BFS needs no buffer of its own."""
    last = plan.input
    if plan.order or not (
        isinstance(last, ops.Union) and isinstance(last.input, ops.MultiSourceBfs)
    ):
        yield _produce(builder, last, tree.needs(plan, frozenset()))
        return
    for stream, values in subqueries.branches(builder, last, _produce):
        stream.values.update(zip(last.results, values, strict=True))
        yield stream


def _produce(builder: ProgramBuilder, plan: ops.Plan, wanted: frozenset[Var]) -> Stream:
    """A stream of the rows of `plan`, with at least the columns `wanted`."""
    match plan:
        case ops.Start():
            return _start(builder)
        case ops.Apply():
            return subqueries.apply(builder, plan, wanted, _produce)
        case ops.Union():
            return subqueries.union(builder, plan, wanted, _produce)
        case physical.HashJoin():
            return hash_join.join(builder, plan, wanted, _produce)
        case ops.RunProcedure():
            if isinstance(plan.algorithm, Algorithm):
                algorithms.run(builder, plan, plan.algorithm, _produce)
            else:
                procedures.call_procedure(builder, plan, plan.algorithm, _produce)
            return _produce(builder, plan.input, wanted)
        case physical.Expand() | physical.ExpandInto() if plan.edge_filter:
            filtered_adjacency.build(builder, plan.edge, plan.adj_lists, plan.edge_filter)
    stream = _produce(builder, plan.input, tree.needs(plan, wanted))
    stream = _OPERATORS[type(plan)](stream, plan, wanted)
    # These end a pipeline, and have added themselves to its last stage.
    if not isinstance(plan, ops.Aggregate | ops.Sort | ops.MultiSourceBfs):
        stream.stage.operators.append(plan)
    return stream


def _start(builder: ProgramBuilder) -> Stream:
    stream = over_scopes(builder, "start")
    if not builder.started and builder.scope is not builder.whole_batch:
        builder.started = True
        if rows := builder.root.rows:
            sets, before = builder.root.count, stream.stage.before
            if builder.queued:  # the host needs a batch's size to take a smaller one
                before.append(f"if (is_leader()) atomic_max({rows}.needed, {sets});")
            before.append(f"if (!has_room(run, {rows}, {sets})) return;")
            stream.emit("scope = {};")
        for check in builder.checks:
            evaluate(stream, check)
    return stream


def _filter(stream: Stream, op: ops.Filter, wanted: frozenset[Var]) -> Stream:
    stream.drop_if(untrue(evaluate(stream, op.predicate)))
    return stream


def _project(stream: Stream, op: ops.Project, wanted: frozenset[Var]) -> Stream:
    for value, result in zip(op.values, op.results, strict=True):
        if result in wanted:
            given = evaluate(stream, value)
            stream.values[result] = given if result.nullable else Value(given.code)
    return stream


def _output(builder: ProgramBuilder, streams: Iterator[Stream], op: ops.Output) -> ResultLayout:
    first = next(streams)
    rows = builder.buffer("result", "the result", BufferRole.ROWS)
    result_heap = builder.buffer(
        "result_heap", "the strings and lists of the result", BufferRole.ROWS, U64
    )
    rows.like = tuple(bfs.arcs for bfs in builder.bfs_buffers.values())
    record = rows.record
    # Where each set of a batch has just one row, the set's number is that row's place.
    placed = first.dense if first.dense == QUERY or op.order == (first.dense,) else None
    order = [] if placed else [*builder.root.keys, *op.order]

    # Values come first and in order, so that the host can unpack rows of numbers in one call.
    names = [identifier(column.name, number) for number, column in enumerate(op.columns)]
    named = list(zip(names, op.columns, strict=True))
    for name, column in named:
        record.add(name, ctype(column.type))
    flags = {record.add(f"{name}_null", BOOL): column for name, column in named if column.nullable}
    keys = {record.add(f"order{number}", I64): key for number, key in enumerate(order)}

    heap = f"Heap{{cancel_check, {result_heap}, state.control.status.result_heap, result_arena}}"
    for stream in chain([first], streams):
        values = stream.values
        writing: AbstractContextManager[None]
        if placed:
            slot = values[placed].code + " + state.batch.first" * builder.queued
            stream.emit("reserve(&state.control.status.rows, 1);")
            row = f"has_room(run, {rows}, {slot} + 1) ? {rows}.rows + {slot} : nullptr"
            writing = stream.block(f"if (auto* row = {row})")
        else:
            writing = stream.appending(rows, "state.control.status.rows")
        with writing:
            for name, column in named:
                code, wide = values[column].code, ctype(column.type).size > 8
                stream.emit(f"row->{name} = {f'exported({heap}, {code})' if wide else code};")
            stream.emit(*(f"row->{name} = {values[var].null};" for name, var in flags.items()))
            stream.emit(*(f"row->{name} = {values[var].code};" for name, var in keys.items()))
            if builder.queued and not placed:
                stream.emit("row->order0 += state.batch.first;")
            if (any_null := either(*(values[column].null for column in op.columns))) != "false":
                stream.emit(f"if ({any_null}) record_null(run);")
        stream.stage.operators.append(op)
        stream.finish("state.control.status.rows")

    offsets = record.offsets
    return ResultLayout(
        rows.number,
        result_heap.number,
        builder.root.rows.number if builder.root.rows else None,
        record.size,
        tuple(
            ResultCell(column.type, offsets[name], offsets.get(f"{name}_null"))
            for name, column in zip(names, op.columns, strict=True)
        ),
        tuple(offsets[f"order{number}"] for number in range(len(order))),
    )


_OPERATORS: dict[type, Callable[[Stream, Any, frozenset[Var]], Stream]] = {
    physical.Scan: scans.scan,
    physical.EdgeScan: scans.edge_scan,
    physical.IndexScan: scans.index_scan,
    physical.EdgeIndexScan: scans.edge_index_scan,
    ops.NodeKeySeek: scans.node_key_seek,
    ops.Unwind: matching.unwind,
    physical.Expand: matching.expand,
    physical.ExpandInto: matching.expand_into,
    physical.Intersect: matching.intersect,
    physical.VarLengthExpand: var_length_expand.expand,
    physical.PathSearch: path_search.search,
    ops.MultiSourceBfs: multi_source_bfs.bfs,
    ops.BfsNodes: multi_source_bfs.reached,
    ops.BfsEdges: multi_source_bfs.walked,
    ops.AlgorithmResult: algorithms.rows,
    ops.ProcedureResult: procedures.yielded,
    ops.Filter: _filter,
    ops.Project: _project,
    ops.Distinct: aggregation.distinct,
    ops.Aggregate: aggregation.aggregate,
    physical.TopKThreshold: ordering.top_k_threshold,
    ops.Sort: ordering.sort,
    ops.Limit: ordering.limit,
}
