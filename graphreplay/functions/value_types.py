"""Asking what a value is: type predicates, `valueType` and `elementId`."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any, NamedTuple

from graphreplay.common import types
from graphreplay.common.types import BOOLEAN, DYNAMIC, STRING, Entity, Form, Kind, ListOf, Type
from graphreplay.functions import conversions, spatial
from graphreplay.functions.overloads import CallSite, Function, Overload
from graphreplay.functions.values import Family, family
from graphreplay.plan.expressions import (
    Call,
    Const,
    Expr,
    Loop,
    LoopKind,
    Null,
    Op,
    case_when,
    id_of,
    test,
)

NAMES = (
    *("NOTHING", "NULL", "BOOLEAN", "STRING", "INTEGER", "FLOAT", "DATE", "LOCAL TIME"),
    *("ZONED TIME", "LOCAL DATETIME", "ZONED DATETIME", "DURATION", "POINT", "NODE"),
    *("RELATIONSHIP", "MAP", "LIST", "PATH", "PROPERTY VALUE", "ANY"),
)
"""In the order in which a union is written."""
_STORABLE = NAMES[NAMES.index("BOOLEAN") : NAMES.index("NODE")]
_OF_FAMILIES = {Family.DATETIME: "ZONED DATETIME", Family.TIME: "ZONED TIME", Family.OTHER: "ANY"}
_OF_TYPES: dict[Type, str] = {types.ZONED_TIME: "ZONED TIME", types.TIMEDELTA: "DURATION"}


class ValueType(NamedTuple):
    name: str
    is_nullable: bool = True
    items: tuple[ValueType, ...] = ()
    """For a list, the members of the union that its items have."""


Union = tuple[ValueType, ...]


def _name_of(value: Any) -> str:
    """A decimal counts as a float."""
    if (kind := family(value)) is Family.NUMBER:
        return "INTEGER" if isinstance(value, int) else "FLOAT"
    return "POINT" if spatial.is_point(value) else _OF_FAMILIES.get(kind, str(kind).upper())


def _tag_test(name: str) -> Overload:
    kernel = f"(({{0}}).tag == TAG_{name})"
    return Overload(f"is{name.title()}", (), BOOLEAN, lambda value: _name_of(value) == name, kernel)


_TAGS = {name: _tag_test(name) for name in ("BOOLEAN", "STRING", "INTEGER", "FLOAT")}


def _static_name(type_: Type) -> str | None:
    if type_ in (types.NUMBER, types.ANY, DYNAMIC) or types.is_list(type_):
        return None
    if types.is_datetime(type_):
        return "ZONED DATETIME" if type_.zone else "LOCAL DATETIME"
    if types.is_map(type_):
        is_point = types.has_form(type_, Form.MAP) and getattr(type_, "names", ()) == spatial.KEYS
        return "POINT" if is_point else "MAP"
    return (
        "FLOAT"
        if isinstance(type_, types.DecimalType)
        else _OF_TYPES.get(type_, str(type_).upper())
    )


def _admits(union: Union, name: str) -> bool:
    """Whether it has all values of that name, which is not that of lists."""
    if name == "NULL":
        return any(member.is_nullable and member.name != "NOTHING" for member in union)
    wider = {name, "ANY", *["PROPERTY VALUE"] * (name in _STORABLE)}
    return any(member.name in wider for member in union)


def _item_unions(union: Union) -> Iterable[Union]:
    """A list belongs to a union if all its items belong to one of these."""
    for member in union:
        if member.name == "PROPERTY VALUE":
            yield from ((ValueType(name, is_nullable=False),) for name in _STORABLE)
        elif member.name in ("LIST", "ANY"):
            yield member.items or (ValueType("ANY"),)


def _has_type(value: Any, union: Union) -> bool:
    if not isinstance(value, list):
        return _admits(union, _name_of(value))
    return any(all(_has_type(item, own) for item in value) for own in _item_unions(union))


def has_type(site: CallSite, value: Expr, union: Union) -> Expr:
    """It is never null."""

    def tested(held: Expr) -> Expr:
        options: list[Expr] = [Const(False, BOOLEAN)]
        if name := _static_name(held.type):
            options = [Const(_admits(union, name), BOOLEAN)]
        elif held.type in (types.NUMBER, types.ANY):
            options += (has_tag(held) for name, has_tag in _TAGS.items() if _admits(union, name))
        elif isinstance(held.type, ListOf):
            for own in _item_unions(union):
                item = site.new_var(held.type.item, True, "item")
                options.append(Loop(LoopKind.ALL, item, held, has_type(site, item, own), BOOLEAN))
        else:
            options = [Overload("IS ::", (), BOOLEAN, lambda x: _has_type(x, union))(held)]
        for_null = Const(_admits(union, "NULL"), BOOLEAN)
        outcome = case_when(test(Op.IS_NULL, held), for_null, test(Op.OR, *options))
        return Call(Op.COALESCE, (outcome, Const(False, BOOLEAN)), BOOLEAN)

    return site.sharing([value], tested)


def _union_text(values: list[Any]) -> str:
    """The narrowest union that holds these values."""
    lists = [value for value in values if isinstance(value, list)]
    names = {_name_of(value) for value in values} - {"NULL", "LIST"}
    members = {name: NAMES.index(name) for name in names}
    for items in [*filter(None, lists)] or lists:
        members[f"LIST<{_union_text(items)}>"] = NAMES.index("LIST")
    suffix = "" if None in values else " NOT NULL"
    text = " | ".join(name + suffix for name in sorted(members, key=lambda n: (members[n], n)))
    return text or ("NULL" if values else "NOTHING")


_VALUE_TYPE = Overload("valueType", (), STRING, lambda value: _union_text([value]))


def _value_type(site: CallSite, value: Expr) -> Expr:
    def named(held: Expr) -> Expr:
        branches: list[Expr] = [_VALUE_TYPE(held)]
        if name := _static_name(held.type):
            branches = [Const(f"{name} NOT NULL", STRING)]
        elif held.type in (types.NUMBER, types.ANY):
            cases = (
                (has_tag(held), Const(f"{n} NOT NULL", STRING)) for n, has_tag in _TAGS.items()
            )
            branches = [*(part for case in cases for part in case), Null(STRING)]
        return case_when(test(Op.IS_NULL, held), Const("NULL", STRING), *branches)

    return site.sharing([value], named)


def _element_id(site: CallSite, entity: Expr) -> Expr:
    """As in Neo4j, it starts with a number for its kind."""
    if not isinstance(entity.type, Entity):
        raise site.mismatch("a node or a relationship", entity)
    start = Const("4:graph:" if entity.type.kind is Kind.NODE else "5:graph:", STRING)
    return Call(Op.CONCATENATE, (start, conversions.INTEGER_TEXT(id_of(entity))), STRING)


FUNCTIONS = (
    Function("valueType", expand=_value_type, counts=(1,), takes_anything=True),
    Function("elementId", expand=_element_id, counts=(1,), result=STRING),
)
