"""Expressions that build or walk lists and records. `lists.h` has the functions they call."""

from __future__ import annotations

from collections.abc import Callable

from graphreplay.codegen.records import U64, ctype
from graphreplay.codegen.rows import Value, either, untrue
from graphreplay.codegen.stream import Stream
from graphreplay.common.types import ListOf
from graphreplay.plan.expressions import Call, Expr, Field, Gives, Loop

Evaluate = Callable[[Stream, Expr], Value]


def field(record: Value, expr: Field) -> Value:
    item = f"{record.code}{'.rest' * expr.index}.head"
    null = f"({either(record.null, f'{item}.null')})" if expr.nullable else "false"
    return Value(f"{item}.value", null)


def make(stream: Stream, call: Call, args: list[Value]) -> Value:
    made = stream.define("made", ctype(call.type), "{}", constant=False)
    items = [f"{{{arg.code}, {arg.null}}}" for arg in args]
    if not isinstance(call.type, ListOf):
        stream.emit(*(f"{made}{'.rest' * n}.head = {item};" for n, item in enumerate(items)))
    elif args:
        allocation = f"{stream.builder.heap()}.allocate<Item<{ctype(call.type.item)}>>({len(args)})"
        with stream.block(f"if (auto* items = {allocation})"):
            stream.emit(*(f"items[{n}] = {item};" for n, item in enumerate(items)))
            stream.emit(f"{made} = {{items, {len(args)}}};")
    return Value(made)


def loop(stream: Stream, expr: Loop, evaluate: Evaluate) -> Value:
    given = evaluate(stream, expr.items)
    size = stream.define("size", U64, f"{given.null} ? 0 : {given.code}.size")
    at, type_ = stream.builder.name("i"), ctype(expr.type)
    stream.values[expr.item] = Value(*(f"{given.code}.items[{at}].{x}" for x in ("value", "null")))

    def each_item(count: str = size) -> str:
        return f"ROLLED for (u64 {at} : items_of(cancel_check, {count}))"

    if expr.gives is Gives.LIST:
        item = f"Item<{ctype(expr.body.type)}>"
        items = stream.define("items", "auto", f"{stream.builder.heap()}.allocate<{item}>({size})")
        made = stream.define("made", type_, f"{{{items}, 0}}", constant=False)
        with stream.block(each_item(f"{items} ? {size} : 0")):
            if expr.where:
                stream.emit(f"if ({untrue(evaluate(stream, expr.where))}) continue;")
            value = evaluate(stream, expr.body)
            stream.emit(f"{items}[{made}.size++] = {{{value.code}, {value.null}}};")
        result = Value(made, given.null)
    elif expr.total and expr.first:
        first = evaluate(stream, expr.first)
        total = stream.define("total", f"Item<{type_}>", f"{{{first.code}, {first.null}}}", False)
        stream.values[expr.total] = Value(f"{total}.value", f"{total}.null")
        with stream.block(each_item()):
            value = evaluate(stream, expr.body)
            stream.emit(f"{total} = Item<{type_}>{{{value.code}, {value.null}}};")
        del stream.values[expr.total]
        result = Value(f"{total}.value", f"({either(given.null, f'{total}.null')})")
    else:
        # Each quantifier counts the items that could settle it, and stops when enough have.
        enough = 2 if expr.gives is Gives.SINGLE else 1
        count, unknown = (
            stream.define(x, "u32", "0", constant=False) for x in ("count", "unknown")
        )
        with stream.block(each_item()):
            value = evaluate(stream, expr.body)
            counts = f"!{value.code}" if expr.gives is Gives.ALL else value.code
            stream.emit(f"if ({value.null}) {unknown} = 1; else {count} += {counts};")
            stream.emit(f"if ({count} == {enough}) break;")
        wanted = int(expr.gives in (Gives.ANY, Gives.SINGLE))
        open_ = f"({unknown} && {count} < {enough})"
        result = Value(f"({count} == {wanted})", f"({either(given.null, open_)})")
    del stream.values[expr.item]
    return result
