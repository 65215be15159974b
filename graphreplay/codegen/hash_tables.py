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
    if rows.role is BufferRole.VISITED:
        ((key, node),) = keys.items()
        ordinal = f"ordinal_of({builder.extents(tables_of(key))}, {node.code})"
        place, same = f"{node.null} ? 0 : {ordinal} + 1, NONE", "[](const auto&) { return true; }"
    else:
        hashed, same = _hash_and_test(stream, table, keys)
        place = f"{hashed}, 2 * {rows}.capacity - 1"
    found, block = builder.name("found"), builder.name("block")
    stream.stage.before.append(f"RowBlock {block};")
    if unused:
        rows.record.add("is_unused", BOOL)
        stream.stage.after.append(f"{block}.mark_unused({rows}, {unused});")
    stream.emit(
        f"const Found<{row}> {found} = probe_or_add(run, {rows}, {builder.epoch}, {place},",
        f"    {same}, [&] {{",
        f"  {row}* const row = {block}.take(run, {rows}, {rows.state});",
        f"  if (row) {{ *row = {{}}; {' '.join(table.keys.write('(*row)', keys))} }}",
        "  return row;",
        "});",
    )
    return found


def find(stream: Stream, table: HashTable, keys: Keys) -> str:
    """Returns a pointer to the row, or null. An earlier kernel must have finished the table."""
    hashed, same = _hash_and_test(stream, table, keys)
    found = f"find({table.rows}, {stream.builder.epoch}, {hashed}, {same})"
    return stream.define("group", "auto*", found)


def _hash_and_test(stream: Stream, table: HashTable, keys: Keys) -> tuple[str, str]:
    """The hash of `keys`, and a function that says whether a row of the table has them."""
    hashed, tests = stream.define("hashed", U64, "0", constant=False), []
    for key, held in table.keys.read("row").items():
        value = keys[key]
        stream.emit(f"{hashed} = hash(cancel_check, {hashed}, {value.code}, {value.null});")
        tests.append(f"!order(cancel_check, {held.code}, {held.null}, {value.code}, {value.null})")
    same = " && ".join(tests) or "true"
    return hashed, f"[&](const {table.rows.record.name}& row) {{ return {same}; }}"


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
