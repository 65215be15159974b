"""What the library's binders share: a call with bound arguments, and checks of their types."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

from graphreplay.common.errors import QueryError, Span
from graphreplay.common.types import ANY, DYNAMIC, FLOAT, INTEGER, NUMBER, NUMERIC, STRING, Type
from graphreplay.plan.expressions import Call, Expr, Invoke, Op


def described(type_: Type) -> str:
    return f"{'an' if type_ is INTEGER else 'a'} {type_}"


@dataclass(frozen=True, slots=True)
class BoundCall:
    """One call of a function. No argument has the type of null."""

    name: str
    args: tuple[Expr, ...]
    span: Span

    def mismatch(self, wanted: str, given: Expr) -> QueryError:
        return QueryError(f"{self.name}() needs {wanted}, not {described(given.type)}", self.span)

    def as_float(self, arg: Expr) -> Expr:
        if arg.type in (FLOAT, DYNAMIC):
            return arg
        if arg.type is ANY:
            arg = Call(Op.CAST, (arg,), NUMBER)
        if arg.type not in NUMERIC:
            raise self.mismatch("a number", arg)
        return Call(Op.CAST, (arg,), FLOAT)

    def as_integer(self, arg: Expr) -> Expr:
        if arg.type in (NUMBER, ANY):
            kernel = "numbers::expect_integer(fail, {0})"
            return invoke("integer", (arg,), INTEGER, kernel, "numbers")
        if arg.type not in (INTEGER, DYNAMIC):
            raise self.mismatch("an integer", arg)
        return arg

    def as_string(self, arg: Expr) -> Expr:
        if arg.type is ANY:
            return Call(Op.CAST, (arg,), STRING)
        if arg.type not in (STRING, DYNAMIC):
            raise self.mismatch("a string", arg)
        return arg


@dataclass(frozen=True, slots=True)
class Function:
    name: str
    """As the manual spells it."""
    bind: Callable[[BoundCall], Expr]
    min_args: int = 1
    max_args: int = 1


def on_host(function: str, args: tuple[Expr, ...], type_: Type, volatile: bool = False) -> Invoke:
    # The host checks types and values as it goes, so any of its functions may raise.
    return Invoke(function, args, type_, raises=True, volatile=volatile)


def invoke(
    function: str,
    args: tuple[Expr, ...],
    type_: Type,
    kernel: str,
    header: str | None = None,
    partial: bool = False,
) -> Invoke:
    """A call that kernels run, unless an argument is one that they cannot hold."""
    if any(arg.type is DYNAMIC for arg in args):
        return on_host(function, args, type_)
    return Invoke(function, args, type_, kernel, header, partial, raises="(fail," in kernel)
