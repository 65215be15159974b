"""toInteger, toFloat, toBoolean and toString, with their OrNull and List forms."""

from __future__ import annotations

from dataclasses import dataclass
from functools import partial

from graphreplay.common import types
from graphreplay.common.types import (
    ANY,
    BOOLEAN,
    DYNAMIC,
    FLOAT,
    INTEGER,
    NUMBER,
    STRING,
    Type,
    is_list,
    is_temporal,
)
from graphreplay.functions.signatures.calls import BoundCall, Function, invoke, on_host
from graphreplay.plan.expressions import Expr, Null


@dataclass(frozen=True, slots=True)
class _Conversion:
    type: Type
    wanted: str
    total: dict[Type, str]
    """Kernels that give a value for every argument of a type."""
    checked: tuple[Type, ...] = ()
    """The types for which `kernel` gives a value, null or a fault."""
    kernel: str = ""
    host: tuple[Type, ...] = ()
    """Reading and writing a float exactly takes arithmetic on very long integers."""


_CONVERSIONS = {
    "toInteger": _Conversion(
        INTEGER,
        "a number, a string or a boolean",
        {BOOLEAN: "(i64)({0})"},
        (FLOAT, STRING, NUMBER, ANY),
        "conversions::to_integer",
    ),
    "toFloat": _Conversion(
        FLOAT,
        "a number or a string",
        {INTEGER: "to_float((i64)({0}))", NUMBER: "to_float({0})"},
        host=(STRING, ANY),
    ),
    "toBoolean": _Conversion(
        BOOLEAN,
        "a boolean, a string or an integer",
        {INTEGER: "(({0}) != 0)"},
        (STRING, NUMBER, ANY),
        "conversions::to_boolean",
    ),
    "toString": _Conversion(
        STRING,
        "a number, a string, a boolean or a time",
        {
            INTEGER: "conversions::integer_text({heap}, {0})",
            BOOLEAN: "conversions::boolean_text({heap}, {0})",
        },
        host=(FLOAT, NUMBER, ANY),
    ),
}


def _convert(conversion: _Conversion, strict: bool, site: BoundCall) -> Expr:
    (value,) = site.args
    type_ = conversion.type
    if value.type is type_:
        return value
    if kernel := conversion.total.get(value.type):
        return invoke(site.name, site.args, type_, kernel, "conversions")
    if value.type in conversion.checked:
        fail = "fail" if strict else "conversions::Quiet()"
        kernel = f"{conversion.kernel}(cancel_check, {fail}, {{0}})"
        return invoke(site.name, site.args, type_, kernel, "conversions", partial=True)
    if value.type in (DYNAMIC, *conversion.host) or (type_ is STRING and is_temporal(value.type)):
        return on_host(site.name, site.args, type_)
    if strict:
        raise site.mismatch(conversion.wanted, value)
    return Null(type_)


def _convert_each(conversion: _Conversion, site: BoundCall) -> Expr:
    (values,) = site.args
    if not is_list(values.type) and values.type is not DYNAMIC:
        raise site.mismatch("a list", values)
    return on_host(site.name, site.args, types.ListOf(conversion.type))


FUNCTIONS = tuple(
    function
    for name, conversion in _CONVERSIONS.items()
    for function in (
        Function(name, partial(_convert, conversion, True)),
        Function(f"{name}OrNull", partial(_convert, conversion, False)),
        Function(f"{name}List", partial(_convert_each, conversion)),
    )
)
