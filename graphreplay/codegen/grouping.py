"""DISTINCT and aggregation, on hash tables that are keyed by scope as well."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from graphreplay.codegen.builder import Scratch
from graphreplay.codegen.expressions import evaluate
from graphreplay.codegen.pipeline import Stage
from graphreplay.codegen.program import Role
from graphreplay.codegen.records import I64, U64, CType, Record, ctype
from graphreplay.codegen.stream import Columns, Stream, Value, over_scopes
from graphreplay.plan import operators as ops
from graphreplay.plan.expressions import Var
from graphreplay.plan.operators import Reducer
from graphreplay.storage import types
from graphreplay.storage.types import Type

_COUNT, _HIGHEST = CType("Count", 8), CType("Highest", 8)
_INTEGER_SUM, _NUMBER_SUM = CType("IntegerSum", 16), CType("NumberSum", 32)

_GROUP = Var(-2, types.INTEGER, name="group")

Reader = Callable[[str], Value]
"""Gives an aggregate's final value, from the C++ for the row that holds its totals."""


def distinct(stream: Stream, op: ops.Distinct, wanted: frozenset[Var]) -> Stream:
    keys = (*stream.builder.scope_keys, *op.keys)
    _, _, found = _find_or_add(stream, "distinct", "the rows that DISTINCT has seen", keys)
    stream.drop_if(f"!{found}.fresh")
    return stream


def aggregate(stream: Stream, op: ops.Aggregate, wanted: frozenset[Var]) -> Stream:
    builder = stream.builder
    if op.keys:
        keys = (*builder.scope_keys, *op.keys)
        table, columns, found = _find_or_add(stream, "groups", "the groups of an aggregate", keys)
        stream.drop_if(f"!{found}.row")
        totals = _Totals(stream, columns.record, f"(*{found}.row)")
    else:
        totals = _Totals(stream, builder.scope, "scope")
    readers = {
        result: totals.reduce(reduction)
        for reduction, result in zip(op.reductions, op.results, strict=True)
        if result in wanted
    }
    stream.finish()

    if op.keys:
        stream = Stream(builder, Stage("each group", wide=True, rows=table.state))
        stream.emit(f"const {columns.record.name}& from = {table}.rows[at];")
        stream.enter_scope(columns.read("from"))
    else:
        stream = over_scopes(builder, "totals")
    for result, read in readers.items():
        value = read("from" if op.keys else "scope")
        name = stream.define(result.name, ctype(result.type), value.code)
        stream.values[result] = Value(name, value.null if result.nullable else "false")
    return stream


def _find_or_add(
    stream: Stream, hint: str, purpose: str, keys: Sequence[Var]
) -> tuple[Scratch, Columns, str]:
    """Look the row's keys up in a new table. Returns that, its columns, and the C++ `Found`."""
    table = stream.builder.buffer(hint, purpose, Role.TABLE)
    columns = Columns(table, keys)
    row = columns.record.name
    hashed = stream.define("hashed", U64, "0", constant=False)
    tests = []
    for key, held in columns.read("row").items():
        value = stream.values[key]
        stream.emit(f"{hashed} = hash({hashed}, {value.code}, {value.null});")
        tests.append(f"!order({held.code}, {held.null}, {value.code}, {value.null})")
    found = stream.builder.name("found")
    stream.emit(
        f"const Found<{row}> {found} = find_or_add(",
        f"    run, {table}, {table.state}, f.launch.stamp, {hashed},",
        f"    [&](const {row}& row) {{ return {' && '.join(tests)}; }},",
        f"    [&]({row}& row) {{ row = {{}}; {' '.join(columns.write('row', stream.values))} }});",
    )
    return table, columns, found


@dataclass(frozen=True)
class _Totals:
    """Adds running totals to `record`, and the code that updates them in the row `group`."""

    stream: Stream
    record: Record
    group: str

    def reduce(self, reduction: ops.Reduction) -> Reader:
        stream = self.stream
        if reduction.argument is None:
            return self._count()
        value, type_ = evaluate(stream, reduction.argument), reduction.argument.type
        with stream.block(f"if (!{value.null})"):
            if not reduction.distinct:
                return self._update(reduction.reducer, value.code, type_)
            # The address of a group's row stands for its keys and its scope.
            key = Var(0, type_, name="value")
            before = stream.values
            stream.values = {key: replace(value, null="false")}
            stream.values[_GROUP] = Value(stream.define("group", I64, f"(i64)&{self.group}"))
            purpose = "the values that an aggregate has seen"
            _, _, found = _find_or_add(stream, "seen", purpose, (_GROUP, key))
            stream.values = before
            with stream.block(f"if ({found}.fresh)"):
                return self._update(reduction.reducer, value.code, type_)

    def _update(self, reducer: Reducer, value: str, type_: Type) -> Reader:
        if reducer is Reducer.COUNT:
            return self._count()
        if reducer in (Reducer.MIN, Reducer.MAX):
            extreme = self._narrow_extreme if ctype(type_).size <= 8 else self._wide_extreme
            return extreme(reducer is Reducer.MIN, value, ctype(type_))
        total = _INTEGER_SUM if type_ is types.INTEGER else _NUMBER_SUM
        sum_ = self._total("sum", total, f"{total}::of({value})")
        if reducer is Reducer.SUM:
            return lambda row: Value(f"{row}.{sum_}.checked(fail)")
        count = self._count()
        return lambda row: Value(
            f"{row}.{sum_}.rounded() / {count(row).code}", f"(!{count(row).code})"
        )

    def _count(self) -> Reader:
        count = self._total("count", _COUNT, "{1}")
        return lambda row: Value(f"(i64){row}.{count}.rows")

    def _narrow_extreme(self, least: bool, value: str, type_: CType) -> Reader:
        flip = "~" if least else ""
        best, count = self._total("best", _HIGHEST, f"{{{flip}rank_of({value})}}"), self._count()
        zero = f"{type_}{{}}"
        return lambda row: Value(
            f"{count(row).code} ? of_rank({flip}{row}.{best}.rank, {zero}) : {zero}",
            f"(!{count(row).code})",
        )

    def _wide_extreme(self, least: bool, value: str, type_: CType) -> Reader:
        builder = self.stream.builder
        best = self.record.add(builder.name("best"), U64)
        sign = -1 if least else 1
        self.stream.emit(f"offer({builder.heap()}, &{self.group}.{best}, {value}, {sign});")
        return lambda row: Value(
            f"{row}.{best} ? *(const {type_}*){row}.{best} : {type_}{{}}", f"(!{row}.{best})"
        )

    def _total(self, hint: str, total: CType, contribution: str) -> str:
        name = self.record.add(self.stream.builder.name(hint), total)
        self.stream.stage.before.append(f"Partial<{total}> {name};")
        self.stream.emit(f"{name}.add(&{self.group}.{name}, {contribution});")
        self.stream.stage.after.append(f"{name}.finish();")
        return name
