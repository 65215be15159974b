"""String functions, and `=~`."""

from __future__ import annotations

from functools import partial

from graphreplay.common.errors import QueryError
from graphreplay.common.types import ANY, BOOLEAN, DYNAMIC, INTEGER, NULL, STRING, ListOf, Type
from graphreplay.functions import regex
from graphreplay.functions.signatures.calls import BoundCall, Function, invoke, on_host
from graphreplay.plan.analysis import is_fixed
from graphreplay.plan.expressions import Const, Expr, Invoke, Null

_TRIMMED_ENDS = {"trim": "true, true", "ltrim": "true, false", "rtrim": "false, true"}


def _of_strings(
    function: str, type_: Type, kernel: str, header: str | None, site: BoundCall
) -> Expr:
    return invoke(function, tuple(map(site.as_string, site.args)), type_, kernel, header)


def _trim(function: str, site: BoundCall) -> Expr:
    which = "texts::Spaces()" if len(site.args) == 1 else "texts::Among{{{1}}}"
    kernel = f"texts::trimmed(cancel_check, {{0}}, {_TRIMMED_ENDS[function]}, {which})"
    return _of_strings(function, STRING, kernel, "texts", site)


def _part(site: BoundCall) -> Expr:
    text, *counts = site.args
    args = (site.as_string(text), *map(site.as_integer, counts))
    places = ", ".join(f"{{{place}}}" for place in range(len(args)))
    return invoke(
        site.name, args, STRING, f"texts::{site.name}(cancel_check, fail, {places})", "texts"
    )


def _split(site: BoundCall) -> Expr:
    text, delimiter = site.args
    if delimiter.type in (ListOf(STRING), ListOf(ANY), ListOf(NULL)):
        return on_host("split", (site.as_string(text), delimiter), ListOf(STRING))
    return _of_strings("split", ListOf(STRING), "texts::split({heap}, {0}, {1})", "texts", site)


def _reverse(site: BoundCall) -> Expr:
    if site.args[0].type is DYNAMIC:
        return on_host("reverse", site.args, DYNAMIC)
    if site.args[0].type not in (STRING, ANY):
        raise site.mismatch("a string or a list", site.args[0])
    return _of_strings("reverse", STRING, "texts::reversed({heap}, {0})", "texts", site)


def match(site: BoundCall, in_kernels: bool) -> Expr:
    """Like STARTS WITH, `=~` is null unless both sides are strings."""
    text, pattern = site.args
    if not {text.type, pattern.type} <= {STRING, ANY, DYNAMIC}:
        return Null(BOOLEAN)
    if isinstance(pattern, Const) and isinstance(pattern.value, str):
        try:
            in_kernels &= regex.automaton(pattern.value) is not None
        except QueryError as error:
            raise type(error)(str(error), site.span) from None
    if not (in_kernels and pattern.type is STRING and is_fixed(pattern)):
        return on_host("=~", site.args, BOOLEAN)
    return accepts(text, Invoke("automaton", (pattern,), ListOf(INTEGER)))


def accepts(text: Expr, table: Expr) -> Expr:
    """Whether the automaton in `table` matches."""
    kernel = "regex::accepts(cancel_check, {1}, {0})"
    return invoke("=~ automaton", (text, table), BOOLEAN, kernel, "regex", text.type is ANY)


_lower = partial(_of_strings, "toLower", STRING, "casing::lower({heap}, {0})", "casing")
_upper = partial(_of_strings, "toUpper", STRING, "casing::upper({heap}, {0})", "casing")
_length = partial(_of_strings, "char_length", INTEGER, "size_of(cancel_check, {0})", None)
_replace = partial(
    _of_strings, "replace", STRING, "texts::replaced({heap}, {0}, {1}, {2})", "texts"
)

FUNCTIONS = (
    *(Function(name, _lower) for name in ("toLower", "lower")),
    *(Function(name, _upper) for name in ("toUpper", "upper")),
    *(Function(name, _length) for name in ("char_length", "character_length")),
    *(Function(name, partial(_trim, name), 1, 2) for name in _TRIMMED_ENDS),
    Function("btrim", partial(_trim, "trim"), 1, 2),
    Function("left", _part, 2, 2),
    Function("right", _part, 2, 2),
    Function("substring", _part, 2, 3),
    Function("replace", _replace, 3, 3),
    Function("split", _split, 2, 2),
    Function("reverse", _reverse),
    Function("randomUUID", lambda _: on_host("randomUUID", (), STRING, volatile=True), 0, 0),
)
