"""A scan's screen, as bits for many rows at once. `screens.h` has the loops."""

from __future__ import annotations

from graphreplay.codegen.expressions import column_of, evaluate, formula
from graphreplay.codegen.pipeline import Stage
from graphreplay.codegen.rows import Value
from graphreplay.codegen.stream import Stream
from graphreplay.plan.expressions import Call, Expr, Op, Property, Var

_JOINS = {Op.AND: " & ", Op.OR: " | "}


def add_screen(scan: Stream, screen: Expr, values: dict[Var, Value]) -> None:
    """`values` are those of the row that the scan extends."""
    scan.builder.headers["screens"] = None
    stream = Stream(scan.builder, Stage("", wide=False))
    stream.enter_scope(values)
    stream.emit(f"return {_bits(stream, screen)};")
    scan.stage.screen = [*stream.stage.before, *stream.stage.body]


def _bits(stream: Stream, screen: Expr, negation: str = "") -> str:
    assert isinstance(screen, Call)
    if screen.op in _JOINS:
        return f"({_JOINS[screen.op].join(_bits(stream, arg) for arg in screen.args)})"
    if screen.op is Op.NOT:
        return _bits(stream, screen.args[0], "!")
    (own,) = (arg for arg in screen.args if isinstance(arg, Property))
    args = ["value" if arg is own else evaluate(stream, arg).code for arg in screen.args]
    test = f"[&](auto value) {{ return {negation}{formula(stream, screen, args)}; }}"
    return f"passing({column_of(stream, own, 'entity(from.table, at)')}, at, {test})"
