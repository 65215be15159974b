"""The host's values for records, from their fields and back."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from graphreplay.common.types import Form, Record, Type
from graphreplay.functions.values import PathValue
from graphreplay.host import graph
from graphreplay.storage.store import Store


class PropertyMap(dict[str, Any]):
    """An entity's properties and some other entries, which can still go back to kernels."""

    fields: Sequence[Any]


def make_all(rows: Sequence[Sequence[Any]], type_: Type, store: Store) -> list[Any]:
    """The lists, maps or paths that have these fields."""
    if not isinstance(type_, Record) or type_.form is Form.LIST:
        return [*map(list, rows)]
    if type_.form is Form.MAP:
        return [dict(zip(type_.names, fields, strict=True)) for fields in rows]
    if type_.form is Form.PATH:
        return [PathValue(*fields) for fields in rows]
    owners = {fields[0] for fields in rows} - {None}
    if type_.form is Form.PROPERTY:
        found = graph.properties_of(store, owners, type_.names)
        return [owner and found[owner].get(*type_.names) for (owner,) in rows]
    found = graph.properties_of(store, owners)
    return [fields[0] and _with_entries(found[fields[0]], fields, type_) for fields in rows]


def _with_entries(properties: dict[str, Any], fields: Sequence[Any], type_: Record) -> PropertyMap:
    whole = PropertyMap(properties | dict(zip(type_.names, fields[1:], strict=True)))
    whole.fields = fields
    return whole


def fields_of(record: Any, type_: Type) -> Sequence[Any]:
    if isinstance(record, PathValue):
        return [record.first, record.edges]
    if not isinstance(type_, Record) or type_.form is Form.LIST:
        return list(record)
    return record.fields if type_.form is Form.PROPERTIES else [record[n] for n in type_.names]
