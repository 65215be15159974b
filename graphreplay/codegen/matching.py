"""Operators that follow single relationships, and unwind lists."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable

from graphreplay.codegen.cpp import I64, U32, BufferColumns, Value, ctype, either
from graphreplay.codegen.expressions import evaluate, in_tables
from graphreplay.codegen.pipeline import PipelineStage, Stream
from graphreplay.plan import operators as ops
from graphreplay.plan import physical
from graphreplay.plan.expressions import Call, Op, SemiJoinTest, Var
from graphreplay.plan.patterns import leads_only_to, tables_of
from graphreplay.storage.store import AdjacencyList

_FOR_A_LIST = "[&](u32 list_number, u32 list_begin, u32 list_end) INLINED"


def unwind(stream: Stream, op: ops.Unwind, wanted: frozenset[Var]) -> Stream:
    """A range is never built: its rows work their items out from their positions."""
    frontier = stream.frontier("unwind", "the lists to unwind", 1)
    columns = BufferColumns(frontier.record, stream.carried(wanted))
    if isinstance(op.items, Call) and op.items.op is Op.RANGE:
        first, last, step = bounds = [evaluate(stream, arg) for arg in op.items.args]
        stream.drop_if(either(*(bound.null for bound in bounds)))
        size = f"range_size(fail, {first.code}, {last.code}, {step.code})"
        held = {"first": (I64, first), "step": (I64, step)}
        item = Value("(i64)(from.first + (u64)at * from.step)")
    else:
        items = evaluate(stream, op.items)
        stream.drop_if(items.null)
        size, held = f"{items.code}.size", {"list": (ctype(op.items.type), items)}
        item = Value("from.list.items[at].value", "from.list.items[at].null")
    with stream.pushing(frontier, "0", size):
        for name, (type_, value) in held.items():
            stream.emit(f"row->{frontier.record.add(name, type_)} = {value.code};")
        stream.emit(*columns.write("(*row)", stream.values))

    stream = stream.drain("unwind", frontier)
    stream.enter_scope(columns.read("from"))
    stream.values[op.item] = item if op.item.nullable else Value(item.code)
    if op.index:
        stream.values[op.index] = Value("(i64)at")
    return stream


def expand(stream: Stream, op: physical.Expand, wanted: frozenset[Var]) -> Stream:
    adj_lists, source = _lists_of(stream, op), stream.values[op.source].code
    two_way = any(adj_list.skip_loops for adj_list in op.adj_lists)
    stream.prefetch(
        op.source, lambda node: f"{adj_lists}, {len(op.adj_lists)}, {node}, {int(op.inline == 1)}"
    )
    if op.inline:
        adj_list, at = _each_adj_list(stream, op, source), stream.builder.name("at")
        offsets = stream.define("offsets", "u32*", f"{adj_list}.bounds({source})")
        stream.loop(f"u32 {at} = {offsets}[0], {at}_end = {offsets}[1]; {at} < {at}_end; ++{at}")
        stream.fan_out *= op.inline
    else:
        stream = _to_frontier(stream, op, wanted | {op.source} if two_way else wanted)
        own = f"{adj_lists}[{'from.adj_list' if len(op.adj_lists) > 1 else 0}]"
        adj_list, at = stream.define("adj_list", "AdjacencyList&", own), "at"
        if op.vectorised_filter:
            _add_semi_join_filter(stream, op.vectorised_filter, own)

    stream.bind(op.target, f"{adj_list}.neighbour({at})")
    if two_way:
        ends = f"(u32){stream.values[op.source].code}, {stream.values[op.target].code}"
        stream.drop_if(f"{adj_list}.repeats({ends})")
    keep_in_tables(stream, op.target, neighbour_tables(op.adj_lists))
    if op.edge in wanted:
        stream.bind(op.edge, f"{adj_list}.edge({at})")
        if op.prefetch:
            stream.stage.prefetchable[op.edge] = f"{own}.edge(at)"
    if op.prefetch and leads_only_to(op.adj_lists, op.target):
        stream.stage.prefetchable[op.target] = f"{own}.neighbour(at)"
    return stream


def _to_frontier(stream: Stream, op: physical.Expand, wanted: frozenset[Var]) -> Stream:
    """End the kernel, and go on in one that takes each of the source's relationships."""
    adj_lists, source = _lists_of(stream, op), stream.values[op.source].code
    frontier = stream.frontier(
        "expand", "the rows that a relationship extends", fan_out(op.adj_lists)
    )
    frontier.record.add("adj_list", U32)
    columns = BufferColumns(frontier.record, stream.carried(wanted))
    each = f"each_list({adj_lists}, {len(op.adj_lists)}, {source},"
    with (
        stream.block(f"{each} {_FOR_A_LIST}", "});"),
        stream.pushing(frontier, "list_begin", "list_end"),
    ):
        stream.emit("row->adj_list = list_number;", *columns.write("(*row)", stream.values))
    stream = stream.drain(f"expand {op.target.name}", frontier)
    stream.enter_scope(columns.read("from"))
    return stream


def _add_semi_join_filter(hop: Stream, test: SemiJoinTest, walked: str) -> None:
    stream = Stream(hop.builder, PipelineStage("", wide=False))
    stream.enter_scope(dict(hop.values))
    lists = f"{hop.builder.adj_lists(test.adj_lists)}, {len(test.adj_lists)}"
    source, bitmap = (
        evaluate(stream, test.source),
        hop.runtime_filter("semi_join", "SemiJoinFilter"),
    )
    stream.emit(f"return {bitmap}.mask({lists}, {source.code}, {walked}, at, count);")
    hop.stage.vectorised_filter = stream.stage.body


def _lists_of(stream: Stream, op: physical.Expand | physical.ExpandInto) -> str:
    builder = stream.builder
    return builder.filtered[op.edge] if op.edge_filter else builder.adj_lists(op.adj_lists)


def _each_adj_list(stream: Stream, op: physical.Expand, source: str) -> str:
    """Run the rest of the kernel for each adjacency list that leaves the table of `source`."""
    which = stream.builder.name("l")
    stream.loop(f"u32 {which} = 0; {which} < {len(op.adj_lists)}; ++{which}")
    adj_list = stream.define("adj_list", "AdjacencyList&", f"{_lists_of(stream, op)}[{which}]")
    stream.drop_if(f"{adj_list}.source_table != table_of({source})")
    return adj_list


def expand_into(stream: Stream, op: physical.ExpandInto, wanted: frozenset[Var]) -> Stream:
    """Adjacency is sorted, so this is a binary search, and stays in the kernel that it is in."""
    source, target = stream.values[op.source].code, stream.values[op.target].code
    edge = _each_edge_between(stream, (_lists_of(stream, op), len(op.adj_lists)), source, target)
    if op.edge in wanted:
        stream.bind(op.edge, edge)
    return stream


def _each_edge_between(stream: Stream, lists: tuple[str, object], source: str, target: str) -> str:
    """Run the rest of the kernel for each, on an array of lists and its length."""
    which, at = stream.builder.name("l"), stream.builder.name("at")
    stream.loop(f"u32 {which} = 0; {which} < {lists[1]}; ++{which}")
    adj_list = stream.define("adj_list", "AdjacencyList&", f"{lists[0]}[{which}]")
    elsewhere = f"{adj_list}.source_table != table_of({source})"
    stream.drop_if(either(elsewhere, f"{adj_list}.repeats((u32){source}, {target})"))
    end = stream.define("end", U32, f"{adj_list}.bounds({source})[1]")
    more = f"{at} < {end} && {adj_list}.neighbour({at}) == {target}"
    stream.loop(f"u32 {at} = {adj_list}.seek({source}, {target}); {more}; ++{at}")
    return f"{adj_list}.edge({at})"


def intersect(stream: Stream, op: physical.Intersect, wanted: frozenset[Var]) -> Stream:
    def both(stream: Stream) -> str:
        arrays = zip(map(stream.builder.adj_lists, op.adj_lists), op.adj_lists, strict=True)
        pairs = zip(arrays, op.sources, strict=True)
        return ", ".join(
            f"Neighbours{{{array}, {len(lists)}, {stream.values[source].code}}}"
            for (array, lists), source in pairs
        )

    frontier = stream.frontier(
        "intersect", "the rows that a relationship extends", max(map(fan_out, op.adj_lists))
    )
    frontier.record.add("adj_list", U32)
    frontier.record.add("shorter", U32)
    columns = BufferColumns(frontier.record, stream.carried(wanted | set(op.sources)))
    shorter = stream.define("shorter", U32, f"shorter_of({both(stream)})")
    with (
        stream.block(f"pick({shorter}, {both(stream)}).each({_FOR_A_LIST}", "});"),
        stream.pushing(frontier, "list_begin", "list_end"),
    ):
        stream.emit(f"row->adj_list = list_number, row->shorter = {shorter};")
        stream.emit(*columns.write("(*row)", stream.values))

    stream = stream.drain(f"intersect {op.target.name}", frontier)
    stream.enter_scope(columns.read("from"))
    walked, searched = (
        stream.define(hint, "Neighbours", f"pick({which}from.shorter, {both(stream)})")
        for hint, which in (("walked", ""), ("searched", "!"))
    )
    adj_list = stream.define("adj_list", "AdjacencyList&", f"{walked}.lists[from.adj_list]")
    stream.bind(op.target, f"{adj_list}.neighbour(at)")
    target = stream.values[op.target].code
    stream.drop_if(f"{adj_list}.repeats((u32){walked}.node, {target})")
    keep_in_tables(stream, op.target, neighbour_tables(sum(op.adj_lists, ())))
    lists = f"{searched}.lists", f"{searched}.count"
    found = _each_edge_between(stream, lists, f"{searched}.node", target)
    for side, edge in enumerate(op.edges):
        if edge in wanted:
            stream.bind(edge, f"from.shorter == {side} ? {adj_list}.edge(at) : {found}")
    return stream


def neighbour_tables(adj_lists: Iterable[AdjacencyList]) -> set[int]:
    return {table for adj_list in adj_lists for table in adj_list.neighbour_tables}


def fan_out(adj_lists: tuple[AdjacencyList, ...]) -> int:
    """The most adjacency lists that any one node has."""
    return max(Counter(adj_list.source_table for adj_list in adj_lists).values(), default=1)


def keep_in_tables(stream: Stream, node: Var, possible: Iterable[int]) -> None:
    """Drop nodes outside the tables of `node`'s type, unless none of those is `possible`."""
    if not set(possible) <= set(tables_of(node)):
        stream.drop_if(f"!({in_tables(stream.values[node].code, tables_of(node))})")
