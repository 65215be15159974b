"""Binding expressions: names become columns, constants are folded, and all get types."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from graphreplay.common import types
from graphreplay.common.caching import cached_property
from graphreplay.common.decimals import MOST_DIGITS
from graphreplay.common.errors import QueryError, Span, UnsupportedError, suggestion
from graphreplay.common.types import (
    BOOLEAN,
    DYNAMIC,
    NULL,
    STRING,
    Entity,
    Kind,
    is_list,
    is_temporal,
)
from graphreplay.frontend import comparisons
from graphreplay.frontend import typing_rules as rules
from graphreplay.frontend.cypher import aggregates, functions, maps
from graphreplay.frontend.cypher import syntax as s
from graphreplay.frontend.cypher.context import Context, QueryBlock
from graphreplay.frontend.cypher.folding import constant_of, folded
from graphreplay.frontend.typing_rules import mismatch
from graphreplay.functions import decimals, regex, registry
from graphreplay.plan import operators as ops
from graphreplay.plan import patterns, values
from graphreplay.plan.analysis import host_reason, is_volatile, walk
from graphreplay.plan.expressions import (
    Adjacent,
    Call,
    Const,
    Expr,
    InTables,
    Let,
    Loop,
    LoopKind,
    NamedParam,
    Null,
    Op,
    Property,
    Var,
    conjuncts,
    is_present,
    is_untrue,
    negated,
    test,
)
from graphreplay.plan.operators import Reducer, Reduction
from graphreplay.plan.patterns import tables_of
from graphreplay.plan.tracing import TracedConst

_MAX_WIDENINGS = 4
"""A total that changes its type more often than this, such as `[total]`, has no one type."""


@dataclass(frozen=True)
class Binder:
    """Binds expressions in one scope."""

    context: Context
    scope: Mapping[str, Var]
    computed: Mapping[s.Syntax, Var] = field(default_factory=dict)
    """Expressions that are columns already: grouping keys and aggregates."""
    hidden: Mapping[str, str] = field(default_factory=dict)
    """Variables that exist but cannot be used here, each with the reason."""
    guards: tuple[Expr, ...] = ()
    """What holds in this branch of a CASE, AND or OR. A subquery starts by testing these."""

    @cached_property
    def _computed_classes(self) -> set[type]:
        """Tested first, because hashing an expression pins its literals."""
        return {node.__class__ for node in self.computed}

    def bind(self, node: s.Expression) -> Expr:
        if self.computed and node.__class__ in self._computed_classes and node in self.computed:
            return self.computed[node]
        size = self.context.builder.size
        before = size.parts
        expr = folded(self.context, self._unfolded(node), node.span)
        size.add_expression(expr, before, node.span)
        return expr

    def _unfolded(self, node: s.Expression) -> Expr:
        context = self.context
        if isinstance(node, s.TracedLiteral) and (traced := self._traced(node)):
            return traced
        match node:
            case s.Literal():
                if node.kind is int and node.value not in values.INTEGERS:
                    raise QueryError("this integer does not fit in 64 bits", node.span)
                if node.kind is float:
                    return Const(node.value, types.FLOAT, node.written)
                return constant_of(node.value, DYNAMIC, node.span)
            case s.Parameter():
                type_ = context.parameter_types[node.name]
                return Null() if type_ is NULL else NamedParam(node.name, type_)
            case s.Variable():
                return self.variable(node)
            case s.PropertyAccess():
                return self.property(self.bind(node.subject), node.name, node.span)
            case s.HasLabels():
                return self.has_labels(self.bind(node.subject), node.labels, node.span)
            case s.Operation():
                return self._operation(node)
            case s.Case():
                return self._case(node)
            case s.FunctionCall():
                return self._function(node)
            case s.ListLiteral():
                return self._list(node)
            case s.MapLiteral():
                return maps.made(self._entries(node.entries))
            case s.MapProjection():
                return self._map_projection(node)
            case s.Iteration():
                return _iteration(self, node)
            case s.Subquery():
                return _subquery(self, node)
        hint = "Use EXISTS { ... } or COUNT { ... }, or a pattern comprehension."
        raise QueryError("a pattern can only stand where a condition does", node.span, hint)

    def _traced(self, node: s.TracedLiteral) -> Expr | None:
        if isinstance(node, s.ListLiteral) and not self._folds_lists:
            return None
        constant = self._unfolded(node.untraced)
        assert isinstance(constant, Const)
        return TracedConst(node.trace, node.number, constant.type, constant.written)

    @property
    def _folds_lists(self) -> bool:
        return self.context.options.fold and not self.computed

    def with_variable(self, name: str, var: Var) -> Binder:
        """The scope inside an iteration. No aggregate can stand there."""
        computed = {
            node: column
            for node, column in self.computed.items()
            if name not in s.names_in(node) and not any(map(functions.is_aggregate, s.walk(node)))
        }
        return replace(self, scope={**self.scope, name: var}, computed=computed)

    def guarded(self, guard: Expr) -> Binder:
        if is_volatile(guard) or host_reason(guard):
            return self
        return replace(self, guards=(*self.guards, guard))

    def unless(self, condition: Expr) -> Binder:
        """The binder for rows in which `condition` is false or null."""
        return self.guarded(is_untrue(condition))

    def condition(self, node: s.Expression, what: str) -> Expr:
        if isinstance(node, s.PatternPredicate):
            return _pattern_predicate(self, node)
        return rules.condition(self.context.builder, self.bind(node), what, node.span)

    def conditions(self, node: s.Expression | None) -> list[Expr]:
        """The predicates of a WHERE, each of which is to be a Filter of its own."""
        if node is None:
            return []
        return conjuncts(as_adjacency(self, node) or self.condition(node, "WHERE"))

    def filter(self, conjuncts: Iterable[s.Expression]) -> None:
        """Filter by each before binding the next, whose subqueries then see fewer rows."""
        for conjunct in conjuncts:
            for predicate in self.conditions(conjunct):
                self.context.builder.filter(predicate)

    def variable(self, node: s.Variable, advice: str | None = None) -> Var:
        name = node.name
        if name in self.scope:
            return self.scope[name]
        if name in self.hidden:
            raise QueryError(f"variable {name!r} cannot be used here", node.span, self.hidden[name])
        hint = self.context.block.out_of_scope.get(name) or suggestion(name, self.scope) or advice
        raise QueryError(f"variable {name!r} is not defined", node.span, hint)

    def property(self, subject: Expr, name: str, span: Span) -> Expr:
        owner, store = subject.type, self.context.builder.store
        if owner is NULL:
            return Null()
        if owner is DYNAMIC:
            return Call(Op.PROPERTY, (subject, Const(name, STRING)), DYNAMIC)
        if is_temporal(owner):
            return registry.bind(f".{name}", [subject], span, self.context.builder.new_var)
        if types.is_map(owner):
            entity, entries = maps.parts_of(subject)
            return entries.get(name) or (self.property(entity, name, span) if entity else Null())
        if not isinstance(owner, Entity):
            raise mismatch(f"reading .{name}", "a node, a relationship or a map", owner, span)
        name = store.spelling(owner, name)
        if owner.tables:
            tables = store.tables(owner.kind)
            known = {key for number in owner.tables for key in tables[number].types}
            rules.warn_if_unknown(f"{owner} property", name, known, "is null")
        type_ = store.property_type(owner, name)
        return (
            Null() if type_ is NULL else Property(subject, name, type_, store.is_key(owner, name))
        )

    def has_labels(self, subject: Expr, labels: s.Labels, span: Span) -> Expr:
        if subject.type is NULL:
            return Null(BOOLEAN)
        if subject.type is DYNAMIC:
            subject = Call(Op.CAST, (subject,), self.context.builder.any_entity(Kind.NODE))
        if not isinstance(subject.type, Entity):
            raise mismatch("a label test", "a node or a relationship", subject.type, span)
        tables = self.context.tables_with(subject.type.kind, labels)
        return InTables(subject, tuple(t for t in subject.type.tables if t in tables))

    def _operation(self, node: s.Operation) -> Expr:
        context, operator, span = self.context, node.operator, node.span
        if operator in ("AND", "OR") and s.has_subquery(node):
            rest, tests = self, []
            for operand in node.operands:
                tests.append(met := rest.condition(operand, operator))
                rest = rest.unless(met if operator == "OR" else negated(met))
            return test(Op(operator), *tests)
        if operator in ("AND", "OR", "XOR", "NOT"):
            return test(Op(operator), *(self.condition(x, operator) for x in node.operands))
        match operator, [self.bind(operand) for operand in node.operands]:
            case "IS NULL" | "IS NOT NULL", [value]:
                value = context.known_length(value) or value
                return test(Op.IS_NULL, value) if operator == "IS NULL" else is_present(value)
            case "=" | "<" | "<=", [left, right]:
                return comparisons.compare(context.builder, Op(operator), left, right, span)
            case ">" | ">=", [left, right]:
                return comparisons.compare(
                    context.builder, Op(operator.replace(">", "<")), right, left, span
                )
            case "<>", [left, right]:
                return negated(comparisons.compare(context.builder, Op.EQUAL, left, right, span))
            case "IN", [item, items]:
                return comparisons.member(context.builder, item, items, span)
            case "STARTS WITH" | "ENDS WITH" | "CONTAINS", [left, right]:
                return rules.match_text(Op(operator), left, right)
            case "=~", operands:
                name = regex.ON_HOST if context.options.regex_on_host else "=~"
                return registry.bind(name, operands, span, context.builder.new_var)
            case "[]", [owner, Const(value=str(name))] if not is_list(owner.type):
                return self.property(owner, name, span)
            case "[]", [items, index]:
                return functions.subscript(context, items, index, span)
            case "[..]", [items, start, end]:
                return functions.slice_(context, items, start, end, span)
            case "+", [value]:
                return rules.number(context.builder, value, "+", span)
            case "-", [value]:
                return rules.arithmetic(context.builder, Op.NEGATE, [value], span)
            case _, operands:
                return rules.arithmetic(context.builder, Op(operator), operands, span)

    def _case(self, node: s.Case) -> Expr:
        context, subject = self.context, node.subject and self.bind(node.subject)
        held = subject
        if subject and not s.has_subquery((node.branches, node.default)):
            # The subject is evaluated once, or nested cases would multiply in size.
            held = context.builder.new_var(subject.type, subject.nullable, "subject")
            context.builder.widths.bind(held, subject)
        rest, conditions, outcomes = self, [], []
        for when, then in node.branches:
            if held:
                taken = comparisons.compare(
                    context.builder, Op.EQUAL, held, rest.bind(when), when.span
                )
            else:
                taken = rest.condition(when, "WHEN")
            conditions.append(taken)
            outcomes.append(rest.guarded(taken).bind(then))
            rest = rest.unless(taken)
        outcomes.append(rest.bind(node.default) if node.default else Null())
        *outcomes, default = rules.unified(context.builder, outcomes)
        pairs = [part for pair in zip(conditions, outcomes, strict=True) for part in pair]
        choice = Call(Op.CASE, (*pairs, default), default.type)
        return (
            Let(held, subject, choice)
            if subject and isinstance(held, Var) and held != subject
            else choice
        )

    def _function(self, node: s.FunctionCall) -> Expr:
        if functions.is_aggregate(node):
            raise QueryError(
                f"{node.title} is an aggregate, which cannot stand here",
                node.span,
                "Compute it as an item of WITH or RETURN, and use that item's name.",
            )
        functions.check_call(node)
        if node.name == "exists" and isinstance(node.arguments[0], s.PatternPredicate):
            return _pattern_predicate(self, node.arguments[0])
        return functions.scalar(self.context, node, [self.bind(x) for x in node.arguments])

    def _list(self, node: s.ListLiteral) -> Expr:
        """Literals of one kind come to what folding would make of them, only sooner."""
        own = [item for item in node.items if type(item) is s.Literal]
        items: list[Any] = [item.value for item in own]
        kinds = set(map(type, items)) if len(items) == len(node.items) else set()
        are_integers = kinds == {int} and all(map(values.INTEGERS.__contains__, items))
        is_plain = are_integers or kinds in ({float}, {str})
        if is_plain and self._folds_lists:
            written = [item.written for item in own] if kinds == {float} else None
            return constant_of(items, DYNAMIC, node.span, written)
        return rules.make_list(self.context.builder, [self.bind(item) for item in node.items])

    def _entries(self, entries: tuple[s.MapEntry, ...]) -> dict[str, Expr]:
        return {entry.key: self.bind(entry.value) for entry in entries}

    def _map_projection(self, node: s.MapProjection) -> Expr:
        subject, entries = self.bind(node.subject), self._entries(node.entries)
        if not node.all_properties:
            return rules.unless_null(subject, maps.made(entries))
        return maps.properties(self.context.builder.store, subject, entries, ".*", node.span)


# List comprehensions, quantifiers and reduce


def _iteration(outer: Binder, node: s.Iteration) -> Expr:
    context = outer.context
    items, held = rules.as_list(context.builder, outer.bind(node.items), "IN", node.items.span)
    item = context.builder.new_var(held, True, node.variable.name)
    context.builder.widths.bind(item, items)
    binder = outer.with_variable(node.variable.name, item)
    if node.kind is LoopKind.REDUCE:
        return _reduce(outer, binder, node, item, items)

    if s.has_subquery((node.where, node.body)):
        items = _comprehension_subquery(binder, items, item, node.where, node.body)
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
    if s.has_subquery(step):
        hint = "Map the list with a comprehension first, and reduce that."
        raise UnsupportedError("the step of a reduce cannot read the graph", step.span, hint)
    first = outer.bind(node.initial)
    type_, widenings = first.type, 0
    while True:
        total = context.builder.new_var(type_, True, name.name)
        body = binder.with_variable(name.name, total).bind(step)
        if (wider := _wider_total(first, total, body, widenings)) == type_:
            body, first = (rules.cast(context.builder, value, type_) for value in (body, first))
            return Loop(LoopKind.REDUCE, item, items, body, type_, accumulator=total, initial=first)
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


# Expressions that read the graph. Each adds an Apply to the plan, and is then a column.


def _subquery(binder: Binder, node: s.Subquery) -> Expr:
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


def _pattern_predicate(binder: Binder, node: s.PatternPredicate) -> Expr:
    for element in (*node.path.nodes, *node.path.relationships):
        if element.variable:
            binder.variable(element.variable, "To declare variables, write EXISTS { ... }.")
    statement = s.Statement(node.span, ((s.MatchClause(node.span, (node.path,), None),),))
    return _subquery(binder, s.Subquery(node.span, "EXISTS", statement))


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


def _comprehension_subquery(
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
            value = _pattern_predicate(binder, body)
        else:
            value = binder.bind(body) if body else item
    gathered = _aggregate_subquery(context, inner, Reduction(Reducer.GATHER, value, order=(index,)))
    return rules.unless_null(whole, gathered)


def _aggregate_subquery(context: Context, inner: QueryBlock, reduction: Reduction) -> Var:
    result = context.builder.new_var(*aggregates.result_type(reduction), "subquery")
    inner.level.plan = ops.Aggregate(inner.level.plan, (), (reduction,), (result,))
    return context.apply(inner, [result])[result]
