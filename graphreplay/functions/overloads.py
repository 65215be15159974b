"""What an entry of the library is made of."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any

from graphreplay.common.errors import QueryError, Span
from graphreplay.common.types import DYNAMIC, INTEGER, Type
from graphreplay.plan.expressions import Const, Expr, Invoke, Let, NamedParam, NewVar, Var

Parameter = Type | type
"""A type, or a class of types such as DecimalType."""


@dataclass(frozen=True, eq=False)
class Overload:
    """A function for arguments of certain types, none of them null. Calling it builds a call."""

    name: str
    parameters: tuple[Parameter, ...]
    result: Type | None
    """None if whoever builds the call works it out."""
    python: Callable[..., Any]
    kernel: str | None = None
    """C++, in which `{0}` is an argument, `{0.type}` its type, `{type}` and `{result}` the type of
    the call and its name in C++, and `{heap}` and `{random}` what they say. With none, a call that
    varies by row is a host operator."""
    header: str | None = None
    """The optional header that declares what `kernel` calls."""
    _: KW_ONLY
    raises: bool = False
    partial: bool = False
    """It can give null by itself, so `kernel` gives an `Item`."""
    volatile: bool = False
    """Two calls with the same arguments may differ, so it is never folded or lifted."""
    advice: str = "Filter, aggregate or limit the rows before it"
    """What to write instead, if it has no kernel and gets many rows."""

    @property
    def has_kernel(self) -> bool:
        return self.kernel is not None

    def __call__(self, *args: Expr, result: Type | None = None) -> Invoke:
        type_ = result or self.result
        assert type_, self.name
        return Invoke(self, args, type_)


def accepts(parameter: Parameter, given: Type) -> bool:
    return isinstance(given, parameter) if isinstance(parameter, type) else given == parameter


def described(type_: Type) -> str:
    return f"{'an' if type_ is INTEGER else 'a'} {type_}"


@dataclass(frozen=True)
class CallSite:
    """The place where a function is called."""

    name: str
    span: Span | None
    new_var: NewVar

    def error(self, message: str, hint: str | None = None) -> QueryError:
        return QueryError(message, self.span, hint)

    def mismatch(self, wanted: str, given: Expr) -> QueryError:
        return self.error(f"{self.name}() needs {wanted}, not {described(given.type)}")

    def sharing(self, values: Sequence[Expr], body: Callable[..., Expr]) -> Expr:
        """What `body` makes of `values`, each of which is evaluated once however it is used."""
        shared = [
            value
            if isinstance(value, Var | Const | NamedParam)
            else self.new_var(value.type, value.nullable, "argument")
            for value in values
        ]
        result = body(*shared)
        for value, var in reversed([*zip(values, shared, strict=True)]):
            if var is not value and isinstance(var, Var):
                result = Let(var, value, result)
        return result


@dataclass(frozen=True)
class Function:
    """What a query calls by name. The first overload that takes the arguments is chosen."""

    name: str
    """As the manual spells it."""
    overloads: tuple[Overload, ...] = ()
    _: KW_ONLY
    expand: Callable[..., Expr | None] | None = None
    """Given a CallSite and the arguments, the call in terms of others, or None for an overload."""
    counts: tuple[int, ...] = ()
    """The numbers of arguments that it takes, if the overloads do not show them."""
    result: Type = DYNAMIC
    """What it is known to give even where the types of the arguments are not."""
    takes_anything: bool = False
    """Whether `expand` also sees nulls, and values that have no static type."""

    @classmethod
    def of(cls, *overloads: Overload, name: str | None = None) -> Function:
        """One whose overloads all give the same type."""
        first = overloads[0]
        return cls(name or first.name, overloads, result=first.result or DYNAMIC)

    @property
    def argument_counts(self) -> Sequence[int]:
        return self.counts or sorted({len(overload.parameters) for overload in self.overloads})
