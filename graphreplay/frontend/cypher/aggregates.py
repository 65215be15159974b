"""Cypher's aggregate functions, as reductions and what is then made of their results."""

from __future__ import annotations

from collections.abc import Sequence

from graphreplay.common import types
from graphreplay.common.decimals import MOST_DIGITS
from graphreplay.common.errors import QueryError
from graphreplay.common.types import DYNAMIC, FLOAT, INTEGER, NULL, NUMBER, DecimalType, Type
from graphreplay.frontend import typing_rules as rules
from graphreplay.frontend.cypher import syntax as s
from graphreplay.plan.analysis import is_volatile
from graphreplay.plan.builder import PlanBuilder
from graphreplay.plan.expressions import Expr, Null, Op, Var, case_when, is_positive
from graphreplay.plan.operators import Reducer, Reduction

_PERCENTILES = (Reducer.PERCENTILE_CONT, Reducer.PERCENTILE_DISC)
_REDUCERS = {r.value: r for r in Reducer if r not in (Reducer.GATHER, Reducer.HASH_SET)}
_SELECTING = (Reducer.MIN, Reducer.MAX, Reducer.COLLECT, Reducer.PERCENTILE_DISC)
ARGUMENT_COUNTS = {name: 1 + (reducer in _PERCENTILES) for name, reducer in _REDUCERS.items()}


def bind(
    builder: PlanBuilder,
    call: s.FunctionCall,
    arguments: Sequence[Expr],
    reductions: dict[Var, Reduction],
) -> Expr:
    """Add what `call` needs to `reductions`, and return its value."""

    def reduced(reduction: Reduction) -> Var:
        result = builder.new_var(*result_type(reduction), call.span.source)
        reductions[result] = reduction
        if reduction.argument and reduction.reducer in _SELECTING:
            builder.widths.bind(result, reduction.argument)
        return result

    def numeric(value: Expr, as_float: bool) -> Expr:
        value = rules.number(builder, value, call.title, call.span)
        if as_float:
            return rules.cast(builder, value, FLOAT)
        return Null(INTEGER) if value.type is NULL else value

    if is_volatile(tuple(arguments)):
        raise QueryError("an aggregate cannot take a value that differs on each call", call.span)
    if call.star:
        return reduced(Reduction(Reducer.COUNT, None))
    argument, reducer = arguments[0], _REDUCERS[call.name]
    if reducer in _PERCENTILES:
        value = numeric(argument, as_float=reducer is Reducer.PERCENTILE_CONT)
        fraction = numeric(arguments[1], as_float=True)
        return reduced(Reduction(reducer, value, call.distinct, fraction=fraction))
    if reducer is Reducer.AVG and _sums_exactly(argument.type):
        total, count = (
            reduced(Reduction(part, argument, call.distinct))
            for part in (Reducer.SUM, Reducer.COUNT)
        )
        mean = rules.arithmetic(builder, Op.DIVIDE, [total, count], call.span)
        return case_when(is_positive(count), mean, Null(mean.type))
    is_summed = reducer in (Reducer.SUM, Reducer.AVG)
    if is_summed and (argument.type is DYNAMIC or _sums_exactly(argument.type)):
        return reduced(Reduction(reducer, argument, call.distinct))
    if is_summed or reducer in (Reducer.STDEV, Reducer.STDEV_P):
        argument = numeric(argument, as_float=not is_summed)
    order = builder.level.order if reducer is Reducer.COLLECT else ()
    return reduced(Reduction(reducer, argument, call.distinct, order))


def _sums_exactly(type_: Type) -> bool:
    return isinstance(type_, DecimalType) or type_ in types.DURATIONS


def result_type(reduction: Reduction) -> tuple[Type, bool]:
    """The type of a reduction's result, and whether it can be null."""
    if reduction.argument is None or reduction.reducer is Reducer.COUNT:
        return INTEGER, False
    type_ = reduction.argument.type
    match reduction.reducer:
        case Reducer.SUM if isinstance(type_, DecimalType):
            return DecimalType(MOST_DIGITS, type_.scale), False
        case Reducer.SUM:  # the sum of no floats is the integer 0
            return NUMBER if type_ is FLOAT else type_, False
        case Reducer.AVG if type_ is DYNAMIC:
            return DYNAMIC, True
        case Reducer.COLLECT | Reducer.GATHER:
            return types.list_of(type_), False
        case Reducer.MIN | Reducer.MAX | Reducer.PERCENTILE_CONT | Reducer.PERCENTILE_DISC:
            return type_, True
    return FLOAT, reduction.reducer is Reducer.AVG
