"""Expressions over Python values. Each value says what it is, whatever its static type."""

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
from graphreplay.common.types import DecimalType, Entity, Form, Kind, Type
from graphreplay.functions import decimals, float_literals, registry, values
from graphreplay.functions.overloads import Overload
from graphreplay.functions.values import Family, expect
from graphreplay.host import arguments, arithmetic, graph
from graphreplay.host.records import fields_of, make_all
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
                try:
                    return self._invoke(expr, args)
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
                return graph.property_of(self.store, entity, expr.name)
        raise AssertionError(f"only kernels evaluate {expr}")

    def _invoke(self, call: Invoke, args: list[Any]) -> Any:
        function = call.function
        assert isinstance(function, Overload)
        if registry.is_deferred(function):
            return self._apply(function.name, *args)
        value = function.python(*args)
        if isinstance(call.type, DecimalType):
            return decimals.conformed(value, call.type, function.raises)
        return value

    def _apply(self, name: str, *args: Any) -> Any:
        """A library function, as the types of these values choose it."""
        args = tuple(map(arguments.as_argument, args))
        bound = registry.bound_to(name, tuple(map(arguments.argument_type, args)))
        return self.value(bound, dict(enumerate(args)))

    def _calculate(self, op: Op, *operands: Any) -> Any:
        kinds = set(map(values.family, operands))
        classes = set(map(type, operands))
        is_exact = (
            Decimal in classes
            and classes <= {Decimal, int}
            and all(map(arguments.is_exact, operands))
        )
        if (
            op is not Op.POWER
            and Family.LIST not in kinds
            and (is_exact or kinds & values.TEMPORAL)
        ):
            return self._apply(op.value, *operands)
        return arithmetic.calculate(op, *operands)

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
            return make_all([args], call.type, self.store)[0]
        if op in _MEETING and Decimal in map(type, args):
            args = [self._as_written(op, *x, row) for x in zip(call.args, args, strict=True)]
        if op in _TAKING_NULLS:
            return _TAKING_NULLS[op](*args)
        if any(arg is None for arg in args):
            return None
        if op is Op.CAST:
            return _cast(args[0], call.type)
        if op is Op.PROPERTY and values.family(args[0]) in values.TEMPORAL:
            return self._apply(f".{args[1]}", args[0])
        if op in _ON_GRAPH:
            return _ON_GRAPH[op](self.store, *args)
        return _STRICT[op](*args) if op in _STRICT else self._calculate(op, *args)

    def _as_written(self, op: Op, operand: Expr, value: Any, row: Row) -> Any:
        """The value of an operand that has turned out to meet a decimal."""
        operand = float_literals.uncast(operand)
        if type(value) is float and decimals.exact_type(operand):
            return self.value(decimals.as_decimal(operand), row)
        is_searched = op is Op.IN_LIST and isinstance(operand, Const)
        return self.value(float_literals.as_written(operand), row) if is_searched else value

    def _loop(self, loop: Loop, items: Any, row: Row) -> Any:
        is_filtered = loop.kind is LoopKind.LIST

        def each() -> Any:
            for row[loop.item.number] in expect(items, "IN", Family.LIST):
                deadline.check()
                if not (is_filtered and loop.where) or self.value(loop.where, row):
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
        if (test := loop.where) is not None:
            return values.all_true(self.value(test, row) for row[loop.accumulator.number] in each())
        for row[loop.accumulator.number] in each():
            pass
        return row[loop.accumulator.number]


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


_MEETING = {
    *(Op.ADD, Op.SUBTRACT, Op.MULTIPLY, Op.DIVIDE, Op.MODULO),
    *(Op.EQUAL, Op.LESS, Op.LESS_EQUAL, Op.IN_LIST),
}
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
    Op.STRIDE: lambda items, start, offset, step, count: items[start + offset :: step][:count],
    Op.REVERSE: lambda items: expect(items, "reverse()", Family.LIST, Family.STRING)[::-1],
    Op.RANGE: _range,
    Op.TABLE: lambda ref: ref.table,
    Op.ID: lambda ref: ref.entity,
    Op.FLOAT32: partial(arithmetic.narrowed, np.float32),
    Op.FLOAT16: partial(arithmetic.narrowed, np.float16),
    Op.MAP: lambda names, items: dict(zip(names, items, strict=True)),
    Op.MERGE: lambda first, second: first | second,
}
_ON_GRAPH: dict[Op, Callable[..., Any]] = {
    Op.ITEM: _item,
    Op.PROPERTY: graph.property_of,
    Op.PROPERTIES: graph.properties,
    Op.KEYS: lambda store, owner: list(graph.properties(store, owner)),
    Op.START_NODE: lambda store, edge: graph.end_of(store, edge, End.SOURCE),
    Op.END_NODE: lambda store, edge: graph.end_of(store, edge, End.TARGET),
    Op.NODES: graph.nodes_of,
}
