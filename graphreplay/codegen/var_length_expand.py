"""Variable-length relationships and shortest paths. `var_length_expand.h` holds the algorithm."""

from __future__ import annotations

from graphreplay.codegen.builder import ProgramBuilder, ScratchBuffer
from graphreplay.codegen.cpp import CType, Value, untrue
from graphreplay.codegen.expressions import evaluate
from graphreplay.codegen.matching import keep_in_tables, neighbour_tables
from graphreplay.codegen.pipeline import Stream
from graphreplay.codegen.program import BufferRole
from graphreplay.codegen.searches import Search, declared, narrow
from graphreplay.plan import physical
from graphreplay.plan.analysis import reads
from graphreplay.plan.expressions import Var
from graphreplay.plan.patterns import Selector, tables_of
from graphreplay.storage.store import AdjacencyList

_ORIGIN, _WALK, _VISIT = CType("Origin", 56), CType("Walk", 40), CType("Visit", 16)
_SIDE_VISIT = CType("SideVisit", 32)


def expand(stream: Stream, op: physical.VarLengthExpand, wanted: frozenset[Var]) -> Stream:
    builder = stream.builder
    ends = stream.values[op.source].code, stream.values[op.goal].code if op.goal else "NONE"
    bounds = evaluate(stream, op.min_hops).code, evaluate(stream, op.max_hops).code
    origin = f"make_origin({', '.join([*ends, *bounds])})"
    search = Search(stream, wanted | reads(op.predicate), _ORIGIN, origin, _WALK)

    queue, adj_lists = search.queue, (*op.adj_lists, *(op.reverse_adj_lists or ()))
    tables = {*tables_of(op.source), *neighbour_tables(adj_lists)}
    visited = _visited(builder, op, search.sources)
    declaration = _declare_search(builder, op, queue, visited, tables, op.trail in wanted)
    stream = search.levels(declaration, enumerates=op.selector is Selector.ALL)
    for stage in stream.stages[-2:] if op.reverse_adj_lists is not None else ():
        stage.before.insert(0, "Pusher<Walk> pusher; RowBlock row_block;")
        stage.after.append(f"pusher.flush(run, {queue}, {queue.state}.cursor);")
    if op.pull and not (builder.chunked or builder.scope.keys):
        stream.stage.before.append(_declare_pull(builder, op, queue, visited))
        stream.stage.pull = "pull"
    if op.is_vectorised and op.reverse_adj_lists is None:
        _add_vectorised_filter(search.vectorised_filter(stream, len(adj_lists)), op, adj_lists)
    own = {op.tail: Value("tail"), op.edge: Value("edge"), op.head: Value("head")}
    with stream.function("allowed", "u64 tail, u64 edge, u64 head", own):
        if op.is_listed:
            stream.listed = {op.edge: adj_lists}
        refused = untrue(evaluate(stream, op.predicate)) if op.predicate else "false"
        stream.emit(f"return !({refused});")
    stream.emit("PathEnd end;")
    stream.drop_if("!search.step(source.origin, from, at, allowed, end)")
    stream.values |= {op.length: Value("(i64)end.length"), op.trail: Value("end.trail")}
    if op.target:
        stream.values[op.target] = Value("end.node")
        keep_in_tables(stream, op.target, tables)
    return stream


def _add_vectorised_filter(
    stream: Stream, op: physical.VarLengthExpand, adj_lists: tuple[AdjacencyList, ...]
) -> None:
    stream.listed = {op.edge: adj_lists}
    own = "entity(list.source_table, from.row)", "list.edge(at)", "list.neighbour(at)"
    stream.values |= zip((op.tail, op.edge, op.head), map(Value, own), strict=True)
    narrow(stream, op.predicate)
    stream.emit("return passing;")


def _visited(
    builder: ProgramBuilder, op: physical.VarLengthExpand, sources: ScratchBuffer
) -> ScratchBuffer:
    if op.reverse_adj_lists is None:
        role, row = (
            BufferRole.ROWS if op.selector is Selector.ALL else BufferRole.VISITED,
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
        return declared(
            "BidirectionalBfs", options, "search", [*members, builder.heap(), "pusher, row_block"]
        )
    flags = op.undirected, bool(op.goal), keeps_trail
    return declared(
        "VarLengthExpand", [op.selector.name, *flags, len(op.adj_lists)], "search", members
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
    return declared("Pull", [op.undirected, len(op.pull)], "pull", members)
