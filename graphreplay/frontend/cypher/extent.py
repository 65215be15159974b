"""How large a plan has grown, so that binding stops at a limit and not some minutes later."""

from __future__ import annotations

from typing import NamedTuple

from graphreplay.common import limits
from graphreplay.common.errors import Span
from graphreplay.common.types import ListOf, Record, Type
from graphreplay.plan import operators as ops
from graphreplay.plan.analysis import outermost
from graphreplay.plan.expressions import Const, Expr, Null

# Of Python's stack, in the passes that take most.
_FRAMES_FOR_AN_OPERATOR, _FRAMES_FOR_A_LEVEL = 3, 5


class _Size(NamedTuple):
    parts: int
    depth: int


class Extent:
    """A part counts once for each use. `nullIf` and others use an operand twice, and nesting those
    doubles the work of every later pass, although the binder's own objects stay few."""

    def __init__(self) -> None:
        self.parts = self._operators = self._depth = 0
        self._sizes: dict[int, tuple[Expr | Type, _Size]] = {}
        """By identity, as hashing takes as long as a pass. Holding each keeps its identity."""

    def add_operators(self, plan: ops.Plan, after: ops.Plan) -> None:
        while plan is not after and not isinstance(plan, ops.Start):
            self._operators, plan = self._operators + 1, plan.input
        limits.OPERATORS.check(self._operators)
        self._make_room()

    def add_parts(self, count: int, span: Span | None = None) -> None:
        self.parts = limits.PARTS.check(self.parts + count, span)

    def add_expression(self, expr: Expr, before: int, span: Span) -> None:
        """Its operands have been added already, since `parts` was `before`."""
        if isinstance(expr.type, ListOf | Record):
            type_ = self._size(expr.type)
            limits.TYPE_PARTS.check(type_.parts, span)
            limits.TYPE_NESTING.check(type_.depth - 1, span)
            limits.descend(type_.depth - 1)
        if not isinstance(expr, Const | Null):
            size = self._size(expr)
            self.add_parts(max(0, before + size.parts - self.parts), span)
            self._depth = max(self._depth, size.depth)
            self._make_room()

    def _make_room(self) -> None:
        frames = _FRAMES_FOR_AN_OPERATOR * self._operators + _FRAMES_FOR_A_LEVEL * self._depth
        limits.make_room(frames)

    def _size(self, node: Expr | Type) -> _Size:
        if known := self._sizes.get(id(node)):
            return known[1]
        inside = [node.item] if isinstance(node, ListOf) else getattr(node, "fields", None)
        parts = depth = 0
        for size in map(self._size, inside or outermost(node)):
            parts, depth = parts + size.parts, max(depth, size.depth)
        self._sizes[id(node)] = node, (size := _Size(parts + 1, depth + 1))
        return size
