"""The family of queries that is covered: one path, conditions on it, and a RETURN.

A *place* counts along the path, so nodes have the even places and relationships the odd ones.
Literals and parameters are both slots, which makes queries that differ only in values equal.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from graphreplay.plan.patterns import Direction


@dataclass(frozen=True, slots=True)
class Slot:
    number: int


@dataclass(frozen=True, slots=True)
class ElementRef:
    """A property, or with no `column` the element itself."""

    place: int
    column: str | None = None

    @property
    def is_node(self) -> bool:
        return self.place % 2 == 0


@dataclass(frozen=True, slots=True)
class Test:
    subject: ElementRef
    operator: str
    operand: Slot | ElementRef | None = None


@dataclass(frozen=True, slots=True)
class HasLabel:
    subject: ElementRef
    label: str


@dataclass(frozen=True, slots=True)
class Connective:
    operator: str
    operands: tuple[Condition, ...]


Condition = Test | HasLabel | Connective


@dataclass(frozen=True, slots=True)
class PathLink:
    direction: Direction
    most: int = 1
    """It stands for one relationship up to this many."""


@dataclass(frozen=True, slots=True)
class ReturnItem:
    name: str
    ref: ElementRef | None
    """None only in count(*)."""
    aggregate: str | None = None
    distinct: bool = False


@dataclass(frozen=True, slots=True)
class OrderItem:
    by: ReturnItem
    descending: bool


@dataclass(frozen=True, slots=True)
class CypherQuery:
    names: tuple[str | None, ...]
    """The variable at each place."""
    links: tuple[PathLink, ...]
    filters: tuple[Test | HasLabel, ...]
    """What PyGraphistry tests on its frames while it matches."""
    comparisons: tuple[Test, ...]
    """Tests between two properties in a plain WHERE, for which it has a matcher of its own."""
    conditions: tuple[Condition, ...]
    """The conjuncts of any other WHERE, which it tests on finished rows."""
    outputs: tuple[ReturnItem, ...]
    distinct: bool
    order: tuple[OrderItem, ...]
    skip: Slot | None
    limit: Slot | None

    @property
    def keys(self) -> tuple[ReturnItem, ...]:
        return tuple(output for output in self.outputs if not output.aggregate)

    @property
    def aggregates(self) -> tuple[ReturnItem, ...]:
        return tuple(output for output in self.outputs if output.aggregate)

    @property
    def returned_places(self) -> set[int]:
        return {output.ref.place for output in self.outputs if output.ref}

    @property
    def returns_nodes(self) -> bool:
        return any(key.ref and key.ref.column is None for key in self.keys)

    @property
    def has_tail(self) -> bool:
        """Whether anything happens to the rows once they are projected."""
        return bool(self.distinct or self.order or self.skip or self.limit)

    @property
    def is_sorted_fully(self) -> bool:
        """Whether the rows that ORDER BY leaves tied are all alike."""
        return {key.by for key in self.order} >= set(self.keys)

    @property
    def has_variable_length(self) -> bool:
        return any(link.most > 1 for link in self.links)

    @property
    def is_one_directed_hop(self) -> bool:
        return self.links in ((PathLink(Direction.FORWARD),), (PathLink(Direction.BACKWARD),))


def leaves(conditions: Iterable[Condition]) -> Iterator[Test | HasLabel]:
    for condition in conditions:
        if isinstance(condition, Connective):
            yield from leaves(condition.operands)
        else:
            yield condition


def refs_in(conditions: Iterable[Condition]) -> Iterator[ElementRef]:
    for leaf in leaves(conditions):
        yield leaf.subject
        if isinstance(leaf, Test) and isinstance(leaf.operand, ElementRef):
            yield leaf.operand


def places_in(conditions: Iterable[Condition]) -> set[int]:
    return {ref.place for ref in refs_in(conditions)}
