"""Tests that are lookups. Each adds a kernel that fills its table, before the open pipeline."""

from __future__ import annotations

from collections.abc import Callable

from graphreplay.codegen import hash_tables
from graphreplay.codegen.builder import ProgramBuilder, ScratchBuffer
from graphreplay.codegen.cpp import BOOL, Value, ctype, either, untrue
from graphreplay.codegen.pipeline import PipelineStage, Stream
from graphreplay.codegen.program import BufferRole
from graphreplay.common.types import Entity
from graphreplay.plan.analysis import rewrite, walk
from graphreplay.plan.expressions import Call, Expr, Param, Property, Var
from graphreplay.storage.descriptors import Dictionaries

Evaluate = Callable[[Stream, Expr], Value]

_SHORT_LIST = 4
"""A list of up to so many items is searched in turn."""


def by_code(stream: Stream, call: Call, evaluate: Evaluate) -> Value:
    owner = evaluate(stream, _string_in(call).entity)
    dictionary, passing = passing_codes(stream.builder, call, owner.code, evaluate)
    stream.prefetch(
        _string_in(call).entity, lambda e: f"{_dictionary_of(stream.builder, call, e)}, {e}"
    )
    found = f"{dictionary}.passes({passing}, (u32){owner.code})"
    if owner.null != "false":
        found = f"{owner.null} ? {passing}[0] : {found}"
    return Value(stream.define("passes", BOOL, found))


def passing_codes(
    builder: ProgramBuilder, call: Call, entity: str, evaluate: Evaluate
) -> tuple[str, str]:
    """The `Dictionary` of the table of `entity`, and a flag for each entry of all the tables."""
    if call not in builder.passing_codes:
        builder.passing_codes[call] = _test_each_entry(builder, call, evaluate)
    return _dictionary_of(builder, call, entity), f"{builder.passing_codes[call]}.rows"


def _test_each_entry(builder: ProgramBuilder, call: Call, evaluate: Evaluate) -> ScratchBuffer:
    string = _string_in(call)
    dictionaries, count = _dictionaries(builder, string)
    passing = builder.buffer("passing", "the strings that pass a filter", BufferRole.ROWS, BOOL)
    stage = PipelineStage(f"test {string.name}", True, f"{dictionaries}[{count - 1}].end()")
    stage.before.append(f"if (!has_room(run, {passing}, {stage.rows})) return;")
    stream, entry = _before_the_pipeline(builder, stage), Var(-2, string.type, True)
    item = stream.define(string.name, "Item<Str>", f"entry_at({dictionaries}, at)")
    stream.values[entry] = Value(f"{item}.value", f"{item}.null")
    passes = evaluate(stream, rewrite(call.args[0], lambda e: entry if e == string else None))
    stream.emit(f"{passing}.rows[at] = !({untrue(passes)});")
    stream.finish()
    return passing


def _string_in(call: Call) -> Property:
    return next(expr for expr in walk(call) if isinstance(expr, Property))


def _dictionaries(builder: ProgramBuilder, string: Property) -> tuple[str, int]:
    assert isinstance(string.entity.type, Entity)
    described = Dictionaries(string.entity.type, string.name)
    return builder.describe(described, string.name, "Dictionary"), len(described)


def _dictionary_of(builder: ProgramBuilder, call: Call, entity: str) -> str:
    dictionaries, count = _dictionaries(builder, string := _string_in(call))
    assert isinstance(string.entity.type, Entity)
    which = f"table_of({entity}) - {string.entity.type.tables[0]}" if count > 1 else "0"
    return f"{dictionaries}[{which}]"


def in_fixed_list(stream: Stream, call: Call, item: Value, items: Value) -> Value:
    """Each run decides whether the list is long enough to hash, so any length is one shape."""
    builder, type_, slot = stream.builder, call.args[0].type, call.args[1]
    assert isinstance(slot, Param)
    list_, set_ = f"args.parameters.p{slot.slot}.value", f"(i64)&{builder.counter('has_null')}"
    is_long = f"{list_}.size > {_SHORT_LIST}"
    stage = PipelineStage("hash list", True, f"({is_long} ? {list_}.size : 0)")
    filling, member = _before_the_pipeline(builder, stage), f"{list_}.items[at]"
    hash_tables.add_to_set(filling, set_, Value(f"{member}.value", f"{member}.null"), type_)
    filling.finish()

    found = stream.define("found", "Item<bool>", "{}", constant=False)
    with stream.block(f"if ({is_long})"):
        hashed = hash_tables.is_in_set(stream, set_, item, type_)
        stream.emit(f"{found} = {{{hashed.code}, {hashed.null}}};")
    given = f"Item<{ctype(type_)}>{{{item.code}, {item.null}}}"
    stream.emit(f"else {found} = in_list(cancel_check, {given}, {list_});")
    return Value(f"{found}.value", f"({either(items.null, f'{found}.null')})")


def _before_the_pipeline(builder: ProgramBuilder, stage: PipelineStage) -> Stream:
    """Its kernel runs first because it is finished first."""
    stream = Stream(builder, stage)
    with builder.within(builder.root):
        stream.enter_scope({})
    return stream
