"""The syntax tree. Nodes that differ only in where they stand are equal."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field, fields
from typing import Any

from graphreplay.errors import Span
from graphreplay.plan.patterns import Direction


@dataclass(frozen=True, slots=True)
class Syntax:
    span: Span = field(compare=False, repr=False)


def walk(node: Any) -> Iterator[Syntax]:
    """`node` and everything in it, parents first."""
    if isinstance(node, tuple):
        for item in node:
            yield from walk(item)
    elif isinstance(node, Syntax):
        yield node
        for member in fields(node):
            yield from walk(getattr(node, member.name))


# Expressions


@dataclass(frozen=True, slots=True)
class Literal(Syntax):
    value: bool | int | float | str | None
    kind: type
    """Keeps 1, 1.0 and true apart, which Python holds equal."""


@dataclass(frozen=True, slots=True)
class Parameter(Syntax):
    name: str


@dataclass(frozen=True, slots=True)
class Variable(Syntax):
    name: str


@dataclass(frozen=True, slots=True)
class Property(Syntax):
    subject: Expression
    name: str


@dataclass(frozen=True, slots=True)
class Operation(Syntax):
    """An operator as it is written, in capitals, with its operands."""

    operator: str
    operands: tuple[Expression, ...]


@dataclass(frozen=True, slots=True)
class Function(Syntax):
    name: str
    """In lower case."""
    arguments: tuple[Expression, ...]
    distinct: bool = False
    star: bool = False


@dataclass(frozen=True, slots=True)
class Case(Syntax):
    subject: Expression | None
    branches: tuple[tuple[Expression, Expression], ...]
    default: Expression | None


@dataclass(frozen=True, slots=True)
class ListLiteral(Syntax):
    items: tuple[Expression, ...]


@dataclass(frozen=True, slots=True)
class MapLiteral(Syntax):
    entries: tuple[tuple[Variable, Expression], ...]


@dataclass(frozen=True, slots=True)
class Label(Syntax):
    name: str


@dataclass(frozen=True, slots=True)
class LabelOperation(Syntax):
    """`&`, `|`, `!`, or `%` with no operands."""

    operator: str
    operands: tuple[Labels, ...]


Labels = Label | LabelOperation


@dataclass(frozen=True, slots=True)
class HasLabels(Syntax):
    subject: Expression
    labels: Labels


Expression = (
    Literal
    | Parameter
    | Variable
    | Property
    | Operation
    | Function
    | Case
    | ListLiteral
    | MapLiteral
    | HasLabels
)


# Patterns


@dataclass(frozen=True, slots=True)
class Element(Syntax):
    """What is written between the brackets of a node or a relationship."""

    variable: Variable | None = None
    labels: Labels | None = None
    properties: MapLiteral | Parameter | None = None
    where: Expression | None = None


@dataclass(frozen=True, slots=True)
class Hops(Syntax):
    least: Expression | None
    most: Expression | None


@dataclass(frozen=True, slots=True)
class Relationship(Element):
    direction: Direction = Direction.EITHER
    hops: Hops | None = None


@dataclass(frozen=True, slots=True)
class Path(Syntax):
    nodes: tuple[Element, ...]
    relationships: tuple[Relationship, ...]
    variable: Variable | None = None
    shortest: bool = False


# Clauses


@dataclass(frozen=True, slots=True)
class Match(Syntax):
    paths: tuple[Path, ...]
    where: Expression | None


@dataclass(frozen=True, slots=True)
class Item(Syntax):
    expression: Expression
    alias: Variable | None


@dataclass(frozen=True, slots=True)
class SortItem(Syntax):
    expression: Expression
    descending: bool


@dataclass(frozen=True, slots=True)
class Projection(Syntax):
    """WITH, or RETURN if `final`."""

    distinct: bool
    star: bool
    items: tuple[Item, ...]
    order: tuple[SortItem, ...]
    skip: Expression | None
    limit: Expression | None
    where: Expression | None = None
    final: bool = False


@dataclass(frozen=True, slots=True)
class Statement(Syntax):
    clauses: tuple[Match | Projection, ...]
