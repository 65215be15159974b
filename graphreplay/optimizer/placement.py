"""Deciding what runs where. Most plans are one fragment; the rest are cut at host operators."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from itertools import groupby

from graphreplay.common import types
from graphreplay.common.types import DYNAMIC, Form, ListOf, Record
from graphreplay.optimizer.fragments import (
    ROWS,
    Fragment,
    HostCause,
    HostOperator,
    Placement,
    outer_name,
)
from graphreplay.plan import operators as ops
from graphreplay.plan import tree
from graphreplay.plan.analysis import host_cause, host_reason, is_fixed, outermost, reads, walk
from graphreplay.plan.expressions import (
    Adjacent,
    Call,
    Expr,
    Field,
    NamedParam,
    Op,
    Property,
    Var,
    in_order,
)
from graphreplay.plan.operators import Plan

_ALREADY_ON_HOST = "its rows are on the host already"
_ROW = -10
"""The number of the variable that holds one of the host's rows, apart from the binder's."""


def place(output: ops.Output) -> Placement:
    whole = _with_property_references(output)
    wanted = tree.needs(replace(whole, checks=()), frozenset())
    if not _plan_cause(whole.input) and all(var.type is not DYNAMIC for var in wanted):
        return (Fragment(whole, is_whole=True),)
    return _fragments(
        tree.chain(output.input)[1:], tree.needs(replace(output, checks=()), frozenset())
    )


def _with_property_references(output: ops.Output) -> ops.Output:
    """A property that kernels cannot hold, and that is only returned, is read with the answer."""
    operators = tree.chain(output.input)[1:]
    renamed: dict[Var, Var] = {}
    for position, operator in enumerate(operators):
        if not isinstance(operator, ops.Project):
            continue
        pairs = dict(zip(operator.results, operator.values, strict=True))
        for result, value in [*pairs.items()]:
            if isinstance(value, Property) and value.type is DYNAMIC:
                later = [tree.operands(step) for step in operators[position + 1 :]]
                if result not in reads(later):
                    type_ = Record(Form.PROPERTY, (value.entity.type,), (value.name,))
                    renamed[result] = replace(result, type=type_, nullable=False)
                    del pairs[result]
                    pairs[renamed[result]] = Call(Op.MAKE, (value.entity,), type_)
        operators[position] = replace(operator, values=(*pairs.values(),), results=(*pairs,))
    columns = tuple(renamed.get(column, column) for column in output.columns)
    return replace(output, input=tree.linked(operators), columns=columns) if renamed else output


def _cause(operator: Plan) -> HostCause | None:
    """What keeps an operator out of kernels, if anything does. They can pass on any column."""
    if isinstance(operator, ops.Apply | ops.Union):
        inner = (plan for plan, _ in tree.subplans(operator, frozenset()))
        return next(filter(None, map(_plan_cause, inner)), None)
    if not isinstance(operator, ops.Relational):
        return None
    used = outermost([value for name, value in tree.arguments(operator) if name != "results"])
    if cause := next(filter(None, map(host_cause, used)), None):
        return HostCause(cause, host_reason(cause) or "")
    for value, is_ordered in _compared(operator):
        maps = (
            part for part in types.parts_of(value.type) if types.has_form(part, Form.PROPERTIES)
        )
        if any(is_ordered or not getattr(part, "has_key", False) for part in maps):
            return HostCause(value, "maps of properties are compared by what they hold")
    return None


def _compared(operator: Plan) -> Iterator[tuple[Expr, bool]]:
    """The values that an operator tells apart, each with whether it orders them too."""
    if isinstance(operator, ops.Sort):
        yield from ((key.value, True) for key in operator.keys)
    if isinstance(operator, ops.Distinct | ops.Aggregate):
        yield from ((key, False) for key in operator.keys)
    for reduction in operator.reductions if isinstance(operator, ops.Aggregate) else ():
        is_ordered = reduction.reducer in (ops.Reducer.MIN, ops.Reducer.MAX)
        if reduction.argument and (is_ordered or reduction.distinct):
            yield reduction.argument, is_ordered


def _plan_cause(plan: Plan) -> HostCause | None:
    return next(filter(None, map(_cause, tree.chain(plan))), None)


def _fragments(operators: list[Plan], wanted: frozenset[Var]) -> Placement:
    """Once rows are on the host they stay there, until an operator that only kernels have."""
    live = tree.wanted_after(operators, wanted)
    causes: list[HostCause | None] = []
    reasons: list[str | None] = []
    for operator in operators:
        own = _cause(operator)
        earlier = causes[-1] if causes and causes[-1] and _host_has(operator) else None
        causes.append(own or earlier)
        reasons.append(own.reason if own else _ALREADY_ON_HOST if earlier else None)

    steps: list[Fragment | HostOperator] = []
    for on_host, run in groupby(range(len(operators)), lambda n: bool(reasons[n])):
        numbers = list(run)
        first, last = numbers[0], numbers[-1]
        if on_host:
            for n in numbers:
                inner = (_inner_placement(*sub) for sub in tree.subplans(operators[n], live[n]))
                is_trivial = _names_constants(operators[: n + 1])
                why = (None, None) if is_trivial else (reasons[n], causes[n])
                steps.append(HostOperator(operators[n], *why, tuple(inner)))
        else:
            takes = in_order(live[first - 1]) if first else None
            plan = tree.linked([*unpacking(takes), *operators[first : last + 1]])
            steps.append(Fragment(ops.Output(plan, in_order(live[last])), takes))
    return tuple(steps)


def _host_has(operator: Plan) -> bool:
    own = tree.operands(operator)
    return isinstance(operator, ops.Relational) and not any(
        isinstance(expr, Adjacent) for expr in walk(own)
    )


def _names_constants(operators: list[Plan]) -> bool:
    return all(isinstance(op, ops.Project) and all(map(is_fixed, op.values)) for op in operators)


def _inner_placement(plan: Plan, wanted: frozenset[Var]) -> Placement:
    """The host runs a subquery once for each outer row, whose columns it passes as parameters."""
    outer = in_order(tree.free(plan, wanted))

    def outer_columns(columns: tuple[Var, ...]) -> list[Plan]:
        values = tuple(NamedParam(outer_name(var), var.type) for var in columns)
        return [ops.Project(ops.Start(), values, columns)] if columns else []

    operators: list[Plan] = []
    for operator in tree.chain(plan):
        operators += [] if isinstance(operator, ops.Start) else [operator]
        if isinstance(operator, ops.Start | ops.Aggregate | ops.Union):
            keys = operator.keys if isinstance(operator, ops.Aggregate) else ()
            operators += outer_columns(tuple(var for var in outer if var not in keys))
    return _fragments(operators, wanted)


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
