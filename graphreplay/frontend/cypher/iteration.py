"""List comprehensions, quantifiers and reduce."""

from __future__ import annotations

from typing import TYPE_CHECKING

from graphreplay.common import types
from graphreplay.common.errors import UnsupportedError
from graphreplay.common.types import BOOLEAN, DYNAMIC
from graphreplay.frontend import typing_rules as rules
from graphreplay.frontend.cypher import subqueries
from graphreplay.frontend.cypher import syntax as s
from graphreplay.plan.expressions import Expr, Gives, Loop, Var

if TYPE_CHECKING:
    from graphreplay.frontend.cypher.expressions import Binder

_WIDENINGS = 4
"""A total that changes its type more often than this, such as `[total]`, has no one type."""


def bind(outer: Binder, node: s.Iteration) -> Expr:
    context = outer.context
    items, held = rules.listed(context.builder, outer.bind(node.items), "IN", node.items.span)
    item = context.builder.new_var(held, True, node.variable.name)
    context.builder.widths.bind(item, items)
    binder = outer.with_variable(node.variable.name, item)
    if node.gives is Gives.REDUCE:
        return _reduce(outer, binder, node, item, items)

    if s.has_subquery((node.where, node.body)):
        items = subqueries.mapped(binder, items, item, node.where, node.body)
        if node.gives is Gives.LIST:
            return items
        items, held = rules.listed(context.builder, items, "IN", node.span)
        item = context.builder.new_var(held, True, "outcome")
        outcome = rules.condition(context.builder, item, "WHERE", node.span)
        return Loop(node.gives, item, items, outcome, BOOLEAN)
    if node.gives is not Gives.LIST and node.body:
        return Loop(node.gives, item, items, binder.condition(node.body, "WHERE"), BOOLEAN)
    where = binder.condition(node.where, "WHERE") if node.where else None
    body = binder.bind(node.body) if node.body else item
    return Loop(Gives.LIST, item, items, body, types.list_of(body.type), where)


def _reduce(outer: Binder, binder: Binder, node: s.Iteration, item: Var, items: Expr) -> Expr:
    """The total's type is widened until a step leaves it as it is."""
    context, name, step = outer.context, node.total, node.body
    assert name
    assert step
    assert node.first
    if s.has_subquery(step):
        hint = "Map the list with a comprehension first, and reduce that."
        raise UnsupportedError("the step of a reduce cannot read the graph", step.span, hint)
    first = outer.bind(node.first)
    type_, widenings = first.type, 0
    while True:
        total = context.builder.new_var(type_, True, name.name)
        body = binder.with_variable(name.name, total).bind(step)
        if (wider := types.unify((type_, body.type))) == type_:
            body, first = (rules.cast(context.builder, value, type_) for value in (body, first))
            return Loop(Gives.REDUCE, item, items, body, type_, total=total, first=first)
        context.builder.size.add_parts(sum(1 for _ in s.walk(step)), node.span)  # it is bound again
        widenings += 1
        type_ = wider if widenings <= _WIDENINGS else DYNAMIC
