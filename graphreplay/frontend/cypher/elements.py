"""What is written inside a node or a relationship of a pattern, as conditions."""

from __future__ import annotations

from graphreplay.common.errors import QueryError
from graphreplay.frontend.cypher import syntax as s
from graphreplay.frontend.cypher.expressions import Binder
from graphreplay.frontend.cypher.subqueries import as_adjacency
from graphreplay.plan.expressions import Var


def unnamed(element: s.Element, var: Var) -> s.Variable:
    """A variable for an element, whatever name it has besides."""
    return s.Variable(element.span, f"\0{var.number}")


def is_unnamed(variable: s.Variable) -> bool:
    return variable.name.startswith("\0") and variable.name[1:].isdigit()


def has_dynamic_labels(element: s.Element) -> bool:
    return any(isinstance(part, s.DynamicLabels) for part in s.walk(element.labels))


def conditions_of(element: s.Element, variable: s.Variable) -> list[s.Expression]:
    """All but the labels that are written out, as those are part of its type."""
    if isinstance(properties := element.properties, s.Parameter):
        message = "a parameter cannot stand for a pattern's properties"
        raise QueryError(message, properties.span, "Name each property, as in {id: $id}.")
    conditions: list[s.Expression] = [
        s.Operation(x.span, "=", (s.PropertyAccess(x.span, variable, x.key), x.value))
        for x in (properties.entries if properties else ())
    ]
    if element.labels and has_dynamic_labels(element):
        conditions.insert(0, s.HasLabels(element.span, variable, element.labels))
    return conditions + s.conjuncts(element.where)


def needs_subquery(binder: Binder, condition: s.Expression) -> bool:
    return s.has_subquery(condition) and not as_adjacency(binder, condition)


def conflict(variable: s.Variable, var: Var, wanted: str) -> QueryError:
    message = f"variable {variable.name!r} is of type {var.type} already, and cannot be {wanted}"
    return QueryError(message, variable.span)
