"""Expressions as C++ statements over one row."""

from __future__ import annotations

import functools
from collections.abc import Sequence

from graphreplay.codegen import hash_tables, lookups
from graphreplay.codegen.cpp import BOOL, U64, Value, ctype, either, untrue
from graphreplay.codegen.pipeline import Stream
from graphreplay.common import types
from graphreplay.common.status import Fault
from graphreplay.common.types import ANY, NUMBER, Entity, ListOf, Type
from graphreplay.functions.overloads import Overload
from graphreplay.plan.expressions import (
    Adjacent,
    Call,
    Code,
    Degree,
    Expr,
    Field,
    InTables,
    Invoke,
    Let,
    Loop,
    LoopKind,
    NodeState,
    Null,
    Op,
    Param,
    Property,
    SemiJoinTest,
    StateField,
    Var,
)
from graphreplay.storage.descriptors import DictionaryCodes, ListedColumns, PropertyColumns
from graphreplay.storage.store import KEYS, End

_FORMULAS = {
    Op.NOT: "!{0}",
    Op.EQUAL: "equal(cancel_check, {0}, {1})",
    Op.LESS: "less(cancel_check, {0}, {1})",
    Op.LESS_EQUAL: "at_most(cancel_check, {0}, {1})",
    Op.NEVER: "false",
    Op.STARTS_WITH: "starts_with(cancel_check, text_of({0}), text_of({1}))",
    Op.ENDS_WITH: "ends_with(cancel_check, text_of({0}), text_of({1}))",
    Op.CONTAINS: "contains(cancel_check, text_of({0}), text_of({1}))",
    Op.ON_TRAIL: "is_on(cancel_check, {0}, {1})",
    Op.SIZE: "size_of(cancel_check, {0})",
    Op.FLOAT32: "(f64)(float)({0})",
    Op.FLOAT16: "nearest_float16({0})",
    Op.CONCATENATE: "concatenate({heap}, {0}, {1})",
    Op.SLICE: "slice({0}, {1}, {2})",
    Op.STRIDE: "every_nth({heap}, {0}, {1} + {2}, {3}, {4})",
    Op.REVERSE: "reversed({heap}, {0})",
    Op.RANGE: "range({heap}, fail, {0}, {1}, {2})",
    Op.TRAIL_EDGES: "edges_of({heap}, {0}, {1})",
    Op.TABLE: "(i64)table_of({0})",
    Op.ID: "(i64){0}",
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
_RANDOM = "numbers::Random random_floats;"
_EXPECTATIONS: dict[Type, str] = {
    NUMBER: "expect_number",
    types.BOOLEAN: "expect_boolean",
    types.INTEGER: "expect_integer",
    types.STRING: "expect_string",
}


def evaluate(stream: Stream, expr: Expr) -> Value:
    match expr:
        case Var():
            return stream.values[expr]
        case Param():
            item = f"params.p{expr.slot}"
            if expr.fallible:
                stream.emit(f"if ({item}.failed) fail({Fault.BAD_ARGUMENT.name});")
            return Value(f"{item}.value", f"{item}.null" if expr.nullable else "false")
        case Null():
            return Value(f"{ctype(expr.type)}{{}}", "true")
        case Property() if expr.entity in stream.listed and ctype(expr.type).size == 8:
            return _listed_property(stream, expr)
        case Property() | Code():
            return _property(stream, expr)
        case InTables():
            entity = evaluate(stream, expr.entity)
            return Value(f"({in_tables(entity.code, expr.tables)})", entity.null)
        case Adjacent() | Degree() | SemiJoinTest():
            return _on_adj_lists(stream, expr)
        case NodeState():
            return _node_state(stream, expr)
        case Field():
            return _field(evaluate(stream, expr.record), expr)
        case Loop():
            return _loop(stream, expr)
        case Let():
            stream.values[expr.item] = evaluate(stream, expr.value)
            return evaluate(stream, expr.body)
        case Invoke(function=Overload(kernel=str()) as function):
            return _invoke(stream, function, expr)
        case Call(op=Op.AND | Op.OR):
            return _connective(stream, expr)
        case Call(op=Op.CASE | Op.COALESCE):
            return _choice(stream, expr)
        case Call(op=Op.MAY_PASS):
            return _may_pass(stream, *expr.args)
        case Call(op=Op.BY_CODE):
            return lookups.by_code(stream, expr, evaluate)
        case Call():
            return _call(stream, expr, [evaluate(stream, arg) for arg in expr.args])
    raise AssertionError(f"only the host evaluates {expr}")


def _may_pass(stream: Stream, predicate: Expr) -> Value:
    result = stream.define("may_pass", BOOL, "false", constant=False)
    with stream.block(""):
        stream.emit(f"const Faults fail{{run, nullptr, &{result}}};")
        refused = untrue(evaluate(stream, predicate))
        stream.emit(f"if (!({refused})) {result} = true;")
    return Value(result)


class _Argument(str):
    """C++ for a value, whose type a kernel's template may ask for."""

    type: Type


def _invoke(stream: Stream, function: Overload, call: Invoke) -> Value:
    if function.header:
        stream.builder.headers[function.header] = None
    values = [evaluate(stream, arg) for arg in call.args]
    codes = [_Argument(value.code) for value in values]
    for code, arg in zip(codes, call.args, strict=True):
        code.type = arg.type
    filled = _filled(stream, function.kernel or "", codes, type=call.type, result=ctype(call.type))
    nulls = [value.null for value in values]
    return _guarded(stream, function.name, call.type, filled, nulls, function.partial)


def in_tables(entity: str, tables: Sequence[int]) -> str:
    firsts = [table for table in tables if table - 1 not in tables]
    lasts = [table for table in tables if table + 1 not in tables]
    runs = zip(firsts, lasts, strict=True)
    return either(*(f"table_of({entity}) - {first}u <= {last - first}u" for first, last in runs))


def _on_adj_lists(stream: Stream, expr: Adjacent | Degree | SemiJoinTest) -> Value:
    ends = [evaluate(stream, end) for end in (expr.source, expr.target) if end]
    adj_lists = f"{stream.builder.adj_lists(expr.adj_lists)}, {len(expr.adj_lists)}"
    hint = function = "adjacent"
    if isinstance(expr, SemiJoinTest):
        hint = "may_join"
        function = stream.runtime_filter("semi_join", "SemiJoinFilter") + ".may_join"
    elif isinstance(expr, Degree):
        hint = function = "degree"
        stream.prefetch(expr.source, lambda node: f"{adj_lists}, {node}, false")
    call = f"{function}({adj_lists}, {', '.join(end.code for end in ends)})"
    known = f"!({either(*(end.null for end in ends))})"
    code = f"{known} && {call}" if expr.type is types.BOOLEAN else f"{known} ? {call} : 0"
    return Value(stream.define(hint, ctype(expr.type), code))


def _listed_property(stream: Stream, expr: Property) -> Value:
    listed = ListedColumns(stream.listed[expr.entity], expr.name, expr.type)
    which, row = "from.adj_list" if len(listed) > 1 else 0, evaluate(stream, expr.entity).code
    column = f"{stream.builder.describe(listed, expr.name, 'Column', expr.type)}[{which}]"
    prefetches, line = stream.stage.prefetches, f"prefetch_span({column}.values + at);"
    if prefetches and line not in prefetches:
        prefetches.append(line)
    name = stream.define(expr.name, f"Item<{ctype(expr.type)}>", f"{column}.listed(at, {row})")
    return Value(f"{name}.value", f"{name}.null")


def _property(stream: Stream, expr: Property | Code) -> Value:
    owner, of = evaluate(stream, expr.entity), functools.partial(column_of, stream, expr)
    column = of(owner.code)
    stream.prefetch(expr.entity, lambda entity: f"{of(entity)}, {entity}")
    row = f"(u32){owner.code}"
    if not expr.nullable:
        return Value(stream.define(expr.name, ctype(expr.type), f"{column}.values[{row}]"))
    item, cell = f"Item<{ctype(expr.type)}>", f"{column}[{row}]"
    if owner.null != "false":
        cell = f"{owner.null} ? absent<{ctype(expr.type)}>() : {cell}"
    name = stream.define(expr.name, item, cell)
    return Value(f"{name}.value", f"{name}.null")


def _node_state(stream: Stream, expr: NodeState) -> Value:
    if not (row := stream.bfs_rows.get((expr.bfs, expr.node))):
        nodes, node = stream.builder.bfs_buffers[expr.bfs].nodes, stream.values[expr.node].code
        row = stream.define("node", "auto*", f"bfs::find_node({nodes}, args.launch.epoch, {node})")
    if expr.state_field is StateField.DEPTH:
        return Value(f"({row} ? (i64){row}->depth : 0)", f"(!{row})")
    if expr.state_field is StateField.ARRIVAL:
        return Value(f"({row} ? {row}->hop() : 0)", f"(!{row} || !{row}->arrival)")
    return Value(f"({row} && {row}->{expr.state_field.value})")


def column_of(stream: Stream, expr: Property | Code, entity: str) -> str:
    """The Column with this property for the table of `entity`."""
    type_ = expr.entity.type
    assert isinstance(type_, Entity)
    class_ = DictionaryCodes if isinstance(expr, Code) else PropertyColumns
    return described_column(stream, class_(type_, expr.name, expr.type), entity)


def described_column(
    stream: Stream, columns: PropertyColumns, entity: str, record: str = "Column"
) -> str:
    hint = columns.name if isinstance(columns.name, str) else columns.name.value
    array = stream.builder.describe(columns, hint, record, columns.type)
    which = f"table_of({entity}) - {columns.entity.tables[0]}" if len(columns) > 1 else "0"
    return f"{array}[{which}]"


def end_of(stream: Stream, edges: Type, end: End, edge: str) -> str:
    assert isinstance(edges, Entity)
    column = described_column(
        stream, PropertyColumns(edges, end, Entity(types.Kind.NODE, ())), edge
    )
    return f"{column}.values[(u32){edge}]"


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
    if call.op is Op.MAKE:
        return _make(stream, call, args)
    op, first = call.op, args[0]
    if op is Op.IS_NULL:
        return Value(first.null)
    if op is Op.IN_SET:
        code = f"in_set(cancel_check, {first.code}, {first.null}, {args[1].code})"
        return _guarded(stream, "found", call.type, code, [args[1].null], partial=True)
    if op is Op.IN_HASH_SET:
        return hash_tables.is_in_set(stream, args[1].code, first, call.args[0].type)
    if op is Op.IN_FIXED_LIST:
        return lookups.in_fixed_list(stream, call, *args)
    if op in _COUNTS:
        fault, most = _COUNTS[op]
        code = f"expect_count(fail, {fault.name}, {first.code}, {first.null}, {most})"
        return Value(stream.define("count", ctype(call.type), code))

    nulls, codes = [*(arg.null for arg in args), *_mismatches(call, args)], [a.code for a in args]
    deep = op is Op.EQUAL and types.is_nested(call.args[0].type)
    if deep or op is Op.ITEM:  # these can be null where their arguments are not
        template = "nested_equal(cancel_check, {0}, {1})" if deep else "item_at({0}, {1})"
        return _guarded(stream, op.name, call.type, template.format(*codes), nulls, partial=True)
    return _guarded(stream, op.name, call.type, formula(stream, call, codes), nulls, partial=False)


def _guarded(
    stream: Stream, hint: str, type_: Type, code: str, nulls: list[str], partial: bool
) -> Value:
    """Evaluate `code`, which gives an Item if it is `partial`, unless one of `nulls` holds."""
    null, result = either(*nulls), ctype(type_)
    if " " in null:
        null = stream.define("null", BOOL, null)
    if null != "false":
        code = f"{null} ? {f'absent<{result}>()' if partial else f'{result}{{}}'} : ({code})"
    name = stream.define(hint, f"Item<{result}>" if partial else result, code)
    return Value(f"{name}.value", f"{name}.null") if partial else Value(name, null)


def _filled(stream: Stream, template: str, args: Sequence[str], **about: object) -> str:
    if "{random}" in template and _RANDOM not in stream.stage.before:
        stream.stage.before.append(_RANDOM)
    heap = stream.builder.heap() if "{heap}" in template else ""
    return template.format(*args, heap=heap, random="random_floats", **about)


def _mismatches(call: Call, args: list[Value]) -> list[str]:
    """Conditions under which mixed values make a call null."""
    mixed = [value.code for value, arg in zip(args, call.args, strict=True) if arg.type is ANY]
    if call.op in (Op.STARTS_WITH, Op.ENDS_WITH, Op.CONTAINS):
        return [f"!is_text({code})" for code in mixed]
    if call.op in (Op.LESS, Op.LESS_EQUAL) and mixed:
        return [f"!comparable({', '.join(mixed)})"]
    return []


def formula(stream: Stream, call: Call, args: list[str]) -> str:
    op, listed = call.op, ", ".join(args)
    if op in _FORMULAS:
        return _filled(stream, _FORMULAS[op], args)
    if op is Op.XOR:
        return f"(bool)({' ^ '.join(args)})"
    if op in (Op.START_NODE, Op.END_NODE):
        end = End.SOURCE if op is Op.START_NODE else End.TARGET
        return end_of(stream, call.args[0].type, end, args[0])
    if op is Op.KEYS:
        owner = call.args[0].type
        assert isinstance(owner, Entity)
        column = described_column(stream, PropertyColumns(owner, KEYS, call.type), args[0])
        return f"{column}.values[(u32){args[0]}]"
    if op is Op.NODES:
        path = call.args[0].type
        assert isinstance(path, types.Record)
        assert isinstance(path.fields[1], ListOf)
        edges = path.fields[1].item
        source, target = (end_of(stream, edges, end, "edge") for end in End)
        other_end = f"[&](u64 node, u64 edge) {{ return {source} ^ {target} ^ node; }}"
        return f"nodes_of({stream.builder.heap()}, {args[0]}, {other_end})"
    if op is Op.CAST:
        return _cast(args[0], call.args[0].type, call.type)
    if call.type is NUMBER:
        return f"on_numbers([&](auto... x) {{ return {_ARITHMETIC[op]}(fail, x...); }}, {listed})"
    return f"{_ARITHMETIC[op]}(fail, {listed})"


def _cast(code: str, before: Type, after: Type) -> str:
    if (before is ANY and after in _EXPECTATIONS) or (before, after) == (NUMBER, types.INTEGER):
        return f"{_EXPECTATIONS[after]}(fail, {code})"
    if before is types.NULL:
        return f"{ctype(after)}{{}}"
    if after in (ANY, NUMBER):
        return f"tagged({code})"
    if after is types.FLOAT and before is not types.FLOAT:
        return f"to_float({code})"
    return code


# Lists and records; `lists.h` has the functions that they call.


def _field(record: Value, expr: Field) -> Value:
    item = f"{record.code}{'.rest' * expr.index}.head"
    null = f"({either(record.null, f'{item}.null')})" if expr.nullable else "false"
    return Value(f"{item}.value", null)


def _make(stream: Stream, call: Call, args: list[Value]) -> Value:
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


def _loop(stream: Stream, expr: Loop) -> Value:
    given = evaluate(stream, expr.items)
    size = stream.define("size", U64, f"{given.null} ? 0 : {given.code}.size")
    at, type_ = stream.builder.name("i"), ctype(expr.type)
    stream.values[expr.item] = Value(*(f"{given.code}.items[{at}].{x}" for x in ("value", "null")))

    def each_item(count: str = size) -> str:
        return f"ROLLED for (u64 {at} : items_of(cancel_check, {count}))"

    if expr.kind is LoopKind.LIST:
        item = f"Item<{ctype(expr.body.type)}>"
        items = stream.define("items", "auto", f"{stream.builder.heap()}.allocate<{item}>({size})")
        made = stream.define("made", type_, f"{{{items}, 0}}", constant=False)
        with stream.block(each_item(f"{items} ? {size} : 0")):
            if expr.where:
                stream.emit(f"if ({untrue(evaluate(stream, expr.where))}) continue;")
            value = evaluate(stream, expr.body)
            stream.emit(f"{items}[{made}.size++] = {{{value.code}, {value.null}}};")
        result = Value(made, given.null)
    elif expr.kind is LoopKind.REDUCE:
        total = _start_total(stream, expr)
        with stream.block(each_item()):
            _update_total(stream, expr, total)
        result = Value(f"{total}.value", f"({either(given.null, f'{total}.null')})")
    else:
        # Each quantifier counts the items that could settle it, and stops when enough have.
        enough = 2 if expr.kind is LoopKind.SINGLE else 1
        count, unknown = (
            stream.define(x, "u32", "0", constant=False) for x in ("count", "unknown")
        )
        total = _start_total(stream, expr) if expr.kind is LoopKind.ALL_REDUCE else ""
        with stream.block(each_item()):
            if total:
                _update_total(stream, expr, total)
            value = evaluate(stream, expr.where or expr.body)
            counts = f"!{value.code}" if total or expr.kind is LoopKind.ALL else value.code
            stream.emit(f"if ({value.null}) {unknown} = 1; else {count} += {counts};")
            stream.emit(f"if ({count} == {enough}) break;")
        wanted = int(expr.kind in (LoopKind.ANY, LoopKind.SINGLE))
        open_ = f"({unknown} && {count} < {enough})"
        result = Value(f"({count} == {wanted})", f"({either(given.null, open_)})")
    for local in filter(None, (expr.item, expr.accumulator)):
        del stream.values[local]
    return result


def _start_total(stream: Stream, loop: Loop) -> str:
    assert loop.accumulator
    assert loop.initial
    first, item = evaluate(stream, loop.initial), f"Item<{ctype(loop.accumulator.type)}>"
    total = stream.define("total", item, f"{{{first.code}, {first.null}}}", constant=False)
    stream.values[loop.accumulator] = Value(f"{total}.value", f"{total}.null")
    return total


def _update_total(stream: Stream, loop: Loop, total: str) -> None:
    value = evaluate(stream, loop.body)
    stream.emit(f"{total} = decltype({total}){{{value.code}, {value.null}}};")
