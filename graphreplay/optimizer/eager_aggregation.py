"""Where rows are only counted, one row with a weight can stand for many that are alike."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from enum import Enum, auto

from graphreplay.common.types import BOOLEAN, INTEGER
from graphreplay.plan import operators as ops
from graphreplay.plan.analysis import is_volatile, reads
from graphreplay.plan.expressions import Call, Const, Expr, NewVar, Null, Op, Property, Var, test
from graphreplay.plan.operators import Plan, Reducer, Reduction

_ROW_BY_ROW = (
    *(ops.Scan, ops.NodeKeySeek, ops.Unwind, ops.Expand, ops.ExpandInto, ops.VarLengthExpand),
    *(ops.Filter, ops.Project, ops.Apply, ops.Probe, ops.Multiplicity),
)


class Repeats(Enum):
    """What the rest of a plan makes of two rows that agree in all that it reads."""

    KEPT = auto()
    COUNTED = auto()
    IGNORED = auto()


def weighable(operators: Sequence[Plan]) -> list[Repeats]:
    """For each operator, what becomes of the repeats among the rows that it gives."""
    fates, fate = [], Repeats.KEPT
    for operator in reversed(operators):
        fates.append(fate)
        if not _is_row_by_row(operator):
            fate = _fate_in(operator)
    return fates[::-1]


def _is_row_by_row(operator: Plan) -> bool:
    return isinstance(operator, _ROW_BY_ROW) and not is_volatile(_own(operator))


def _own(operator: Plan) -> list[object]:
    return [value for _, value in ops.arguments(operator)]


def _fate_in(operator: Plan) -> Repeats:
    if isinstance(operator, ops.Distinct):
        return Repeats.IGNORED
    if not isinstance(operator, ops.Aggregate) or is_volatile(_own(operator)):
        return Repeats.KEPT
    minding = {r.reducer for r in operator.reductions if not r.distinct} - {
        Reducer.MIN,
        Reducer.MAX,
    }
    if not minding:
        return Repeats.IGNORED
    return Repeats.COUNTED if minding == {Reducer.COUNT} else Repeats.KEPT


def count_optional_rows(plan: Plan, wanted: frozenset[Var], new_var: NewVar) -> Plan | None:
    """Count the rows of an OPTIONAL MATCH if an aggregate asks no more than whether it matched."""
    if not isinstance(plan, ops.Aggregate) or _fate_in(plan) is Repeats.KEPT:
        return None
    operators, read = ops.chain(plan)[1:-1], reads(plan.keys)
    for place, operator in reversed(list(enumerate(operators))):
        if not _is_row_by_row(operator):
            return None
        if isinstance(operator, ops.Apply) and operator.optional and not read & ops.binds(operator):
            pairs = zip(operator.values, operator.results, strict=True)
            certain = {result for value, result in pairs if not value.nullable}
            matched = new_var(BOOLEAN, True, "matched")
            reductions = tuple(_on_marker(r, certain, matched) for r in plan.reductions)
            if not reads(reductions) & ops.binds(operator):
                operators[place : place + 1] = _counted(operator, matched, new_var)
                return ops.linked([*operators, replace(plan, reductions=reductions)])
        read |= reads(_own(operator))
    return None


def _on_marker(reduction: Reduction, certain: set[Var], matched: Var) -> Reduction:
    """The columns in `certain` are null just where `matched` is."""
    counted = reduction.argument
    if isinstance(counted, Property) and counted.is_key:
        counted = counted.entity
    is_count = reduction.reducer is Reducer.COUNT and not reduction.distinct
    return replace(reduction, argument=matched) if is_count and counted in certain else reduction


def _counted(optional: ops.Apply, matched: Var, new_var: NewVar) -> list[Plan]:
    inside, rows = new_var(INTEGER, False, "rows"), new_var(INTEGER, False, "rows")
    counting = ops.Aggregate(optional.inner, (), (Reduction(Reducer.COUNT, None),), (inside,))

    def if_any(value: Expr, otherwise: Expr) -> Expr:
        return Call(Op.CASE, (test(Op.LESS, Const(0, INTEGER), rows), value, otherwise), value.type)

    start = ops.Start()
    return [
        ops.Apply(start, counting, False, (inside,), (rows,)),
        ops.Project(start, (if_any(Const(True, BOOLEAN), Null(BOOLEAN)),), (matched,)),
        ops.Multiplicity(start, if_any(rows, Const(1, INTEGER))),
    ]
