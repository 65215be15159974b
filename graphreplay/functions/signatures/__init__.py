"""The library of scalar functions: their argument types, result types and kernels.

`functions.table` has each of them again in Python, and tests hold the two equal.
"""

from __future__ import annotations

from collections.abc import Sequence

from graphreplay.common.errors import QueryError, Span
from graphreplay.common.types import NULL
from graphreplay.functions.signatures import conversions, numbers, temporal, text
from graphreplay.functions.signatures.calls import BoundCall, Function
from graphreplay.plan.expressions import Expr, Null

_FUNCTIONS: dict[str, Function] = {
    function.name.lower(): function
    for module in (numbers, text, conversions, temporal)
    for function in module.FUNCTIONS
}

NAMES = frozenset(_FUNCTIONS)
"""In lower case."""
OF_NUMBERS = frozenset({"tofloat", *(function.name.lower() for function in numbers.FUNCTIONS)})
SPELLINGS = tuple(function.name for function in _FUNCTIONS.values())
NOT_YET = frozenset({"elementid", "point", "distance", "time", "normalize", "valuetype"})
"""Cypher's functions that are refused."""


def bind_function(name: str, args: Sequence[Expr], span: Span) -> Expr:
    """A call of one of NAMES, of `=~`, of `+ - * /` on temporal values, or of a `.component`.

    "=~host" is `=~` for a pattern that turned out to have no small automaton.
    """
    if function := _FUNCTIONS.get(name):
        _check_count(function, len(args), span)
    if any(arg.type is NULL for arg in args):
        return Null()
    if function:
        return function.bind(BoundCall(function.name, tuple(args), span))
    site = BoundCall(name, tuple(args), span)
    if name in ("=~", "=~host"):
        return text.match(site, in_kernels=name == "=~")
    return temporal.field(site) if name.startswith(".") else temporal.arithmetic(site)


def _check_count(function: Function, given: int, span: Span) -> None:
    least, most = function.min_args, function.max_args
    if not least <= given <= most:
        count = f"{least}" if least == most else f"{least} to {most}"
        noun = "argument" if count == "1" else "arguments"
        raise QueryError(f"{function.name}() takes {count} {noun}, not {given}", span)
