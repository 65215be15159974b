"""Variable-length relationships and shortest paths. `search.h` holds the algorithm."""

from __future__ import annotations

from collections.abc import Sequence

from graphreplay.codegen.builder import ProgramBuilder, Scratch
from graphreplay.codegen.expressions import evaluate
from graphreplay.codegen.matching import describe_adj_lists, keep_in_tables
from graphreplay.codegen.pipeline import PipelineStage
from graphreplay.codegen.program import BufferRole
from graphreplay.codegen.records import CType
from graphreplay.codegen.rows import BufferColumns, Value, untrue
from graphreplay.codegen.stream import Stream
from graphreplay.plan import operators as ops
from graphreplay.plan.analysis import reads
from graphreplay.plan.expressions import Var
from graphreplay.plan.patterns import tables_of
from graphreplay.storage.descriptors import Extents

_ORIGIN, _WALK, _VISIT = CType("Origin", 56), CType("Walk", 40), CType("Visit", 16)
_CLAIM, _PROGRESS = CType("Claim", 32), CType("Progress", 72)


def search(stream: Stream, op: ops.VarLengthExpand, wanted: frozenset[Var]) -> Stream:
    """Each input row is a source: a scope of its own, whose columns are stored only once."""
    builder = stream.builder
    sources = stream.frontier("sources", "the sources of a search", 1)
    columns = BufferColumns(sources.record, stream.carried(wanted | reads(op.allowed)))
    columns.record.add("origin", _ORIGIN)
    ends = stream.values[op.source].code, stream.values[op.goal].code if op.goal else "NONE"
    origin = ", ".join([*ends, evaluate(stream, op.least).code, evaluate(stream, op.most).code])
    with stream.block(f"if (auto* row = push(run, {sources}, {sources.state}, 0, 1))"):
        stream.emit(f"row->origin = make_origin({origin});")
        stream.emit(*columns.write("(*row)", stream.values))

    queue = builder.buffer("queue", "the walks of a search", BufferRole.QUEUE, _WALK, _PROGRESS)
    queue.sources = sources
    adj_lists = (*op.adj_lists, *(op.back_adj_lists or ()))
    tables = {
        *tables_of(op.source),
        *(table for adj_list in adj_lists for table in adj_list.neighbour_tables),
    }
    visited = _visited(builder, op, sources)
    searcher = _searcher(builder, op, queue, visited, tables, keeps_trail=op.trail in wanted)

    stream = stream.drain("seed", sources, wide=stream.stage.wide)
    opening = (
        f"if (is_leader()) {queue.state}.open(run, window.end - window.begin, {sources}.needed);"
    )
    stream.stage.before += [searcher, opening]
    stream.emit(f"search.seed(from.origin, &from - {sources}.rows);")

    cursor = f"{queue.state}.cursor"
    stream = stream.then(
        PipelineStage("level", True, frontier=queue, cursor=cursor, feeds_itself=True)
    )
    stream.stage.before.append(searcher)
    if op.pull and not (builder.chunked or builder.scope.keys):
        stream.stage.before.append(_puller(builder, op, queue, visited))
        stream.stage.pull = "pull"
    stream.emit(f"{columns.record.name}& source = {sources}.rows[from.source];")
    stream.enter_scope(columns.read("source"))
    with stream.block("const auto allowed = [&](u64 edge, u64 via) -> bool", "};"):
        stream.values |= {op.edge: Value("edge"), op.via: Value("via")}
        refused = untrue(evaluate(stream, op.allowed)) if op.allowed else "false"
        stream.emit(f"return !({refused});")
    del stream.values[op.edge], stream.values[op.via]
    stream.emit("Arrival end;")
    stream.drop_if("!search.step(source.origin, from, at, allowed, end)")
    stream.values |= {op.length: Value("(i64)end.length"), op.trail: Value("end.trail")}
    if op.target:
        stream.values[op.target] = Value("end.node")
        keep_in_tables(stream, op.target, tables)
    return stream


def _visited(builder: ProgramBuilder, op: ops.VarLengthExpand, sources: Scratch) -> Scratch:
    if op.back_adj_lists is None:
        role, row = BufferRole.ROWS if op.finds is ops.Finds.TRAILS else BufferRole.VISITED, _VISIT
    else:
        role, row = BufferRole.TABLE, _CLAIM
    visited = builder.buffer("visited", "the nodes that a search has reached", role, row)
    visited.sources = sources
    return visited


def _searcher(
    builder: ProgramBuilder,
    op: ops.VarLengthExpand,
    queue: Scratch,
    visited: Scratch,
    tables: set[int],
    keeps_trail: bool,
) -> str:
    """The declaration of the object that does the searching."""
    adj_lists = describe_adj_lists(builder, (*op.adj_lists, *(op.back_adj_lists or ())))
    members = [f"run, {queue}, {visited}", adj_lists, _extents(builder, tables), queue.state]
    if op.back_adj_lists is not None:
        options = [len(op.adj_lists), len(op.back_adj_lists), keeps_trail]
        return _declared("Meeting", options, "search", [*members, builder.heap()])
    flags = op.undirected, bool(op.goal), keeps_trail
    return _declared("Search", [op.finds.name, *flags, len(op.adj_lists)], "search", members)


def _puller(
    builder: ProgramBuilder, op: ops.VarLengthExpand, queue: Scratch, visited: Scratch
) -> str:
    builder.headers["pulling"] = None
    tables = {
        table
        for adj_list in op.pull
        for table in (adj_list.source_table, *adj_list.neighbour_tables)
    }
    members = [
        f"run, {queue}, {visited}",
        *(describe_adj_lists(builder, adj_lists) for adj_lists in (op.adj_lists, op.pull)),
        *(_extents(builder, tables), queue.state, f"{queue.sources}.rows->origin"),
        builder.counter("way"),
    ]
    return _declared("Pull", [op.undirected, len(op.pull)], "pull", members)


def _extents(builder: ProgramBuilder, tables: set[int]) -> str:
    return builder.describe(Extents(tuple(range(max(tables, default=-1) + 1))), "tables", "Extent")


def _declared(template: str, options: Sequence[object], name: str, members: list[str]) -> str:
    arguments = ", ".join(str(x).lower() if isinstance(x, bool) else str(x) for x in options)
    return f"const {template}<{arguments}> {name}{{{', '.join(members)}}};"
