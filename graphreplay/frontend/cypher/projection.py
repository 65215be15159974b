"""Binding WITH and RETURN: projection, grouping, DISTINCT, ORDER BY, SKIP, LIMIT and WHERE."""

from __future__ import annotations

from dataclasses import replace

from graphreplay.common.errors import QueryError
from graphreplay.frontend import typing_rules as rules
from graphreplay.frontend.cypher import aggregates, functions
from graphreplay.frontend.cypher import syntax as s
from graphreplay.frontend.cypher.context import Context
from graphreplay.frontend.cypher.expressions import Binder
from graphreplay.plan import operators as ops
from graphreplay.plan.expressions import Expr, Op, Var

Items = dict[str, s.Expression]
Computed = dict[s.Syntax, Var]


def bind_projection(context: Context, clause: s.Projection) -> None:
    """Extend the plan, and leave the clause's columns as the scope."""
    block = context.block
    items, before = _items(context, clause), block.scope
    if aggregating := _aggregates(tuple(items.values())):
        columns = _aggregate(context, items)
    else:
        columns = _project(Binder(context, before), items)
        if clause.distinct:
            _distinct(context, tuple(dict.fromkeys(columns.values())))

    shadowed = _shadowed(items, columns, before)
    if aggregating or clause.distinct:
        reason = "After DISTINCT or an aggregate, only the clause's own items are left."
        computed: Computed = {
            item: columns[name]
            for name, item in items.items()
            if item not in shadowed or _aggregates(item)
        }
        after = Binder(context, block.imported | columns, computed, dict.fromkeys(before, reason))
    else:
        after = Binder(context, before | columns)
    repeatable: Computed = {k: v for k, v in shadowed.items() if not isinstance(k, s.Variable)}
    _order_and_slice(after, clause, repeatable)
    after.filter(s.conjuncts(clause.where))
    block.out_of_scope |= dict.fromkeys(before, "An earlier WITH left it out. Add it there.")
    block.scope = columns if clause.final else block.imported | columns


def _items(context: Context, clause: s.Projection) -> Items:
    items: Items = {}
    if clause.star:
        if clause.final and not context.block.scope:
            raise QueryError("RETURN * needs a variable to return", clause.span)
        names = sorted(context.block.scope) if clause.final else context.block.scope
        items = {name: s.Variable(clause.span, name) for name in names}
    for item in clause.items:
        expression = item.expression
        named = item.alias or (expression if isinstance(expression, s.Variable) else None)
        if not named and not clause.final:
            raise QueryError("an expression in WITH needs a name", item.span, "Add AS and a name.")
        name = named.name if named else item.span.source
        if name in items:
            raise QueryError(f"there is a column called {name!r} already", item.span)
        items[name] = expression
    return items


def _aggregates(node: object) -> list[s.FunctionCall]:
    calls = (
        part for part in s.walk(node, into_subqueries=False) if isinstance(part, s.FunctionCall)
    )
    return list(dict.fromkeys(filter(functions.is_aggregate, calls)))


def _project(binder: Binder, items: Items) -> dict[str, Var]:
    bound = [(binder.bind(expression), name) for name, expression in items.items()]
    return dict(zip(items, binder.context.builder.as_columns(bound), strict=True))


def _distinct(context: Context, keys: tuple[Var, ...]) -> None:
    if context.block.level.order:
        context.builder.aggregate(keys, {}, keep_order=True)
        context.block.lengths = {}
    else:
        context.builder.add(ops.Distinct, keys)


def _aggregate(context: Context, items: Items) -> dict[str, Var]:
    block = context.block
    before = Binder(context, block.scope)
    key_items = {name: item for name, item in items.items() if not _aggregates(item)}
    keys = _project(before, key_items)

    calls = _aggregates(tuple(items.values()))
    for call in calls:
        functions.check_call(call)
    arguments = [_arguments(before, call) for call in calls]
    if any(call.name == "collect" and call.distinct for call in calls):
        context.builder.one_ordinal()
    reductions: dict[Var, ops.Reduction] = {}
    finished = [
        aggregates.bind(context.builder, call, given, reductions)
        for call, given in zip(calls, arguments, strict=True)
    ]
    context.builder.aggregate(keys.values(), reductions)
    block.lengths = {}

    computed: Computed = {key_items[n]: keys[n] for n in keys if _is_reference(key_items[n])}
    results = context.builder.as_columns((value, "result") for value in finished)
    computed.update(zip(calls, results, strict=True))
    kept = {item.name: var for item, var in computed.items() if isinstance(item, s.Variable)}
    reason = "Beside an aggregate, use only variables and properties that are items themselves."
    after = Binder(context, block.imported | kept, computed, dict.fromkeys(block.scope, reason))
    rest = _project(after, {name: item for name, item in items.items() if name not in keys})
    return {name: keys[name] if name in keys else rest[name] for name in items}


def _arguments(binder: Binder, call: s.FunctionCall) -> list[Expr]:
    """To count paths it is enough to count their lengths, which spares building them."""
    arguments = [binder.bind(argument) for argument in call.arguments]
    if call.name == "count" and not call.distinct:
        return [binder.context.known_length(value) or value for value in arguments]
    return arguments


def _is_reference(node: s.Syntax) -> bool:
    return (
        _is_reference(node.subject)
        if isinstance(node, s.PropertyAccess)
        else type(node) is s.Variable
    )


def _shadowed(items: Items, columns: dict[str, Var], before: dict[str, Var]) -> Computed:
    """The items that read a variable whose name an alias has taken."""
    renamed = {name for name, column in columns.items() if before.get(name, column) != column}
    return {
        item: columns[name]
        for name, item in items.items()
        if any(isinstance(part, s.Variable) and part.name in renamed for part in s.walk(item))
    }


def _order_and_slice(binder: Binder, clause: s.Projection, shadowed: Computed) -> None:
    context = binder.context
    skip, limit = _count(binder, clause.skip, "SKIP"), _count(binder, clause.limit, "LIMIT")
    bound = [_sort_key(binder, key.expression, shadowed) for key in clause.order]
    columns = context.builder.as_columns((value, "key") for value in bound)
    keys = [ops.SortKey(c, key.descending) for c, key in zip(columns, clause.order, strict=True)]
    if keys:
        context.builder.sort(keys, skip, limit)
    elif skip or limit:
        context.builder.limit(skip, limit)


def _sort_key(binder: Binder, node: s.Expression, shadowed: Computed) -> Expr:
    """As in Neo4j, a key that repeats an item is that item, and in any other an alias hides its
    variable. Where that makes no sense, the parts of the key that repeat items are those items."""
    if node in shadowed:
        return shadowed[node]
    try:
        return _bind_key(binder, node)
    except QueryError:
        if not shadowed:
            raise
    return _bind_key(replace(binder, computed={**binder.computed, **shadowed}), node)


def _bind_key(binder: Binder, node: s.Expression) -> Expr:
    if _aggregates(node):  # then the rule for items with aggregates holds here too
        usable = {k: v for k, v in binder.computed.items() if _is_reference(k) or _aggregates(k)}
        binder = replace(binder, computed=usable)
    return binder.bind(node)


def _count(binder: Binder, node: s.Expression | None, what: str) -> Expr | None:
    if node is None:
        return None
    hidden = dict.fromkeys([*binder.scope, *binder.hidden], f"{what} cannot depend on the rows.")
    if s.has_subquery(node):
        raise QueryError(f"{what} cannot depend on the graph", node.span)
    value = Binder(binder.context, {}, hidden=hidden).bind(node)
    return rules.count(binder.context.builder, Op.ROW_COUNT, value, what, node.span)
