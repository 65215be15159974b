"""Each aggregate's accumulators: the code that updates them for a row, and that reads them."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from graphreplay.codegen import hash_tables
from graphreplay.codegen.collecting import Collection, add_item
from graphreplay.codegen.cpp import I64, U64, CType, Struct, Value, ctype
from graphreplay.codegen.expressions import evaluate
from graphreplay.codegen.pipeline import Stream
from graphreplay.codegen.selection import SELECTION, Selection, add_candidate
from graphreplay.common import types
from graphreplay.common.types import Type
from graphreplay.plan import operators as ops
from graphreplay.plan.expressions import Var
from graphreplay.plan.operators import Reducer

_COUNT, _MAX_RANK = CType("Count", 8), CType("MaxRank", 8)
_INTEGER_SUM, _NUMBER_SUM = CType("IntegerSum", 16), CType("NumberSum", 32)
_DECIMAL_SUM, _LONG_DECIMAL_SUM = CType("DecimalSum", 16), CType("LongDecimalSum", 32)
_DURATION_SUM, _MOMENTS = CType("DurationSum", 48), CType("Moments", 24)

_GROUP = Var(-2, types.INTEGER, name="group")

Order = Sequence[tuple[Value, Type]]
Reader = Callable[[str], Value]
"""Gives an aggregate's final value, from the C++ for the row that holds its accumulators."""


def is_mergeable(reduction: ops.Reduction) -> bool:
    """Whether two rows of its accumulators make one. The others need a group's one address."""
    if reduction.argument and reduction.reducer in (Reducer.MIN, Reducer.MAX):
        return not reduction.distinct and ctype(reduction.argument.type).size <= 8
    return not reduction.distinct and reduction.reducer in (Reducer.COUNT, Reducer.SUM, Reducer.AVG)


@dataclass(frozen=True)
class Accumulators:
    """Adds accumulators to `record`, and the code that updates them in the row `group`."""

    stream: Stream
    record: Struct
    group: str
    is_partial: bool = False
    """Whether that row is from a `PartitionedTable`, which merges the accumulators `names`."""
    names: list[str] = field(default_factory=list)
    collections: list[Collection] = field(default_factory=list)
    selections: list[Selection] = field(default_factory=list)

    def reduce(self, reduction: ops.Reduction) -> Reader:
        stream, reducer = self.stream, reduction.reducer
        if reduction.argument is None:
            return self._count()
        value, type_ = evaluate(stream, reduction.argument), reduction.argument.type
        order = [(evaluate(stream, key), key.type) for key in reduction.order]
        if reducer is Reducer.GATHER:
            return self._collect(value, type_, order)
        if reducer is Reducer.HASH_SET:
            has_null = self.record.add(stream.builder.name("set"), U64)
            hash_tables.add_to_set(stream, f"(i64)&{self.group}.{has_null}", value, type_)
            return lambda row: Value(f"(i64)&{row}.{has_null}")
        fraction = reduction.fraction and self.reduce(
            ops.Reduction(Reducer.MAX, reduction.fraction)
        )
        multiplicity = (
            evaluate(stream, reduction.multiplicity).code if reduction.multiplicity else None
        )

        def update() -> Reader:
            if fraction:
                return self._percentile(reducer is Reducer.PERCENTILE_CONT, value, type_, fraction)
            return self._update(reducer, value, type_, order, multiplicity)

        with stream.block(f"if (!{value.null})"):
            value = Value(value.code)
            if not reduction.distinct:
                return update()
            # The address of a group's row stands for its keys and its scope.
            keys = {_GROUP: Value(f"(i64)&{self.group}"), Var(0, type_, name="value"): value}
            purpose = "the values that an aggregate has seen"
            table = hash_tables.new_table(stream.builder, "seen", purpose, keys)
            found = hash_tables.find_or_add(stream, table, keys)
            if order:
                first = f"{found}.row->{table.rows.record.add('first', _MAX_RANK)}"
                rank = f"MaxRank{{~rank_of({order[0][0].code})}}"
                stream.emit(f"if ({found}.row) {rank}.commit(&{first});")
                order = [(Value(f"(i64)&{first}"), types.INTEGER)]
            with stream.block(f"if ({found}.inserted)"):
                if order:
                    return self._collect(value, type_, order, by_first_occurrence=True)
                return update()

    def _percentile(
        self, interpolates: bool, value: Value, type_: Type, fraction: Reader
    ) -> Reader:
        """Values that take more than a word are sorted."""
        ranked, name = None, self.stream.builder.name("selection")
        if ctype(type_).size > 8:
            ranked = self._collect(value, type_, [(value, type_)])
        else:
            self.record.add(name, SELECTION)
            candidates = add_candidate(self.stream, f"{self.group}.{name}", value)
            self.selections.append(Selection(candidates, name, fraction, interpolates))

        def read(row: str) -> Value:
            share, method = fraction(row), "continuous" if interpolates else "discrete"
            item = f"{row}.{name}.{method}(fail, {share.code}, {ctype(type_)}{{}})"
            if ranked:
                item = f"percentile_disc(fail, {ranked(row).code}, {share.code})"
            return Value(f"{item}.value", f"({share.null} || {item}.null)")

        return read

    def _update(
        self, reducer: Reducer, value: Value, type_: Type, order: Order, multiplicity: str | None
    ) -> Reader:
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
        term = value.code
        if multiplicity:
            term = f"({'f64' if type_ is types.FLOAT else 'i128'})({term}) * {multiplicity}"
        sum_ = self._accumulator("sum", accumulator, f"{accumulator}::of({term})")
        if reducer is Reducer.SUM:
            return lambda row: Value(f"{row}.{sum_}.checked(fail)")
        count = self._count(f"(u64){multiplicity}" if multiplicity else "1")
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
            add_item(self.stream, f"{self.group}.{name}", (item, type_), order, by_first_occurrence)
        )
        return lambda row: Value(f"{row}.{name}")

    def _count(self, rows: str = "1") -> Reader:
        count = self._accumulator("count", _COUNT, f"{{{rows}}}")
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
        self.names.append(name)
        updater = "GroupAggregate" if self.is_partial else "PartialAggregate"
        self.stream.stage.before.append(f"{updater}<{accumulator}> {name};")
        self.stream.emit(f"{name}.add(&{self.group}.{name}, {contribution});")
        self.stream.stage.after.append(f"{name}.finish();")
        return name
