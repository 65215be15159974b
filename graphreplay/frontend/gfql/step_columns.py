"""The columns that a chain adds to its nodes and edges: names, and hop labels."""

from __future__ import annotations

from typing import NamedTuple, TypeVar

from graphreplay.common.types import Kind
from graphreplay.frontend.gfql.syntax import Chain
from graphreplay.frontend.gfql.tagged_ids import IdTag

T = TypeVar("T")


class AddedColumn(NamedTuple):
    """A name says whether an entity has an id with any of these tags and positions. A hop label
    has the hop of the first such id."""

    name: str
    is_label: bool
    tags: list[tuple[IdTag, int]]


def added_columns(chain: Chain, kind: Kind) -> list[AddedColumn]:
    added: dict[str, AddedColumn] = {}
    for position, step in enumerate(chain.edges):
        label = step.labels and (step.labels.nodes if kind is Kind.NODE else step.labels.edges)
        if label:
            tag = IdTag.LABEL if kind is Kind.NODE else IdTag.EDGE
            added.setdefault(label, AddedColumn(label, True, [])).tags.append((tag, position))
    if kind is Kind.NODE:
        named = [
            (step.name, [(IdTag.NODE, 2 * position), (IdTag.MATCH, 2 * position)])
            for position, step in enumerate(chain.nodes)
        ]
    else:
        named = [(step.name, [(IdTag.EDGE, position)]) for position, step in enumerate(chain.edges)]
    return list(
        (added | {name: AddedColumn(name, False, tags) for name, tags in named if name}).values()
    )


def arranged(own: dict[str, T], added: dict[str, T], kind: Kind) -> dict[str, T]:
    """Added columns come first, after a node's key, and replace any of the same name."""
    key = dict(list(own.items())[: kind is Kind.NODE])
    return key | added | {name: value for name, value in own.items() if name not in added}
