"""Binding expressions: names become columns, literals become parameters, all get types."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from graphreplay.cypher import functions
from graphreplay.cypher import syntax as s
from graphreplay.cypher import typing_rules as rules
from graphreplay.cypher.context import Context, mismatch
from graphreplay.errors import QueryError, Span, UnsupportedError, suggestion
from graphreplay.plan import values
from graphreplay.plan.expressions import Call, Expr, InTables, Null, Op, Property, Var, test
from graphreplay.storage import types
from graphreplay.storage.types import BOOLEAN, NULL, Entity, Timestamp


@dataclass(frozen=True)
class Binder:
    """Binds expressions in one scope."""

    context: Context
    scope: Mapping[str, Var]
    computed: Mapping[s.Syntax, Var] = field(default_factory=dict)
    """Expressions that are columns already: grouping keys and aggregates."""
    hidden: Mapping[str, str] = field(default_factory=dict)
    """Variables that exist but cannot be used here, each with the reason."""

    def bind(self, node: s.Expression) -> Expr:
        if self.computed and node in self.computed:
            return self.computed[node]
        match node:
            case s.Literal() | s.ListLiteral() if _is_constant(node):
                return self.context.constant(_constant(node), node.span)
            case s.Parameter():
                return self.context.parameter(node.name)
            case s.Variable():
                return self._variable(node)
            case s.Property():
                return self.property(self.bind(node.subject), node.name, node.span)
            case s.HasLabels():
                return self.has_labels(self.bind(node.subject), node.labels, node.span)
            case s.Operation():
                return self._operation(node)
            case s.Case():
                return self._case(node)
            case s.Function():
                return self._function(node)
        for part in s.walk(getattr(node, "items", ())):
            if isinstance(part, s.Variable):
                self._variable(part)
        what = "maps" if isinstance(node, s.MapLiteral) else "computed lists outside IN"
        raise UnsupportedError(f"{what} are not supported yet", node.span)

    def condition(self, node: s.Expression, what: str) -> Expr:
        return rules.condition(self.context, self.bind(node), what, node.span)

    def property(self, subject: Expr, name: str, span: Span) -> Expr:
        entity, store = subject.type, self.context.store
        if entity is NULL:
            return Null()
        if entity is types.DATE or isinstance(entity, Timestamp | types.Carried):
            raise UnsupportedError(f"fields of a {entity} are not supported yet", span)
        if not isinstance(entity, Entity):
            raise mismatch(f"reading .{name}", "a node or a relationship", entity, span)
        if entity.tables:
            tables = store.tables(entity.kind)
            known = {key for number in entity.tables for key in tables[number].types}
            self.context.warn_if_unknown(f"{entity} property", name, known, "is null")
        type_ = store.property_type(entity, name)
        return (
            Null() if type_ is NULL else Property(subject, name, type_, store.is_key(entity, name))
        )

    def has_labels(self, subject: Expr, labels: s.Labels, span: Span) -> Expr:
        if subject.type is NULL:
            return Null(BOOLEAN)
        if not isinstance(subject.type, Entity):
            raise mismatch("a label test", "a node or a relationship", subject.type, span)
        tables = self.context.tables_with(subject.type.kind, labels)
        return InTables(subject, tuple(t for t in subject.type.tables if t in tables))

    def _variable(self, node: s.Variable) -> Var:
        name = node.name
        if name in self.scope:
            return self.scope[name]
        if name in self.hidden:
            raise QueryError(f"variable {name!r} cannot be used here", node.span, self.hidden[name])
        hint = suggestion(name, self.scope)
        raise QueryError(f"variable {name!r} is not defined", node.span, hint)

    def _operation(self, node: s.Operation) -> Expr:
        context, operator, span = self.context, node.operator, node.span
        if operator in ("AND", "OR", "XOR", "NOT"):
            return test(Op(operator), *(self.condition(x, operator) for x in node.operands))
        if operator == "IN":
            return self._member(self.bind(node.operands[0]), node.operands[1], span)
        match operator, [self.bind(operand) for operand in node.operands]:
            case "IS NULL", [value]:
                return test(Op.IS_NULL, value)
            case "IS NOT NULL", [value]:
                return test(Op.NOT, test(Op.IS_NULL, value))
            case "=" | "<" | "<=", [left, right]:
                return rules.compare(context, Op(operator), left, right, span)
            case ">" | ">=", [left, right]:
                return rules.compare(context, Op(operator.replace(">", "<")), right, left, span)
            case "<>", [left, right]:
                return test(Op.NOT, rules.compare(context, Op.EQUAL, left, right, span))
            case "STARTS WITH" | "ENDS WITH" | "CONTAINS", [left, right]:
                return rules.match_text(Op(operator), left, right, span)
            case "+", [value]:
                return rules.number(context, value, "+", span)
            case "-", [value]:
                return rules.arithmetic(context, Op.NEGATE, [value], span)
            case _, operands:
                return rules.arithmetic(context, Op(operator), operands, span)

    def _member(self, item: Expr, items: s.Expression, span: Span) -> Expr:
        if isinstance(items, s.ListLiteral) and not _is_constant(items):
            choices = [self.bind(choice) for choice in items.items]
            tests = [rules.compare(self.context, Op.EQUAL, item, x, span) for x in choices]
            return test(Op.OR, *tests)
        return rules.member(self.context, item, self.bind(items), span)

    def _case(self, node: s.Case) -> Expr:
        subject = node.subject and self.bind(node.subject)
        conditions = [
            rules.compare(self.context, Op.EQUAL, subject, self.bind(when), when.span)
            if subject
            else self.condition(when, "WHEN")
            for when, _ in node.branches
        ]
        outcomes = [self.bind(then) for _, then in node.branches]
        outcomes.append(self.bind(node.default) if node.default else Null())
        *outcomes, default = rules.common(self.context, outcomes, node.span)
        pairs = [part for pair in zip(conditions, outcomes, strict=True) for part in pair]
        return Call(Op.CASE, (*pairs, default), default.type)

    def _function(self, node: s.Function) -> Expr:
        if functions.is_aggregate(node):
            raise QueryError(
                f"{node.name}() is an aggregate, which cannot stand here",
                node.span,
                "Compute it as an item of WITH or RETURN, and use that item's name.",
            )
        functions.check_call(node)
        return functions.scalar(self.context, node, [self.bind(x) for x in node.arguments])


def _is_constant(node: s.Expression) -> bool:
    if isinstance(node, s.ListLiteral):
        return all(map(_is_constant, node.items))
    return isinstance(node, s.Literal)


def _constant(node: s.Expression) -> Any:
    if isinstance(node, s.ListLiteral):
        return [_constant(item) for item in node.items]
    assert isinstance(node, s.Literal)
    if node.kind is int and node.value not in values.INTEGERS:
        raise QueryError("this integer does not fit in 64 bits", node.span)
    return node.value
