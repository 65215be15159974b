"""Keeping a CUDA Graph's conditional nodes out of the way of short queries.

Such a node costs about 5 µs even when it is not taken, and a short query takes none: its sorts fit
in one block, and its searches end before their loops. These nodes cut the end of a Program into
*parts*, which the graph has twice. First comes the *direct way*, which is the parts alone and so
hands over the answer early. Then comes the *detour*, with the nodes between them. A kernel of the
direct way that decides to take a node leaves all later parts to the detour.

A kernel's *gate* says where it stands. Parts are numbered back from the last, which is 1. The gate
is that number on the direct way, its negative in the detour, and zero where a kernel always runs.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from itertools import takewhile
from typing import Any

from graphreplay.codegen.program import If, Kernel, Switch, While


@dataclass(frozen=True, slots=True)
class Placed:
    """What becomes one node of a graph."""

    node: Kernel | If | While | Switch
    conditions: list[Any]
    """Those that it names by number."""
    gate: int = 0


def with_detour(steps: list[Placed]) -> list[Placed]:
    end = list(takewhile(_is_movable, reversed(steps)))[::-1]
    direct, detour = steps[: len(steps) - len(end)], list[Placed]()
    part = 1 + sum(not isinstance(step.node, Kernel) for step in end)
    for step in end:
        if not isinstance(step.node, Kernel):
            detour.append(step)
            part -= 1
            continue
        direct.append(replace(step, gate=part))
        if detour:  # the first part is never left undone
            detour.append(replace(step, gate=-part))
    return direct + detour


def _is_movable(step: Placed) -> bool:
    """The nodes that a short query does not take, and generated kernels, as those heed gates."""
    match step.node:
        case If(is_rare=True) | While(may_overrun=True):
            return True
    return type(step.node) is Kernel
