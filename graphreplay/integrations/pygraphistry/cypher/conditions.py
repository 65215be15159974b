"""Reading labels, types, inline properties and WHERE, sorted by how PyGraphistry tests them."""

from __future__ import annotations

from typing import NamedTuple

from graphreplay.frontend.cypher import syntax as s
from graphreplay.integrations.pygraphistry.cypher import reasons, spelling
from graphreplay.integrations.pygraphistry.cypher.query import (
    Condition,
    Connective,
    ElementRef,
    HasLabel,
    Test,
    leaves,
)
from graphreplay.integrations.pygraphistry.cypher.scope import NameScope
from graphreplay.integrations.pygraphistry.request import Fallback

COMPARISONS = ("=", "<>", "<", "<=", ">", ">=")
SEARCHES = ("STARTS WITH", "ENDS WITH", "CONTAINS")
_MIRRORED = {"=": "=", "<>": "<>", "<": ">", "<=": ">=", ">": "<", ">=": "<="}


class WhereParts(NamedTuple):
    """As the fields of `Query`."""

    filters: tuple[Test | HasLabel, ...] = ()
    comparisons: tuple[Test, ...] = ()
    conditions: tuple[Condition, ...] = ()


def read_element(element: s.Element, place: int, scope: NameScope) -> list[Test | HasLabel]:
    if element.where or isinstance(element.properties, s.Parameter):
        raise Fallback(reasons.PATTERN)
    tests: list[Test | HasLabel] = []
    if element.labels and place % 2 == 0:
        tests += [HasLabel(ElementRef(place), label) for label in _labels(element.labels, "&")]
    elif element.labels:
        first, *others = types = _labels(element.labels, "|")
        operator, value = ("IN", types) if others else ("=", first)
        tests.append(Test(ElementRef(place, "type"), operator, scope.constant(value)))
    for entry in element.properties.entries if element.properties else ():
        subject = ElementRef(place, spelling.checked_name(entry.key))
        if any(test.subject == subject for test in tests):  # PyGraphistry keeps only the last
            raise Fallback(reasons.PATTERN)
        tests.append(Test(subject, "=", scope.slot(entry.value)))
    return tests


def _labels(labels: s.Labels, operator: str) -> list[str]:
    if isinstance(labels, s.Label):
        return [labels.name]
    names = [part.name for part in labels.operands if isinstance(part, s.Label)]
    if labels.operator != operator or len(names) < len(labels.operands):
        raise Fallback(reasons.PATTERN)
    return names


def read_where(clause: s.MatchClause, scope: NameScope) -> WhereParts:
    if clause.where is None:
        return WhereParts()
    parts = s.conjuncts(clause.where)
    if len({(part.span.start, part.span.end) for part in parts}) < len(parts):  # a < b < c
        raise Fallback(reasons.CONDITION)
    conditions = tuple(_condition(part, scope) for part in parts)
    source = clause.span.text[clause.paths[0].span.end : clause.span.end]
    if "(" in spelling.without_strings(source) or not all(map(_is_plain, parts)):
        if any(isinstance(leaf, HasLabel) for leaf in leaves(conditions)):
            raise Fallback(reasons.CONDITION)
        return WhereParts(conditions=conditions)
    tests = list(leaves(conditions))
    pairs = tuple(t for t in tests if isinstance(t, Test) and isinstance(t.operand, ElementRef))
    return WhereParts(tuple(test for test in tests if test not in pairs), pairs)


def _is_plain(node: s.Expression) -> bool:
    """A WHERE that only joins these with AND, with no parentheses, becomes filters."""
    match node:
        case s.Operation(operands=(s.PropertyAccess(), *others)):
            listed = any(isinstance(other, s.ListLiteral) for other in others)
            return node.operator not in ("IN", "NOT", "OR", "XOR") and not listed
    return isinstance(node, s.HasLabels)


def _condition(node: s.Expression, scope: NameScope) -> Condition:
    match node:
        case s.Operation(operator="AND" | "OR" | "XOR" | "NOT"):
            if any(part.span == node.span for part in node.operands):
                raise Fallback(reasons.CONDITION)
            return Connective(
                node.operator, tuple(_condition(part, scope) for part in node.operands)
            )
        case s.Operation(operator="IS NULL" | "IS NOT NULL", operands=(left,)):
            return Test(_property(left, scope), node.operator)
        case s.Operation(operator=operator, operands=(left, right)) if operator in COMPARISONS:
            if not isinstance(left, s.PropertyAccess):
                left, operator, right = right, _MIRRORED[operator], left
            other = (
                _property(right, scope)
                if isinstance(right, s.PropertyAccess)
                else scope.slot(right)
            )
            return Test(_property(left, scope), operator, other)
        case s.Operation(operands=(left, right)) if node.operator in ("IN", *SEARCHES):
            return Test(_property(left, scope), node.operator, scope.slot(right))
        case s.HasLabels() if (ref := scope.ref(node.subject)) and ref.is_node and not ref.column:
            labels = tuple(HasLabel(ref, label) for label in _labels(node.labels, "&"))
            return Connective("AND", labels)
    return Test(_property(node, scope), "=", scope.constant(True))


def _property(node: s.Expression, scope: NameScope) -> ElementRef:
    if not (ref := scope.ref(node)) or not ref.column:
        raise Fallback(reasons.CONDITION)
    return ref
