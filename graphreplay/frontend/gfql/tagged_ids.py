"""How kernels report a subgraph: as rows that each state one fact about a node or an edge.

A fact is one integer, made of its role, the step that it concerns and the entity. So sorted facts
are in the order in which PyGraphistry returns rows: by step, and in table order within each.
"""

from __future__ import annotations

from enum import IntEnum

import numpy as np
from numpy.typing import NDArray

from graphreplay.common.types import INTEGER
from graphreplay.plan.expressions import Call, Const, Expr, Op

Integers = NDArray[np.int64]

ENTITIES = 1 << 48
"""Above every entity, as a graph has at most 2^16 tables of a kind."""
PLACES = 1 << 10


class IdTag(IntEnum):
    NODE = 0
    """The node is in the subgraph. Its place is 2j if it matches node step j, and 2j + 1 if edge
    step j passes it."""
    EDGE = 1
    """The edge is in the subgraph, by the edge step in its place. It has a hop."""
    MATCH = 2
    """As NODE, except that an output range hides the node unless another fact shows it."""
    LABEL = 3
    """The edge step in its place reached the node at its hop."""


def code(role: IdTag, place: int) -> int:
    return (role * PLACES + place) * ENTITIES


def fact(role_and_place: Expr, entity: Expr) -> Expr:
    return Call(Op.ADD, (role_and_place, Call(Op.ID, (entity,), INTEGER)), INTEGER)


def coded(role: IdTag, place: int) -> Expr:
    return Const(code(role, place), INTEGER)
