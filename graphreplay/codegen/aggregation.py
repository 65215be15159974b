"""DISTINCT, aggregation and hash joins, on hash tables that are keyed by scope as well.

`collect` puts its items in a buffer and counts them by group. Later kernels allocate each list and
fill it, after a sort if the rows have an order or several lists must line up. A hash join is such a
grouping of one side, which the other side probes and unwinds.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace

from graphreplay.codegen import ordering
from graphreplay.codegen.builder import ProgramBuilder, ScratchBuffer
from graphreplay.codegen.cpp import I64, U64, BufferColumns, CType, Struct, Value, ctype, either
from graphreplay.codegen.expressions import evaluate
from graphreplay.codegen.pipeline import PipelineStage, Stream, over_scopes
from graphreplay.codegen.program import BufferRole
from graphreplay.common import types
from graphreplay.common.types import Type
from graphreplay.plan import operators as ops
from graphreplay.plan.expressions import Var
from graphreplay.plan.operators import Reducer, SortKey

_COUNT, _MAX_RANK = CType("Count", 8), CType("MaxRank", 8)
_INTEGER_SUM, _NUMBER_SUM = CType("IntegerSum", 16), CType("NumberSum", 32)
_DECIMAL_SUM, _LONG_DECIMAL_SUM = CType("DecimalSum", 16), CType("LongDecimalSum", 32)
_DURATION_SUM, _MOMENTS = CType("DurationSum", 48), CType("Moments", 24)

_GROUP, _SEQUENCE = Var(-2, types.INTEGER, name="group"), Var(-3, types.INTEGER, name="sequence")
_LIST, _PLACE = Var(0, types.INTEGER, name="list"), Var(1, types.INTEGER, name="place")

Order = Sequence[tuple[Value, Type]]
Reader = Callable[[str], Value]
"""Gives an aggregate's final value, from the C++ for the row that holds its accumulators."""


def distinct(stream: Stream, op: ops.Distinct, wanted: frozenset[Var]) -> Stream:
    keys = {key: stream.values[key] for key in (*stream.builder.scope.keys, *op.keys)}
    _, found = _find_or_add(stream, "distinct", "the rows that DISTINCT has seen", keys)
    stream.drop_if(f"!{found}.inserted")
    return stream


@dataclass(frozen=True)
class HashTable:
    rows: ScratchBuffer
    keys: BufferColumns


@dataclass(frozen=True)
class Groups:
    """A finished aggregate. Without keys there is no table: each scope has its accumulators."""

    table: HashTable | None
    readers: dict[Var, Reader]

    def read(self, stream: Stream, row: str) -> None:
        for result, read in self.readers.items():
            value = read(row)
            name = stream.define(result.name, ctype(result.type), value.code)
            stream.values[result] = Value(name, value.null if result.nullable else "false")


def accumulate(stream: Stream, op: ops.Aggregate) -> Groups:
    """End a pipeline in an aggregate."""
    builder, table = stream.builder, None
    accumulators = _Accumulators(stream, builder.scope.record, builder.scope.name)
    if op.keys:
        keys = {key: stream.values[key] for key in (*builder.scope.keys, *op.keys)}
        table, found = _find_or_add(stream, "groups", "the groups of an aggregate", keys)
        stream.drop_if(f"!{found}.row")
        accumulators = _Accumulators(stream, table.rows.record, f"(*{found}.row)")
    reductions = _lined_up(stream, op.reductions)
    readers = dict(zip(op.results, map(accumulators.reduce, reductions), strict=True))
    stream.stage.operators.append(op)
    stream.finish(table.rows.state if table else "")
    for collection in accumulators.collections:
        collection.finish(builder)
    return Groups(table, readers)


def _lined_up(stream: Stream, reductions: Sequence[ops.Reduction]) -> list[ops.Reduction]:
    """Users zip the lists of one aggregate, so all must take rows in one order, whichever it is."""
    lists = [r for r in reductions if r.reducer is Reducer.COLLECT and not r.distinct]
    lists = [r for r in lists if r.order != (r.argument,)]
    if len(lists) < 2:
        return list(reductions)
    stream.bind(_SEQUENCE, f"reserve(&{stream.builder.counter('sequence')}, 1)")
    return [replace(r, order=(*r.order, _SEQUENCE)) if r in lists else r for r in reductions]


def aggregate(stream: Stream, op: ops.Aggregate, wanted: frozenset[Var]) -> Stream:
    builder, groups = stream.builder, accumulate(stream, op)
    if table := groups.table:
        stream = Stream(builder, PipelineStage("each group", wide=True, rows=table.rows.state))
        stream.emit(f"const {table.rows.record.name}& from = {table.rows}.rows[at];")
        stream.enter_scope(table.keys.read("from"))
    else:
        stream = over_scopes(builder, "aggregates")
    groups.read(stream, "from" if table else builder.scope.name)
    return stream


def probe(stream: Stream, op: ops.Probe, groups: Groups) -> Stream:
    table = groups.table
    assert table
    stream.stage.operators.append(op)
    keys = {key: stream.values[key] for key in stream.builder.root.keys}
    keys.update(zip(op.table.keys, [evaluate(stream, key) for key in op.keys], strict=True))
    stream.drop_if(either(*(value.null for value in keys.values())))
    arguments = ", ".join(
        [f"{table.rows}", stream.builder.epoch, *_hash_and_test(stream, table, keys)]
    )
    group = stream.define("group", "auto*", f"find({arguments})")
    stream.drop_if(f"!{group}")
    groups.read(stream, f"(*{group})")
    return stream


def _hash_and_test(stream: Stream, table: HashTable, keys: dict[Var, Value]) -> tuple[str, str]:
    """The hash of `keys`, and a function that says whether a row of the table has them."""
    hashed, tests = stream.define("hashed", U64, "0", constant=False), []
    for key, held in table.keys.read("row").items():
        value = keys[key]
        stream.emit(f"{hashed} = hash(cancel_check, {hashed}, {value.code}, {value.null});")
        tests.append(f"!order(cancel_check, {held.code}, {held.null}, {value.code}, {value.null})")
    same = " && ".join(tests) or "true"
    return hashed, f"[&](const {table.rows.record.name}& row) {{ return {same}; }}"


def _find_or_add(
    stream: Stream, hint: str, purpose: str, keys: dict[Var, Value]
) -> tuple[HashTable, str]:
    """Look `keys` up in a new table. Returns that, and the C++ `Found`."""
    rows = stream.builder.buffer(hint, purpose, BufferRole.TABLE)
    table, row = HashTable(rows, BufferColumns(rows.record, keys)), rows.record.name
    hashed, same = _hash_and_test(stream, table, keys)
    found = stream.builder.name("found")
    stream.emit(
        f"const Found<{row}> {found} = find_or_add(",
        f"    run, {rows}, {rows.state}, {stream.builder.epoch}, {hashed},",
        f"    {same},",
        f"    [&]({row}& row) {{ row = {{}}; {' '.join(table.keys.write('row', keys))} }});",
    )
    return table, found


@dataclass(frozen=True)
class _Accumulators:
    """Adds accumulators to `record`, and the code that updates them in the row `group`."""

    stream: Stream
    record: Struct
    group: str
    collections: list[_Collection] = field(default_factory=list)

    def reduce(self, reduction: ops.Reduction) -> Reader:
        stream, reducer = self.stream, reduction.reducer
        if reduction.argument is None:
            return self._count()
        value, type_ = evaluate(stream, reduction.argument), reduction.argument.type
        order = [(evaluate(stream, key), key.type) for key in reduction.order]
        if reducer is Reducer.GATHER:
            return self._collect(value, type_, order)
        with stream.block(f"if (!{value.null})"):
            value = Value(value.code)
            if not reduction.distinct:
                return self._update(reducer, value, type_, order)
            # The address of a group's row stands for its keys and its scope.
            keys = {_GROUP: Value(f"(i64)&{self.group}"), Var(0, type_, name="value"): value}
            table, found = _find_or_add(
                stream, "seen", "the values that an aggregate has seen", keys
            )
            by_first_occurrence = reduction.order not in ((), (reduction.argument,))
            if by_first_occurrence:
                first = f"{found}.row->{table.rows.record.add('first', _MAX_RANK)}"
                rank = f"MaxRank{{~rank_of({order[0][0].code})}}"
                stream.emit(f"if ({found}.row) {rank}.commit(&{first});")
                order = [(Value(f"(i64)&{first}"), types.INTEGER)]
            with stream.block(f"if ({found}.inserted)"):
                if by_first_occurrence:
                    return self._collect(value, type_, order, by_first_occurrence=True)
                return self._update(reducer, value, type_, order)

    def _update(self, reducer: Reducer, value: Value, type_: Type, order: Order) -> Reader:
        if reducer is Reducer.COUNT:
            return self._count()
        if reducer is Reducer.COLLECT:
            return self._collect(value, type_, order)
        if reducer in (Reducer.MIN, Reducer.MAX):
            extreme = self._narrow_extreme if ctype(type_).size <= 8 else self._wide_extreme
            return extreme(reducer is Reducer.MIN, value.code, ctype(type_))
        if reducer in (Reducer.STDEV, Reducer.STDEV_P):
            pivot = self.record.add(self.stream.builder.name("pivot"), U64)
            sums = self._accumulator(
                "sums", _MOMENTS, f"Moments::of(&{self.group}.{pivot}, {value.code})"
            )
            return lambda row: Value(f"{row}.{sums}.deviation({int(reducer is Reducer.STDEV)})")
        accumulator = self._sum_of(type_)
        sum_ = self._accumulator("sum", accumulator, f"{accumulator}::of({value.code})")
        if reducer is Reducer.SUM:
            return lambda row: Value(f"{row}.{sum_}.checked(fail)")
        count = self._count()
        return lambda row: Value(
            f"{row}.{sum_}.rounded() / {count(row).code}", f"(!{count(row).code})"
        )

    def _sum_of(self, type_: Type) -> CType:
        if isinstance(type_, types.DecimalType):
            self.stream.builder.headers["decimals"] = None
            return _DECIMAL_SUM if ctype(type_) == I64 else _LONG_DECIMAL_SUM
        if type_ in types.DURATIONS:
            self.stream.builder.headers["durations"] = None
            return _DURATION_SUM
        return _INTEGER_SUM if type_ is types.INTEGER else _NUMBER_SUM

    def _collect(
        self, item: Value, type_: Type, order: Order, by_first_occurrence: bool = False
    ) -> Reader:
        name = self.record.add(self.stream.builder.name("list"), ctype(types.ListOf(type_)))
        self.collections.append(
            _add_item(
                self.stream, f"{self.group}.{name}", (item, type_), order, by_first_occurrence
            )
        )
        return lambda row: Value(f"{row}.{name}")

    def _count(self) -> Reader:
        count = self._accumulator("count", _COUNT, "{1}")
        return lambda row: Value(f"(i64){row}.{count}.rows")

    def _narrow_extreme(self, least: bool, value: str, type_: CType) -> Reader:
        flip = "~" if least else ""
        best, count = (
            self._accumulator("best", _MAX_RANK, f"{{{flip}rank_of({value})}}"),
            self._count(),
        )
        zero = f"{type_}{{}}"
        return lambda row: Value(
            f"{count(row).code} ? of_rank({flip}{row}.{best}.rank, {zero}) : {zero}",
            f"(!{count(row).code})",
        )

    def _wide_extreme(self, least: bool, value: str, type_: CType) -> Reader:
        builder = self.stream.builder
        best = self.record.add(builder.name("best"), U64)
        sign = -1 if least else 1
        self.stream.emit(
            f"update_extreme({builder.heap()}, &{self.group}.{best}, {value}, {sign});"
        )
        return lambda row: Value(
            f"{row}.{best} ? *(const {type_}*){row}.{best} : {type_}{{}}", f"(!{row}.{best})"
        )

    def _accumulator(self, hint: str, accumulator: CType, contribution: str) -> str:
        name = self.record.add(self.stream.builder.name(hint), accumulator)
        self.stream.stage.before.append(f"PartialAggregate<{accumulator}> {name};")
        self.stream.emit(f"{name}.add(&{self.group}.{name}, {contribution});")
        self.stream.stage.after.append(f"{name}.finish();")
        return name


@dataclass(frozen=True)
class _Collection:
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


def _add_item(
    stream: Stream,
    the_list: str,
    item: tuple[Value, Type],
    order: Sequence[tuple[Value, Type]],
    by_first_occurrence: bool,
) -> _Collection:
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
    with stream.block(f"if (auto* row = append(run, {rows}, {count}))"):
        stream.emit(*columns.write("(*row)", given))
    return _Collection(rows, columns, var, keys, by_first_occurrence)
