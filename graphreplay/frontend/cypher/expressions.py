"""Binding expressions: names become columns, constants are folded, and all get types."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from graphreplay.common import types
from graphreplay.common.caching import cached_property
from graphreplay.common.errors import QueryError, Span, suggestion
from graphreplay.common.types import (
    BOOLEAN,
    DYNAMIC,
    NULL,
    STRING,
    Entity,
    Kind,
    ListOf,
    is_list,
    is_temporal,
)
from graphreplay.frontend import comparisons
from graphreplay.frontend import typing_rules as rules
from graphreplay.frontend.cypher import functions, iterations, maps, subqueries
from graphreplay.frontend.cypher import syntax as s
from graphreplay.frontend.cypher.context import Context
from graphreplay.frontend.cypher.folding import constant_of, folded
from graphreplay.frontend.cypher.type_names import type_named
from graphreplay.frontend.typing_rules import mismatch
from graphreplay.functions import regex, registry, spatial, text, value_types
from graphreplay.functions.overloads import CallSite
from graphreplay.plan import values
from graphreplay.plan.analysis import host_reason, is_volatile
from graphreplay.plan.expressions import (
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
from graphreplay.plan.tracing import TracedConst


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
    subject: Expr | None = None
    """That of the CASE whose conditions are being bound."""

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
            case s.Subject():
                assert self.subject
                return self.subject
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
                return iterations.bind(self, node)
            case s.Subquery():
                return subqueries.subquery(self, node)
            case s.Restriction():
                message = "in a map, only an algorithm's nodes and relationships take a WHERE"
                raise QueryError(message, node.span)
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
            return subqueries.pattern_predicate(self, node)
        return rules.condition(self.context.builder, self.bind(node), what, node.span)

    def conditions(self, node: s.Expression | None) -> list[Expr]:
        """The predicates of a WHERE, each of which is to be a Filter of its own."""
        if node is None:
            return []
        return conjuncts(subqueries.as_adjacency(self, node) or self.condition(node, "WHERE"))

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
            name = spatial.GEOGRAPHIC_KEYS.get(name, name) if (*entries,) == spatial.KEYS else name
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
        if isinstance(labels, s.DynamicLabels):
            return self._has_dynamic_labels(subject, subject.type.kind, labels)
        if isinstance(labels, s.LabelOperation) and s.DynamicLabels in map(type, s.walk(labels)):
            operands = (self.has_labels(subject, each, span) for each in labels.operands)
            return test({"&": Op.AND, "|": Op.OR, "!": Op.NOT}[labels.operator], *operands)
        tables = self.context.tables_with(subject.type.kind, labels)
        return InTables(subject, tuple(t for t in subject.type.tables if t in tables))

    def _has_dynamic_labels(self, subject: Expr, kind: Kind, labels: s.DynamicLabels) -> Expr:
        """It is tested for each table, and so before the launch unless it depends on the row."""
        builder, names, strings = self.context.builder, self.bind(labels.names), ListOf(STRING)
        if names.type in (STRING, types.ANY):
            names = rules.make_list(builder, [rules.cast(builder, names, STRING)])
        if names.type not in (strings, ListOf(NULL), NULL, DYNAMIC):
            raise mismatch(
                "a dynamic label", "a string or a list of strings", names.type, labels.span
            )
        if names.type is DYNAMIC:
            names = rules.arithmetic(builder, Op.ADD, [Const([], strings), names], labels.span)
        name, own = builder.new_var(STRING, True, "name"), builder.new_var(strings, True, "labels")
        has = comparisons.member(builder, name, own, labels.span)
        kind_of_loop = LoopKind.ALL if labels.needs_all else LoopKind.ANY
        passes = Loop(kind_of_loop, name, rules.cast(builder, names, strings), has, BOOLEAN)
        tables = Const([*map(list, builder.store.names(kind))], ListOf(strings))
        by_table = Loop(LoopKind.LIST, own, tables, passes, ListOf(BOOLEAN))
        return Call(Op.ITEM, (by_table, Call(Op.TABLE, (subject,), types.INTEGER)), BOOLEAN)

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
            case "IS ::", [value, Const(value=name)]:
                site = CallSite(operator, span, context.builder.new_var)
                return value_types.has_type(site, value, type_named(name))
            case "IS NORMALIZED", operands:
                return text.IS_NORMALIZED(*operands)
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
        context, subject = self.context, self.bind(node.subject) if node.subject else None
        held = subject
        if subject and not s.has_subquery((node.branches, node.default)):
            # The subject is evaluated once, or nested cases would multiply in size.
            held = context.builder.new_var(subject.type, subject.nullable, "subject")
            context.builder.widths.bind(held, subject)
        rest, conditions, outcomes = self, [], []
        for when, then in node.branches:
            taken = replace(rest, subject=held).condition(when, "WHEN")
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
            return subqueries.pattern_predicate(self, node.arguments[0])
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
