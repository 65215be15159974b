"""Looking rows up in hash tables, and in the sets that `IN` makes of lists."""

from __future__ import annotations

from graphreplay.codegen.builder import HashTable, ProgramBuilder
from graphreplay.codegen.cpp import BOOL, U64, BufferColumns, Value, ctype
from graphreplay.codegen.pipeline import Stream
from graphreplay.codegen.program import BufferRole
from graphreplay.common import types
from graphreplay.common.types import Type
from graphreplay.plan.expressions import Var
from graphreplay.plan.patterns import tables_of

Keys = dict[Var, Value]


def new_table(
    builder: ProgramBuilder, hint: str, purpose: str, keys: Keys, in_array: bool = False
) -> HashTable:
    """With `in_array`, a table whose only key is a node has a slot for each."""
    role = BufferRole.VISITED if in_array and len(keys) == 1 else BufferRole.TABLE
    rows = builder.buffer(hint, purpose, role)
    return HashTable(rows, BufferColumns(rows.record, keys))


def find_or_add(stream: Stream, table: HashTable, keys: Keys, unused: str = "") -> str:
    """Returns the C++ `Found`. `unused` counts the rows that are left over, which are marked."""
    builder, rows, row = stream.builder, table.rows, table.rows.record.name
    place, mask, same = _probing(stream, table, keys)
    if rows.role is BufferRole.VISITED:
        same = "[](const auto&) { return true; }"
    found, block = builder.name("found"), builder.name("block")
    stream.stage.before.append(f"RowBlock {block};")
    if unused:
        rows.record.add("is_unused", BOOL)
        stream.stage.after.append(f"{block}.mark_unused({rows}, {unused});")
    stream.emit(
        f"const Found<{row}> {found} = probe_or_add(run, {rows}, {builder.epoch}, {place},",
        f"    {mask}, {same}, [&] {{",
        f"  {row}* const row = {block}.take(run, {rows}, {rows.state});",
        f"  if (row) {{ *row = {{}}; {' '.join(table.keys.write('(*row)', keys))} }}",
        "  return row;",
        "});",
    )
    return found


def find_partial(stream: Stream, table: HashTable, keys: Keys, unused: str) -> str:
    """Returns a pointer to a row in which to aggregate, or null. It may be the thread's own, so
    its address lasts only for this input row. `declare_merging` says how it joins the table."""
    builder, rows, row = stream.builder, table.rows, table.rows.record.name
    builder.headers["partitioned_aggregation"] = None
    rows.record.add("is_unused", BOOL)
    name, group = builder.name("partitioned"), builder.name("group")
    with stream.block(f"{row}* const {group} = {name}.find([&]() INLINED", "},"):
        place, mask, same = _probing(stream, table, keys)
        stream.emit(f"return {place};")
    shared = f"run, {rows}, {rows.state}, {unused}, {builder.epoch}, {mask}"
    stream.stage.before.append(f"PartitionedTable<{row}> {name}{{{shared}}};")
    stream.stage.after.append(f"{name}.finish();")
    stream.emit(
        f"    {same},",
        f"    [&]({row}& row) {{ row = {{}}; {' '.join(table.keys.write('row', keys))} }});",
    )
    return group


def declare_merging(builder: ProgramBuilder, table: HashTable, accumulators: list[str]) -> None:
    """The functions that a `PartitionedTable` needs for its rows."""
    row, same = table.rows.record.name, _same_keys(table, table.keys.read("other"))
    merges = "".join(f"  row.{name}.merge(other.{name});\n" for name in accumulators)
    builder.declare(
        f"FN bool same_keys(CancelCheck& cancel_check, const {row}& row, const {row}& other) {{\n"
        f"  return {same};\n}}"
    )
    builder.declare(f"FN void combine({row}& row, const {row}& other) {{\n{merges}}}")


def find(stream: Stream, table: HashTable, keys: Keys) -> str:
    """Returns a pointer to the row, or null. An earlier kernel must have finished the table."""
    hashed, _, same = _probing(stream, table, keys)
    found = f"find({table.rows}, {stream.builder.epoch}, {hashed}, {same})"
    return stream.define("group", "auto*", found)


def _probing(stream: Stream, table: HashTable, keys: Keys) -> tuple[str, str, str]:
    """The first slot for `keys`, its mask, and a function that says whether a row has them."""
    same = f"[&](const {table.rows.record.name}& row) {{ return {_same_keys(table, keys)}; }}"
    if table.rows.role is BufferRole.VISITED:
        ((key, node),) = keys.items()
        ordinal = f"ordinal_of({stream.builder.extents(tables_of(key))}, {node.code})"
        return f"{node.null} ? 0 : {ordinal} + 1", "NONE", same
    hashed = stream.define("hashed", U64, "0", constant=False)
    for value in map(keys.__getitem__, table.keys.names):
        stream.emit(f"{hashed} = hash(cancel_check, {hashed}, {value.code}, {value.null});")
    return hashed, f"2 * {table.rows}.capacity - 1", same


def _same_keys(table: HashTable, keys: Keys) -> str:
    tests = (
        f"!order(cancel_check, {held.code}, {held.null}, {keys[key].code}, {keys[key].null})"
        for key, held in table.keys.read("row").items()
    )
    return " && ".join(tests) or "true"


# A set is the address of a word that says whether it has a null.


def add_to_set(stream: Stream, set_: str, item: Value, type_: Type) -> None:
    stream.emit(f"if ({item.null}) atomic_max_if_greater((u64*){set_}, 1);")
    with stream.block("else"):
        find_or_add(stream, *_member(stream.builder, set_, item, type_))


def is_in_set(stream: Stream, set_: str, item: Value, type_: Type) -> Value:
    row = find(stream, *_member(stream.builder, set_, item, type_))
    is_found = f"{row} && equal(cancel_check, {item.code}, {item.code})"  # NaN is not
    found = stream.define("found", BOOL, is_found)
    return Value(found, f"({item.null} || (!{found} && *(const u64*){set_}))")


def _member(builder: ProgramBuilder, set_: str, item: Value, type_: Type) -> tuple[HashTable, Keys]:
    values = Value(set_), Value(item.code)
    if ctype(type_) not in builder.hash_sets:
        keys = {Var(0, types.INTEGER, name="set"): values[0], Var(1, type_, name="item"): values[1]}
        builder.hash_sets[ctype(type_)] = new_table(builder, "sets", "the lists after IN", keys)
    table = builder.hash_sets[ctype(type_)]
    return table, dict(zip(table.keys.names, values, strict=True))
