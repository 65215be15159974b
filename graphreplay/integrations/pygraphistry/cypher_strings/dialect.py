"""PyGraphistry's dialect as plain Cypher: labels and types are tests of columns."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import Any

from graphreplay.frontend.cypher import syntax as s
from graphreplay.integrations.pygraphistry.cypher_strings.texts import unsupported
from graphreplay.integrations.pygraphistry.request import ColumnNames

_LIKE_EDGES = ({"s", "d"}, {"src", "dst"}, {"edge_id"})
"""In a node frame with such columns, PyGraphistry does not read `type` as a label."""


def columns_named(statement: s.Statement) -> ColumnNames:
    """Those of its properties, and those that may hold its labels and types."""
    edges, names = _relationships(statement), (set[str](), set[str]())
    for node in s.walk(statement):
        match node:
            case s.PropertyAccess(subject=subject):
                names[subject in edges].add(node.name)
            case s.Element(properties=s.MapLiteral(entries=entries)):
                names[isinstance(node, s.RelationshipPattern)].update(e.key for e in entries)
            case s.Label() | s.FunctionCall(name="type"):
                names[0].update(("type", "labels", f"label__{node.name}"))
                names[1].add("type")
    return ColumnNames(*names)


def _relationships(statement: s.Statement) -> set[s.Syntax | None]:
    return {n.variable for n in s.walk(statement) if isinstance(n, s.RelationshipPattern)}


def translated(
    statement: s.Statement,
    node_columns: Collection[str],
    slots: Mapping[tuple[int, int], s.Expression],
    walked_to: Collection[str],
) -> s.Statement:
    """Every element gets a name, and the values at the places `slots` are replaced.

    A path to one of `walked_to` gets a MATCH for each hop, as it may use a relationship again.
    """
    edges = _relationships(statement)

    def change(node: Any) -> Any:
        span = node.span
        match node:
            case s.Literal() | s.ListLiteral() | s.Parameter():
                return slots.get((span.start, span.end), node)
            case s.Element(labels=labels):
                variable = node.variable or s.Variable(span, f" {span.start}")
                columns = None if isinstance(node, s.RelationshipPattern) else node_columns
                where = _label_test(variable, labels, columns) if labels else None
                return replace(node, variable=variable, labels=None, where=where)
            case s.HasLabels(subject=subject):
                named = (label for label in s.walk(node.labels) if isinstance(label, s.Label))
                if subject in edges or any(f"label__{x.name}" not in node_columns for x in named):
                    raise unsupported("a label test in WHERE, for which there is no label__ column")
                return _label_test(subject, node.labels, node_columns)
            case s.FunctionCall(name="type", arguments=(subject,)) if subject in edges:
                return s.PropertyAccess(span, subject, "type")
            case s.PatternPredicate():
                inner = s.Statement(span, ((s.MatchClause(span, (node.path,), None),),))
                return s.Subquery(span, "EXISTS", inner)
            case s.Statement(branches=branches):
                parts = (tuple(x for c in own for x in _hops(c, walked_to)) for own in branches)
                return replace(node, branches=tuple(parts))
        return node

    return s.transform(statement, change)


def _label_test(subject: Any, labels: s.Labels, columns: Collection[str] | None) -> s.Expression:
    """`columns` are those of the nodes, or None for a relationship."""
    span, name, value = labels.span, "type", getattr(labels, "name", "")
    if isinstance(labels, s.LabelOperation):
        flags = {f"label__{getattr(label, 'name', '')}" for label in labels.operands}
        if labels.operator != ("&" if columns else "|") or (columns and not flags <= {*columns}):
            raise unsupported("a label expression, or several labels in one column")
        tests = tuple(_label_test(subject, label, columns) for label in labels.operands)
        return s.Operation(span, "AND" if columns else "OR", tests)
    if columns and f"label__{value}" in columns:
        name, value = f"label__{value}", True
    elif columns and "labels" in columns:
        name = "labels"
    elif columns and any(names <= {*columns} for names in _LIKE_EDGES):
        raise unsupported("a label in a node frame that looks like an edge frame")
    operands = s.PropertyAccess(span, subject, name), s.Literal(span, value, type(value))
    return s.Operation(span, "=", operands)


def _hops(clause: s.Clause, walked_to: Collection[str]) -> list[s.Clause]:
    if not isinstance(clause, s.MatchClause) or s.names_in(clause.paths).isdisjoint(walked_to):
        return [clause]
    path, *others = clause.paths
    if others or clause.optional:
        raise unsupported("several patterns, of which PyGraphistry keeps a lone variable")
    hops = [
        replace(path, nodes=path.nodes[at : at + 2], relationships=(link,))
        for at, link in enumerate(path.relationships)
    ]
    earlier = (s.MatchClause(clause.span, (hop,), None) for hop in hops[:-1])
    return [*earlier, replace(clause, paths=(hops[-1],))] if hops else [clause]
