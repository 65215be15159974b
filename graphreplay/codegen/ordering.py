"""ORDER BY, SKIP and LIMIT, within each scope. `sort.h` holds the algorithm."""

from __future__ import annotations

from graphreplay.codegen.builder import QUERY, Builder, Scratch, decide
from graphreplay.codegen.expressions import evaluate
from graphreplay.codegen.pipeline import Stage
from graphreplay.codegen.program import If, Role, Sequence, While
from graphreplay.codegen.records import U64, CType
from graphreplay.codegen.stream import Columns, Stream, Value
from graphreplay.plan import operators as ops
from graphreplay.plan.expressions import Var

_SORTER = CType("Sorter", 32)


def slice_(stream: Stream, op: ops.Slice, wanted: frozenset[Var]) -> Stream:
    builder = stream.builder
    skip, end = _bounds(stream, op)
    taken = f"scope.{builder.scope.add(builder.name('taken'), U64)}"
    take = f"fetch_add(&{taken}, 1)" if builder.batched else f"reserve(&{taken}, 1)"
    rank = stream.define("rank", U64, take)
    if op.limit:
        # Once every scope has its rows, the kernels that lead here can stop.
        satisfied = builder.counter("satisfied")
        stream.emit(f"if ({rank} + 1 == {end} + !{end}) fetch_add(&{satisfied}, 1);")
        for stage in stream.stages:
            stage.enough.append(f"load(&{satisfied}) == f.launch.sets")
    stream.drop_if(f"{rank} < {skip} || {rank} >= {end}")
    return stream


def sort(stream: Stream, op: ops.Sort, wanted: frozenset[Var]) -> Stream:
    builder = stream.builder
    keys = [*map(ops.SortKey, builder.scope_keys), *op.keys]
    rows = builder.buffer("sort", "the rows to sort", Role.SORT, counter=_SORTER)
    columns = Columns(rows, stream.carried(wanted | {key.value for key in keys}))
    builder.declare(_comparison(columns, keys))
    with stream.block(f"if (auto* row = append(run, {rows}, {rows.state}.count))"):
        stream.emit(*columns.write("(*row)", stream.values))
    stream.finish()

    _sort_rows(builder, rows, _rows_to_keep(builder, op))
    stream = Stream(builder, Stage("in order", wide=True, rows=f"{rows.state}.keep"))
    stream.emit(f"const {columns.record.name}& from = ranked({rows}, {rows.state}, at);")
    stream.enter_scope(columns.read("from"))
    rank = "at"
    if op.skip or op.limit:
        skip, end = _bounds(stream, op)
        if builder.batched:
            scope_of = f"[](const auto& row) {{ return {columns.read('row')[QUERY].code}; }}"
            rank = stream.define(
                "rank", U64, f"rank_in_scope({rows}, {rows.state}, at, {scope_of})"
            )
        stream.drop_if(f"{rank} < {skip} || {rank} >= {end}")
        rank = f"{rank} - {skip}"
    stream.values[op.ordinal] = Value(f"(i64)({rank})")
    stream.dense = None if builder.batched else op.ordinal
    return stream


def _bounds(stream: Stream, op: ops.Slice | ops.Sort) -> tuple[str, str]:
    """The first rank to keep, and the first after those. Two counts cannot overflow a u64."""
    skip = stream.define("skip", U64, evaluate(stream, op.skip).code if op.skip else "0")
    end = f"{skip} + {evaluate(stream, op.limit).code}" if op.limit else "NONE"
    return skip, stream.define("end", U64, end)


def _rows_to_keep(builder: Builder, op: ops.Sort) -> list[str]:
    """Statements that define `keep`. Scopes share one sort, so only a lone scope can cut it."""
    if builder.batched or not op.limit:
        return ["const u64 keep = NONE;"]
    stream = Stream(builder, Stage("", wide=False))
    stream.enter_scope({})
    _, end = _bounds(stream, op)
    return [*stream.stage.body, f"const u64 keep = {end};"]


def _comparison(columns: Columns, keys: list[ops.SortKey]) -> str:
    row, a, b = columns.record.name, columns.read("a"), columns.read("b")
    lines = [f"FN int compare(const {row}& a, const {row}& b) {{"]
    for key in keys:
        x, y = (b[key.value], a[key.value]) if key.descending else (a[key.value], b[key.value])
        lines.append(
            f"  if (int sign = order({x.code}, {x.null}, {y.code}, {y.null})) return sign;"
        )
    return "\n".join([*lines, "  return 0;", "}"])


def _sort_rows(builder: Builder, rows: Scratch, define_keep: list[str]) -> None:
    """One block sorts what fits in a tile. Only for more does the whole device start merging."""
    sorter, large, more = rows.state, builder.condition(), builder.condition()
    small = [
        *define_keep,
        f"const u64 count = {sorter}.count;",
        f"if (count <= SORT_TILE) sort_tiles(run, {rows}, count, keep);",
        "if (!is_leader()) return;",
        f"{sorter}.keep = least(keep, count);",
        f"{sorter}.width = SORT_TILE;",
        decide(large, "count > SORT_TILE && !s.control.status.halt"),
    ]
    tiles = [
        f"sort_tiles(run, {rows}, {sorter}.count, {sorter}.keep);",
        f"if (is_leader()) {decide(more, 'true')}",
    ]
    merge = [
        f"merge_runs(run, {rows}, {sorter});",
        f"when_all_done(run, [&] {{ {decide(more, f'next_pass(run, {sorter})')} }});",
    ]
    builder.steps.append(builder.kernel("sort small", small, wide=False))
    first = builder.kernel("sort tiles", tiles, wide=True)
    passes = While(more, Sequence((builder.kernel("merge", merge, wide=True),)))
    builder.steps.append(If(large, Sequence((first, passes))))
