"""Expressions that read the graph. Each adds an Apply to the plan, and is then a column."""

from __future__ import annotations

from typing import TYPE_CHECKING

from graphreplay.common import types
from graphreplay.common.errors import QueryError
from graphreplay.common.types import (
    Kind,
)
from graphreplay.frontend import typing_rules as rules
from graphreplay.frontend.cypher import aggregates
from graphreplay.frontend.cypher import syntax as s
from graphreplay.frontend.cypher.context import Context, QueryBlock
from graphreplay.plan import operators as ops
from graphreplay.plan import patterns
from graphreplay.plan.expressions import (
    Adjacent,
    Const,
    Expr,
    Var,
    is_present,
    negated,
)
from graphreplay.plan.operators import Reducer, Reduction
from graphreplay.plan.patterns import tables_of

if TYPE_CHECKING:
    from graphreplay.frontend.cypher.expressions import Binder


def subquery(binder: Binder, node: s.Subquery) -> Expr:
    context = binder.context
    with context.nested(binder.scope, guards=binder.guards) as inner:
        context.bind_statement(context, node.statement, node.kind == "COLLECT")
    if node.kind == "COUNT":
        return _aggregate_subquery(context, inner, Reduction(Reducer.COUNT, None))
    if node.kind == "EXISTS":
        # Unlike a count, a maximum ignores duplicates, so a search inside need only find ends.
        witness = Reduction(Reducer.MAX, Const(True, types.BOOLEAN))
        return is_present(_aggregate_subquery(context, inner, witness))
    if len(inner.scope) != 1:
        raise QueryError("a COLLECT subquery must return exactly one column", node.span)
    (column,) = inner.scope.values()
    return _aggregate_subquery(
        context, inner, Reduction(Reducer.GATHER, column, order=inner.level.order)
    )


def pattern_predicate(binder: Binder, node: s.PatternPredicate) -> Expr:
    for element in (*node.path.nodes, *node.path.relationships):
        if element.variable:
            binder.variable(element.variable, "To declare variables, write EXISTS { ... }.")
    statement = s.Statement(node.span, ((s.MatchClause(node.span, (node.path,), None),),))
    return subquery(binder, s.Subquery(node.span, "EXISTS", statement))


def as_adjacency(binder: Binder, node: s.Syntax | None) -> Expr | None:
    """Whether one relationship joins two known nodes, or does not, needs no subquery."""
    match node:
        case s.Operation(operator="NOT", operands=(operand,)):
            inner = as_adjacency(binder, operand)
            return inner and negated(inner)
        case s.PatternPredicate(path=s.PathPattern(nodes=nodes, relationships=(link,))):
            ends = [binder.scope.get(end.variable.name) for end in nodes if end.variable]
            details = [
                (e.properties, e.where, e.variable if e is link else e.labels)
                for e in (*nodes, link)
            ]
            known = [end for end in ends if end and patterns.is_node(end.type)]
            if len(known) == 2 and not link.hops and not any(map(any, details)):
                context, (left, right) = binder.context, known
                tables = tuple(sorted(context.tables_with(Kind.RELATIONSHIP, link.labels)))
                along = patterns.adj_lists_along(context.builder.store, tables, link.direction)
                adj_lists = patterns.adj_lists_between(along, tables_of(left), tables_of(right))
                return Adjacent(left, right, adj_lists)
    return None


def comprehension(
    binder: Binder, items: Expr, item: Var, where: s.Expression | None, body: s.Expression | None
) -> Expr:
    """A list comprehension whose parts read the graph: its items become rows, and a list again."""
    context = binder.context
    whole = context.builder.as_column(items, "list")
    index = context.builder.new_integer("index")
    with context.nested(binder.scope, guards=binder.guards) as inner:
        context.builder.add(ops.Unwind, whole, item, index)
        binder.filter(s.conjuncts(where))
        if isinstance(body, s.PatternPredicate):
            value = pattern_predicate(binder, body)
        else:
            value = binder.bind(body) if body else item
    gathered = _aggregate_subquery(context, inner, Reduction(Reducer.GATHER, value, order=(index,)))
    return rules.unless_null(whole, gathered)


def _aggregate_subquery(context: Context, inner: QueryBlock, reduction: Reduction) -> Var:
    result = context.builder.new_var(*aggregates.result_type(reduction), "subquery")
    inner.level.plan = ops.Aggregate(inner.level.plan, (), (reduction,), (result,))
    return context.apply(inner, [result])[result]
