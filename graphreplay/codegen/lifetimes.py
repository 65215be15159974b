"""Whether the lists and strings that a pipeline computes outlast the rows that they are for."""

from __future__ import annotations

from collections.abc import Sequence

from graphreplay.codegen.cpp import ctype
from graphreplay.common import types
from graphreplay.plan import operators as ops
from graphreplay.plan import physical, tree
from graphreplay.plan.analysis import outermost, walk
from graphreplay.plan.expressions import Call, Expr, Invoke


def keeps_heap(operators: Sequence[ops.Plan]) -> bool:
    """The operators end in a sink. A result has a heap of its own, to which it copies."""
    if not isinstance(operators[-1], ops.Aggregate | ops.Output):
        return True
    kept: list[Expr] = []
    for operator in operators:
        if isinstance(operator, ops.Distinct | ops.Aggregate):
            kept += operator.keys
        if isinstance(operator, physical.PathSearch):
            kept += (total.total for total in operator.repetitions[0].totals)
        for reduction in operator.reductions if isinstance(operator, ops.Aggregate) else ():
            is_extreme = reduction.reducer in (ops.Reducer.MIN, ops.Reducer.MAX)
            if is_extreme and reduction.argument and ctype(reduction.argument.type).size > 8:
                return True  # the best so far lies in the heap
            if reduction.distinct or reduction.reducer is not ops.Reducer.COUNT:
                kept += outermost(reduction)
    calls = (e for e in walk([*map(tree.operands, operators)]) if isinstance(e, Call | Invoke))
    has_list = any(isinstance(t, types.ListOf) for x in kept for t in types.parts_of(x.type))
    return has_list or (any(map(_has_text, kept)) and any(map(_has_text, calls)))


def _has_text(value: Expr) -> bool:
    return not {types.STRING, types.ANY}.isdisjoint(types.parts_of(value.type))
