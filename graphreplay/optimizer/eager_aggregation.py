"""Eager aggregation: where rows are only counted, one with a multiplicity stands for many."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import replace
from enum import Enum, auto

from graphreplay.common.decimals import MOST_IN_ONE_WORD
from graphreplay.common.types import BOOLEAN, FLOAT, INTEGER, DecimalType
from graphreplay.plan import operators as ops
from graphreplay.plan import physical, tree
from graphreplay.plan.analysis import is_volatile, reads
from graphreplay.plan.expressions import (
    Call,
    Const,
    Expr,
    NewVar,
    Null,
    Op,
    Property,
    Var,
    case_when,
    is_positive,
    is_present,
)
from graphreplay.plan.operators import Plan, Reducer, Reduction

_ROW_BY_ROW = (ops.Match, ops.Unwind, ops.Filter, ops.Project, ops.Apply, physical.Multiplicity)
_EXTREMES = (Reducer.MIN, Reducer.MAX)


class Duplicates(Enum):
    """What the rest of a plan makes of two rows that agree in all that it reads."""

    KEPT = auto()
    COUNTED = auto()
    IGNORED = auto()


def duplicate_handling(operators: Sequence[Plan]) -> list[Duplicates]:
    """For each operator, what later ones do with duplicates among the rows that it gives."""
    handlings, handling = [], Duplicates.KEPT
    for operator in reversed(operators):
        handlings.append(handling)
        if not is_row_by_row(operator):
            handling = _handling_in(operator)
    return handlings[::-1]


def is_row_by_row(operator: Plan) -> bool:
    """Whether what it gives for one row of a logical plan does not depend on the others."""
    return isinstance(operator, _ROW_BY_ROW) and not is_volatile(tree.operands(operator))


def _handling_in(operator: Plan) -> Duplicates:
    if isinstance(operator, ops.Distinct):
        return Duplicates.IGNORED
    if not isinstance(operator, ops.Aggregate) or is_volatile(tree.operands(operator)):
        return Duplicates.KEPT
    sensitive = [r for r in operator.reductions if not r.distinct and r.reducer not in _EXTREMES]
    if not sensitive:
        return Duplicates.IGNORED
    can_scale = all(r.reducer is Reducer.COUNT or takes_a_multiplicity(r) for r in sensitive)
    return Duplicates.COUNTED if can_scale else Duplicates.KEPT


def takes_a_multiplicity(reduction: Reduction) -> bool:
    type_ = reduction.argument and reduction.argument.type
    is_short = isinstance(type_, DecimalType) and type_.precision <= MOST_IN_ONE_WORD
    is_summed = reduction.reducer in (Reducer.SUM, Reducer.AVG) and not reduction.distinct
    return is_summed and (is_short or type_ in (INTEGER, FLOAT))


def count_optional_rows(plan: Plan, wanted: frozenset[Var], new_var: NewVar) -> Plan | None:
    """Count the rows of an OPTIONAL MATCH if an aggregate asks no more than whether it matched."""
    if not isinstance(plan, ops.Aggregate) or _handling_in(plan) is Duplicates.KEPT:
        return None
    operators, read = tree.chain(plan)[1:-1], reads(plan.keys)
    for position, operator in reversed(list(enumerate(operators))):
        if not is_row_by_row(operator):
            return None
        if (
            isinstance(operator, ops.Apply)
            and operator.optional
            and not read & tree.binds(operator)
        ):
            pairs = zip(operator.values, operator.results, strict=True)
            non_null = {result for value, result in pairs if not value.nullable}
            matched = new_var(BOOLEAN, True, "matched")
            reductions = tuple(_on_marker(r, non_null, matched) for r in plan.reductions)
            if not reads(reductions) & tree.binds(operator):
                operators[position : position + 1] = _counted(operator, matched, new_var)
                return tree.linked([*operators, replace(plan, reductions=reductions)])
        read |= reads(tree.operands(operator))
    return None


def _on_marker(reduction: Reduction, non_null: set[Var], matched: Var) -> Reduction:
    """The columns in `non_null` are null just where `matched` is."""
    counted = reduction.argument
    if isinstance(counted, Property) and counted.is_key:
        counted = counted.entity
    is_count = reduction.reducer is Reducer.COUNT and not reduction.distinct
    return replace(reduction, argument=matched) if is_count and counted in non_null else reduction


def _counted(optional: ops.Apply, matched: Var, new_var: NewVar) -> list[Plan]:
    inside, rows = new_var(INTEGER, False, "rows"), new_var(INTEGER, False, "rows")
    counting = ops.Aggregate(optional.inner, (), (Reduction(Reducer.COUNT, None),), (inside,))

    start = ops.Start()
    return [
        ops.Apply(start, counting, False, (inside,), (rows,)),
        ops.Project(
            start, (case_when(is_positive(rows), Const(True, BOOLEAN), Null(BOOLEAN)),), (matched,)
        ),
        physical.Multiplicity(start, case_when(is_positive(rows), rows, Const(1, INTEGER))),
    ]


def apply_multiplicities(operators: Iterable[Plan], new_var: NewVar) -> tuple[Plan, Var | None]:
    """Links `operators`, with a column in place of each Multiplicity, which aggregates then read.

    Also gives the column with how many rows each of the last stands for. It is never zero.
    """
    done: list[Plan] = []
    multiplicity: Var | None = None
    for operator in operators:
        factor: Expr | None = None
        match operator:
            case physical.Multiplicity():
                factor = operator.factor
            case physical.HashJoin():
                other, carried = apply_multiplicities(tree.chain(operator.other)[1:], new_var)
                columns = (*operator.columns, carried) if carried else operator.columns
                done.append(replace(operator, other=other, columns=columns))
                factor = carried
            case ops.Aggregate() if multiplicity:
                reductions = (_scaled(each, multiplicity) for each in operator.reductions)
                done.append(replace(operator, reductions=tuple(reductions)))
            case _:
                done.append(operator)
        if isinstance(operator, ops.Aggregate | ops.Distinct):
            multiplicity = None
        if isinstance(factor, Var) and not multiplicity:
            multiplicity = factor
        elif factor:
            product = Call(Op.MULTIPLY, (multiplicity, factor), INTEGER) if multiplicity else factor
            multiplicity = new_var(INTEGER, False, "multiplicity")
            done.append(ops.Project(ops.Start(), (product,), (multiplicity,)))
    return tree.linked(done), multiplicity


def _scaled(reduction: Reduction, multiplicity: Var) -> Reduction:
    if takes_a_multiplicity(reduction):
        return replace(reduction, multiplicity=multiplicity)
    if reduction.reducer is not Reducer.COUNT or reduction.distinct:
        return reduction
    if reduction.argument is None:
        return Reduction(Reducer.SUM, multiplicity)
    counted = case_when(is_present(reduction.argument), multiplicity, Const(0, INTEGER))
    return Reduction(Reducer.SUM, counted)
