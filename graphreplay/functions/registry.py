"""All functions by name, and the binding of calls to them.

A call with an argument that has no static type is bound when it runs, to the types of its values.
"""

from __future__ import annotations

from collections.abc import Sequence
from functools import cache, lru_cache
from itertools import count

from graphreplay.common import types
from graphreplay.common.errors import Span
from graphreplay.common.types import DYNAMIC, FLOAT, NULL, DecimalType, Form, ListOf, Record, Type
from graphreplay.functions import (
    conversions,
    lists,
    numbers,
    operators,
    regex,
    spatial,
    text,
    value_types,
    vectors,
)
from graphreplay.functions.casts import coerced
from graphreplay.functions.overloads import CallSite, Function, Overload, accepts, described
from graphreplay.functions.temporal import components, construction, durations
from graphreplay.plan.expressions import Call, Const, Expr, NewVar, Null, Op, Var
from graphreplay.plan.tracing import satisfies

CATEGORIES: dict[str, Sequence[Function]] = {
    "List": lists.FUNCTIONS,
    "Numeric": numbers.FUNCTIONS,
    "Scalar": (*conversions.FUNCTIONS, *value_types.FUNCTIONS),
    "Spatial": spatial.FUNCTIONS,
    "String": text.FUNCTIONS,
    "Temporal": (*construction.FUNCTIONS, *durations.FUNCTIONS),
    "Vector": vectors.FUNCTIONS,
}
_NAMED = {function.name.lower(): function for own in CATEGORIES.values() for function in own}
_OPERATORS: dict[str, Function] = {
    f.name: f for module in (operators, regex) for f in module.FUNCTIONS
}

NAMES = frozenset(_NAMED)
"""In lower case."""
SPELLINGS = tuple(function.name for function in _NAMED.values())
EMPTY_MAP = Record(Form.MAP, ())
"""Kernels have no such record, but functions take it for a map."""


def bind(name: str, args: Sequence[Expr], span: Span | None, new_var: NewVar) -> Expr:
    """A call of one of NAMES, of an operator, or of a `.component` of a time."""
    function = _find(name)
    site = CallSite(function.name, span, new_var)
    _check_count(function, site, len(args))
    if function.takes_anything:
        return _resolved(function, site, args)
    if any(arg.type is NULL for arg in args):
        return Null()
    args = [*map(_as_argument, args)]
    if any(arg.type is DYNAMIC for arg in args):
        return _deferred(name)(*args)
    return _resolved(function, site, args)


def _as_argument(arg: Expr) -> Expr:
    if isinstance(arg, Const) and satisfies(arg, lambda value: value == {}):
        return Const({}, EMPTY_MAP)
    return Call(Op.CAST, (arg,), DYNAMIC) if types.has_form(arg.type, Form.PROPERTIES) else arg


def is_deferred(overload: Overload) -> bool:
    return overload.python is bound_to


@lru_cache(maxsize=1024)
def bound_to(name: str, given: tuple[Type, ...]) -> Expr:
    """A call whose arguments are the columns numbered from zero."""
    function, numbers = _find(name), count(len(given))
    site = CallSite(function.name, None, lambda *about: Var(next(numbers), *about))
    return _resolved(function, site, [Var(*numbered) for numbered in enumerate(given)])


def _find(name: str) -> Function:
    if name.startswith("."):
        return components.function(name[1:])
    return _OPERATORS.get(name) or _NAMED[name.lower()]


@cache
def _deferred(name: str) -> Overload:
    function = _find(name)
    return Overload(function.name, (), function.result, bound_to, raises=True, partial=True)


def _check_count(function: Function, site: CallSite, given: int) -> None:
    if given not in (counts := function.argument_counts):
        wanted = f"{counts[0]}" if len(counts) == 1 else f"{counts[0]} to {counts[-1]}"
        noun = "argument" if wanted == "1" else "arguments"
        raise site.error(f"{function.name}() takes {wanted} {noun}, not {given}")


def _resolved(function: Function, site: CallSite, args: Sequence[Expr]) -> Expr:
    if function.expand and (expanded := function.expand(site, *args)):
        return expanded
    fitting = [overload for overload in function.overloads if len(overload.parameters) == len(args)]
    taken: list[Expr] = []
    for place, arg in enumerate(args):
        exact = [one for one in fitting if accepts(one.parameters[place], arg.type)]
        values = ((one, coerced(arg, one.parameters[place])) for one in exact or fitting)
        first, value = next((pair for pair in values if pair[1]), (None, None))
        if not (first and value):
            raise site.mismatch(_wanted(fitting, place), arg)
        fitting = [one for one in fitting if one.parameters[place] == first.parameters[place]]
        taken.append(value)
    return fitting[0](*taken)


def _wanted(overloads: Sequence[Overload], place: int) -> str:
    parameters = [overload.parameters[place] for overload in overloads]
    kinds = ["a number"] if FLOAT in parameters else []
    covered = (DecimalType, *types.NUMERIC) if kinds else (types.NUMBER,)
    for parameter in parameters:
        if parameter is ListOf or isinstance(parameter, ListOf):
            kinds.append("a list")
        elif isinstance(parameter, types.Simple) and parameter not in (
            *covered,
            types.ANY,
            DYNAMIC,
        ):
            kinds.append("a time" if types.is_temporal(parameter) else described(parameter))
    *others, last = dict.fromkeys(kinds)
    return f"{', '.join(others)} or {last}" if others else last
