"""ORDER BY, SKIP and LIMIT, within each scope. `sort.h` holds the algorithm."""

from __future__ import annotations

from graphreplay.codegen.builder import ProgramBuilder, ScratchBuffer, decide
from graphreplay.codegen.cpp import U32, U64, BufferColumns, CType, Value
from graphreplay.codegen.expressions import evaluate
from graphreplay.codegen.pipeline import Chunks, PipelineStage, Stream
from graphreplay.codegen.program import BufferRole, If, Sequence, While
from graphreplay.plan import operators as ops
from graphreplay.plan import physical
from graphreplay.plan.expressions import Var

SORT_STATE, _SHARED_THRESHOLD = CType("SortState", 32), CType("SharedThreshold", 8 * 1025)
_TOP_K = CType("TopK", 24)


def limit(stream: Stream, op: ops.Limit, wanted: frozenset[Var]) -> Stream:
    builder, scope = stream.builder, stream.builder.scope
    skip, end = _bounds(stream, op)
    taken = f"{scope.name}.{scope.record.add(builder.name('taken'), U64)}"
    take = f"fetch_add(&{taken}, 1)" if scope.keys else f"reserve(&{taken}, 1)"
    rank = stream.define("rank", U64, take)
    if op.limit:
        # Once every scope has its rows, the kernels that lead here can stop.
        satisfied = builder.counter("satisfied")
        stream.emit(f"if ({rank} + 1 == {end} + !{end}) fetch_add(&{satisfied}, 1);")
        for stage in stream.stages:
            stage.stop_conditions.append(f"load(&{satisfied}) == {scope.count}")
            stage.limits.append(satisfied)
        if scope.keys:
            _skip_full_scopes(stream, f"{rank} + 1 >= {end}")
    stream.drop_if(f"{rank} < {skip} || {rank} >= {end}")
    return stream


def _skip_full_scopes(stream: Stream, fills: str) -> None:
    """While other scopes still want rows, one that has its own stops making more."""
    scope = stream.builder.scope
    full = f"{scope.name}.{scope.record.add(stream.builder.name('full'), U32)}"
    stream.emit(f"if ({fills} && !load(&{full})) atomic_or(&{full}, 1);")
    for stage in stream.stages:
        if stage.frontier and stage.scope_entered is not None:
            stage.body.insert(stage.scope_entered, f"if (load(&{full})) return;")


def top_k_threshold(stream: Stream, op: physical.TopKThreshold, wanted: frozenset[Var]) -> Stream:
    """A threshold serves only a single scope."""
    builder = stream.builder
    if builder.scope.keys:
        return stream
    rank, (_, end) = _coarse_rank(op.key, stream.values), _bounds(stream, op)
    if builder.chunked:
        stream.stage.top_k = builder.counter("top_k", _TOP_K)
        stream.drop_if(f"~{rank} < {stream.stage.top_k}.merit")
    if op.is_shared:
        threshold = builder.counter("threshold", _SHARED_THRESHOLD)
        stream.stage.before.append(f"u64 {(draws := builder.name('draws'))} = thread_seed();")
        builder.headers["runtime_filters"] = None
        stream.drop_if(f"!{threshold}.admits({rank}, {end}, {draws})")
    else:
        threshold = stream.runtime_filter("threshold", "TopKThreshold")
        stream.drop_if(f"!{threshold}.admits({rank}, {end})")
    stream.stage.prefetchable.clear()  # few rows get further
    return stream


def _coarse_rank(key: ops.SortKey, values: dict[Var, Value]) -> str:
    value = values[key.value]
    return f"{'~' * key.descending}({value.null} ? NONE : coarse_rank({value.code}))"


def sort(stream: Stream, op: ops.Sort, wanted: frozenset[Var]) -> Stream:
    builder = stream.builder
    scope_keys = builder.scope.keys
    keys = [*map(ops.SortKey, scope_keys), *op.keys]
    rows = builder.buffer("sort", "the rows to sort", BufferRole.SORT, counter=SORT_STATE)
    columns = BufferColumns(
        rows.record, dict.fromkeys([*(k.value for k in keys), *stream.carried(wanted)])
    )
    define_keep = _rows_to_keep(builder, op)
    rows.is_top_k = bool(define_keep) and stream.stage.wide
    builder.declare(_comparison(columns, keys))
    if define_keep and rows.is_top_k and builder.chunked:
        _append_within_bound(stream, rows, columns, keys, define_keep)
    else:
        with stream.appending(rows, f"{rows.state}.count"):
            stream.emit(*columns.write("(*row)", stream.values))
    stream.stage.operators.append(op)
    stream.finish(f"{rows.state}.count")

    _add_sort(builder, rows, define_keep)
    stream = Stream(builder, PipelineStage("in order", wide=True, rows=f"{rows.state}.keep"))
    stream.emit(f"const {columns.record.name}& from = ranked({rows}, {rows.state}, at);")
    stream.enter_scope(columns.read("from"))
    rank = "at"
    if op.skip or op.limit:
        skip, end = _bounds(stream, op)
        if scope_keys:
            rank = stream.define("rank", U64, rank_within(rows, columns, *scope_keys))
        stream.drop_if(f"{rank} < {skip} || {rank} >= {end}")
        rank = f"{rank} - {skip}"
    stream.values[op.ordinal] = Value(f"(i64)({rank})")
    stream.dense = None if scope_keys else op.ordinal
    return stream


def _append_within_bound(
    stream: Stream,
    rows: ScratchBuffer,
    columns: BufferColumns,
    keys: list[ops.SortKey],
    define_keep: list[str],
) -> None:
    """Keep a top-k's rows few, by cutting them back after a chunk that leaves twice too many."""
    builder, sorter, threshold = stream.builder, rows.state, stream.stage.top_k
    top_k = threshold or builder.counter("top_k", _TOP_K)
    stream.emit(f"{columns.record.name} own{{}};", *columns.write("own", stream.values))
    bound = f"{rows}.rows[{top_k}.kept - 1]"
    stream.drop_if(f"{top_k}.kept && compare(cancel_check, own, {bound}) >= 0")
    with stream.appending(rows, f"{sorter}.count"):
        stream.emit("*row = own;")

    best = builder.buffer("best", rows.purpose, BufferRole.ROWS, columns.record)
    each = f"each_row(run, {sorter}.keep, NeverStop{{}}, [&](u64 at)"
    save = [
        f"if (!has_room(run, {best}, {sorter}.keep)) return;",
        f"{each} {{ {best}.rows[at] = ranked({rows}, {sorter}, at); }});",
    ]
    merit = f"~{_coarse_rank(keys[0], columns.read('row'))}" if threshold else "0"
    restore = [
        f"if (is_leader()) {top_k}.kept = {sorter}.count = {sorter}.keep, {sorter}.parity = 0;",
        f"{each} {{",
        f"  [[maybe_unused]] const auto& row = {rows}.rows[at] = {best}.rows[at];",
        f"  if (at + 1 == {sorter}.keep) {top_k}.merit = {merit};",
        "});",
    ]
    with builder.apart() as cutting:
        _add_sort(builder, rows, define_keep)
        builder.steps += [builder.kernel("save", save, True), builder.kernel("cut", restore, True)]
    is_due = builder.condition()
    due = decide(is_due, f"{sorter}.count / 2 > keep && !state.control.status.halt")
    check = builder.kernel("check size", [*define_keep, f"if (is_leader()) {due}"], wide=False)
    steps = check, If(is_due, Sequence(tuple(cutting)))
    stream.stage.chunks = Chunks(f"{top_k}.next_window({rows}.stride)", steps)


def rank_within(rows: ScratchBuffer, columns: BufferColumns, group: Var) -> str:
    """The place of the sorted row `at` among those of its group, which is the first sort key."""
    group_of = f"[](const auto& row) {{ return {columns.read('row')[group].code}; }}"
    return f"rank_in_scope({rows}, {rows.state}, at, {group_of})"


def _bounds(stream: Stream, op: ops.Limit | ops.Sort | physical.TopKThreshold) -> tuple[str, str]:
    """The first rank to keep, and the first after those. Two counts cannot overflow a u64."""
    skip = stream.define("skip", U64, evaluate(stream, op.skip).code if op.skip else "0")
    end = f"{skip} + {evaluate(stream, op.limit).code}" if op.limit else "NONE"
    return skip, stream.define("end", U64, end)


def _rows_to_keep(builder: ProgramBuilder, op: ops.Sort) -> list[str] | None:
    """Statements that define `keep`. Scopes share one sort, so only a single scope can cut it."""
    if builder.scope.keys or not op.limit:
        return None
    stream = Stream(builder, PipelineStage("", wide=False))
    stream.enter_scope({})
    _, end = _bounds(stream, op)
    return [*stream.stage.body, f"const u64 keep = {end};"]


def _comparison(columns: BufferColumns, keys: list[ops.SortKey]) -> str:
    row, a, b = columns.record.name, columns.read("a"), columns.read("b")
    lines = [f"FN int compare(CancelCheck& cancel_check, const {row}& a, const {row}& b) {{"]
    for key in keys:
        x, y = (b[key.value], a[key.value]) if key.descending else (a[key.value], b[key.value])
        order = f"order(cancel_check, {x.code}, {x.null}, {y.code}, {y.null})"
        lines.append(f"  if (int sign = {order}) return sign;")
    return "\n".join([*lines, "  return 0;", "}"])


def sort_rows(
    builder: ProgramBuilder, rows: ScratchBuffer, columns: BufferColumns, keys: list[ops.SortKey]
) -> None:
    builder.declare(_comparison(columns, keys))
    _add_sort(builder, rows, None)


def _add_sort(builder: ProgramBuilder, rows: ScratchBuffer, define_keep: list[str] | None) -> None:
    """One block sorts what fits in a tile. Only for more does the whole device start merging."""
    sorter, large, more = rows.state, builder.condition(), builder.condition()
    small = [
        *(define_keep or ["const u64 keep = NONE;"]),
        f"const u64 count = {sorter}.count;",
        f"if (count <= SORT_TILE) sort_tiles(cancel_check, {rows}, count, keep);",
        "if (!is_leader()) return;",
        f"{sorter}.keep = least(keep, count);",
        f"{sorter}.width = SORT_TILE;",
        decide(large, "count > SORT_TILE && !state.control.status.halt"),
    ]
    tiles = [
        f"sort_tiles(cancel_check, {rows}, {sorter}.count, {sorter}.keep);",
        f"if (is_leader()) {decide(more, 'true')}",
    ]
    merge = [
        f"merge_runs(cancel_check, {rows}, {sorter});",
        f"when_all_done(run, [&] {{ {decide(more, f'next_pass(run, {sorter})')} }});",
    ]
    builder.steps.append(builder.kernel("sort small", small, wide=False))
    first = builder.kernel("sort tiles", tiles, wide=True)
    passes = While(more, Sequence((builder.kernel("merge", merge, wide=True),)))
    builder.steps.append(If(large, Sequence((first, passes)), is_rare=True))
