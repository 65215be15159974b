"""Comparisons and IN: the type in which two values meet, if they ever do."""

from __future__ import annotations

from graphreplay.common import types
from graphreplay.common.errors import Span, warn
from graphreplay.common.types import (
    ANY,
    BOOLEAN,
    DURATIONS,
    DYNAMIC,
    FLOAT,
    INTEGER,
    NULL,
    NUMBER,
    STRING,
    DecimalType,
    Entity,
    Form,
    ListOf,
    Timestamp,
    Type,
)
from graphreplay.frontend.typing_rules import as_list, cast
from graphreplay.functions import decimals, float_literals
from graphreplay.functions.temporal import calendar, durations
from graphreplay.plan.analysis import is_fixed, is_volatile
from graphreplay.plan.builder import PlanBuilder
from graphreplay.plan.expressions import (
    Call,
    Const,
    Expr,
    Loop,
    LoopKind,
    Null,
    Op,
    Property,
    Var,
    test,
)
from graphreplay.plan.tracing import converted, satisfies

_FEW_ITEMS = 64


def compare(
    builder: PlanBuilder, op: Op, left: Expr, right: Expr, span: Span | None = None
) -> Expr:
    left, right = builder.widths.for_comparing(left, right)
    left, right = _as_float_for(left, right), _as_float_for(right, left)
    a, b = left.type, right.type
    if NULL in (a, b):
        return Null(BOOLEAN)
    if special := _with_bounds(op, left, right) or _of_decimals_or_times(op, left, right):
        return special
    type_ = _comparable(a, b)
    if type_ is None:
        if span and _look_alike(a, b):
            warn(
                f"The types {a} and {b} do not compare, so at {span.source!r} the values are "
                "never equal or ordered. Convert one."
            )
        return test(Op.NEVER, left, right) if op is Op.EQUAL else Null(BOOLEAN)
    if isinstance(type_, Entity):
        return test(op, left, right) if op is Op.EQUAL else Null(BOOLEAN)
    if types.is_nested(type_) and (op is not Op.EQUAL or _only_host_compares(type_)):
        type_ = DYNAMIC
    return test(op, cast(builder, left, type_), cast(builder, right, type_))


def _as_float_for(value: Expr, other: Expr) -> Expr:
    """Comparing a float with an integer takes several steps, unless that is a float as well."""
    if not (isinstance(value, Const) and value.type is INTEGER and other.type is FLOAT):
        return value
    is_exact = satisfies(value, lambda number: abs(number) <= 2**53)
    return converted(value, float, FLOAT) if is_exact else value


def _comparable(a: Type, b: Type) -> Type | None:
    """The type in which to compare two values, or None if no two of them are ever equal."""
    if any(isinstance(type_, DecimalType) for type_ in (a, b)):
        return next((type_ for type_ in (a, b) if type_ in (FLOAT, NUMBER, ANY, DYNAMIC)), None)
    type_ = types.unify((a, b))
    if type_ is DYNAMIC and DYNAMIC not in (a, b):
        return DYNAMIC if _form(a) == _form(b) else None
    return None if type_ is ANY and ANY not in (a, b) else type_


def _form(type_: Type) -> object:
    if types.is_list(type_) or types.is_map(type_):
        return Form.LIST if types.is_list(type_) else Form.MAP
    return getattr(type_, "form", type_)


def _only_host_compares(type_: Type) -> bool:
    return any(types.has_form(part, Form.PROPERTIES) for part in types.parts_of(type_))


def _look_alike(a: Type, b: Type) -> bool:
    """Whether a user may well have taken the one for the other."""
    return any(map(types.is_temporal, (a, b))) or (
        STRING in (a, b) and any(map(types.is_number, (a, b)))
    )


def _are_like_datetimes(a: Type, b: Type) -> bool:
    return types.is_datetime(a) and types.is_datetime(b) and bool(a.zone) == bool(b.zone)


def _have_one_unit(a: Type, b: Type) -> bool:
    return isinstance(a, Timestamp) and isinstance(b, Timestamp) and a.tick == b.tick


def _of_decimals_or_times(op: Op, left: Expr, right: Expr) -> Expr | None:
    a, b = left.type, right.type
    if decimals.meet_exactly(left, right):
        type_ = decimals.common_type(left, right)
        return test(op, *(decimals.rescaled(x, type_, for_comparing=True) for x in (left, right)))
    if _are_like_datetimes(a, b):
        sides = (left, right) if _have_one_unit(a, b) else map(calendar.instant, (left, right))
        return test(op, *sides)
    if {a, b} == DURATIONS:
        return durations.SAME_LENGTH(left, right) if op is Op.EQUAL else test(op, left, right)
    return None


def _with_bounds(op: Op, left: Expr, right: Expr) -> Expr | None:
    """Decimals or timestamps against a fixed value, which becomes the nearest of their type.

    No row is then converted, and values of any precision share one shape.
    """
    column, value = (right, left) if is_fixed(left) else (left, right)
    type_ = column.type
    if not isinstance(type_, DecimalType | Timestamp) or is_fixed(column) or not is_fixed(value):
        return None
    if isinstance(type_, DecimalType) and not types.is_number(value.type):
        return None
    if isinstance(type_, Timestamp) and (
        _have_one_unit(type_, value.type) or not _are_like_datetimes(type_, value.type)
    ):
        return None

    def bounded(op: Op, is_upper: bool) -> Call:
        up = is_upper == (op is Op.LESS)
        if isinstance(type_, Timestamp):
            bound = calendar.bound(value, type_, up)
        else:
            bound = decimals.bound(value, type_, up, is_upper)
        return test(op, column, bound) if is_upper else test(op, bound, column)

    if op is not Op.EQUAL:
        return bounded(op, is_upper=column is left)
    if not isinstance(column, Var | Property):
        return None
    # The two bounds are one if the type holds the value. An equality is what an index serves.
    least = bounded(Op.LESS_EQUAL, False).args[0]
    return test(Op.AND, test(Op.EQUAL, column, least), bounded(Op.LESS_EQUAL, True))


def member(builder: PlanBuilder, item: Expr, items: Expr, span: Span) -> Expr:
    if items.type is NULL:
        return Null(BOOLEAN)
    if few := _few_with_a_decimal(item, items):
        return test(Op.OR, *(compare(builder, Op.EQUAL, item, each) for each in few))
    items, held = as_list(builder, items, "IN", span)
    type_ = types.unify((item.type, held))
    if is_fixed(items) and isinstance(item.type, DecimalType):
        return _in_set(item, decimals.held_by(items, item.type))
    is_scalar = type_ is not DYNAMIC and not types.is_nested(type_)
    if is_fixed(items) and is_scalar and {item.type, held} != DURATIONS:
        item, items = builder.widths.for_comparing(item, items)
        return _in_set(cast(builder, item, type_), items)
    if DYNAMIC in (item.type, held) or is_volatile(item):
        return test(Op.IN_LIST, cast(builder, item, DYNAMIC), items)
    each = builder.new_var(held, True, "item")
    builder.widths.bind(each, items)
    return Loop(LoopKind.ANY, each, items, compare(builder, Op.EQUAL, item, each), BOOLEAN)


def _few_with_a_decimal(item: Expr, items: Expr) -> list[Expr]:
    """The items of a list that is written out, so that each can meet a decimal in its own way."""
    if not (isinstance(items, Call) and items.op is Op.MAKE and types.is_list(items.type)):
        return []
    has_decimal = any(isinstance(x.type, DecimalType) for x in (item, *items.args))
    applies = has_decimal and len(items.args) <= _FEW_ITEMS and not is_volatile(item)
    return [*map(float_literals.uncast, items.args)] if applies else []


def _in_set(item: Expr, items: Expr) -> Expr:
    return test(Op.IN_SET, item, Call(Op.AS_SET, (items,), ListOf(item.type)))
