"""The columns that a chain adds to its nodes and edges: names, and hop labels."""

from __future__ import annotations

from typing import NamedTuple, TypeVar

from graphreplay.common.types import Kind
from graphreplay.frontend.gfql.syntax import Chain
from graphreplay.frontend.gfql.tagged_ids import IdTag

T = TypeVar("T")


class Added(NamedTuple):
    """A name says whether there is any of `facts`, and a label has the hop of the first."""

    name: str
    is_label: bool
    facts: list[tuple[IdTag, int]]


def added_columns(chain: Chain, kind: Kind) -> list[Added]:
    added: dict[str, Added] = {}
    for place, step in enumerate(chain.edges):
        label = step.labels and (step.labels.nodes if kind is Kind.NODE else step.labels.edges)
        if label:
            role = IdTag.LABEL if kind is Kind.NODE else IdTag.EDGE
            added.setdefault(label, Added(label, True, [])).facts.append((role, place))
    if kind is Kind.NODE:
        named = [
            (step.name, [(IdTag.NODE, 2 * place), (IdTag.MATCH, 2 * place)])
            for place, step in enumerate(chain.nodes)
        ]
    else:
        named = [(step.name, [(IdTag.EDGE, place)]) for place, step in enumerate(chain.edges)]
    return list(
        (added | {name: Added(name, False, facts) for name, facts in named if name}).values()
    )


def arranged(own: dict[str, T], added: dict[str, T], kind: Kind) -> dict[str, T]:
    """Added columns come first, after a node's key, and replace any of the same name."""
    key = dict(list(own.items())[: kind is Kind.NODE])
    return key | added | {name: value for name, value in own.items() if name not in added}
