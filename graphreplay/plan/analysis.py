"""Walking expressions, and what passes need to know about them."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import fields, is_dataclass, replace
from functools import cache
from typing import Any, TypeGuard, TypeVar, get_args

from graphreplay.common import types
from graphreplay.plan.expressions import (
    Call,
    Const,
    Expr,
    Invoke,
    Let,
    Loop,
    NamedParam,
    Null,
    Op,
    Param,
    Property,
    Var,
)
from graphreplay.plan.tracing import TracedConst
from graphreplay.storage.store import AdjacencyList

T = TypeVar("T")

_CLASSES = frozenset([*get_args(Expr), TracedConst])
_LEAVES = (
    Var,
    Const,
    NamedParam,
    Param,
    Null,
    AdjacencyList,
    types.ListOf,
    types.Entity,
    types.Record,
)
_CHECKED = {Op.ADD, Op.SUBTRACT, Op.MULTIPLY, Op.DIVIDE, Op.MODULO, Op.NEGATE, Op.ABS, Op.RANGE}


@cache
def _members(class_: type) -> tuple[str, ...]:
    """The fields of a class that can hold expressions. Every pass asks, so this is remembered."""
    if issubclass(class_, _LEAVES) or not is_dataclass(class_):
        return ()
    others = ("type", "adj_lists", "function", "algorithm", "op", "name")
    return tuple(member.name for member in fields(class_) if member.name not in others)


def parts(node: Any) -> Sequence[Any]:
    """What is directly inside a tuple, an expression or an operator."""
    class_: type = type(node)
    if class_ is tuple or class_ is list:
        return node  # type: ignore[no-any-return]
    return [getattr(node, name) for name in _members(class_)]


def walk(node: Any) -> Iterator[Expr]:
    """Every expression in `node`, which may be any nesting of tuples and dataclasses."""
    pending = [node]
    while pending:
        if type(node := pending.pop()) in _CLASSES:
            yield node
        pending += parts(node)[::-1]


def outermost(node: Any) -> list[Expr]:
    """The expressions inside `node` that are inside no other."""
    return [
        e for part in parts(node) for e in ([part] if type(part) in _CLASSES else outermost(part))
    ]


def rewrite(node: T, change: Callable[[Expr], Expr | None]) -> T:
    """Replace the outermost expressions in `node` for which `change` gives another."""
    result: Any = node
    class_: type = type(node)
    if class_ in _CLASSES and (changed := change(result)) is not None:
        result = changed
    elif isinstance(node, tuple):
        result = tuple([rewrite(item, change) for item in node])
    elif names := _members(class_):
        members = {name: rewrite(getattr(node, name), change) for name in names}
        result = replace(result, **members)
    return result  # type: ignore[no-any-return]


def substituted(node: T, values: Mapping[Var, Expr]) -> T:
    return rewrite(node, lambda expr: values.get(expr) if isinstance(expr, Var) else None)


def with_values(expr: Expr, values: Sequence[Any]) -> Expr:
    """`expr` with a plain constant for each traced one, which has the value of that number."""
    if isinstance(expr, TracedConst):
        return Const(values[expr.number], expr.type)
    return rewrite(expr, lambda e: with_values(e, values) if type(e) is TracedConst else None)


def _local_variables(expr: Loop | Let) -> set[Var]:
    return (
        {expr.item, expr.accumulator}
        if isinstance(expr, Loop) and expr.accumulator
        else {expr.item}
    )


def reads(*nodes: Any) -> frozenset[Var]:
    """The columns that `nodes` mention. The variables of a Loop or Let are not columns."""
    found, local, pending = set(), set(), [*nodes]
    for node in pending:  # planning spends most of its time here, so it does without `walk`
        class_: type = type(node)
        if class_ is Var:
            found.add(node)
        elif class_ is Call:
            pending += node.args
        elif class_ is tuple or class_ is list:
            pending += node
        elif names := _members(class_):
            pending += [getattr(node, name) for name in names]
            if class_ is Loop or class_ is Let:
                local |= _local_variables(node)
    return frozenset(found - local)


def is_fixed(expr: Expr) -> bool:
    """Whether an expression has one value for a whole run, which the parameters decide."""
    local: set[Var] = set()
    pending: list[Any] = [expr]
    for node in pending:  # breadth first, which in a long chain of operators meets a column soon
        if isinstance(node, Var) and node not in local:
            return False
        if isinstance(node, Invoke) and node.function.volatile:
            return False
        if isinstance(node, Loop | Let):
            local |= _local_variables(node)
        pending += parts(node)
    return True


def is_volatile(node: Any) -> bool:
    return any(isinstance(expr, Invoke) and expr.function.volatile for expr in walk(node))


def can_raise(expr: Expr) -> bool:
    """Whether some row could make `expr` fail. If so it must see no rows beyond its own."""
    return any(map(_raises, _uncaught(expr)))


def raises_on_rows(expr: Expr) -> bool:
    """Like `can_raise`, but only a part whose value depends on the row counts."""
    return any(_raises(part) and not is_fixed(part) for part in _uncaught(expr))


def can_fail(expr: Expr) -> bool:
    """Like `can_raise`, but a bad parameter counts too. That is an error once any row reads it."""
    calls = (part for part in _uncaught(expr) if isinstance(part, Invoke))
    return can_raise(expr) or any(call.function.raises for call in calls)


def _uncaught(expr: Expr) -> Iterator[Expr]:
    """The parts whose errors reach the user."""
    pending: list[Any] = [expr]
    for node in pending:
        if not (isinstance(node, Call) and node.op is Op.MAY_PASS):
            yield node
            pending += parts(node)


def _raises(expr: Expr) -> bool:
    if isinstance(expr, Invoke):
        return (expr.function.raises and not is_fixed(expr)) or expr.function.volatile
    if not isinstance(expr, Call):
        return False
    if expr.op is Op.CAST:
        return expr.args[0].type in (types.ANY, types.DYNAMIC) or expr.type is types.INTEGER
    return expr.op in _CHECKED and expr.type is not types.FLOAT


def host_cause(expr: Expr) -> Expr | None:
    """The innermost part of `expr` that kernels cannot evaluate. What is fixed is done before."""
    if expr.type is not types.DYNAMIC and is_fixed(expr):
        return None
    if cause := next(filter(None, map(host_cause, sorted(outermost(expr), key=is_fixed))), None):
        # A cast is the binder's. What the user wrote is the CASE or the list around it.
        is_cast = isinstance(cause, Call) and cause.op is Op.CAST
        return expr if is_cast and isinstance(expr, Call) and expr.type is types.DYNAMIC else cause
    return expr if has_no_kernel(expr) or expr.type is types.DYNAMIC else None


def has_no_kernel(expr: Expr) -> TypeGuard[Invoke]:
    return isinstance(expr, Invoke) and not expr.function.has_kernel


def host_reason(expr: Expr) -> str | None:
    """Why kernels cannot evaluate `expr`, if they cannot."""
    if not (cause := host_cause(expr)):
        return None
    if has_no_kernel(cause):
        return f"{cause.function.name} has no kernel for these arguments"
    if isinstance(cause, Property):
        return f"property {cause.name!r} has no one type that kernels can hold"
    name = f"{cause.name!r}" if isinstance(cause, Var | NamedParam) and cause.name else "a value"
    return f"{name} has no one type that kernels can hold"
