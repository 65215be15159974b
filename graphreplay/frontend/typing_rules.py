"""Which operands each operator takes, how they are converted, and what type comes out.

Both languages follow these rules. Where no static type fits, the result is DYNAMIC, which sends
the expression to the host.
"""

from __future__ import annotations

from collections.abc import Sequence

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
    STRING,
    DecimalType,
    Form,
    ListOf,
    Record,
    Type,
    is_list,
    is_number,
    is_temporal,
)
from graphreplay.functions import casts, decimals, registry
from graphreplay.plan.analysis import is_fixed, is_volatile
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
    test,
)
from graphreplay.plan.tracing import converted, satisfies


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
    if not types.is_nested(type_):
        return casts.cast(expr, type_)
    if isinstance(expr, Const) and before is not DYNAMIC:
        return converted(expr, lambda value: value, type_)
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
    type_ = common_type(exprs)
    return [cast(builder, expr, type_) for expr in exprs]


def common_type(exprs: Sequence[Expr]) -> Type:
    """Numbers that stand in for a decimal meet it as they do in arithmetic."""
    given = [expr for expr in exprs if expr.type is not NULL]
    if decimals.meet_exactly(*given):
        return decimals.common_type(*given)
    type_ = types.unify(expr.type for expr in given)
    return FLOAT if type_ is DYNAMIC and all(is_number(expr.type) for expr in given) else type_


def condition(builder: PlanBuilder, expr: Expr, what: str, span: Span) -> Expr:
    known_other = isinstance(expr, Const) and not isinstance(expr.value, bool)
    if known_other or expr.type not in (BOOLEAN, NULL, ANY, DYNAMIC):
        raise mismatch(what, "a boolean", expr.type, span)
    return cast(builder, expr, BOOLEAN)


def number(builder: PlanBuilder, expr: Expr, what: str, span: Span) -> Expr:
    if expr.type in (ANY, DYNAMIC):
        return cast(builder, expr, NUMBER)
    if not is_number(expr.type) and expr.type is not NULL:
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


def match_text(op: Op, text: Expr, part: Expr) -> Expr:
    """STARTS WITH, ENDS WITH and CONTAINS are null unless both sides are strings."""
    if {text.type, part.type} <= {STRING, ANY, DYNAMIC}:
        return test(op, text, part)
    return Null(BOOLEAN)


def arithmetic(builder: PlanBuilder, op: Op, operands: Sequence[Expr], span: Span) -> Expr:
    given = [operand.type for operand in operands]
    if NULL in given:
        return Null()
    if DYNAMIC in given or (op is Op.ADD and ANY in given and not any(map(is_list, given))):
        return Call(op, tuple(cast(builder, operand, DYNAMIC) for operand in operands), DYNAMIC)
    if op is Op.ADD and any(map(is_list, given)):
        return _join_lists(builder, operands)
    if op is Op.ADD and STRING in given and all(map(_has_text, given)):
        texts = (registry.bind("tostring", [x], span, builder.new_var) for x in operands)
        return Call(Op.CONCATENATE, tuple(texts), STRING)
    if op is not Op.POWER and (decimals.meet_exactly(*operands) or any(map(is_temporal, given))):
        return registry.bind(op.value, operands, span, builder.new_var)
    numbers = [number(builder, operand, op.value, span) for operand in operands]
    kinds = {FLOAT if isinstance(x.type, DecimalType) else x.type for x in numbers}
    type_ = FLOAT if op is Op.POWER or FLOAT in kinds else NUMBER if NUMBER in kinds else INTEGER
    return Call(op, tuple(cast(builder, operand, type_) for operand in numbers), type_)


def _has_text(type_: Type) -> bool:
    return type_ is STRING or is_number(type_) or is_temporal(type_)


def _join_lists(builder: PlanBuilder, operands: Sequence[Expr]) -> Expr:
    """What is not a list is appended or put first."""
    lists = [x if is_list(x.type) else unless_null(x, make_list(builder, [x])) for x in operands]
    if not isinstance(type_ := types.unify(x.type for x in lists), ListOf):
        type_ = DYNAMIC
    return Call(Op.CONCATENATE, tuple(cast(builder, x, type_) for x in lists), type_)


def count(builder: PlanBuilder, op: Op, expr: Expr, what: str, span: Span) -> Expr:
    """A number of rows or hops. It is checked at the start of every run, rows or no rows."""
    if isinstance(expr, Const) and expr.type is INTEGER and satisfies(expr, lambda n: n < 0):
        raise QueryError(f"{what} cannot be negative", span)
    whole = integer(builder, expr, what, span)
    # Each thread of a kernel would draw a number of its own.
    checked = Call(op, (cast(builder, whole, DYNAMIC) if is_volatile(whole) else whole,), INTEGER)
    if is_fixed(checked):
        builder.checks.append(checked)
    return checked
