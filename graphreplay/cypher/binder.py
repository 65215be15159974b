"""A whole statement, bound against a graph's schema and the types of its parameters."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace

from graphreplay.cypher import syntax as s
from graphreplay.cypher import typing_rules as rules
from graphreplay.cypher.context import Context
from graphreplay.cypher.match import bind_match
from graphreplay.cypher.projection import bind_projection
from graphreplay.errors import QueryError, Span
from graphreplay.plan import operators as ops
from graphreplay.plan.expressions import Param, walk
from graphreplay.plan.query import Query, Slot
from graphreplay.plan.rewrites import optimise
from graphreplay.storage.store import Store
from graphreplay.storage.types import NULL, Carried, Type


def parameters_of(statement: s.Statement) -> dict[str, Span]:
    """The names of a statement's parameters, each with a place where it is used."""
    return {part.name: part.span for part in s.walk(statement) if isinstance(part, s.Parameter)}


def bind(statement: s.Statement, store: Store, parameter_types: Mapping[str, Type]) -> Query:
    context = Context(store, parameter_types)
    last = statement.clauses[-1]
    for clause in statement.clauses:
        if isinstance(clause, s.Match):
            bind_match(context, clause)
        elif clause.final and clause is not last:
            raise QueryError("RETURN must be the last clause", clause.span, "Did you mean WITH?")
        else:
            bind_projection(context, clause)
    if not (isinstance(last, s.Projection) and last.final):
        raise QueryError("a query must end with RETURN", last.span)

    for column in context.scope.values():
        if not isinstance(column.type, Carried):
            rules.computable(column, last.span)
    plan = _starting_with(context.plan, ops.Start(tuple(context.checks)))
    output = optimise(ops.Output(plan, tuple(context.scope.values()), context.ordinal))
    used = {expr.slot for expr in walk(output) if isinstance(expr, Param)}
    slots = (slot if n in used else Slot(NULL) for n, slot in enumerate(context.slots))
    return Query(output, tuple(slots), tuple(context.scope))


def _starting_with(plan: ops.Plan, start: ops.Start) -> ops.Plan:
    if isinstance(plan, ops.Start):
        return start
    return replace(plan, input=_starting_with(plan.input, start))
