"""Deciding what runs where. Nearly every plan is one launch; the rest are cut at host operators."""

from __future__ import annotations

import reprlib
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from itertools import groupby

from graphreplay.common import types
from graphreplay.common.types import DYNAMIC, ListOf, Record
from graphreplay.optimizer.cost_based import optimise
from graphreplay.optimizer.fragments import (
    ROWS,
    Fragment,
    HostOperator,
    PhysicalPlan,
    Placement,
    outer_name,
)
from graphreplay.plan import operators as ops
from graphreplay.plan.analysis import host_reason, is_fixed, outermost, rewrite, walk
from graphreplay.plan.expressions import (
    Adjacent,
    Call,
    Const,
    Expr,
    Field,
    Invoke,
    Named,
    Null,
    Op,
    Param,
    Property,
    Var,
)
from graphreplay.plan.operators import Plan
from graphreplay.storage.statistics import Statistics

_Launcher = Callable[[ops.Output, tuple[Var, ...] | None], Fragment]

_FOLLOWS = "its rows are on the host already"
_ROW = -10
"""The number of the variable that holds one of the host's rows, apart from the binder's."""


def place(
    output: ops.Output, columns: tuple[str, ...], fold: bool, statistics: Statistics | None = None
) -> PhysicalPlan:
    """With `statistics`, the plan of each launch is refined."""
    launcher = partial(_launch, fold=fold, statistics=statistics)
    wanted = ops.needs(replace(output, checks=()), frozenset())
    if not _plan_reason(output.input) and all(var.type is not DYNAMIC for var in wanted):
        launch = launcher(output, None)
        return PhysicalPlan((launch,), output, columns, launch)
    return PhysicalPlan(_cut(ops.chain(output.input)[1:], wanted, launcher), output, columns, None)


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


def _cut(operators: list[Plan], wanted: frozenset[Var], launcher: _Launcher) -> Placement:
    """Once rows are on the host they stay there, until an operator that only kernels have."""
    live = [wanted]
    for operator in reversed(operators):
        live.insert(0, ops.needs(operator, live[0]))
    reasons: list[str | None] = []
    for operator in operators:
        follows = reasons and reasons[-1] and _host_has(operator)
        reasons.append(_reason(operator) or (_FOLLOWS if follows else None))

    steps: list[Fragment | HostOperator] = []
    for on_host, run in groupby(range(len(operators)), lambda n: bool(reasons[n])):
        numbers = list(run)
        first, last = numbers[0], numbers[-1]
        if on_host:
            for n in numbers:
                inner = (
                    _subroute(*sub, launcher) for sub in ops.subplans(operators[n], live[n + 1])
                )
                counts = not _is_free(operators, n)
                steps.append(
                    HostOperator(operators[n], reasons[n] if counts else None, tuple(inner))
                )
        else:
            takes = _in_order(live[first]) if first else None
            plan = ops.linked([*unpacking(takes), *operators[first : last + 1]])
            steps.append(launcher(ops.Output(plan, _in_order(live[last + 1])), takes))
    return tuple(steps)


def _host_has(operator: Plan) -> bool:
    own = [value for _, value in ops.arguments(operator)]
    return isinstance(operator, ops.Relational) and not any(
        isinstance(expr, Adjacent) for expr in walk(own)
    )


def _is_free(operators: list[Plan], number: int) -> bool:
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


def _subroute(plan: Plan, wanted: frozenset[Var], launcher: _Launcher) -> Placement:
    """The host runs a subquery once for each outer row, whose columns it passes as parameters."""
    outer = _in_order(ops.free(plan, wanted))

    def recalled(columns: tuple[Var, ...]) -> list[Plan]:
        values = tuple(Named(outer_name(var), var.type) for var in columns)
        return [ops.Project(ops.Start(), values, columns)] if columns else []

    operators: list[Plan] = []
    for operator in ops.chain(plan):
        operators += [] if isinstance(operator, ops.Start) else [operator]
        if isinstance(operator, ops.Start | ops.Aggregate | ops.Union):
            keys = operator.keys if isinstance(operator, ops.Aggregate) else ()
            operators += recalled(tuple(var for var in outer if var not in keys))
    return _cut(operators, wanted, launcher)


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
        ops.Unwind(start, Named(ROWS, ListOf(record)), row),
        ops.Project(start, fields, columns),
    ]


def _launch(
    plan: ops.Output, takes: tuple[Var, ...] | None, fold: bool, statistics: Statistics | None
) -> Fragment:
    """Lift what is fixed out of a plan. Equal literals get a slot each, or they would be shape."""
    plan = optimise(plan, statistics) if statistics else plan
    slots: list[Expr] = []
    lifted: dict[Expr, Param] = {}

    def lift(expr: Expr) -> Expr | None:
        if isinstance(expr, Null | Var) or not _is_for_the_host(expr, fold):
            return None
        if expr not in lifted:
            slots.append(expr)
            fallible = not isinstance(expr, Const | Named)
            lifted[expr] = Param(len(slots) - 1, expr.type, expr.nullable, fallible, _name(expr))
        return lifted[expr]

    *steps, output = (rewrite(ops.linked([step]), lift) for step in ops.chain(plan)[1:])
    assert isinstance(output, ops.Output)
    return Fragment(replace(output, input=ops.linked(steps)), tuple(slots), takes)


def _is_for_the_host(expr: Expr, fold: bool) -> bool:
    """A fixed value is worked out before the launch, unless each row can do so at no cost."""
    if isinstance(expr, Const | Named):
        return True
    if not is_fixed(expr) or expr.type is DYNAMIC:
        return False
    inside = list(walk(expr))
    if any(e.type is DYNAMIC or (isinstance(e, Invoke) and not e.kernel) for e in inside):
        return not (isinstance(expr, Call) and expr.op in _CHECKS)
    if isinstance(expr, Call) and expr.op in _CONVERSIONS and types.is_nested(expr.type):
        return True
    if any(isinstance(e, Call) and e.op is Op.RANGE for e in inside):
        return False  # kernels make a long range far sooner
    costly = types.is_nested(expr.type) or expr.type is types.STRING or isinstance(expr, Invoke)
    return fold and costly


_CONVERSIONS = (Op.AS_SET, Op.CAST, Op.FLOAT32, Op.FLOAT16)
_CHECKS = (Op.ROW_COUNT, Op.HOP_COUNT, Op.ZERO_OR_ONE)


def _name(expr: Expr) -> str:
    if isinstance(expr, Const):
        return reprlib.repr(expr.value)
    if isinstance(expr, Call) and expr.op in _CONVERSIONS:
        return _name(expr.args[0])
    return f"${expr.name.lstrip(chr(0))}" if isinstance(expr, Named) else "<fixed>"
