"""How kernels report a subgraph: as rows that each hold the tagged id of a node or an edge.

A tagged id is one integer, made of a tag, a position in the chain and the entity's id. Sorted, they
are in the order in which PyGraphistry returns rows: by step, and in table order within each.
"""

from __future__ import annotations

from enum import IntEnum

import numpy as np
from numpy.typing import NDArray

from graphreplay.common.types import INTEGER
from graphreplay.plan.expressions import Call, Expr, Op, id_of, integer

Integers = NDArray[np.int64]

ENTITY_RANGE = 1 << 48
"""Above every entity, as a graph has at most 2^16 tables of a kind."""
POSITIONS = 1 << 10
ID_COLUMN = "tagged_id"


class IdTag(IntEnum):
    NODE = 0
    """The node is in the subgraph. Its position is 2j if it matches node step j, and 2j + 1 if
    edge step j passes it."""
    EDGE = 1
    """The edge is in the subgraph, by the edge step at its position. It has a hop."""
    MATCH = 2
    """As NODE, except that an output range hides the node unless another id shows it."""
    LABEL = 3
    """The edge step at its position reached the node at its hop."""


def first_id(tag: IdTag, position: int) -> int:
    """The least id with this tag and position."""
    return (tag * POSITIONS + position) * ENTITY_RANGE


def prefix(tag: IdTag, position: int) -> Expr:
    return integer(first_id(tag, position))


def tagged_id(prefix_: Expr, entity: Expr) -> Expr:
    return Call(Op.ADD, (prefix_, id_of(entity)), INTEGER)
