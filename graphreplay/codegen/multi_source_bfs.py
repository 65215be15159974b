"""Multi-source BFS, and the operators that read its results. `multi_source_bfs.h` has the rest."""

from __future__ import annotations

from graphreplay.codegen.builder import BfsBuffers, ProgramBuilder
from graphreplay.codegen.cpp import CType, Value, untrue
from graphreplay.codegen.expressions import evaluate
from graphreplay.codegen.pipeline import CURSOR, PipelineStage, Stream, over_scopes
from graphreplay.codegen.program import BufferRole
from graphreplay.plan import operators as ops
from graphreplay.plan.expressions import Var

_NODE_STATE, _ARC = CType("bfs::NodeState", 56), CType("bfs::Arc", 24)
_FRONTIER_ROW = CType("bfs::FrontierRow", 12)


def bfs(stream: Stream, op: ops.MultiSourceBfs, wanted: frozenset[Var]) -> Stream:
    builder = stream.builder
    assert not builder.scope.keys, "a BFS serves one scope, so it is in no batch or queue"
    builder.headers["multi_source_bfs"] = None
    own = builder.bfs_buffers[op.number] = _buffers(builder, op)
    stream.emit(f"{_declare(stream, op)}.seed({stream.values[op.seed].code});")
    stream.finish(own.nodes.state)

    # Levels start only once all seeds are in, however many chunks those came in.
    level = PipelineStage(
        "bfs", True, frontier=own.queue, cursor=own.queue.state, feeds_itself=True
    )
    stream = Stream(builder, level, [PipelineStage("first level", wide=False, rows="0")])
    stream.enter_scope({})
    arc = {op.tail: "tail", op.edge: "edge", op.head: "head", op.hop: "hop", op.level: "level"}
    head = "const auto allowed = [&](u64 tail, u64 edge, u64 head, i64 hop, i64 level) -> bool"
    with stream.block(head, "};"):
        stream.values |= {var: Value(name) for var, name in arc.items()}
        stream.emit(
            f"return !({untrue(evaluate(stream, op.predicate)) if op.predicate else 'false'});"
        )
    stream.emit(f"{_declare(stream, op)}.step(from, at, allowed);")
    level.operators.append(op)
    stream.finish(own.arcs.state)

    if op.retraced:
        used, both_ways = builder.counter("links"), str(op.undirected).lower()
        for hint, rows, call in (
            ("allocate links", own.nodes, f"allocate_links({own.nodes}.rows[at], {used})"),
            ("link", own.arcs, f"link<{both_ways}>({own.nodes}, {own.arcs}, at)"),
        ):
            stream = Stream(builder, PipelineStage(hint, wide=True, rows=rows.state))
            stream.enter_scope({})
            stream.drop_if(untrue(evaluate(stream, op.retraced)))
            stream.emit(f"bfs::{call};")
            stream.finish()
    return over_scopes(builder, "after bfs")


def _buffers(builder: ProgramBuilder, op: ops.MultiSourceBfs) -> BfsBuffers:
    """A BFS that goes back holds no more than the one before it, so they grow together."""
    nodes = builder.buffer(
        "reached", "the nodes that a chain has reached", BufferRole.TABLE, _NODE_STATE
    )
    queue = builder.buffer(
        "frontier", "the frontier of a chain", BufferRole.QUEUE, _FRONTIER_ROW, CURSOR
    )
    arcs = builder.buffer("arcs", "the edges that a chain has walked", BufferRole.LINKED, _ARC)
    if isinstance(op.along, int):
        earlier = builder.bfs_buffers[op.along]
        nodes.like, arcs.like = ((b, *b.like) for b in (earlier.nodes, earlier.arcs))
    queue.like = (nodes, *nodes.like)
    return BfsBuffers(nodes, queue, arcs)


def _declare(stream: Stream, op: ops.MultiSourceBfs) -> str:
    builder = stream.builder
    if isinstance(op.along, int):
        earlier = builder.bfs_buffers[op.along]
        edges, members = "bfs::ReversedArcs", f"{earlier.nodes}, {earlier.arcs}"
    else:
        edges, members = f"bfs::StoredEdges<{len(op.along)}>", builder.adj_lists(op.along)
    buffers = (f"{buffer}, {buffer.state}" for buffer in builder.bfs_buffers[op.number])
    settings = [evaluate(stream, op.min_hops).code, evaluate(stream, op.max_hops).code]
    settings.append(evaluate(stream, op.retraced).code if op.retraced else "false")
    stream.emit(
        f"const bfs::MultiSourceBfs<{str(op.undirected).lower()}, {edges}> search{{",
        f"    run, {', '.join(buffers)},",
        f"    {{{members}}}, {', '.join(settings)}}};",
    )
    return "search"


def reached(stream: Stream, op: ops.BfsNodes, wanted: frozenset[Var]) -> Stream:
    nodes = stream.builder.bfs_buffers[op.bfs].nodes
    stream = Stream(stream.builder, PipelineStage("reached", wide=True, rows=nodes.state))
    stream.enter_scope({})
    stream.bfs_rows[op.bfs, op.node] = row = stream.define("node", "auto*", f"{nodes}.rows + at")
    stream.bind(op.node, f"{row}->node")
    return stream


def walked(stream: Stream, op: ops.BfsEdges, wanted: frozenset[Var]) -> Stream:
    nodes, _, arcs = stream.builder.bfs_buffers[op.bfs]
    stream = Stream(stream.builder, PipelineStage("walked", wide=True, rows=arcs.state))
    stream.enter_scope({})
    arc = stream.define("arc", "auto&", f"{arcs}.rows[at]")
    stream.values |= {
        op.edge: Value(f"{arc}.edge"),
        op.level: Value(f"(i64){arc}.level"),
        op.tail: Value(f"{nodes}.rows[{arc}.tail].node"),
        op.head: Value(f"{nodes}.rows[{arc}.head].node"),
    }
    return stream
