"""Operators that take nodes and relationships from their tables and indexes."""

from __future__ import annotations

from graphreplay.codegen.cpp import U32, BufferColumns, Value
from graphreplay.codegen.expressions import end_of, evaluate
from graphreplay.codegen.pipeline import Stream
from graphreplay.codegen.scan_filters import add_vectorised_filter, block_may_pass
from graphreplay.common.types import Entity
from graphreplay.plan import operators as ops
from graphreplay.plan import physical
from graphreplay.plan.analysis import reads
from graphreplay.plan.expressions import Expr, Var
from graphreplay.storage.descriptors import Extents, Indexes
from graphreplay.storage.store import End
from graphreplay.storage.zone_maps import BLOCK_ROWS


def scan(stream: Stream, op: physical.Scan, wanted: frozenset[Var]) -> Stream:
    return _each_entity(stream, op.node, op, wanted)


def edge_scan(stream: Stream, op: physical.EdgeScan, wanted: frozenset[Var]) -> Stream:
    return _with_ends(_each_entity(stream, op.edge, op, wanted), op, wanted)


def index_scan(stream: Stream, op: physical.IndexScan, wanted: frozenset[Var]) -> Stream:
    return _from_index(stream, op.node, op.name, op.value, wanted)


def edge_index_scan(stream: Stream, op: physical.EdgeIndexScan, wanted: frozenset[Var]) -> Stream:
    return _with_ends(_from_index(stream, op.edge, op.name, op.value, wanted), op, wanted)


def node_key_seek(stream: Stream, op: ops.NodeKeySeek, wanted: frozenset[Var]) -> Stream:
    key = evaluate(stream, op.key)
    indexes = stream.builder.describe(Indexes(op.tables), "index", "Index", op.key.type)
    stream.drop_if(key.null)
    which = "0"
    if len(op.tables) != 1:
        which = stream.builder.name("t")
        stream.loop(f"u32 {which} = 0; {which} < {len(op.tables)}; ++{which}")
        stream.fan_out *= max(len(op.tables), 1)
    stream.bind(op.node, f"{indexes}[{which}].find(cancel_check, {key.code})")
    stream.drop_if(f"{stream.values[op.node].code} == NONE")
    return stream


def _with_ends(
    stream: Stream, op: physical.EdgeScan | physical.EdgeIndexScan, wanted: frozenset[Var]
) -> Stream:
    """An end is read where it is used, so that a filter on the relationship comes first."""
    edge = stream.values[op.edge].code
    source, target = (
        end_of(stream, op.edge.type, end, edge) if node in wanted or op.undirected else "NONE"
        for node, end in ((op.source, End.SOURCE), (op.target, End.TARGET))
    )
    if op.undirected:
        back = stream.builder.name("back")
        stream.loop(f"u32 {back} = 0; {back} < 1 || ({back} < 2 && {source} != {target}); ++{back}")
        stream.fan_out *= 2
        source, target = f"({back} ? {target} : {source})", f"({back} ? {source} : {target})"
    stream.values |= {op.source: Value(source), op.target: Value(target)}
    return stream


def _each_entity(
    stream: Stream, entity: Var, op: physical.Scan | physical.EdgeScan, wanted: frozenset[Var]
) -> Stream:
    assert isinstance(entity.type, Entity)
    tables, wanted = entity.type.tables, wanted | reads(op.block_filter)
    extents = stream.builder.describe(Extents(tables, entity.type.kind), "tables", "Extent")

    def each_position(stream: Stream, hint: str, fan_out: int, begin: str, end: str) -> Stream:
        frontier = stream.frontier("scan", "the rows that a scan extends", fan_out)
        columns = BufferColumns(frontier.record, stream.carried(wanted))
        columns.record.add("table", U32)
        columns.record.add("extent", U32)
        with stream.pushing(frontier, begin, end):
            stream.emit(f"row->table = {extents}[t].table, row->extent = t;")
            stream.emit(*columns.write("(*row)", stream.values))
        stream = stream.drain(f"{hint} {entity.name}", frontier)
        stream.enter_scope(columns.read("from"))
        return stream

    stream.loop(f"u32 t = 0; t < {len(tables)}; ++t")
    size, block = f"{extents}[t].size", f"{BLOCK_ROWS}ull"
    if op.block_filter:
        stream = each_position(
            stream, "blocks", len(tables), "0", f"({size} + {block} - 1) / {block}"
        )
        stream.drop_if(f"!{block_may_pass(stream, op.block_filter)}")
        stream.emit("const u32 t = from.extent;")
        end = f"least<u64>({block} * at + {block}, {size})"
        stream = each_position(stream, "scan", 1, f"{block} * at", end)
    else:
        stream = each_position(stream, "scan", len(tables), "0", size)
    if op.vectorised_filter:
        add_vectorised_filter(stream, op.vectorised_filter, dict(stream.values))
    stream.bind(entity, "entity(from.table, at)")
    return stream


def _from_index(
    stream: Stream, entity: Var, name: str, key: Expr, wanted: frozenset[Var]
) -> Stream:
    assert isinstance(entity.type, Entity)
    tables, value = entity.type.tables, evaluate(stream, key)
    described = Indexes(tables, name, entity.type.kind)
    indexes = stream.builder.describe(described, "index", "Index", key.type)
    frontier = stream.frontier("bucket", "the rows that an index extends", len(tables))
    columns = BufferColumns(frontier.record, stream.carried(wanted))
    columns.record.add("index", U32)
    stream.drop_if(value.null)
    stream.loop(f"u32 t = 0; t < {len(tables)}; ++t")
    bucket = f"{indexes}[t].starts + (hash(cancel_check, {value.code}) & {indexes}[t].mask)"
    starts = stream.define("starts", "u32*", bucket)
    with stream.pushing(frontier, f"{starts}[0]", f"{starts}[1]"):
        stream.emit("row->index = t;", *columns.write("(*row)", stream.values))

    stream = stream.drain(f"index {entity.name}", frontier)
    stream.enter_scope(columns.read("from"))
    stream.bind(entity, f"entity({indexes}[from.index].table, {indexes}[from.index].rows[at])")
    return stream
