"""The names and values of a query that is being read."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

from graphreplay.frontend.cypher import syntax as s
from graphreplay.integrations.pygraphistry.cypher import reasons, spelling
from graphreplay.integrations.pygraphistry.cypher.query import ElementRef, Slot
from graphreplay.integrations.pygraphistry.request import Fallback


@dataclass(frozen=True, slots=True)
class ParameterRef:
    name: str


@dataclass
class NameScope:
    names: tuple[str | None, ...]
    sources: list[Any] = field(default_factory=list)
    """For each slot, its literal value or its `ParameterRef`."""

    def ref(self, node: s.Expression) -> ElementRef | None:
        match node:
            case s.Variable(name=name) if name in self.names:
                return ElementRef(self.names.index(name))
            case s.PropertyAccess(subject=s.Variable(name=name)) if name in self.names:
                return ElementRef(self.names.index(name), spelling.checked_name(node.name))
        return None

    def constant(self, source: Any) -> Slot:
        self.sources.append(source)
        return Slot(len(self.sources) - 1)

    def slot(self, node: s.Expression) -> Slot:
        match node:
            case s.Parameter():
                return self.constant(ParameterRef(spelling.checked_name(node.name)))
            case s.ListLiteral():
                return self.constant([_literal(item) for item in node.items])
        return self.constant(_literal(node))


def _literal(node: s.Expression) -> Any:
    if not isinstance(node, s.Literal):
        raise Fallback(reasons.VALUE)
    if node.kind in (int, float):
        spelling.check_source(node, spelling.NUMBER)
    return node.value
