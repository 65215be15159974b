"""Variable-length relationships and shortest paths. `var_length_expand.h` holds the algorithm."""

from __future__ import annotations

from collections.abc import Sequence

from graphreplay.codegen.builder import ProgramBuilder, ScratchBuffer
from graphreplay.codegen.cpp import BufferColumns, CType, Value, untrue
from graphreplay.codegen.expressions import evaluate
from graphreplay.codegen.matching import keep_in_tables, neighbour_tables
from graphreplay.codegen.pipeline import PipelineStage, Stream
from graphreplay.codegen.program import BufferRole
from graphreplay.plan import physical
from graphreplay.plan.analysis import reads
from graphreplay.plan.expressions import Var
from graphreplay.plan.patterns import PathMode, tables_of

_ORIGIN, _WALK, _VISIT = CType("Origin", 56), CType("Walk", 40), CType("Visit", 16)
_SIDE_VISIT, _SEARCH_STATE = CType("SideVisit", 32), CType("SearchState", 72)


def expand(stream: Stream, op: physical.VarLengthExpand, wanted: frozenset[Var]) -> Stream:
    """Each input row is a source: a scope of its own, whose columns are stored only once."""
    builder = stream.builder
    sources = stream.frontier("sources", "the sources of a search", 1)
    columns = BufferColumns(sources.record, stream.carried(wanted | reads(op.predicate)))
    columns.record.add("origin", _ORIGIN)
    ends = stream.values[op.source].code, stream.values[op.goal].code if op.goal else "NONE"
    origin = ", ".join(
        [*ends, evaluate(stream, op.min_hops).code, evaluate(stream, op.max_hops).code]
    )
    with stream.block(f"if (auto* row = push(run, {sources}, {sources.state}, 0, 1))"):
        stream.emit(f"row->origin = make_origin({origin});")
        stream.emit(*columns.write("(*row)", stream.values))

    queue = builder.buffer("queue", "the walks of a search", BufferRole.QUEUE, _WALK, _SEARCH_STATE)
    queue.sources = sources
    adj_lists = (*op.adj_lists, *(op.reverse_adj_lists or ()))
    tables = {*tables_of(op.source), *neighbour_tables(adj_lists)}
    visited = _visited(builder, op, sources)
    declaration = _declare_search(
        builder, op, queue, visited, tables, keeps_trail=op.trail in wanted
    )

    stream = stream.drain("seed", sources, wide=stream.stage.wide)
    opening = (
        f"if (is_leader()) {queue.state}.open(run, window.end - window.begin, {sources}.needed);"
    )
    stream.stage.before += [declaration, opening]
    stream.emit(f"search.seed(from.origin, &from - {sources}.rows);")

    cursor = f"{queue.state}.cursor"
    stream = stream.then(
        PipelineStage("level", True, frontier=queue, cursor=cursor, feeds_itself=True)
    )
    stream.stage.before.append(declaration)
    if op.pull and not (builder.chunked or builder.scope.keys):
        stream.stage.before.append(_declare_pull(builder, op, queue, visited))
        stream.stage.pull = "pull"
    stream.emit(f"{columns.record.name}& source = {sources}.rows[from.source];")
    stream.enter_scope(columns.read("source"))
    with stream.block("const auto allowed = [&](u64 edge, u64 via) -> bool", "};"):
        stream.values |= {op.edge: Value("edge"), op.via: Value("via")}
        refused = untrue(evaluate(stream, op.predicate)) if op.predicate else "false"
        stream.emit(f"return !({refused});")
    del stream.values[op.edge], stream.values[op.via]
    stream.emit("PathEnd end;")
    stream.drop_if("!search.step(source.origin, from, at, allowed, end)")
    stream.values |= {op.length: Value("(i64)end.length"), op.trail: Value("end.trail")}
    if op.target:
        stream.values[op.target] = Value("end.node")
        keep_in_tables(stream, op.target, tables)
    return stream


def _visited(
    builder: ProgramBuilder, op: physical.VarLengthExpand, sources: ScratchBuffer
) -> ScratchBuffer:
    if op.reverse_adj_lists is None:
        role, row = (
            BufferRole.ROWS if op.mode is PathMode.TRAILS else BufferRole.VISITED,
            _VISIT,
        )
    else:
        role, row = BufferRole.TABLE, _SIDE_VISIT
    visited = builder.buffer("visited", "the nodes that a search has reached", role, row)
    visited.sources = sources
    return visited


def _declare_search(
    builder: ProgramBuilder,
    op: physical.VarLengthExpand,
    queue: ScratchBuffer,
    visited: ScratchBuffer,
    tables: set[int],
    keeps_trail: bool,
) -> str:
    """The declaration of the object that does the searching."""
    adj_lists = builder.adj_lists((*op.adj_lists, *(op.reverse_adj_lists or ())))
    members = [f"run, {queue}, {visited}", adj_lists, builder.extents(tables), queue.state]
    if op.reverse_adj_lists is not None:
        options = [len(op.adj_lists), len(op.reverse_adj_lists), keeps_trail]
        return _declared("BidirectionalBfs", options, "search", [*members, builder.heap()])
    flags = op.undirected, bool(op.goal), keeps_trail
    return _declared(
        "VarLengthExpand", [op.mode.name, *flags, len(op.adj_lists)], "search", members
    )


def _declare_pull(
    builder: ProgramBuilder,
    op: physical.VarLengthExpand,
    queue: ScratchBuffer,
    visited: ScratchBuffer,
) -> str:
    builder.headers["pulling"] = None
    tables = {adj_list.source_table for adj_list in op.pull} | neighbour_tables(op.pull)
    members = [
        f"run, {queue}, {visited}",
        *(builder.adj_lists(adj_lists) for adj_lists in (op.adj_lists, op.pull)),
        *(builder.extents(tables), queue.state, f"{queue.sources}.rows->origin"),
        builder.counter("direction"),
    ]
    return _declared("Pull", [op.undirected, len(op.pull)], "pull", members)


def _declared(template: str, options: Sequence[object], name: str, members: list[str]) -> str:
    arguments = ", ".join(str(x).lower() if isinstance(x, bool) else str(x) for x in options)
    return f"const {template}<{arguments}> {name}{{{', '.join(members)}}};"
