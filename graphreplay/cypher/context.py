"""What every part of binding shares: the schema, the parameters, and the plan so far."""

from __future__ import annotations

import reprlib
from collections.abc import Iterable, Mapping
from dataclasses import replace
from itertools import count
from typing import Any

from graphreplay.cypher import syntax as s
from graphreplay.errors import QueryError, Span, suggestion, warn
from graphreplay.plan import operators as ops
from graphreplay.plan import values
from graphreplay.plan.expressions import Expr, Null, Param, Var
from graphreplay.plan.query import Slot
from graphreplay.storage import types
from graphreplay.storage.store import Store
from graphreplay.storage.types import Kind, Type


class Context:
    def __init__(self, store: Store, parameter_types: Mapping[str, Type]) -> None:
        self.store = store
        self.plan: ops.Plan = ops.Start()
        self.scope: dict[str, Var] = {}
        self.ordinal: Var | None = None
        """The column that holds the order of the rows, once they have one."""
        self.slots: list[Slot] = []
        self.checks: list[Expr] = []
        self._parameter_types = parameter_types
        self._numbers = count()

    def new_var(self, type_: Type, nullable: bool = False, name: str = "") -> Var:
        return Var(next(self._numbers), type_, nullable, name)

    def as_columns(self, exprs: Iterable[tuple[Expr, str]]) -> list[Var]:
        """A column for each expression and name, projected unless it is a column already."""
        columns: list[Var] = []
        computed: dict[Var, Expr] = {}
        for expr, name in exprs:
            if isinstance(expr, Var):
                columns.append(expr)
            else:
                columns.append(self.new_var(expr.type, expr.nullable, name))
                computed[columns[-1]] = expr
        if computed:
            self.plan = ops.Project(self.plan, tuple(computed.values()), tuple(computed))
        return columns

    def parameter(self, name: str) -> Expr:
        type_ = self._parameter_types[name]
        return Null() if type_ is types.NULL else self._param(Slot(type_, name), f"${name}")

    def constant(self, value: Any, span: Span) -> Expr:
        """Lift a literal. Each gets its own slot, so equal values do not change the shape."""
        if value is None:
            return Null()
        slot = Slot(values.type_of(value, "this literal", span), constant=value)
        return self._param(slot, reprlib.repr(value))

    def redeclare(self, param: Param, **changes: Any) -> Param:
        """The same value, which the host prepares in another way."""
        return self._param(replace(self.slots[param.slot], **changes), param.name)

    def _param(self, slot: Slot, name: str) -> Param:
        self.slots.append(slot)
        return Param(len(self.slots) - 1, slot.type, slot.name is not None, name)

    def tables_with(self, kind: Kind, labels: s.Labels | None) -> set[int]:
        """The tables whose labels, or whose type, satisfy a label expression."""
        names = self.store.names(kind)
        everything = set(range(len(names)))
        match labels:
            case None:
                return everything
            case s.Label(name=name):
                what = "label" if kind is Kind.NODE else "relationship type"
                known = {label for table in names for label in table}
                self.warn_if_unknown(what, name, known, "matches nothing")
                return {number for number in everything if name in names[number]}
        operands = [self.tables_with(kind, operand) for operand in labels.operands]
        if labels.operator == "&":
            return everything.intersection(*operands)
        if labels.operator == "|":
            return set().union(*operands)
        if labels.operator == "!":
            return everything - operands[0]
        return {number for number in everything if names[number]}

    @staticmethod
    def warn_if_unknown(what: str, name: str, known: set[str], effect: str) -> None:
        if name not in known:
            hint = suggestion(name, sorted(known)) or ""
            warn(f"There is no {what} {name!r} here, so it {effect}. {hint}".rstrip())


def mismatch(what: str, expected: str, given: Type, span: Span) -> QueryError:
    return QueryError(f"{what} needs {expected}, but this is of type {given}", span)
