"""`collect` puts its items in a buffer and counts them by group. Later kernels allocate each list
and fill it, after a sort if the rows have an order or several lists must line up."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from graphreplay.codegen import ordering
from graphreplay.codegen.builder import ProgramBuilder, ScratchBuffer
from graphreplay.codegen.cpp import I64, U64, BufferColumns, Value, ctype
from graphreplay.codegen.pipeline import PipelineStage, Stream
from graphreplay.codegen.program import BufferRole
from graphreplay.common import types
from graphreplay.common.types import Type
from graphreplay.plan.expressions import Var
from graphreplay.plan.operators import SortKey

_LIST, _PLACE = Var(0, types.INTEGER, name="list"), Var(1, types.INTEGER, name="place")


@dataclass(frozen=True)
class Collection:
    rows: ScratchBuffer
    columns: BufferColumns
    item: Var
    keys: list[Var]
    by_first_occurrence: bool

    def finish(self, builder: ProgramBuilder) -> None:
        """Add the kernels that fill the lists. They run once all items are in."""
        rows, held = self.rows, self.columns.read("from")
        count = f"{rows.state}.count" if self.keys else rows.state
        item_type = f"Item<{ctype(self.item.type)}>"
        the_list = f"auto& list = *(List<{ctype(self.item.type)}>*){held[_LIST].code};"

        stream = Stream(builder, PipelineStage("make lists", wide=True, rows=count))
        stream.emit(f"auto& from = {rows}.rows[at];", the_list)
        if self.by_first_occurrence:
            key = held[self.keys[0]].code
            stream.emit(f"{key} = of_rank(~((MaxRank*){key})->rank, i64{{}});")
        stream.drop_if(held[_PLACE].code)
        stream.emit(f"list.items = {builder.heap()}.allocate<{item_type}>(list.size);")
        stream.finish()

        row, place = f"{rows}.rows[at]", held[_PLACE].code
        if self.keys:
            ordering.sort_rows(builder, rows, self.columns, [*map(SortKey, [_LIST, *self.keys])])
            row = f"ranked({rows}, {rows.state}, at)"
            place = ordering.rank_within(rows, self.columns, _LIST)
        stream = Stream(builder, PipelineStage("fill lists", wide=True, rows=count))
        stream.emit(f"const auto& from = {row};", the_list)
        value = held[self.item]
        stream.emit(f"(({item_type}*)list.items)[{place}] = {{{value.code}, {value.null}}};")
        stream.finish()


def add_item(
    stream: Stream,
    the_list: str,
    item: tuple[Value, Type],
    order: Sequence[tuple[Value, Type]],
    by_first_occurrence: bool,
) -> Collection:
    """Add the row's item to a group's list.

    With `by_first_occurrence`, the only key is the address of a MaxRank with the real one.
    """
    builder = stream.builder
    given = {
        Var(2 + number, type_, value.null != "false", "key" if number else "item"): value
        for number, (value, type_) in enumerate([item, *order])
    }
    var, *keys = given
    role, counter = (BufferRole.SORT, ordering.SORT_STATE) if keys else (BufferRole.ROWS, U64)
    rows = builder.buffer("items", "the items to collect", role, counter=counter)
    columns = BufferColumns(rows.record, [_LIST, _PLACE, *given])
    given[_LIST] = Value(f"(i64)&{the_list}")
    given[_PLACE] = Value(stream.define("place", I64, f"fetch_add(&{the_list}.size, 1)"))
    count = f"{rows.state}.count" if keys else rows.state
    with stream.appending(rows, count):
        stream.emit(*columns.write("(*row)", given))
    return Collection(rows, columns, var, keys, by_first_occurrence)
