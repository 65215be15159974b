"""Cypher's functions by name, and the types of their results."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from graphreplay.cypher import syntax as s
from graphreplay.cypher import typing_rules as rules
from graphreplay.cypher.context import Context, mismatch
from graphreplay.errors import QueryError, Span, UnsupportedError, suggestion
from graphreplay.plan.expressions import Call, Expr, Null, Op
from graphreplay.plan.operators import Reducer, Reduction
from graphreplay.storage import types
from graphreplay.storage.types import FLOAT, INTEGER, NULL, NUMBER, ListOf, Type

_REDUCERS = {reducer.value: reducer for reducer in Reducer}
_AGGREGATES_NOT_YET = {"collect", "percentilecont", "percentiledisc", "stdev", "stdevp"}
_NOT_YET = """
    acos asin atan atan2 btrim ceil char_length character_length cos cot date datetime degrees
    duration e elementid endnode exists exp floor haversin head id isempty isnan keys labels last
    left localdatetime localtime log log10 lower ltrim nodes normalize nullif pi point properties
    radians rand randomuuid range relationships replace reverse right round rtrim sign sin split
    sqrt startnode substring tail tan time timestamp toboolean tobooleanlist tobooleanornull
    tofloat tofloatlist tofloatornull tointeger tointegerlist tointegerornull tolower tostring
    tostringlist tostringornull toupper trim type upper valuetype
"""


def is_aggregate(node: s.Syntax) -> bool:
    return isinstance(node, s.Function) and (
        node.name in _REDUCERS or node.name in _AGGREGATES_NOT_YET
    )


def check_call(call: s.Function) -> None:
    """Refuse a call whose name or form is wrong, whatever its arguments are."""
    name = call.name
    if name not in _SCALARS and name not in _REDUCERS:
        missing = [*_NOT_YET.split(), *_AGGREGATES_NOT_YET]
        if name in missing or "." in name:
            raise UnsupportedError(f"the function {name}() is not supported yet", call.span)
        hint = suggestion(name, [*missing, *_SCALARS, *_REDUCERS])
        raise QueryError(f"there is no function {name}()", call.span, hint)
    if call.distinct and name in _SCALARS:
        raise QueryError(f"DISTINCT belongs in an aggregate, and {name}() is not one", call.span)
    given = len(call.arguments) + call.star
    if given != 1 and not (name == "coalesce" and given):
        raise QueryError(f"{name}() cannot take {given} arguments", call.span)


def scalar(context: Context, call: s.Function, arguments: Sequence[Expr]) -> Expr:
    if all(argument.type is NULL for argument in arguments):
        return Null()
    return _SCALARS[call.name](context, arguments, call.span)


def reduction(context: Context, call: s.Function, argument: Expr | None) -> Reduction:
    reducer = _REDUCERS[call.name]
    if argument and (reducer is not Reducer.COUNT or call.distinct):
        rules.computable(argument, call.span)
    if argument and reducer in (Reducer.SUM, Reducer.AVG):
        argument = rules.number(context, argument, f"{call.name}()", call.span)
        argument = Null(INTEGER) if argument.type is NULL else argument
    return Reduction(reducer, argument, call.distinct)


def result_type(reduction: Reduction) -> tuple[Type, bool]:
    """The type of an aggregate, and whether it can be null."""
    if reduction.argument is None or reduction.reducer is Reducer.COUNT:
        return INTEGER, False
    if reduction.reducer is Reducer.SUM:
        # The sum of no floats is the integer 0.
        return INTEGER if reduction.argument.type is INTEGER else NUMBER, False
    return FLOAT if reduction.reducer is Reducer.AVG else reduction.argument.type, True


def _abs(context: Context, arguments: Sequence[Expr], span: Span) -> Expr:
    return rules.arithmetic(context, Op.ABS, arguments, span)


def _coalesce(context: Context, arguments: Sequence[Expr], span: Span) -> Expr:
    choices = rules.common(context, arguments, span)
    return Call(Op.COALESCE, tuple(choices), choices[0].type)


def _length(context: Context, arguments: Sequence[Expr], span: Span) -> Expr:
    (path,) = arguments
    if path.type is not types.PATH:
        raise mismatch("length()", "a path", path.type, span)
    return Call(Op.CAST, (path,), INTEGER)


def _size(context: Context, arguments: Sequence[Expr], span: Span) -> Expr:
    (value,) = arguments
    if value.type is types.HOPS:
        return Call(Op.CAST, (value,), INTEGER)
    if value.type is types.ANY:
        value = rules.cast(context, value, types.STRING, span)
    if isinstance(value.type, types.Carried):
        rules.computable(value, span)
    if value.type is not types.STRING and not isinstance(value.type, ListOf):
        raise mismatch("size()", "a list or a string", value.type, span)
    return Call(Op.SIZE, (value,), INTEGER)


_SCALARS: dict[str, Callable[[Context, Sequence[Expr], Span], Expr]] = {
    "abs": _abs,
    "coalesce": _coalesce,
    "length": _length,
    "size": _size,
}
