"""Deciding what runs where. Most plans are one fragment; the rest are cut at host operators."""

from __future__ import annotations

from dataclasses import replace
from itertools import groupby

from graphreplay.common import types
from graphreplay.common.types import DYNAMIC, ListOf, Record
from graphreplay.optimizer.fragments import (
    ROWS,
    Fragment,
    HostOperator,
    Placement,
    outer_name,
)
from graphreplay.plan import operators as ops
from graphreplay.plan.analysis import host_reason, is_fixed, outermost, walk
from graphreplay.plan.expressions import (
    Adjacent,
    Field,
    NamedParam,
    Property,
    Var,
)
from graphreplay.plan.operators import Plan

_ALREADY_ON_HOST = "its rows are on the host already"
_ROW = -10
"""The number of the variable that holds one of the host's rows, apart from the binder's."""


def place(output: ops.Output) -> Placement:
    wanted = ops.needs(replace(output, checks=()), frozenset())
    if not _plan_reason(output.input) and all(var.type is not DYNAMIC for var in wanted):
        return (Fragment(output, is_whole=True),)
    return _fragments(ops.chain(output.input)[1:], wanted)


def _reason(operator: Plan) -> str | None:
    """Why an operator cannot run in kernels, if it cannot. They can pass on any column."""
    if isinstance(operator, ops.Apply | ops.Union):
        inner = (plan for plan, _ in ops.subplans(operator, frozenset()))
        return next(filter(None, map(_plan_reason, inner)), None)
    if not isinstance(operator, ops.Relational):
        return None
    used = outermost([value for name, value in ops.arguments(operator) if name != "results"])
    return next(filter(None, map(host_reason, used)), None)


def _plan_reason(plan: Plan) -> str | None:
    return next(filter(None, map(_reason, ops.chain(plan))), None)


def _fragments(operators: list[Plan], wanted: frozenset[Var]) -> Placement:
    """Once rows are on the host they stay there, until an operator that only kernels have."""
    live = ops.wanted_after(operators, wanted)
    reasons: list[str | None] = []
    for operator in operators:
        follows = reasons and reasons[-1] and _host_has(operator)
        reasons.append(_reason(operator) or (_ALREADY_ON_HOST if follows else None))

    steps: list[Fragment | HostOperator] = []
    for on_host, run in groupby(range(len(operators)), lambda n: bool(reasons[n])):
        numbers = list(run)
        first, last = numbers[0], numbers[-1]
        if on_host:
            for n in numbers:
                inner = (_inner_placement(*sub) for sub in ops.subplans(operators[n], live[n]))
                counts = not _is_trivial(operators, n)
                steps.append(
                    HostOperator(operators[n], reasons[n] if counts else None, tuple(inner))
                )
        else:
            takes = _in_order(live[first - 1]) if first else None
            plan = ops.linked([*unpacking(takes), *operators[first : last + 1]])
            steps.append(Fragment(ops.Output(plan, _in_order(live[last])), takes))
    return tuple(steps)


def _host_has(operator: Plan) -> bool:
    own = ops.operands(operator)
    return isinstance(operator, ops.Relational) and not any(
        isinstance(expr, Adjacent) for expr in walk(own)
    )


def _is_trivial(operators: list[Plan], number: int) -> bool:
    """Whether a host operator only names constants at the start, or reads cells at the end."""

    def only(part: list[Plan], cells: bool) -> bool:
        return all(
            isinstance(operator, ops.Project)
            and all(
                is_fixed(value) or (cells and isinstance(value, Property))
                for value in operator.values
            )
            for operator in part
        )

    return only(operators[: number + 1], cells=False) or only(operators[number:], cells=True)


def _inner_placement(plan: Plan, wanted: frozenset[Var]) -> Placement:
    """The host runs a subquery once for each outer row, whose columns it passes as parameters."""
    outer = _in_order(ops.free(plan, wanted))

    def outer_columns(columns: tuple[Var, ...]) -> list[Plan]:
        values = tuple(NamedParam(outer_name(var), var.type) for var in columns)
        return [ops.Project(ops.Start(), values, columns)] if columns else []

    operators: list[Plan] = []
    for operator in ops.chain(plan):
        operators += [] if isinstance(operator, ops.Start) else [operator]
        if isinstance(operator, ops.Start | ops.Aggregate | ops.Union):
            keys = operator.keys if isinstance(operator, ops.Aggregate) else ()
            operators += outer_columns(tuple(var for var in outer if var not in keys))
    return _fragments(operators, wanted)


def _in_order(columns: frozenset[Var]) -> tuple[Var, ...]:
    return tuple(sorted(columns, key=lambda var: var.number))


def unpacking(columns: tuple[Var, ...] | None) -> list[Plan]:
    """The operators that turn the parameter ROWS into rows. Each record ends with a spare field."""
    if columns is None:
        return []
    record = Record(types.Form.LIST, (*(var.type for var in columns), types.NULL))
    row = Var(_ROW, record, name="row")
    fields = tuple(Field(row, n, var.type, var.nullable) for n, var in enumerate(columns))
    start = ops.Start()
    return [
        ops.Unwind(start, NamedParam(ROWS, ListOf(record)), row),
        ops.Project(start, fields, columns),
    ]
