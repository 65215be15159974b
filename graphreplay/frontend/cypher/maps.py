"""Maps: those that are written out, and those of an entity's properties."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace

from graphreplay.common import types
from graphreplay.common.errors import Span
from graphreplay.common.types import DYNAMIC, NULL, STRING, Entity, Form, ListOf, Record
from graphreplay.frontend.typing_rules import mismatch, unless_null
from graphreplay.plan.expressions import Call, Const, Expr, Field, Null, Op
from graphreplay.storage.store import Store


def made(entries: Mapping[str, Expr]) -> Expr:
    names = sorted(entries)
    values = tuple(entries[name] for name in names)
    type_ = types.record_of(Form.MAP, (value.type for value in values), names)
    if type_ is not DYNAMIC:
        return Call(Op.MAKE, values, type_)
    return Call(Op.MAP, (Const(names, DYNAMIC), Call(Op.MAKE, values, DYNAMIC)), DYNAMIC)


def parts_of(value: Expr) -> tuple[Expr | None, dict[str, Expr]]:
    """The entity whose properties an entity or a map has, if any, and its other entries."""
    if not isinstance(type_ := value.type, Record):
        return value, {}
    fields: list[Expr] = [Field(value, *place) for place in enumerate(type_.fields)]
    entity = fields.pop(0) if type_.form is Form.PROPERTIES else None
    return entity, dict(zip(type_.names, fields, strict=True))


def has_names(value: Expr) -> bool:
    return isinstance(value.type, Entity) or types.is_map(value.type)


def _check(value: Expr, what: str, span: Span) -> None:
    if value.type is not DYNAMIC and not has_names(value):
        raise mismatch(what, "a node, a relationship or a map", value.type, span)


def properties(store: Store, value: Expr, added: Mapping[str, Expr], what: str, span: Span) -> Expr:
    """In kernels an entity stands for its properties, which are read only with the answer."""
    if value.type is NULL:
        return Null()
    _check(value, what, span)
    if types.is_map(value.type) and not added:
        return value
    entity, entries = parts_of(value)
    entries = dict(sorted({**entries, **added}.items()))
    if entity is None:
        return unless_null(value, made(entries))
    fields = entity, *entries.values()
    type_ = types.record_of(Form.PROPERTIES, (field.type for field in fields), entries)
    if not (isinstance(type_, Record) and isinstance(entity.type, Entity)):
        return Call(Op.MERGE, (Call(Op.PROPERTIES, (value,), DYNAMIC), made(added)), DYNAMIC)
    type_ = replace(type_, has_key=_has_key(store, entity.type, entries))
    return unless_null(value, Call(Op.MAKE, fields, type_))


def _has_key(store: Store, entity: Entity, hidden: Mapping[str, Expr]) -> bool:
    if entity.kind is not types.Kind.NODE or len(entity.tables) != 1:
        return False
    key = store.nodes[entity.tables[0]].key
    return key not in hidden and store.is_key(entity, key)


def keys(value: Expr, what: str, span: Span) -> Expr:
    _check(value, what, span)
    entity, entries = parts_of(value)
    if entity is None:
        return unless_null(value, Const([*entries], ListOf(STRING)))
    owner = Call(Op.CAST, (value,), DYNAMIC) if entries else entity
    return Call(Op.KEYS, (owner,), ListOf(STRING))
