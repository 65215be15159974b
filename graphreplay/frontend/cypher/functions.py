"""Functions on lists, entities and paths. The library has those on single values."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial

from graphreplay.common import types
from graphreplay.common.errors import QueryError, Span, UnsupportedError, suggestion
from graphreplay.common.types import (
    DYNAMIC,
    INTEGER,
    NULL,
    STRING,
    Entity,
    Form,
    Kind,
    ListOf,
    Record,
    is_list,
)
from graphreplay.frontend import comparisons
from graphreplay.frontend import typing_rules as rules
from graphreplay.frontend.cypher import aggregates, maps
from graphreplay.frontend.cypher import syntax as s
from graphreplay.frontend.cypher.context import Context
from graphreplay.frontend.cypher.equivalents import MISSING_FUNCTIONS, equivalent_of
from graphreplay.frontend.typing_rules import mismatch
from graphreplay.functions import registry
from graphreplay.plan.expressions import (
    Call,
    Const,
    Expr,
    Field,
    Null,
    Op,
    is_present,
    test,
)
from graphreplay.plan.patterns import tables_of

_SPELLINGS = (
    *("endNode", "startNode", "isEmpty", "nullIf"),
    *("stDev", "stDevP", "percentileCont", "percentileDisc"),
)
_LONGEST = Const(2**63 - 1, INTEGER)


def by_category() -> Iterator[tuple[str, str]]:
    """Each function's name as the manual spells it, with its category."""
    spelt = {name.lower(): name for name in _SPELLINGS}
    own = {
        "Aggregating": aggregates.ARGUMENT_COUNTS,
        "Predicate": ("all", "allReduce", "any", "none", "single"),
        "List": ("reduce",),
        "Scalar": ("timestamp", *(_OWN.keys() - registry.NAMES)),
    }
    yield from ((spelt.get(name, name), kind) for kind, names in own.items() for name in names)
    yield from (
        (f.name, kind) for kind, functions in registry.CATEGORIES.items() for f in functions
    )


def is_aggregate(node: s.Syntax) -> bool:
    return isinstance(node, s.FunctionCall) and node.name in aggregates.ARGUMENT_COUNTS


def check_call(call: s.FunctionCall) -> None:
    """Refuse a call whose name or form is wrong, whatever its arguments are."""
    name, known = call.name, [*aggregates.ARGUMENT_COUNTS, *_OWN, *registry.NAMES]
    if name not in known:
        if name in MISSING_FUNCTIONS or "." in name:
            message = f"the function {call.title} is not supported"
            near = (
                suggestion(name, registry.SPELLINGS)
                if not name.startswith(("apoc", "gds"))
                else None
            )
            raise UnsupportedError(message, call.span, equivalent_of(name) or near)
        raise QueryError(
            f"there is no function {call.title}",
            call.span,
            suggestion(name, [*known, *_SPELLINGS, *registry.SPELLINGS]),
        )
    if call.distinct and not is_aggregate(call):
        raise QueryError(
            f"DISTINCT belongs in an aggregate, and {call.title} is not one", call.span
        )
    given = len(call.arguments) + call.star
    if is_aggregate(call):
        fitting = given == aggregates.ARGUMENT_COUNTS[name]
    else:
        fitting = name not in _OWN or given in _COUNTS.get(name, (1,))
    if not fitting:
        raise QueryError(
            f"{call.title} cannot take {given} argument{'s' * (given != 1)}", call.span
        )


def scalar(context: Context, call: s.FunctionCall, arguments: Sequence[Expr]) -> Expr:
    if call.name not in _OWN or (call.name == "reverse" and not _may_be_a_list(arguments[0])):
        return registry.bind(call.name, arguments, call.span, context.builder.new_var)
    if call.name != "exists" and all(argument.type is NULL for argument in arguments):
        return Null()
    return _OWN[call.name](_CallSite(context, call.title, call.span), *arguments)


def subscript(context: Context, items: Expr, index: Expr, span: Span) -> Expr:
    """An item of a list, or by a name that is only known at run time a field or property."""
    type_ = items.type
    if NULL in (type_, index.type):
        return Null()
    if type_ is DYNAMIC or maps.has_names(items):
        if type_ is not DYNAMIC and index.type not in (STRING, types.ANY, DYNAMIC):
            raise mismatch("a key", "a string", index.type, span)
        return Call(Op.ITEM, (items, index), DYNAMIC)
    index = rules.integer(context.builder, index, "a list's subscript", span)
    if isinstance(type_, Record) and type_.form is Form.LIST and isinstance(index, Const):
        size = len(type_.fields)
        inside = -size <= index.value < size
        return Field(items, index.value % size, type_.fields[index.value]) if inside else Null()
    items, item = rules.as_list(context.builder, items, "a subscript", span)
    return Call(Op.ITEM, (items, index), item)


def slice_(context: Context, items: Expr, start: Expr, end: Expr, span: Span) -> Expr:
    items, _ = rules.as_list(context.builder, items, "a slice", span)
    bounds = (rules.integer(context.builder, bound, "a slice", span) for bound in (start, end))
    return Call(Op.SLICE, (items, *bounds), items.type)


def _may_be_a_list(value: Expr) -> bool:
    return value.type is DYNAMIC or is_list(value.type)


@dataclass(frozen=True)
class _CallSite:
    """The place where a function is called."""

    context: Context
    name: str
    span: Span

    def entity(self, value: Expr, kind: Kind) -> Expr:
        if value.type is DYNAMIC:
            return Call(Op.CAST, (value,), self.context.builder.any_entity(kind))
        if getattr(value.type, "kind", None) is not kind:
            raise mismatch(self.name, f"a {kind.value}", value.type, self.span)
        return value

    def path(self, value: Expr) -> tuple[Expr, Record]:
        if value.type is DYNAMIC:
            any_ = self.context.builder.any_entity
            fields = any_(Kind.NODE), ListOf(any_(Kind.RELATIONSHIP))
            value = Call(Op.CAST, (value,), Record(Form.PATH, fields))
        if not (isinstance(value.type, Record) and value.type.form is Form.PATH):
            sized = value.type is STRING or is_list(value.type)
            hint = "A list or a string has a size()." if sized else None
            raise mismatch(self.name, "a path", value.type, self.span, hint)
        return value, value.type


def _coalesce(site: _CallSite, *choices: Expr) -> Expr:
    alike = rules.unified(site.context.builder, choices)
    return Call(Op.COALESCE, tuple(alike), alike[0].type)


def _null_if(site: _CallSite, value: Expr, other: Expr) -> Expr:
    same = comparisons.compare(site.context.builder, Op.EQUAL, value, other)
    return Call(Op.CASE, (same, Null(value.type), value), value.type)


def _size(site: _CallSite, value: Expr) -> Expr:
    if value.type is types.ANY:
        value = rules.cast(site.context.builder, value, STRING)
    if value.type not in (STRING, DYNAMIC) and not is_list(value.type):
        hint = "A path has a length()." if types.has_form(value.type, Form.PATH) else None
        raise mismatch(site.name, "a list or a string", value.type, site.span, hint)
    if isinstance(value.type, Record):
        return rules.unless_null(value, Const(len(value.type.fields), INTEGER))
    return site.context.known_length(value) or Call(Op.SIZE, (value,), INTEGER)


def _is_empty(site: _CallSite, value: Expr) -> Expr:
    counted = _keys(site, value) if types.is_map(value.type) else value
    return test(Op.EQUAL, _size(site, counted), Const(0, INTEGER))


def _item(index: int, site: _CallSite, items: Expr) -> Expr:
    rules.as_list(site.context.builder, items, site.name, site.span)
    return subscript(site.context, items, Const(index, INTEGER), site.span)


def _reverse(site: _CallSite, items: Expr) -> Expr:
    items, _ = rules.as_list(site.context.builder, items, site.name, site.span)
    return Call(Op.REVERSE, (items,), items.type)


def _range(site: _CallSite, first: Expr, last: Expr, step: Expr | None = None) -> Expr:
    given = first, last, step or Const(1, INTEGER)
    bounds = (rules.integer(site.context.builder, bound, site.name, site.span) for bound in given)
    return Call(Op.RANGE, tuple(bounds), ListOf(INTEGER))


def _names(kind: Kind, site: _CallSite, value: Expr) -> Expr:
    """Labels and types belong to tables, so this picks from a constant list by table."""
    entity, names = site.entity(value, kind), site.context.builder.store.names(kind)
    if kind is Kind.NODE:
        by_table = Const([list(labels) for labels in names], ListOf(ListOf(STRING)))
    else:
        by_table = Const([name for (name,) in names], ListOf(STRING))
    assert isinstance(by_table.type, ListOf)
    return Call(Op.ITEM, (by_table, Call(Op.TABLE, (entity,), INTEGER)), by_table.type.item)


def _id(site: _CallSite, value: Expr) -> Expr:
    if not isinstance(value.type, Entity):
        value = site.entity(value, Kind.NODE)
    return Call(Op.ID, (value,), INTEGER)


def _end(op: Op, site: _CallSite, value: Expr) -> Expr:
    edge, forward = site.entity(value, Kind.RELATIONSHIP), op is Op.START_NODE
    adj_lists = site.context.builder.store.adj_lists(tables_of(edge), forward, not forward)
    return Call(
        op,
        (edge,),
        Entity(Kind.NODE, tuple(sorted({adj_list.source_table for adj_list in adj_lists}))),
    )


def _nodes(site: _CallSite, value: Expr) -> Expr:
    path, type_ = site.path(value)
    return Call(Op.NODES, (path,), ListOf(type_.fields[0]))


def _relationships(site: _CallSite, value: Expr) -> Expr:
    path, type_ = site.path(value)
    return Field(path, 1, type_.fields[1], path.nullable)


def _length(site: _CallSite, value: Expr) -> Expr:
    edges = _relationships(site, value)
    return site.context.known_length(value) or Call(Op.SIZE, (edges,), INTEGER)


def _keys(site: _CallSite, value: Expr) -> Expr:
    return maps.keys(value, site.name, site.span)


def _properties(site: _CallSite, value: Expr) -> Expr:
    return maps.properties(site.context.builder.store, value, {}, site.name, site.span)


_OWN: dict[str, Callable[..., Expr]] = {
    "abs": lambda site, value: rules.arithmetic(site.context.builder, Op.ABS, [value], site.span),
    "coalesce": _coalesce,
    "endnode": partial(_end, Op.END_NODE),
    "exists": lambda site, value: is_present(value),
    "head": partial(_item, 0),
    "id": _id,
    "isempty": _is_empty,
    "keys": _keys,
    "labels": partial(_names, Kind.NODE),
    "last": partial(_item, -1),
    "length": _length,
    "nodes": _nodes,
    "nullif": _null_if,
    "properties": _properties,
    "range": _range,
    "relationships": _relationships,
    "reverse": _reverse,
    "size": _size,
    "startnode": partial(_end, Op.START_NODE),
    "tail": lambda site, items: slice_(site.context, items, Const(1, INTEGER), _LONGEST, site.span),
    "type": partial(_names, Kind.RELATIONSHIP),
}
_COUNTS: dict[str, Sequence[int]] = {"coalesce": range(1, 2**31), "nullif": (2,), "range": (2, 3)}
