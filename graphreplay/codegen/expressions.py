"""Expressions as C++ statements over one row."""

from __future__ import annotations

from collections.abc import Sequence

from graphreplay.codegen.records import BOOL, ctype
from graphreplay.codegen.status import Fault
from graphreplay.codegen.stream import Stream, Value
from graphreplay.plan.expressions import (
    Call,
    Expr,
    InTables,
    Null,
    Op,
    Param,
    Property,
    Var,
    gains_precision,
)
from graphreplay.storage import types
from graphreplay.storage.descriptors import Columns
from graphreplay.storage.types import ANY, NUMBER, Entity, ListOf, Type

_FORMULAS = {
    Op.NOT: "!{0}",
    Op.EQUAL: "equal({0}, {1})",
    Op.LESS: "less({0}, {1})",
    Op.AT_MOST: "at_most({0}, {1})",
    Op.NEVER: "false",
    Op.STARTS_WITH: "starts_with(text_of({0}), text_of({1}))",
    Op.ENDS_WITH: "ends_with(text_of({0}), text_of({1}))",
    Op.CONTAINS: "contains(text_of({0}), text_of({1}))",
    Op.ON_TRAIL: "{1}.has({0})",
    Op.SIZE: "size_of({0})",
    Op.CLAMP: "clamp_to_nanoseconds({0})",
}
_ARITHMETIC = {
    Op.ADD: "add",
    Op.SUBTRACT: "subtract",
    Op.MULTIPLY: "multiply",
    Op.DIVIDE: "divide",
    Op.MODULO: "modulo",
    Op.POWER: "power",
    Op.NEGATE: "negate",
    Op.ABS: "absolute",
}
_COUNTS = {
    Op.ROW_COUNT: (Fault.BAD_ROW_COUNT, "LARGEST"),
    Op.HOP_COUNT: (Fault.BAD_HOP_COUNT, "LARGEST"),
    Op.ZERO_OR_ONE: (Fault.BAD_SHORTEST_BOUND, "1"),
}
_EXPECTATIONS: dict[Type, str] = {
    NUMBER: "expect_number",
    types.BOOLEAN: "expect_boolean",
    types.STRING: "expect_string",
}


def evaluate(stream: Stream, expr: Expr) -> Value:
    match expr:
        case Var():
            return stream.values[expr]
        case Param():
            item = f"p.p{expr.slot}"
            return Value(f"{item}.value", f"{item}.null" if expr.nullable else "false")
        case Null():
            return Value(f"{ctype(expr.type)}{{}}", "true")
        case Property():
            return _property(stream, expr)
        case InTables():
            entity = evaluate(stream, expr.entity)
            return Value(f"({in_tables(entity.code, expr.tables)})", entity.null)
        case Call(op=Op.AND | Op.OR):
            return _connective(stream, expr)
        case Call(op=Op.CASE | Op.COALESCE):
            return _choice(stream, expr)
        case Call():
            return _call(stream, expr, [evaluate(stream, arg) for arg in expr.args])


def untrue(value: Value) -> str:
    """C++ for whether a condition is false or null."""
    return either(value.null, f"!{value.code}")


def either(*conditions: str) -> str:
    parts = list(dict.fromkeys(part for part in conditions if part != "false"))
    return "true" if "true" in parts else " || ".join(parts) or "false"


def in_tables(entity: str, tables: Sequence[int]) -> str:
    firsts = [table for table in tables if table - 1 not in tables]
    lasts = [table for table in tables if table + 1 not in tables]
    runs = zip(firsts, lasts, strict=True)
    return either(*(f"table_of({entity}) - {first}u <= {last - first}u" for first, last in runs))


def _property(stream: Stream, expr: Property) -> Value:
    owner, type_ = evaluate(stream, expr.entity), expr.entity.type
    assert isinstance(type_, Entity)
    columns = Columns(type_, expr.name, expr.type)
    array = stream.builder.describe(columns, expr.name, "Column", expr.type)
    which = f"table_of({owner.code}) - {type_.tables[0]}" if len(columns) > 1 else "0"
    column, row = f"{array}[{which}]", f"(u32){owner.code}"
    if not expr.nullable:
        return Value(stream.define(expr.name, ctype(expr.type), f"{column}.values[{row}]"))
    item, cell = f"Item<{ctype(expr.type)}>", f"{column}[{row}]"
    if owner.null != "false":
        cell = f"{owner.null} ? absent<{ctype(expr.type)}>() : {cell}"
    name = stream.define(expr.name, item, cell)
    return Value(f"{name}.value", f"{name}.null")


def _connective(stream: Stream, call: Call) -> Value:
    """One operand with the deciding value settles AND or OR; failing that, a null makes it null."""
    deciding = "" if call.op is Op.OR else "!"
    settled = stream.define("settled", BOOL, "false", constant=False)
    unknown = stream.define("unknown", BOOL, "false", constant=False) if call.nullable else ""
    for arg in call.args:
        with stream.block(f"if (!{settled})"):
            value = evaluate(stream, arg)
            settle = f"{settled} = {deciding}{value.code};"
            if unknown and value.null != "false":
                settle = f"if ({value.null}) {unknown} = true; else {settle}"
            stream.emit(settle)
    return Value(f"{deciding}{settled}", f"({unknown} && !{settled})" if unknown else "false")


def _choice(stream: Stream, call: Call) -> Value:
    """CASE and coalesce evaluate nothing past the alternative that they take."""
    item = stream.define("chosen", f"Item<{ctype(call.type)}>", "{}", constant=False)

    def take(value: Value) -> None:
        stream.emit(f"{item} = {{{value.code}, {value.null}}};", "break;")

    with stream.block("do", "} while (false);"):
        if call.op is Op.CASE:
            for condition, outcome in zip(call.args[:-1:2], call.args[1::2], strict=True):
                with stream.block(f"if (!({untrue(evaluate(stream, condition))}))"):
                    take(evaluate(stream, outcome))
        else:
            for arg in call.args[:-1]:
                value = evaluate(stream, arg)
                with stream.block(f"if (!{value.null})"):
                    take(value)
        take(evaluate(stream, call.args[-1]))
    return Value(f"{item}.value", f"{item}.null" if call.nullable else "false")


def _call(stream: Stream, call: Call, args: list[Value]) -> Value:
    op, first, result = call.op, args[0], ctype(call.type)
    if op is Op.IS_NULL:
        return Value(first.null)
    if op in (Op.IN_LIST, Op.IN_SET):
        return _membership(stream, call, *args)
    if op in _COUNTS:
        fault, most = _COUNTS[op]
        code = f"expect_count(fail, {fault.name}, {first.code}, {first.null}, {most})"
        return Value(stream.define("count", result, code))

    null = either(*(arg.null for arg in args), *_mismatches(call, args))
    if " " in null:
        null = stream.define("null", BOOL, null)
    code = _formula(stream, call, [arg.code for arg in args])
    if null != "false":
        code = f"{null} ? {result}{{}} : {code}"
    return Value(stream.define(op.name, result, code), null)


def _mismatches(call: Call, args: list[Value]) -> list[str]:
    """Conditions under which mixed values make a call null."""
    mixed = [value.code for value, arg in zip(args, call.args, strict=True) if arg.type is ANY]
    if call.op in (Op.STARTS_WITH, Op.ENDS_WITH, Op.CONTAINS):
        return [f"!is_text({code})" for code in mixed]
    if call.op in (Op.LESS, Op.AT_MOST) and mixed:
        return [f"!comparable({', '.join(mixed)})"]
    return []


def _formula(stream: Stream, call: Call, args: list[str]) -> str:
    op, listed = call.op, ", ".join(args)
    if op in _FORMULAS:
        return _FORMULAS[op].format(*args)
    if op is Op.XOR:
        return f"(bool)({' ^ '.join(args)})"
    if op is Op.CONCATENATE:
        return f"concatenate({stream.builder.heap()}, {listed})"
    if op is Op.CAST:
        return _cast(args[0], call.args[0].type, call.type)
    if call.type is NUMBER:
        return f"on_numbers([&](auto... x) {{ return {_ARITHMETIC[op]}(fail, x...); }}, {listed})"
    return f"{_ARITHMETIC[op]}(fail, {listed})"


def _cast(code: str, before: Type, after: Type) -> str:
    if before is ANY and after is not ANY:
        return f"{_EXPECTATIONS[after]}(fail, {code})"
    if before is types.NULL:
        return f"{ctype(after)}{{}}"
    if after in (ANY, NUMBER):
        return f"tagged({code})"
    if after is types.FLOAT and before is not types.FLOAT:
        return f"to_float({code})"
    return f"to_nanoseconds(fail, {code})" if gains_precision(before, after) else code


def _membership(stream: Stream, call: Call, item: Value, items: Value) -> Value:
    arguments = f"{item.code}, {item.null}, {items.code}"
    if call.op is Op.IN_SET:
        code = f"in_set({arguments})"
    else:
        wanted, held = (arg.type for arg in call.args)
        assert isinstance(held, ListOf)
        convert = f"[&](auto x) {{ return {_cast('x', held.item, wanted)}; }}"
        code = f"in_list({arguments}, {convert})"
    found = stream.define("found", "Item<bool>", code)
    return Value(f"{found}.value", f"({either(items.null, f'{found}.null')})")
