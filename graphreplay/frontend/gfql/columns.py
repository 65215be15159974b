"""What a column's name means for a node or an edge, whose tables may differ in its type."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
import pyarrow as pa

from graphreplay.common import types
from graphreplay.common.errors import QueryError, UnsupportedError
from graphreplay.common.types import STRING, DateTime, DecimalType, Entity, Kind, Type
from graphreplay.frontend.gfql.derived import derive
from graphreplay.plan.expressions import Call, Const, Expr, InTables, Null, Op, Property, case_when
from graphreplay.plan.patterns import tables_of
from graphreplay.storage import layout, offsets, subsets
from graphreplay.storage.store import Store
from graphreplay.storage.tables import NodeTable, Table

_LABEL = "label__"
_KEY = "key\0"
"""Stands for the keys of nodes whose tables call them differently, or hide them."""


@dataclass(frozen=True)
class GuardedValue:
    """The value of a column, wherever `guard` holds."""

    value: Expr
    guard: Expr | None = None


def names_of(store: Store, kind: Kind) -> list[str]:
    """The columns of a graph's nodes, the key first, or of its edges, the endpoints first."""
    properties = (name for table in store.tables(kind) for name in table.types)
    return list(dict.fromkeys([*_keys(store, kind), *properties]))


def _keys(store: Store, kind: Kind) -> list[str]:
    if kind is Kind.NODE:
        return [table.key for table in store.nodes if table.key in table.types]
    return [*store.edges[0].end_names] if store.edges else []


def refuse_keys(store: Store, kind: Kind, added: Iterable[str]) -> None:
    """An added column replaces any of its name, and a graph cannot do without its keys."""
    for name in added:
        if name in _keys(store, kind):
            raise QueryError(f"an added column cannot be called {name!r}, which holds nodes' keys")


def value_of(store: Store, entity: Expr, name: str) -> Expr | None:
    """A property if any table has it; or else an endpoint's key, a type or a label."""
    kind, numbers = _kind(entity), tables_of(entity)
    if any(name in store.tables(kind)[number].types for number in numbers):
        return _property(store, entity, name)
    named = store.names(kind)
    if name.startswith(_LABEL) and any(name[len(_LABEL) :] in own for own in named):
        return InTables(entity, tuple(n for n in numbers if name[len(_LABEL) :] in named[n]))
    if kind is Kind.NODE or not store.edges:
        return None
    if name in store.edges[0].end_names:
        op = Op.START_NODE if name == store.edges[0].end_names[0] else Op.END_NODE
        return key_of(store, end_of(store, op, entity))
    if name == "type":
        cases = [part for n in numbers for part in (InTables(entity, (n,)), _text(named[n][0]))]
        return case_when(*cases, Null(STRING))
    return None


def end_of(store: Store, op: Op, edge: Expr) -> Expr:
    return Call(op, (edge,), Entity(Kind.NODE, tuple(range(len(store.nodes)))))


def key_of(store: Store, node: Expr) -> Expr:
    names = {table.key if table.key in table.types else _KEY for table in store.nodes}
    if (name := names.pop() if len(names) == 1 else _KEY) == _KEY:
        for table in store.nodes:
            table.derived[_KEY] = table.keys
    return _property(store, node, name)


def split_by_type(store: Store, value: Expr) -> list[GuardedValue]:
    """Split a property that has several types into a value for each, unless one holds them all."""
    is_one = isinstance(value.type, DateTime | DecimalType) or value.type is types.DURATION
    if is_one or not isinstance(value, Property):
        return [GuardedValue(value)]
    entity, by_type = value.entity, dict[Type, list[int]]()
    for number, table in _tables(store, value).items():
        by_type.setdefault(_type_in(table, value.name), []).append(number)
    if len(by_type.keys() - {types.NULL}) <= 1:
        return [GuardedValue(value)]
    narrowed = (Entity(_kind(entity), tuple(numbers)) for numbers in by_type.values())
    return [
        GuardedValue(
            _property(store, Call(Op.CAST, (entity,), type_), value.name),
            InTables(entity, type_.tables),
        )
        for type_ in narrowed
    ]


def derived(store: Store, value: Expr, how: str, type_: Type, *arguments: Any) -> Expr:
    """A column that the host works out from a property, once for the life of the graph."""
    if not isinstance(value, Property):
        raise UnsupportedError(f"{how} can only test a column that a table has")
    tables = list(_tables(store, value).values())
    if how != "Duplicated":
        tables = [t for t in tables if _type_in(t, value.name) is not types.NULL]
    elif isinstance(value.entity, Call) and value.entity.op is not Op.CAST:
        raise UnsupportedError("duplicated() cannot test the endpoints of edges")
    # Generated code leaves numbers out of names, so all patterns share their kernels.
    name = f"{how} {value.name}\0{list(repr(arguments).encode())}"
    if not all(name in table.derived for table in tables):
        columns = [_stored(table, value.name) for table in tables]
        if how == "Duplicated" and len(columns) > 1:
            (whole,) = derive(how, value.name, [_joined(columns)], *arguments)
            starts = np.cumsum([0, *map(len, columns)])
            results = [whole[start:end] for start, end in pairwise(starts)]
        else:
            results = derive(how, value.name, columns, *arguments)
        for table, result in zip(tables, results, strict=True):
            table.derived[name] = result
    return Property(value.entity, name, type_, is_key=False)


def _type_in(table: Table, name: str) -> Type:
    if name == _KEY and isinstance(table, NodeTable):
        return table.key_type
    return table.types.get(name, types.NULL)


def _stored(table: Table, name: str) -> pa.Array:
    if name == _KEY:
        return table.derived[name]
    return layout.whole(table.properties[name]) if name in table.types else pa.nulls(table.size)


def _joined(columns: list[pa.Array]) -> pa.Array:
    pieces = [subsets.decoded(offsets.in_utc(pa.chunked_array([column]))) for column in columns]
    return layout.whole(subsets.joined(pieces))


def _property(store: Store, entity: Expr, name: str) -> Expr:
    owner = entity.type
    assert isinstance(owner, Entity)
    type_ = types.unify(_type_in(store.tables(owner.kind)[n], name) for n in owner.tables)
    return (
        Null() if type_ is types.NULL else Property(entity, name, type_, store.is_key(owner, name))
    )


def _tables(store: Store, value: Property) -> dict[int, Table]:
    return {n: store.tables(_kind(value.entity))[n] for n in tables_of(value.entity)}


def _kind(entity: Expr) -> Kind:
    assert isinstance(entity.type, Entity)
    return entity.type.kind


def _text(text: str) -> Expr:
    return Const(text, STRING)
