"""Which operands each operator takes, how they are converted, and what type comes out.

Both languages follow these rules. Where no static type fits, the result is DYNAMIC, which sends
the expression to the host.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from graphreplay.common import types
from graphreplay.common.errors import QueryError, Span, suggestion, warn
from graphreplay.common.types import (
    ANY,
    BOOLEAN,
    DYNAMIC,
    FLOAT,
    INTEGER,
    NULL,
    NUMBER,
    NUMERIC,
    STRING,
    Entity,
    Form,
    ListOf,
    Record,
    Timestamp,
    Type,
    is_list,
    is_temporal,
)
from graphreplay.functions import signatures
from graphreplay.plan.analysis import gains_precision, is_fixed, is_volatile
from graphreplay.plan.builder import PlanBuilder
from graphreplay.plan.expressions import (
    Call,
    Const,
    Expr,
    Field,
    Loop,
    LoopKind,
    Null,
    Op,
    Property,
    test,
)
from graphreplay.storage.store import Store, Table


def mismatch(
    what: str, expected: str, given: Type, span: Span, hint: str | None = None
) -> QueryError:
    return QueryError(f"{what} needs {expected}, but this is of type {given}", span, hint)


def warn_if_unknown(what: str, name: str, known: set[str], effect: str) -> None:
    if name not in known:
        hint = suggestion(name, sorted(known)) or ""
        warn(f"There is no {what} {name!r} here, so it {effect}. {hint}".rstrip())


def cast(builder: PlanBuilder, expr: Expr, type_: Type) -> Expr:
    before = expr.type
    if before == type_:
        return expr
    if before is NULL:
        return Null(type_)
    if isinstance(expr, Const) and types.is_nested(type_) and before is not DYNAMIC:
        return Const(expr.value, type_)
    if types.same_layout(before, type_) or is_fixed(expr):
        return Call(Op.CAST, (expr,), type_)
    if isinstance(before, ListOf) and isinstance(type_, ListOf):
        item = builder.new_var(before.item, True, "item")
        return Loop(LoopKind.LIST, item, expr, cast(builder, item, type_.item), type_)
    if isinstance(before, Record) and isinstance(type_, Record):
        pairs = enumerate(zip(before.fields, type_.fields, strict=True))
        fields = tuple(cast(builder, Field(expr, n, old), new) for n, (old, new) in pairs)
        return unless_null(expr, Call(Op.MAKE, fields, type_))
    return Call(Op.CAST, (expr,), type_)


def unless_null(guard: Expr, value: Expr) -> Expr:
    if not guard.nullable:
        return value
    return Call(Op.CASE, (test(Op.IS_NULL, guard), Null(value.type), value), value.type)


def unified(builder: PlanBuilder, exprs: Sequence[Expr]) -> list[Expr]:
    """Alternatives, as values of one type."""
    type_ = types.unify(expr.type for expr in exprs)
    return [cast(builder, expr, type_) for expr in exprs]


def condition(builder: PlanBuilder, expr: Expr, what: str, span: Span) -> Expr:
    known_other = isinstance(expr, Const) and not isinstance(expr.value, bool)
    if known_other or expr.type not in (BOOLEAN, NULL, ANY, DYNAMIC):
        raise mismatch(what, "a boolean", expr.type, span)
    return cast(builder, expr, BOOLEAN)


def number(builder: PlanBuilder, expr: Expr, what: str, span: Span) -> Expr:
    expr = decimal_as_float(builder.store, expr)
    if expr.type in (ANY, DYNAMIC):
        return cast(builder, expr, NUMBER)
    if expr.type not in NUMERIC and expr.type is not NULL:
        raise mismatch(what, "a number", expr.type, span)
    return expr


def integer(builder: PlanBuilder, expr: Expr, what: str, span: Span) -> Expr:
    if expr.type not in (INTEGER, NULL, NUMBER, ANY, DYNAMIC):
        raise mismatch(what, "an integer", expr.type, span)
    return cast(builder, expr, INTEGER)


def as_list(builder: PlanBuilder, expr: Expr, what: str, span: Span) -> tuple[Expr, Type]:
    """A list whose items are to be taken alike, and their type."""
    if expr.type is NULL:
        return Null(ListOf(NULL)), NULL
    if isinstance(expr.type, ListOf):
        return expr, expr.type.item
    if expr.type is not DYNAMIC and not is_list(expr.type):
        raise mismatch(what, "a list", expr.type, span)
    return cast(builder, expr, DYNAMIC), DYNAMIC


def make_list(builder: PlanBuilder, items: Sequence[Expr]) -> Expr:
    if (item := types.unify(expr.type for expr in items)) is not DYNAMIC:
        return Call(Op.MAKE, tuple(cast(builder, expr, item) for expr in items), ListOf(item))
    return Call(Op.MAKE, tuple(items), types.record_of(Form.LIST, (expr.type for expr in items)))


def _comparable(a: Type, b: Type) -> Type | None:
    """The type in which to compare two values, or None if no two of them are ever equal."""
    if isinstance(a, Timestamp) and isinstance(b, Timestamp):
        alike = (a.zone is None) == (b.zone is None)
        return Timestamp(a.nanoseconds or b.nanoseconds, a.zone) if alike else None
    type_ = types.unify((a, b))
    if type_ is DYNAMIC and DYNAMIC not in (a, b):
        forms = {Form.LIST if is_list(t) else getattr(t, "form", t) for t in (a, b)}
        return DYNAMIC if len(forms) == 1 else None
    return None if type_ is ANY and ANY not in (a, b) else type_


def compare(
    builder: PlanBuilder, op: Op, left: Expr, right: Expr, span: Span | None = None
) -> Expr:
    store = builder.store
    left, right = (
        _decimal_for_comparing(store, left, right),
        _decimal_for_comparing(store, right, left),
    )
    left, right = builder.widths.for_comparing(left, right)
    a, b = left.type, right.type
    if NULL in (a, b):
        return Null(BOOLEAN)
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
    if op is not Op.EQUAL and types.is_nested(type_):
        type_ = DYNAMIC
    return test(op, *(_for_comparing(builder, side, type_) for side in (left, right)))


def _look_alike(a: Type, b: Type) -> bool:
    """Whether a user may well have taken the one for the other."""
    return any(map(is_temporal, (a, b))) or (STRING in (a, b) and bool(NUMERIC & {a, b}))


def _for_comparing(builder: PlanBuilder, side: Expr, type_: Type) -> Expr:
    if gains_precision(side.type, type_):
        return Call(Op.CLAMP, (side,), type_)
    return cast(builder, side, type_)


def member(builder: PlanBuilder, item: Expr, items: Expr, span: Span) -> Expr:
    if items.type is NULL:
        return Null(BOOLEAN)
    items, held = as_list(builder, items, "IN", span)
    type_ = types.unify((item.type, held))
    if is_fixed(items) and type_ is not DYNAMIC and not types.is_nested(type_):
        item, items = builder.widths.for_comparing(item, items)
        return test(Op.IN_SET, cast(builder, item, type_), Call(Op.AS_SET, (items,), ListOf(type_)))
    if DYNAMIC in (item.type, held) or is_volatile(item):
        return test(Op.IN_LIST, cast(builder, item, DYNAMIC), items)
    each = builder.new_var(held, True, "item")
    builder.widths.bind(each, items)
    return Loop(LoopKind.ANY, each, items, compare(builder, Op.EQUAL, item, each), BOOLEAN)


def match_text(op: Op, text: Expr, part: Expr) -> Expr:
    """STARTS WITH, ENDS WITH and CONTAINS are null unless both sides are strings."""
    if {text.type, part.type} <= {STRING, ANY, DYNAMIC}:
        return test(op, text, part)
    return Null(BOOLEAN)


def arithmetic(builder: PlanBuilder, op: Op, operands: Sequence[Expr], span: Span) -> Expr:
    if all(x.type in NUMERIC or decimal_as_float(builder.store, x) is not x for x in operands):
        operands = [decimal_as_float(builder.store, operand) for operand in operands]
    given = [operand.type for operand in operands]
    if NULL in given:
        return Null()
    if DYNAMIC in given or (op is Op.ADD and ANY in given and not any(map(is_list, given))):
        return Call(op, tuple(cast(builder, operand, DYNAMIC) for operand in operands), DYNAMIC)
    if op is Op.ADD and any(map(is_list, given)):
        return _join_lists(builder, operands)
    if op is Op.ADD and STRING in given and set(given) <= NUMERIC | {STRING}:
        texts = (
            x if x.type is STRING else signatures.bind_function("tostring", [x], span)
            for x in operands
        )
        return Call(Op.CONCATENATE, tuple(texts), STRING)
    if len(operands) == 2 and op.value in "+-*/" and any(map(is_temporal, given)):
        return signatures.bind_function(op.value, operands, span)
    numbers = [number(builder, operand, op.value, span) for operand in operands]
    kinds = {operand.type for operand in numbers}
    type_ = FLOAT if op is Op.POWER or FLOAT in kinds else NUMBER if NUMBER in kinds else INTEGER
    return Call(op, tuple(cast(builder, operand, type_) for operand in numbers), type_)


def _join_lists(builder: PlanBuilder, operands: Sequence[Expr]) -> Expr:
    """What is not a list is appended or put first."""
    lists = [x if is_list(x.type) else unless_null(x, make_list(builder, [x])) for x in operands]
    if not isinstance(type_ := types.unify(x.type for x in lists), ListOf):
        type_ = DYNAMIC
    return Call(Op.CONCATENATE, tuple(cast(builder, x, type_) for x in lists), type_)


def count(builder: PlanBuilder, op: Op, expr: Expr, what: str, span: Span) -> Expr:
    """A number of rows or hops. It is checked at the start of every run, rows or no rows."""
    if isinstance(expr, Const) and expr.type is INTEGER and expr.value < 0:
        raise QueryError(f"{what} cannot be negative", span)
    checked = Call(op, (integer(builder, expr, what, span),), INTEGER)
    if is_fixed(checked):
        builder.checks.append(checked)
    return checked


# Decimal properties are returned exactly, by the host, but kernels can read them as floats.


def decimal_as_float(store: Store, expr: Expr) -> Expr:
    """An operand of arithmetic, or of a function of numbers. Anything else is left as it is."""
    if _decimal_tables(store, expr) and isinstance(expr, Property):
        return replace(expr, type=types.FLOAT)
    return expr


def _decimal_for_comparing(store: Store, expr: Expr, other: Expr) -> Expr:
    """One side of a comparison. It stays exact unless the other is a float."""
    if not (tables := _decimal_tables(store, expr)) or not isinstance(expr, Property):
        return expr
    is_exact = other.type in types.NUMERIC and all(expr.name in t.short_decimals for t in tables)
    return decimal_as_float(store, expr) if is_exact or other.type is types.FLOAT else expr


def _decimal_tables(store: Store, expr: Expr) -> list[Table]:
    """Those that have the property, if it is a decimal in them all."""
    if not (isinstance(expr, Property) and expr.type is types.DYNAMIC):
        return []
    entity = expr.entity.type
    assert isinstance(entity, Entity)
    tables = [store.tables(entity.kind)[number] for number in entity.tables]
    tables = [table for table in tables if expr.name in table.types]
    return tables if all(expr.name in table.decimals for table in tables) else []
