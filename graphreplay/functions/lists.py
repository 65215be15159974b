"""APOC's most used functions on lists and maps. Items are the same if DISTINCT takes them so."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

from graphreplay.common import types
from graphreplay.common.deadline import checked
from graphreplay.common.types import BOOLEAN, DYNAMIC, FLOAT, INTEGER, NULL, Form, ListOf, Record
from graphreplay.functions.casts import cast, coerced
from graphreplay.functions.overloads import CallSite, Function, Overload
from graphreplay.functions.values import Family, expect, sort_key
from graphreplay.plan.expressions import (
    Call,
    Const,
    Expr,
    Field,
    Loop,
    LoopKind,
    Null,
    Op,
    case_when,
    integer,
    is_positive,
    is_present,
    test,
)


def _to_set(items: list[Any]) -> list[Any]:
    firsts: dict[Any, Any] = {}
    for item in checked(expect(items, "this function", Family.LIST)):
        firsts.setdefault(sort_key(item), item)
    return [*firsts.values()]


def _intersection(first: list[Any], second: list[Any]) -> list[Any]:
    others = {*map(sort_key, checked(second))}
    return [item for item in _to_set(first) if sort_key(item) in others]


def _flattened(items: list[Any], is_recursive: bool = False) -> list[Any]:
    def parts() -> Iterator[Any]:
        for item in checked(items):
            inner = item if isinstance(item, list) else [item]
            yield from _flattened(inner, True) if is_recursive and inner is item else inner

    return [*parts()]


def _on_lists(name: str, python: Callable[..., Any], count: int = 1) -> Callable[..., Expr]:
    """A function that gives some items of lists. It has a kernel if those have one type."""
    kernel = f"collections::{name}({{heap}}, {', '.join(f'{{{n}}}' for n in range(count))})"
    in_kernels = Overload(f"apoc.coll.{name}", (), None, python, kernel, "collections")
    on_host = Overload(f"apoc.coll.{name}", (), DYNAMIC, python)

    def expand(site: CallSite, *lists: Expr) -> Expr:
        type_ = _listed(site, *lists)
        return on_host(*lists) if type_ is DYNAMIC else in_kernels(*lists, result=type_)

    return expand


def _listed(site: CallSite, *lists: Expr) -> types.Type:
    """The type of them all, if kernels can compare their items as they are."""
    for each in lists:
        if each.type is not DYNAMIC and not types.is_list(each.type):
            raise site.mismatch("a list", each)
    type_ = types.unify(each.type for each in lists)
    is_plain = not any(types.has_form(part, Form.PROPERTIES) for part in types.parts_of(type_))
    is_shared = all(types.same_layout(each.type, type_) for each in lists)
    return type_ if isinstance(type_, ListOf) and is_plain and is_shared else DYNAMIC


_sort = _on_lists("sort", lambda items: sorted(checked(items), key=sort_key))
_as_set = _on_lists("toSet", _to_set)
_FLATTEN = Overload("apoc.coll.flatten", (), DYNAMIC, _flattened)
_FLATTEN_ONCE = Overload(
    _FLATTEN.name, (), None, _flattened, "collections::flatten({heap}, {0})", "collections"
)
_CONTAINS = Overload(
    "apoc.coll.contains", (), BOOLEAN, lambda items, item: bool(_intersection([item], items))
)


def _item_of(site: CallSite, items: Expr) -> Any:
    return site.new_var(getattr(_listed(site, items), "item", DYNAMIC), True, "item")


def _extreme(place: int, site: CallSite, items: Expr) -> Expr:
    item = _item_of(site, items)
    present = Loop(LoopKind.LIST, item, items, item, types.list_of(item.type), is_present(item))
    return Call(Op.ITEM, (_sort(site, present), integer(place)), item.type)


def _total(is_mean: bool, site: CallSite, items: Expr) -> Expr:
    """A float, or null for no items."""
    item, total = _item_of(site, items), site.new_var(FLOAT, True, "total")
    if item.type is NULL:
        return Null(FLOAT)
    if not (number := cast(item, FLOAT) if item.type is DYNAMIC else coerced(item, FLOAT)):
        raise site.mismatch("a list of numbers", items)

    def of(held: Expr) -> Expr:
        step, size = Call(Op.ADD, (total, number), FLOAT), Call(Op.SIZE, (held,), INTEGER)
        result: Expr = Loop(
            LoopKind.REDUCE, item, held, step, FLOAT, None, total, Const(0.0, FLOAT)
        )
        result = Call(Op.DIVIDE, (result, cast(size, FLOAT)), FLOAT) if is_mean else result
        return case_when(is_positive(size), result, Null(FLOAT))

    return site.sharing([items], of)


def _contains(site: CallSite, items: Expr, wanted: Expr) -> Expr:
    item = _item_of(site, items)
    if (
        types.is_nested(item.type)
        or item.type is DYNAMIC
        or not types.same_layout(item.type, wanted.type)
    ):
        return _CONTAINS(items, wanted)

    def of(held: Expr) -> Expr:
        return Loop(LoopKind.ANY, item, items, test(Op.EQUAL, item, held), BOOLEAN)

    return Call(Op.COALESCE, (site.sharing([wanted], of), Const(False, BOOLEAN)), BOOLEAN)


def _union(site: CallSite, *lists: Expr) -> Expr:
    """Null counts as an empty list."""
    type_ = _listed(site, *(each for each in lists if each.type is not NULL))
    whole = (Call(Op.COALESCE, (_as(each, type_), Const([], type_)), type_) for each in lists)
    return _as_set(site, Call(Op.CONCATENATE, tuple(whole), type_))


def _as(value: Expr, type_: types.Type) -> Expr:
    return Null(type_) if value.type is NULL else cast(value, type_)


def _flatten(site: CallSite, items: Expr, *is_recursive: Expr) -> Expr:
    inner = getattr(_listed(site, items), "item", DYNAMIC)
    if inner is not DYNAMIC and not types.is_list(inner):
        return items
    is_known = isinstance(inner, ListOf) and not (is_recursive and types.is_list(inner.item))
    return _FLATTEN_ONCE(items, result=inner) if is_known else _FLATTEN(items, *is_recursive)


def _merge(site: CallSite, *maps: Expr) -> Expr:
    """The second's entries win, and null counts as an empty map."""
    for each in maps:
        is_map = types.is_map(each.type) or isinstance(each.type, types.Entity)
        if each.type not in (NULL, DYNAMIC) and not is_map:
            raise site.mismatch("a map", each)

    def of(*held: Expr) -> Expr:
        entries: dict[str, Expr] = {}
        for each in held:
            assert isinstance(each.type, Record)
            places = zip(each.type.names, enumerate(each.type.fields), strict=True)
            entries |= {name: Field(each, *place) for name, place in places}
        names, fields = zip(*sorted(entries.items()), strict=True)
        return Call(Op.MAKE, fields, Record(Form.MAP, tuple(x.type for x in fields), names))

    if all(types.has_form(each.type, Form.MAP) and not each.nullable for each in maps):
        return site.sharing(maps, of)
    whole = (Call(Op.COALESCE, (_as(each, DYNAMIC), Const({}, DYNAMIC)), DYNAMIC) for each in maps)
    return Call(Op.MERGE, tuple(Call(Op.PROPERTIES, (each,), DYNAMIC) for each in whole), DYNAMIC)


FUNCTIONS = (
    Function("apoc.coll.sum", expand=partial(_total, False), counts=(1,), result=FLOAT),
    Function("apoc.coll.avg", expand=partial(_total, True), counts=(1,), result=FLOAT),
    Function("apoc.coll.min", expand=partial(_extreme, 0), counts=(1,)),
    Function("apoc.coll.max", expand=partial(_extreme, -1), counts=(1,)),
    Function("apoc.coll.toSet", expand=_as_set, counts=(1,)),
    Function("apoc.coll.sort", expand=_sort, counts=(1,)),
    Function("apoc.coll.flatten", expand=_flatten, counts=(1, 2)),
    Function("apoc.coll.contains", expand=_contains, counts=(2,), result=BOOLEAN),
    Function(
        "apoc.coll.intersection", expand=_on_lists("intersection", _intersection, 2), counts=(2,)
    ),
    Function("apoc.coll.union", expand=_union, counts=(2,), takes_anything=True),
    Function("apoc.map.merge", expand=_merge, counts=(2,), takes_anything=True),
)
