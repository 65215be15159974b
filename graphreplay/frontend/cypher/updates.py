"""An update as a read query, whose columns say what each change applies to and with what."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

from graphreplay.common.errors import QueryError, UnsupportedError
from graphreplay.frontend.cypher import syntax as s
from graphreplay.frontend.cypher.functions import is_aggregate
from graphreplay.plan.patterns import Direction


@dataclass(frozen=True)
class Reading:
    """What one change needs from each row."""

    change: s.Change
    entities: tuple[s.Variable, ...]
    """Its one subject, or a new relationship's source and target."""
    values: dict[str, s.Expression]
    """By the names of properties."""
    type: str = ""
    exists: s.Expression | None = None
    """For a MERGE, whether the graph has the relationship."""
    is_undirected: bool = False


def readings(update: s.Update) -> list[Reading]:
    found = [reading for change in update.changes for reading in _of_change(change)]
    new = {
        link.variable.name
        for change in update.changes
        if isinstance(change, s.Create)
        for link in change.path.relationships
        if link.variable
    }
    for number, reading in enumerate(found):
        if new & s.names_in((*reading.entities, *reading.values.values())):
            hint = "Give its properties in its pattern, or set them in a second update."
            raise UnsupportedError("a new relationship cannot be used", reading.change.span, hint)
        for part in s.walk((*reading.values.values(),), into_subqueries=False):
            if is_aggregate(part):
                raise QueryError("a change cannot aggregate", part.span, "Do that in a WITH.")
        if any(_depends(reading, earlier) for earlier in found[:number]):
            raise UnsupportedError(
                "this could read what an earlier change of the same update writes",
                reading.change.span,
                "Work the value out in a WITH first, or make it a second update.",
            )
    return found


def _depends(reading: Reading, earlier: Reading) -> bool:
    """All values are read from the graph as it was, where Neo4j would show earlier changes."""
    parts = [*s.walk((*reading.values.values(), reading.exists))]
    calls = {part.name for part in parts if isinstance(part, s.FunctionCall)}
    match earlier.change:
        case s.SetProperty(name=name):
            names = (
                getattr(part, "name", getattr(part, "key", None))
                for part in parts
                if isinstance(part, s.PropertyAccess | s.MapEntry)
            )
            reads_all = any(
                isinstance(part, s.MapProjection) or getattr(part, "operator", "") == "[]"
                for part in parts
            )
            return name in names or reads_all or bool(calls & {"keys", "properties"})
        case s.SetLabel():
            is_undone = isinstance(reading.change, s.SetLabel) and (
                (reading.change.label, reading.change.is_added)
                == (earlier.change.label, not earlier.change.is_added)
            )
            return (
                is_undone
                or "labels" in calls
                or any(isinstance(p, s.HasLabels) or getattr(p, "labels", None) for p in parts)
            )
        case s.Create() if reading.exists and reading.type != earlier.type:
            return s.has_subquery((*reading.values.values(),))
    return s.has_subquery((*reading.values.values(), reading.exists))


def _of_change(change: s.Change) -> Iterator[Reading]:
    if isinstance(change, s.SetProperty):
        yield Reading(change, (change.variable,), {change.name: change.value})
    elif not isinstance(change, s.Create):
        yield Reading(change, (change.variable,), {})
    else:
        path = change.path
        if len(path.relationships) != 1 and (change.merges or not path.relationships):
            message = (
                "an update makes only relationships between matched nodes, and a MERGE just one"
            )
            raise UnsupportedError(message, path.span, "Add nodes with with_tables.")
        for ends, link in zip(pairwise(path.nodes), path.relationships, strict=True):
            yield _of_link(change, ends, link)


def _of_link(change: s.Create, ends: Sequence[s.Element], link: s.RelationshipPattern) -> Reading:
    for end in ends:
        if not end.variable or end.labels or end.properties or end.where:
            hint = "MATCH it first, and give only its variable here. Add nodes with with_tables."
            raise UnsupportedError("an update cannot make a node", end.span, hint)
    is_undirected = link.direction is Direction.EITHER
    if not isinstance(link.labels, s.Label) or link.hops or link.where:
        raise QueryError("a new relationship needs exactly one type", link.span)
    if is_undirected and not change.merges:
        raise QueryError("CREATE needs a direction", link.span)
    if isinstance(link.properties, s.Parameter):
        raise UnsupportedError("write the properties out, as in {name: $name}", link.span)
    values = {entry.key: entry.value for entry in getattr(link.properties, "entries", ())}
    variables = [end.variable for end in ends if end.variable]
    exists = None
    if change.merges:
        match = s.MatchClause(link.span, (replace(change.path, variable=None),), None)
        exists = s.Subquery(link.span, "EXISTS", s.Statement(link.span, ((match,),)))
    entities = tuple(variables[:: -1 if link.direction is Direction.BACKWARD else 1])
    return Reading(change, entities, values, link.labels.name, exists, is_undirected)


def returning(update: s.Update, expressions: Sequence[s.Expression]) -> s.Statement:
    span = update.span
    items = tuple(
        s.Item(e.span, e, s.Variable(e.span, f"\0{n}")) for n, e in enumerate(expressions)
    )
    result = s.Projection(span, False, False, items, (), None, None, final=True)
    return s.Statement(span, ((*update.clauses, result),))


def id_of(variable: s.Variable) -> s.Expression:
    return s.FunctionCall(variable.span, "id", (variable,))
