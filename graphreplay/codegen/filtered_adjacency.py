"""Adjacency lists that are filtered once, before they are walked. The header has the method."""

from __future__ import annotations

from graphreplay.codegen.builder import ProgramBuilder, ScratchBuffer
from graphreplay.codegen.cpp import U32, U64, CType, untrue
from graphreplay.codegen.expressions import evaluate
from graphreplay.codegen.pipeline import PipelineStage, Stream
from graphreplay.codegen.program import BufferRole
from graphreplay.common.types import Kind
from graphreplay.plan.expressions import Expr, Var
from graphreplay.storage.descriptors import AdjacencyLists, Extents
from graphreplay.storage.store import AdjacencyList

_POSITIONS, _LIST_SIZE, _LEVELS = CType("Positions", 40), 8 * AdjacencyLists.record_words, 6
_PURPOSE = "the relationships that pass a filter"


def build(
    builder: ProgramBuilder, edge: Var, adj_lists: tuple[AdjacencyList, ...], predicate: Expr
) -> None:
    """Each list must lead to one table, and the run have one set of parameters."""
    builder.headers["filtered_adjacency"] = None
    count = len(adj_lists)
    lists = builder.counter("filtered", CType(f"FilteredLists<{count}>", _LIST_SIZE * count))
    builder.filtered[edge] = f"{lists}.lists"
    tables = dict.fromkeys(adj_list.edge_table for adj_list in adj_lists)
    passing = {table: _test_each(builder, edge, table, predicate) for table in tables}
    for number, adj_list in enumerate(adj_lists):
        nodes = builder.describe(Extents((adj_list.source_table,)), "tables", "Extent")
        whole = f"{builder.adj_lists(adj_lists)}[{number}], {nodes}[0].size"
        _copy(builder, whole, passing[adj_list.edge_table], f"{lists}.lists[{number}]")


def _test_each(builder: ProgramBuilder, edge: Var, table: int, predicate: Expr) -> ScratchBuffer:
    """Gives a bit for each row of an edge table."""
    passing = builder.buffer("passing", _PURPOSE, BufferRole.ROWS, U64)
    size = builder.describe(Extents((table,), Kind.RELATIONSHIP), "tables", "Extent") + "[0].size"
    stream = Stream(builder, PipelineStage(f"test {edge.name}", True, f"{size} / 64 + 1"))
    stream.stage.before.append(f"if (!has_room(run, {passing}, {stream.stage.rows})) return;")
    stream.enter_scope({})
    stream.emit("u64 bits = 0;")
    with stream.block(
        f"for (u64 bit = 0, end = least<u64>(64, {size} - 64 * at); bit < end; ++bit)"
    ):
        stream.bind(edge, f"entity({table}, 64 * at + bit)")
        stream.emit(f"bits |= (u64)!({untrue(evaluate(stream, predicate))}) << bit;")
    stream.emit(f"{passing}.rows[at] = bits;")
    stream.finish()
    return passing


def _copy(builder: ProgramBuilder, whole: str, passing: ScratchBuffer, copy: str) -> None:
    positions = builder.buffer("positions", _PURPOSE, BufferRole.ROWS, _POSITIONS)
    room = builder.buffer("kept", _PURPOSE, BufferRole.ROWS, U32)
    level = positions.state

    def add_kernel(hint: str, count: str, body: str, *before: str, after: str = "") -> None:
        opening = [f"const ListFilter filter{{{whole}, {positions}}};", *before]
        stage = PipelineStage(
            hint, True, count, before=opening, body=[body], after=[after] * bool(after)
        )
        Stream(builder, stage).finish()

    add_kernel(
        "mark",
        "filter.entries(0)",
        f"filter.mark(at, {passing}.rows);",
        f"if (!has_room(run, {positions}, filter.entries(0))) return;",
    )
    next_level = f"when_all_done(run, [&] {{ ++{level}; }});"
    add_kernel("sum", f"filter.entries({level} + 1)", f"filter.sum({level}, at);", after=next_level)
    builder.steps += builder.steps[-1:] * (_LEVELS - 1)
    add_kernel(
        "copy",
        "filter.offsets() < filter.entries(0) ? filter.entries(0) : filter.offsets()",
        f"filter.fill(at, {room}.rows);",
        "if (load(&run.control.status.halt)) return;",
        f"if (!has_room(run, {room}, filter.offsets() + 2 * filter.kept())) return;",
        f"if (is_leader()) {copy} = filter.copy({room}.rows);",
    )
