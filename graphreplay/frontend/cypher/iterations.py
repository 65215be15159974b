"""List comprehensions, quantifiers, `reduce` and `allReduce`."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import fields, replace
from typing import TYPE_CHECKING, Any

from graphreplay.common import types
from graphreplay.common.decimals import MOST_DIGITS
from graphreplay.common.errors import UnsupportedError
from graphreplay.common.types import (
    BOOLEAN,
    DYNAMIC,
)
from graphreplay.frontend import typing_rules as rules
from graphreplay.frontend.cypher import subqueries
from graphreplay.frontend.cypher import syntax as s
from graphreplay.functions import decimals
from graphreplay.plan.analysis import walk
from graphreplay.plan.expressions import (
    Expr,
    Loop,
    LoopKind,
    Property,
    Var,
)

if TYPE_CHECKING:
    from graphreplay.frontend.cypher.expressions import Binder

_MAX_WIDENINGS = 4
"""A total that changes its type more often than this, such as `[total]`, has no one type."""


def bind(outer: Binder, node: s.Iteration) -> Expr:
    context = outer.context
    if node.accumulator:
        node = _with_subqueries_first(_with_all_keys(node))
    items = outer.bind(node.items)
    if isinstance(items, Property) and items.type in types.TAGGABLE:  # as Neo4j does
        items = rules.unless_null(items, rules.make_list(context.builder, [items]))
    items, held = rules.as_list(context.builder, items, "IN", node.items.span)
    item = context.builder.new_var(held, True, node.variable.name)
    context.builder.widths.bind(item, items)
    binder = outer.with_variable(node.variable.name, item)
    if node.accumulator:
        return _reduce(outer, binder, node, item, items)

    if s.has_subquery((node.where, node.body)):
        items = subqueries.comprehension(binder, items, item, node.where, node.body)
        if node.kind is LoopKind.LIST:
            return items
        items, held = rules.as_list(context.builder, items, "IN", node.span)
        item = context.builder.new_var(held, True, "outcome")
        outcome = rules.condition(context.builder, item, "WHERE", node.span)
        return Loop(node.kind, item, items, outcome, BOOLEAN)
    if node.kind is not LoopKind.LIST and node.body:
        return Loop(node.kind, item, items, binder.condition(node.body, "WHERE"), BOOLEAN)
    where = binder.condition(node.where, "WHERE") if node.where else None
    body = binder.bind(node.body) if node.body else item
    return Loop(LoopKind.LIST, item, items, body, types.list_of(body.type), where)


def _reduce(outer: Binder, binder: Binder, node: s.Iteration, item: Var, items: Expr) -> Expr:
    """The total's type is widened until a step leaves it as it is."""
    context, name, step = outer.context, node.accumulator, node.body
    assert name
    assert step
    assert node.initial
    first = outer.bind(node.initial)
    type_, widenings = first.type, 0
    while True:
        total = context.builder.new_var(type_, True, name.name)
        body = binder.with_variable(name.name, total).bind(step)
        if (wider := _wider_total(first, total, body, widenings)) == type_:
            body, first = (rules.cast(context.builder, value, type_) for value in (body, first))
            after = binder.with_variable(name.name, total)
            where = after.condition(node.where, "allReduce") if node.where else None
            return Loop(
                node.kind, item, items, body, BOOLEAN if where else type_, where, total, first
            )
        context.builder.size.add_parts(sum(1 for _ in s.walk(step)), node.span)  # it is bound again
        widenings += 1
        type_ = wider if widenings <= _MAX_WIDENINGS else DYNAMIC


def _wider_total(first: Expr, total: Var, body: Expr, widenings: int) -> types.Type:
    """A decimal total has all 38 digits. One that gains digits after the point, as a product does,
    becomes a float."""
    met_a_decimal = any(getattr(part, "function", None) is decimals.TO_FLOAT for part in walk(body))
    if not widenings and met_a_decimal and (literal := decimals.exact_type(first)):
        return decimals.capped(MOST_DIGITS, literal.scale)
    wider = rules.common_type([total, body])
    if not isinstance(wider, types.DecimalType):
        return wider
    wider = decimals.capped(MOST_DIGITS, wider.scale)
    return types.FLOAT if wider != total.type and widenings > 1 else wider


def _with_all_keys(node: s.Iteration) -> s.Iteration:
    """A first map that lacks keys has no type in common with later ones, so it gets nulls."""
    first, step = node.initial, node.body
    if not (node.where and isinstance(first, s.MapLiteral) and isinstance(step, s.MapLiteral)):
        return node
    subjects = (x.subject for x in s.walk(step) if isinstance(x, s.PropertyAccess))
    if [*subjects].count(node.accumulator) < [*s.walk(step)].count(node.accumulator):  # type: ignore[arg-type]
        return node
    nulls = (
        replace(entry, value=s.Literal(entry.span, None, type(None))) for entry in step.entries
    )
    return replace(node, initial=replace(first, entries=(*nulls, *first.entries)))


def _with_subqueries_first(node: s.Iteration) -> s.Iteration:
    """What a step reads of the graph is worked out for all items, by a comprehension."""
    assert node.accumulator
    parts = [*dict.fromkeys(_reading_graph((node.body, node.where), {node.accumulator.name}))]
    if not parts:
        return node
    span, each = node.span, s.Variable(node.span, "\0each")
    values = (
        s.FunctionCall(span, "exists", (part,)) if isinstance(part, s.PatternPredicate) else part
        for part in (*parts, node.variable)
    )
    entries = tuple(s.MapEntry(span, str(number), value) for number, value in enumerate(values))
    items = s.Iteration(
        span, LoopKind.LIST, node.variable, node.items, None, s.MapLiteral(span, entries)
    )

    def entry(number: int) -> s.Expression:
        return s.PropertyAccess(span, each, str(number))

    def of_each(step: s.Expression) -> s.Expression:
        step = s.transform(step, lambda x: entry(parts.index(x)) if x in parts else x)
        item = s.ListLiteral(span, (entry(len(parts)),))
        once = s.Iteration(span, LoopKind.LIST, node.variable, item, None, step)
        return s.FunctionCall(span, "head", (once,))

    body, where = (step and of_each(step) for step in (node.body, node.where))
    return replace(node, variable=each, items=items, body=body, where=where)


def _reading_graph(node: Any, changing: set[str]) -> Iterator[s.Expression]:
    """The largest expressions with subqueries that read none of the variables `changing`."""
    if not s.has_subquery(node):
        return
    if isinstance(node, s.Expression) and not s.names_in(node) & changing:
        yield node
    elif isinstance(node, s.Subquery | s.PatternPredicate):
        message = "a pattern that reads the total of a reduce is not supported"
        raise UnsupportedError(message, node.span, "Work out what it needs for each item first.")
    else:
        if isinstance(node, s.Iteration):
            changing = changing | s.names_in((node.variable, node.accumulator))
        for part in (
            node if isinstance(node, tuple) else (getattr(node, f.name) for f in fields(node))
        ):
            yield from _reading_graph(part, changing)
