"""A scan's vectorised filter, as bits for many rows at once. `vectorised_filters.h` has the loops."""

from __future__ import annotations

from graphreplay.codegen.expressions import column_of, evaluate, formula
from graphreplay.codegen.pipeline import PipelineStage
from graphreplay.codegen.rows import Value
from graphreplay.codegen.stream import Stream
from graphreplay.plan.expressions import Call, Expr, Op, Property, Var

_JOINS = {Op.AND: " & ", Op.OR: " | "}


def add_vectorised_filter(scan: Stream, vectorised_filter: Expr, values: dict[Var, Value]) -> None:
    """`values` are those of the row that the scan extends."""
    scan.builder.headers["vectorised_filters"] = None
    stream = Stream(scan.builder, PipelineStage("", wide=False))
    stream.enter_scope(values)
    stream.emit(f"return {_bits(stream, vectorised_filter)};")
    scan.stage.vectorised_filter = [*stream.stage.before, *stream.stage.body]


def _bits(stream: Stream, vectorised_filter: Expr, negation: str = "") -> str:
    assert isinstance(vectorised_filter, Call)
    if vectorised_filter.op in _JOINS:
        return f"({_JOINS[vectorised_filter.op].join(_bits(stream, arg) for arg in vectorised_filter.args)})"
    if vectorised_filter.op is Op.NOT:
        return _bits(stream, vectorised_filter.args[0], "!")
    (own,) = (arg for arg in vectorised_filter.args if isinstance(arg, Property))
    args = ["value" if arg is own else evaluate(stream, arg).code for arg in vectorised_filter.args]
    test = f"[&](auto value) {{ return {negation}{formula(stream, vectorised_filter, args)}; }}"
    return f"passing({column_of(stream, own, 'entity(from.table, at)')}, at, {test})"
