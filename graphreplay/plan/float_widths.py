"""Comparing floats of 16 and 32 bits, which queries otherwise hold in 64.

As in NumPy and DuckDB, two sides are compared in the widest of the columns that they come from, and
a literal or a parameter has no width of its own. So a float32 that was written as 0.7 equals 0.7.
"""

from __future__ import annotations

from collections.abc import Iterable

from graphreplay.common.types import FLOAT, NULL, NUMBER, Entity, ListOf
from graphreplay.plan import operators as ops
from graphreplay.plan.analysis import is_fixed
from graphreplay.plan.expressions import Call, Expr, Field, Let, Loop, LoopKind, Op, Property, Var
from graphreplay.storage.store import Store

_ROUNDING = {16: Op.FLOAT16, 32: Op.FLOAT32}
_NO_WIDTH, _FULL = 0, 64
_PASS_THE_FIRST = (Op.CAST, Op.NEGATE, Op.ABS, Op.ITEM, Op.SLICE, Op.REVERSE)
_PASS_ANY = (Op.COALESCE, Op.MAKE, Op.CONCATENATE)


class FloatWidths:
    """Follows stored floats through the variables of one plan."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._sources: dict[Var, tuple[Expr, ...]] = {}

    def bind(self, var: Var, *sources: Expr) -> None:
        """Say that a variable takes its values from these expressions, or from their items."""
        self._sources[var] = sources

    def add(self, operator: ops.Plan) -> None:
        match operator:
            case ops.Unwind():
                self.bind(operator.item, operator.items)
            case ops.Project() | ops.Apply() | ops.Union():
                rows = operator.values if isinstance(operator, ops.Union) else [operator.values]
                for result, *values in zip(operator.results, *rows, strict=True):
                    self.bind(result, *values)

    def for_comparing(self, left: Expr, right: Expr) -> tuple[Expr, Expr]:
        """The right side may be a fixed list of what the left is compared with."""
        if not (_has_floats(left) and _has_floats(right)):
            return left, right
        bits = self._widest([left, right])
        return (_rounded(left, bits), _rounded(right, bits)) if bits in _ROUNDING else (left, right)

    def _widest(self, exprs: Iterable[Expr]) -> int:
        pending, seen, bits = list(exprs), set[Var](), _NO_WIDTH
        while pending and bits < _FULL:
            match expr := pending.pop():
                case Var() if expr in self._sources:
                    pending += () if expr in seen else self._sources[expr]
                    seen.add(expr)
                case Property(entity=entity) if isinstance(entity.type, Entity):
                    bits = max(bits, self._store.float_bits(entity.type, expr.name))
                case Call() if expr.op in _PASS_THE_FIRST:
                    pending.append(expr.args[0])
                case Call() if expr.op in _PASS_ANY:
                    pending += expr.args
                case Call(op=Op.CASE):
                    pending += (*expr.args[1::2], expr.args[-1])
                case Let(body=inner) | Loop(kind=LoopKind.LIST, body=inner) | Field(record=inner):
                    pending.append(inner)
                case _ if expr.type is not NULL and not is_fixed(expr):
                    bits = _FULL
        return bits


def _has_floats(expr: Expr) -> bool:
    """Kernels round single floats. Only the host rounds lists, so those must be fixed or stored."""
    if not isinstance(expr.type, ListOf):
        return expr.type is FLOAT
    return expr.type.item in (FLOAT, NUMBER) and (
        isinstance(expr, Property | Var) or is_fixed(expr)
    )


def _rounded(expr: Expr, bits: int) -> Expr:
    """A property is as narrow already, and indexes and vectorised filters must recognise it."""
    is_stored = isinstance(expr, Property) or (isinstance(expr, Var) and expr.type is not FLOAT)
    return expr if is_stored else Call(_ROUNDING[bits], (expr,), expr.type)
