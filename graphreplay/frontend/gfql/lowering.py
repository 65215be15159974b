"""What the parts of lowering share: a plan under construction, and the values that it needs."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NoReturn

from graphreplay.common.errors import UnsupportedError
from graphreplay.common.types import INTEGER, Kind, Type
from graphreplay.frontend.cypher.context import Context, Options
from graphreplay.frontend.gfql.syntax import Values
from graphreplay.plan import operators as ops
from graphreplay.plan.expressions import Call, Expr, Named, Op, Var, all_of, conjuncts, test
from graphreplay.plan.matching import plan_match
from graphreplay.plan.patterns import Link, Pattern
from graphreplay.storage.store import Store

Convert = Callable[[Values], Any]


class Lowering(Context):
    """It is Cypher's context, because the row pipeline's expressions are Cypher's."""

    def __init__(self, store: Store, fold: bool) -> None:
        super().__init__(store, {}, Options(fold), _refuse_subquery)
        self.converters: dict[str, Convert] = {}
        """For each parameter of the plan, how to get it from a query's values."""

    def parameter(self, hint: str, type_: Type, convert: Convert) -> Named:
        self.converters[name := f"{hint}#{len(self.converters)}"] = convert
        return Named(name, type_)

    def entity(self, kind: Kind, name: str) -> Var:
        """A variable that can be in any table."""
        return self.new_var(self.any_entity(kind), name=name)

    def number(self, name: str) -> Var:
        return self.new_var(INTEGER, name=name)

    def keep(self, *predicates: Expr | None) -> None:
        if predicate := every(*predicates):
            self.add(ops.Filter, predicate)

    def match(self, nodes: list[Var], links: list[Link], predicates: list[Expr | None]) -> None:
        parts = tuple(part for whole in predicates if whole for part in conjuncts(whole))
        pattern = Pattern(tuple(nodes), tuple(links), parts)
        self.add(plan_match, pattern, self.store, self.new_var)


def _refuse_subquery(*_: object) -> NoReturn:
    raise UnsupportedError("a subquery cannot stand in the row pipeline")


def every(*predicates: Expr | None) -> Expr | None:
    return all_of([predicate for predicate in predicates if predicate])


def negated(predicate: Expr) -> Expr:
    return test(Op.NOT, predicate)


def choose(*branches: Expr) -> Expr:
    """Conditions and values in turn, and then the default."""
    return Call(Op.CASE, branches, branches[-1].type)
