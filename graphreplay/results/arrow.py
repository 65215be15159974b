"""The rows that kernels wrote, as Arrow columns."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import numpy as np
import pyarrow as pa

from graphreplay.codegen.program import ResultCell
from graphreplay.common import types
from graphreplay.common.errors import UnsupportedError
from graphreplay.common.types import Entity, Form, Kind, ListOf, Record, Timestamp, Type
from graphreplay.results.entities import Node, Path, Relationship
from graphreplay.results.reading import Reader
from graphreplay.storage import objects
from graphreplay.storage.store import Store, Table

_ARROW: dict[Type, pa.DataType] = {
    types.NULL: pa.null(),
    types.BOOLEAN: pa.bool_(),
    types.INTEGER: pa.int64(),
    types.FLOAT: pa.float64(),
    types.NUMBER: pa.float64(),
    types.STRING: pa.string(),
    types.DATE: pa.date32(),
    types.TIME: pa.time64("ns"),
    types.DURATION: pa.duration("ns"),
}
_NUMPY: dict[Type, str] = {types.BOOLEAN: "?", types.INTEGER: "i8", types.FLOAT: "f8"}


def vectorised(
    reader: Reader, cell: ResultCell, rows: bytes, result_heap: bytes
) -> pa.Array | None:
    """A column that can be built without making a Python object of each value."""
    type_ = cell.type
    nulls = None if cell.null_offset is None else reader.field(rows, cell.null_offset, "?").copy()
    values = reader.field(rows, cell.offset, _NUMPY.get(type_, "i8")).copy()
    if type_ is types.STRING and len(result_heap) < 2**31:
        sizes = reader.field(rows, cell.offset + 8, "i8")
        offsets = np.concatenate([[0], np.cumsum(sizes)]).astype(np.int32)
        places = np.arange(offsets[-1]) + np.repeat(values - offsets[:-1], sizes)
        text = np.frombuffer(result_heap, np.uint8)[places]
        valid = None if nulls is None else pa.py_buffer(np.packbits(~nulls, bitorder="little"))
        return pa.StringArray.from_buffers(len(sizes), *map(pa.py_buffer, (offsets, text)), valid)
    if type_ is types.DATE:
        values = values.astype(np.int32)
    elif type_ not in (*_NUMPY, types.TIME, types.DURATION) and not isinstance(type_, Timestamp):
        return None
    return pa.array(values, arrow_type(type_), mask=nulls)


def simple(type_: Type, values: Sequence[Any]) -> pa.Array | list[Any]:
    """Python values as the array that `vectorised` gives for their type, if it gives one."""
    held = None if type_ is types.NUMBER else arrow_type(type_)
    return list(values) if held is None else pa.array(values, held)


def from_values(name: str, type_: Type, values: Sequence[Any], store: Store) -> pa.Array:
    """Entities become structs, and values of mixed types a union."""
    classes = list(dict.fromkeys(type(value) for value in values if value is not None))
    try:
        if type_ is types.NUMBER and not floats_hold(values):
            type_ = types.ANY
        if type_ in (types.ANY, types.DYNAMIC) and len(classes) > 1:
            return _union(values, classes)
        if classes == [int] and max(filter(None, values), default=0) >= 2**63:
            return pa.array(values, pa.uint64())
        return pa.array([_plain(value) for value in values], _deep_type(store, type_))
    except (pa.ArrowException, OverflowError, UnicodeError) as error:
        reason = "a property holds Python objects" if str(error) == "extension" else error
        message = f"column {name!r} has no single Arrow type ({reason})"
        raise UnsupportedError(message, hint="Use rows() or to_pandas().") from None


def floats_hold(numbers: Sequence[int | float | None]) -> bool:
    """Whether a column of floats can take these numbers without rounding any."""
    return not any(isinstance(number, int) and abs(number) > 2**53 for number in numbers)


def arrow_type(type_: Type) -> pa.DataType | None:
    return type_.arrow if isinstance(type_, Timestamp) else _ARROW.get(type_)


def _deep_type(store: Store, type_: Type) -> pa.DataType | None:
    """None where Arrow has to infer it from the values."""
    match type_:
        case Entity():
            return _struct(store, type_)
        case ListOf():
            item = _deep_type(store, type_.item)
            return None if item is None else pa.list_(item)
        case Record(form=Form.MAP | Form.PATH):
            names, parts = type_.names, type_.fields
            if type_.form is Form.PATH:
                names, parts = ("nodes", "relationships"), (ListOf(parts[0]), parts[1])
            fields = [_deep_type(store, part) for part in parts]
            return (
                None
                if any(f is None for f in fields)
                else pa.struct(zip(names, fields, strict=True))
            )
    return arrow_type(type_)


def _struct(store: Store, entity: Entity) -> pa.DataType:
    """It has a field for each property of the entity's tables, whichever rows came back."""
    tables = store.tables(entity.kind)
    schemas = [
        pa.schema((f.name, _shown(f, tables[number])) for f in tables[number].properties.schema)
        for number in entity.tables
    ]
    properties = pa.struct(
        pa.unify_schemas([pa.schema([]), *schemas], promote_options="permissive")
    )
    if entity.kind is Kind.NODE:
        return pa.struct({"labels": pa.list_(pa.string()), "properties": properties})
    fields = {"type": pa.string(), "properties": properties}
    for end, forward in (("source", True), ("target", False)):
        at_end = {
            adj_list.source_table
            for adj_list in store.adj_lists(entity.tables, forward, not forward)
        }
        fields[end] = _struct(store, Entity(Kind.NODE, tuple(sorted(at_end))))
    return pa.struct(fields)


def _shown(field: pa.Field, table: Table) -> pa.DataType:
    """Arrow has one struct for dicts, even if their keys differ."""
    if field.type == objects.OBJECTS:
        with suppress(pa.ArrowException):
            if "struct" in str(type_ := pa.infer_type(table.properties[field.name].to_pylist())):
                return type_
    return field.type.value_type if pa.types.is_dictionary(field.type) else field.type


def _union(values: Sequence[Any], classes: list[type]) -> pa.Array:
    codes = [0 if value is None else classes.index(type(value)) for value in values]
    children = [
        pa.array([_plain(v) if type(v) is class_ else None for v in values]) for class_ in classes
    ]
    return pa.UnionArray.from_sparse(pa.array(codes, pa.int8()), children)


def _plain(value: Any) -> Any:
    if isinstance(value, Node):
        return {"labels": value.labels, "properties": value.properties}
    if isinstance(value, Relationship):
        ends = {"source": _plain(value.source), "target": _plain(value.target)}
        return {"type": value.type, "properties": value.properties, **ends}
    if isinstance(value, Path):
        return _plain({"nodes": list(value.nodes), "relationships": list(value.relationships)})
    if isinstance(value, dict):
        return {name: _plain(item) for name, item in value.items()}
    if isinstance(value, list):
        return [_plain(item) for item in value]
    return value
