"""Which nodes or edges a column of a result describes, so that it can stand for a property."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any

from graphreplay.common.types import Kind
from graphreplay.display.collector import Collector, Element, Endpoint
from graphreplay.functions.values import EntityRef, PathValue


def attach(found: Collector, name: str, kinds: Sequence[Kind]) -> tuple[Kind, str]:
    """Give a column's values to the elements of another. Returns their kind, and a title.

    That other column must have one value for each of its elements. Where several do, the title
    says which was taken: the one that the name starts with, or else the nearest on the left.
    """
    names = [*found.columns]
    candidates = [
        (kind, owner)
        for kind in kinds
        for owner, cells in found.columns.items()
        if any(any(_held(found, cell, kind)) for cell in cells)
    ]

    def rank(candidate: tuple[Kind, str]) -> tuple[bool, int, bool, int]:
        kind, owner = candidate
        is_nested = any(isinstance(c, list | dict | PathValue) for c in found.columns[owner])
        leftwards = (names.index(name) - names.index(owner)) % len(names)
        return not name.startswith(f"{owner}."), kinds.index(kind), is_nested, leftwards

    for kind, owner in sorted(candidates, key=rank):
        if (given := _one_value_each(found, name, owner, kind)) is not None:
            for element, value in given.items():
                found.added.setdefault(element, {})[name] = value
            is_plain = name.startswith(f"{owner}.") or [k for k, _ in candidates].count(kind) == 1
            return kind, name if is_plain else f"{name} of {owner}"
    if candidates:
        noun = "node" if candidates[0][0] is Kind.NODE else "relationship"
        raise ValueError(
            f"column {name!r} has several values for one {noun}. Aggregate it, or name a property"
        )
    return kinds[0], name


def _one_value_each(
    found: Collector, name: str, owner: str, kind: Kind
) -> dict[Element, Any] | None:
    given: dict[Element, Any] = {}
    for cell, value in zip(found.columns[owner], found.columns[name], strict=True):
        for element in _held(found, cell, kind):
            first = given.setdefault(element, value)
            if first != value and repr(first) != repr(value):  # NaN is not equal to itself
                return None
    return given


def _held(found: Collector, cell: Any, kind: Kind) -> Iterator[Element]:
    """The drawn elements that a cell stands for. A path stands for its relationships."""
    if isinstance(cell, PathValue | list | dict):
        items = cell.edges if isinstance(cell, PathValue) else cell
        for item in items.values() if isinstance(items, dict) else items:
            yield from _held(found, item, kind)
    elif isinstance(cell, EntityRef | Endpoint) and cell in found.of_kind(kind):
        yield cell
