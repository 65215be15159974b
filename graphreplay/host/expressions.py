"""Expressions over Python values. Static types are ignored: each value says what it is."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from decimal import Decimal
from functools import partial, reduce
from typing import Any

import numpy as np

from graphreplay.common import deadline, limits, types
from graphreplay.common.errors import QueryError
from graphreplay.common.status import Fault
from graphreplay.common.types import Entity, Form, Kind, Record, Type
from graphreplay.functions.table import FUNCTIONS
from graphreplay.host import arithmetic, graph, values
from graphreplay.host.values import Family, PathValue, expect
from graphreplay.plan.expressions import (
    Call,
    Const,
    Expr,
    Field,
    InTables,
    Invoke,
    Let,
    Loop,
    LoopKind,
    NamedParam,
    Null,
    Op,
    Property,
    Var,
)
from graphreplay.storage.store import End, Store

Row = dict[int, Any]
"""Values by the numbers of their columns."""


@dataclass(frozen=True, slots=True)
class Evaluator:
    store: Store
    parameters: Mapping[str, Any]

    def value(self, expr: Expr, row: Row) -> Any:
        match expr:
            case Var():
                return row[expr.number]
            case Const():
                return expr.value
            case NamedParam():
                return self.parameters[expr.name]
            case Null():
                return None
            case Call():
                try:
                    return self._call(expr, row)
                except OverflowError:
                    raise arithmetic.float_overflow() from None
            case Loop():
                items = self.value(expr.items, row)
                return None if items is None else self._loop(expr, items, dict(row))
            case Let():
                return self.value(expr.body, row | {expr.item.number: self.value(expr.value, row)})
            case Invoke():
                args = [self.value(arg, row) for arg in expr.args]
                if any(arg is None for arg in args):
                    return None
                if on_graph := graph.GRAPH_FUNCTIONS.get(expr.function):
                    return on_graph(self.store, *args)
                try:
                    return FUNCTIONS[expr.function](*args)
                except OverflowError:
                    raise arithmetic.float_overflow() from None
            case Field():
                record = self.value(expr.record, row)
                return None if record is None else fields_of(record, expr.record.type)[expr.index]
            case Property() | InTables():
                if (entity := self.value(expr.entity, row)) is None:
                    return None
                if isinstance(expr, InTables):
                    return entity.table in expr.tables
                value = graph.property_of(self.store, entity, expr.name)
                is_widened = expr.type is types.FLOAT and isinstance(value, Decimal)
                return float(value) if is_widened else value
        raise AssertionError(f"only kernels evaluate {expr}")

    def _call(self, call: Call, row: Row) -> Any:
        op = call.op
        lazy = (self.value(arg, row) for arg in call.args)
        if op is Op.AND or op is Op.OR:
            return values.all_true(lazy) if op is Op.AND else values.any_true(lazy)
        if op is Op.COALESCE:
            return next((value for value in lazy if value is not None), None)
        if op is Op.CASE:
            branches = zip(call.args[:-1:2], call.args[1::2], strict=True)
            taken = (then for when, then in branches if self.value(when, row))
            return self.value(next(taken, call.args[-1]), row)

        args = list(lazy)
        if op is Op.MAKE:
            return make(args, call.type)
        if op in _TAKING_NULLS:
            return _TAKING_NULLS[op](*args)
        if any(arg is None for arg in args):
            return None
        if op is Op.CAST:
            return _cast(args[0], call.type)
        if op in _ON_GRAPH:
            return _ON_GRAPH[op](self.store, *args)
        return _STRICT[op](*args) if op in _STRICT else arithmetic.calculate(op, *args)

    def _loop(self, loop: Loop, items: Any, row: Row) -> Any:
        def each() -> Any:
            for row[loop.item.number] in expect(items, "IN", Family.LIST):
                deadline.check()
                if loop.where is None or self.value(loop.where, row):
                    yield self.value(loop.body, row)

        match loop.kind:
            case LoopKind.LIST:
                return list(each())
            case LoopKind.ALL:
                return values.all_true(each())
            case LoopKind.ANY:
                return values.any_true(each())
            case LoopKind.NONE:
                return values.negated(values.any_true(each()))
            case LoopKind.SINGLE:
                outcomes = list(each())
                trues = outcomes.count(True)
                return None if trues < 2 and None in outcomes else trues == 1
        assert loop.accumulator
        assert loop.initial
        row[loop.accumulator.number] = self.value(loop.initial, row)
        for row[loop.accumulator.number] in each():
            pass
        return row[loop.accumulator.number]


def make(fields: list[Any], type_: Type) -> Any:
    """The list, map or path that has these fields."""
    if isinstance(type_, Record) and type_.form is Form.MAP:
        return dict(zip(type_.names, fields, strict=True))
    return PathValue(*fields) if types.has_form(type_, Form.PATH) else fields


def fields_of(record: Any, type_: Type) -> list[Any]:
    if isinstance(record, PathValue):
        return [record.first, record.edges]
    names = type_.names if isinstance(type_, Record) else ()
    return [record[name] for name in names] if names else list(record)


def _cast(value: Any, type_: Type) -> Any:
    """Values need no converting here, so a cast only checks."""
    if isinstance(type_, Entity):
        expect(value, "this", Family.NODE if type_.kind is Kind.NODE else Family.RELATIONSHIP)
    elif type_ is types.BOOLEAN and not isinstance(value, bool):
        raise QueryError(Fault.NOT_A_BOOLEAN.message)
    elif type_ is types.INTEGER and type(value) is not int:
        raise QueryError(f"an integer is needed, but this is a {type(value).__name__}")
    elif type_ in (types.NUMBER, types.FLOAT):
        if values.family(value) is not Family.NUMBER:
            raise QueryError(Fault.NOT_A_NUMBER.message)
        return value if type_ is types.NUMBER and isinstance(value, int) else float(value)
    elif type_ is types.STRING:
        expect(value, "this", Family.STRING)
    elif types.has_form(type_, Form.PATH):
        expect(value, "this", Family.PATH)
    return value


def _count(fault: Fault, most: float = math.inf) -> Callable[[Any], int]:
    def check(count: Any) -> int:
        if type(count) is not int or not 0 <= count <= most:
            raise QueryError(fault.message)
        return count

    return check


def _member(item: Any, items: Any) -> bool | None:
    if items is None:
        return None
    listed = expect(items, "IN", Family.LIST)
    return values.any_true(values.equal(item, x) for x in deadline.checked(listed))


def _as_set(items: list[Any]) -> list[Any]:
    """Sorted as `order` in values.h sorts, without repeats, and with any null last."""
    classes = set(map(type, items))
    if classes in ({int}, {str}):
        return sorted(set(items))
    by_key = {values.sort_key(item): item for item in deadline.checked(items)}
    return [by_key[key] for key in sorted(by_key)]


def _on_text(test: Callable[[str, str], bool]) -> Callable[[Any, Any], bool | None]:
    return lambda a, b: test(a, b) if isinstance(a, str) and isinstance(b, str) else None


def _index(index: Any) -> int:
    return int(_cast(index, types.INTEGER))


def _item(store: Store, owner: Any, index: Any) -> Any:
    if not isinstance(owner, list):
        expect(owner, "a subscript", Family.LIST, Family.MAP, Family.NODE, Family.RELATIONSHIP)
        return graph.property_of(store, owner, index)
    return owner[index] if -len(owner) <= _index(index) < len(owner) else None


def _range(first: int, last: int, step: int) -> list[int]:
    if not step:
        raise QueryError(Fault.ZERO_STEP.message)
    limits.ITEMS.check((last - first) // step + 1)
    return list(range(first, last + (1 if step > 0 else -1), step))


def _percentile(items: list[Any], fraction: float, between: bool) -> Any:
    if not 0 <= fraction <= 1:
        raise QueryError(Fault.BAD_PERCENTILE.message)
    if not items:
        return None
    if not between:
        return items[max(0, math.ceil(fraction * len(items)) - 1)]
    place = fraction * (len(items) - 1)
    low, high = math.floor(place), math.ceil(place)
    return items[low] if low == high else items[low] * (high - place) + items[high] * (place - low)


_TAKING_NULLS: dict[Op, Callable[..., Any]] = {
    Op.IS_NULL: lambda value: value is None,
    Op.IN_LIST: _member,
    Op.IN_SET: _member,
    Op.ROW_COUNT: _count(Fault.BAD_ROW_COUNT),
    Op.HOP_COUNT: _count(Fault.BAD_HOP_COUNT),
    Op.ZERO_OR_ONE: _count(Fault.BAD_SHORTEST_BOUND, 1),
}
_STRICT: dict[Op, Callable[..., Any]] = {
    Op.NOT: values.negated,
    Op.XOR: lambda *flags: reduce(lambda a, b: a != b, flags),
    Op.EQUAL: values.equal,
    Op.LESS: lambda a, b: values.less(a, b, or_equal=False),
    Op.LESS_EQUAL: lambda a, b: values.less(a, b, or_equal=True),
    Op.NEVER: lambda a, b: False,
    Op.AS_SET: _as_set,
    Op.STARTS_WITH: _on_text(str.startswith),
    Op.ENDS_WITH: _on_text(str.endswith),
    Op.CONTAINS: _on_text(str.__contains__),
    Op.CONCATENATE: arithmetic.concatenated,
    Op.SIZE: lambda value: len(expect(value, "size()", Family.LIST, Family.STRING)),
    Op.SLICE: lambda items, a, b: expect(items, "a slice", Family.LIST)[_index(a) : _index(b)],
    Op.REVERSE: lambda items: items[::-1],
    Op.RANGE: _range,
    Op.PERCENTILE_CONT: lambda items, fraction: _percentile(items, fraction, between=True),
    Op.PERCENTILE_DISC: lambda items, fraction: _percentile(items, fraction, between=False),
    Op.TABLE: lambda ref: ref.table,
    Op.ID: lambda ref: ref.entity,
    Op.FLOAT32: partial(arithmetic.narrowed, np.float32),
    Op.FLOAT16: partial(arithmetic.narrowed, np.float16),
    Op.CLAMP: lambda moment: moment,
}
_ON_GRAPH: dict[Op, Callable[..., Any]] = {
    Op.ITEM: _item,
    Op.START_NODE: lambda store, edge: graph.end_of(store, edge, End.SOURCE),
    Op.END_NODE: lambda store, edge: graph.end_of(store, edge, End.TARGET),
    Op.NODES: graph.nodes_of,
}
