"""Numeric functions. All compute on floats."""

from __future__ import annotations

import math

from graphreplay.common.types import BOOLEAN, FLOAT, INTEGER, Type
from graphreplay.functions.signatures.calls import BoundCall, Function, invoke, on_host
from graphreplay.plan.expressions import Const, Expr

_BUILT_IN = ("ceil", "floor", "sqrt", "exp", "log", "log10")
_TRIGONOMETRIC = ("sin", "cos", "tan", "asin", "acos", "atan")
_KERNELS: dict[str, tuple[Type, str]] = {
    **{name: (FLOAT, f"MATH({name})({{0}})") for name in (*_BUILT_IN, *_TRIGONOMETRIC)},
    "cot": (FLOAT, "(1 / MATH(tan)({0}))"),
    "haversin": (FLOAT, "((1 - MATH(cos)({0})) / 2)"),
    "atan2": (FLOAT, "MATH(atan2)({0}, {1})"),
    "degrees": (FLOAT, "numbers::degrees({0})"),
    "radians": (FLOAT, "numbers::radians({0})"),
    "sign": (INTEGER, "numbers::sign({0})"),
    "isNaN": (BOOLEAN, "numbers::not_a_number({0})"),
}


def _of_floats(site: BoundCall) -> Expr:
    type_, kernel = _KERNELS[site.name]
    return invoke(site.name, tuple(map(site.as_float, site.args)), type_, kernel, "numbers")


def _round(site: BoundCall) -> Expr:
    checks = (site.as_float, site.as_integer, site.as_string)
    args = tuple(check(arg) for check, arg in zip(checks, site.args, strict=False))
    if len(args) == 3:
        return on_host("round", args, FLOAT)
    kernel = "numbers::rounded({0})" if len(args) == 1 else "numbers::rounded(fail, {0}, {1})"
    return invoke("round", args, FLOAT, kernel, "numbers")


FUNCTIONS = (
    *(Function(name, _of_floats) for name in _KERNELS if name != "atan2"),
    Function("atan2", _of_floats, 2, 2),
    Function("round", _round, 1, 3),
    Function("pi", lambda _: Const(math.pi, FLOAT), 0, 0),
    Function("e", lambda _: Const(math.e, FLOAT), 0, 0),
    Function("rand", lambda _: on_host("rand", (), FLOAT, volatile=True), 0, 0),
)
