"""Inferring the types of parameters from the properties that they are compared with.

A shell or a file cannot say whether 7 is a number or a string, and the wrong one matches nothing.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator

from graphreplay.common import types
from graphreplay.common.types import Entity, Kind, Type
from graphreplay.frontend.cypher import syntax as s
from graphreplay.storage.store import Store

_COMPARISONS = ("=", "<>", "<", "<=", ">", ">=", "IN", "STARTS WITH", "ENDS WITH", "CONTAINS")


def infer_parameter_types(statement: s.Statement, store: Store) -> dict[str, Type]:
    """For each parameter that is compared with properties of only one type."""
    found = defaultdict(list)
    for parameter, element, name in _comparisons(statement):
        entity = _entity(element, store)
        found[parameter].append(store.property_type(entity, store.spelling(entity, name)))
    return {parameter: types.unify(all_types) for parameter, all_types in found.items()}


def key_parameters(statement: s.Statement, store: Store) -> set[str]:
    """Those that are compared with the keys of nodes."""
    compared = ((one, _entity(place, store), name) for one, place, name in _comparisons(statement))
    return {
        one for one, nodes, name in compared if store.is_key(nodes, store.spelling(nodes, name))
    }


def _comparisons(statement: s.Statement) -> Iterator[tuple[str, s.Element, str]]:
    """A parameter, and the part of a pattern whose property it meets."""
    elements = [part for part in s.walk(statement) if isinstance(part, s.Element)]
    named = defaultdict(list)
    for element in elements:
        if element.variable:
            named[element.variable.name].append(element)
        entries = element.properties.entries if isinstance(element.properties, s.MapLiteral) else ()
        for entry in entries:
            if isinstance(entry.value, s.Parameter):
                yield entry.value.name, element, entry.key
    for part in s.walk(statement):
        if not (isinstance(part, s.Operation) and part.operator in _COMPARISONS):
            continue
        for operands in (part.operands, part.operands[::-1]):
            match operands:
                case s.PropertyAccess(subject=s.Variable(name=variable), name=name), other:
                    places = [one for one in named[variable] if one.labels] or named[variable]
                    items = other.items if isinstance(other, s.ListLiteral) else (other,)
                    parameters = (item.name for item in items if isinstance(item, s.Parameter))
                    yield from ((one, place, name) for one in parameters for place in places)


def _entity(element: s.Element, store: Store) -> Entity:
    kind = Kind.RELATIONSHIP if isinstance(element, s.RelationshipPattern) else Kind.NODE
    label = element.labels.name if isinstance(element.labels, s.Label) else None
    numbers = (number for number, names in enumerate(store.names(kind)) if label in (None, *names))
    return Entity(kind, tuple(numbers))
