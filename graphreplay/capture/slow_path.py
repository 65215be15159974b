"""Keeping a CUDA Graph's conditional nodes out of the way of short queries.

Such a node costs about 5 µs even when it is not taken, and a short query takes none: its sorts fit
in one block, and its searches end before their loops. These nodes cut the end of a Program into
*parts*, which the graph has twice. First comes the fast path, which is the parts alone and so hands
over the answer early. Then comes the slow path, with the nodes between them. A kernel of the fast
path that decides to take a node leaves all later parts to the slow path.

A kernel's *guard* says where it stands. Parts are numbered back from the last, which is 1. The
guard is that number on the fast path, its negative on the slow path, and zero where a kernel always
runs.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from itertools import takewhile
from typing import Any

from graphreplay.codegen.program import If, Kernel, Switch, While


@dataclass(frozen=True, slots=True)
class GraphNode:
    """What becomes one node of a graph."""

    node: Kernel | If | While | Switch
    conditions: list[Any]
    """Those that it names by number."""
    guard: int = 0


def with_slow_path(steps: list[GraphNode]) -> list[GraphNode]:
    end = list(takewhile(_is_movable, reversed(steps)))[::-1]
    fast, slow = steps[: len(steps) - len(end)], list[GraphNode]()
    part = 1 + sum(not isinstance(step.node, Kernel) for step in end)
    for step in end:
        if not isinstance(step.node, Kernel):
            slow.append(step)
            part -= 1
            continue
        fast.append(replace(step, guard=part))
        if slow:  # the first part is never left to the slow path
            slow.append(replace(step, guard=-part))
    return fast + slow


def _is_movable(step: GraphNode) -> bool:
    """The nodes that a short query does not take, and generated kernels, as those heed guards."""
    match step.node:
        case If(is_rare=True) | While(may_overrun=True):
            return True
    return type(step.node) is Kernel
