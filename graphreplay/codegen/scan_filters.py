"""A scan's comparisons for many rows at once: by a block's bounds, and for 64 values in a row."""

from __future__ import annotations

from collections.abc import Callable

from graphreplay.codegen.cpp import Value
from graphreplay.codegen.expressions import column_of, described_column, evaluate, formula
from graphreplay.codegen.lookups import passing_codes
from graphreplay.codegen.pipeline import PipelineStage, Stream
from graphreplay.common.types import Entity
from graphreplay.plan.expressions import Call, Expr, Op, Property, Var
from graphreplay.storage.descriptors import ZoneMaps

_BITWISE = {Op.AND: " & ", Op.OR: " | "}
_SCANNED = "entity(from.table, at)"


def add_vectorised_filter(scan: Stream, vectorised_filter: Expr, values: dict[Var, Value]) -> None:
    """`values` are those of the row that the scan extends."""
    scan.builder.headers["vectorised_filters"] = None
    stream = Stream(scan.builder, PipelineStage("", wide=False))
    stream.emit("if (count < 64) return (1ull << count) - 1;")
    stream.enter_scope(values)
    stream.emit(f"return (u64){_combined(stream, vectorised_filter, _mask)};")
    scan.stage.vectorised_filter = [*stream.stage.before, *stream.stage.body]


def block_may_pass(stream: Stream, block_filter: Expr) -> str:
    """C++ for whether the block `at` may have a row that passes."""
    return _combined(stream, block_filter, _within_bounds)


def _combined(stream: Stream, predicate: Expr, leaf: Callable[[Stream, Call, str], str]) -> str:
    assert isinstance(predicate, Call)
    if predicate.op in _BITWISE:
        parts = (_combined(stream, arg, leaf) for arg in predicate.args)
        return f"({_BITWISE[predicate.op].join(parts)})"
    comparison, negation = (predicate.args[0], "!") if predicate.op is Op.NOT else (predicate, "")
    assert isinstance(comparison, Call)
    return leaf(stream, comparison, negation)


def _sides(stream: Stream, comparison: Call) -> tuple[Property, str, Callable[[str], str]]:
    """The property, the other operand, and the comparison for a given value of the first."""
    (own,) = (arg for arg in comparison.args if isinstance(arg, Property))
    (other,) = (evaluate(stream, arg).code for arg in comparison.args if arg is not own)

    def test(value: str) -> str:
        return formula(stream, comparison, [value if x is own else other for x in comparison.args])

    return own, other, test


def _mask(stream: Stream, comparison: Call, negation: str) -> str:
    if comparison.op is Op.BY_CODE:
        dictionary, passing = passing_codes(stream.builder, comparison, _SCANNED, evaluate)
        return f"match_mask({dictionary}, {passing}, at)"
    own, _, test = _sides(stream, comparison)
    passes = f"[&](auto value) {{ return {negation}{test('value')}; }}"
    return f"match_mask({column_of(stream, own, _SCANNED)}, at, {passes})"


def _within_bounds(stream: Stream, comparison: Call, negation: str) -> str:
    own, other, test = _sides(stream, comparison)
    assert isinstance(own.entity.type, Entity)
    passes = f"{negation}{test('low')} || {negation}{test('high')}"
    if comparison.op is Op.EQUAL and not negation:
        passes = f"low <= {other} && {other} <= high"
    described = ZoneMaps(own.entity.type, own.name, own.type)
    zone_map = described_column(stream, described, _SCANNED, "ZoneMap")
    return f"{zone_map}.may_pass(at, [&](auto low, auto high) {{ return {passes}; }})"
